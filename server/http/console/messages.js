import { ApiError, exchangeSegment, get, request } from "./api.js";
import { card, foldedCard, h, note, tag, update } from "./dom.js";
import { bytes, count, counted, due, exchangeName, fields } from "./format.js";
import { button, checkbox, form, input, readFields, textArea } from "./forms.js";

const peekQuery = { count: "10", truncate: "2000" };

/** @param {Message} message @param {number} limit The length that it was truncated to. */
export const payload = (message, limit) => [
  message.payload_encoding === "base64" && tag("base64"),
  message.payload,
  message.payload_bytes > limit && tag(`… ${bytes(message.payload_bytes)} in all`),
];

/** @param {Message} message @returns {{queue: unknown, reason: unknown, count: unknown} | undefined} */
function lastDeath(message) {
  const deaths = message.properties.headers?.["x-death"];
  return Array.isArray(deaths) && deaths[0]?.queue ? deaths[0] : undefined;
}

/** @param {PeekedMessage} message @param {Content} [action] */
function messageArticle(message, action) {
  const death = lastDeath(message);
  const { headers = {}, ...properties } = message.properties;
  const details = fields({ exchange: exchangeName(message.exchange), ...properties, ...headers });
  const labels = [
    death && tag(`${death.reason} in ${death.queue} × ${death.count}`, "warning"),
    message.attempts > 0 && tag(counted(message.attempts, "failed attempt"), "warning"),
    message.due_at !== undefined && tag(`due ${due(message.due_at)}`),
  ];
  return h(
    "article",
    { "data-key": message.id },
    h("div", { class: "toolbar" }, h("code", {}, message.routing_key), labels, h("span", { class: "actions" }, action)),
    h("pre", {}, payload(message, Number(peekQuery.truncate))),
    h("details", { class: "properties" }, h("summary", {}, "Properties and headers"), h("pre", {}, details)),
  );
}

/** @param {string[]} path @returns {Promise<PeekedMessage[] | string>} A string says why they cannot be read. */
const peek = (path) =>
  get(path, peekQuery).catch((error) => {
    if (error instanceof ApiError && [400, 401].includes(error.status)) return error.message;
    throw error;
  });

/**
 * A queue's first ready messages, which stay where they are unless the user moves them.
 * @param {string} vhost @param {string} name @param {Content} [title] @returns {View}
 */
export function messagesCard(vhost, name, title = "First ready messages") {
  const path = ["queues", vhost, name];
  const list = h("div");
  /** @param {object} body */
  async function move(body) {
    const { moved, not_moved: left, reason } = await request("POST", [...path, "move"], { body });
    if (left > 0) throw new Error(`${counted(left, "message")} not moved: ${reason}. ${count(moved)} moved.`);
    return `Moved ${counted(moved, "message")}.`;
  }
  /** @param {PeekedMessage} message */
  const sendBack = (message) =>
    lastDeath(message) && button("Send back", () => move({ to_origin: true, ids: [message.id] }));
  const inputs = [input("To queue", "destination", { placeholder: "where each came from" })];
  const moveAll = form("Move all", inputs, async ({ destination }) => {
    if (!confirm(`Move every ready message in ${name} to ${destination || "where it came from"}?`)) return;
    return move(destination ? { destination } : { to_origin: true });
  });
  moveAll.hidden = true;
  return {
    element: card(title, list, moveAll),
    async refresh() {
      const messages = await peek([...path, "peek"]);
      moveAll.hidden = typeof messages === "string" || messages.length === 0;
      if (typeof messages === "string") update(list, note(messages));
      else if (messages.length === 0) update(list, note());
      else
        update(
          list,
          messages.map((message) => messageArticle(message, sendBack(message))),
        );
    },
  };
}

/**
 * What a queue or an exchange holds until it is due. The card is hidden while there is nothing.
 * @param {string} title @param {string[]} owner
 */
export function delayedCard(title, owner) {
  const path = [...owner, "delayed"];
  const list = h("div");
  async function discard() {
    const { deleted } = await request("DELETE", path);
    return `Discarded ${counted(deleted, "message")}.`;
  }
  const element = card(title, list, button("Discard all", discard, "Discard all that are waiting?"));
  element.hidden = true;
  return {
    element,
    /** @param {number} waiting */
    async show(waiting) {
      const messages = waiting > 0 ? await peek(path) : [];
      element.hidden = waiting === 0;
      update(list, typeof messages === "string" ? note(messages) : messages.map((message) => messageArticle(message)));
    },
  };
}

/** @param {string} vhost @param {string} exchange @param {string} [fixedKey] */
export function publishCard(vhost, exchange, fixedKey) {
  const inputs = [
    fixedKey === undefined && input("Routing key", "key"),
    checkbox("Persistent", "persistent", true),
    textArea("Payload", "text"),
    textArea("Headers", "headers", "attempt: 1"),
    textArea("Properties", "properties", "content_type: text/plain"),
  ];
  const publish = form("Publish", inputs, async ({ key, persistent, headers, properties, text }) => {
    const body = {
      routing_key: fixedKey ?? key,
      payload: text,
      properties: { delivery_mode: persistent ? 2 : 1, ...readFields(properties), headers: readFields(headers) },
    };
    const { routed } = await request("POST", ["exchanges", vhost, exchangeSegment(exchange), "publish"], { body });
    return routed ? "Published." : "Published, but no queue got it.";
  });
  return foldedCard("Publish a message", publish);
}
