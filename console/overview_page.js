// The first page: the lake's size, freshness and health.

import { records } from "./api.js";
import { meters } from "./charts.js";
import { address, bar, button, card, figures, heading, html, later, note } from "./dom.js";
import { ago, bytes, count } from "./format.js";
import { listing } from "./grid.js";
import { names } from "./listing.js";
import { tableLink } from "./table_link.js";

const MOST_SHOWN = 8;
/** A larger lake is surveyed only when that is asked for. */
const MOST_SURVEYED = 2000;
const POOR_HEALTH = 50;

/** @typedef {Record<string, string>} Status A row of `lake_status()`. */

/** @param {Status[]} tables */
function summary(tables) {
  const link = (/** @type {string} */ page, /** @type {string} */ text) => html("a", { href: address(page) }, text);
  if (tables.length === 0)
    return card("No tables yet", html("p", {}, link("upload", "Upload a file"), ", or ", link("sql", "create a table with SQL"), "."));
  const sum = (/** @type {string} */ column) => tables.reduce((total, table) => total + Number(table[column]), 0);
  const latest = tables.toSorted((a, b) => b.last_write_at.localeCompare(a.last_write_at)).slice(0, MOST_SHOWN);
  const largest = tables.toSorted((a, b) => Number(b.bytes) - Number(a.bytes)).slice(0, MOST_SHOWN);
  const ailing = tables.filter(({ problem, health }) => problem || (health && Number(health) < POOR_HEALTH));
  const sizes = largest.map((it) => ({ label: `${it.schema}.${it.name}`, value: Number(it.bytes), text: bytes(it.bytes) }));
  const problems = listing(ailing, {
    Table: (it) => tableLink(it.schema, it.name, "Health"),
    Problem: (it) => it.problem || `Its health is ${it.health} out of 100.`,
  });
  const written = listing(latest, {
    Table: (it) => tableLink(it.schema, it.name),
    Written: (it) => html("time", { title: it.last_write_at }, ago(it.last_write_at) || "never"),
    By: (it) => it.last_author,
    Health: (it) => it.health,
  });
  return html(
    "div",
    {},
    figures([
      ["Tables", count(tables.length)],
      ["Size", bytes(sum("bytes"))],
      ["Of which history", bytes(sum("history_bytes"))],
      ["Last write", ago(latest[0].last_write_at) || "never"],
      ["Need attention", count(ailing.length)],
    ]),
    ailing.length > 0 && card("Need attention", problems),
    html("div", { class: "columns" }, card("Latest writes", written), card("Largest tables", meters(sizes, sizes[0].value))),
    html("p", { class: "note" }, link("pipelines", "Pipelines"), " shows how far each feed and materialized view is behind."),
  );
}

/**
 * @param {string[]} _
 * @param {AbortSignal} signal
 */
export function overviewPage(_, signal) {
  const lead = note("The tables of which you may read every row.");
  const survey = () => records("FROM lake_status()", signal).then(summary);
  const page = later(async () => {
    await names.loaded;
    const tables = names.root.descendants().filter(({ kind }) => kind === "table").length;
    if (tables <= MOST_SURVEYED) return survey();
    const start = button("Survey them", () => page.replaceChildren(later(survey)));
    return card(`${count(tables)} tables`, note("Their figures come from each one's metadata, which may take minutes."), bar(start));
  });
  return [heading("Overview", lead), page];
}
