import { h } from "./dom.js";
import { note } from "./layout.js";

/**
 * @template Item
 * @typedef {object} Column
 * @property {string} title Empty for a column of buttons.
 * @property {(item: Item) => Content} cell
 * @property {string} [kind] Any of number, code, actions, and minor, which a narrow screen omits.
 * @property {string} [sort] The field by which the broker sorts it.
 */

/**
 * @template Item
 * @param {Column<Item>[]} columns
 * @param {Item[]} items
 * @param {(item: Item) => unknown} identify Tells a row from any that takes its place.
 * @param {{empty?: string, header?: (column: Column<Item>) => HTMLElement | undefined}} [options]
 */
export function table(columns, items, identify, { empty = "None.", header } = {}) {
  if (items.length === 0) return note(empty);
  /** @param {Item} item */
  const row = (item) =>
    h(
      "tr",
      { "data-key": JSON.stringify(identify(item)) },
      columns.map(({ kind, cell }) => h("td", { class: kind }, cell(item))),
    );
  const titles = columns.map(
    (column) =>
      header?.(column) ?? h("th", { class: column.kind }, column.title || h("span", { class: "unseen" }, "Actions")),
  );
  return h("table", {}, h("thead", {}, h("tr", {}, titles)), h("tbody", {}, items.map(row)));
}
