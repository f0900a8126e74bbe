// Completes the names of schemas, tables and columns in the editor.

import { records } from "./api.js";
import { names } from "./listing.js";
import { identifier, sqlName } from "./sql.js";

/** @typedef {import("./listing.js").Entry} Entry */

const MOST_OPTIONS = 200;
const MOST_DESCRIBED = 12;

/** A reload of the tree makes new entries, so their columns are then asked for again. @type {WeakMap<Entry, Promise<Record<string, string>[]>>} */
const described = new WeakMap();

/**
 * @param {string} label
 * @param {string} detail
 */
function option(label, detail, boost = 0) {
  return { label, detail, boost, apply: /^[a-z_]\w*$/i.test(label) ? label : identifier(label) };
}

/** @param {Entry} table */
async function columnsOf(table) {
  const rows = described.get(table) ?? records(`DESCRIBE ${sqlName(table.levels, table.name)}`).catch(() => []);
  described.set(table, rows);
  return (await rows).map((column) => option(column.column_name, column.column_type.toLowerCase(), 2));
}

/** @param {import("./libraries.js").CompletionContext} context */
export async function completeNames(context) {
  const typed = context.matchBefore(/[\p{L}\w."]+/u)?.text ?? "";
  if (/^\d/.test(typed) || (!typed && !context.explicit)) return null;
  const word = typed.slice(typed.lastIndexOf(".") + 1);
  const plain = (/** @type {string} */ text) => text.replaceAll('"', "").toLowerCase();
  const [prefix, owner] = [plain(word), plain(typed.slice(0, -word.length - 1 || undefined)).replace(/^lake\./, "")];
  const all = names.root.descendants();
  const schema = typed.includes(".") && all.find((entry) => entry.kind === "schema" && entry.path === owner);
  const inScope = schema ? schema.children : all.filter((entry) => !typed.includes(".") && /^(main\.)?[^.]*$/.test(entry.path));
  const found = inScope.filter((entry) => entry.name.toLowerCase().startsWith(prefix)).slice(0, MOST_OPTIONS);

  const written = new Set(plain(context.state.doc.toString()).replaceAll("lake.", "").match(/[\p{L}\w.]+/gu));
  const isNamed = (/** @type {Entry} */ it) => written.has(it.path) || written.has(it.path.replace(/^main\./, ""));
  const tables = schema ? [] : all.filter((entry) => entry.kind !== "schema" && isNamed(entry)).slice(0, MOST_DESCRIBED);
  const columns = (await Promise.all(tables.map(columnsOf))).flat();
  return { from: context.pos - word.length, options: [...columns, ...found.map((it) => option(it.name, it.kind, 1))] };
}
