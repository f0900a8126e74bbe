import { html } from "./dom.js";
import { brief, shortened } from "./format.js";
import * as library from "./libraries.js";

/** @typedef {{label: string, value: number, text: string}} Point */

const { BarController, BarElement, CategoryScale, Chart, LinearScale, LineController, LineElement, PointElement } = library;
Chart.register(BarController, BarElement, CategoryScale, LinearScale, LineController, LineElement, PointElement);
Chart.register(library.Tooltip);

/**
 * A canvas cannot use the page's colours by name.
 * @param {string} name
 */
function colour(name) {
  const probe = document.body.appendChild(html("i"));
  probe.style.color = `var(--${name})`;
  const { color } = getComputedStyle(probe);
  probe.remove();
  return color;
}

/** It draws while it is in the page. Its `points` are also its text, for those who cannot see it. */
class ChartElement extends HTMLElement {
  /** @type {Point[]} */
  points = [];
  /** @type {"bar" | "line"} */
  shape = "bar";
  /** @type {library.Chart | undefined} */
  #chart;

  #draw = () => {
    this.#chart?.destroy();
    const { points } = this;
    const [accent, color, line] = ["accent", "faint", "line"].map(colour);
    const canvas = html("canvas", {}, ...points.map(({ label, text }) => html("p", {}, `${label}: ${text}`)));
    this.replaceChildren(canvas);
    const values = { data: points.map(({ value }) => value), backgroundColor: accent, borderColor: accent };
    const precision = values.data.every(Number.isInteger) ? 0 : undefined;
    this.#chart = new Chart(canvas, {
      type: this.shape,
      data: { labels: points.map(({ label }) => shortened(label, 40)), datasets: [{ ...values, maxBarThickness: 72 }] },
      options: {
        animation: false,
        maintainAspectRatio: false,
        plugins: { tooltip: { displayColors: false, callbacks: { label: ({ dataIndex }) => points[dataIndex].text } } },
        scales: {
          x: { grid: { display: false }, ticks: { color } },
          y: { beginAtZero: true, grid: { color: line }, ticks: { color, precision, callback: (at) => brief(Number(at)) } },
        },
      },
    });
  };

  connectedCallback() {
    this.#draw();
    addEventListener("themechange", this.#draw);
  }

  disconnectedCallback() {
    this.#chart?.destroy();
    removeEventListener("themechange", this.#draw);
  }
}
customElements.define("tarn-chart", ChartElement);

/**
 * @param {string} title
 * @param {Point[]} points Each is finite.
 * @param {"bar" | "line"} shape
 */
export function chart(title, points, shape = "bar") {
  return Object.assign(new ChartElement(), { points, shape, role: "img", ariaLabel: title });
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
