// Builds the page from nodes. Text only ever becomes text nodes, never markup.

/** @typedef {Node | string | null | undefined | false} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: any) => unknown)>} Attributes */

/**
 * @template {Element} T
 * @param {T} element
 * @param {Attributes} attributes A function listens for the event of its name.
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : String(value));
  }
  for (const child of children) if (child) element.append(child);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {unknown} error */
export function failure(error) {
  return html("pre", { class: "failure", role: "alert" }, error instanceof Error ? error.message : String(error));
}

/** @param {string} text */
export function note(text) {
  return html("p", { class: "note" }, text);
}

/**
 * Stands in for content until that arrives, or fails.
 * @param {() => Promise<Node>} load
 */
export function later(load) {
  const holder = html("div", { "aria-busy": "true" }, note("Loading…"));
  load()
    .catch(failure)
    .then((content) => {
      holder.replaceChildren(content);
      holder.removeAttribute("aria-busy");
    });
  return holder;
}

/**
 * Content that is loaded again after three seconds, and then ever less often, since the server logs each request. It
 * waits while the user is busy with it.
 * @param {() => Promise<Node>} load
 * @param {AbortSignal} signal Fires when the page is left.
 */
export function live(load, signal) {
  let pause = 3000;
  const again = async () => {
    if (signal.aborted) return;
    const content = !document.hidden && (await load().catch(failure));
    const isInUse = holder.querySelector("button:focus, a:focus, :focus-visible") || document.querySelector("dialog");
    if (content && !isInUse && !content.isEqualNode(holder.firstChild)) holder.replaceChildren(content);
    setTimeout(again, (pause = Math.min(pause * 1.05, 60_000)));
  };
  const holder = later(() => load().finally(() => setTimeout(again, pause)));
  return holder;
}

/**
 * @param {string} title
 * @param {Child[]} rest
 */
export function heading(title, ...rest) {
  return html("header", {}, html("h1", {}, title), ...rest);
}

/**
 * @param {string} label
 * @param {() => unknown} click
 */
export function button(label, click) {
  return html("button", { type: "button", click }, label);
}

/** @param {Child[]} children */
export function bar(...children) {
  return html("div", { class: "bar" }, ...children);
}

/** @param {[string, string][]} values Each has a label. */
export function figures(values) {
  const each = values.map(([label, value]) => html("div", {}, html("dt", {}, label), html("dd", {}, value)));
  return html("dl", { class: "figures" }, ...each);
}

/**
 * The address of one of the console's pages.
 * @param {string[]} parts
 */
export function address(...parts) {
  return `#/${parts.map(encodeURIComponent).join("/")}`;
}

/**
 * @param {string} title
 * @param {Child[]} children
 */
export function card(title, ...children) {
  return html("section", { class: "card" }, html("h2", {}, title), ...children);
}

/**
 * A row of links to the parts of a page.
 * @param {string} label
 * @param {string[]} names
 * @param {string} current
 * @param {(name: string) => string} addressOf
 */
export function tabs(label, names, current, addressOf) {
  const link = (/** @type {string} */ name) =>
    html("a", { href: addressOf(name), id: `tab-${name}`, "aria-current": name === current && "page" }, name);
  return html("nav", { class: "tabs", "aria-label": label }, ...names.map(link));
}
