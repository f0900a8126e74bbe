// A table's columns, comments and properties, and the actions that edit them.

import { bar, card, html, later } from "./dom.js";
import { action } from "./forms.js";
import { listing } from "./grid.js";
import { identifier, literal } from "./sql.js";

/** @typedef {import("./table_page.js").Subject} Subject */

const LAYOUT = ["Partitioned by", "Sorted by", "View text", "location"];

/**
 * @param {string} title
 * @param {string} object In SQL.
 * @param {string} comment
 */
function editComment(title, object, comment) {
  const toSql = (/** @type {Record<string, string>} */ { Comment }) =>
    `COMMENT ON ${object} IS ${Comment ? literal(Comment) : "NULL"}`;
  return action(title, { Comment: comment }, toSql);
}

/** @param {Subject} table */
export function schema(table) {
  // Someone under a row filter or mask sees only names and types. This form also has the comments of nested fields.
  const extended = table.run(`DESCRIBE EXTENDED ${table.name()}`).then(
    ({ rows }) => rows.map((row) => row.map((value) => value ?? "")),
    () => [],
  );
  const columns = async () => {
    const [{ rows }, more] = await Promise.all([table.run(`DESCRIBE ${table.name()}`), extended]);
    const all = rows.map(([name, type, nullable], i) => ({
      name: String(name),
      type: more[i]?.[1] ?? type,
      isRequired: nullable === "NO",
      comment: more[i]?.[2] ?? "",
    }));
    return listing(all, {
      Column: ({ name }) => name,
      Type: ({ type }) => type,
      Required: ({ isRequired }) => isRequired && "yes",
      Comment: ({ comment }) => comment,
      Actions: ({ name, comment }) => editComment("Edit comment", `COLUMN ${table.name()}.${identifier(name)}`, comment),
    });
  };
  const alter = `ALTER ${table.kind} ${table.name()}`;
  const set = (/** @type {Record<string, string>} */ { Property, Value }) =>
    `${alter} SET TBLPROPERTIES (${literal(Property)} = ${literal(Value)})`;
  const properties = async () => {
    const all = (await extended).filter(([key, value]) => key.startsWith("# ") && value);
    const named = all.map(([key, Value]) => ({ Property: key.slice(2), Value }));
    const comment = named.find(({ Property }) => Property === "comment")?.Value ?? "";
    /** @param {Record<string, string>} it */
    const actions = (it) => {
      const remove = action("Remove", {}, () => `${alter} UNSET TBLPROPERTIES (${literal(it.Property)})`);
      return !LAYOUT.includes(it.Property) && html("span", {}, action("Edit", it, set), remove);
    };
    return html(
      "div",
      {},
      bar(editComment("Describe it", `${table.kind} ${table.name()}`, comment), action("Add property", { Property: "", Value: "" }, set)),
      listing(named, { Property: (it) => it.Property, Value: (it) => it.Value, Actions: actions }, "None that you may see."),
    );
  };
  return [card("Columns", later(columns)), card("Layout and properties", later(properties))];
}
