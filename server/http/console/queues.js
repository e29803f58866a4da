import { get, request } from "./api.js";
import { bindingsCard } from "./bindings.js";
import { trafficCharts } from "./charts.js";
import { card, figures, foldedCard, h, heading, href, joined, link, tag, update } from "./dom.js";
import { bytes, count, due, fields, rate } from "./format.js";
import { button, checkbox, form, hostSelect, input, readFields, select, textArea } from "./forms.js";
import { delayedCard, messagesCard, publishCard } from "./messages.js";
import { pagedTable, table } from "./table.js";

/** @param {Queue} queue */
const features = (queue) => [
  queue.state === "paused" && tag("paused", "warning"),
  queue.type !== "classic" && tag(queue.type),
  queue.durable && tag("durable"),
  queue.exclusive && tag("exclusive"),
  queue.auto_delete && tag("auto-delete"),
  queue.effective_settings.message_ttl !== undefined && tag("TTL"),
  queue.effective_settings.dead_letter_exchange !== undefined && tag("dead-letters"),
];

/** @type {import("./table.js").Column<Queue>[]} */
const queueColumns = [
  { title: "Name", sort: "name", cell: (queue) => link(["queues", queue.vhost, queue.name], queue.name) },
  { title: "Virtual host", kind: "minor", sort: "vhost", cell: (queue) => queue.vhost },
  { title: "Features", kind: "minor", cell: features },
  { title: "Ready", kind: "number", sort: "messages_ready", cell: (queue) => count(queue.messages_ready) },
  {
    title: "Unacked",
    kind: "minor number",
    sort: "messages_unacknowledged",
    cell: (queue) => count(queue.messages_unacknowledged),
  },
  { title: "To retry", kind: "number", sort: "messages_delayed", cell: (queue) => count(queue.messages_delayed) },
  { title: "Consumers", kind: "minor number", sort: "consumers", cell: (queue) => count(queue.consumers) },
  {
    title: "In",
    kind: "minor number",
    sort: "message_stats.publish_details.rate",
    cell: (queue) => rate(queue.message_stats.publish_details),
  },
  {
    title: "Out",
    kind: "minor number",
    sort: "message_stats.deliver_get_details.rate",
    cell: (queue) => rate(queue.message_stats.deliver_get_details),
  },
];

/** @type {import("./table.js").Column<Consumer>[]} */
const consumerColumns = [
  { title: "Tag", cell: (consumer) => consumer.consumer_tag },
  { title: "Channel", cell: (consumer) => consumer.channel_details.name },
  { title: "Status", cell: (consumer) => [tag(consumer.activity_status), !consumer.ack_required && tag("auto-ack")] },
  { title: "Prefetch", kind: "number", cell: (consumer) => count(consumer.prefetch_count) },
];

/** @returns {View} */
export function queuesPage() {
  const list = pagedTable(["queues"], queueColumns, (queue) => [queue.vhost, queue.name]);
  const inputs = [
    input("Name", "name", { required: true }),
    hostSelect(),
    select("Type", "type", ["classic", "quorum", "stream"]),
    checkbox("Durable", "durable", true),
    checkbox("Auto-delete", "autoDelete"),
    textArea("Arguments", "settings", "x-message-ttl: 5000"),
  ];
  const add = form("Add queue", inputs, async ({ vhost, name, type, durable, autoDelete, settings }) => {
    const body = {
      durable: !!durable,
      auto_delete: !!autoDelete,
      arguments: { "x-queue-type": type, ...readFields(settings) },
    };
    await request("PUT", ["queues", vhost, name], { body });
    return `Queue ${name} is declared.`;
  });
  return joined(h("div", {}, heading("Queues"), list.element, foldedCard("Add a queue", add)), [list]);
}

/** @param {string[]} path @param {Queue} queue */
function actions(path, { name, state }) {
  const toggle = state === "paused" ? "Resume" : "Pause";
  async function purge() {
    await request("DELETE", [...path, "contents"]);
    return `Queue ${name} is purged.`;
  }
  async function deleteQueue() {
    await request("DELETE", path);
    location.hash = href(["queues"]);
    return `Queue ${name} is deleted.`;
  }
  return h(
    "span",
    { "data-key": state },
    button(toggle, () => request("POST", [...path, toggle.toLowerCase()])),
    button("Purge", purge, `Discard the messages in ${name}?`),
    button("Delete", deleteQueue, `Delete ${name}, with its messages?`),
  );
}

/** @param {string} vhost @param {string} name @returns {View} */
export function queuePage(vhost, name) {
  const path = ["queues", vhost, name];
  const [labels, buttons, consumers] = [h("span"), h("span", { class: "actions" }), h("div")];
  const [totals, facts] = [h("dl", { class: "tiles" }), h("dl", { class: "facts" })];
  const charts = trafficCharts();
  const [messages, retries] = [messagesCard(vhost, name), delayedCard("Waiting to retry", path)];
  const bindings = bindingsCard(vhost, "queue", name);
  const element = h(
    "div",
    {},
    heading(name, labels, buttons),
    totals,
    charts.element,
    messages.element,
    retries.element,
    card("Consumers", consumers),
    bindings.element,
    card("Settings", facts),
    publishCard(vhost, "", name),
  );

  async function refresh() {
    /** @type {Queue} */
    const queue = await get(path);
    charts.add(queue.message_stats, queue);
    update(labels, features(queue));
    update(buttons, actions(path, queue));
    update(
      consumers,
      table(consumerColumns, queue.consumer_details, (consumer) => consumer.consumer_tag),
    );
    update(
      totals,
      figures({
        Ready: count(queue.messages_ready),
        Unacknowledged: count(queue.messages_unacknowledged),
        "Waiting to retry": queue.next_due_at !== null && count(queue.messages_delayed),
        "Next retry": queue.next_due_at !== null && due(queue.next_due_at),
        Bodies: bytes(queue.message_bytes),
        Consumers: count(queue.consumers),
      }),
    );
    update(
      facts,
      figures({ "Virtual host": vhost, Arguments: fields(queue.arguments), Policy: queue.policy ?? "none" }),
    );
    await Promise.all([bindings.refresh?.(), messages.refresh?.(), retries.show(queue.messages_delayed)]);
  }
  return { element, refresh };
}
