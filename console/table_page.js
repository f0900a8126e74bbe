import { query } from "./api.js";
import { button, figures, html, later, tabs } from "./dom.js";
import { openQuery } from "./editor_page.js";
import { bytes, count } from "./format.js";
import { sqlName, utc } from "./sql.js";
import { tableAddress } from "./table_link.js";
import { TABS } from "./table_tabs.js";

/**
 * @typedef {object} Subject
 * @property {string} kind `TABLE` or `VIEW`.
 * @property {(suffix?: string) => string} name In SQL, of itself or one of its metadata tables.
 * @property {(sql: string) => Promise<import("./api.js").Result>} run
 */

const TABS_OF_VIEWS = ["Schema", "Preview", "Profile", "Grants"];

/**
 * Left empty where the viewer may not see the table's snapshots.
 * @param {Subject} table
 */
async function totals(table) {
  const sql = `SELECT summary['total-records'], summary['total-files-size'], summary['total-data-files'],
    summary['total-delete-files'], ${utc("committed_at")}
    FROM ${table.name("$snapshots")} JOIN ${table.name("$refs")} USING (snapshot_id) WHERE name = 'main'`;
  const formats = { "Stored rows": count, Size: bytes, "Data files": count, "Delete files": count, "Last commit": String };
  const values = (await table.run(sql).catch(() => null))?.rows[0] ?? [];
  return figures(Object.entries(formats).flatMap(([label, format], i) => (values[i] ? [[label, format(values[i])]] : [])));
}

/**
 * @param {string[]} parts Those of its address.
 * @param {AbortSignal} signal Fires when the page is left.
 */
export function tablePage([kind, space = "", name = "", wanted], signal) {
  const levels = space.split("\x1f");
  const table = {
    kind: kind.toUpperCase(),
    name: (suffix = "") => sqlName(levels, name + suffix),
    run: (/** @type {string} */ sql) => query(sql, signal),
  };
  const names = kind === "view" ? TABS_OF_VIEWS : Object.keys(TABS);
  const tab = names.includes(wanted) ? wanted : names[0];
  const title = html("h1", {}, html("span", { class: "note" }, `${levels.join(".")}.`), name);
  const open = button("Query", () => openQuery(`SELECT *\nFROM ${table.name()}\nLIMIT 100`));
  return [
    html("header", {}, title, html("span", { class: "badge" }, kind), open),
    ...(kind === "view" ? [] : [html("div", { class: "totals" }, later(() => totals(table)))]),
    tabs("Parts of the table", names, tab, (other) => tableAddress(kind, levels, name, other)),
    ...TABS[tab](table),
  ];
}
