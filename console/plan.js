// A query's plan as an outline, with each step's share of the time.

import { html, note } from "./dom.js";
import { count, duration } from "./format.js";
import { listing } from "./grid.js";

/**
 * @typedef {object} Step As DuckDB's profile has it.
 * @property {string} operator_name
 * @property {number} operator_timing In seconds, summed over the threads.
 * @property {number} operator_cardinality
 * @property {Record<string, string | string[]>} extra_info
 * @property {Step[]} children
 */

/**
 * @param {Step} step
 * @returns {{step: Step, depth: number}[]}
 */
function outline(step, depth = 0) {
  // DuckDB adds many projections of its own, which cost nothing.
  const isShown = !/^(EXPLAIN_ANALYZE|PROJECTION)$/.test(step.operator_name) || step.operator_timing > 0.005;
  const below = step.children.flatMap((child) => outline(child, depth + Number(isShown)));
  return isShown ? [{ step, depth }, ...below] : below;
}

/** @param {string} profile The result of `EXPLAIN (ANALYZE, FORMAT json)`. */
export function plan(profile) {
  /** @type {{children?: Step[]}} */
  const { children = [] } = JSON.parse(profile);
  const steps = children.flatMap((child) => outline(child));
  const total = steps.reduce((sum, { step }) => sum + step.operator_timing, 0);
  const list = listing(steps, {
    Step: ({ step, depth }) => "· ".repeat(depth) + step.operator_name.trim().toLowerCase().replaceAll("_", " "),
    Time: ({ step }) => duration(1000 * step.operator_timing),
    Share: ({ step }) => html("meter", { value: step.operator_timing, max: total || 1, "aria-label": "Share of the time" }),
    Rows: ({ step }) => count(step.operator_cardinality),
    Details: ({ step }) =>
      Object.entries(step.extra_info)
        .filter(([key, value]) => value.length > 0 && !/^(Estimated|Function)/.test(key))
        .map(([key, value]) => `${key}: ${[value].flat().join(", ")}`)
        .join("\n"),
  });
  return html("div", {}, list, note("Rows flow upwards. Each time is the sum over the threads."));
}
