// Permissions and topic permissions: their tables, and the forms that set them.
import { button, FieldError, form, valuesOf } from "../base/actions.js";
import { get, request, unlessAbsent } from "../base/api.js";
import { ask } from "../base/dialog.js";
import { h } from "../base/dom.js";
import { counted, listed } from "../base/format.js";
import { checkbox, controlOf, hostSelect, input } from "../base/inputs.js";
import { hostLine, link, note, tag } from "../base/layout.js";
import { quoted, visible } from "../base/names.js";
import { pagedTable } from "../base/paging.js";
import { pickedHost, underHost } from "../base/session.js";
import { closingDeletes } from "./auto_deletion.js";

/**
 * @typedef {object} Kind
 * @property {string} title
 * @property {string} list
 * @property {string} prefix
 * @property {("configure" | "write" | "read")[]} rights
 * @property {string} help
 * @property {boolean} hasExchange
 * @property {(grant: Grant) => Promise<string | undefined>} remove
 */

/** @param {Grant} grant */
const describe = ({ user, vhost, exchange }) =>
  `${quoted(user)} ${exchange === undefined ? "" : `on exchange ${quoted(exchange)} `}in virtual host ${quoted(vhost)}`;

/** @param {Grant} grant */
async function revoke(grant) {
  const { user, vhost } = grant;
  const { filtered_count: open } = await get(["vhosts", vhost, "connections"], { user, page: 1, page_size: 1 });
  const answer = await ask({
    title: `Revoke the permissions of ${describe(grant)}?`,
    lines: [
      "They can open no new connection there. One that stays open goes on receiving from the queues that it consumes.",
      open > 0 && closingDeletes,
    ],
    inputs: checkbox(`Close their connections there (${open} now)`, "close", true),
    yes: "Revoke",
  });
  if (!answer) return undefined;
  const done = await request("DELETE", ["permissions", vhost, user], {
    query: { close_connections: "close" in answer },
  });
  const connections = done
    ? `Closed ${counted(done.closed, "connection")}.`
    : open > 0
      ? "Their open connections go on receiving."
      : "";
  return `Revoked the permissions of ${describe(grant)}. ${connections}`.trim();
}

/** @param {Grant} grant */
async function removeTopicPermission(grant) {
  const lines = ["They may then use any key on that exchange, as far as their permissions allow."];
  if (!(await ask({ title: `Remove the topic permission of ${describe(grant)}?`, lines, yes: "Remove" })))
    return undefined;
  await request("DELETE", ["topic-permissions", grant.vhost, grant.user, grant.exchange ?? ""]);
  return `Removed the topic permission of ${describe(grant)}.`;
}

/** @type {Kind[]} */
const kinds = [
  {
    title: "Permissions",
    list: "permissions",
    prefix: "",
    rights: ["configure", "write", "read"],
    help: "Each is a regular expression for the names of queues and exchanges. An empty one allows none.",
    hasExchange: false,
    remove: revoke,
  },
  {
    title: "Topic permissions",
    list: "topic-permissions",
    prefix: "topic_",
    rights: ["write", "read"],
    help: "Each is a regular expression for routing keys. It may use {username}, {vhost} and {client_id}.",
    hasExchange: true,
    remove: removeTopicPermission,
  },
];

/** @param {string} right */
const capitalised = (right) => right[0].toUpperCase() + right.slice(1);

/**
 * The form shows the current patterns of what it names. Of those, it saves only the ones that the user has touched.
 * @param {Kind} kind @param {string} [onlyUser]
 */
function grantEditor({ title, list, rights, help, hasExchange }, onlyUser) {
  const hosts = hostSelect();
  const keys = [
    onlyUser === undefined && input("User", "user", { required: true }),
    hosts.element,
    hasExchange && input("Exchange", "exchange", { required: true }),
  ].filter((key) => key !== false);
  const patterns = rights.map((right) => input(capitalised(right), right, { value: ".*" }));
  /** @type {Values} */
  let touched = {};
  let latestLoad = 0;
  /** Which grant the untouched inputs were read from. */
  let loaded = "";

  function named() {
    const { user = onlyUser ?? "", vhost, exchange } = valuesOf(element);
    return { user, vhost, exchange: hasExchange ? exchange : undefined };
  }

  /** @param {Grant} grant @returns {Promise<Grant | undefined>} */
  async function read({ user, vhost, exchange }) {
    const found = user && vhost ? await unlessAbsent(get([list, vhost, user])) : undefined;
    return [found ?? []].flat().find((one) => one.exchange === exchange);
  }

  async function load() {
    const thisLoad = ++latestLoad;
    const grant = named();
    const current = await read(grant);
    if (thisLoad !== latestLoad || !current) return;
    loaded = JSON.stringify(grant);
    rights.forEach((right, index) => (controlOf(patterns[index]).value = touched[right] ?? current[right] ?? ""));
  }

  const element = form(`Set ${title.toLowerCase()}`, [keys, patterns], async (shown) => {
    const grant = named();
    const wasLoaded = loaded === JSON.stringify(grant);
    if (!(await unlessAbsent(get(["users", grant.user], { columns: "name" }))))
      throw new FieldError("user", `There is no user ${quoted(grant.user)}.`);
    const current = await read(grant);
    const body = Object.fromEntries(rights.map((right) => [right, touched[right] ?? current?.[right] ?? shown[right]]));
    if (!wasLoaded && rights.some((right) => body[right] !== shown[right])) {
      await load();
      throw new FieldError(
        rights[0],
        "This user has other patterns there, which the form shows now. Nothing was saved.",
      );
    }
    await request("PUT", [list, grant.vhost, grant.user], { body: { ...body, exchange: grant.exchange } });
    touched = {};
    const patternWords = listed(rights.map((right) => `${right} ${quoted(body[right])}`));
    return `Set the ${title.toLowerCase()} of ${describe(grant)}. They are ${patternWords}.`;
  });
  const folder = h(
    "details",
    { class: "more" },
    h("summary", {}, `Grant or change ${title.toLowerCase()}`),
    note(help),
    element,
  );

  // A load that fails only leaves the inputs as they are, and saving reads the patterns again.
  const reload = () => void load().catch(() => {});
  for (const key of keys) key.addEventListener("change", reload);
  folder.addEventListener("toggle", () => folder.open && reload());
  for (const control of patterns.map(controlOf))
    control.addEventListener("input", () => (touched[control.name] = control.value));

  /** @param {Grant} grant */
  async function edit(grant) {
    touched = {};
    for (const control of keys.map(controlOf)) control.value = grant[/** @type {keyof Grant} */ (control.name)] ?? "";
    await load();
    folder.open = true;
    controlOf(patterns[0]).focus();
    return undefined;
  }
  return { element: folder, edit, refresh: hosts.refresh };
}

/** @param {Kind} kind @param {string} [onlyUser] @returns {View} */
function grantsCard(kind, onlyUser) {
  const editor = grantEditor(kind, onlyUser);
  /** @param {Grant} grant */
  const isEditable = (grant) => grant.vhost === (pickedHost() ?? grant.vhost);
  /** @type {import("../base/table.js").Column<Grant>[]} */
  const columns = [
    onlyUser === undefined
      ? { title: "User", cell: ({ user, vhost }) => [link(["users", user], visible(user)), hostLine(vhost)] }
      : { title: "Virtual host", cell: ({ vhost }) => visible(vhost) },
    ...(kind.hasExchange
      ? [{ title: "Exchange", cell: (/** @type {Grant} */ { exchange = "" }) => visible(exchange) }]
      : []),
    ...kind.rights.map((right) => ({
      title: capitalised(right),
      kind: "code",
      cell: (/** @type {Grant} */ grant) => grant[right] || tag(kind.hasExchange ? "only the empty key" : "nothing"),
    })),
    {
      title: "",
      kind: "actions",
      cell: (grant) => [
        isEditable(grant) && button("Edit", () => editor.edit(grant)),
        button(kind.hasExchange ? "Remove" : "Revoke", () => kind.remove(grant), "danger"),
      ],
    },
  ];
  const table = pagedTable({
    title: kind.title,
    prefix: kind.prefix,
    path: onlyUser === undefined ? underHost(kind.list) : ["users", onlyUser, kind.list],
    hint: onlyUser === undefined ? "Filter by user" : undefined,
    size: 20,
    columns,
    identify: ({ user, vhost, exchange }) => [user, vhost, exchange],
    empty: "None.",
    below: editor.element,
  });
  return {
    element: table.element,
    refresh() {
      editor.refresh();
      return table.refresh();
    },
  };
}

/** @param {string} [onlyUser] */
export const grantCards = (onlyUser) => kinds.map((kind) => grantsCard(kind, onlyUser));
