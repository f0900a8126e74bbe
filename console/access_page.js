// Tokens, principals and the audit log. The server decides what each viewer may see and do.

import { grants, rules, whoCanRead } from "./access_grants.js";
import { get, post, records, userName } from "./api.js";
import { address, bar, button, card, heading, html, later, note, tabs } from "./dom.js";
import { action, ask, dialog, redraw, search } from "./forms.js";
import { listing } from "./grid.js";
import { identifier, literal, utc } from "./sql.js";

const KINDS = ["USER", "GROUP", "SERVICE"];
const MOST_ENTRIES = 1000;

/** @param {Record<string, string>} values */
async function issue({ For = userName(), Days, Type }) {
  if (!(Number(Days) > 0)) throw new Error("Give the number of days that it should last.");
  const seconds = Math.round(Number(Days) * 86_400);
  const { id, secret } = await post("access/tokens", { principal: For, type: Type, seconds });
  redraw();
  const shown = html("pre", { tabindex: 0 }, Type === "client" ? `${id}:${secret}` : secret);
  dialog("The new token", note("Copy it now. It cannot be shown again."), shown);
  getSelection()?.selectAllChildren(shown);
}

/** @param {boolean} isAdministrator */
function tokens(isAdministrator) {
  const wanted = { ...(isAdministrator && { For: userName() }), Days: "30", Type: ["token", "client"] };
  // A secret is never the result of SQL, so this shows the command that does the same.
  const preview = (/** @type {Record<string, string>} */ { For = userName(), Days, Type }) =>
    `tarn access token ${[For, `--expires=${Days}d`].map((word) => `'${word.replaceAll("'", "'\\''")}'`).join(" ")}` +
    (Type === "client" ? " --client" : "");
  const list = async () =>
    listing(
      await records("SHOW TOKENS"),
      {
        Id: (it) => it.id,
        For: (it) => it.principal,
        Type: (it) => it.type,
        Made: (it) => it.created_at,
        Expires: (it) => it.expires_at,
        Actions: (it) => action("Revoke", {}, () => `REVOKE TOKEN ${literal(it.id)}`),
      },
      "There are none.",
    );
  return [card("Tokens", bar(button("Make a token", () => ask("Make a token", wanted, issue, { preview }))), later(list))];
}

function principals() {
  const people = async () => {
    const all = (await Promise.all(KINDS.map((kind) => records(`SHOW ${kind}S`)))).flat();
    const isEnabled = (/** @type {Record<string, string>} */ it) => ["yes", "true"].includes(it.enabled);
    /** @param {Record<string, string>} it */
    const actions = (it) => {
      const [who, verb] = [`${it.type} ${identifier(it.name)}`, isEnabled(it) ? "Disable" : "Enable"];
      const toggle = it.type !== "GROUP" && action(verb, {}, () => `ALTER ${who} ${verb.toUpperCase()}`);
      return html("span", {}, toggle, action("Drop", {}, () => `DROP ${who}`, "Its grants and tokens go with it."));
    };
    return listing(all, { Name: (it) => it.name, Type: (it) => it.type, Enabled: (it) => it.enabled, Actions: actions });
  };
  /** @type {(group: string, verb: string, type: string, member: string) => string} */
  const alterGroup = (group, verb, type, member) => `ALTER GROUP ${identifier(group)} ${verb} ${type} ${identifier(member)}`;
  const members = async () =>
    listing(
      await records("SHOW MEMBERS"),
      {
        Group: (it) => it.group,
        Member: (it) => it.member,
        Type: (it) => it.member_type,
        Actions: (it) => action("Remove", {}, () => alterGroup(it.group, "DROP", it.member_type, it.member)),
      },
      "No group has members.",
    );
  const create = action("Create", { Type: KINDS, Name: "" }, (it) => `CREATE ${it.Type} ${identifier(it.Name)}`);
  const add = action("Add a member", { Group: "", Type: KINDS, Member: "" }, (it) => alterGroup(it.Group, "ADD", it.Type, it.Member));
  return [card("Users, groups and services", bar(create), later(people)), card("Members", bar(add), later(members))];
}

function audit() {
  const find = async (/** @type {Record<string, string>} */ { Containing, Outcome, Days }) => {
    const sql = `SELECT *, ${utc("logged_at")} AS time FROM audit_log(since => now() - INTERVAL ${Number(Days)} DAYS)
      WHERE ${literal(Outcome)} IN ('any', outcome)
      AND contains(lower(concat_ws(' ', principal, address, action, object, detail)), lower(${literal(Containing)}))
      ORDER BY id DESC LIMIT ${MOST_ENTRIES}`;
    const columns = ["Time", "Principal", "Action", "Object", "Outcome", "Detail", "Address", "Times"];
    const cell = (/** @type {string} */ name) => (/** @type {Record<string, string>} */ it) => it[name.toLowerCase()];
    return listing(await records(sql), Object.fromEntries(columns.map((name) => [name, cell(name)])), "None was found.");
  };
  const wanted = { Containing: "", Outcome: ["any", "allowed", "denied", "failed"], Days: ["1", "7", "30", "90"] };
  return [card("Audit log, the latest 1,000 entries at most", search(wanted, (values) => later(() => find(values))))];
}

/** @param {string[]} parts Those of its address. */
export function accessPage([, wanted]) {
  if (!userName()) return [heading("Access"), note("Everyone may do everything here. Start the server with --auth to change that.")];
  const load = async () => {
    /** @type {{rows: string[][]}} */
    const { rows } = await get("access/explanation");
    const isAdministrator = rows.some(([check, allowed]) => check === "OWNERSHIP" && allowed === "yes");
    /** @type {Record<string, (isAdministrator: boolean) => Node[]>} */
    const parts = {
      Tokens: tokens,
      ...(isAdministrator && { Principals: principals }),
      Grants: grants,
      Rules: rules,
      "Who can read": whoCanRead,
      ...(isAdministrator && { "Audit log": audit }),
    };
    const part = Object.hasOwn(parts, wanted) ? wanted : "Tokens";
    const links = tabs("Parts of access", Object.keys(parts), part, (name) => address("access", name));
    return html("div", {}, links, ...parts[part](isAdministrator));
  };
  return [heading("Access"), later(load)];
}
