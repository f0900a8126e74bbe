import { get } from "./api.js";
import { address, bar, card, heading, html, later, note, tabs } from "./dom.js";

/** @typedef {{name: string, use: string, settings: string}} Client */

/** @type {Record<string, string | undefined>} */
const TITLES = { postgres: "PostgreSQL", jdbc: "JDBC", adbc: "ADBC", duckdb: "DuckDB", pyiceberg: "PyIceberg" };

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
  const maker = html("a", { href: address("access", "Tokens") }, "Make a token");
  const hint = settings.includes("YOUR_TOKEN") ? [" ", maker, " and put it in place of YOUR_TOKEN."] : [];
  return card(name, bar(html("span", { class: "note grow" }, use, ...hint), copy), text);
}

/** @param {string[]} parts Those of its address. */
export function connectPage([, wanted]) {
  const load = async () => {
    const uri = location.origin + location.pathname.replace(/\/$/, "");
    /** @type {{engines: Client[]}} */
    const { engines: clients } = await get(`tarn/connections?${new URLSearchParams({ uri })}`);
    for (const each of clients) each.name = TITLES[each.name] ?? each.name.replace(/^./, (c) => c.toUpperCase());
    const client = clients.find(({ name }) => name === wanted) ?? clients[0];
    const names = clients.map(({ name }) => name);
    const links = tabs("Clients", names, client.name, (name) => address("connect", name));
    return html("div", {}, links, settingsCard(client));
  };
  const lead = note("Every client shares these tables, under the same grants.");
  return [heading("Connect"), lead, later(load)];
}
