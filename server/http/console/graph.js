// The ways that a message can take through a virtual host, and which of them go round.
import { duration } from "./format.js";

/**
 * @typedef {{name: string, queue?: Queue, exchange?: Exchange, out: Edge[], in: Edge[]}} Vertex
 * @typedef {object} Edge
 * @property {Vertex} from
 * @property {Vertex} to
 * @property {"binding" | "dead-letter" | "alternate"} kind
 * @property {string[]} labels For a binding edge, the keys of all the bindings between its ends.
 * @property {boolean} [inLoop]
 */

/**
 * @param {Vertex | undefined} from @param {Vertex | undefined} to
 * @param {Edge["kind"]} kind @param {string} label
 */
function connect(from, to, kind, label) {
  if (!from || !to) return;
  const same = to.in.find((edge) => edge.from === from && edge.kind === kind);
  if (same) return void same.labels.push(label);
  const edge = { from, to, kind, labels: [label] };
  from.out.push(edge);
  to.in.push(edge);
}

/** @param {string} pattern @param {string} key */
function matchesTopic(pattern, key) {
  const words = key.split(".");
  // Each holds whether the pattern so far can match that many words.
  let reached = [true, ...words.map(() => false)];
  for (const part of pattern.split(".")) {
    const before = reached;
    const fewest = before.indexOf(true);
    reached = before.map((_, taken) =>
      part === "#"
        ? fewest >= 0 && taken >= fewest
        : taken > 0 && before[taken - 1] && ["*", words[taken - 1]].includes(part),
    );
  }
  return reached[words.length];
}

/**
 * The routing keys with which a message can have crossed an edge. Undefined stands for any.
 * @param {Edge} edge @param {string | undefined} key
 * @returns {(string | undefined)[]}
 */
function keysAcross({ from, kind, labels }, key) {
  if (from.queue) return [from.queue.effective_settings.dead_letter_routing_key ?? key];
  const type = from.exchange?.arguments["x-delayed-type"] ?? from.exchange?.type;
  if (kind === "alternate" || !["direct", "topic", "x-lvc"].includes(String(type))) return [key];
  if (key === undefined) return type === "direct" ? labels : [key];
  return labels.some((label) => (type === "direct" ? label === key : matchesTopic(label, key))) ? [key] : [];
}

/**
 * Marks the shortest way, if there is one, by which a queue's dead letters come back to it.
 * @param {Vertex} start
 */
function markLoop(start) {
  /** @typedef {{vertex: Vertex, key?: string, edge?: Edge, previous?: Step}} Step */
  /** @type {Step[]} */
  const steps = [{ vertex: start }];
  /** @type {Map<Vertex, Set<string | undefined>>} */
  const seen = new Map();
  for (const previous of steps) {
    for (const edge of previous.vertex.out) {
      for (const key of keysAcross(edge, previous.key)) {
        const keys = seen.get(edge.to) ?? new Set();
        if (keys.has(key)) continue;
        seen.set(edge.to, keys.add(key));
        steps.push({ vertex: edge.to, key, edge, previous });
      }
    }
    if (previous.vertex !== start || !previous.edge) continue;
    for (let step = previous; step.edge && step.previous; step = step.previous) step.edge.inLoop = true;
    return;
  }
}

/** @param {Vertex[]} vertices */
export const markLoops = (vertices) => vertices.filter((vertex) => vertex.queue).forEach(markLoop);

/** @param {Vertex} vertex */
export const isInLoop = (vertex) => vertex.out.some((edge) => edge.inLoop);

/** @param {Vertex} vertex */
export const hasTtl = ({ queue }) => queue?.effective_settings.message_ttl !== undefined;

/** A retry that has waited is on its way back to work, and has not failed. @param {Edge} edge */
const carriesFailures = (edge) => edge.kind === "dead-letter" && !(edge.inLoop && hasTtl(edge.from));

/** Whether dead letters come to it, and nothing takes them away. @param {Vertex} vertex */
export const isParking = ({ queue, out, in: inbound }) =>
  queue?.consumers === 0 &&
  out.length === 0 &&
  inbound.some((edge) => carriesFailures(edge) || (edge.from.exchange && edge.from.in.some(carriesFailures)));

/**
 * The given vertices and those connected to them, the nearest first.
 * @param {Vertex[]} vertices
 */
export function withSurroundings(vertices) {
  const found = new Set(vertices);
  for (const vertex of found) {
    for (const edge of [...vertex.out, ...vertex.in]) found.add(edge.from).add(edge.to);
  }
  return [...found];
}

/**
 * Gives the connected parts. The default exchange is left out, and a way through it goes straight to its queue.
 * @param {Exchange[]} exchanges @param {Queue[]} queues @param {Binding[]} bindings
 * @returns {Vertex[][]}
 */
export function connectedParts(exchanges, queues, bindings) {
  /** @type {Record<"exchange" | "queue", Map<string | undefined, Vertex>>} */
  const named = {
    exchange: new Map(
      exchanges
        .filter(({ name }) => name)
        .map((exchange) => [exchange.name, { name: exchange.name, exchange, out: [], in: [] }]),
    ),
    queue: new Map(queues.map((queue) => [queue.name, { name: queue.name, queue, out: [], in: [] }])),
  };
  for (const { source, destination, destination_type: kind, routing_key: key } of bindings) {
    connect(named.exchange.get(source), named[kind].get(destination), "binding", key);
  }
  for (const { name, alternate_exchange: alternate } of exchanges) {
    connect(named.exchange.get(name), named.exchange.get(alternate), "alternate", "unroutable");
  }
  for (const { name, effective_settings: settings } of queues) {
    const { message_ttl: ttl, dead_letter_exchange: exchange, dead_letter_routing_key: key } = settings;
    const target = exchange === "" ? named.queue.get(key) : named.exchange.get(exchange);
    connect(
      named.queue.get(name),
      target,
      "dead-letter",
      ttl === undefined ? "dead letters" : `after ${duration(ttl)}`,
    );
  }

  const unplaced = new Set([...named.exchange.values(), ...named.queue.values()]);
  const parts = [];
  for (const first of unplaced) {
    const part = withSurroundings([first]);
    part.forEach((vertex) => unplaced.delete(vertex));
    if (part.length > 1 || first.queue || !first.name.startsWith("amq.")) parts.push(part);
  }
  return parts;
}
