import { get } from "../base/api.js";
import { rate } from "../base/format.js";
import { checkbox, readFields, select, setChoices, textArea } from "../base/inputs.js";
import { exchangeLink, heading, hostLine, stacked } from "../base/layout.js";
import { pagedTable } from "../base/paging.js";
import { narrowed } from "../base/session.js";
import { declareCard } from "../parts/declaring.js";
import { exchangeTags } from "../parts/exchanges.js";
import { identityOf } from "../parts/queues.js";

/** @type {import("../base/table.js").Column<Exchange>[]} */
const columns = [
  { title: "Name", sort: "name", cell: (exchange) => [exchangeLink(exchange), hostLine(exchange.vhost)] },
  { title: "Type", sort: "type", cell: (exchange) => exchange.type },
  { title: "Features", kind: "minor", cell: exchangeTags },
  {
    title: "In",
    kind: "number",
    sort: "message_stats.publish_in_details.rate",
    cell: (exchange) => rate(exchange.message_stats.publish_in_details),
  },
  {
    title: "Out",
    kind: "minor number",
    sort: "message_stats.publish_out_details.rate",
    cell: (exchange) => rate(exchange.message_stats.publish_out_details),
  },
];

export function exchangesPage() {
  const list = pagedTable({
    path: narrowed("exchanges"),
    hint: "Filter by name",
    columns,
    identify: identityOf,
    empty: "There are no exchanges.",
  });
  const types = select("Type", "type", ["direct"]);
  const add = declareCard({
    title: "Add an exchange",
    noun: "exchange",
    list: "exchanges",
    inputs: [
      types,
      checkbox("Durable", "durable", true),
      checkbox("Auto-delete", "auto_delete"),
      checkbox("Internal", "internal"),
      textArea("Arguments", "arguments", { placeholder: "alternate-exchange: unrouted" }),
    ],
    bodyOf: (values) => ({
      type: values.type,
      durable: "durable" in values,
      auto_delete: "auto_delete" in values,
      internal: "internal" in values,
      arguments: readFields(values, "arguments"),
    }),
  });

  let knowsTypes = false;
  async function readTypes() {
    if (knowsTypes) return;
    /** @type {Overview} */
    const { exchange_types: all } = await get(["overview"], { columns: "exchange_types" });
    setChoices(
      /** @type {HTMLSelectElement} */ (types.querySelector("select")),
      all.map(({ name }) => name),
    );
    knowsTypes = true;
  }
  return stacked(heading("Exchanges"), list, {
    ...add,
    refresh: async () => void (await readTypes().then(add.refresh)),
  });
}
