// A table's snapshots, newest first, with a lane for each branch.

import { html, svg } from "./dom.js";

/** @typedef {{id: string, parent: string | null, time: string, operation: string, change: string}} Snapshot */
/** @typedef {{name: string, isTag: boolean, snapshot: string}} Ref */

const ROW_HEIGHT = 40;
const LANE_WIDTH = 18;
const COLOURS = 5;

/**
 * Each snapshot's lane. Main's line of parents has the first.
 * @param {Snapshot[]} snapshots
 * @param {Ref[]} refs
 */
function lanesOf(snapshots, refs) {
  const parents = new Map(snapshots.map(({ id, parent }) => [id, parent ?? ""]));
  /** @type {Map<string, number>} */
  const lanes = new Map();
  let next = 0;
  for (const head of [refs.find(({ name }) => name === "main")?.snapshot ?? "", ...parents.keys()]) {
    if (lanes.has(head) || !parents.has(head)) continue;
    for (let id = head; parents.has(id) && !lanes.has(id); id = parents.get(id) ?? "") lanes.set(id, next);
    ++next;
  }
  return lanes;
}

/**
 * @param {Snapshot[]} snapshots
 * @param {Ref[]} refs
 * @param {(snapshot: Snapshot) => Node[]} actionsOf
 */
export function timeline(snapshots, refs, actionsOf) {
  const lanes = lanesOf(snapshots, refs);
  const places = new Map(
    snapshots.map(({ id }, row) => [id, { x: LANE_WIDTH * ((lanes.get(id) ?? 0) + 0.5), y: ROW_HEIGHT * (row + 0.5) }]),
  );
  const width = LANE_WIDTH * (Math.max(...lanes.values()) + 1);
  const graph = svg("svg", { width, height: ROW_HEIGHT * snapshots.length, "aria-hidden": "true" });
  for (const { id, parent } of snapshots) {
    const [from, to] = [places.get(id), places.get(parent ?? "")];
    const lane = `lane-${(lanes.get(id) ?? 0) % COLOURS}`;
    if (!from) continue;
    if (to) {
      const d = `M${from.x},${from.y} V${to.y - ROW_HEIGHT / 2} Q${from.x},${to.y} ${to.x},${to.y}`;
      graph.prepend(svg("path", { class: lane, d }));
    }
    graph.append(svg("circle", { class: lane, cx: from.x, cy: from.y, r: 5 }));
  }
  const items = snapshots.map((snapshot) => {
    const { id, time, operation, change } = snapshot;
    const badges = refs
      .filter((ref) => ref.snapshot === id)
      .map(({ name, isTag }) => html("span", { class: isTag ? "badge tag" : "badge" }, isTag ? `tag ${name}` : name));
    const summary = html("span", { class: "change" }, change);
    const more = [html("time", { title: `Snapshot ${id}` }, time), html("span", {}, ...actionsOf(snapshot))];
    return html("li", {}, html("b", {}, operation), summary, ...badges, ...more);
  });
  return html("div", { class: "timeline" }, graph, html("ol", {}, ...items));
}
