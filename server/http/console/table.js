import { ApiError, get } from "./api.js";
import { h, update } from "./dom.js";
import { count } from "./format.js";
import { act } from "./forms.js";

/**
 * @template Item
 * @typedef {{title: string, cell: (item: Item) => Content, kind?: "number" | "code" | "actions", sort?: string}} Column
 */

/**
 * @template Item
 * @param {Column<Item>[]} columns
 * @param {Item[]} items
 * @param {(item: Item) => unknown} identify Tells a row from any that takes its place.
 * @param {(column: Column<Item>) => Content} [title]
 */
export function table(columns, items, identify, title = (column) => column.title) {
  if (items.length === 0) return h("p", { class: "none" }, "None");
  /** @param {Item} item */
  const row = (item) =>
    h("tr", { "data-key": JSON.stringify(identify(item)) }, columns.map(({ kind, cell }) => h("td", { class: kind }, cell(item))));
  return h("div", { class: "scroll" }, h("table", {},
    h("thead", {}, h("tr", {}, columns.map((column) => h("th", { class: column.kind }, title(column))))),
    h("tbody", {}, items.map(row))));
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
  const change = (changes) => act(async () => void Object.assign(state, changes));
  const filter = h("input", { "type": "search", "placeholder": hint, "aria-label": hint, "oninput": () => change({ page: 1 }) });
  const pager = h("span", { class: "pager" });
  const rows = h("div");

  /** @param {Column<Item>} column */
  function title({ title: text, sort, kind }) {
    if (!sort) return text;
    const onclick = () => change({ page: 1, sort, reversed: state.sort === sort ? !state.reversed : kind === "number" });
    return h("button", { onclick }, text, state.sort === sort && (state.reversed ? " ↓" : " ↑"));
  }

  /** @param {string} label @param {number} step @param {boolean} disabled */
  const turn = (label, step, disabled) => h("button", { disabled, onclick: () => change({ page: state.page + step }) }, label);

  /** @returns {Promise<void>} */
  async function refresh() {
    const thisRequest = ++latestRequest;
    const order = state.sort ? { sort: state.sort, sort_reverse: String(state.reversed) } : undefined;
    try {
      /** @type {Paged<Item>} */
      const list = await get(path, { page: String(state.page), page_size: "50", ...order, ...query(filter.value) });
      if (thisRequest !== latestRequest) return;
      update(rows, table(columns, list.items, identify, title));
      update(pager, `${count(list.filtered_count)} in all`, list.page_count > 1 &&
        [turn("Previous", -1, state.page === 1), `${state.page} of ${count(list.page_count)}`, turn("Next", 1, state.page === list.page_count)]);
    } catch (error) {
      const hasShrunk = error instanceof ApiError && error.status === 400 && state.page > 1;
      if (!hasShrunk) throw error;
      state.page = 1;
      await refresh();
    }
  }

  return { element: h("section", { class: "card" }, h("div", { class: "toolbar" }, filter, pager), rows), refresh };
}
