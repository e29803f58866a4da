// Which part of the graph the address asks for.
import { setting } from "../base/address.js";
import { count } from "../base/format.js";
import { quoted } from "../base/names.js";
import { everything, neighbours, picture } from "./choosing.js";
import { surroundings } from "./graph.js";

/** @typedef {import("./graph.js").Box} Box */

// In a larger picture, a way is drawn alone: among the rest, its parts would be too far apart.
const mostBoxesBesideWay = 30;
const mostUnfolded = 40;
// More boxes than this, all joined, are too tall for a screen.
const mostInTangle = 40;

/** @param {Box[]} boxes */
const isTangled = (boxes) =>
  boxes.length > mostInTangle &&
  boxes.some((box) => surroundings([box], Infinity, ["in", "out"]).length > mostInTangle);

/** @param {Box[]} boxes */
const busiestExchange = (boxes) =>
  boxes
    .filter(({ kind }) => kind === "exchange")
    .toSorted((left, right) => right.out.length - left.out.length)
    .at(0);

/** @param {import("./graph.js").Graph} graph @param {import("./tracing.js").Way | undefined} way */
export function choose(graph, way) {
  const all = [...graph.values()];
  const search = setting("search")?.toLowerCase();
  const found = new Set(search ? all.filter(({ name }) => name.toLowerCase().includes(search)) : []);
  const lit = all.filter(({ id }) => way?.boxes.has(id));
  let focused = graph.get(setting("focus") ?? "");
  const asked = [focused, graph.get(setting("box") ?? "")].filter((box) => box !== undefined);
  const unfolded = new Set([...asked, ...[lit, [...found]].filter((some) => some.length <= mostUnfolded).flat()]);
  /** @param {Box[]} wanted */
  const pictureOf = (wanted) => picture([...new Set([...lit, ...wanted])], unfolded);

  let shown = pictureOf(
    focused ? neighbours(focused) : search ? surroundings(found, 1, ["in", "out"]) : everything(all),
  );
  const isWayAlone = lit.length > 0 && shown.boxes.length > mostBoxesBesideWay;
  const members = shown.drawnAs.get(/** @type {Box} */ (graph.get(setting("open") ?? "")))?.members;
  const isTangle = !focused && !search && !isWayAlone && !members && isTangled(shown.boxes);
  if (members) {
    shown = picture(
      [...new Set([...surroundings(members.slice(0, 1), 1, ["in", "out"]), ...members])],
      new Set(members),
    );
  } else if (isWayAlone) {
    shown = pictureOf([]);
  } else if (isTangle && !setting("all")) {
    focused = busiestExchange(all);
    if (focused) shown = pictureOf(neighbours(focused));
  }
  return { ...shown, found, focused, isNarrowed: Boolean(focused || members), isWayAlone, isTangle };
}

/** @param {ReturnType<typeof choose>} chosen @param {number} total */
export function remarksOn({ boxes, leftOut, found, focused, isWayAlone, isTangle }, total) {
  if (total === 0) return "This virtual host has no queues, and no exchanges of its own.";
  if (boxes.length === 0) return "No queue or exchange has that in its name.";
  return [
    isTangle && `There are ${count(total)} queues and exchanges, too many to read at once.`,
    focused && !isWayAlone && `What feeds ${quoted(focused.name)}, and what it feeds.`,
    !focused && found.size > 0 && `${count(found.size)} found, with their neighbours.`,
    isWayAlone && "Only the key's way is drawn.",
    leftOut > 0 && `${count(leftOut)} more are left out. Search for a name, or focus on a box.`,
  ]
    .filter(Boolean)
    .join(" ");
}
