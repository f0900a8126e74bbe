// Fields, dialogs, and the actions that show their SQL before they run it.

import { run } from "./api.js";
import { bar, button, failure, html, note } from "./dom.js";

/** @typedef {Record<string, string | string[]>} Fields Under each label, a text to start with or a list of choices. */

/**
 * @param {string} label
 * @param {string | string[]} start
 */
export function field(label, start) {
  const input = Array.isArray(start)
    ? html("select", { "aria-label": label }, ...start.map((value) => html("option", { value }, value)))
    : html(start.includes("\n") ? "textarea" : "input", { autocomplete: "off", spellcheck: "false" });
  if (!Array.isArray(start)) input.value = start;
  return { input, element: html("label", {}, label, input) };
}

/** @param {Fields} wanted */
export function fields(wanted) {
  const made = Object.entries(wanted).map(([label, start]) => ({ label, ...field(label, start) }));
  const values = () => Object.fromEntries(made.map(({ label, input }) => [label, input.value]));
  return { elements: made.map(({ element }) => element), values };
}

/**
 * @param {string} title
 * @param {import("./dom.js").Child[]} children
 */
export function dialog(title, ...children) {
  const close = html("button", { class: "quiet close", click: () => element.close() }, "Close");
  const attributes = { class: "card", "aria-label": title, close: () => element.remove() };
  /** @type {HTMLDialogElement} */
  const element = html("dialog", attributes, html("h2", {}, title), ...children, close);
  document.body.appendChild(element).showModal();
  return element;
}

/**
 * Asks for some values. The dialog stays open until `submit` has succeeded with them.
 * @param {string} title
 * @param {Fields} wanted
 * @param {(values: Record<string, string>) => unknown} submit
 * @param {{preview?: (values: Record<string, string>) => string, warning?: string}} options
 */
export function ask(title, wanted, submit, { preview, warning } = {}) {
  const { elements, values } = fields(wanted);
  const [shown, problem] = [html("pre", { hidden: !preview }), html("div")];
  const confirm = html("button", { class: "primary" }, title);
  const input = () => shown.replaceChildren(preview?.(values()) ?? "");
  const send = async (/** @type {Event} */ event) => {
    event.preventDefault();
    if (form.ariaBusy) return;
    form.ariaBusy = "true";
    try {
      await submit(values());
      opened.close();
    } catch (error) {
      problem.replaceChildren(failure(error));
    }
    form.ariaBusy = null;
  };
  const form = html("form", { input, submit: send }, ...elements, warning && note(warning), shown, problem, bar(confirm));
  const opened = dialog(title, form);
  input();
}

/** Has the page drawn again, since what it shows has changed. */
export function redraw() {
  dispatchEvent(new Event("redraw"));
}

/**
 * A button that asks for some values, shows the statement that they make, and runs it once that is confirmed.
 * @param {string} title
 * @param {Fields} wanted
 * @param {(values: Record<string, string>) => string} toSql
 * @param {string} [warning]
 */
export function action(title, wanted, toSql, warning) {
  return button(title, () => ask(title, wanted, (values) => run(toSql(values)).then(redraw), { preview: toSql, warning }));
}

/**
 * Fields to search by, above what `find` makes of them.
 * @param {Fields} wanted
 * @param {(values: Record<string, string>) => Node} find
 */
export function search(wanted, find) {
  const { elements, values } = fields(wanted);
  const found = html("div", {}, find(values()));
  const submit = (/** @type {Event} */ event) => {
    event.preventDefault();
    found.replaceChildren(find(values()));
  };
  return html("div", {}, html("form", { class: "bar", submit }, ...elements, html("button", {}, "Search")), found);
}
