// Brings a file into a table: it is sent in parts, previewed, and then loaded in one commit.

import { cancellable, catalog, post, send } from "./api.js";
import { bar, button, card, failure, heading, html, note } from "./dom.js";
import { openQuery } from "./editor_page.js";
import { bytes, counted } from "./format.js";
import { field } from "./forms.js";
import { listing } from "./grid.js";
import { dotted } from "./sql.js";
import { questionsOf } from "./upload_questions.js";

const PART_BYTES = 4 << 20;
/** @type {Record<string, string>} */
const MODES = {
  "Create a new table": "create",
  "Append to a table": "append",
  "Upsert by a table's key": "upsert",
  "Replace a table's rows": "replace",
};

/** @typedef {{rows: number, columns: string[][], notes: string[]}} Loaded */

/** The page is kept while others are looked at, and its work goes on. @type {Node[] | undefined} */
let page;
/** The file that the server holds. @type {{id: string, name: string} | undefined} */
let held;
/** @type {import("./upload_questions.js").Choices} */
let choices = {};
let working = new AbortController();

/** @type {HTMLInputElement} */
const picker = html("input", { type: "file", change: () => picker.files?.[0] && transfer(picker.files[0]) });
const table = field("Table", "");
const mode = field("What to do", Object.keys(MODES));
const settings = html("fieldset", { class: "bar" }, html("label", {}, "File", picker), mode.element, table.element);
const output = html("div");

function forget() {
  if (held) send(`${catalog.prefix}/tarn/uploads/${held.id}`, { method: "DELETE", keepalive: true }).catch(() => {});
  held = undefined;
}

/**
 * Shows a step's progress, and then what it gives. It cancels the step before.
 * @param {string} title
 * @param {(signal: AbortSignal, progress: HTMLProgressElement) => Promise<Node>} work
 */
async function step(title, work) {
  working.abort();
  const mine = (working = new AbortController());
  const progress = html("progress", { class: "grow", "aria-label": title });
  output.ariaBusy = "true";
  output.replaceChildren(card(title, bar(progress, button("Cancel", () => mine.abort()))));
  const shown = await work(mine.signal, progress).catch((error) => {
    const questions = questionsOf(error.message, choices, preview);
    return card(questions ? "This needs your choice" : "It did not go through", questions ?? failure(error));
  });
  if (working !== mine) return;
  output.replaceChildren(shown);
  output.ariaBusy = null;
}

/**
 * @param {boolean} isPreview
 * @param {AbortSignal} signal
 * @returns {Promise<Loaded>}
 */
function load(isPreview, signal) {
  const request = { file: held?.name, table: dotted(table.input.value), mode: MODES[mode.input.value], choices };
  return cancellable(`tarn/uploads/${held?.id}/load`, { ...request, "dry-run": isPreview }, signal);
}

/** @param {AbortSignal} signal */
async function commit(signal) {
  // Changing a setting would start another step, which would hide whether this one had committed.
  settings.disabled = true;
  const { rows } = await load(false, signal).finally(() => (settings.disabled = false));
  const name = table.input.value;
  forget();
  picker.value = "";
  dispatchEvent(new Event("catalogchange"));
  const said = html("span", { role: "status", class: "grow" }, `Loaded ${counted(rows, "row")} into ${name}.`);
  return card("Done", bar(said, button("Query it", () => openQuery(`FROM ${dotted(name)}\nLIMIT 100`, true))));
}

/** @param {AbortSignal} signal */
async function columnsCard(signal) {
  const { columns, notes } = await load(true, signal);
  const replaces = MODES[mode.input.value] === "replace";
  const confirm = html("button", { class: "primary", click: () => step("Loading", commit) }, mode.input.value);
  const undo = Object.keys(choices).length > 0 && button("Undo my choices", () => ((choices = {}), preview()));
  return card(
    "The columns that it will load",
    listing(columns, { Column: ([name]) => name, Type: ([, type]) => type }),
    ...notes.map(note),
    bar(confirm, undo, replaces && html("span", { class: "warning" }, `All the rows of ${table.input.value} will go.`)),
  );
}

/** It waits a moment, in case more is typed. */
function preview() {
  const pause = () => new Promise((resolve) => setTimeout(resolve, 300));
  if (held) step("Reading the file", (signal) => pause().then(() => columnsCard(signal)));
}

/** @param {File} file */
function transfer(file) {
  forget();
  choices = {};
  const stem = file.name.split(".")[0].toLowerCase();
  if (MODES[mode.input.value] === "create") table.input.value = `main.${stem.replaceAll(/[^\p{L}\p{N}]+/gu, "_")}`;
  step(`Sending ${bytes(file.size)}`, async (signal, progress) => {
    const { id } = await post("tarn/uploads", { size: file.size });
    for (let offset = 0; offset < file.size; offset += PART_BYTES) {
      progress.value = offset / file.size;
      const part = { method: "POST", body: file.slice(offset, offset + PART_BYTES) };
      await send(`${catalog.prefix}/tarn/uploads/${id}?offset=${offset}`, part);
      if (signal.aborted) throw new Error("cancelled");
    }
    held = { id, name: file.name };
    progress.removeAttribute("value");
    return columnsCard(signal);
  });
}

export function uploadPage() {
  if (page) return page;
  for (const { input } of [table, mode]) input.addEventListener("input", preview);
  addEventListener("pagehide", forget);
  const lead = note("CSV, TSV, .xlsx, JSON or Parquet, of up to 1 GiB. If any value does not fit, nothing is changed.");
  return (page = [heading("Upload"), card("The file and its table", settings, lead), output]);
}
