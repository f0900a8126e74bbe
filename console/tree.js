// The catalog as a searchable tree. Only the rows in view exist in the page.

import { html } from "./dom.js";
import { counted } from "./format.js";
import { Entry, names } from "./listing.js";
import { tableAddress } from "./table_link.js";

const ROW_HEIGHT = 28;

export class Tree {
  /** @type {Entry[]} */
  #rows = [];
  #active = 0;
  #isLoading = true;
  #isDue = false;

  #search = html("input", {
    type: "search",
    placeholder: "Search tables",
    "aria-label": "Search tables",
    "aria-keyshortcuts": "/",
    input: () => {
      this.#list();
      const wanted = this.#search.value.trim().toLowerCase();
      const isTable = (/** @type {Entry} */ entry) => entry.kind !== "schema";
      const exact = this.#rows.findIndex((entry) => isTable(entry) && `.${entry.path}`.endsWith(`.${wanted}`));
      this.#moveTo(!wanted ? 0 : exact >= 0 ? exact : this.#rows.findIndex(isTable));
    },
    keydown: (/** @type {KeyboardEvent} */ event) => {
      if (event.key === "ArrowDown") this.#view.focus();
      if (event.key === "Enter") this.#choose();
    },
  });
  #canvas = html("div", { role: "none" });
  #view = html(
    "div",
    { role: "tree", tabindex: 0, "aria-label": "Catalog", scroll: () => this.#draw(), keydown: (e) => this.#press(e) },
    this.#canvas,
  );
  #status = html("span", { role: "status" });

  element = html(
    "aside",
    { "aria-label": "Tables" },
    this.#search,
    this.#view,
    html("footer", {}, this.#status, html("button", { class: "quiet", click: () => this.reload() }, "Reload")),
  );

  constructor() {
    new ResizeObserver(() => this.#draw()).observe(this.#view);
    this.reload();
  }

  focusSearch() {
    this.#search.select();
  }

  async reload() {
    const open = new Set(this.#rows.filter((entry) => entry.isOpen).map((entry) => entry.path));
    const root = (names.root = new Entry("schema", ""));
    this.#isLoading = true;
    names.loaded = root.loadAll(this.#onPage);
    await root.load(this.#onPage);
    const few = 8;
    for (const schema of root.children) schema.isOpen = open.has(schema.path);
    await names.loaded;
    for (const schema of root.children) {
      if (schema.isOpen) schema.load(this.#onPage);
      else if (open.size === 0 && root.children.length <= few) schema.isOpen = schema.children.length > 0;
    }
    this.#isLoading = false;
    this.#list();
  }

  #onPage = () => {
    if (this.#isDue) return;
    this.#isDue = true;
    requestAnimationFrame(() => {
      this.#isDue = false;
      this.#list();
    });
  };

  #list() {
    const words = this.#search.value.toLowerCase().split(" ").filter(Boolean);
    let tables = 0;
    this.#rows = [];
    /** @type {(entry: Entry, isShown: boolean) => void} */
    const visit = (entry, isShown) => {
      const place = this.#rows.length;
      if (isShown) this.#rows.push(entry);
      for (const child of entry.children) visit(child, isShown && (entry.isOpen || words.length > 0));
      const matches = words.every((word) => entry.path.includes(word));
      if (matches && entry.kind !== "schema") ++tables;
      if (!matches && this.#rows.length === place + 1) this.#rows.pop();
    };
    for (const schema of names.root.children) visit(schema, true);
    this.#status.textContent = names.root.failure || counted(tables, "table") + (this.#isLoading ? " so far…" : "");
    this.#canvas.style.height = `${this.#rows.length * ROW_HEIGHT}px`;
    this.#draw();
  }

  #draw() {
    const first = Math.floor(this.#view.scrollTop / ROW_HEIGHT);
    const shown = this.#rows.slice(first, first + 2 + this.#view.clientHeight / ROW_HEIGHT);
    this.#canvas.replaceChildren(...shown.map((entry, offset) => this.#row(entry, first + offset)));
    this.#view.setAttribute("aria-activedescendant", `entry-${this.#active}`);
  }

  /**
   * @param {Entry} entry
   * @param {number} place
   */
  #row(entry, place) {
    const isSchema = entry.kind === "schema";
    const depth = entry.levels.length - Number(isSchema);
    const attributes = {
      role: "treeitem",
      id: `entry-${place}`,
      class: entry.kind,
      title: entry.failure || entry.name,
      "aria-level": depth + 1,
      "aria-selected": String(place === this.#active),
      "aria-expanded": isSchema && String(entry.isOpen || this.#search.value !== ""),
      click: () => {
        this.#moveTo(place);
        this.#choose();
      },
    };
    const size = entry.failure ? "failed" : isSchema && entry.loading && entry.children.length.toLocaleString("en");
    const row = html("div", attributes, html("span", {}, entry.name), size && html("small", {}, size));
    row.style.top = `${place * ROW_HEIGHT}px`;
    row.style.paddingLeft = `${8 + depth * 16}px`;
    return row;
  }

  /** @param {number} place */
  #moveTo(place) {
    this.#active = Math.max(0, Math.min(place, this.#rows.length - 1));
    const top = this.#active * ROW_HEIGHT;
    this.#view.scrollTop = Math.min(top, Math.max(this.#view.scrollTop, top + ROW_HEIGHT - this.#view.clientHeight));
    this.#draw();
  }

  #choose() {
    const entry = this.#rows[this.#active];
    if (entry?.kind === "schema") {
      entry.isOpen = !entry.isOpen;
      entry.load(this.#onPage);
      this.#list();
    } else if (entry) {
      location.hash = tableAddress(entry.kind, entry.levels, entry.name);
    }
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const entry = this.#rows[this.#active];
    if (!entry) return;
    const page = Math.floor(this.#view.clientHeight / ROW_HEIGHT);
    /** @type {Record<string, number | undefined>} */
    const steps = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: Infinity, Home: -Infinity };
    const step = steps[event.key];
    const toggles = entry.kind === "schema" && event.key === (entry.isOpen ? "ArrowLeft" : "ArrowRight");
    if (step) this.#moveTo(this.#active + step);
    else if (toggles || event.key === "Enter" || event.key === " ") this.#choose();
    else if (event.key === "ArrowLeft" && entry.parent?.parent) this.#moveTo(this.#rows.indexOf(entry.parent));
    else return;
    event.preventDefault();
  }
}
