// Rows as a table, and as a CSV file.

import { button, html, note } from "./dom.js";
import { shortened } from "./format.js";
import { dialog } from "./forms.js";

/** @typedef {import("./api.js").Result} Result */
/** @typedef {import("./dom.js").Child} Child */

const ROWS_AT_ONCE = 200;
const MOST_CHARACTERS = 300;

/**
 * A long text is cut short, and opens in full.
 * @param {Child} value
 */
function cellContent(value) {
  if (typeof value !== "string" || value.length <= MOST_CHARACTERS) return [value === null ? "NULL" : value];
  return [shortened(value, MOST_CHARACTERS), button("Show all", () => dialog("The whole value", html("pre", { tabindex: 0 }, value)))];
}

/**
 * @param {{columns: import("./api.js").Column[], rows: Child[][]}} result
 * @param {string} none What to say if it has no rows.
 */
export function grid({ columns, rows }, none = "") {
  if (rows.length === 0 && none) return note(none);
  /** @type {(value: Child, place: number) => Node} */
  const cell = (value, place) => {
    const length = typeof value === "string" ? value.length : 0;
    const kinds = [columns[place].number && "number", value === null && "null", length > 40 && "long"];
    return html("td", { class: kinds.filter(Boolean).join(" ") }, ...cellContent(value));
  };
  const heads = columns.map(({ name, type, number }) =>
    html("th", { scope: "col", class: number && "number", title: type }, name),
  );
  const body = html("tbody");
  const extend = () => {
    const next = rows.slice(body.rows.length, body.rows.length + ROWS_AT_ONCE);
    body.append(...next.map((row) => html("tr", {}, ...row.map(cell))));
    more.hidden = body.rows.length === rows.length;
  };
  const more = button("Show more rows", extend);
  extend();
  const table = html("table", {}, html("thead", {}, html("tr", {}, ...heads)), body);
  return html("div", { class: "grid", tabindex: 0, role: "group", "aria-label": "Rows" }, table, more);
}

/**
 * A table of items.
 * @template Item
 * @param {Item[]} items
 * @param {Record<string, (item: Item) => Child>} cells Under the heading of each column.
 * @param {string} none
 */
export function listing(items, cells, none = "") {
  const columns = Object.keys(cells).map((name) => ({ name, type: "", number: false }));
  return grid({ columns, rows: items.map((item) => Object.values(cells).map((cell) => cell(item))) }, none);
}

/**
 * Text that a spreadsheet would take for a formula gets an apostrophe in front.
 * @param {string | null} value
 * @param {import("./api.js").Column} [column]
 */
function field(value, column) {
  if (value === null) return "";
  if (column?.number) return value;
  const isText = !/^(DATE|TIME|INTERVAL)/.test(column?.type ?? "");
  return `"${isText && /^\s*[=+@-]|^[\t\r]/.test(value) ? "'" : ""}${value.replaceAll('"', '""')}"`;
}

/** @param {Result} result */
export function downloadCsv({ columns, rows }) {
  const header = columns.map(({ name }) => field(name));
  const lines = [header, ...rows.map((row) => row.map((value, place) => field(value, columns[place])))];
  // The mark makes Excel read it as UTF-8. Readers skip a blank line, so a lone NULL is written in quotes.
  const file = new Blob(["\ufeff", lines.map((line) => `${line.join(",") || '""'}\r\n`).join("")], { type: "text/csv" });
  const link = html("a", { href: URL.createObjectURL(file), download: "result.csv" });
  link.click();
  URL.revokeObjectURL(link.href);
}
