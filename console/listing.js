// The catalog's names, fetched in pages. No table is loaded.

import { get } from "./api.js";
import { isMounted } from "./sql.js";

/** @typedef {"schema" | "table" | "view"} Kind */

export class Entry {
  /** @type {Entry[]} */
  children = [];
  /** Those of itself, if it is a schema, or else of its schema. @type {string[]} */
  levels = [];
  /** What a search looks in. */
  path = "";
  isOpen = false;
  failure = "";
  /** @type {Promise<void> | undefined} */
  loading;

  /**
   * @param {Kind} kind
   * @param {string} name
   * @param {Entry} [parent]
   */
  constructor(kind, name, parent) {
    this.kind = kind;
    this.name = name;
    this.parent = parent;
    this.levels = parent && kind === "schema" ? [...parent.levels, name] : (parent?.levels ?? []);
    this.path = parent?.path ? `${parent.path}.${name.toLowerCase()}` : name.toLowerCase();
  }

  /**
   * All that has been loaded under it.
   * @returns {Entry[]}
   */
  descendants() {
    return this.children.flatMap((child) => (child.kind === "schema" ? [child, ...child.descendants()] : child));
  }

  /** @param {() => void} onPage */
  load(onPage) {
    this.loading ??= this.#fetch(onPage).catch((/** @type {Error} */ error) => {
      this.failure = error.message;
      onPage();
    });
    return this.loading;
  }

  /**
   * Loads all that is under it, but for mounted catalogs, which may be slow.
   * @param {() => void} onPage
   */
  async loadAll(onPage) {
    const atOnce = 4;
    await this.load(onPage);
    const schemas = this.children.filter((child) => child.kind === "schema" && !isMounted(child.levels));
    const work = async () => {
      for (let next = schemas.shift(); next; next = schemas.shift()) await next.loadAll(onPage);
    };
    await Promise.all(Array.from({ length: this.parent ? 1 : atOnce }, work));
  }

  /** @param {() => void} onPage */
  async #fetch(onPage) {
    const key = encodeURIComponent(this.levels.join("\x1f"));
    /** @type {[Kind, string][]} */
    const lists = [["schema", key ? `namespaces?parent=${key}&` : "namespaces?"]];
    if (key) lists.push(["table", `namespaces/${key}/tables?`], ["view", `namespaces/${key}/views?`]);
    for (const [kind, path] of lists) {
      for (let token = ""; token !== null; ) {
        const page = await get(`${path}pageToken=${token}`);
        for (const item of page.namespaces ?? page.identifiers) {
          // A materialized view is shown as its table.
          if (kind === "view" && item.name.endsWith("$definition")) continue;
          this.children.push(new Entry(kind, item.name ?? item.at(-1), this));
        }
        token = page["next-page-token"];
        onPage();
      }
    }
  }
}

/** What the tree last loaded, which also serves to complete names. */
export const names = { root: new Entry("schema", ""), loaded: Promise.resolve() };
