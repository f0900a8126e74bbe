// Grants, row filters and masks, for the whole catalog or for one table.

import { records } from "./api.js";
import { bar, card, html, later, note } from "./dom.js";
import { action, search } from "./forms.js";
import { listing } from "./grid.js";
import { dotted, identifier } from "./sql.js";

/** @typedef {Record<string, string>} Row */
/** @typedef {{kind: string, name: () => string}} Target A table or view, with its name in SQL. */

const PRIVILEGES = ["SELECT", "INSERT", "UPDATE", "DELETE", "MODIFY", "ALTER", "DROP", "CREATE", "OWNERSHIP"];
const WHO = { To: ["GROUP", "USER", "SERVICE"], Named: "" };

/** @param {Row} values Those of the fields of WHO. */
function whoSql({ To, Named }) {
  return `${To} ${identifier(Named)}`;
}

/**
 * @param {Row} grant
 * @param {(name: string) => string} spell
 */
function objectOf({ object_type, schema, name }, spell = String) {
  return `${object_type} ${[schema, name].filter(Boolean).map(spell).join(".")}`.trim();
}

/** @param {Target} [table] */
function grantsCard(table) {
  const on = table && `${table.kind} ${table.name()}`;
  const wanted = { Privilege: PRIVILEGES, ...(!on && { On: ["TABLE", "VIEW", "SCHEMA", "CATALOG"], Object: "" }), ...WHO };
  const object = (/** @type {Row} */ it) => on ?? (it.On === "CATALOG" ? it.On : `${it.On} ${dotted(it.Object)}`);
  const revoke = (/** @type {Row} */ it) =>
    `REVOKE ${it.privilege} ON ${objectOf(it, identifier)} FROM ${it.grantee_type} ${identifier(it.grantee)}`;
  const list = async () =>
    listing(
      await records(on ? `SHOW GRANTS ON ${on}` : "SHOW GRANTS"),
      {
        Who: (it) => `${it.grantee_type} ${it.grantee}`,
        Privilege: (it) => it.privilege,
        On: (it) => objectOf(it),
        Actions: (it) => action("Revoke", {}, () => revoke(it)),
      },
      "None that you may see.",
    );
  const grant = action("Grant", wanted, (it) => `GRANT ${it.Privilege} ON ${object(it)} TO ${whoSql(it)}`);
  return card("Grants", bar(grant), later(list));
}

/** @param {Target} [table] */
function rulesCard(table) {
  const first = { Rule: "", ...(!table && { Table: "" }) };
  const on = (/** @type {Row} */ it) => `${identifier(it.Rule)} ON ${table?.name() ?? dotted(it.Table)}`;
  const filter = (/** @type {Row} */ it) => `CREATE OR REPLACE ROW FILTER ${on(it)} FOR ${whoSql(it)} USING (${it["Rows that they see"]})`;
  const mask = (/** @type {Row} */ it) =>
    `CREATE OR REPLACE MASK ${on(it)} (${identifier(it.Column)}) FOR ${whoSql(it)} USING (${it["Value that they see"]})`;
  const drop = (/** @type {Row} */ it) =>
    `DROP RULE ${identifier(it.rule)} ON ${identifier(it.schema)}.${identifier(it.table)} FOR ${it.principal_type} ${identifier(it.principal)}`;
  const list = async () => {
    const all = await records(table ? `SHOW RULES ON ${table.name()}` : "SHOW RULES").catch(() => null);
    if (!all) return note("Only a table's owners can see them.");
    return listing(
      all,
      {
        Rule: (it) => it.rule,
        Table: (it) => `${it.schema}.${it.table}`,
        Kind: (it) => (it.masked_column ? `mask of ${it.masked_column}` : "row filter"),
        For: (it) => `${it.principal_type} ${it.principal}${it.left_group && `, who has left ${it.left_group}`}`,
        Expression: (it) => it.expression,
        Actions: (it) => action("Drop", {}, () => drop(it)),
      },
      "There are none.",
    );
  };
  const buttons = bar(
    action("Add a row filter", { ...first, ...WHO, "Rows that they see": "" }, filter),
    action("Add a mask", { ...first, Column: "", ...WHO, "Value that they see": "NULL" }, mask),
  );
  return card("Row filters and masks", buttons, later(list));
}

/**
 * Everyone whom a grant on the table reaches, through any groups.
 * @param {string} name In SQL.
 */
async function readers(name) {
  const optional = (/** @type {string} */ sql) => records(sql).catch(() => []);
  const [held, members, limits] = await Promise.all([
    records(`SHOW GRANTS ON ${name}`),
    optional("SHOW MEMBERS"),
    optional(`SHOW RULES ON ${name.replace(/^(TABLE|VIEW) /, "")}`),
  ]);
  const byGroup = Map.groupBy(members, (it) => `GROUP ${it.group}`);
  /** Each principal at or under `top`, with the groups that lead up to it. @param {string} top */
  const under = (top) => {
    const paths = new Map([[top, ""]]);
    for (const [group, path] of paths) {
      const within = (byGroup.get(group) ?? []).map((it) => `${it.member_type} ${it.member}`);
      for (const member of within) if (!paths.has(member)) paths.set(member, `is in ${group}, which ${path}`);
    }
    return paths;
  };
  const ways = held
    .filter((it) => it.privilege !== "CREATE")
    .flatMap((it) =>
      [...under(`${it.grantee_type} ${it.grantee}`)].map(([who, path]) => ({
        who,
        why: `${path}has ${it.privilege} on ${objectOf(it)}`,
        owns: it.privilege === "OWNERSHIP",
      })),
    );
  const limited = limits.map((it) => ({ rule: it.rule, all: under(`${it.principal_type} ${it.principal}`) }));
  return listing(
    [...Map.groupBy(ways, (it) => it.who)],
    {
      Who: ([who]) => who,
      Why: ([, all]) => all.map((it) => it.why).join("\n"),
      "Limited by": ([who, all]) => !all.some((it) => it.owns) && limited.flatMap((it) => (it.all.has(who) ? it.rule : [])).join(", "),
    },
    "Nobody that you may see.",
  );
}

const READERS_NOTE = "A group also covers those whom an identity provider's token puts in it.";

export const grants = () => [grantsCard()];
export const rules = () => [rulesCard()];

export function whoCanRead() {
  const find = (/** @type {Row} */ { Table }) => (Table ? later(() => readers(dotted(Table))) : html("div"));
  return [card("Who can read a table, and why", search({ Table: "" }, find), note(READERS_NOTE))];
}

/** @param {Target} table */
export function readersOf(table) {
  const all = later(() => readers(`${table.kind} ${table.name()}`));
  return [card("Who can read it, and why", all, note(READERS_NOTE)), grantsCard(table), ...(table.kind === "VIEW" ? [] : [rulesCard(table)])];
}
