// Where a file can be read in two ways, the loader's message names the option that settles it. This asks instead.

import { bar, button, html } from "./dom.js";
import { field } from "./forms.js";

/** @typedef {Record<string, string | number | boolean | string[]>} Choices The loader's options, by name. */
/** @typedef {Record<string, string | number | boolean>} Answers Under the words of each, the option's value. */

const NAMES = /'((?:[^']|'')*)'/g;

/** For each option, the answers that a message leaves open. @type {Record<string, (message: string) => Answers>} */
const ANSWERS = {
  "date-order": () => ({ "The day comes first": "dmy", "The month comes first": "mdy" }),
  decimal: () => ({ "1.234 is about one": "point", "1,234 is about one": "comma" }),
  totals: () => ({ "Leave that row out": "drop", "Load it too": "keep" }),
  "no-quotes": () => ({ "Quotes are part of the values": true }),
  "no-header": () => ({ "It has no header": 0 }),
  evolve: () => ({ "Add the new columns to the table": true }),
  delimiter: () => ({ Commas: ",", Semicolons: ";", Tabs: "\t", Bars: "|" }),
  encoding: () => ({ "Western European": "windows-1252", "Central European": "windows-1250", "UTF-16": "utf-16" }),
  type: () => ({ CSV: "csv", JSON: "json", Parquet: "parquet", Spreadsheet: "xlsx" }),
  sheet: (message) => {
    const names = [...message.split("--sheet")[1].matchAll(NAMES)].map(([, name]) => name.replaceAll("''", "'"));
    return Object.fromEntries(names.map((name) => [`Sheet ${name}`, name]));
  },
  null: (message) => {
    const value = /"([^"\\]*)" (is|does|has)/.exec(message)?.[1];
    return value === undefined ? {} : { [`Read “${value}” as no value`]: value };
  },
  text: (message) => {
    const column = /: column (.*?): "/.exec(message)?.[1];
    return column === undefined ? {} : { [`Keep ${column} as text`]: column };
  },
};
/** These take any answer, which is typed. @type {Record<string, string>} */
const TYPED = { "header-line": "The line with the column names", encoding: "Another encoding" };

/**
 * Returns nothing if the message leaves no choice.
 * @param {string} message
 * @param {Choices} choices It gets the answer.
 * @param {() => void} onAnswer
 */
export function questionsOf(message, choices, onAnswer) {
  /** @type {(option: string, value: string | number | boolean) => void} */
  const choose = (option, value) => {
    if (option === "null" || option === "text") choices[option] = [choices[option] ?? [], value].flat().map(String);
    else if (option.includes("header")) choices["header-line"] = Number(value) || 0;
    else choices[option] = value;
    onAnswer();
  };
  const options = [...new Set(message.match(/(?<=\s--)[a-z-]+/g))];
  const controls = options.flatMap((option) => {
    const answers = Object.entries(Object.hasOwn(ANSWERS, option) ? ANSWERS[option](message) : {});
    const typed = Object.hasOwn(TYPED, option) && field(TYPED[option], "");
    return [
      ...answers.map(([words, value]) => button(words, () => choose(option, value))),
      ...(typed ? [typed.element, button("Use that", () => choose(option, typed.input.value))] : []),
    ];
  });
  if (controls.length === 0) return undefined;
  const cause = message.replace(/(; [^;]*|, and )--[a-z][^;]*$/s, "");
  return html("div", {}, html("p", { role: "alert" }, `${cause}.`), bar(...controls));
}
