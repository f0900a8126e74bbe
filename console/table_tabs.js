// What each tab of a table's page shows. All of it comes from SQL, run as the viewer.

import { chart, meters } from "./charts.js";
import { card, later, note } from "./dom.js";
import { bytes, count, counted } from "./format.js";
import { grid } from "./grid.js";
import { timeline } from "./timeline.js";

/**
 * @typedef {object} Subject
 * @property {(suffix?: string) => string} name In SQL, of itself or one of its metadata tables.
 * @property {(sql: string) => Promise<import("./api.js").Result>} run
 */

const MOST_SNAPSHOTS = 200;
const MOST_PARTITIONS = 24;

/**
 * @param {string} column
 * @returns {string} SQL
 */
export function utc(column) {
  return `strftime(${column} AT TIME ZONE 'UTC', '%Y-%m-%d %H:%M:%S.%g UTC')`;
}

/**
 * @param {Subject} table
 * @param {string} title
 * @param {string} sql
 * @param {string} [none]
 */
function rowsCard({ run }, title, sql, none) {
  const rows = later(async () => grid(await run(sql), none));
  return card(title, rows);
}

/** @param {Subject} table */
function schema(table) {
  // Someone under a row filter or mask sees only names and types.
  const extended = table.run(`DESCRIBE EXTENDED ${table.name()}`).then(
    ({ rows }) => rows,
    () => [],
  );
  const headed = (/** @type {string[]} */ ...names) => names.map((name) => ({ name, type: "", number: false }));
  const columns = later(async () => {
    const [{ rows }, more] = await Promise.all([table.run(`DESCRIBE ${table.name()}`), extended]);
    return grid({
      columns: headed("Column", "Type", "Required", "Comment"),
      rows: rows.map(([name, type, nullable], i) => [name, type, nullable === "NO" ? "yes" : "", more[i]?.[2] ?? ""]),
    });
  });
  const details = later(async () => {
    const all = await extended;
    const rows = all.filter(([key, value]) => key?.startsWith("# ") && value);
    const named = rows.map(([key, value]) => [String(key).slice(2), value]);
    return grid({ columns: headed("Property", "Value"), rows: named }, "None that you may see.");
  });
  return [card("Columns", columns), card("Layout and properties", details)];
}

/** @param {Subject} table */
function preview(table) {
  return [rowsCard(table, "The first 100 rows", `FROM ${table.name()} LIMIT 100`, "It has no rows.")];
}

/** @param {import("./api.js").Row} counts */
function changeOf([added, removed, deletes]) {
  const parts = [Number(added) > 0 && `+${counted(added, "row")}`];
  const gone = Number(removed) + Number(deletes);
  return [...parts, gone > 0 && `−${counted(gone, "row")}`].filter(Boolean).join(", ");
}

/** @param {Subject} table */
function history({ name, run }) {
  const draw = async () => {
    const [snapshots, refs] = await Promise.all([
      run(`SELECT snapshot_id, parent_id, ${utc("committed_at")}, operation, summary['added-records'],
        summary['deleted-records'], coalesce(summary['added-position-deletes']::BIGINT, 0)
          - coalesce(summary['removed-position-deletes']::BIGINT, 0)
        FROM ${name("$snapshots")} ORDER BY committed_at DESC LIMIT ${MOST_SNAPSHOTS}`),
      run(`SELECT name, type, snapshot_id FROM ${name("$refs")}`),
    ]);
    if (snapshots.rows.length === 0) return note("Nothing has been written to it yet.");
    return timeline(
      snapshots.rows.map(([id, parent, time, operation, ...counts]) => ({
        id: String(id),
        parent,
        time: String(time),
        operation: operation ?? "",
        change: operation === "replace" ? "same rows, new files" : changeOf(counts),
      })),
      refs.rows.map(([ref, type, id]) => ({ name: String(ref), isTag: type === "TAG", snapshot: String(id) })),
    );
  };
  return [card(`Snapshots, the latest ${MOST_SNAPSHOTS} at most`, later(draw))];
}

/**
 * Iceberg counts years, months and hours from 1970.
 * @param {string} partition As SQL spells a struct.
 * @param {string} layout What the table is partitioned by.
 */
function partitionLabel(partition, layout) {
  /** @type {(whole: string, column: string, unit: string, number: string) => string} */
  const dated = (whole, column, unit, number) => {
    if (!layout.includes(`${unit}(${column})`)) return whole;
    const [years, months, hours] = ["year", "month", "hour"].map((each) => (each === unit ? Number(number) : 0));
    const time = new Date(Date.UTC(1970 + years, months, 1, hours)).toISOString();
    return `'${column}': ${time.slice(0, { year: 4, month: 7 }[unit] ?? 16)}`;
  };
  const fields = partition.slice(1, -1).replaceAll(/'(\w+)_(year|month|hour)': (-?\d+)/g, dated);
  return fields.replaceAll(/'(\w+)': /g, "$1 = ");
}

/** @param {Subject} table */
function files({ name, run }) {
  const sizes = async () => {
    const [smallest, steps] = [4096, 10];
    const { rows } = await run(`SELECT least(ceil(log(4, greatest(file_size_in_bytes / ${smallest}, 1))), ${steps})::INT,
      count(*) FROM ${name("$data_files")} GROUP BY ALL`);
    if (rows.length === 0) return note("It has no data files.");
    const points = Array.from({ length: steps + 1 }, (_, step) => {
      const value = Number(rows.find(([bucket]) => Number(bucket) === step)?.[1] ?? 0);
      const label = step < steps ? `≤ ${bytes(smallest * 4 ** step)}` : "larger";
      return { label, value, text: counted(value, "file") };
    });
    return chart("Data files by size", points);
  };
  const partitions = async () => {
    const { columns } = await run(`FROM ${name("$partitions")} LIMIT 0`);
    if (columns[0].name !== "partition") return note("It is not partitioned.");
    const { rows } = await run(`SELECT partition::VARCHAR, total_data_file_size_in_bytes, file_count, record_count
      FROM ${name("$partitions")} ORDER BY 2 DESC LIMIT ${MOST_PARTITIONS}`);
    const described = await run(`DESCRIBE EXTENDED ${name()}`);
    const layout = described.rows.find(([key]) => key === "# Partitioned by")?.[1] ?? "";
    const points = rows.map(([partition, size, fileCount, records]) => ({
      label: partitionLabel(String(partition), layout),
      value: Number(size),
      text: `${bytes(size)} · ${counted(fileCount, "file")} · ${counted(records, "row")}`,
    }));
    return points.length > 0 ? meters(points, points[0].value) : note("It has no partitions yet.");
  };
  return [card("Data files by size", later(sizes)), card("Largest partitions", later(partitions))];
}

/** @param {Subject} table */
function health(table) {
  const scores = async () => {
    const { rows } = await table.run(`SELECT aspect, score, detail FROM ${table.name("$health")}`);
    const points = rows.map(([aspect, score, detail]) => ({
      label: String(aspect).replace("_", " "),
      value: Number(score),
      text: score === null ? String(detail) : `${count(score)} · ${detail}`,
      tone: Number(score) >= 80 ? "good" : Number(score) >= 50 ? "fair" : "poor",
    }));
    return meters(points, 100);
  };
  const runs = `SELECT ${utc("started_at")} AS "Started", service AS "Service", outcome AS "Outcome",
    round(epoch(ended_at - started_at), 2) AS "Seconds", files AS "Files", format_bytes(bytes) AS "Size",
    detail AS "Detail" FROM ${table.name("$maintenance_runs")} ORDER BY started_at DESC LIMIT 100`;
  return [card("Health, out of 100", later(scores)), rowsCard(table, "Maintenance runs", runs, "None has run yet.")];
}

/** @param {Subject} table */
function grants(table) {
  const rules = async () => {
    const all = await table.run("SHOW RULES ON " + table.name()).catch(() => null);
    if (!all) return note("Only its owners can see them.");
    return grid({ columns: all.columns.slice(2), rows: all.rows.map((row) => row.slice(2)) }, "It has none.");
  };
  return [
    rowsCard(table, "Grants", `SHOW GRANTS ON ${table.name()}`, "None that you may see."),
    card("Row filters and masks", later(rules)),
  ];
}

/** @type {Record<string, (table: Subject) => Node[]>} */
export const TABS = { Schema: schema, Preview: preview, History: history, Files: files, Health: health, Grants: grants };
