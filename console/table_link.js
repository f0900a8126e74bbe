import { address, html } from "./dom.js";

/**
 * @param {string} kind
 * @param {string[]} levels
 * @param {string} name
 */
export function tableAddress(kind, levels, name, tab = "Schema") {
  return address(kind, levels.join("\x1f"), name, tab);
}

/**
 * @param {string} schema With dots between its levels.
 * @param {string} name
 */
export function tableLink(schema, name, tab = "Schema") {
  return html("a", { href: tableAddress("table", schema.split("."), name, tab) }, `${schema}.${name}`);
}
