import { h, svg } from "../base/dom.js";
import { brief, count, rate } from "../base/format.js";
import { labelRows, lineHeight, nameRows } from "./arranging.js";

/** @typedef {import("./graph.js").Box} Box */
/** @typedef {import("./graph.js").Line} Line */
/** @typedef {import("./arranging.js").Point} Point */

/** @param {Box} box */
function jobMark({ failed }) {
  if (failed.some(({ state }) => state === "parked")) return "parked";
  return failed.length > 0 ? "retrying" : "";
}

/** @param {Box} box */
export function summaryOf({ kind, figures, failed, members }) {
  const { type, cached_keys: keys, messages_delayed: delayed, messages_ready: ready = 0, consumers = 0 } = figures;
  if (members) return `${count(members.length)} queues · ${brief(ready)} ready`;
  if (kind === "exchange") {
    if (keys !== undefined) return `cache · ${brief(keys)} ${keys === 1 ? "key" : "keys"}`;
    return delayed === undefined ? type : `${brief(delayed)} delayed`;
  }
  const holds = failed.find(({ state }) => state !== "backing_off")?.state;
  const plain = type === "stream" ? "in stream" : "ready";
  const first = `${brief(ready)} ${holds === "waiting" ? "retrying" : (holds ?? plain)}`;
  const second =
    (figures.paused && "paused") ||
    (delayed && `${brief(delayed)} retrying`) ||
    (consumers > 0 && `${brief(consumers)} reading`);
  return second ? `${first} · ${second}` : first;
}

/**
 * @param {Box} box @param {import("./arranging.js").Place} place @param {string[]} marks @param {() => void} onchoose
 */
export function drawBox(box, { x, y, width, height }, marks, onchoose) {
  const rows = nameRows(box);
  const top = -height / 2;
  const shape = { x: -width / 2, y: top, width, height, rx: box.kind === "exchange" ? 23 : 6 };
  const attributes = {
    "data-key": box.id,
    class: ["box", box.kind, jobMark(box), ...marks].filter(Boolean).join(" "),
    transform: `translate(${x} ${y})`,
    role: "button",
    tabindex: 0,
    "aria-description": box.kind,
    onclick: onchoose,
  };
  return svg(
    "g",
    attributes,
    box.members && svg("rect", { ...shape, transform: "translate(4 4)" }),
    svg("rect", shape),
    rows.map((row, index) => svg("text", { class: "name", y: top + 19 + index * lineHeight }, row)),
    svg("text", { y: top + 20 + rows.length * lineHeight }, summaryOf(box)),
  );
}

/** Leaves and reaches each point level, so that labels lie along their lines. @param {Point[]} points */
function curve([first, ...rest]) {
  const steps = rest.map(({ x, y }, index) => {
    const before = rest[index - 1] ?? first;
    const middle = (before.x + x) / 2;
    return `C ${middle} ${before.y} ${middle} ${y} ${x} ${y}`;
  });
  return `M ${first.x} ${first.y} ${steps.join(" ")}`;
}

/** @param {Line} line @param {import("./arranging.js").Course} place @param {string[]} marks */
export function drawLine(line, { x, y, points }, marks) {
  const rows = labelRows(line);
  const top = y - (rows.length - 1) * 7;
  return svg(
    "g",
    { "data-key": line.id, class: ["line", line.kind, ...marks].join(" ") },
    svg("path", { d: curve(points) }),
    rows.map((row, index) => svg("text", { x, y: top + index * 14 }, row)),
    line.rate
      ? svg("text", { x, y: rows.length > 0 ? top + rows.length * 14 : y, class: "rate" }, rate({ rate: line.rate }))
      : false,
  );
}

export const arrowheads = () =>
  ["arrow", "lit-arrow", "parking-arrow"].map((id) => {
    const size = { markerUnits: "userSpaceOnUse", markerWidth: 9, markerHeight: 9 };
    return svg(
      "marker",
      { id, ...size, refX: 8, refY: 4.5, orient: "auto" },
      svg("path", { d: "M 0 0 L 9 4.5 L 0 9 z" }),
    );
  });

/** @param {Content} controls */
export function legend(controls) {
  const lines = { binding: "Binding", "dead-letter": "Dead letters", alternate: "Alternate" };
  /** @param {string} kind */
  const sample = (kind) =>
    svg(
      "svg",
      { width: 26, height: 8, class: `line ${kind}`, "aria-hidden": "true" },
      svg("line", { x2: 26, y1: 4, y2: 4 }),
    );
  return h(
    "div",
    { class: "legend" },
    Object.entries(lines).map(([kind, name]) => h("span", {}, sample(kind), name)),
    h("span", {}, h("i", { class: "retrying" }), "Retrying jobs"),
    h("span", {}, h("i", { class: "parked" }), "Parked jobs"),
    controls,
  );
}
