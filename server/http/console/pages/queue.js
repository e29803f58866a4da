import { button, goOn } from "../base/actions.js";
import { get, queuePath, request } from "../base/api.js";
import { ask } from "../base/dialog.js";
import { h, showIf, update } from "../base/dom.js";
import { age, bytes, count, counted, due, fields, listed } from "../base/format.js";
import { input } from "../base/inputs.js";
import { actions, card, exchangeLink, figures, kindInHost, link, objectHeading } from "../base/layout.js";
import { inHost, quoted, visible } from "../base/names.js";
import { mayPublishToQueues } from "../base/session.js";
import { table } from "../base/table.js";
import { warningsOfDeleting } from "../parts/auto_deletion.js";
import { inboundCard } from "../parts/bindings.js";
import { consumerColumns, consumerIdentity } from "../parts/clients.js";
import { samplesQuery, spanSelect, trafficCharts } from "../parts/history.js";
import { peekCard } from "../parts/messages.js";
import { publishCard } from "../parts/publishing.js";
import { queueTags } from "../parts/queues.js";
import { chosenColumns, moveOutcome, originsOf, requireQueue, risksOfMove } from "../parts/rescue.js";

/**
 * A question is about the queue as it is now, and not as it was last shown.
 * @param {Named} queue @returns {Promise<Queue>}
 */
const current = (queue) => get(queuePath(queue));

/** @param {Named} named */
async function purge(named) {
  const queue = await current(named);
  const held = queue.messages_unacknowledged;
  const lines = [
    `This discards ${counted(queue.messages - held, "message")}, and any that arrive before you answer.`,
    queue.messages_delayed > 0 &&
      `That includes ${counted(queue.messages_delayed, "waiting retry", "waiting retries")}.`,
    queue.messages_dlx > 0 && `That includes ${counted(queue.messages_dlx, "held dead letter")}.`,
    held > 0 && `Consumers hold ${count(held)} more, which will stay.`,
  ];
  if (!(await ask({ title: `Purge ${inHost("queue", named)}?`, lines, yes: "Purge" }))) return undefined;
  const { deleted, unacknowledged } = await request("DELETE", [...queuePath(named), "contents"], {
    query: { details: true },
  });
  const rest =
    unacknowledged > 0
      ? ` Consumers still hold ${count(unacknowledged)}, which will come back unless they are acknowledged.`
      : "";
  return `Purged ${counted(deleted, "message")} from ${inHost("queue", named)}.${rest}`;
}

/** @param {Named} named */
async function remove(named) {
  const queue = await current(named);
  const lines = [
    `This discards ${counted(queue.messages, "message")} and the queue's bindings.`,
    queue.consumers > 0 && `It cancels ${counted(queue.consumers, "consumer")}.`,
  ];
  const warnings = await warningsOfDeleting(named.vhost, [...queuePath(named), "bindings"]);
  if (!(await ask({ title: `Delete ${inHost("queue", named)}?`, lines, warnings, yes: "Delete" }))) return undefined;
  const { deleted, unacknowledged } = await request("DELETE", queuePath(named), { query: { details: true } });
  goOn([queue.type === "stream" ? "streams" : "queues"]);
  return `Deleted ${inHost("queue", named)}, with ${counted(deleted + unacknowledged, "message")}.`;
}

/** @param {Named} named @param {"pause" | "resume"} action */
async function setPaused(named, action) {
  await request("POST", [...queuePath(named), action]);
  return action === "pause"
    ? `Paused ${inHost("queue", named)}: it takes messages, and delivers none.`
    : `Resumed ${inHost("queue", named)}.`;
}

/** @param {Named} named */
async function moveAll(named) {
  const { messages_ready: ready } = await current(named);
  const title = `Move ${counted(ready, "ready message")}?`;
  const lines = [`From ${inHost("queue", named)}.`];
  const jobs = await get([...queuePath(named), "failed-jobs"], chosenColumns);
  const origins = originsOf(jobs);
  const inputs = input(
    "To queue",
    "destination",
    origins.length > 0 ? { placeholder: "where each one failed" } : { required: true },
  );
  const { destination } = (await ask({ title, lines, inputs, yes: "Move all", isHarmless: true })) ?? {};
  if (destination === undefined) return undefined;
  if (destination) await requireQueue(named.vhost, destination);
  const targets = destination ? [destination] : origins;
  const warnings = await risksOfMove(named, targets, jobs);
  if (warnings.length > 0 && !(await ask({ title, lines, warnings, yes: "Move anyway" }))) return undefined;
  const body = { count: ready, ...(destination ? { destination } : { to_origin: true }) };
  const answer = await request("POST", [...queuePath(named), "move"], { query: { details: true }, body, seconds: 600 });
  return moveOutcome(named, listed(targets.map(quoted)), [answer]);
}

/** @param {Named} named */
async function discardRetries(named) {
  const { messages_delayed: waiting } = await current(named);
  const lines = [`From ${inHost("queue", named)}, and any more that fail before you answer. This cannot be undone.`];
  if (
    !(await ask({
      title: `Discard all ${counted(waiting, "waiting retry", "waiting retries")}?`,
      lines,
      yes: "Discard all",
    }))
  )
    return undefined;
  const { deleted } = await request("DELETE", [...queuePath(named), "delayed"]);
  return `Discarded ${counted(deleted, "message")}.`;
}

/** @param {Queue & Detailed} queue */
function queueButtons(queue) {
  const { rights, exclusive } = queue;
  const mayTake = rights.read && !exclusive && queue.type !== "stream";
  const toggle =
    queue.state === "paused"
      ? button("Resume", () => setPaused(queue, "resume"))
      : button("Pause", () => setPaused(queue, "pause"));
  toggle.dataset.key = "pausing";
  return [
    rights.configure && !exclusive && toggle,
    mayTake && queue.messages_ready > 0 && mayPublishToQueues(queue.vhost) && button("Move all", () => moveAll(queue)),
    mayTake && button("Purge", () => purge(queue), "danger"),
    rights.configure && !exclusive && button("Delete", () => remove(queue), "danger"),
  ];
}

/** @param {Queue} queue */
const totalsOf = (queue) =>
  queue.type === "stream"
    ? {
        Messages: count(queue.messages_ready),
        "First offset": count(queue.first_offset ?? 0),
        "Next offset": count(queue.next_offset ?? 0),
        "On disk": bytes(queue.stored_bytes ?? 0),
        Readers: count(queue.consumers),
      }
    : {
        Ready: count(queue.messages_ready),
        Unacknowledged: count(queue.messages_unacknowledged),
        "Waiting to retry": queue.next_due_at !== null && count(queue.messages_delayed),
        "Next retry": queue.next_due_at !== null && due(queue.next_due_at),
        "Held dead letters": queue.messages_dlx > 0 && count(queue.messages_dlx),
        "Waiting for room": queue.messages_awaiting_room > 0 && count(queue.messages_awaiting_room),
        "Oldest message": queue.oldest_message_at !== null && age(queue.oldest_message_at),
        Bodies: bytes(queue.message_bytes),
        Consumers: count(queue.consumers),
      };

/** @param {Queue} queue */
function settingsOf(queue) {
  const {
    vhost,
    name,
    effective_settings: { dead_letter_exchange: exchange, dead_letter_routing_key: key },
  } = queue;
  return {
    Type: `${queue.type}, ${queue.durable ? "durable" : "lost at a restart"}`,
    Arguments: h("code", {}, fields(queue.arguments)),
    Policy: queue.policy === null ? "none" : link(["policies"], visible(queue.policy), { filter: queue.policy }),
    "Operator policy": queue.operator_policy !== null && visible(queue.operator_policy),
    "Policies set":
      Object.keys(queue.effective_policy_definition).length > 0 &&
      h("code", {}, fields(queue.effective_policy_definition)),
    "Dead letters go to": exchange !== undefined && [
      exchangeLink({ vhost, name: exchange }),
      key !== undefined && ` with the key ${quoted(key)}`,
    ],
    Topology: link(["topology", vhost], "Show it among its neighbours", { focus: `queue:${name}` }),
  };
}

/** @param {string} vhost @param {string} name @returns {View} */
export function queuePage(vhost, name) {
  const named = { vhost, name };
  const path = queuePath(named);
  const [labels, buttons, consumers, retryButtons] = [h("span"), h("span", { class: "actions" }), h("div"), h("div")];
  const [totals, facts] = [h("dl", { class: "tiles" }), h("dl", { class: "facts" })];
  const charts = trafficCharts();
  const ready = peekCard("Ready messages", "", [...path, "peek"]);
  const retries = peekCard("Waiting to retry", "retry_", [...path, "delayed"], retryButtons);
  const bindings = inboundCard("queue", named);
  const publish = publishCard({ vhost, name: "" }, { fixedKey: name });
  retries.element.hidden = true;

  /** @param {Queue & Detailed} queue */
  async function showMessages(queue) {
    const mayRead = queue.rights.read && !queue.exclusive;
    showIf(retries.element, mayRead && queue.messages_delayed > 0);
    update(
      retryButtons,
      button("Discard all", () => discardRetries(named), "danger"),
    );
    if (!mayRead)
      return ready.refuse(
        queue.exclusive
          ? "Only the connection that owns this queue can read it."
          : "You do not have the right to read this queue.",
      );
    await Promise.all([
      ready.show(queue.messages_ready, { queue: queue.type === "stream" ? undefined : named }),
      retries.show(queue.messages_delayed, { queue: named, areRetries: true }),
    ]);
  }

  async function refresh() {
    /** @type {Queue & Detailed} */
    const queue = await get(path, { details: true, ...samplesQuery() });
    charts.show(queue.message_stats, queue);
    update(labels, queueTags(queue));
    update(buttons, queueButtons(queue));
    update(totals, figures(totalsOf(queue)));
    update(facts, figures(settingsOf(queue)));
    const shown = queue.consumer_details.slice(0, 50);
    update(
      consumers,
      table(consumerColumns.slice(1), shown, consumerIdentity),
      queue.consumers > shown.length &&
        link(["consumers"], `See all ${count(queue.consumers)}`, { vhost, filter: name }),
    );
    showIf(publish, mayPublishToQueues(vhost));
    await Promise.all([
      bindings.show({ ...queue.rights, write: queue.rights.write && !queue.exclusive }),
      showMessages(queue),
    ]);
  }

  const element = h(
    "div",
    {},
    objectHeading(kindInHost("Queue", vhost), visible(name), labels, buttons),
    totals,
    h("div", { class: "toolbar" }, actions(spanSelect())),
    charts.element,
    card("Consumers", consumers),
    ready.element,
    retries.element,
    bindings.element,
    card("Settings", facts),
    publish,
  );
  return { element, refresh };
}
