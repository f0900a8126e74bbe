import { run, sqlName } from "./api.js";
import { html, tabs } from "./dom.js";
import { startDraft } from "./editor_page.js";
import { bytes, count } from "./format.js";
import { TABS, utc } from "./table_tabs.js";

const TABS_OF_VIEWS = ["Schema", "Preview", "Grants"];

/**
 * @param {string} kind
 * @param {string[]} levels
 * @param {string} name
 */
export function tableAddress(kind, levels, name, tab = "Schema") {
  return `#/${[kind, levels.join("\x1f"), name, tab].map(encodeURIComponent).join("/")}`;
}

/**
 * Left out where the viewer may not see the table's snapshots.
 * @param {import("./table_tabs.js").Subject} table
 */
function figures(table) {
  const list = html("dl", { class: "figures", "aria-busy": "true" });
  const sql = `SELECT summary['total-records'], summary['total-files-size'], summary['total-data-files'],
    summary['total-delete-files'], ${utc("committed_at")}
    FROM ${table.name("$snapshots")} JOIN ${table.name("$refs")} USING (snapshot_id) WHERE name = 'main'`;
  /** @type {[string, (value: string) => string][]} */
  const kinds = [
    ["Stored rows", count],
    ["Size", bytes],
    ["Data files", count],
    ["Delete files", count],
    ["Last commit", String],
  ];
  const show = (/** @type {import("./api.js").Result} */ { rows: [values = []] }) =>
    kinds.forEach(([label, format], i) => {
      const value = values[i];
      if (value) list.append(html("div", {}, html("dt", {}, label), html("dd", {}, format(value))));
    });
  table
    .run(sql)
    .then(show, () => list.remove())
    .finally(() => list.removeAttribute("aria-busy"));
  return list;
}

/**
 * @param {string[]} parts Those of its address.
 * @param {AbortSignal} signal Fires when the page is left.
 */
export function tablePage([kind, space = "", name = "", wanted], signal) {
  const levels = space.split("\x1f");
  const table = {
    name: (suffix = "") => sqlName(levels, name + suffix),
    run: (/** @type {string} */ sql) => run(sql, { signal }),
  };
  const names = kind === "view" ? TABS_OF_VIEWS : Object.keys(TABS);
  const tab = names.includes(wanted) ? wanted : names[0];
  const title = html("h1", {}, html("span", { class: "note" }, `${levels.join(".")}.`), name);
  const query = html("button", { click: () => startDraft(`SELECT *\nFROM ${table.name()}\nLIMIT 100`) }, "Query");
  return [
    html("header", {}, title, html("span", { class: "badge" }, kind), query),
    ...(kind === "view" ? [] : [figures(table)]),
    tabs("Parts of the table", names, tab, (other) => tableAddress(kind, levels, name, other)),
    ...TABS[tab](table),
  ];
}
