import { button, FieldError, form, goOn } from "../base/actions.js";
import { ApiError, get, request, unlessAbsent } from "../base/api.js";
import { ask } from "../base/dialog.js";
import { h, update } from "../base/dom.js";
import { bytes, count, counted } from "../base/format.js";
import { input, select } from "../base/inputs.js";
import { card, figures, foldedCard, heading, joined, link, objectHeading, tag } from "../base/layout.js";
import { literally, quoted, visible } from "../base/names.js";
import { pagedTable } from "../base/paging.js";
import { hostNamed, isAdministrator, pickedHost } from "../base/session.js";
import { limitsCard, usage } from "../parts/limits.js";

/** Only an administrator may ask for one virtual host by its name. @param {string} name @returns {Promise<Host>} */
async function readHost(name) {
  if (isAdministrator()) return get(["vhosts", name]);
  const host = (await get(["vhosts"], { name })).find((/** @type {Host} */ one) => one.name === name);
  if (!host) throw new ApiError(404, "Not Found");
  return host;
}

function addForm() {
  const inputs = [
    input("Name", "name", { required: true }),
    input("Description", "description"),
    select("Type of a queue that names none", "default_queue_type", ["classic", "quorum", "stream"]),
  ];
  return form("Add virtual host", inputs, async ({ name, ...body }) => {
    if (await unlessAbsent(get(["vhosts", name], { columns: "name" })))
      throw new FieldError("name", `The virtual host ${quoted(name)} exists already.`);
    await request("PUT", ["vhosts", name], { body });
    return `Added virtual host ${quoted(name)}. You have every permission in it.`;
  });
}

export function hostsPage() {
  /** @type {Map<string, Record<string, number>>} */
  let limits = new Map();
  /**
   * @param {string} title @param {string} limit
   * @param {"connections" | "queues" | "stored_bytes" | "cached_keys"} field
   */
  const usageColumn = (title, limit, field, kind = "minor number") => ({
    title,
    kind,
    sort: field,
    cell: (/** @type {Host} */ host) => usage(limit, host[field], limits.get(host.name)?.[limit]),
  });
  /** @param {Host} host */
  const nameCell = ({ name, description, tracing }) => [
    hostNamed(name) ? link(["vhosts", name], visible(name)) : visible(name),
    tracing && tag("tracing", "warning"),
    description && h("small", {}, description),
  ];
  const only = pickedHost();
  const list = pagedTable({
    path: ["vhosts"],
    hint: only === undefined ? "Filter by name" : undefined,
    query: (name) =>
      only === undefined ? { name: name || undefined } : { name: `(?-i)^${literally(only)}$`, use_regex: true },
    identify: (/** @type {Host} */ host) => host.name,
    empty: "You have permissions in no virtual host.",
    columns: [
      { title: "Name", sort: "name", cell: nameCell },
      { title: "Messages", kind: "number", sort: "messages", cell: (host) => count(host.messages) },
      usageColumn("Connections", "max-connections", "connections"),
      usageColumn("Queues", "max-queues", "queues"),
      usageColumn("Stored", "max-stored-bytes", "stored_bytes", "number"),
      usageColumn("Cached keys", "max-cached-keys", "cached_keys"),
    ],
  });
  async function refresh() {
    limits = new Map(
      (await get(["vhost-limits"])).map((/** @type {{vhost: string, value: {}}} */ one) => [one.vhost, one.value]),
    );
    await list.refresh();
  }
  return joined(
    [heading("Virtual hosts"), list.element, isAdministrator() && foldedCard("Add a virtual host", addForm())],
    [{ ...list, refresh }],
  );
}

/** @param {string} name */
async function remove(name) {
  const host = await readHost(name);
  const answer = await ask({
    title: `Delete virtual host ${quoted(name)}?`,
    lines: [
      `This discards ${counted(host.queues, "queue")} with ${counted(host.messages, "message")}, ` +
        `${counted(host.cached_keys, "last value")}, and all of its exchanges, policies and permissions.`,
      `It closes ${counted(host.connections, "connection")}.`,
    ],
    inputs: input("Type its name to go on", "name", { required: true }),
    yes: "Delete",
  });
  if (!answer) return undefined;
  if (answer.name !== name && answer.name !== visible(name))
    throw new Error(`Nothing was deleted: ${quoted(answer.name)} is not its name.`);
  await request("DELETE", ["vhosts", name]);
  goOn(["vhosts"]);
  return `Deleted virtual host ${quoted(name)}.`;
}

/** @param {Host} host */
async function toggleTracing({ name, tracing }) {
  const lines = [
    "Whoever may read amq.rabbitmq.trace then sees every message of this virtual host, and the broker is slower.",
  ];
  if (!tracing && !(await ask({ title: `Trace virtual host ${quoted(name)}?`, lines, yes: "Start tracing" })))
    return undefined;
  await request("PUT", ["vhosts", name], { body: { tracing: !tracing } });
  return `Tracing of ${quoted(name)} is ${tracing ? "off" : "on"}.`;
}

/** @param {string} name @returns {View} */
export function hostPage(name) {
  const [buttons, totals, facts] = [
    h("span", { class: "actions" }),
    h("dl", { class: "tiles" }),
    h("dl", { class: "facts" }),
  ];
  const limits = limitsCard("vhost", name, ["max-connections", "max-queues", "max-stored-bytes", "max-cached-keys"]);
  async function refresh() {
    const host = await readHost(name);
    const query = { vhost: name };
    update(
      buttons,
      isAdministrator() && [
        button(host.tracing ? "Stop tracing" : "Trace", () => toggleTracing(host)),
        button("Delete", () => remove(name), "danger"),
      ],
    );
    update(
      totals,
      figures({
        Queues: link(["queues"], count(host.queues), query),
        Messages: count(host.messages),
        Stored: bytes(host.stored_bytes),
        "Cached keys": link(["values"], count(host.cached_keys), query),
        Connections: link(["connections"], count(host.connections), query),
      }),
    );
    update(
      facts,
      figures({
        Description: host.description,
        Tags: host.tags.join(", "),
        "Default queue type": host.default_queue_type,
        "See also": [
          link(["policies"], "Policies", query),
          isAdministrator() && [", ", link(["permissions"], "permissions", query)],
          " and ",
          link(["topology", name], "topology"),
        ],
      }),
    );
    await limits.show({
      "max-connections": host.connections,
      "max-queues": host.queues,
      "max-stored-bytes": host.stored_bytes,
      "max-cached-keys": host.cached_keys,
    });
  }
  return {
    element: h(
      "div",
      {},
      objectHeading("Virtual host", visible(name), buttons),
      totals,
      limits.element,
      card("Settings", facts),
    ),
    refresh,
  };
}
