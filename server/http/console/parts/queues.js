// What the pages that show queues share.
import { note, tag } from "../base/layout.js";
import { pickedHost, session } from "../base/session.js";

/** @type {Record<string, string>} */
const problemWords = {
  growing: "growing",
  no_consumer: "no consumer",
  old_messages: "old messages",
  held_dead_letters: "held dead letters",
};

/** @param {Queue} queue */
export const queueTags = (queue) => [
  queue.state === "paused" && tag("paused", "warning"),
  queue.problems.map((problem) => tag(problemWords[problem], "warning")),
  queue.type !== "classic" && tag(queue.type),
  !queue.durable && tag("transient"),
  queue.exclusive && tag("exclusive"),
  queue.auto_delete && tag("auto-delete"),
  queue.effective_settings.message_ttl !== undefined && tag("TTL"),
  queue.effective_settings.dead_letter_exchange !== undefined && tag("dead-letters"),
];

/** @param {FailedQueue} queue */
export const jobStateTag = ({ state }) => (state === "parked" ? tag("parked", "danger") : tag("retrying", "warning"));

/**
 * The query that opens a queue's jobs on the page of failed jobs.
 * @param {Pick<FailedQueue, "vhost" | "name" | "state">} queue
 */
export const jobsQuery = ({ vhost, name, state }) => ({
  host: vhost,
  queue: name,
  retries: state === "backing_off" ? true : undefined,
});

/** Finding failed jobs takes reading them, so without that right an empty list proves nothing. */
export const unreadNote = () =>
  session.hosts.some(({ name, permissions }) => name === (pickedHost() ?? name) && permissions?.read !== ".*") &&
  note("Queues that you may not read are left out.");

/** @param {Named} object */
export const identityOf = ({ vhost, name }) => [vhost, name];
