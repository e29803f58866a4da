// Places one connected part of the graph in columns, so that messages flow from left to right. An edge has a place of
// its own in each column that it passes, and so crosses no box. One that leads back passes under both of its ends.
import { hasTtl, isInLoop } from "./graph.js";

/**
 * @typedef {import("./graph.js").Vertex} Vertex
 * @typedef {import("./graph.js").Edge} Edge
 * @typedef {{x: number, y: number}} Point
 * @typedef {Point & {height: number, tier: number, before: Place[]}} Place
 */

export const box = { width: 168, height: 56 };
const gap = { x: 104, y: 22 };
const turnWidth = 38;
const backwardOffset = 14;
const passageHeight = 4;
const labelHeight = 14;
// From the top of a column. A loop and what feeds it sink to the bottom, next to the way back.
const tiers = { plain: 0, feedsLoop: 1, inLoop: 2, wayBack: 3 };

/** @param {Vertex} vertex */
function tierOf(vertex) {
  if (isInLoop(vertex)) return tiers.inLoop;
  return vertex.out.some((edge) => isInLoop(edge.to)) ? tiers.feedsLoop : tiers.plain;
}

/** How unlikely it is that messages start there. @param {Vertex} vertex */
function lateness(vertex) {
  if (vertex.in.length === 0) return 0;
  if (vertex.exchange) return 1;
  return hasTtl(vertex) ? 3 : 2;
}

/**
 * Each vertex goes one column after the furthest that leads to it, not counting the edges that close a cycle.
 * @param {Vertex[]} vertices
 */
function assignColumns(vertices) {
  /** @type {Vertex[]} */
  const inOrder = [];
  const unvisited = new Set(vertices);
  /** @param {Vertex} vertex */
  function visit(vertex) {
    if (!unvisited.delete(vertex)) return;
    vertex.out.forEach((edge) => visit(edge.to));
    inOrder.unshift(vertex);
  }
  vertices.toSorted((left, right) => lateness(left) - lateness(right)).forEach(visit);
  /** @type {Map<Vertex, number>} */
  const columns = new Map();
  for (const vertex of inOrder) {
    const afterEach = vertex.in.map((edge) => (columns.get(edge.from) ?? -1) + 1);
    columns.set(vertex, Math.max(0, ...afterEach));
  }
  return columns;
}

/** @param {Point} from @param {Point} to */
const curve = (from, to) => `C ${(from.x + to.x) / 2} ${from.y} ${(from.x + to.x) / 2} ${to.y} ${to.x} ${to.y}`;
/** @param {Point} from @param {Point} to @param {number} bulge */
const turn = (from, to, bulge) => `C ${from.x + bulge} ${from.y} ${to.x + bulge} ${to.y} ${to.x} ${to.y}`;
/** @param {Point} place */
const rightOf = ({ x, y }) => ({ x: x + box.width, y });

/**
 * The middle of a curve, or a point near it if another label is there.
 * @param {Point} from @param {Point} to @param {Point[]} taken
 */
function labelPoint(from, to, taken) {
  const middle = { x: (from.x + to.x) / 2, y: (from.y + to.y) / 2 };
  const choices = [0, 1, -1].map((step) => ({ x: middle.x, y: middle.y + step * labelHeight }));
  /** @param {Point} point */
  const isFree = (point) => !taken.some(({ x, y }) => x === point.x && Math.abs(y - point.y) < labelHeight);
  const chosen = choices.find(isFree) ?? middle;
  taken.push(chosen);
  return chosen;
}

/** @param {Place[]} stops From the edge's start to its end. @param {Point[]} labels Those placed so far. */
function forwardLine(stops, labels) {
  const start = rightOf(stops[0]);
  const legs = stops.slice(1).map((stop, index) => curve(rightOf(stops[index]), stop));
  const [lastButOne, last] = stops.slice(-2);
  const path = `M ${start.x} ${start.y} ${legs.join(` h ${box.width} `)}`;
  return { path, label: labelPoint(rightOf(lastButOne), last, labels) };
}

/** @param {Place} from @param {Place[]} under From right to left. @param {Place} to */
function backwardLine(from, under, to) {
  const start = rightOf({ x: from.x, y: from.y + backwardOffset });
  const end = { x: to.x, y: to.y + backwardOffset };
  const legs = [
    turn(start, rightOf(under[0]), turnWidth),
    ...under.slice(1).map((stop, index) => curve(under[index], rightOf(stop))),
    turn(under[under.length - 1], end, -turnWidth),
  ];
  const middle = under[Math.floor((under.length - 1) / 2)];
  const path = `M ${start.x} ${start.y} ${legs.join(` h ${-box.width} `)}`;
  return { path, label: { x: middle.x + box.width / 2, y: middle.y } };
}

/**
 * Gives each place its y, in the order of what leads to it, so that few edges cross.
 * @param {Place[][]} columns
 * @returns {number} The height of the whole.
 */
function stack(columns) {
  /** @param {Place} place */
  const pull = ({ before }) => before.reduce((sum, { y }) => sum + y, 0) / (before.length || 1);
  /** @param {Place[]} column */
  const heightAboveWaysBack = (column) =>
    column.filter(({ tier }) => tier < tiers.wayBack).reduce((sum, { height }) => sum + height + gap.y, 0);
  const tallest = Math.max(...columns.map(heightAboveWaysBack));
  let bottom = tallest;
  for (const column of columns) {
    column.sort((left, right) => left.tier - right.tier || pull(left) - pull(right));
    let top = (tallest - heightAboveWaysBack(column)) / 2;
    for (const place of column) {
      if (place.tier >= tiers.wayBack) top = Math.max(top, tallest);
      else if (place.tier === tiers.inLoop)
        top = Math.max(top, tallest - heightAboveWaysBack(column.slice(column.indexOf(place))));
      place.y = top + (place.height + gap.y) / 2;
      top += place.height + gap.y;
    }
    bottom = Math.max(bottom, top);
  }
  return bottom;
}

/**
 * A place's x is its left side, and its y is its middle. Edges to vertices other than these are left out.
 * @param {Vertex[]} vertices
 */
export function layOut(vertices) {
  const columnOf = assignColumns(vertices);
  /** @type {Place[][]} */
  const columns = [];
  /** @param {number} column @param {number} height @param {number} tier */
  function addPlace(column, height, tier) {
    /** @type {Place} */
    const place = { x: turnWidth + column * (box.width + gap.x), y: 0, height, tier, before: [] };
    (columns[column] ??= []).push(place);
    return place;
  }
  /** @type {Map<Vertex, Place>} */
  const places = new Map();
  for (const [vertex, column] of columnOf) places.set(vertex, addPlace(column, box.height, tierOf(vertex)));
  /** @type {Point[]} */
  const labels = [];

  /** Reserves an edge's way. Its line can be drawn once the columns are stacked. @param {Edge} edge */
  function route(edge) {
    const [first, last] = [columnOf.get(edge.from) ?? 0, columnOf.get(edge.to) ?? 0];
    const [from, to] = /** @type {Place[]} */ ([places.get(edge.from), places.get(edge.to)]);
    if (last <= first) {
      const length = first - last + 1;
      const under = Array.from({ length }, (_, step) => addPlace(first - step, passageHeight, tiers.wayBack + length));
      return () => ({ edge, ...backwardLine(from, under, to) });
    }
    const stops = [from];
    for (let column = first + 1; column < last; column++) stops.push(addPlace(column, passageHeight, tiers.plain));
    stops.push(to);
    stops.slice(1).forEach((stop, index) => stop.before.push(stops[index]));
    return () => ({ edge, ...forwardLine(stops, labels) });
  }

  const routes = vertices.flatMap((vertex) => vertex.out.filter((edge) => places.has(edge.to))).map(route);
  const height = stack(columns);
  const width = 2 * turnWidth + columns.length * (box.width + gap.x) - gap.x;
  return { places, lines: routes.map((draw) => draw()), width, height };
}
