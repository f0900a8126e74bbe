// The frame of the console, and the page for each address.

import { accessPage } from "./access_page.js";
import { activityPage } from "./activity_page.js";
import { catalog, connect, SignedOut, userName } from "./api.js";
import { connectPage } from "./connect_page.js";
import { address, failure, html } from "./dom.js";
import { editorPage } from "./editor_page.js";
import { overviewPage } from "./overview_page.js";
import { pipelinesPage } from "./pipelines_page.js";
import { finishSigningIn, signInPage } from "./sign_in.js";
import { tablePage } from "./table_page.js";
import { Tree } from "./tree.js";
import { uploadPage } from "./upload_page.js";

/** @type {Record<string, (parts: string[], signal: AbortSignal) => Node[]>} */
const PAGES = {
  overview: overviewPage,
  sql: editorPage,
  upload: uploadPage,
  pipelines: pipelinesPage,
  activity: activityPage,
  access: accessPage,
  connect: connectPage,
  table: tablePage,
  view: tablePage,
};
const LINKS = ["Overview", "SQL", "Upload", "Pipelines", "Activity", "Access", "Connect"];

const root = document.documentElement;
root.dataset.theme = localStorage.getItem("theme") ?? "";

function switchTheme() {
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.setItem("theme", (root.dataset.theme = isDark ? "light" : "dark"));
  dispatchEvent(new Event("themechange"));
}

function signOut() {
  sessionStorage.clear();
  location.reload();
}

// In a narrow window, the links and the tree take the page's place while the menu is open.
const isNarrow = matchMedia("(width < 980px)");
/** @type {HTMLElement} */
const menu = html("button", { class: "quiet", "aria-label": "Menu", click: () => unfold(menu.ariaExpanded !== "true") }, "☰");

/** @param {boolean} isOpen */
function unfold(isOpen) {
  menu.ariaExpanded = String(isOpen);
  document.body.classList.toggle("folded", !isOpen);
}

/** @param {HTMLElement[]} links */
function topBar(links) {
  const user = userName();
  return html(
    "header",
    { class: "top" },
    html("img", { src: "console/icon.svg", alt: "", width: 26, height: 26 }),
    html("b", {}, "Tarn"),
    html("span", { class: "badge" }, catalog.prefix),
    menu,
    html("nav", { class: "grow", "aria-label": "Pages" }, ...links),
    html(
      "div",
      { class: "bar" },
      user && html("span", { class: "note" }, user),
      html("button", { class: "quiet", click: switchTheme }, "Theme"),
      user && html("button", { class: "quiet", click: signOut }, "Sign out"),
    ),
  );
}

/** A part with a stray `%` is taken as it stands. */
function partsOfAddress() {
  const decode = (/** @type {string} */ part) => {
    try {
      return decodeURIComponent(part);
    } catch {
      return part;
    }
  };
  return location.hash.split("/").slice(1).map(decode);
}

function open() {
  const user = `${catalog.prefix} ${catalog["tarn.caller"]}`;
  if (sessionStorage.getItem("user") !== user)
    for (const key of ["queries", "history", "running"]) sessionStorage.removeItem(key);
  sessionStorage.setItem("user", user);
  const tree = new Tree();
  const main = html("main", { tabindex: -1 });
  const links = LINKS.map((name) => html("a", { href: address(name.toLowerCase()) }, name));
  let leaving = new AbortController();
  const show = () => {
    leaving.abort();
    leaving = new AbortController();
    if (isNarrow.matches) unfold(false);
    const focused = document.activeElement;
    const parts = partsOfAddress();
    const kind = Object.hasOwn(PAGES, parts[0]) ? parts[0] : "overview";
    for (const opened of document.querySelectorAll("dialog")) opened.remove();
    main.replaceChildren(...PAGES[kind](parts, leaving.signal));
    for (const link of links) link.ariaCurrent = link.hash === address(kind) ? "page" : null;
    document.title = `${main.querySelector("h1")?.textContent} · Tarn`;
    if (!focused?.isConnected) (document.getElementById(focused?.id ?? "") ?? main).focus();
  };
  document.body.replaceChildren(topBar(links), tree.element, main);
  unfold(true);
  isNarrow.addEventListener("change", () => unfold(!isNarrow.matches));
  addEventListener("hashchange", show);
  addEventListener("redraw", show);
  addEventListener("catalogchange", () => tree.reload());
  // The token has run out, or was revoked. The editor's tabs stay for the same user.
  addEventListener("signedout", (event) => {
    sessionStorage.setItem("signed-out", `You were signed out: ${/** @type {CustomEvent} */ (event).detail}`);
    location.reload();
  });
  addEventListener("keydown", (event) => {
    const target = /** @type {HTMLElement} */ (event.composedPath()[0]);
    if (event.key !== "/" || target.isContentEditable || target.matches?.("input, textarea, dialog *")) return;
    event.preventDefault();
    unfold(true);
    tree.focusSearch();
  });
  show();
}

// A browser may keep a page that was left, and show it again after its user has signed out.
addEventListener("pagehide", () => document.body.replaceChildren());
addEventListener("pageshow", (event) => event.persisted && location.reload());

finishSigningIn()
  .then(connect)
  .then(open, (error) =>
    document.body.replaceChildren(
      error instanceof SignedOut ? signInPage(open, error.message) : html("main", {}, failure(error)),
    ),
  );
