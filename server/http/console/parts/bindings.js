import { button, FieldError, form } from "../base/actions.js";
import { exchangePath, hasStatus, queuePath, request } from "../base/api.js";
import { ask } from "../base/dialog.js";
import { h, showIf } from "../base/dom.js";
import { fields } from "../base/format.js";
import { input, readFields, select, textArea } from "../base/inputs.js";
import { exchangeLink, queueLink, tag } from "../base/layout.js";
import { inHost, quoted, visible } from "../base/names.js";
import { pagedTable } from "../base/paging.js";
import { hostNamed, mayEver } from "../base/session.js";
import { warningsOfUnbinding } from "./auto_deletion.js";

/** @typedef {Pick<Binding, "vhost" | "source" | "destination" | "destination_type">} Ends */

/** @param {Ends} ends */
const between = ({ vhost, source, destination_type: kind, destination }) => [
  "bindings",
  vhost,
  "e",
  source,
  kind[0],
  destination,
];

/** @param {Binding} binding */
const bindingPath = (binding) => [...between(binding), binding.properties_key];

/** @param {Ends} ends @param {string} key */
const describe = ({ vhost, source, destination_type: kind, destination: name }, key) =>
  `exchange ${quoted(source)} to ${inHost(kind, { vhost, name })}, with the key ${quoted(key)}`;

/** @param {Binding} binding */
async function unbind(binding) {
  const lines = [`From ${describe(binding, binding.routing_key)}.`, fields(binding.arguments)];
  const warnings = await warningsOfUnbinding(binding.vhost, [binding]);
  if (!(await ask({ title: "Remove this binding?", lines, warnings, yes: "Unbind" }))) return undefined;
  await request("DELETE", bindingPath(binding));
  return `Unbound ${describe(binding, binding.routing_key)}.`;
}

/** @param {Content} otherEnd @param {(values: Values) => Ends} endsOf */
function bindForm(otherEnd, endsOf) {
  const inputs = [
    otherEnd,
    input("Routing key", "routing_key"),
    textArea("Arguments", "arguments", { placeholder: "x-match: any", rows: 1 }),
  ];
  const add = form("Bind", inputs, async (values) => {
    const body = { routing_key: values.routing_key, arguments: readFields(values, "arguments") };
    await request("POST", between(endsOf(values)), { body }).catch((error) => {
      throw hasStatus(error, 401, 404) ? new FieldError("other", error.message) : error;
    });
    return `Bound ${describe(endsOf(values), values.routing_key)}.`;
  });
  return h("details", { class: "more", hidden: true }, h("summary", {}, "Add a binding"), add);
}

/**
 * @param {{title: string, prefix: string, path: string[], empty: string}} list
 * @param {import("../base/table.js").Column<Binding>} otherEnd @param {HTMLElement} add
 */
function bindingsCard(list, otherEnd, add) {
  let mayChange = false;
  const table = pagedTable({
    ...list,
    size: 20,
    identify: bindingPath,
    below: add,
    columns: [
      otherEnd,
      { title: "Routing key", kind: "code", cell: (binding) => visible(binding.routing_key) },
      { title: "Arguments", kind: "minor code", cell: (binding) => fields(binding.arguments) },
      {
        title: "",
        kind: "actions",
        cell: (binding) => mayChange && binding.source && button("Unbind", () => unbind(binding), "danger"),
      },
    ],
  });
  return {
    element: table.element,
    /** @param {boolean} hasRights */
    show(hasRights) {
      mayChange = hasRights;
      showIf(add, mayChange);
      return table.refresh();
    },
  };
}

/**
 * Binding takes the right to write to the destination, and to read the source.
 * @param {"queue" | "exchange"} kind @param {Named} destination
 */
export function inboundCard(kind, destination) {
  const { vhost, name } = destination;
  const path =
    kind === "queue"
      ? [...queuePath(destination), "bindings"]
      : [...exchangePath(destination), "bindings", "destination"];
  const view = bindingsCard(
    { title: kind === "queue" ? "Bindings" : "Bindings from other exchanges", prefix: "from_", path, empty: "None." },
    { title: "From", cell: ({ source }) => exchangeLink({ vhost, name: source }) },
    bindForm(input("From exchange", "other", { required: true }), ({ other }) => ({
      vhost,
      source: other,
      destination_type: kind,
      destination: name,
    })),
  );
  return {
    element: view.element,
    show: (/** @type {Rights} */ rights) => view.show(rights.write && mayEver(hostNamed(vhost), "read")),
  };
}

/** @param {Named} source */
export function outboundCard(source) {
  const { vhost } = source;
  const view = bindingsCard(
    {
      title: "It feeds",
      prefix: "to_",
      path: [...exchangePath(source), "bindings", "source"],
      empty: "Nothing is bound to it.",
    },
    {
      title: "To",
      cell: ({ destination: name, destination_type: kind }) =>
        kind === "queue" ? queueLink({ vhost, name }) : [exchangeLink({ vhost, name }), " ", tag("exchange")],
    },
    bindForm(
      [select("To", "kind", ["queue", "exchange"]), input("Name", "other", { required: true })],
      ({ kind, other }) => ({
        vhost,
        source: source.name,
        destination_type: kind === "queue" ? "queue" : "exchange",
        destination: other,
      }),
    ),
  );
  return {
    element: view.element,
    show: (/** @type {Rights} */ rights) => view.show(rights.read && mayEver(hostNamed(vhost), "write")),
  };
}
