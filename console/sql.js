// Spells names and values as SQL, whatever characters they have.

import { catalog } from "./api.js";

/** @param {string} name */
export function identifier(name) {
  return `"${name.replaceAll('"', '""')}"`;
}

/** @param {string} text */
export function literal(text) {
  return `'${text.replaceAll("'", "''")}'`;
}

/** @param {string[]} levels */
export function isMounted(levels) {
  return (catalog["tarn.mounts"] ?? "").split(",").includes(levels[0]);
}

/**
 * @param {string[]} levels Those of a table's namespace.
 * @param {string} name
 */
export function sqlName(levels, name) {
  const parts = isMounted(levels) ? [levels[0], levels.slice(1).join(".")] : ["lake", levels.join(".")];
  return [...parts, name].map(identifier).join(".");
}

/**
 * Quotes each part of a name that someone has typed, such as `shop.orders` or `shop."a.b"`.
 * @param {string} text
 */
export function dotted(text) {
  const parts = text.trim().match(/"(?:[^"]|"")*"(?=\.|$)|[^.]+/g) ?? [""];
  return parts.map((part) => (/^"(?:[^"]|"")*"$/.test(part) ? part : identifier(part))).join(".");
}

/**
 * An expression for the time in a column, as text.
 * @param {string} column
 */
export function utc(column) {
  return `strftime(${column} AT TIME ZONE 'UTC', '%Y-%m-%d %H:%M:%S.%g UTC')`;
}
