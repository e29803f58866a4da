import { button, form, valuesOf } from "../base/actions.js";
import { get, request } from "../base/api.js";
import { ask } from "../base/dialog.js";
import { h, showIf, update } from "../base/dom.js";
import { count, counted, fields } from "../base/format.js";
import { controlOf, hostSelect, input, readFields, select, textArea } from "../base/inputs.js";
import { exchangeLink, heading, hostLine, note, queueLink, stacked, tag } from "../base/layout.js";
import { inHost, quoted, visible } from "../base/names.js";
import { pagedTable } from "../base/paging.js";
import { isAdministrator, isPolicymaker, narrowed } from "../base/session.js";
import { table } from "../base/table.js";
import { identityOf } from "../parts/queues.js";

const shownMatches = 20;
const typingMilliseconds = 300;
const discardingKeys = /^(max-length(-bytes)?|message-ttl|expires|max-age|lvc-(ttl|max-keys|max-bytes))$/;

/** @typedef {{list: string, noun: string, title: string, targets: string[], mayChange: () => boolean}} Kind */
/** @typedef {Omit<Policy, "priority"> & {priority: number | string}} Draft */

const queueTargets = ["queues", "classic_queues", "quorum_queues", "streams"];
/** @type {Kind[]} */
const kinds = [
  {
    list: "policies",
    noun: "policy",
    title: "Policies",
    targets: ["all", "exchanges", ...queueTargets],
    mayChange: isPolicymaker,
  },
  {
    list: "operator-policies",
    noun: "operator policy",
    title: "Operator policies",
    targets: queueTargets,
    mayChange: isAdministrator,
  },
];

/** @param {Values} values @returns {Draft} */
const draftOf = (values) => ({
  vhost: values.vhost,
  name: values.name,
  pattern: values.pattern,
  "apply-to": values["apply-to"],
  priority: values.priority.trim() || 0,
  definition: readFields(values, "definition"),
});

/** @param {Kind} kind @param {Draft} draft @param {Query} query */
const preview = ({ list }, { vhost, name, ...body }, query) =>
  request("POST", [list, vhost, name || "(unnamed)", "preview"], { query, body, onlyReads: true });

/** @param {PolicyMatch} match @param {string} own */
function effect({ policy_before: before, policy_after: after, matches }, own) {
  if (!matches) return [tag("loses it", "warning"), after !== null && `and gets ${quoted(after)}`];
  if (after !== own) return [tag("not applied"), `as ${quoted(after ?? "")} comes first`];
  return [tag("applied", "good"), before !== null && before !== own && `in place of ${quoted(before)}`];
}

/** @param {Draft} draft @param {Paged<PolicyMatch>} found */
function matchesTable({ vhost, name }, { items, filtered_count: total }) {
  /** @type {import("../base/table.js").Column<PolicyMatch>[]} */
  const columns = [
    {
      title: "Name",
      cell: (match) => (match.kind === "queue" ? queueLink : exchangeLink)({ vhost, name: match.name }),
    },
    { title: "Kind", kind: "minor", cell: (match) => match.kind },
    { title: "Once saved", cell: (match) => effect(match, name || "(unnamed)") },
  ];
  return [
    h("h3", {}, `What it would touch: ${count(total)}`),
    table(columns, items, (match) => [match.kind, match.name], { empty: "It matches nothing now." }),
    total > items.length && note(`And ${count(total - items.length)} more.`),
  ];
}

/** A policy that others have outranked comes into force when they go. @param {Kind} kind @param {Draft} draft */
async function effectsOf(kind, draft) {
  /** @type {[PolicyMatch[], Policy[]]} */
  const [matches, policies] = await Promise.all([
    preview(kind, draft, { columns: "kind,policy_before,policy_after" }),
    get([kind.list, draft.vhost]),
  ]);
  /** @param {(match: PolicyMatch) => boolean} test */
  const where = (test) =>
    ["queue", "exchange"]
      .map((noun) => counted(matches.filter((match) => match.kind === noun && test(match)).length, noun))
      .join(" and ");
  /** @param {string} name @returns {(match: PolicyMatch) => boolean} */
  const passesTo = (name) => (match) => match.policy_before === draft.name && match.policy_after === name;
  const heirs = policies.filter(({ name }) => name !== draft.name && matches.some(passesTo(name)));
  return {
    old: policies.find(({ name }) => name === draft.name),
    applied: where((match) => match.policy_after === draft.name),
    had: where((match) => match.policy_before === draft.name),
    handovers: heirs.map(({ name }) => `${quoted(name)} takes over ${where(passesTo(name))}.`),
    warnings: [draft, ...heirs].flatMap(({ name, definition }) => {
      const limits = Object.fromEntries(Object.entries(definition).filter(([key]) => discardingKeys.test(key)));
      const words = fields(limits).replaceAll("\n", ", ");
      return words
        ? [`The limits of ${quoted(name)} (${words}) apply to what is held now, and may discard some of it.`]
        : [];
    }),
  };
}

/** @param {Kind} kind @param {Draft} draft */
async function save(kind, draft) {
  const { vhost, name, ...body } = draft;
  const { old, applied, had, handovers, warnings } = await effectsOf(kind, draft);
  const lines = [
    `It will apply at once to ${applied}.`,
    old && `The one that it replaces applies to ${had}.`,
    ...handovers,
  ];
  const title = `${old ? "Replace" : "Add"} ${inHost(kind.noun, draft)}?`;
  if (!(await ask({ title, lines, warnings, yes: "Save", isHarmless: true }))) return undefined;
  await request("PUT", [kind.list, vhost, name], { body });
  return `Saved ${inHost(kind.noun, draft)}. It applies to ${applied}.`;
}

/** Deleting a policy does what one that matches nothing would. @param {Kind} kind @param {Policy} policy */
async function remove(kind, policy) {
  const { had, handovers, warnings } = await effectsOf(kind, { ...policy, pattern: "(?!)", definition: {} });
  const lines = [`It applies to ${had}.`, ...handovers];
  if (!(await ask({ title: `Delete ${inHost(kind.noun, policy)}?`, lines, warnings, yes: "Delete" }))) return undefined;
  await request("DELETE", [kind.list, policy.vhost, policy.name]);
  return `Deleted ${inHost(kind.noun, policy)}.`;
}

/** @param {Kind} kind */
function policyEditor(kind) {
  const hosts = hostSelect();
  const inputs = [
    input("Name", "name", { required: true }),
    hosts.element,
    input("Pattern", "pattern", { placeholder: "^orders\\." }),
    select("Apply to", "apply-to", kind.targets),
    input("Priority", "priority", { value: "0", inputmode: "numeric", size: 6 }),
    textArea("Definition", "definition", { placeholder: "max-length: 10000" }),
  ];
  const matches = h("div", { class: "matches", "aria-live": "polite" });
  const element = form(`Save ${kind.noun}`, inputs, (values) => save(kind, draftOf(values)));
  const folder = h(
    "details",
    { class: "more" },
    h("summary", {}, `Add or change ${kind.noun.startsWith("o") ? "an" : "a"} ${kind.noun}`),
    element,
    matches,
  );
  let [typing, latestRequest] = [0, 0];

  async function showMatches() {
    const thisRequest = ++latestRequest;
    /** @type {Content} */
    let shown;
    try {
      const draft = draftOf(valuesOf(element));
      shown = matchesTable(draft, await preview(kind, draft, { page: 1, page_size: shownMatches }));
    } catch (error) {
      shown = note(/** @type {Error} */ (error).message);
    }
    if (thisRequest === latestRequest) update(matches, shown);
  }
  element.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(() => element.isConnected && showMatches(), typingMilliseconds);
  });

  /** @param {Policy} policy */
  async function edit(policy) {
    /** @type {Fields} */
    const values = { ...policy, definition: fields(policy.definition) };
    for (const control of inputs.map(controlOf)) control.value = String(values[control.name]);
    folder.open = true;
    controlOf(inputs[2]).focus();
    await showMatches();
    return undefined;
  }
  return { element: folder, edit, refresh: () => showIf(folder, hosts.refresh() && kind.mayChange()) };
}

/** @param {Kind} kind @returns {View} */
function policiesCard(kind) {
  const editor = policyEditor(kind);
  editor.refresh();
  const list = pagedTable({
    title: kind.title,
    prefix: kind === kinds[0] ? "" : "operator_",
    path: narrowed(kind.list),
    hint: "Filter by name",
    size: 20,
    identify: identityOf,
    empty: "None.",
    below: editor.element,
    /** @type {import("../base/table.js").Column<Policy>[]} */
    columns: [
      { title: "Name", sort: "name", cell: (policy) => [visible(policy.name), hostLine(policy.vhost)] },
      { title: "Pattern", kind: "code", cell: (policy) => policy.pattern },
      { title: "Applies to", kind: "minor", cell: (policy) => policy["apply-to"] },
      { title: "Priority", kind: "minor number", sort: "priority", cell: (policy) => count(policy.priority) },
      { title: "Definition", kind: "code", cell: (policy) => fields(policy.definition) },
      {
        title: "",
        kind: "actions",
        cell: (policy) =>
          kind.mayChange() && [
            button("Edit", () => editor.edit(policy)),
            button("Delete", () => remove(kind, policy), "danger"),
          ],
      },
    ],
    onread: editor.refresh,
  });
  return list;
}

export const policiesPage = () => stacked(heading("Policies"), ...kinds.map(policiesCard));
