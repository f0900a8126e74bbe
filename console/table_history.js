// A table's snapshots, branches and tags, and what can be done with each.

import { button, card, html, later, note } from "./dom.js";
import { openQuery } from "./editor_page.js";
import { counted } from "./format.js";
import { action } from "./forms.js";
import { listing } from "./grid.js";
import { identifier, literal, utc } from "./sql.js";
import { timeline } from "./timeline.js";

/** @typedef {import("./table_page.js").Subject} Subject */

const MOST_SNAPSHOTS = 200;

/** @param {import("./api.js").Row} counts */
function changeOf([added, removed, deletes]) {
  const parts = [Number(added) > 0 && `+${counted(added, "row")}`];
  const gone = Number(removed) + Number(deletes);
  return [...parts, gone > 0 && `−${counted(gone, "row")}`].filter(Boolean).join(", ");
}

/**
 * @param {Subject} table
 * @param {string} point SQL for a snapshot's id, or for the name of a branch or tag.
 */
function queryButton(table, point) {
  return button("Query", () => openQuery(`SELECT *\nFROM ${table.name()} FOR VERSION AS OF ${point}\nLIMIT 100`, true));
}

/**
 * @param {Subject} table
 * @param {import("./timeline.js").Snapshot} snapshot
 */
function actionsOf(table, { id, parent, time }) {
  const name = literal(table.name());
  const changes = `SELECT _change_type, * EXCLUDE (_change_type, _change_ordinal, _commit_snapshot_id)
FROM table_changes(${name}, ${parent ?? "NULL"}, ${id})`;
  const warning = `Every reader will see the table as it was at ${time}. Later snapshots stay in its history.`;
  return [
    queryButton(table, id),
    button("Changes", () => openQuery(changes, true)),
    action("Tag", { Name: "" }, ({ Name }) => `ALTER TABLE ${table.name()} CREATE TAG ${identifier(Name)} AS OF VERSION ${id}`),
    action("Roll back", {}, () => `CALL system.set_current_snapshot(${name}, ${id})`, warning),
  ];
}

/** @param {Subject} table */
export function history(table) {
  const { name, run } = table;
  const refs = run(`SELECT name, type, snapshot_id, ${utc("committed_at")}
    FROM ${name("$refs")} LEFT JOIN ${name("$snapshots")} USING (snapshot_id) ORDER BY type, name`).then(({ rows }) =>
    rows.map(([ref, type, id, time]) => ({ name: String(ref), isTag: type === "TAG", snapshot: String(id), time })),
  );
  const draw = async () => {
    const [named, { rows }] = await Promise.all([
      refs,
      run(`SELECT snapshot_id, parent_id, ${utc("committed_at")}, operation, summary['added-records'],
        summary['deleted-records'], coalesce(summary['added-position-deletes']::BIGINT, 0)
          - coalesce(summary['removed-position-deletes']::BIGINT, 0)
        FROM ${name("$snapshots")} ORDER BY committed_at DESC LIMIT ${MOST_SNAPSHOTS}`),
    ]);
    if (rows.length === 0) return note("Nothing has been written to it yet.");
    const snapshots = rows.map(([id, parent, time, operation, ...counts]) => ({
      id: String(id),
      parent,
      time: String(time),
      operation: operation ?? "",
      change: operation === "replace" ? "same rows, new files" : changeOf(counts),
    }));
    return timeline(snapshots, named, (snapshot) => actionsOf(table, snapshot));
  };
  const list = async () =>
    listing(
      await refs,
      {
        Name: (ref) => ref.name,
        Type: (ref) => (ref.isTag ? "tag" : "branch"),
        Snapshot: (ref) => html("code", {}, ref.snapshot),
        Committed: (ref) => ref.time,
        Actions: (ref) => queryButton(table, literal(ref.name)),
      },
      "It has none.",
    );
  return [card(`Snapshots, the latest ${MOST_SNAPSHOTS} at most`, later(draw)), card("Branches and tags", later(list))];
}
