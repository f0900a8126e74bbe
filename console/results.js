// What the editor shows of a statement's result: a table, a chart or a file.

import { run } from "./api.js";
import { chart } from "./charts.js";
import { bar, button, failure, html, note } from "./dom.js";
import { count, counted } from "./format.js";
import { field } from "./forms.js";
import { downloadCsv, grid } from "./grid.js";

/** @typedef {import("./api.js").Result} Result */

const MOST_POINTS = 500;
export const MOST_ROWS = 100_000;

/**
 * Whether running it again would change nothing.
 * @param {string} sql
 */
export function isOneQuery(sql) {
  const code = sql.replaceAll(/'[^']*'|"[^"]*"|--.*|\/\*[^]*?\*\//g, " ").trim();
  return /^(select|from|with)\b[^;]*;?$/i.test(code) && !/\b(insert|update|delete|merge)\b/i.test(code);
}

/**
 * A line shows a trend, so numbers and times go along it in their own order. Other labels keep the query's.
 * @param {import("./api.js").Row[]} rows
 * @param {number} place
 * @param {boolean} isNumber
 */
function inOrder(rows, place, isNumber) {
  if (isNumber) return [...rows].sort((a, b) => Number(a[place]) - Number(b[place]));
  if (!rows.every((row) => /^\d/.test(row[place] ?? "0"))) return rows;
  return [...rows].sort((a, b) => (a[place] ?? "").localeCompare(b[place] ?? "", "en", { numeric: true }));
}

/** @param {Result} result */
function chartOf({ columns, rows }) {
  const numbers = [...columns.keys()].filter((place) => columns[place].number);
  if (numbers.length === 0) return note("A chart needs a column of numbers.");
  const names = columns.map(({ name }) => name);
  const [across, up] = [field("Across", names), field("Up", numbers.map((place) => names[place]))];
  const shape = field("As", ["Bars", "Line"]);
  const [xs, ys] = /** @type {HTMLSelectElement[]} */ ([across.input, up.input]);
  ys.selectedIndex = numbers.length - 1;
  if (/^(DATE|TIMESTAMP)/.test(columns[0].type)) shape.input.value = "Line";
  const figure = html("div");
  const draw = () => {
    const [x, y, isLine] = [xs.selectedIndex, numbers[ys.selectedIndex], shape.input.value === "Line"];
    const points = (isLine ? inOrder(rows, x, columns[x].number) : rows)
      .slice(0, MOST_POINTS)
      .map((row) => ({ label: row[x] ?? "NULL", value: Number(row[y] ?? NaN), text: String(row[y]) }))
      .filter(({ value }) => Number.isFinite(value));
    figure.replaceChildren(chart(`${names[y]} by ${names[x]}`, points, isLine ? "line" : "bar"));
    if (points.length < rows.length) figure.append(note(`It shows ${count(points.length)} of the rows.`));
  };
  draw();
  return html("div", {}, html("div", { class: "bar", change: draw }, across.element, up.element, shape.element), figure);
}

/**
 * Saves all the rows, or none. A result that was cut short is fetched again, if that changes nothing.
 * @param {string} sql
 * @param {Result} result
 */
async function download(sql, result) {
  const isQuery = isOneQuery(sql);
  const whole = result["cut-short"] && isQuery ? await run(sql, { rows: MOST_ROWS, inSession: true }) : result;
  if (!whole["cut-short"]) return downloadCsv(whole);
  throw new Error(
    isQuery
      ? `A file from here has at most ${count(MOST_ROWS)} rows and 32 MB. Add a LIMIT, or use Flight SQL.`
      : "The file would have only some of the rows. Run the query on its own, and download that.",
  );
}

/**
 * @param {string} sql
 * @param {Result} result
 * @param {number} seconds
 */
export function outcome(sql, result, seconds) {
  const took = `${seconds.toFixed(2)} s`;
  if (result.columns.length === 0) {
    const what = result.changed === undefined ? "Done" : `${counted(result.changed, "row")} changed`;
    return html("section", { class: "card", role: "status" }, `${what} in ${took}.`);
  }
  const view = html("div");
  const switches = Object.entries({ Table: grid, Chart: chartOf }).map(([name, draw]) => {
    const click = () => {
      for (const other of switches) other.ariaPressed = String(other.textContent === name);
      view.replaceChildren(draw(result));
    };
    return html("button", { click }, name);
  });
  switches[0].click();
  const size = `${result["cut-short"] ? "Only the first " : ""}${counted(result.rows.length, "row")} in ${took}`;
  const controls = bar(
    html("span", { class: "switch" }, ...switches),
    html("span", { class: result["cut-short"] ? "warning grow" : "note grow", role: "status" }, size),
    button("Download CSV", () => download(sql, result).catch((error) => view.prepend(failure(error)))),
  );
  return html("section", { class: "card" }, controls, view);
}
