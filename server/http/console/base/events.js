// Follows some keys of a cache as server-sent events. EventSource can send neither a login nor a list of keys.
import { exchangePath, get, open } from "./api.js";
import { session } from "./session.js";

const openingMilliseconds = 10_000;
const retryMilliseconds = 10_000;
// The broker sends each key at most this often, however often it changes.
const intervalMilliseconds = 500;

/** @typedef {(kind: string, data: ValueEvent) => void} Listener */

/** A key that has a wildcard would be taken for a pattern. @param {string} key */
const canFollow = (key) => !key.split(".").some((word) => word === "*" || word === "#");

/**
 * A stream counts as a connection and a queue, and must not take the last place from a client.
 * @param {string} vhost
 */
async function arePlacesLimited(vhost) {
  const limits = (await Promise.all([get(["vhost-limits", vhost]), get(["user-limits", session.user.name])])).flat();
  return limits.some(({ value }) => value["max-connections"] >= 0 || value["max-queues"] >= 0);
}

/** @param {Response} response @param {Listener} listener */
async function readEvents(response, listener) {
  const reader = /** @type {ReadableStream} */ (response.body).pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    const blocks = (rest + part.value).split("\n\n");
    rest = blocks.pop() ?? "";
    for (const block of blocks) {
      const [, kind, data] = /(?:^|\n)event: (\S+)\nid: \d+\ndata: (.*)/s.exec(block) ?? [];
      if (kind === "value" || kind === "delete") listener(kind, JSON.parse(data));
    }
  }
}

/** @param {Named} cache @param {number} truncate How many bytes of each value are wanted. @param {Listener} listener */
export function keyFollower(cache, truncate, listener) {
  /** @type {{keys: string, stopper: AbortController, isOpen: boolean, endedAt?: number} | undefined} */
  let stream;
  let followsAll = false;

  function stop() {
    stream?.stopper.abort();
    stream = undefined;
  }

  /** @param {NonNullable<typeof stream>} own @param {string[]} patterns */
  async function run(own, patterns) {
    const deadline = setTimeout(() => own.stopper.abort(), openingMilliseconds);
    try {
      if (await arePlacesLimited(cache.vhost)) return;
      const parts = { query: { interval: intervalMilliseconds, truncate }, body: { patterns } };
      const response = await open("POST", [...exchangePath(cache), "events"], parts, own.stopper.signal);
      clearTimeout(deadline);
      own.isOpen = true;
      await readEvents(response, listener);
    } catch {
      // The page reads its values by itself while there is no stream, and so finds out what is wrong.
    } finally {
      own.isOpen = false;
      own.endedAt = performance.now();
    }
  }

  // A browser has only a few connections to one site, for all of its tabs.
  const onvisibility = () => document.hidden && stop();
  document.addEventListener("visibilitychange", onvisibility);
  let isClosed = false;

  return {
    /** Call it at each refresh, which also opens a stream that has ended. @param {string[]} keys */
    follow(keys) {
      const patterns = keys.filter(canFollow);
      followsAll = patterns.length === keys.length;
      const isDue = performance.now() - (stream?.endedAt ?? Infinity) > retryMilliseconds;
      if (stream?.keys === JSON.stringify(patterns) && !isDue) return;
      stop();
      if (patterns.length === 0 || isClosed || document.hidden) return;
      stream = { keys: JSON.stringify(patterns), stopper: new AbortController(), isOpen: false };
      void run(stream, patterns);
    },
    isLive: () => followsAll && stream?.isOpen === true,
    close() {
      isClosed = true;
      stop();
      document.removeEventListener("visibilitychange", onvisibility);
    },
  };
}
