// Which boxes of a graph are drawn: those asked for, with like queues folded together, and no more than can be read.
import { connector, newBox, surroundings } from "./graph.js";

/** @typedef {import("./graph.js").Box} Box */

const mostBoxes = 160;
const mostLines = 320;
const fewestInFold = 4;
// So many queues with the same neighbours are folded whatever their names.
const crowd = 13;

/** @param {string} name */
const stem = (name) =>
  name.replace(/^(amq\.gen-|mqtt-subscription-).*/s, "$1*").replace(/[\da-f]{8}[\da-f-]*|\d+/g, "*");

/** @param {Box} queue */
const neighbourhood = (queue) =>
  JSON.stringify([
    queue.figures.type,
    queue.in.map((line) => line.kind + line.from.id).sort(),
    queue.out.map((line) => line.kind + line.to.id).sort(),
  ]);

/** @param {string} name @param {Box[]} members */
function newFold(name, members) {
  /** @param {"messages_ready" | "consumers" | "rate_in"} figure */
  const sum = (figure) => members.reduce((total, { figures }) => total + (figures[figure] ?? 0), 0);
  const figures = {
    name,
    type: members[0].figures.type,
    messages_ready: sum("messages_ready"),
    consumers: sum("consumers"),
    rate_in: sum("rate_in"),
  };
  return { ...newBox("fold", name, figures), id: `fold:${name}${neighbourhood(members[0])}`, members };
}

/** Gives the fold of each queue that has one. @param {Box[]} queues */
function foldsOf(queues) {
  /** @type {Map<Box, Box>} */
  const folds = new Map();
  /** @param {string} name @param {Box[]} members */
  function fold(name, members) {
    const box = newFold(name, members);
    for (const member of members) folds.set(member, box);
  }
  for (const alike of Map.groupBy(queues, neighbourhood).values()) {
    const byStem = [...Map.groupBy(alike, ({ name }) => stem(name))];
    const families = byStem.filter(([, members]) => members.length >= fewestInFold);
    const others =
      families.length >= crowd
        ? alike
        : byStem.flatMap(([, members]) => (members.length < fewestInFold ? members : []));
    if (families.length < crowd) for (const [name, members] of families) fold(name, members);
    if (others.length >= crowd) fold("other queues", others);
  }
  return folds;
}

/**
 * Returns a graph of its own, with only the lines between its boxes.
 * @param {Box[]} wanted The most wanted first. @param {Set<Box>} unfolded
 */
export function picture(wanted, unfolded) {
  const folds = foldsOf(wanted.filter((box) => box.kind === "queue" && box.failed.length === 0 && !unfolded.has(box)));
  /** @type {Map<Box, Box>} */
  const drawnAs = new Map();
  /** @type {Map<string, Box>} */
  const boxes = new Map();
  let [lines, leftOut] = [0, 0];
  for (const box of wanted) {
    const shown = folds.get(box) ?? box;
    if (!boxes.has(shown.id)) {
      if (boxes.size === mostBoxes || lines > mostLines) {
        ++leftOut;
        continue;
      }
      const neighbours = [...box.in.map((line) => line.from), ...box.out.map((line) => line.to)];
      lines += new Set(neighbours.flatMap((other) => drawnAs.get(other) ?? [])).size;
      boxes.set(shown.id, { ...shown, in: [], out: [] });
    }
    drawnAs.set(box, /** @type {Box} */ (boxes.get(shown.id)));
  }
  const connect = connector();
  for (const [box, shown] of drawnAs) {
    for (const { kind, to, labels, rate } of box.out) {
      const line = connect(shown, kind, drawnAs.get(to), labels);
      if (line && rate) line.rate = (line.rate ?? 0) + rate;
    }
  }
  return { boxes: [...boxes.values()], drawnAs, leftOut };
}

/** Everything, in connected parts, and those with failed jobs first. @param {Box[]} all */
export function everything(all) {
  const ordered = new Set();
  for (const box of [...all.filter(({ failed }) => failed.length > 0), ...all]) {
    if (!ordered.has(box)) for (const near of surroundings([box], Infinity, ["in", "out"])) ordered.add(near);
  }
  return /** @type {Box[]} */ ([...ordered]);
}

/** What feeds a box and what it feeds, but not its siblings. @param {Box} box */
export const neighbours = (box) => [
  ...new Set([box, ...surroundings([box], 2, ["in"]), ...surroundings([box], 2, ["out"])]),
];
