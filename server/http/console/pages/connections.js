import { goOn } from "../base/actions.js";
import { setting } from "../base/address.js";
import { get } from "../base/api.js";
import { h, showIf, update } from "../base/dom.js";
import { age, bytes, count, fields } from "../base/format.js";
import { card, figures, heading, link, note, objectHeading, stacked } from "../base/layout.js";
import { quoted, visible } from "../base/names.js";
import { pagedTable, searching } from "../base/paging.js";
import { isAdministrator, underHost } from "../base/session.js";
import {
  channelColumns,
  clientName,
  closeButton,
  connectionColumns,
  consumerColumns,
  consumerIdentity,
  stateTags,
} from "../parts/clients.js";

export function connectionsPage() {
  const user = setting("user");
  const list = pagedTable({
    path: underHost("connections"),
    hint: "Find by name, user or address",
    query: (filter) => ({ ...searching(filter), user }),
    controls: user !== undefined && note(`Only those of user ${quoted(user)}. `, link(["connections"], "Show all")),
    columns: connectionColumns,
    identify: (connection) => connection.name,
    empty: user === undefined ? "No client is connected." : "They have none.",
  });
  return stacked(heading("Connections"), list);
}

/** @param {Connection} connection */
const factsOf = ({
  user,
  vhost,
  protocol,
  ssl,
  auth_mechanism: mechanism,
  timeout,
  name,
  client_properties: properties,
}) => ({
  User: isAdministrator() ? link(["users", user], visible(user)) : visible(user),
  "Virtual host": visible(vhost),
  Address: name,
  Protocol: `${protocol}${ssl ? " over TLS" : ""}`,
  "Logged in by": mechanism,
  Heartbeat: timeout > 0 ? `${timeout} s` : "none",
  "The client says": h(
    "code",
    {},
    fields(Object.fromEntries(Object.entries(properties).filter(([key]) => key !== "capabilities"))),
  ),
});

/** @param {string} name @returns {View} */
export function connectionPage(name) {
  const [labels, buttons, totals, facts] = [
    h("span"),
    h("span", { class: "actions" }),
    h("dl", { class: "tiles" }),
    h("dl", { class: "facts" }),
  ];
  const top = objectHeading(`Connection ${name}`, name, labels, buttons);
  const channels = pagedTable({
    title: "Channels",
    prefix: "channel_",
    path: ["connections", name, "channels"],
    columns: channelColumns.filter(({ title }) => title !== "Client" && title !== "User"),
    identify: (channel) => channel.number,
    empty: "None.",
  });
  /** @type {string[]} */
  const consumersPath = ["consumers"];
  const consumers = pagedTable({
    title: "Consumers",
    prefix: "consumer_",
    path: consumersPath,
    query: () => ({ connection: name }),
    columns: consumerColumns.filter(({ title }) => title !== "Client"),
    identify: consumerIdentity,
    empty: "None.",
  });

  async function refresh() {
    /** @type {Connection} */
    const connection = await get(["connections", name]);
    update(/** @type {Element} */ (top.querySelector("h1")), visible(clientName(connection)));
    update(labels, stateTags(connection));
    update(
      buttons,
      closeButton(connection, () => goOn(["connections"])),
    );
    update(
      totals,
      figures({
        Unacknowledged: count(connection.messages_unacknowledged),
        In: `${bytes(connection.recv_oct_details.rate)}/s`,
        Out: `${bytes(connection.send_oct_details.rate)}/s`,
        "Open for": age(connection.connected_at),
      }),
    );
    update(facts, figures(factsOf(connection)));
    showIf(channels.element, connection.protocol.startsWith("AMQP"));
    // One who monitors may list the consumers of any virtual host, but only by naming it.
    consumersPath[1] = connection.vhost;
    await Promise.all([channels.refresh(), consumers.refresh()]);
  }
  return { element: h("div", {}, top, totals, consumers.element, channels.element, card("Details", facts)), refresh };
}
