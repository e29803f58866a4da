// A picture that is panned and zoomed by mouse, touch and keyboard.
import { viewButton } from "../base/actions.js";
import { h, svg } from "../base/dom.js";

const margin = 20;
const [leastScale, mostScale] = [0.03, 2.5];
const dragThreshold = 4;
/** @type {Record<string, [number, number]>} */
const arrowSteps = { ArrowLeft: [60, 0], ArrowRight: [-60, 0], ArrowUp: [0, 60], ArrowDown: [0, -60] };

/** @param {Content} definitions */
export function viewport(definitions) {
  const layer = svg("g");
  const label = "Topology. The arrow keys pan, plus and minus zoom, and 0 fits it.";
  const canvas = svg("svg", { tabindex: 0, role: "group", "aria-label": label }, svg("defs", {}, definitions), layer);
  const view = { x: 0, y: 0, scale: 1 };
  let size = { width: 0, height: 0 };

  /** @param {number} right @param {number} down */
  function pan(right, down) {
    view.x += right;
    view.y += down;
    layer.setAttribute("transform", `translate(${view.x} ${view.y}) scale(${view.scale})`);
  }

  /**
   * Keeps a point of the window where it is, by default the middle.
   * @param {number} factor @param {{x: number, y: number}} [point]
   */
  function zoom(factor, point) {
    const frame = canvas.getBoundingClientRect();
    const [x, y] = point ? [point.x - frame.x, point.y - frame.y] : [frame.width / 2, frame.height / 2];
    const change = Math.min(Math.max(view.scale * factor, leastScale), mostScale) / view.scale;
    view.scale *= change;
    pan((x - view.x) * (1 - change), (y - view.y) * (1 - change));
  }

  /**
   * What does not fit at the least scale starts at the top left. A tangle shows its middle, where its boxes are.
   * @param {number} [least] @param {boolean} [isTangle]
   */
  function fit(least = leastScale, isTangle = false) {
    const { width, height } = canvas.getBoundingClientRect();
    view.scale = Math.max(Math.min((width - 2 * margin) / size.width, (height - 2 * margin) / size.height, 1), least);
    view.x = Math.max((width - size.width * view.scale) / 2, margin);
    view.y = Math.max((height - size.height * view.scale) / 2, isTangle ? -Infinity : margin);
    pan(0, 0);
  }

  /** @param {Element} element */
  function reveal(element) {
    const [frame, box] = [canvas.getBoundingClientRect(), element.getBoundingClientRect()];
    if (box.left >= frame.left && box.right <= frame.right && box.top >= frame.top && box.bottom <= frame.bottom)
      return;
    pan(frame.x + frame.width / 2 - box.x - box.width / 2, frame.y + frame.height / 2 - box.y - box.height / 2);
  }

  /** @type {Map<number, {x: number, y: number}>} */
  const pointers = new Map();
  let travelled = 0;
  canvas.addEventListener("pointerdown", ({ pointerId, x, y }) => {
    if (pointers.size === 0) travelled = 0;
    pointers.set(pointerId, { x, y });
  });
  canvas.addEventListener("pointermove", ({ pointerId, x, y }) => {
    const last = pointers.get(pointerId);
    if (!last) return;
    const other = [...pointers].find(([id]) => id !== pointerId)?.[1];
    pointers.set(pointerId, { x, y });
    travelled += Math.hypot(x - last.x, y - last.y);
    // Capturing sooner would take a click from its box.
    if (travelled > dragThreshold) canvas.setPointerCapture(pointerId);
    if (other)
      zoom(Math.hypot(x - other.x, y - other.y) / (Math.hypot(last.x - other.x, last.y - other.y) || 1), other);
    else pan(x - last.x, y - last.y);
  });
  for (const name of /** @type {const} */ (["pointerup", "pointercancel", "pointerleave"]))
    canvas.addEventListener(name, ({ pointerId }) => pointers.delete(pointerId));
  canvas.addEventListener(
    "wheel",
    (event) => {
      event.preventDefault();
      zoom(1.002 ** -Math.min(Math.max(event.deltaY, -150), 150), event);
    },
    { passive: false },
  );
  canvas.addEventListener("keydown", (event) => {
    const { key, target } = event;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (key in arrowSteps) pan(...arrowSteps[key]);
    else if (key === "+" || key === "=" || key === "-") zoom(key === "-" ? 0.8 : 1.25);
    else if (key === "0") fit();
    else if ((key === "Enter" || key === " ") && target !== canvas) target?.dispatchEvent(new MouseEvent("click"));
    else return;
    event.preventDefault();
  });
  layer.addEventListener("keyup", ({ key, target }) => key === "Tab" && target instanceof Element && reveal(target));

  const controls = h(
    "div",
    { class: "zoom" },
    viewButton("+", () => zoom(1.4), { "aria-label": "Zoom in" }),
    viewButton("−", () => zoom(1 / 1.4), { "aria-label": "Zoom out" }),
    viewButton("Fit", () => fit()),
  );
  return {
    element: h("div", { class: "topology" }, canvas),
    controls,
    layer,
    fit,
    aspect: () => canvas.clientWidth / canvas.clientHeight || 2,
    /** @param {{width: number, height: number}} whole */
    resize: ({ width, height }) => void (size = { width, height }),
  };
}
