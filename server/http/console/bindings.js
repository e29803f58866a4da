import { get, request } from "./api.js";
import { card, h, link, note, update } from "./dom.js";
import { count, exchangeName, fields } from "./format.js";
import { button, form, input, readFields, select } from "./forms.js";
import { table } from "./table.js";

/**
 * The bindings to a queue, or from an exchange.
 * @param {string} vhost @param {"queue" | "exchange"} kind @param {string} name @returns {View}
 */
export function bindingsCard(vhost, kind, name) {
  /** @param {string} source @param {string} toKind @param {string} destination */
  const between = (source, toKind, destination) => ["bindings", vhost, "e", source, toKind[0], destination];
  /** @param {Binding} binding */
  const pathOf = (binding) => [
    ...between(binding.source, binding.destination_type, binding.destination),
    binding.properties_key,
  ];
  /** @type {import("./table.js").Column<Binding>[]} */
  const columns = [
    kind === "queue"
      ? { title: "From", cell: ({ source }) => link(["exchanges", vhost, source], exchangeName(source)) }
      : {
          title: "To",
          cell: (binding) => [
            `${binding.destination_type} `,
            link([`${binding.destination_type}s`, vhost, binding.destination], binding.destination),
          ],
        },
    { title: "Routing key", kind: "code", cell: (binding) => binding.routing_key },
    { title: "Arguments", kind: "code", cell: (binding) => fields(binding.arguments) },
    {
      title: "",
      kind: "actions",
      cell: (binding) =>
        binding.source && button("Unbind", () => request("DELETE", pathOf(binding)), "Remove this binding?"),
    },
  ];
  const inputs = [
    kind === "exchange" && select("To", "toKind", ["queue", "exchange"]),
    input(kind === "queue" ? "From exchange" : "Name", "other", { required: true }),
    input("Routing key", "key"),
    input("Arguments", "settings", { placeholder: "x-match: any; size: 3" }),
  ];
  const add = form("Bind", inputs, ({ other, toKind, key, settings }) => {
    const ends = kind === "queue" ? between(other, kind, name) : between(name, toKind, other);
    return request("POST", ends, { body: { routing_key: key, arguments: readFields(settings.replaceAll(";", "\n")) } });
  });

  const rows = h("div");
  const path =
    kind === "queue" ? ["queues", vhost, name, "bindings"] : ["exchanges", vhost, name, "bindings", "source"];
  return {
    element: card("Bindings", rows, add),
    async refresh() {
      /** @type {Paged<Binding>} */
      const list = await get(path, { page: "1", page_size: "100" });
      update(
        rows,
        table(columns, list.items, pathOf),
        list.page_count > 1 && note(`The first ${list.items.length} of ${count(list.filtered_count)}`),
      );
    },
  };
}
