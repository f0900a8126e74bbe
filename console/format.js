/** @param {number | string | null} value */
export function count(value) {
  return Number(value).toLocaleString("en");
}

/**
 * @param {number | string | null} value
 * @param {string} noun
 */
export function counted(value, noun) {
  return `${count(value)} ${noun}${Number(value) === 1 ? "" : "s"}`;
}

/** @param {number | string | null} value */
export function bytes(value) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(Number(value), 1)) / 10), units.length - 1);
  return `${Number((Number(value) / 1024 ** power).toFixed(1))} ${units[power]}`;
}

/** @param {number} value */
export function brief(value) {
  return value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });
}

/**
 * @param {string} text
 * @param {number} most
 */
export function shortened(text, most) {
  return text.length > most ? `${text.slice(0, most - 1)}…` : text;
}

/** @param {number | string} milliseconds */
export function duration(milliseconds) {
  const value = Number(milliseconds);
  if (value < 1000) return `${Number(value.toPrecision(3))} ms`;
  return value < 120_000 ? `${(value / 1000).toFixed(1)} s` : `${count(Math.round(value / 60_000))} min`;
}

/** @param {string} time As SQL spells it in UTC, or empty. */
export function ago(time) {
  if (!time) return "";
  const seconds = (Date.now() - Date.parse(time.replace(" ", "T").replace(/[+-]\d\d$/, "$&:00"))) / 1000;
  const units = { day: 86_400, hour: 3600, minute: 60 };
  const unit = Object.entries(units).find(([, length]) => seconds >= length);
  return unit ? `${counted(Math.floor(seconds / unit[1]), unit[0])} ago` : "just now";
}
