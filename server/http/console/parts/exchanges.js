import { count, counted } from "../base/format.js";
import { link, tag } from "../base/layout.js";

/** @param {Exchange} exchange */
export const exchangeTags = (exchange) => [
  !exchange.durable && tag("transient"),
  exchange.internal && tag("internal"),
  exchange.auto_delete && tag("auto-delete"),
  exchange.cached_keys !== undefined &&
    link(["values", exchange.vhost, exchange.name], tag(counted(exchange.cached_keys, "last value"), "good")),
  exchange.messages_delayed !== undefined && tag(`${count(exchange.messages_delayed)} delayed`),
];
