import { get, session } from "./api.js";
import { h, heading, href, svg, update } from "./dom.js";
import { brief, count } from "./format.js";
import { act, select } from "./forms.js";
import { connectedParts, markLoops } from "./graph.js";
import { box, layOut } from "./layout.js";
import { messagesCard } from "./messages.js";

/** @typedef {import("./graph.js").Vertex} Vertex */

const mostVertices = 150;
const queueColumns = "name,state,consumers,messages_ready,messages_unacknowledged,messages_delayed,effective_settings";

/** @param {string} text @param {number} most */
const shortened = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

/** @param {Vertex} vertex Dead letters come to it, and nothing takes them away. */
const isParking = ({ queue, out, in: inbound }) => !!queue && queue.consumers === 0 && out.length === 0 &&
  inbound.some(({ kind, from }) => kind === "dead-letter" || from.in.some((edge) => edge.kind === "dead-letter"));

/** @param {Vertex} vertex */
function summary(vertex) {
  const { queue, exchange } = vertex;
  if (!queue) {
    const kept = exchange?.cached_keys ?? exchange?.messages_delayed;
    return kept === undefined ? exchange?.type : `${exchange?.type} · ${brief(kept)}`;
  }
  return [
    `${brief(queue.messages_ready)} ${isParking(vertex) ? "parked" : "ready"}`,
    queue.messages_unacknowledged > 0 && `${brief(queue.messages_unacknowledged)} unacked`,
    queue.messages_delayed > 0 && `${brief(queue.messages_delayed)} to retry`,
    queue.state === "paused" && "paused",
  ].filter(Boolean).slice(0, 2).join(" · ");
}

/** @param {{edge: import("./graph.js").Edge, path: string, label: {x: number, y: number}}} line */
function drawEdge({ edge, path, label }) {
  const text = edge.labels.length > 1 ? `${shortened(edge.labels[0], 10)} +${edge.labels.length - 1}` : shortened(edge.labels[0], 14);
  return svg("g", { class: `edge ${edge.kind} ${edge.inLoop ? "loop" : ""}` }, svg("title", {}, edge.labels.slice(0, 20).join("\n")),
    svg("path", { d: path }), svg("text", label, text));
}

/** @param {string} name */
const arrowhead = (name) => svg("marker", { id: name, viewBox: "0 0 10 10", refX: 9, refY: 5, markerUnits: "userSpaceOnUse", markerWidth: 10, markerHeight: 10, orient: "auto" },
  svg("path", { d: "M 0 0 L 10 5 L 0 10 z" }));

/** @param {string} [vhost] @returns {View} */
export function topologyPage(vhost = session.hosts[0]) {
  /** @type {{name: string, view: View} | undefined} */
  let chosen;
  const [picture, panel] = [h("div", { class: "topology scroll" }), h("div")];
  const filter = h("input", { "type": "search", "placeholder": "Filter by name", "aria-label": "Filter by name", "oninput": () => act(async () => {}) });
  const hosts = select("Virtual host", "vhost", session.hosts, vhost);
  hosts.addEventListener("change", ({ target }) => (location.hash = href(["topology", /** @type {HTMLSelectElement} */ (target).value])));

  /** @param {Event} event @param {string} name */
  function choose(event, name) {
    event.preventDefault();
    chosen = { name, view: messagesCard(vhost, name, `First ready messages in ${name}`) };
    panel.replaceChildren(chosen.view.element);
    void act(() => refresh().then(() => panel.scrollIntoView({ block: "nearest" })));
  }

  /** @param {[Vertex, {x: number, y: number}]} placed */
  function drawVertex([vertex, { x, y }]) {
    const { name, queue, out } = vertex;
    const kind = queue ? "queue" : "exchange";
    const marks = { loop: out.some((edge) => edge.inLoop), parked: isParking(vertex) && queue?.messages_ready, chosen: queue && name === chosen?.name };
    return svg("a", {
      class: [kind, ...Object.entries(marks).filter(([, applies]) => applies).map(([mark]) => mark)].join(" "),
      href: href([`${kind}s`, vhost, name]),
      transform: `translate(${x} ${y})`,
      onclick: queue && ((event) => choose(event, name)),
    }, svg("title", {}, `${kind} ${name}`), svg("rect", { y: -box.height / 2, ...box, rx: queue ? 6 : box.height / 2 }),
    svg("text", { x: box.width / 2, y: -4, class: "name" }, shortened(name, 19)), svg("text", { x: box.width / 2, y: 15 }, summary(vertex)));
  }

  /** @param {Vertex[]} part */
  function drawPart(part) {
    markLoops(part);
    const { places, lines, width, height } = layOut(part);
    return svg("svg", { width, height }, lines.map(drawEdge), [...places].map(drawVertex));
  }

  async function refresh() {
    if (vhost === undefined) return update(picture, h("p", { class: "none" }, "You have no virtual host."));
    const parts = connectedParts(...await Promise.all([
      get(["exchanges", vhost], { columns: "name,type,arguments,alternate_exchange,cached_keys,messages_delayed" }),
      get(["queues", vhost], { columns: queueColumns }),
      get(["bindings", vhost], { columns: "source,destination,destination_type,routing_key" }),
    ]));
    const wanted = parts.filter((part) => part.some(({ name }) => name.toLowerCase().includes(filter.value.toLowerCase())));
    let room = mostVertices;
    const shown = wanted.sort((left, right) => right.length - left.length).filter(({ length }) => length <= room && (room -= length) >= 0);
    const left = wanted.flat().length - shown.flat().length;
    update(picture, shown.map(drawPart), wanted.length === 0 && h("p", { class: "none" }, "None"),
      left > 0 && h("p", { class: "none" }, `${count(left)} more are left out: the picture has room for ${mostVertices}.`));
    await chosen?.view.refresh?.();
  }

  const legend = h("span", { class: "legend" }, [["binding", "Binding"], ["dead-letter", "Dead-lettering"], ["loop", "Retry loop"]].map(([kind, name]) =>
    h("span", {}, svg("svg", { width: 26, height: 8, class: `edge ${kind}` }, svg("line", { x2: 26, y1: 4, y2: 4 })), name)));
  const markers = svg("svg", { class: "markers" }, arrowhead("arrow"), arrowhead("loop-arrow"));
  return {
    element: h("div", {}, heading("Topology", h("span", { class: "actions" }, hosts)),
      h("section", { class: "card" }, h("div", { class: "toolbar" }, filter, legend), markers, picture), panel),
    refresh,
  };
}
