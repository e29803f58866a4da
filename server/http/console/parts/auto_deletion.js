// Warnings of the queues and exchanges that the broker deletes by itself, once their last consumer or binding goes.
import { exchangePath, get, hasStatus, queuePath } from "../base/api.js";
import { counted } from "../base/format.js";
import { quoted } from "../base/names.js";

/** @typedef {{ bindings: Map<string, number>, exchanges: Set<string> }} Losses What would go, by exchange name. */

const firstPage = { page: 1, page_size: 500 };

export const closingDeletes =
  "Closing a connection deletes its exclusive queues, and the auto-delete ones that only it consumes.";

/** An object that has gone, or that the user may not see, gives no warning. @param {unknown} error */
function unlessHidden(error) {
  if (!hasStatus(error, 401, 404)) throw error;
}

/**
 * Calls `warn` once for each name, with the number of times that it occurs.
 * @param {string[]} names @param {(name: string, times: number) => Promise<string | string[] | undefined>} warn
 */
async function warningsFor(names, warn) {
  const times = (/** @type {string} */ name) => names.filter((other) => other === name).length;
  const warnings = await Promise.all([...new Set(names)].map((name) => warn(name, times(name)).catch(unlessHidden)));
  return warnings.flatMap((warning) => warning ?? []);
}

/** @param {Connection} connection */
export async function warningsOfClosing({ name: connection, vhost }) {
  /** @type {Paged<Consumer> | undefined} */
  const consumers = await get(["consumers"], { connection, ...firstPage }).catch(unlessHidden);
  return warningsFor(consumers?.items.map(({ queue }) => queue.name) ?? [], async (name, own) => {
    /** @type {Queue} */
    const queue = await get(queuePath({ vhost, name }));
    if (!queue.exclusive && !(queue.auto_delete && queue.consumers === own)) return undefined;
    const kind = queue.exclusive ? "exclusive" : "auto-delete";
    return `The ${kind} queue ${quoted(name)} is deleted too, with ${counted(queue.messages, "message")}.`;
  });
}

/**
 * An exchange that goes takes the bindings to it along, and so perhaps other exchanges.
 * @param {string} vhost @param {Binding[]} bindings
 * @param {Losses} [losses] All branches share it, since an exchange may lose its bindings by several ways.
 * @returns {Promise<string[]>}
 */
export function warningsOfUnbinding(vhost, bindings, losses = { bindings: new Map(), exchanges: new Set() }) {
  const sources = bindings.map(({ source }) => source).filter((source) => source);
  return warningsFor(sources, async (name, times) => {
    losses.bindings.set(name, (losses.bindings.get(name) ?? 0) + times);
    const path = exchangePath({ vhost, name });
    /** @type {Exchange} */
    const { auto_delete: deletesItself, cached_keys: values, messages_delayed: delayed } = await get(path);
    if (!deletesItself) return undefined;
    const { filtered_count: all } = await get([...path, "bindings", "source"], { page: 1, page_size: 1 });
    if (all > (losses.bindings.get(name) ?? 0) || losses.exchanges.has(name)) return undefined;
    losses.exchanges.add(name);
    const contents = values ? counted(values, "last value") : delayed && counted(delayed, "delayed message");
    return [
      `The auto-delete exchange ${quoted(name)} is deleted too${contents ? `, with ${contents}` : ""}.`,
      ...(await warningsOfDeleting(vhost, [...path, "bindings", "destination"], losses)),
    ];
  });
}

/**
 * @param {string} vhost @param {string[]} path That of the bindings to the queue or exchange that is to be deleted.
 * @param {Losses} [losses]
 */
export async function warningsOfDeleting(vhost, path, losses) {
  /** @type {Paged<Binding>} */
  const { items, page_count: pages } = await get(path, firstPage);
  const warnings = await warningsOfUnbinding(vhost, items, losses);
  return pages > 1 ? [...warnings, "Any auto-delete exchange that has no other binding is deleted too."] : warnings;
}

/**
 * The exchange counts as lost from the start, since a cycle of bindings may lead back to it.
 * @param {Named} named
 */
export function warningsOfDeletingExchange(named) {
  const losses = { bindings: new Map(), exchanges: new Set([named.name]) };
  return warningsOfDeleting(named.vhost, [...exchangePath(named), "bindings", "destination"], losses);
}
