// Places one connected part of the graph in columns, so that messages flow from left to right. An edge has a place of
// its own in each column that it passes, and so crosses no box. One that leads back passes under both of its ends.

/**
 * @typedef {import("./graph.js").Vertex} Vertex
 * @typedef {import("./graph.js").Edge} Edge
 * @typedef {{x: number, y: number}} Point
 * @typedef {Point & {height: number, order: number, before: Place[]}} Place
 */

export const box = { width: 168, height: 56 };
const gap = { x: 104, y: 22 };
const turnWidth = 38;

/**
 * Each vertex goes one column after the furthest that leads to it, not counting the edges that close a cycle.
 * @param {Vertex[]} vertices
 */
function assignColumns(vertices) {
  /** @type {Vertex[]} */
  const inOrder = [];
  const visited = new Set();
  /** @param {Vertex} vertex */
  function visit(vertex) {
    if (visited.has(vertex)) return;
    visited.add(vertex);
    vertex.out.forEach((edge) => visit(edge.to));
    inOrder.unshift(vertex);
  }
  /** @param {Vertex} vertex How unlikely it is that messages start there. */
  const lateness = ({ in: inbound, queue }) =>
    inbound.length === 0 ? 0 : 1 + Number(queue?.effective_settings.message_ttl !== undefined) * 2 + Number(!!queue);
  vertices.toSorted((left, right) => lateness(left) - lateness(right)).forEach(visit);
  /** @type {Map<Vertex, number>} */
  const columns = new Map();
  for (const vertex of inOrder) columns.set(vertex, Math.max(0, ...vertex.in.map((edge) => (columns.get(edge.from) ?? -1) + 1)));
  return columns;
}

/** @param {Point} from @param {Point} to */
const curve = (from, to) => `C ${(from.x + to.x) / 2} ${from.y} ${(from.x + to.x) / 2} ${to.y} ${to.x} ${to.y}`;
/** @param {Point} from @param {Point} to @param {number} bulge */
const turn = (from, to, bulge) => `C ${from.x + bulge} ${from.y} ${to.x + bulge} ${to.y} ${to.x} ${to.y}`;
/** @param {Point} place */
const rightOf = ({ x, y }) => ({ x: x + box.width, y });

/** @param {Place[]} stops From the edge's start to its end. */
function forwardLine(stops) {
  const legs = stops.slice(1).map((stop, index) => curve(rightOf(stops[index]), stop) + (index < stops.length - 2 ? ` h ${box.width}` : ""));
  const [from, to] = [rightOf(stops[stops.length - 2]), stops[stops.length - 1]];
  return { path: `M ${rightOf(stops[0]).x} ${stops[0].y} ${legs.join(" ")}`, label: { x: (from.x + to.x) / 2, y: (from.y + to.y) / 2 } };
}

/** @param {Place} from @param {Place[]} under From right to left. @param {Place} to */
function backwardLine(from, under, to) {
  const [start, end] = [rightOf({ x: from.x, y: from.y + 14 }), { x: to.x, y: to.y + 14 }];
  const legs = under.map((stop, index) => `${index > 0 ? curve(under[index - 1], rightOf(stop)) : ""} h ${-box.width}`);
  return {
    path: `M ${start.x} ${start.y} ${turn(start, rightOf(under[0]), turnWidth)} ${legs.join(" ")} ${turn(under[under.length - 1], end, -turnWidth)}`,
    label: { x: under[0].x + box.width / 2, y: under[0].y },
  };
}

/**
 * A place's x is its left side, and its y is its middle.
 * @param {Vertex[]} vertices
 */
export function layOut(vertices) {
  const columnOf = assignColumns(vertices);
  /** @type {Place[][]} */
  const columns = [];
  /** @param {number} column @param {number} height @param {number} order */
  function addPlace(column, height, order) {
    const place = { x: turnWidth + column * (box.width + gap.x), y: 0, height, order, before: /** @type {Place[]} */ ([]) };
    (columns[column] ??= []).push(place);
    return place;
  }
  // A loop's boxes sink to the bottom of their columns, where its way back is.
  const places = new Map([...columnOf].map(([vertex, column]) => [vertex, addPlace(column, box.height, Number(vertex.out.some((edge) => edge.inLoop)))]));

  const routes = vertices.flatMap((vertex) => vertex.out).map((edge) => {
    const [first, last] = [columnOf.get(edge.from) ?? 0, columnOf.get(edge.to) ?? 0];
    const [from, to] = /** @type {Place[]} */ ([places.get(edge.from), places.get(edge.to)]);
    if (last <= first) {
      const under = Array.from({ length: first - last + 1 }, (_, step) => addPlace(first - step, 4, 2 + first - last));
      return { edge, under, line: () => backwardLine(from, under, to) };
    }
    const stops = [from, ...Array.from({ length: last - first - 1 }, (_, step) => addPlace(first + step + 1, 4, 0)), to];
    stops.slice(1).forEach((stop, index) => stop.before.push(stops[index]));
    return { edge, under: [], line: () => forwardLine(stops) };
  });

  /** @param {Place} place */
  const pull = ({ before }) => before.reduce((sum, { y }) => sum + y, 0) / (before.length || 1);
  /** @param {Place[]} column */
  const heightOf = (column) => column.reduce((sum, { height }) => sum + height + gap.y, 0);
  const boxesHeight = Math.max(...columns.map((column) => heightOf(column.filter(({ order }) => order < 2))));
  for (const column of columns) {
    column.sort((left, right) => left.order - right.order || pull(left) - pull(right));
    let top = (boxesHeight - heightOf(column.filter(({ order }) => order < 2))) / 2;
    for (const place of column) {
      if (place.order >= 2) top = Math.max(top, boxesHeight);
      place.y = top + (place.height + gap.y) / 2;
      top += place.height + gap.y;
    }
  }
  return {
    places,
    lines: routes.map(({ edge, line }) => ({ edge, ...line() })),
    width: 2 * turnWidth + columns.length * (box.width + gap.x) - gap.x,
    height: Math.max(boxesHeight, ...routes.flatMap(({ under }) => under.map(({ y }) => y + gap.y))),
  };
}
