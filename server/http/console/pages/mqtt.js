import { get } from "../base/api.js";
import { h, update } from "../base/dom.js";
import { count } from "../base/format.js";
import { heading, hostLine, link, note, stacked, tag } from "../base/layout.js";
import { literally, visible } from "../base/names.js";
import { pagedTable, searching } from "../base/paging.js";
import { narrowed, underHost } from "../base/session.js";
import { connectionColumns } from "../parts/clients.js";
import { identityOf } from "../parts/queues.js";

const sessionPrefix = "mqtt-subscription-";

/** @type {import("../base/table.js").Column<Queue>[]} */
const sessionColumns = [
  {
    title: "Client",
    sort: "name",
    cell: ({ vhost, name }) => [
      link(["queues", vhost, name], visible(name.slice(sessionPrefix.length))),
      hostLine(vhost),
    ],
  },
  {
    title: "State",
    sort: "consumers",
    cell: (queue) => [
      queue.consumers > 0 ? tag("connected", "good") : tag("away", "warning"),
      queue.durable && tag("persistent"),
    ],
  },
  { title: "Waiting", kind: "number", sort: "messages_ready", cell: (queue) => count(queue.messages_ready) },
  {
    title: "Unacked",
    kind: "minor number",
    sort: "messages_unacknowledged",
    cell: (queue) => count(queue.messages_unacknowledged),
  },
];

/** Says so if the broker does not listen for MQTT. @returns {View} */
function offNote() {
  const element = h("div");
  let isKnown = false;
  async function refresh() {
    if (isKnown) return;
    /** @type {Overview} */
    const { listeners } = await get(["overview"], { columns: "listeners" });
    isKnown = true;
    update(
      element,
      !listeners.some(({ protocol }) => protocol.startsWith("mqtt")) &&
        note("MQTT is off. The option --mqtt-port turns it on."),
    );
  }
  return { element, refresh };
}

export function mqttPage() {
  const clients = pagedTable({
    title: "Connected",
    path: underHost("connections"),
    hint: "Find by identifier, user or address",
    query: (filter) => ({ ...searching(filter), protocol: "MQTT" }),
    size: 20,
    columns: connectionColumns,
    identify: (connection) => connection.name,
    empty: "No MQTT client is connected.",
  });
  const sessions = pagedTable({
    title: "Sessions",
    prefix: "session_",
    path: narrowed("queues"),
    hint: "Filter by identifier",
    query: (filter) => ({ name: `^${sessionPrefix}.*${literally(filter)}`, use_regex: true }),
    size: 20,
    columns: sessionColumns,
    identify: identityOf,
    empty: "There are no sessions.",
    below: note("A session is a queue, whose bindings are its subscriptions. Deleting the queue ends it."),
  });
  return stacked(heading("MQTT clients"), offNote(), clients, sessions);
}
