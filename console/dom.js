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
