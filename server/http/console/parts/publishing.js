import { FieldError, form } from "../base/actions.js";
import { exchangePath, request } from "../base/api.js";
import { listed } from "../base/format.js";
import { checkbox, input, readFields, select, textArea } from "../base/inputs.js";
import { foldedCard } from "../base/layout.js";
import { quoted } from "../base/names.js";

// As on RabbitMQ, the API passes over any other in silence.
const propertyNames = [
  ...["app_id", "cluster_id", "content_encoding", "content_type", "correlation_id", "delivery_mode", "expiration"],
  ...["message_id", "priority", "reply_to", "timestamp", "type", "user_id"],
];
const numberProperties = ["delivery_mode", "priority", "timestamp"];

/** @param {Values} values */
function readProperties(values) {
  const properties = readFields(values, "properties");
  for (const [name, value] of Object.entries(properties)) {
    if (!propertyNames.includes(name))
      throw new FieldError("properties", `${quoted(name)} is not a property. They are ${listed(propertyNames)}.`);
    if (!numberProperties.includes(name) && typeof value !== "string") properties[name] = JSON.stringify(value);
  }
  return { delivery_mode: values.persistent ? 2 : 1, ...properties, headers: readFields(values, "headers") };
}

/** @param {{routed: boolean, kept: boolean, revision?: number, delayed?: boolean}} answer @param {string} key */
function publishOutcome({ routed, kept, revision, delayed }, key) {
  const subscribers = routed ? "Its subscribers were sent it." : "It has no subscriber now.";
  if (revision) return `The value of ${quoted(key)} is kept, as revision ${revision}. ${subscribers}`;
  if (revision === 0) return `Published. The key ${quoted(key)} has no value now. ${subscribers}`;
  if (delayed) return "Published. The exchange holds it until it is due, and routes it then.";
  if (routed) return "Published.";
  if (kept) return "Published, and kept by an exchange. No queue has it yet.";
  throw new Error("No queue got the message, so it was dropped.");
}

/** @param {Named} exchange @param {{title?: string, keyLabel?: string, fixedKey?: string}} [options] */
export function publishCard(exchange, { title = "Publish a message", keyLabel = "Routing key", fixedKey } = {}) {
  const inputs = [
    fixedKey === undefined && input(keyLabel, "routing_key"),
    select("The payload is", "payload_encoding", [
      ["string", "Text"],
      ["base64", "Base64"],
    ]),
    checkbox("Persistent", "persistent", true),
    textArea("Payload", "payload"),
    textArea("Headers", "headers", { placeholder: "attempt: 1", rows: 2 }),
    textArea("Properties", "properties", { placeholder: "content_type: text/plain", rows: 2 }),
  ];
  const publish = form("Publish", inputs, async (values) => {
    const { payload, payload_encoding, routing_key = fixedKey ?? "" } = values;
    const body = { routing_key, payload, payload_encoding, properties: readProperties(values) };
    const answer = await request("POST", [...exchangePath(exchange), "publish"], { query: { details: true }, body });
    return publishOutcome(answer, routing_key);
  });
  const element = foldedCard(title, publish);
  element.hidden = true;
  return element;
}
