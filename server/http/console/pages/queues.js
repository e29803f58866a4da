import { setting } from "../base/address.js";
import { bytes, count, duration, listed, rate } from "../base/format.js";
import { checkbox, input, readFields, select, settingSelect, textArea } from "../base/inputs.js";
import { heading, hostLine, queueLink, stacked } from "../base/layout.js";
import { pagedTable } from "../base/paging.js";
import { narrowed } from "../base/session.js";
import { declareCard } from "../parts/declaring.js";
import { identityOf, queueTags } from "../parts/queues.js";

/** @typedef {import("../base/table.js").Column<Queue>} Column */

/** @type {Record<string, Column>} */
const shared = {
  name: { title: "Name", sort: "name", cell: (queue) => [queueLink(queue), hostLine(queue.vhost)] },
  in: {
    title: "In",
    kind: "minor number",
    sort: "message_stats.publish_details.rate",
    cell: (queue) => rate(queue.message_stats.publish_details),
  },
  out: {
    title: "Out",
    kind: "minor number",
    sort: "message_stats.deliver_get_details.rate",
    cell: (queue) => rate(queue.message_stats.deliver_get_details),
  },
};

/**
 * @param {string} title @param {"messages_ready" | "messages_unacknowledged" | "messages_delayed" | "consumers"} field
 * @returns {Column}
 */
const countColumn = (title, field, kind = "number") => ({
  title,
  kind,
  sort: field,
  cell: (queue) => count(queue[field]),
});

export function queuesPage() {
  /** @type {import("../base/inputs.js").Choice[]} */
  const problems = [
    ["", "All queues"],
    ["growing", "Growing"],
    ["no_consumer", "Messages, but no consumer"],
    ["old_messages", "With old messages"],
    ["held_dead_letters", "With held dead letters"],
  ];
  /** @type {ReturnType<typeof pagedTable<Queue>>} */
  const list = pagedTable({
    path: narrowed("queues"),
    hint: "Filter by name",
    controls: settingSelect("Which queues", "problem", problems, () => list.restart()),
    query: (name) => ({ name: name || undefined, problem: setting("problem") }),
    identify: identityOf,
    empty: "No queues to show.",
    columns: [
      shared.name,
      { title: "State", kind: "minor", cell: queueTags },
      countColumn("Ready", "messages_ready"),
      countColumn("Unacked", "messages_unacknowledged", "minor number"),
      countColumn("To retry", "messages_delayed", "minor number"),
      countColumn("Consumers", "consumers"),
      shared.in,
      shared.out,
    ],
  });
  const add = declareCard({
    title: "Add a queue",
    noun: "queue",
    list: "queues",
    inputs: [
      select("Type", "type", ["classic", "quorum", "stream"]),
      checkbox("Durable", "durable", true),
      checkbox("Auto-delete", "auto_delete"),
      textArea("Arguments", "arguments", { placeholder: "x-message-ttl: 5000" }),
    ],
    bodyOf: (values) => ({
      durable: "durable" in values,
      auto_delete: "auto_delete" in values,
      arguments: { "x-queue-type": values.type, ...readFields(values, "arguments") },
    }),
  });
  return stacked(heading("Queues"), list, add);
}

/** @param {Queue} stream */
function retention({ effective_settings: { max_age_ms: age, max_length_bytes: size } }) {
  const limits = [age !== undefined && duration(age), size !== undefined && bytes(size)].filter(
    (limit) => limit !== false,
  );
  return listed(limits) || "everything";
}

export function streamsPage() {
  const list = pagedTable({
    path: narrowed("queues"),
    hint: "Filter by name",
    query: (name) => ({ name: name || undefined, type: "stream" }),
    identify: identityOf,
    empty: "There are no streams.",
    columns: [
      shared.name,
      countColumn("Messages", "messages_ready"),
      {
        title: "First offset",
        kind: "minor number",
        sort: "first_offset",
        cell: (stream) => count(stream.first_offset ?? 0),
      },
      {
        title: "Next offset",
        kind: "minor number",
        sort: "next_offset",
        cell: (stream) => count(stream.next_offset ?? 0),
      },
      { title: "On disk", kind: "number", sort: "stored_bytes", cell: (stream) => bytes(stream.stored_bytes ?? 0) },
      { title: "Keeps", kind: "minor", cell: retention },
      countColumn("Readers", "consumers", "minor number"),
      shared.in,
      shared.out,
    ],
  });
  const add = declareCard({
    title: "Add a stream",
    noun: "stream",
    list: "queues",
    inputs: [
      input("Keep for", "age", { placeholder: "7D" }),
      textArea("Arguments", "arguments", { placeholder: "x-max-length-bytes: 1000000000" }),
    ],
    bodyOf: (values) => ({
      durable: true,
      arguments: {
        "x-queue-type": "stream",
        "x-max-age": values.age.trim() || undefined,
        ...readFields(values, "arguments"),
      },
    }),
  });
  return stacked(heading("Streams"), list, add);
}
