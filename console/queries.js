// The editor's history, which lasts as long as the browser's tab, and its saved queries, which stay in the browser.

import { button, html, note } from "./dom.js";
import { dialog } from "./forms.js";
import { listing } from "./grid.js";

/** @typedef {{name: string, sql: string}} Query */

const MOST_REMEMBERED = 100;

const savedKey = () => `saved ${sessionStorage.getItem("user")}`;

/**
 * @param {Storage} storage
 * @param {string} key
 * @returns {Query[]}
 */
export function stored(storage, key) {
  return JSON.parse(storage.getItem(key) ?? "[]");
}

/** @param {string} sql */
export function remember(sql) {
  const others = stored(sessionStorage, "history").filter((query) => query.sql !== sql);
  const all = [{ name: new Date().toLocaleTimeString(), sql }, ...others.slice(0, MOST_REMEMBERED - 1)];
  // The browser gives a tab only a few megabytes.
  if (sql.length < 10_000) sessionStorage.setItem("history", JSON.stringify(all));
}

/**
 * @param {string} name
 * @param {string} [sql] With none, the query is removed.
 */
export function save(name, sql) {
  const others = stored(localStorage, savedKey()).filter((query) => query.name !== name);
  localStorage.setItem(savedKey(), JSON.stringify(sql === undefined ? others : [{ name, sql }, ...others]));
}

/**
 * @param {boolean} isSaved Otherwise it lists the history.
 * @param {(query: Query) => void} onOpen
 */
export function chooseQuery(isSaved, onOpen) {
  /** @param {Query} query */
  const actions = (query) => {
    const open = button("Open", () => (opened.close(), onOpen(isSaved ? query : { name: "", sql: query.sql })));
    const remove = isSaved && button("Delete", () => (save(query.name), open.closest("tr")?.remove()));
    return html("span", {}, open, remove);
  };
  const list = listing(
    isSaved ? stored(localStorage, savedKey()) : stored(sessionStorage, "history"),
    { [isSaved ? "Name" : "Run at"]: (query) => query.name, SQL: (query) => query.sql, Actions: actions },
    "There are none yet.",
  );
  const opened = dialog(isSaved ? "Saved queries" : "History", list, isSaved && note("They are kept in this browser."));
}
