// Rows as a table, and as a CSV file.

import { html, note } from "./dom.js";
import { shortened } from "./format.js";

/** @typedef {import("./api.js").Result} Result */

const ROWS_AT_ONCE = 200;
const MOST_CHARACTERS = 2000;

/**
 * @param {Result} result
 * @param {string} none What to say if it has no rows.
 */
export function grid({ columns, rows }, none = "") {
  if (rows.length === 0 && none) return note(none);
  /** @type {(value: string | null, place: number) => Node} */
  const cell = (value, place) => {
    const text = shortened(value ?? "NULL", MOST_CHARACTERS);
    const kinds = `${columns[place].number ? "number" : ""} ${value === null ? "null" : ""}`;
    return html("td", { class: kinds, title: text.length > 40 && text }, text);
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
  const more = html("button", { click: extend }, "Show more rows");
  extend();
  const table = html("table", {}, html("thead", {}, html("tr", {}, ...heads)), body);
  return html("div", { class: "grid", tabindex: 0, role: "region", "aria-label": "Rows" }, table, more);
}

/**
 * Text that a spreadsheet would take for a formula gets an apostrophe in front.
 * @param {string | null} value
 * @param {boolean} isNumber
 */
function field(value, isNumber) {
  if (value === null) return "";
  if (isNumber && /^-?[\d.]/.test(value)) return value;
  return `"${/^\s*[=+@-]|^[\t\r]/.test(value) ? "'" : ""}${value.replaceAll('"', '""')}"`;
}

/** @param {Result} result */
export function downloadCsv({ columns, rows }) {
  const header = columns.map(({ name }) => field(name, false));
  const lines = [header, ...rows.map((row) => row.map((value, place) => field(value, columns[place].number)))];
  // The mark makes Excel read it as UTF-8.
  const file = new Blob(["\ufeff", ...lines.map((line) => `${line.join(",")}\r\n`)], { type: "text/csv" });
  const link = html("a", { href: URL.createObjectURL(file), download: "result.csv" });
  link.click();
  URL.revokeObjectURL(link.href);
}
