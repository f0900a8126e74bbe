// The page on which SQL is written and run. Its tabs share one session, so they run one statement at a time.

import { run, Unanswered } from "./api.js";
import { CodeEditor } from "./code_editor.js";
import { address, bar, button, card, failure, heading, html, note } from "./dom.js";
import { count } from "./format.js";
import { ask, dialog, field } from "./forms.js";
import { plan } from "./plan.js";
import { chooseQuery, remember, save, stored } from "./queries.js";
import { isOneQuery, MOST_ROWS, outcome } from "./results.js";

/** @typedef {import("./queries.js").Query & {output: HTMLElement}} Tab */

const LEFT_RUNNING =
  "The last SQL got no reply before this page was left, and was cancelled. What it had committed stays: see the table's History.";
const KEYS = "Ctrl+Enter runs it all, or what is selected.";

/** The page is kept, with its results, while others are looked at. @type {Node[] | undefined} */
let page;
/** @type {Tab[]} */
let tabs = [];
/** @type {Tab} */
let current;
/** @type {AbortController | undefined} */
let running;

const editor = new CodeEditor(execute, (text) => {
  current.sql = text;
  keep();
});
const strip = html("div", { class: "strip", role: "group", "aria-label": "Queries" });
const output = html("div");
const hint = html("span", { class: "note grow" }, KEYS);
const limit = field("Most rows", [1000, 10_000, MOST_ROWS].map(count));
const cancel = html("button", { hidden: true, click: () => running?.abort() }, "Cancel");

function keep() {
  const all = tabs.map((tab) => ({ name: tab.name, sql: tab.sql, isCurrent: tab === current }));
  sessionStorage.setItem("queries", JSON.stringify(all));
}

/** @param {Tab} tab */
function select(tab) {
  current = tab;
  const buttons = tabs.map((each) => html("button", { "aria-pressed": String(each === tab), click: () => select(each) }, each.name));
  strip.replaceChildren(...buttons, button("New tab", () => add({ name: "", sql: "" })), button("Close tab", close));
  editor.show(tab.sql);
  editor.focus();
  output.replaceChildren(tab.output);
  keep();
}

/** @param {import("./queries.js").Query} query */
function add({ name, sql }) {
  if (sql) tabs = tabs.filter((tab) => tab.sql.trim() || tab.output.hasChildNodes());
  let number = 1;
  while (tabs.some((tab) => tab.name === `Query ${number}`)) ++number;
  tabs.push({ name: name || `Query ${number}`, sql, output: html("div") });
  select(tabs[tabs.length - 1]);
}

function close() {
  if (current.sql.trim()) remember(current.sql);
  const place = tabs.indexOf(current);
  tabs.splice(place, 1);
  if (tabs.length === 0) add({ name: "", sql: "" });
  else select(tabs[Math.max(place - 1, 0)]);
}

/** @param {boolean} explains Whether to show the plan, with its timings, in place of the rows. */
async function execute(explains = false) {
  const [tab, chosen] = [current, editor.chosen()];
  if (running || !chosen.sql.trim()) return;
  if (explains && !isOneQuery(chosen.sql))
    return tab.output.replaceChildren(failure("To time a plan it must be run, so select one query that changes nothing."));
  const prefix = explains ? "EXPLAIN (ANALYZE, FORMAT json) " : "";
  running = new AbortController();
  cancel.hidden = false;
  tab.output.ariaBusy = "true";
  tab.output.replaceChildren(note("Running…"));
  editor.mark(chosen);
  remember(chosen.sql);
  sessionStorage.setItem("running", "yes");
  const began = performance.now();
  try {
    const rows = Number(limit.input.value.replaceAll(",", ""));
    const result = await run(prefix + chosen.sql, { rows, signal: running.signal, inSession: true });
    sessionStorage.removeItem("running");
    hint.textContent = result["in-transaction"] ? "A transaction is open. Run COMMIT or ROLLBACK." : KEYS;
    const seconds = (performance.now() - began) / 1000;
    tab.output.replaceChildren(explains ? card("Plan", plan(String(result.rows[0][1]))) : outcome(chosen.sql, result, seconds));
  } catch (error) {
    const { message, position = 0 } = /** @type {import("./api.js").Refused} */ (error);
    if (!(error instanceof Unanswered)) sessionStorage.removeItem("running");
    const line = editor.mark(chosen, { message, position: Math.max(position - prefix.length, 0) });
    tab.output.replaceChildren(failure(line ? `Line ${line}: ${message.replace(/\n\nLINE [^]*\^/, "")}` : message));
  }
  if (/\b(create|drop|alter|commit)\b/i.test(chosen.sql)) dispatchEvent(new Event("catalogchange"));
  running = undefined;
  cancel.hidden = true;
  tab.output.ariaBusy = null;
}

function saveCurrent() {
  ask("Save", { Name: current.name }, ({ Name }) => {
    if (!Name.trim()) throw new Error("Give it a name.");
    save((current.name = Name), current.sql);
    select(current);
  });
}

function showLink() {
  const link = html("pre", { tabindex: 0 }, new URL(address("sql", current.sql), location.href).href);
  dialog("A link to this query", note("It opens the query without running it."), link);
  getSelection()?.selectAllChildren(link);
}

function build() {
  const kept = stored(sessionStorage, "queries");
  tabs = kept.map(({ name, sql }) => ({ name, sql, output: html("div") }));
  if (tabs.length === 0) add({ name: "", sql: "" });
  else select(tabs[kept.findIndex((query) => "isCurrent" in query && query.isCurrent)]);
  if (sessionStorage.getItem("running")) current.output.append(failure(LEFT_RUNNING));
  sessionStorage.removeItem("running");
  addEventListener("keydown", (event) => {
    const isTaken = event.defaultPrevented || document.querySelector("dialog");
    if (event.key === "Escape" && output.isConnected && !isTaken) running?.abort();
  });
  const library = bar(
    button("Save", saveCurrent),
    button("Saved", () => chooseQuery(true, add)),
    button("History", () => chooseQuery(false, add)),
    button("Link", showLink),
  );
  const start = html("button", { class: "primary", click: () => execute() }, "Run");
  const controls = bar(start, button("Plan", () => execute(true)), cancel, hint, limit.element);
  return [heading("SQL", library), html("section", { class: "card" }, strip, editor.element, controls), output];
}

/**
 * Opens a query in a tab of its own.
 * @param {string} sql
 */
export function openQuery(sql, runs = false) {
  page ??= build();
  add({ name: "", sql });
  location.hash = address("sql");
  if (runs) execute();
}

/** @param {string[]} parts Those of its address. The text of a link is shown, and never run. */
export function editorPage([, linked]) {
  page ??= build();
  if (linked) {
    history.replaceState(null, "", address("sql"));
    add({ name: "From a link", sql: linked.replaceAll(/\r\n?/g, "\n") });
  }
  queueMicrotask(() => editor.focus());
  return page;
}
