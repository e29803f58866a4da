// Where the boxes and lines go. dagre arranges each connected part, and the parts are then set in rows.
import { visible } from "../base/names.js";
import { surroundings } from "./graph.js";

/** @typedef {import("./graph.js").Box} Box */
/** @typedef {import("./graph.js").Line} Line */
/** @typedef {{x: number, y: number}} Point */
/** @typedef {Point & {width: number, height: number}} Place Of its centre. */
/** @typedef {Point & {points: Point[]}} Course Of a line, and of its label. */
/** @typedef {{boxes: Map<string, Place>, lines: Map<string, Course>, width: number, height: number}} Arrangement */

export const lineHeight = 16;
const longestRow = 34;
const mostLabels = 3;
const narrowestBox = 150;
const gap = 36;

const ruler = /** @type {CanvasRenderingContext2D} */ (document.createElement("canvas").getContext("2d"));

/** @param {string[]} rows @param {string} font As in the style sheet. */
function widthOf(rows, font) {
  ruler.font = `${font} system-ui, sans-serif`;
  return Math.ceil(Math.max(0, ...rows.map((row) => ruler.measureText(row).width)));
}

/** Long text is wrapped, and never cut. @param {string} text */
const wrapped = (text) => text.match(new RegExp(`.{1,${longestRow}}`, "gu")) ?? [];

/** @param {Box} box */
export const nameRows = (box) => wrapped(visible(box.name));

/** @param {Line} line */
export function labelRows({ labels }) {
  const distinct = [...new Set(labels)];
  const shown =
    distinct.length > mostLabels
      ? [...distinct.slice(0, mostLabels - 1), `and ${distinct.length - mostLabels + 1} more`]
      : distinct;
  return shown.flatMap(wrapped);
}

/**
 * dagre aims a line at the centres of its boxes, so that a steep one passes over their neighbours. Here it leaves and
 * arrives at their sides, and one that leads back does so a little lower.
 * @param {Course & {width: number}} course @param {Place} from @param {Place} to @returns {Course}
 */
function fromSideToSide({ x, y, points, width }, from, to) {
  if (from === to) return { x, y, points };
  const direction = Math.sign(to.x - from.x);
  /** @param {Place} box @param {number} side */
  const port = (box, side) => ({ x: box.x + (side * box.width) / 2, y: box.y + (direction < 0 ? 10 : 0) });
  const passed = points
    .slice(1, -1)
    .flatMap((point) =>
      point.x === x ? [-1, 1].map((side) => ({ x: x + (side * direction * width) / 2, y })) : [point],
    );
  return { x, y, points: [port(from, direction), ...passed, port(to, -direction)] };
}

/** @param {Box[]} part @returns {Arrangement} */
function arrangePart(part) {
  const graph = new dagre.graphlib.Graph({ multigraph: true });
  graph.setGraph({
    rankdir: "LR",
    nodesep: 14,
    edgesep: 8,
    ranksep: Math.min(70 + 3 * part.length, 260),
    ranker: part.length > 60 ? "tight-tree" : "network-simplex",
  });
  // dagre keeps names as the keys of objects, so it is given numbers. It reverses the lines that lead back to where
  // its search began, and so that must be at the sources.
  const ordered = surroundings(
    [...part.filter((box) => box.in.length === 0), ...part.filter((box) => box.kind === "exchange")].slice(0, 1),
    Infinity,
    ["out"],
  );
  const numbers = new Map([...new Set([...ordered, ...part])].map((box, index) => [box, String(index)]));
  for (const [box, number] of numbers) {
    const rows = nameRows(box);
    graph.setNode(number, {
      width: Math.max(narrowestBox, widthOf(rows, "600 13px") + 36),
      height: (rows.length + 1) * lineHeight + 14,
    });
  }
  const lines = part.flatMap((box) => box.out);
  /** @param {Line} line */
  const nameOf = (line) => ({ v: numbers.get(line.from) ?? "", w: numbers.get(line.to) ?? "", name: line.kind });
  for (const line of lines) {
    const rows = labelRows(line);
    const size = { width: Math.max(widthOf(rows, "11.5px") + 8, 44), height: (rows.length + 1) * 14 };
    graph.setEdge(nameOf(line), { ...size, labelpos: "c", weight: line.kind === "binding" ? 2 : 1 });
  }
  dagre.layout(graph);
  /** @param {ReturnType<typeof nameOf>} name */
  const courseOf = (name) => fromSideToSide(graph.edge(name), graph.node(name.v), graph.node(name.w));
  return {
    ...graph.graph(),
    boxes: new Map([...numbers].map(([box, number]) => [box.id, graph.node(number)])),
    lines: new Map(lines.map((line) => [line.id, courseOf(nameOf(line))])),
  };
}

/**
 * @param {Box[]} boxes @param {number} aspect The width that is wanted for each unit of height. @returns {Arrangement}
 */
export function arrange(boxes, aspect) {
  const parts = [];
  const unplaced = new Set(boxes);
  for (const first of unplaced) {
    const part = surroundings([first], Infinity, ["in", "out"]);
    for (const box of part) unplaced.delete(box);
    parts.push(arrangePart(part));
  }
  parts.sort((left, right) => right.height - left.height);
  const area = parts.reduce((sum, { width, height }) => sum + (width + gap) * (height + gap), 0);
  const rowWidth = Math.max(Math.sqrt(area * aspect), ...parts.map(({ width }) => width));

  /** @type {Arrangement} */
  const whole = { boxes: new Map(), lines: new Map(), width: 0, height: 0 };
  let [left, top] = [0, 0];
  for (const part of parts) {
    if (left > 0 && left + part.width > rowWidth) [left, top] = [0, whole.height + gap];
    /** @template {Point} P @param {P} point */
    const moved = (point) => ({ ...point, x: point.x + left, y: point.y + top });
    for (const [id, place] of part.boxes) whole.boxes.set(id, moved(place));
    for (const [id, line] of part.lines) whole.lines.set(id, { ...moved(line), points: line.points.map(moved) });
    whole.width = Math.max(whole.width, left + part.width);
    whole.height = Math.max(whole.height, top + part.height);
    left += part.width + gap;
  }
  return whole;
}

/**
 * All that an arrangement depends on. Figures are not part of it, so boxes stay put as those change.
 * @param {Box[]} boxes
 */
export const shapeOf = (boxes) =>
  JSON.stringify(boxes.map((box) => [box.id, box.out.map((line) => [line.id, labelRows(line)])]).sort());
