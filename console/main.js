// The frame of the console, and the page for each address.

import { catalog, connect, SignedOut } from "./api.js";
import { connectPage } from "./connect_page.js";
import { failure, html } from "./dom.js";
import { editorPage } from "./editor_page.js";
import { signInPage } from "./sign_in.js";
import { tablePage } from "./table_page.js";
import { Tree } from "./tree.js";

/** @type {Record<string, (parts: string[], signal: AbortSignal) => Node[]>} */
const PAGES = { sql: editorPage, connect: connectPage, table: tablePage, view: tablePage };

const root = document.documentElement;
root.dataset.theme = localStorage.getItem("theme") ?? "";

function switchTheme() {
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem("theme", (root.dataset.theme = isDark ? "light" : "dark"));
}

function signOut() {
  sessionStorage.clear();
  location.reload();
}

/** @param {HTMLElement[]} links */
function topBar(links) {
  const user = catalog["tarn.caller"]?.replace(/^\w+ /, "");
  return html(
    "header",
    { class: "top" },
    html("img", { src: "console/icon.svg", alt: "", width: 26, height: 26 }),
    html("b", {}, "Tarn"),
    html("span", { class: "badge" }, catalog.prefix),
    html("nav", { class: "grow", "aria-label": "Pages" }, ...links),
    user && html("span", { class: "note" }, user),
    html("button", { class: "quiet", click: switchTheme }, "Theme"),
    user && html("button", { class: "quiet", click: signOut }, "Sign out"),
  );
}

function open() {
  const user = `${catalog.prefix} ${catalog["tarn.caller"]}`;
  if (sessionStorage.getItem("user") !== user) for (const key of ["draft", "running"]) sessionStorage.removeItem(key);
  sessionStorage.setItem("user", user);
  const tree = new Tree();
  const main = html("main");
  const links = ["SQL", "Connect"].map((name) => html("a", { href: `#/${name.toLowerCase()}` }, name));
  let leaving = new AbortController();
  const show = () => {
    leaving.abort();
    leaving = new AbortController();
    const focused = document.activeElement?.id ?? "";
    const parts = location.hash.split("/").slice(1).map(decodeURIComponent);
    const kind = Object.hasOwn(PAGES, parts[0]) ? parts[0] : "sql";
    main.replaceChildren(...PAGES[kind](parts, leaving.signal));
    for (const link of links) link.ariaCurrent = link.hash === `#/${kind}` ? "page" : null;
    document.title = `${main.querySelector("h1")?.textContent} · Tarn`;
    (main.querySelector("textarea") ?? document.getElementById(focused))?.focus();
  };
  document.body.replaceChildren(topBar(links), tree.element, main);
  addEventListener("hashchange", show);
  addEventListener("catalogchange", () => tree.reload());
  // The token has run out, or was revoked. The draft stays for the same user.
  addEventListener("signedout", (event) => {
    sessionStorage.setItem("signed-out", /** @type {CustomEvent} */ (event).detail);
    location.reload();
  });
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || document.activeElement?.matches("input, textarea")) return;
    event.preventDefault();
    tree.focusSearch();
  });
  show();
}

// A browser may keep a page that was left, and show it again after its user has signed out.
addEventListener("pagehide", () => document.body.replaceChildren());
addEventListener("pageshow", (event) => event.persisted && location.reload());

connect().then(open, (error) =>
  document.body.replaceChildren(error instanceof SignedOut ? signInPage(open) : html("main", {}, failure(error))),
);
