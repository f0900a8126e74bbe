// What each tab of a table's page shows. All of it comes from SQL, run as the viewer.

import { readersOf } from "./access_grants.js";
import { chart, meters } from "./charts.js";
import { card, later, note } from "./dom.js";
import { bytes, count, counted } from "./format.js";
import { grid } from "./grid.js";
import { utc } from "./sql.js";
import { schema } from "./table_definition.js";
import { history } from "./table_history.js";

/** @typedef {import("./table_page.js").Subject} Subject */

const MOST_PARTITIONS = 24;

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
function preview(table) {
  return [rowsCard(table, "The first 100 rows", `FROM ${table.name()} LIMIT 100`, "It has no rows.")];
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
function profile(table) {
  const sql = `SELECT column_name AS "Column", null_percentage AS "NULL, %", approx_unique AS "Distinct, about", min AS "Least",
    q50 AS "Median, about", max AS "Greatest", coalesce(round(try_cast(avg AS DOUBLE), 3)::VARCHAR, avg) AS "Mean"
    FROM (SUMMARIZE ${table.name()})`;
  return [rowsCard(table, "The values of each column, from all the rows", sql)];
}

/** @type {Record<string, (table: Subject) => Node[]>} */
export const TABS = {
  Schema: schema,
  Preview: preview,
  Profile: profile,
  History: history,
  Files: files,
  Health: health,
  Grants: readersOf,
};
