// Where a routing key goes, as the broker explains it.
import { exchangePath, request, sentence } from "../base/api.js";
import { counted, listed } from "../base/format.js";
import { quoted } from "../base/names.js";
import { lineId } from "./graph.js";

// Each takes a request, and a browser sends only a few at a time.
const mostExchangesTried = 60;
const mostNamed = 8;
const keyedTypes = ["direct", "topic"];

/** @typedef {{boxes: Set<string>, lines: Set<string>, words: string[]}} Way */

/** @param {string} start @param {Explanation} explanation */
function describe(start, { outcome, reason, queues, queue_count: total, hops }) {
  const names = queues.slice(0, mostNamed).map(({ name }) => quoted(name));
  if (total > names.length) names.push(`${total - names.length} more`);
  const result = outcome === "routed" ? `it reaches ${listed(names)}.` : `it is ${outcome}. ${sentence(reason ?? "")}`;
  const notes = [...hops.map((hop) => [hop.exchange, hop.note]), ...queues.map((queue) => [queue.name, queue.note])];
  const remarks = notes
    .flatMap(([name, note]) => (note ? [` At ${quoted(name ?? "")}: ${note}.`] : []))
    .slice(0, mostNamed);
  return `From ${quoted(start)}, ${result}${remarks.join("")}`;
}

/**
 * @param {string} vhost @param {import("./graph.js").Graph} graph @param {string} key
 * @param {string} [from] Without it, each exchange that routes by keys is tried.
 * @returns {Promise<Way>}
 */
export async function trace(vhost, graph, key, from) {
  /** @type {Way} */
  const way = { boxes: new Set(), lines: new Set(), words: [] };
  if (from !== undefined && !graph.has(`exchange:${from}`))
    return { ...way, words: [`There is no exchange ${quoted(from)}.`] };
  const keyed = [...graph.values()].filter(
    ({ kind, figures, out }) =>
      kind === "exchange" &&
      out.length > 0 &&
      (keyedTypes.includes(figures.type) || "cached_keys" in figures || "messages_delayed" in figures),
  );
  const starts = from === undefined ? keyed.slice(0, mostExchangesTried).map(({ name }) => name) : [from];
  /** @type {Explanation[]} */
  const answers = await Promise.all(
    starts.map((name) =>
      request("POST", [...exchangePath({ vhost, name }), "explain"], { body: { routing_key: key }, onlyReads: true }),
    ),
  );

  const bound = answers.filter(({ hops }) => from !== undefined || hops[0].matched > 0);
  // An alternate exchange takes every key that has no binding, so such ways are shown only if there is no other.
  const matching = bound.length > 0 ? bound : answers.filter(({ outcome }) => outcome === "routed");
  // An exchange that another one passes the key to is already on that one's way.
  const passedTo = new Set(matching.flatMap(({ hops }) => hops.slice(1).map((hop) => hop.exchange)));
  const firsts = matching.filter(({ hops }) => !passedTo.has(hops[0].exchange));
  for (const answer of firsts.length > 0 ? firsts : matching) {
    for (const { exchange, from: source, via } of answer.hops) {
      way.boxes.add(`exchange:${exchange}`);
      way.lines.add(lineId(`exchange:${source}`, via === "binding" ? "binding" : "alternate", `exchange:${exchange}`));
    }
    for (const { name, from: source } of answer.queues) {
      way.boxes.add(`queue:${name}`);
      way.lines.add(lineId(`exchange:${source}`, "binding", `queue:${name}`));
    }
    way.words.push(describe(answer.hops[0].exchange, answer));
  }
  if (matching.length === 0)
    way.words.push(
      `No binding matches it, in the ${counted(starts.length, "exchange")} tried. Name an exchange to see why.`,
    );
  if (keyed.length > starts.length && from === undefined)
    way.words.push(`Only the first ${starts.length} of ${keyed.length} exchanges were tried. Name one.`);
  return way;
}
