// The ways that a message can take through a virtual host.
import { duration } from "../base/format.js";
import { visible } from "../base/names.js";

/**
 * @typedef {object} Box
 * @property {string} id Its kind and its name, with a colon between.
 * @property {"exchange" | "queue" | "fold"} kind
 * @property {string} name
 * @property {BoxFigures} figures
 * @property {FailedQueue[]} failed
 * @property {Line[]} out
 * @property {Line[]} in
 * @property {Box[]} [members] The queues that a fold stands for.
 */

/**
 * @typedef {object} Line
 * @property {string} id
 * @property {Box} from
 * @property {Box} to
 * @property {"binding" | "dead-letter" | "alternate" | "parking"} kind
 * @property {string[]} labels For a binding, the keys of all those between its ends.
 * @property {number} [rate]
 */

/** @typedef {Map<string, Box>} Graph */

/** @param {Box["kind"]} kind @param {string} name @param {BoxFigures} figures @returns {Box} */
export const newBox = (kind, name, figures) => ({
  id: `${kind}:${name}`,
  kind,
  name,
  figures,
  failed: [],
  out: [],
  in: [],
});

/** @param {string} from @param {Line["kind"]} kind @param {string} to */
export const lineId = (from, kind, to) => JSON.stringify([from, kind, to]);

/** Gives a function that adds a line, or adds to the one that its ends have already. */
export function connector() {
  /** @type {Map<string, Line>} */
  const lines = new Map();
  /** @param {Box | undefined} from @param {Line["kind"]} kind @param {Box | undefined} to @param {string[]} labels */
  return (from, kind, to, labels) => {
    if (!from || !to) return undefined;
    const id = lineId(from.id, kind, to.id);
    const line = lines.get(id) ?? { id, from, to, kind, labels: [] };
    for (const label of labels) line.labels.push(label);
    if (!lines.has(id)) {
      lines.set(id, line);
      from.out.push(line);
      to.in.push(line);
    }
    return line;
  };
}

/** @param {Box} origin @param {Box} target */
const deadLettersTo = (origin, target) =>
  target.in.some(({ from, kind }) =>
    kind === "dead-letter" ? from === origin : origin.out.some((line) => line.to === from),
  );

/**
 * The default exchange is left out, and a way through it goes straight to its queue. So are the unused standard ones.
 * @param {Topology} topology @param {FailedQueue[]} failed @returns {Graph}
 */
export function graphOf({ exchanges, queues, bindings }, failed) {
  const boxes = [
    ...exchanges.filter(({ name }) => name).map((figures) => newBox("exchange", figures.name, figures)),
    ...queues
      .filter(({ name }) => !name.startsWith("amq.events-"))
      .map((figures) => newBox("queue", figures.name, figures)),
  ];
  const graph = new Map(boxes.map((box) => [box.id, box]));
  /** @param {string} kind @param {string | null | undefined} name */
  const find = (kind, name) => (typeof name === "string" ? graph.get(`${kind}:${name}`) : undefined);
  const connect = connector();

  for (const { source, queue, exchange, key } of bindings)
    connect(find("exchange", source), "binding", find("queue", queue) ?? find("exchange", exchange), [visible(key)]);
  for (const box of boxes) {
    const {
      alternate_exchange: alternate,
      dead_letter_exchange: exchange,
      dead_letter_routing_key: key,
      message_ttl: ttl,
    } = box.figures;
    connect(box, "alternate", find("exchange", alternate), ["unroutable"]);
    if (exchange === undefined) continue;
    const when = ttl === undefined ? "dead letters" : `after ${duration(ttl)}`;
    const words = exchange && key !== undefined ? `${when} as ${visible(key)}` : when;
    connect(box, "dead-letter", exchange ? find("exchange", exchange) : find("queue", key), [words]);
  }
  // No setting shows that a worker parks its jobs by publishing them. Only the jobs do.
  for (const holder of failed) {
    const box = find("queue", holder.name);
    box?.failed.push(holder);
    if (!box || holder.state !== "parked") continue;
    for (const origin of new Set(holder.groups.map((group) => find("queue", group.origin)))) {
      if (origin && origin !== box && !deadLettersTo(origin, box))
        connect(origin, "parking", box, ["parked by a worker"]);
    }
  }
  for (const { id, kind, name, figures, out, in: inbound } of boxes) {
    if (kind === "exchange" && name.startsWith("amq.") && out.length + inbound.length === 0 && !figures.cached_keys)
      graph.delete(id);
  }
  return graph;
}

/**
 * The broker counts messages at boxes and not on bindings. So a line has a rate only where one of its ends tells it:
 * it is the only way out of an exchange, or the only busy way into a box. A queue may be sent messages directly too,
 * so while any is, an exchange's lines must add up to what it sends.
 * @param {Graph} graph @param {(queue: Box) => number} deadLetterRate @param {boolean} isDefaultExchangeBusy
 */
export function addRates(graph, deadLetterRate, isDefaultExchangeBusy) {
  /** @param {Box} box */
  const rateOut = (box) => (box.kind === "queue" ? deadLetterRate(box) : (box.figures.rate_out ?? 0));
  for (const box of graph.values()) {
    const busy = box.in.filter((line) => line.kind !== "parking" && rateOut(line.from) > 0);
    for (const line of busy) {
      if (line.kind === "dead-letter" || line.from.out.length === 1) line.rate = rateOut(line.from);
      else if (busy.length === 1) line.rate = box.figures.rate_in;
    }
  }
  for (const box of isDefaultExchangeBusy ? graph.values() : []) {
    const excess = box.out.reduce((sum, line) => sum + (line.rate ?? 0), 0) - rateOut(box);
    const addsUp =
      box.out.every((line) => line.rate !== undefined || !line.to.figures.rate_in) &&
      excess < 0.05 * rateOut(box) + 0.2;
    if (!addsUp) for (const line of box.out) line.rate = undefined;
  }
}

/**
 * The given boxes, and then those within some steps of them, the nearest first.
 * @param {Iterable<Box>} starts @param {number} steps @param {("in" | "out")[]} ways
 */
export function surroundings(starts, steps, ways) {
  const found = new Map([...starts].map((box) => [box, 0]));
  for (const [box, distance] of found) {
    if (distance === steps) continue;
    for (const way of ways) {
      for (const line of box[way]) {
        const next = way === "in" ? line.from : line.to;
        if (!found.has(next)) found.set(next, distance + 1);
      }
    }
  }
  return [...found.keys()];
}
