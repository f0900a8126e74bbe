// Replications, ingests and materialized views, as a graph from sources to derived tables.

import { records } from "./api.js";
import { button, card, heading, html, live, note, svg } from "./dom.js";
import { openQuery } from "./editor_page.js";
import { ago, count } from "./format.js";
import { action } from "./forms.js";
import { listing } from "./grid.js";
import { dotted, sqlName } from "./sql.js";
import { tableLink } from "./table_link.js";

/**
 * @typedef {object} Step
 * @property {string} id A table's name, or for a feed one that no table has.
 * @property {string} name
 * @property {string} kind
 * @property {string[]} inputs The ids of those that it reads.
 * @property {string} [state]
 * @property {string} [lag]
 * @property {string} [error]
 * @property {import("./dom.js").Child} [actions]
 */

const [WIDTH, HEIGHT, ACROSS, DOWN] = [210, 62, 260, 76];

/** @param {Record<string, string>} feed A row of `ingest_status()`. */
function feedSteps(feed) {
  const replicated = /^(.*)\._replication$/.exec(feed.table)?.[1];
  const stopped = Number(feed.stopped_tables) > 0 && `It cannot follow ${feed.stopped_tables} of its tables.`;
  const behind = Number(feed.lag) > 0 && `${count(feed.lag)} ${feed.lag_unit} behind`;
  const details = replicated ? feed.table : feed.dead_letters;
  const letters = `SELECT * REPLACE (coalesce(try(decode(record)), record::VARCHAR) AS record)
FROM ${dotted(details)}
ORDER BY rejected_at DESC`;
  const open = () => openQuery(replicated ? `FROM ${dotted(details)}` : letters, true);
  /** @type {Step[]} */
  const steps = [
    {
      id: `\0${feed.name}\0${feed.table}`,
      name: feed.name,
      kind: replicated ? "replication" : "ingest",
      inputs: [],
      state: feed.state,
      lag: [behind, feed.last_commit_at && `last commit ${ago(feed.last_commit_at)}`].filter(Boolean).join(", "),
      error: stopped || (feed.last_error && `${feed.last_error} (${ago(feed.last_error_at)})`),
      actions: details && button(replicated ? "Tables" : "Dead letters", open),
    },
  ];
  const fed = { inputs: [steps[0].id] };
  const name = replicated ? `${replicated}.*` : feed.table;
  steps.push({ id: name, name, kind: replicated ? "replicated tables" : "table", ...fed });
  if (feed.dead_letters) steps.push({ id: feed.dead_letters, name: feed.dead_letters, kind: "dead letters", ...fed });
  return steps;
}

/**
 * @param {Record<string, string>} view A row of `materialized_views()`.
 * @returns {Step}
 */
function viewStep(view) {
  const name = `${view.schema}.${view.name}`;
  const since = view.stale_since ? `stale since ${ago(view.stale_since)}` : `refreshed ${ago(view.refreshed_at)}`;
  return {
    id: name,
    name,
    kind: "materialized view",
    inputs: JSON.parse(view.inputs),
    state: view.state,
    lag: since + (view.target_lag && `, with a target lag of ${view.target_lag}`),
    error: view.error,
    actions: html(
      "span",
      {},
      action("Refresh", {}, () => `REFRESH MATERIALIZED VIEW ${sqlName([view.schema], view.name)}`),
      button("Refreshes", () => openQuery(`FROM ${sqlName([view.schema], `${view.name}$refreshes`)}\nORDER BY 1 DESC`, true)),
    ),
  };
}

/**
 * Each step once, with the tables that are only read.
 * @param {Step[]} steps
 */
function joined(steps) {
  /** @type {Map<string, Step>} */
  const all = new Map();
  for (const step of steps) all.set(step.id, { ...step, inputs: [...(all.get(step.id)?.inputs ?? []), ...step.inputs] });
  for (const id of steps.flatMap((step) => step.inputs)) {
    const replicas = all.get(id.replace(/[^.]*$/, "*"));
    if (!all.has(id)) all.set(id, { id, name: id, kind: "table", inputs: replicas?.inputs ?? [] });
  }
  return all;
}

/** @param {Map<string, Step>} steps */
function graph(steps) {
  /** @type {Map<string, {column: number, row: number}>} */
  const places = new Map();
  /** How many each column has so far. @type {number[]} */
  const filled = [];
  /** @type {(id: string) => {column: number, row: number}} */
  const place = (id) => {
    const found = places.get(id) ?? { column: 0, row: 0 };
    if (places.has(id)) return found;
    places.set(id, found);
    const inputs = steps.get(id)?.inputs.map(place) ?? [];
    found.column = Math.max(-1, ...inputs.map(({ column }) => column)) + 1;
    found.row = Math.max(filled[found.column] ?? 0, inputs[0]?.row ?? 0);
    filled[found.column] = found.row + 1;
    return found;
  };
  const lines = svg("svg", { "aria-hidden": "true" });
  const boxes = [...steps.values()].map(({ id, name, kind, inputs, state, error }) => {
    const [x, y] = [place(id).column * ACROSS, place(id).row * DOWN];
    for (const from of inputs.map(place)) {
      const [left, top, end] = [from.column * ACROSS + WIDTH, from.row * DOWN + HEIGHT / 2, y + HEIGHT / 2];
      lines.append(svg("path", { d: `M${left},${top} C${left + 30},${top} ${x - 30},${end} ${x},${end} m-6,-4 l6,4 l-6,4` }));
    }
    const tone = state === "failed" || state === "lost" ? "poor" : state === "stale" || error ? "fair" : state && "good";
    const box = html("li", { class: tone, title: name }, html("b", {}, name), html("small", {}, state ? `${kind}, ${state}` : kind));
    Object.assign(box.style, { left: `${x}px`, top: `${y}px`, width: `${WIDTH}px`, height: `${HEIGHT}px` });
    return box;
  });
  lines.setAttribute("width", String(filled.length * ACROSS - (ACROSS - WIDTH)));
  lines.setAttribute("height", String(Math.max(...filled) * DOWN));
  return html("div", { class: "graph", tabindex: 0, role: "group", "aria-label": "Graph" }, lines, html("ul", {}, ...boxes));
}

/**
 * @param {string[]} _
 * @param {AbortSignal} signal
 */
export function pipelinesPage(_, signal) {
  const load = async () => {
    const [feeds, views] = await Promise.all([
      records("FROM ingest_status() ORDER BY name", signal),
      records("SELECT * REPLACE (to_json(inputs) AS inputs) FROM materialized_views() ORDER BY schema, name", signal),
    ]);
    const steps = joined([...feeds.flatMap(feedSteps), ...views.map(viewStep)]);
    if (steps.size === 0) return note("There are none yet. Start tarn replicate or tarn ingest, or create a materialized view.");
    const links = new Map(views.map((view) => [`${view.schema}.${view.name}`, tableLink(view.schema, view.name)]));
    const list = listing(
      [...steps.values()].filter((step) => step.state),
      {
        Name: (it) => links.get(it.id) ?? it.name,
        Kind: (it) => it.kind,
        State: (it) => it.state,
        Lag: (it) => it.lag,
        "Last error": (it) => it.error,
        Actions: (it) => it.actions,
      },
    );
    return html("div", {}, card("From sources to views", graph(steps)), card("Lag and errors", list));
  };
  return [heading("Pipelines"), live(load, signal)];
}
