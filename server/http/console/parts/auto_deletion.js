// Warnings of the queues and exchanges that the broker deletes by itself, once their last consumer or binding goes.
import { exchangePath, get, hasStatus, queuePath } from "../base/api.js";
import { counted } from "../base/format.js";
import { quoted } from "../base/names.js";

// Each one that is looked at takes a request.
const firstPage = { page: 1, page_size: 50 };

export const closingDeletes =
  "Closing a connection deletes its exclusive queues, and the auto-delete ones that only it consumes.";

/** An object that has gone, or that the user may not see, gives no warning. @param {unknown} error */
function unlessHidden(error) {
  if (!hasStatus(error, 401, 404)) throw error;
}

/**
 * Calls `warn` once for each name, with the number of times that it occurs.
 * @param {string[]} names @param {(name: string, times: number) => Promise<string | undefined>} warn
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

/** @param {string} vhost @param {Binding[]} bindings */
export const warningsOfUnbinding = (vhost, bindings) =>
  warningsFor(bindings.map(({ source }) => source).filter(Boolean), async (name, removed) => {
    const path = exchangePath({ vhost, name });
    /** @type {Exchange} */
    const { auto_delete: deletesItself, cached_keys: values, messages_delayed: delayed } = await get(path);
    if (!deletesItself) return undefined;
    const { filtered_count: all } = await get([...path, "bindings", "source"], { page: 1, page_size: 1 });
    if (all > removed) return undefined;
    const contents = values ? counted(values, "last value") : delayed && counted(delayed, "delayed message");
    return `The auto-delete exchange ${quoted(name)} is deleted too${contents ? `, with ${contents}` : ""}.`;
  });

/** @param {string} vhost @param {string[]} path That of the bindings to the queue or exchange that is to be deleted. */
export const warningsOfDeleting = async (vhost, path) => warningsOfUnbinding(vhost, (await get(path, firstPage)).items);
