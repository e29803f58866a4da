import { get, request } from "./api.js";
import { card, h, heading, joined, link, update } from "./dom.js";
import { bytes, count, counted, duration, rate } from "./format.js";
import { button } from "./forms.js";
import { payload, publishCard } from "./messages.js";
import { pagedTable, table } from "./table.js";

const shownBytes = 200;
const freshMilliseconds = 2000;

/** @returns {View} */
export function cachesPage() {
  /** @type {import("./table.js").Column<Exchange>[]} */
  const columns = [
    { title: "Exchange", cell: ({ vhost, name }) => link(["values", vhost, name], name) },
    { title: "Virtual host", kind: "minor", cell: (cache) => cache.vhost },
    { title: "Keys", kind: "number", cell: (cache) => count(cache.cached_keys ?? 0) },
    { title: "Bodies", kind: "minor number", cell: (cache) => bytes(cache.cached_bytes ?? 0) },
    { title: "Updates", kind: "number", cell: (cache) => rate(cache.message_stats.publish_in_details) },
  ];
  const rows = h("div");
  return {
    element: h("div", {}, heading("Last values"), card("Exchanges of type x-lvc", rows)),
    async refresh() {
      /** @type {Exchange[]} */
      const exchanges = await get(["exchanges"], { columns: "vhost,name,cached_keys,cached_bytes,message_stats" });
      const caches = exchanges.filter((exchange) => exchange.cached_keys !== undefined);
      update(
        rows,
        table(columns, caches, ({ vhost, name }) => [vhost, name]),
      );
    },
  };
}

/** @param {string} vhost @param {string} name @returns {View} */
export function valuesPage(vhost, name) {
  const path = ["exchanges", vhost, name, "values"];
  /** @param {LastValue} value */
  const deleteButton = ({ key }) =>
    button("Delete", () => request("DELETE", [...path, key]), `Delete the value of ${key}?`);
  /** @type {import("./table.js").Column<LastValue>[]} */
  const columns = [
    { title: "Key", kind: "code", cell: (value) => value.key },
    { title: "Value", kind: "code", cell: (value) => payload(value, shownBytes) },
    {
      title: "Age",
      kind: "number",
      cell: ({ age_ms: age }) => h("span", { class: age < freshMilliseconds && "fresh" }, duration(age)),
    },
    { title: "Revision", kind: "minor number", cell: (value) => String(value.revision) },
    { title: "", kind: "actions", cell: deleteButton },
  ];
  const list = pagedTable(path, columns, (value) => value.key, {
    hint: "Part of a key, or a pattern such as fx.*",
    query: (filter) => ({ [/[*#]/.test(filter) ? "pattern" : "name"]: filter, truncate: String(shownBytes) }),
  });
  async function deleteAll() {
    const { deleted } = await request("DELETE", path);
    return `Deleted ${counted(deleted, "value")}.`;
  }
  const purge = button("Delete all", deleteAll, `Delete every value in ${name}?`);
  const title = heading(
    ["Last values of ", link(["exchanges", vhost, name], name)],
    h("span", { class: "actions" }, purge),
  );
  return joined(h("div", {}, title, list.element, publishCard(vhost, name)), [list]);
}
