import { html, svg } from "./dom.js";
import { brief, shortened } from "./format.js";

/** @typedef {{label: string, value: number, text: string}} Point */

const WIDTH = 900;
const HEIGHT = 280;
const [LEFT, TOP, BOTTOM] = [52, 18, HEIGHT - 28];

/**
 * Round values that take in zero and all the points.
 * @param {Point[]} points
 */
function ticksOf(points) {
  const values = points.map((point) => point.value);
  const [low, high] = [Math.min(0, ...values), Math.max(0, ...values)];
  const rough = (high - low || 1) / 4;
  const unit = 10 ** Math.floor(Math.log10(rough));
  const fine = unit * ([1, 2, 5].find((factor) => factor * unit >= rough) ?? 10);
  const step = values.every(Number.isInteger) ? Math.max(fine, 1) : fine;
  const first = Math.floor(low / step);
  return Array.from({ length: Math.max(Math.ceil(high / step) - first, 1) + 1 }, (_, i) => (first + i) * step);
}

/**
 * @param {string} title
 * @param {Point[]} points Each is finite.
 * @param {string} shape `Bars` or `Line`.
 */
export function chart(title, points, shape = "Bars") {
  const ticks = ticksOf(points);
  const y = (/** @type {number} */ value) =>
    BOTTOM - ((value - ticks[0]) / (ticks[ticks.length - 1] - ticks[0])) * (BOTTOM - TOP);
  const slot = (WIDTH - LEFT) / points.length;
  const x = (/** @type {number} */ place) => LEFT + slot * (place + 0.5);
  const figure = svg("svg", { class: "chart", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": title });
  for (const tick of ticks) {
    figure.append(
      svg("line", { x1: LEFT, x2: WIDTH, y1: y(tick), y2: y(tick) }),
      svg("text", { x: LEFT - 8, y: y(tick) + 4, "text-anchor": "end" }, brief(tick)),
    );
  }
  if (shape === "Line") {
    figure.append(svg("polyline", { points: points.map(({ value }, i) => `${x(i)},${y(value)}`).join(" ") }));
  }
  const labelEvery = Math.ceil(points.length / 12);
  const width = Math.min(slot * 0.7, 72);
  points.forEach(({ label, value, text }, i) => {
    const tip = svg("title", {}, `${label}: ${text}`);
    const box = { x: x(i) - width / 2, y: y(Math.max(value, 0)), width, height: Math.abs(y(value) - y(0)), rx: 3 };
    figure.append(shape === "Line" ? svg("circle", { cx: x(i), cy: y(value), r: 3 }, tip) : svg("rect", box, tip));
    if (i % labelEvery > 0) return;
    const short = shortened(label, Math.floor((slot * labelEvery) / 6.5));
    figure.append(svg("text", { x: x(i), y: HEIGHT - 8, "text-anchor": "middle" }, short));
  });
  return figure;
}

/**
 * A labelled bar for each point.
 * @param {(Point & {tone?: string})[]} points
 * @param {number} most The value of a full bar.
 */
export function meters(points, most) {
  const rows = points.flatMap(({ label, value, text, tone }) => {
    const bar = html("i", { class: tone });
    bar.style.width = `${(100 * value) / (most || 1)}%`;
    return [html("dt", { title: label }, label), html("dd", { class: "meter" }, bar), html("dd", {}, text)];
  });
  return html("dl", { class: "meters" }, ...rows);
}
