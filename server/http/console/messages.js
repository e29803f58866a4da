import { ApiError, exchangeSegment, get, request } from "./api.js";
import { card, foldedCard, h, tag, update } from "./dom.js";
import { bytes, count, due, exchangeName, fields } from "./format.js";
import { button, checkbox, form, input, readFields, textArea } from "./forms.js";

const peekQuery = { count: "10", truncate: "2000" };

/** @param {Message} message @param {number} limit The length that it was truncated to. */
export const payload = (message, limit) =>
  [message.payload_encoding === "base64" && tag("base64"), message.payload, message.payload_bytes > limit && tag(`of ${bytes(message.payload_bytes)}`)];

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
  return h("article", { "data-key": message.id },
    h("div", { class: "toolbar" }, h("code", {}, message.routing_key),
      death && tag(`${death.reason} in ${death.queue} × ${death.count}`, "warning"),
      message.attempts > 0 && tag(`${count(message.attempts)} failed attempts`, "warning"),
      message.due_at !== undefined && tag(`due ${due(message.due_at)}`),
      h("span", { class: "actions" }, action)),
    h("pre", {}, payload(message, Number(peekQuery.truncate))),
    h("pre", { class: "properties", tabindex: 0 }, details));
}

/** @param {string[]} path @returns {Promise<PeekedMessage[] | string>} A string says why they cannot be read. */
const peek = (path) => get(path, peekQuery).catch((error) => {
  if (error instanceof ApiError && [400, 401].includes(error.status)) return error.message;
  throw error;
});

/**
 * A queue's first ready messages, which stay where they are unless the user moves them.
 * @param {string} vhost @param {string} name @param {string} [title] @returns {View}
 */
export function messagesCard(vhost, name, title = "First ready messages") {
  const path = ["queues", vhost, name];
  const list = h("div");
  /** @param {object} body */
  async function move(body) {
    const { moved, not_moved: left, reason } = await request("POST", [...path, "move"], { body });
    if (left > 0) throw new Error(`Moved ${count(moved)} and left ${count(left)}: ${reason}.`);
    return `Moved ${count(moved)}.`;
  }
  const moveAll = form("Move all", ({ destination }) => move(destination ? { destination } : { to_origin: true }),
    input("To queue", "destination", { placeholder: "where each came from" }));
  return {
    element: card(title, list, moveAll),
    async refresh() {
      const messages = await peek([...path, "peek"]);
      moveAll.hidden = typeof messages === "string" || messages.length === 0;
      if (typeof messages === "string" || messages.length === 0) return update(list, h("p", { class: "none" }, String(messages) || "None"));
      update(list, messages.map((message) =>
        messageArticle(message, lastDeath(message) && button("Send back", () => move({ to_origin: true, ids: [message.id] })))));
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
  const element = card(title, list, button("Discard all", () => request("DELETE", path).then(() => "Discarded."), "Discard all that are waiting?"));
  element.hidden = true;
  return {
    element,
    /** @param {number} waiting */
    async show(waiting) {
      const messages = waiting > 0 ? await peek(path) : [];
      element.hidden = waiting === 0;
      update(list, typeof messages === "string" ? messages : messages.map((message) => messageArticle(message)));
    },
  };
}

/** @param {string} vhost @param {string} exchange @param {string} [fixedKey] */
export function publishCard(vhost, exchange, fixedKey) {
  return foldedCard("Publish a message", form("Publish", async ({ key, persistent, headers, properties, text }) => {
    const body = {
      routing_key: fixedKey ?? key,
      payload: text,
      properties: { delivery_mode: persistent ? 2 : 1, ...readFields(properties), headers: readFields(headers) },
    };
    const { routed } = await request("POST", ["exchanges", vhost, exchangeSegment(exchange), "publish"], { body });
    return routed ? "Published." : "Published, but no queue got it.";
  }, fixedKey === undefined && input("Routing key", "key"), checkbox("Persistent", "persistent", true), textArea("Payload", "text"),
  textArea("Headers", "headers", "attempt: 1"), textArea("Properties", "properties", "content_type: text/plain")));
}
