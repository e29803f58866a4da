import { button } from "../base/actions.js";
import { exchangePath, get, hasStatus, request } from "../base/api.js";
import { ask } from "../base/dialog.js";
import { h, showIf, update } from "../base/dom.js";
import { keyFollower } from "../base/events.js";
import { bytes, count, counted, duration, rate } from "../base/format.js";
import { heading, hostLine, kindInHost, link, note, objectHeading, stacked, tag } from "../base/layout.js";
import { inHost, quoted, visible } from "../base/names.js";
import { pagedTable } from "../base/paging.js";
import { narrowed } from "../base/session.js";
import { payloadBytes, shortPayload } from "../parts/payload.js";
import { publishCard } from "../parts/publishing.js";
import { identityOf } from "../parts/queues.js";
import { deleteValue, keyText } from "../parts/values.js";

const shownBytes = 200;
const freshMilliseconds = 2000;
// A key can come as another goes, which leaves their number as it was.
const longestUnlistedMilliseconds = 30_000;

export function cachesPage() {
  /** @type {import("../base/table.js").Column<Exchange>[]} */
  const columns = [
    {
      title: "Cache",
      sort: "name",
      cell: ({ vhost, name }) => [link(["values", vhost, name], visible(name)), hostLine(vhost)],
    },
    { title: "Keys", kind: "number", sort: "cached_keys", cell: (cache) => count(cache.cached_keys ?? 0) },
    { title: "Bodies", kind: "minor number", sort: "cached_bytes", cell: (cache) => bytes(cache.cached_bytes ?? 0) },
    {
      title: "Updates",
      kind: "number",
      sort: "message_stats.publish_in_details.rate",
      cell: (cache) => rate(cache.message_stats.publish_in_details),
    },
  ];
  const list = pagedTable({
    path: narrowed("exchanges"),
    hint: "Filter by name",
    query: (name) => ({ name: name || undefined, caches: true }),
    columns,
    identify: identityOf,
    empty: "There are no caches. An exchange of the type x-lvc is one.",
  });
  return stacked(heading("Last values"), list);
}

/** @param {string} filter */
const isPattern = (filter) => filter.split(".").some((word) => word === "*" || word === "#");

/** @param {string} filter */
const filterQuery = (filter) => (filter ? { [isPattern(filter) ? "pattern" : "name"]: filter } : {});

/** @param {string} filter */
const filterWords = (filter) =>
  isPattern(filter) ? `match the pattern ${quoted(filter)}` : `contain ${quoted(filter)}, in any case`;

/** @param {string} filter */
function filterNote(filter) {
  if (!filter) return "Filter by a part of a key, or by a pattern such as fx.* or fx.#";
  if (isPattern(filter)) return `Keys that ${filterWords(filter)}, where * is one word and # is any number.`;
  const wildcards = /[*#]/.test(filter) ? " * and # are wildcards only as whole words between dots." : "";
  const topics = filter.includes("/") ? " The key of an MQTT topic has . for /, and %2E for a dot." : "";
  return `Keys that ${filterWords(filter)}.${wildcards}${topics}`;
}

/** @param {Named} cache @param {string} filter The one whose keys are shown. */
async function deleteAll(cache, filter) {
  const path = [...exchangePath(cache), "values"];
  /** @type {Paged<LastValue>} */
  const { filtered_count: found, total_count: total } = await get(path, {
    ...filterQuery(filter),
    page: 1,
    page_size: 1,
    truncate: 0,
  });
  const lines = [
    filter
      ? `Those whose keys ${filterWords(filter)}. The other ${count(total - found)} stay.`
      : "That is every key, and any that is added before you answer.",
    `From ${inHost("cache", cache)}. Subscribers are told.`,
  ];
  if (!(await ask({ title: `Delete ${counted(found, "value")}?`, lines, yes: `Delete ${count(found)}` })))
    return undefined;
  const query = { ...filterQuery(filter), at_most: filter ? found : undefined };
  const { deleted } = await request("DELETE", path, { query, seconds: 600 }).catch((error) => {
    throw hasStatus(error, 412)
      ? new Error(`Nothing was deleted, because ${error.reason}, not ${count(found)}.`)
      : error;
  });
  const rest = deleted < found ? ` The other ${count(found - deleted)} had gone, or you may not write to them.` : "";
  return `Deleted ${counted(deleted, "value")} from ${inHost("cache", cache)}.${rest}`;
}

/** @param {string} vhost @param {string} name @returns {View} */
export function valuesPage(vhost, name) {
  const named = { vhost, name };
  const [buttons, reading, liveness] = [
    h("span", { class: "actions" }),
    h("p", { class: "note reading" }),
    h("span", { class: "liveness" }),
  ];
  const refusal = note("You do not have the right to read this cache.");
  const publish = publishCard(named, { title: "Set a value", keyLabel: "Key" });
  let mayWrite = false;
  /** What the cache was like when its keys were last listed. */
  let listed = { keys: -1, updates: -1, at: 0 };

  /** @param {LastValue} value */
  function ageCell({ updated_at: time }) {
    const age = Date.now() - time;
    return h("span", { class: age < freshMilliseconds && "fresh" }, duration(age));
  }

  const list = pagedTable({
    path: [...exchangePath(named), "values"],
    hint: "Filter the keys",
    controls: liveness,
    query: (filter) => ({ ...filterQuery(filter), truncate: shownBytes, details: true }),
    identify: (/** @type {LastValue} */ value) => value.key,
    empty: "The cache is empty.",
    columns: [
      { title: "Key", kind: "code", cell: ({ key }) => link(["values", vhost, name, key], keyText(key)) },
      { title: "Value", kind: "code", cell: (value) => shortPayload(value, shownBytes) },
      { title: "Age", kind: "minor number", cell: ageCell },
      { title: "Revision", kind: "minor number", cell: (value) => String(value.revision) },
      {
        title: "",
        kind: "actions",
        cell: (value) => value.may_delete && button("Delete", () => deleteValue(named, value), "danger"),
      },
    ],
    onread({ items, filtered_count: found }) {
      const filter = list.shown()?.filter ?? "";
      update(reading, filterNote(filter));
      const label = filter ? `Delete these ${count(found)}` : "Delete all";
      update(buttons, mayWrite && found > 0 && button(label, () => deleteAll(named, filter), "danger"));
      follower.follow(items.map(({ key }) => key));
    },
  });
  list.element.querySelector(".toolbar")?.after(reading);
  refusal.hidden = true;

  let drawing = 0;
  const follower = keyFollower(named, shownBytes, (kind, event) => {
    const items = list.shown()?.answer.items ?? [];
    const index = items.findIndex(({ key }) => key === event.key);
    if (index < 0) return;
    if (kind === "delete") {
      items.splice(index, 1);
      listed.keys = -1;
    } else if (event.revision > items[index].revision) {
      Object.assign(items[index], { payload_bytes: payloadBytes(event).length, updated_at: Date.now() }, event);
    }
    cancelAnimationFrame(drawing);
    drawing = requestAnimationFrame(list.draw);
  });

  async function refresh() {
    /** @type {Exchange & Detailed} */
    const { rights, cached_keys: keys = 0, updates = 0 } = await get(exchangePath(named), { details: true });
    const hasNewRights = mayWrite !== rights.write;
    mayWrite = rights.write;
    showIf(publish, mayWrite);
    showIf(list.element, rights.read);
    showIf(refusal, !rights.read);
    if (!rights.read) return;
    const isDue = !follower.isLive() || performance.now() - listed.at > longestUnlistedMilliseconds;
    if (hasNewRights || keys !== listed.keys || (updates !== listed.updates && isDue)) {
      await list.refresh();
      listed = { keys, updates, at: performance.now() };
    } else {
      list.draw();
      follower.follow(list.shown()?.answer.items.map(({ key }) => key) ?? []);
    }
    update(liveness, follower.isLive() && tag("live", "good"));
  }

  const kind = [kindInHost("Cache", vhost), " · ", link(["exchanges", vhost, name], "bindings and settings")];
  const element = h("div", {}, objectHeading(kind, visible(name), buttons), refusal, list.element, publish);
  return { element, refresh, close: follower.close };
}
