import { ApiError, get } from "./api.js";
import { h, note, update } from "./dom.js";
import { count } from "./format.js";
import { filterInput, refreshPage } from "./forms.js";

/**
 * @template Item
 * @typedef {object} Column
 * @property {string} title
 * @property {(item: Item) => Content} cell
 * @property {"number" | "code" | "actions" | "minor" | "minor number"} [kind] A narrow screen omits minor columns.
 * @property {string} [sort] The field by which the broker sorts it.
 */

/**
 * @template Item
 * @param {Column<Item>[]} columns
 * @param {Item[]} items
 * @param {(item: Item) => unknown} identify Tells a row from any that takes its place.
 * @param {(column: Column<Item>) => Content} [title]
 */
export function table(columns, items, identify, title = (column) => column.title) {
  if (items.length === 0) return note();
  /** @param {Item} item */
  const row = (item) =>
    h(
      "tr",
      { "data-key": JSON.stringify(identify(item)) },
      columns.map(({ kind, cell }) => h("td", { class: kind }, cell(item))),
    );
  const titles = columns.map((column) => h("th", { class: column.kind }, title(column)));
  const head = h("thead", {}, h("tr", {}, titles));
  return h("div", { class: "scroll" }, h("table", {}, head, h("tbody", {}, items.map(row))));
}

/**
 * A list that the broker filters, sorts and pages.
 * @template Item
 * @param {string[]} path
 * @param {Column<Item>[]} columns
 * @param {(item: Item) => unknown} identify
 * @param {{hint?: string, query?: (filter: string) => Record<string, string>}} [options]
 * @returns {View}
 */
export function pagedTable(path, columns, identify, { hint = "Filter by name", query = (name) => ({ name }) } = {}) {
  const state = { page: 1, sort: "", reversed: false };
  let latestRequest = 0;
  /** @param {Partial<typeof state>} changes */
  function change(changes) {
    Object.assign(state, changes);
    refreshPage();
  }
  const filter = filterInput(hint, () => change({ page: 1 }));
  const pager = h("span", { class: "pager" });
  const rows = h("div");

  /** @param {Column<Item>} column */
  function title({ title: text, sort, kind }) {
    if (!sort) return text;
    const onclick = () =>
      change({ page: 1, sort, reversed: state.sort === sort ? !state.reversed : kind === "number" });
    return h("button", { onclick }, text, state.sort === sort && (state.reversed ? " ↓" : " ↑"));
  }

  /** @param {number} pages */
  function pageControls(pages) {
    /** @param {string} label @param {number} step @param {boolean} disabled */
    const turn = (label, step, disabled) =>
      h("button", { disabled, onclick: () => change({ page: state.page + step }) }, label);
    return [
      turn("Previous", -1, state.page === 1),
      `${state.page} of ${count(pages)}`,
      turn("Next", 1, state.page === pages),
    ];
  }

  /** @returns {Promise<void>} */
  async function refresh() {
    const thisRequest = ++latestRequest;
    const order = state.sort ? { sort: state.sort, sort_reverse: String(state.reversed) } : undefined;
    try {
      /** @type {Paged<Item>} */
      const list = await get(path, { page: String(state.page), page_size: "50", ...order, ...query(filter.value) });
      if (thisRequest !== latestRequest) return;
      update(rows, table(columns, list.items, identify, title));
      update(pager, `${count(list.filtered_count)} in all`, list.page_count > 1 && pageControls(list.page_count));
    } catch (error) {
      const hasShrunk = error instanceof ApiError && error.status === 400 && state.page > 1;
      if (!hasShrunk) throw error;
      state.page = 1;
      await refresh();
    }
  }

  return { element: h("section", { class: "card" }, h("div", { class: "toolbar" }, filter, pager), rows), refresh };
}
