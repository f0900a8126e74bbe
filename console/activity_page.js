// Running and past statements.

import { get, OWN_QUERY, records } from "./api.js";
import { card, heading, later, live, note } from "./dom.js";
import { bytes, count, duration } from "./format.js";
import { action, search } from "./forms.js";
import { listing } from "./grid.js";
import { literal } from "./sql.js";

const MOST_STATEMENTS = 500;

/** @type {Record<string, (statement: Record<string, string>) => string>} */
const CELLS = {
  "Started, UTC": (it) => it.started_at.slice(0, 19),
  Who: (it) => it.principal,
  Statement: (it) => it.text,
  Time: (it) => duration(it.duration_ms),
  Rows: (it) => count(it.rows),
  Read: (it) => bytes(it.bytes),
};

/** This is asked for every few seconds, so it is not a statement, which would be logged. */
async function running() {
  /** @type {{columns: string[], rows: string[][]}} */
  const { columns, rows } = await get("access/running-statements");
  const all = rows.map((row) => Object.fromEntries(columns.map((name, i) => [name, row[i]])));
  for (const each of all) each.started_at = new Date(Number(each.started_at)).toISOString().replace("T", " ");
  const cancel = (/** @type {Record<string, string>} */ it) => action("Cancel", {}, () => `CANCEL STATEMENT ${literal(it.id)}`);
  return listing(all, { ...CELLS, Actions: cancel }, "Nothing is running.");
}

/**
 * @param {string[]} _
 * @param {AbortSignal} signal
 */
export function activityPage(_, signal) {
  const past = async (/** @type {Record<string, string>} */ { Containing, Outcome, "The console's own": own }) => {
    const sql = `SELECT * REPLACE (started_at AT TIME ZONE 'UTC' AS started_at) FROM statement_history()
      WHERE ${literal(Outcome)} IN ('any', outcome) AND (${own === "shown"} OR NOT starts_with(text, ${literal(OWN_QUERY)}))
      AND contains(lower(concat_ws(' ', principal, text, error)), lower(${literal(Containing)}))
      ORDER BY started_at DESC LIMIT ${MOST_STATEMENTS}`;
    return listing(await records(sql, signal), { ...CELLS, Outcome: (it) => it.error || it.outcome }, "None was found.");
  };
  const wanted = { Containing: "", Outcome: ["any", "done", "failed", "cancelled", "lost"], "The console's own": ["hidden", "shown"] };
  return [
    heading("Activity", note("Administrators see everyone's statements, and others their own.")),
    card("Running", live(running, signal)),
    card(`Past, the latest ${MOST_STATEMENTS} at most`, search(wanted, (values) => later(() => past(values)))),
  ];
}
