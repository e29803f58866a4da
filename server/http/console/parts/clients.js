// The columns and buttons that the lists of connections, channels and consumers share.
import { button } from "../base/actions.js";
import { headerValue, request } from "../base/api.js";
import { ask } from "../base/dialog.js";
import { h } from "../base/dom.js";
import { age, bytes, count, counted, rate } from "../base/format.js";
import { input } from "../base/inputs.js";
import { hostLine, link, queueLink, tag } from "../base/layout.js";
import { quoted, visible } from "../base/names.js";
import { isAdministrator, isMonitor, session } from "../base/session.js";
import { closingDeletes, warningsOfClosing } from "./auto_deletion.js";

/** @template Item @typedef {import("../base/table.js").Column<Item>} Column */

/** @param {Connection} connection */
export function clientName({ user_provided_name: given, client_properties: { product }, protocol }) {
  return given ?? (typeof product === "string" ? product : `${protocol} client`);
}

/**
 * Others' connections are shown only to those who monitor.
 * @param {string} connection @param {string} user @param {string | null} name
 */
function clientLink(connection, user, name) {
  const text = visible(name ?? connection);
  const maySee = isMonitor() || user === session.user.name;
  return [maySee ? link(["connections", connection], text) : text, name !== null && h("small", {}, connection)];
}

/** @param {Connection} connection @param {() => void} [afterwards] */
export function closeButton(connection, afterwards) {
  const { name, user, vhost, messages_unacknowledged: held } = connection;
  async function close() {
    const answer = await ask({
      title: `Close the connection of ${quoted(clientName(connection))}?`,
      lines: [
        `${name}, as user ${quoted(user)} in virtual host ${quoted(vhost)}.`,
        held > 0 && `It holds ${counted(held, "unacknowledged message")}, which will go back to their queues.`,
        closingDeletes,
      ],
      warnings: await warningsOfClosing(connection),
      inputs: input("Reason, which the client is told", "reason", { maxlength: 200 }),
      yes: "Close connection",
    });
    if (!answer) return undefined;
    const reason = answer.reason.trim() || `Closed by ${session.user.name}`;
    await request("DELETE", ["connections", name], { headers: { "X-Reason": headerValue(reason) } });
    afterwards?.();
    return `Closed ${name}.`;
  }
  return (isAdministrator() || user === session.user.name) && button("Close", close, "danger");
}

/** @param {Connection} connection */
export const stateTags = ({ state, ssl }) => [tag(state, state === "running" ? "good" : "warning"), ssl && tag("TLS")];

/** @type {Column<{user: string, vhost: string}>} */
const userColumn = { title: "User", sort: "user", cell: ({ user, vhost }) => [visible(user), hostLine(vhost)] };

/** @type {Column<{messages_unacknowledged?: number}>} */
const unacknowledgedColumn = {
  title: "Unacked",
  kind: "number",
  sort: "messages_unacknowledged",
  cell: ({ messages_unacknowledged: held }) => held !== undefined && count(held),
};

/** @type {Column<Connection>[]} */
export const connectionColumns = [
  { title: "Client", sort: "user_provided_name", cell: (one) => clientLink(one.name, one.user, clientName(one)) },
  userColumn,
  { title: "State", kind: "minor", sort: "state", cell: (one) => [stateTags(one), h("small", {}, one.protocol)] },
  unacknowledgedColumn,
  {
    title: "In",
    kind: "minor number",
    sort: "recv_oct_details.rate",
    cell: (one) => `${bytes(one.recv_oct_details.rate)}/s`,
  },
  {
    title: "Out",
    kind: "minor number",
    sort: "send_oct_details.rate",
    cell: (one) => `${bytes(one.send_oct_details.rate)}/s`,
  },
  { title: "Open for", kind: "minor right", sort: "connected_at", cell: (one) => age(one.connected_at) },
  { title: "", kind: "actions", cell: (one) => closeButton(one) },
];

/** @type {Column<Channel>[]} */
export const channelColumns = [
  { title: "Client", sort: "name", cell: (one) => clientLink(one.connection_details.name, one.user, one.client_name) },
  {
    title: "Channel",
    cell: (one) => [`${one.number} `, one.confirm && tag("confirms"), one.transactional && tag("transactional")],
  },
  { ...userColumn, kind: "minor" },
  { title: "Consumers", kind: "minor number", sort: "consumer_count", cell: (one) => count(one.consumer_count) },
  unacknowledgedColumn,
  {
    title: "Unconfirmed",
    kind: "minor number",
    sort: "messages_unconfirmed",
    cell: (one) => count(one.messages_unconfirmed),
  },
  {
    title: "Published",
    kind: "minor number",
    sort: "message_stats.publish_details.rate",
    cell: (one) => rate(one.message_stats.publish_details),
  },
  {
    title: "Delivered",
    kind: "minor number",
    sort: "message_stats.deliver_get_details.rate",
    cell: (one) => rate(one.message_stats.deliver_get_details),
  },
];

/** @type {Column<Consumer>[]} */
export const consumerColumns = [
  { title: "Queue", sort: "queue.name", cell: ({ queue }) => [queueLink(queue), hostLine(queue.vhost)] },
  {
    title: "Client",
    sort: "client_name",
    cell: ({ channel_details: { connection_name: connection, user }, client_name: name }) =>
      clientLink(connection, user, name),
  },
  { title: "Tag", kind: "minor code", cell: (one) => visible(one.consumer_tag) },
  {
    title: "Status",
    kind: "minor",
    cell: (one) => [
      tag(one.active ? "active" : "waiting", one.active ? "good" : ""),
      !one.ack_required && tag("auto-ack"),
      one.offset !== undefined && tag(`at offset ${count(one.offset)}`),
    ],
  },
  {
    title: "Prefetch",
    kind: "minor number",
    sort: "prefetch_count",
    cell: (one) => (one.prefetch_count > 0 ? count(one.prefetch_count) : "no limit"),
  },
  unacknowledgedColumn,
];

/** @param {Consumer} consumer */
export const consumerIdentity = (consumer) => [
  consumer.channel_details.name,
  consumer.queue.name,
  consumer.consumer_tag,
];
