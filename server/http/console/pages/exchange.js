import { button, goOn } from "../base/actions.js";
import { exchangePath, get, hasStatus, request } from "../base/api.js";
import { ask } from "../base/dialog.js";
import { h, showIf, update } from "../base/dom.js";
import { bytes, counted, due, fields } from "../base/format.js";
import {
  actions,
  card,
  columns,
  exchangeLink,
  figures,
  kindInHost,
  link,
  note,
  objectHeading,
  queueLink,
} from "../base/layout.js";
import { exchangeName, inHost, visible } from "../base/names.js";
import { pagedTable } from "../base/paging.js";
import { warningsOfDeletingExchange } from "../parts/auto_deletion.js";
import { inboundCard, outboundCard } from "../parts/bindings.js";
import { exchangeTags } from "../parts/exchanges.js";
import { rateChart, samplesQuery, spanSelect } from "../parts/history.js";
import { peekCard } from "../parts/messages.js";
import { publishCard } from "../parts/publishing.js";
import { identityOf } from "../parts/queues.js";

/** @param {Named} named */
async function remove(named) {
  const path = exchangePath(named);
  /** @type {[Exchange, Paged<Binding>]} */
  const [exchange, bindings] = await Promise.all([
    get(path),
    get([...path, "bindings", "source"], { page: 1, page_size: 1 }),
  ]);
  const lines = [
    `This removes ${counted(bindings.filtered_count, "binding")} from it, and any to it.`,
    exchange.cached_keys !== undefined && `It discards ${counted(exchange.cached_keys, "last value")}.`,
    exchange.messages_delayed !== undefined && `It discards ${counted(exchange.messages_delayed, "delayed message")}.`,
  ];
  const warnings = await warningsOfDeletingExchange(named);
  if (!(await ask({ title: `Delete ${inHost("exchange", named)}?`, lines, warnings, yes: "Delete" }))) return undefined;
  await request("DELETE", path);
  goOn(["exchanges"]);
  return `Deleted ${inHost("exchange", named)}.`;
}

/** @param {Named} named */
async function discardDelayed(named) {
  const { messages_delayed: waiting } = await get(exchangePath(named));
  const lines = [`From ${inHost("exchange", named)}, and any that arrive before you answer. This cannot be undone.`];
  if (!(await ask({ title: `Discard all ${counted(waiting, "delayed message")}?`, lines, yes: "Discard all" })))
    return undefined;
  const { deleted } = await request("DELETE", [...exchangePath(named), "delayed"]);
  return `Discarded ${counted(deleted, "message")}.`;
}

/**
 * A list that is shown only if it has something.
 * @param {string} title @param {string} list @param {string} vhost @param {Query} query
 * @param {(named: Named) => Content} cell
 */
function feedersCard(title, list, vhost, query, cell) {
  /** @type {View} */
  const view = pagedTable({
    title,
    prefix: `${list}_`,
    path: [list, vhost],
    query: () => ({ ...query, columns: "vhost,name" }),
    size: 20,
    columns: [{ title: "Name", cell }],
    identify: identityOf,
    empty: "None.",
    onread: ({ filtered_count: found }) => showIf(view.element, found > 0),
  });
  view.element.hidden = true;
  return view;
}

/** @param {Exchange} exchange */
const settingsOf = (exchange) => ({
  Type: `${exchange.type}, ${exchange.durable ? "durable" : "lost at a restart"}`,
  Arguments: Object.keys(exchange.arguments).length > 0 && h("code", {}, fields(exchange.arguments)),
  Policy:
    exchange.policy === undefined ? "none" : link(["policies"], visible(exchange.policy), { filter: exchange.policy }),
  "Alternate exchange":
    exchange.alternate_exchange !== undefined && exchangeLink({ ...exchange, name: exchange.alternate_exchange }),
  "Cached bodies": exchange.cached_bytes !== undefined && bytes(exchange.cached_bytes),
  "Next due": exchange.next_due_at && due(exchange.next_due_at),
  Topology:
    exchange.name &&
    link(["topology", exchange.vhost], "Show it among its neighbours", { focus: `exchange:${exchange.name}` }),
});

/** @param {string} vhost @param {string} name @returns {View} */
export function exchangePage(vhost, name) {
  const named = { vhost, name };
  const path = exchangePath(named);
  const [labels, buttons, facts, delayedButtons] = [
    h("span"),
    h("span", { class: "actions" }),
    h("dl", { class: "facts" }),
    h("div"),
  ];
  const chart = rateChart();
  const delayed = peekCard("Delayed messages", "delayed_", [...path, "delayed"], delayedButtons);
  const bindings = name ? [outboundCard(named), inboundCard("exchange", named)] : [];
  const feeders = [
    feedersCard("Queues that dead-letter to it", "queues", vhost, { dead_letter_exchange: name }, queueLink),
    feedersCard(
      "Exchanges that pass it what they cannot route",
      "exchanges",
      vhost,
      { alternate_exchange: name },
      exchangeLink,
    ),
  ];
  const publish = publishCard(named);
  delayed.element.hidden = true;

  /** A topic permission may keep them from a user who can read the exchange. @param {number} waiting */
  async function showDelayed(waiting) {
    try {
      await delayed.show(waiting, {});
    } catch (error) {
      if (!hasStatus(error, 401)) throw error;
      delayed.refuse(error.message);
    }
  }

  async function refresh() {
    /** @type {Exchange & Detailed} */
    const exchange = await get(path, { details: true, ...samplesQuery() });
    const { rights, message_stats: stats, messages_delayed: waiting = 0 } = exchange;
    chart.show({ In: stats.publish_in_details, Out: stats.publish_out_details });
    update(labels, exchangeTags(exchange));
    update(
      buttons,
      rights.configure && name !== "" && !name.startsWith("amq.") && button("Delete", () => remove(named), "danger"),
    );
    update(facts, figures(settingsOf(exchange)));
    update(delayedButtons, rights.write && button("Discard all", () => discardDelayed(named), "danger"));
    showIf(delayed.element, waiting > 0);
    showIf(publish, rights.write && !exchange.internal);
    await Promise.all([
      rights.read ? showDelayed(waiting) : delayed.refuse("You do not have the right to read this exchange."),
      ...bindings.map((view) => view.show(rights)),
      ...feeders.map((view) => view.refresh?.()),
    ]);
  }

  const element = h(
    "div",
    {},
    objectHeading(kindInHost("Exchange", vhost), exchangeName(name), labels, buttons),
    h("div", { class: "toolbar" }, actions(spanSelect())),
    columns(chart.element, card("Settings", facts)),
    delayed.element,
    name === "" && card("It feeds", note("Every queue, whose name is its routing key.")),
    [...bindings, ...feeders].map((view) => view.element),
    publish,
  );
  return { element, refresh };
}
