import { get, isAbsent, session } from "./api.js";
import { h, heading, href, link, note, svg, update } from "./dom.js";
import { brief, count } from "./format.js";
import { filterInput, refreshPage, select } from "./forms.js";
import { connectedParts, isInLoop, isParking, markLoops, withSurroundings } from "./graph.js";
import { box, layOut } from "./layout.js";
import { messagesCard } from "./messages.js";

/** @typedef {import("./graph.js").Vertex} Vertex */

const mostVertices = 150;

/** @param {string} vhost */
async function readParts(vhost) {
  const queueColumns =
    "name,state,consumers,messages_ready,messages_unacknowledged,messages_delayed,effective_settings";
  const [exchanges, queues, bindings] = await Promise.all([
    get(["exchanges", vhost], { columns: "name,type,arguments,alternate_exchange,cached_keys,messages_delayed" }),
    get(["queues", vhost], { columns: queueColumns }),
    get(["bindings", vhost], { columns: "source,destination,destination_type,routing_key" }),
  ]);
  return connectedParts(exchanges, queues, bindings);
}

/**
 * The parts that have a matching name, largest first. One that does not fit is cut down to what is nearest a match.
 * @param {Vertex[][]} parts @param {string} filter
 */
function chooseParts(parts, filter) {
  /** @param {Vertex} vertex */
  const matches = ({ name }) => name.toLowerCase().includes(filter.toLowerCase());
  const shown = [];
  let room = mostVertices;
  for (const part of parts.toSorted((left, right) => right.length - left.length)) {
    if (!part.some(matches)) continue;
    if (room > 0) shown.push(part.length <= room ? part : withSurroundings(part.filter(matches)).slice(0, room));
    room -= part.length;
  }
  return { shown, leftOut: Math.max(-room, 0) };
}

/** @param {string} text @param {number} most */
function shortened(text, most) {
  const characters = [...text];
  return characters.length > most ? `${characters.slice(0, most - 1).join("")}…` : text;
}

/** @param {Exchange} exchange */
function exchangeSummary({ type, cached_keys: keys, messages_delayed: delayed }) {
  if (keys !== undefined) return `${type} · ${brief(keys)} ${keys === 1 ? "key" : "keys"}`;
  return delayed === undefined ? type : `${brief(delayed)} delayed`;
}

/** @param {Queue} queue @param {boolean} parks */
function queueSummary(queue, parks) {
  const facts = [
    `${brief(queue.messages_ready)} ${parks ? "parked" : "ready"}`,
    queue.state === "paused" && "paused",
    queue.messages_delayed > 0 && `${brief(queue.messages_delayed)} to retry`,
    queue.messages_unacknowledged > 0 && `${brief(queue.messages_unacknowledged)} unacked`,
  ];
  return facts.filter(Boolean).slice(0, 2).join(" · ");
}

/** @param {{edge: import("./graph.js").Edge, path: string, label: {x: number, y: number}}} line */
function drawEdge({ edge, path, label }) {
  const text =
    edge.labels.length > 1
      ? `${shortened(edge.labels[0], 10)} +${edge.labels.length - 1}`
      : shortened(edge.labels[0], 14);
  return svg(
    "g",
    { class: `edge ${edge.kind} ${edge.inLoop ? "loop" : ""}` },
    svg("title", {}, edge.labels.slice(0, 20).join("\n")),
    svg("path", { d: path }),
    svg("text", label, text),
  );
}

/** @param {string} id */
function arrowhead(id) {
  const size = { markerUnits: "userSpaceOnUse", markerWidth: 10, markerHeight: 10 };
  return svg("marker", { id, ...size, refX: 9, refY: 5, orient: "auto" }, svg("path", { d: "M 0 0 L 10 5 L 0 10 z" }));
}

function legend() {
  /** @param {string} kind */
  const sample = (kind) =>
    svg("svg", { width: 26, height: 8, class: `edge ${kind}` }, svg("line", { x2: 26, y1: 4, y2: 4 }));
  const names = { binding: "Binding", "dead-letter": "Dead-lettering", alternate: "Alternate", loop: "Retry loop" };
  const entries = Object.entries(names).map(([kind, name]) => h("span", {}, sample(kind), name));
  return h("span", { class: "legend" }, entries);
}

/** @param {string} [vhost] @returns {View} */
export function topologyPage(vhost = session.hosts[0]) {
  /** @type {{name: string, view: View} | undefined} */
  let chosen;
  const [picture, panel] = [h("div", { class: "topology scroll" }), h("div")];
  const filter = filterInput("Filter by name", refreshPage);
  const hosts = select("Virtual host", "vhost", session.hosts, vhost);
  hosts.addEventListener(
    "change",
    ({ target }) => (location.hash = href(["topology", /** @type {HTMLSelectElement} */ (target).value])),
  );

  /** @param {Event} event @param {string} name */
  function choose(event, name) {
    event.preventDefault();
    const title = ["First ready messages in ", link(["queues", vhost, name], name)];
    chosen = { name, view: messagesCard(vhost, name, title) };
    panel.replaceChildren(chosen.view.element);
    // What goes wrong here is shown by the page's next refresh.
    refresh().then(() => panel.scrollIntoView({ block: "nearest" }), refreshPage);
  }

  async function refreshChosen() {
    try {
      await chosen?.view.refresh?.();
    } catch (error) {
      if (!isAbsent(error)) throw error;
      chosen = undefined;
      panel.replaceChildren();
    }
  }

  /** @param {[Vertex, {x: number, y: number}]} placed */
  function drawVertex([vertex, { x, y }]) {
    const { name, queue, exchange } = vertex;
    const kind = queue ? "queue" : "exchange";
    const parks = isParking(vertex);
    const marks = [
      kind,
      isInLoop(vertex) && "loop",
      parks && queue?.messages_ready && "parked",
      queue && name === chosen?.name && "chosen",
    ];
    const attributes = {
      class: marks.filter(Boolean).join(" "),
      href: href([`${kind}s`, vhost, name]),
      transform: `translate(${x} ${y})`,
      onclick: queue && ((/** @type {Event} */ event) => choose(event, name)),
    };
    const summary = queue ? queueSummary(queue, parks) : exchange && exchangeSummary(exchange);
    return svg(
      "a",
      attributes,
      svg("title", {}, `${kind} ${name}`),
      svg("rect", { y: -box.height / 2, ...box, rx: queue ? 6 : box.height / 2 }),
      svg("text", { x: box.width / 2, y: -4, class: "name" }, shortened(name, 19)),
      svg("text", { x: box.width / 2, y: 15 }, summary),
    );
  }

  /** @param {Vertex[]} part */
  function drawPart(part) {
    markLoops(part);
    const { places, lines, width, height } = layOut(part);
    return svg("svg", { width, height }, lines.map(drawEdge), [...places].map(drawVertex));
  }

  async function refresh() {
    if (vhost === undefined) return update(picture, note("You have no virtual host."));
    const { shown, leftOut } = chooseParts(await readParts(vhost), filter.value);
    update(
      picture,
      leftOut > 0 && note(`${count(leftOut)} more are left out. Filter by name to see them.`),
      shown.length > 0 ? shown.map(drawPart) : note(),
    );
    await refreshChosen();
  }

  const markers = svg("svg", { class: "markers" }, arrowhead("arrow"), arrowhead("loop-arrow"));
  return {
    element: h(
      "div",
      {},
      heading("Topology", h("span", { class: "actions" }, hosts)),
      h("section", { class: "card" }, h("div", { class: "toolbar" }, filter, legend()), markers, picture),
      panel,
    ),
    refresh,
  };
}
