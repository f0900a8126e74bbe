import { catalog, get } from "./api.js";
import { card, html, later, note, tabs } from "./dom.js";

/** @typedef {{name: string, use: string, settings: string}} Client */

/** @type {Record<string, string | undefined>} */
const TITLES = { duckdb: "DuckDB", pyiceberg: "PyIceberg" };

/**
 * @param {string} listened The address that Flight SQL listens on, which may be every one.
 * @returns {Client[]}
 */
function sqlClients(listened) {
  if (!listened) {
    const use = "BI tools connect over Arrow Flight SQL, which this server does not serve. Start it with this option.";
    return [{ name: "BI tools", use, settings: "tarn serve --flight-listen 127.0.0.1:8182" }];
  }
  const address = `${location.hostname}:${listened.split(":").at(-1)}`;
  const hasTls = listened.startsWith("grpc+tls");
  const signsIn = "tarn.caller" in catalog;
  const jdbc = `jdbc:arrow-flight-sql://${address}?useEncryption=${hasTls}&warehouse=${catalog.prefix}`;
  const options = [
    `"adbc.flight.sql.rpc.call_header.warehouse": "${catalog.prefix}"`,
    ...(signsIn ? ['"adbc.flight.sql.authorization_header": "Bearer TOKEN"'] : []),
  ];
  const python = `from adbc_driver_flightsql import dbapi

options = {
${options.map((option) => `    ${option},\n`).join("")}}
connection = dbapi.connect("${hasTls ? "grpc+tls" : "grpc"}://${address}", options, autocommit=True)`;
  return [
    {
      name: "JDBC",
      use: "Give this URL to DBeaver or Tableau, with Arrow's Flight SQL JDBC driver.",
      settings: signsIn ? `${jdbc}&token=TOKEN` : jdbc,
    },
    { name: "ADBC", use: "This needs the package adbc-driver-flightsql.", settings: python },
  ];
}

/** @param {Client} client */
function settingsCard({ name, use, settings }) {
  const text = html("pre", { tabindex: 0 }, settings.trim());
  // Browsers give the clipboard only to pages on loopback or HTTPS.
  const click = async () => {
    getSelection()?.selectAllChildren(text);
    await navigator.clipboard?.writeText(settings);
    copy.textContent = navigator.clipboard ? "Copied" : "Press Ctrl+C";
  };
  const copy = html("button", { click }, "Copy");
  const hint = settings.includes("TOKEN") ? " Put a token in place of TOKEN." : "";
  return card(name, html("div", { class: "bar" }, html("span", { class: "note grow" }, use + hint), copy), text);
}

/** @param {string[]} parts Those of its address. */
export function connectPage([, wanted]) {
  const load = async () => {
    const uri = location.origin + location.pathname.replace(/\/$/, "");
    /** @type {{engines: Client[], flight: string}} */
    const { engines, flight } = await get(`tarn/connections?${new URLSearchParams({ uri })}`);
    for (const engine of engines) engine.name = TITLES[engine.name] ?? engine.name.replace(/^./, (c) => c.toUpperCase());
    const clients = [...sqlClients(flight), ...engines];
    const client = clients.find(({ name }) => name === wanted) ?? clients[0];
    const names = clients.map(({ name }) => name);
    const links = tabs("Clients", names, client.name, (name) => `#/connect/${encodeURIComponent(name)}`);
    return html("div", {}, links, settingsCard(client));
  };
  const lead = note("Every client shares these tables, under the same grants.");
  return [html("header", {}, html("h1", {}, "Connect")), lead, later(load)];
}
