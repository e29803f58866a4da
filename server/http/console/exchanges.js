import { exchangeSegment, get, request } from "./api.js";
import { bindingsCard } from "./bindings.js";
import { liveChart } from "./charts.js";
import { card, figures, foldedCard, h, heading, href, joined, link, tag, update } from "./dom.js";
import { bytes, count, due, exchangeName, fields, rate } from "./format.js";
import { button, checkbox, form, hostSelect, input, readFields, select, textArea } from "./forms.js";
import { delayedCard, publishCard } from "./messages.js";
import { pagedTable } from "./table.js";

const types = [
  "direct",
  "topic",
  "fanout",
  "headers",
  "x-lvc",
  "x-consistent-hash",
  "x-delayed-message",
  "x-modulus-hash",
  "x-random",
  "x-recent-history",
];

/** @param {Exchange} exchange */
const features = (exchange) => [
  exchange.durable && tag("durable"),
  exchange.internal && tag("internal"),
  exchange.auto_delete && tag("auto-delete"),
  exchange.cached_keys !== undefined &&
    link(["values", exchange.vhost, exchange.name], tag(`${count(exchange.cached_keys)} last values`, "good")),
  exchange.messages_delayed !== undefined && tag(`${count(exchange.messages_delayed)} delayed`, "warning"),
];

/** @type {import("./table.js").Column<Exchange>[]} */
const columns = [
  { title: "Name", sort: "name", cell: ({ vhost, name }) => link(["exchanges", vhost, name], exchangeName(name)) },
  { title: "Virtual host", kind: "minor", sort: "vhost", cell: (exchange) => exchange.vhost },
  { title: "Type", sort: "type", cell: (exchange) => exchange.type },
  { title: "Features", kind: "minor", cell: features },
  {
    title: "In",
    kind: "number",
    sort: "message_stats.publish_in_details.rate",
    cell: (exchange) => rate(exchange.message_stats.publish_in_details),
  },
  {
    title: "Out",
    kind: "minor number",
    sort: "message_stats.publish_out_details.rate",
    cell: (exchange) => rate(exchange.message_stats.publish_out_details),
  },
];

/** @returns {View} */
export function exchangesPage() {
  const list = pagedTable(["exchanges"], columns, (exchange) => [exchange.vhost, exchange.name]);
  const inputs = [
    input("Name", "name", { required: true }),
    hostSelect(),
    select("Type", "type", types),
    checkbox("Durable", "durable", true),
    checkbox("Auto-delete", "autoDelete"),
    checkbox("Internal", "internal"),
    textArea("Arguments", "settings", "alternate-exchange: unrouted"),
  ];
  const add = form("Add exchange", inputs, async ({ vhost, name, type, durable, autoDelete, internal, settings }) => {
    const body = {
      type,
      durable: !!durable,
      auto_delete: !!autoDelete,
      internal: !!internal,
      arguments: readFields(settings),
    };
    await request("PUT", ["exchanges", vhost, name], { body });
    return `Exchange ${name} is declared.`;
  });
  return joined(h("div", {}, heading("Exchanges"), list.element, foldedCard("Add an exchange", add)), [list]);
}

/** @param {string} vhost @param {string} name @returns {View} */
export function exchangePage(vhost, name) {
  const path = ["exchanges", vhost, exchangeSegment(name)];
  const [labels, facts] = [h("span"), h("dl", { class: "facts" })];
  const chart = liveChart("Messages a second", ["In", "Out"]);
  const delayed = delayedCard("Delayed messages", path);
  const bindings = name ? bindingsCard(vhost, "exchange", name) : undefined;
  async function deleteExchange() {
    await request("DELETE", path);
    location.hash = href(["exchanges"]);
    return `Exchange ${name} is deleted.`;
  }
  const isBuiltIn = name === "" || name.startsWith("amq.");
  const remove =
    !isBuiltIn && button("Delete", deleteExchange, `Delete ${name}, with its bindings and any messages that it keeps?`);
  const element = h(
    "div",
    {},
    heading(exchangeName(name), labels, h("span", { class: "actions" }, remove)),
    h("div", { class: "columns" }, chart.element, card("Settings", facts)),
    delayed.element,
    bindings?.element,
    publishCard(vhost, name),
  );

  async function refresh() {
    /** @type {Exchange} */
    const exchange = await get(path);
    chart.add(exchange.message_stats.publish_in_details.rate, exchange.message_stats.publish_out_details.rate);
    update(labels, features(exchange));
    update(
      facts,
      figures({
        "Virtual host": vhost,
        Type: exchange.type,
        Arguments: fields(exchange.arguments),
        Policy: exchange.policy ?? "none",
        "Cached bodies": exchange.cached_bytes !== undefined && bytes(exchange.cached_bytes),
        "Next due": typeof exchange.next_due_at === "number" && due(exchange.next_due_at),
      }),
    );
    await Promise.all([bindings?.refresh?.(), delayed.show(exchange.messages_delayed ?? 0)]);
  }
  return { element, refresh };
}
