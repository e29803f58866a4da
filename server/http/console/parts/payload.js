// How a message's payload, properties and headers are shown.
import { h } from "../base/dom.js";
import { bytes, fields } from "../base/format.js";
import { indented, isComposite, parseIfJson } from "../base/json.js";
import { figures, tag } from "../base/layout.js";
import { exchangeName, visible } from "../base/names.js";

/** A browser is slow to lay out more, so the rest is only downloaded. */
export const mostShownBytes = 1 << 20;

/** @param {Payload} message */
export const payloadBytes = ({ payload, payload_encoding: encoding }) =>
  encoding === "base64"
    ? Uint8Array.from(atob(payload), (byte) => byte.charCodeAt(0))
    : new TextEncoder().encode(payload);

/** @param {Iterable<number>} some */
const hex = (some) => Array.from(some, (byte) => byte.toString(16).padStart(2, "0")).join(" ");

/** @param {Uint8Array} all */
function hexDump(all) {
  const width = 16;
  return Array.from({ length: Math.ceil(all.length / width) }, (_, line) => {
    const some = all.subarray(line * width, (line + 1) * width);
    const text = String.fromCharCode(...some).replace(/[^ -~]/g, ".");
    return `${(line * width).toString(16).padStart(6, "0")}  ${hex(some).padEnd(3 * width)} ${text}`;
  }).join("\n");
}

/** @param {Payload} message @param {number} limit The length that it was truncated to. */
export const shortPayload = (message, limit) => [
  message.payload_bytes === 0 && tag("empty"),
  message.payload_encoding === "base64" ? [tag("binary"), hex(payloadBytes(message).subarray(0, 32))] : message.payload,
  message.payload_bytes > (message.payload_encoding === "base64" ? Math.min(limit, 32) : limit) && [
    "… ",
    tag(`${bytes(message.payload_bytes)} in all`),
  ],
];

/** @param {Payload} message @param {boolean} [isVerbatim] Leaves JSON as it is stored. */
export function wholePayload(message, isVerbatim) {
  const attributes = { class: "payload", tabindex: 0, role: "region", "aria-label": "Payload" };
  if (message.payload_encoding === "base64")
    return h("pre", { ...attributes, class: "payload hex" }, hexDump(payloadBytes(message)));
  const value = isVerbatim ? undefined : parseIfJson(message.payload);
  return h("pre", attributes, isComposite(value) ? indented(message.payload) : message.payload || tag("empty"));
}

/** Headers are listed apart, since one may have the name of a property. @param {Message} message */
export function envelope({ exchange, routing_key: key, properties: { headers = {}, ...properties } }) {
  return h(
    "dl",
    { class: "facts code" },
    figures({
      Exchange: exchangeName(exchange),
      "Routing key": visible(key),
      Properties: fields(properties) || "none",
      Headers: fields(headers) || "none",
    }),
  );
}
