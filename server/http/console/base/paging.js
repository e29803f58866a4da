// Lists that the broker filters, sorts and pages. Their state is in the address, under names with a list's own prefix.
import { refreshPage, viewButton } from "./actions.js";
import { changeSettings, pageSetting, setting } from "./address.js";
import { get, hasStatus } from "./api.js";
import { h, update } from "./dom.js";
import { count } from "./format.js";
import { searchInput } from "./inputs.js";
import { card, toolbar } from "./layout.js";
import { table } from "./table.js";

/** @template Item @typedef {import("./table.js").Column<Item>} Column */

/** @param {string} name Of the setting. @param {number} pages @param {() => unknown} onturn */
export function pageTurner(name, pages, onturn) {
  const page = pageSetting(name);
  /** @param {string} label @param {number} step @param {boolean} isAtEnd */
  function turn(label, step, isAtEnd) {
    function onclick() {
      const next = Math.min(pageSetting(name) + step, pages);
      changeSettings({ [name]: next > 1 ? next : undefined });
      onturn();
    }
    return viewButton(label, onclick, { "data-key": label, class: isAtEnd && "spent" });
  }
  return (
    pages > 1 && [turn("Previous", -1, page === 1), `${count(page)} of ${count(pages)}`, turn("Next", 1, page >= pages)]
  );
}

/**
 * Reads the page that the address names or, if the list has shrunk, its last.
 * @template Item @param {string} name Of the setting. @param {(page: number) => Promise<Paged<Item>>} read
 */
export async function readPage(name, read) {
  try {
    return await read(pageSetting(name));
  } catch (error) {
    if (!hasStatus(error, 400) || !error.reason.startsWith("Page out of range")) throw error;
    const first = await read(1);
    changeSettings({ [name]: first.page_count > 1 ? first.page_count : undefined });
    return first.page_count > 1 ? read(first.page_count) : first;
  }
}

/**
 * @template Item
 * @typedef {object} List
 * @property {string[]} path
 * @property {Column<Item>[]} columns
 * @property {(item: Item) => unknown} identify
 * @property {string} empty What is said if there is nothing, and no filter.
 * @property {Content} [title]
 * @property {string} [prefix] Tells apart the lists of one page.
 * @property {string} [hint] Without it, there is no filter.
 * @property {(filter: string) => Query} [query] By default the filter is a part of the name.
 * @property {string} [sort] The field to sort by at first, after a "-" for the largest first.
 * @property {number} [size]
 * @property {Content} [controls]
 * @property {Content} [below]
 * @property {(list: Paged<Item>) => void} [onread] Called before the items are shown.
 */

/** @template Item @param {List<Item>} list */
export function pagedTable(list) {
  const { path, columns, identify, prefix = "", query = (name) => ({ name: name || undefined }) } = list;
  const names = { filter: `${prefix}filter`, page: `${prefix}page`, sort: `${prefix}sort` };
  const [pager, rows] = [h("span", { class: "pager" }), h("div", { class: "rows" })];
  /** @type {{answer: Paged<Item>, filter: string} | undefined} */
  let shown;
  let latestRequest = 0;

  const order = () => setting(names.sort) ?? list.sort ?? "";
  // What goes wrong is shown by the page's refresh.
  const reload = () => refresh().catch(refreshPage);
  function restart() {
    changeSettings({ [names.page]: undefined });
    void reload();
  }

  /** @param {Column<Item>} column */
  function header({ title, sort, kind }) {
    if (!sort) return undefined;
    const [first, second] = kind?.includes("number") ? [`-${sort}`, sort] : [sort, `-${sort}`];
    function onclick() {
      changeSettings({ [names.sort]: order() === first ? second : first });
      restart();
    }
    const direction = { [sort]: "ascending", [`-${sort}`]: "descending" }[order()];
    return h("th", { class: kind, "aria-sort": direction }, viewButton(title, onclick));
  }

  function draw() {
    if (!shown) return;
    const { answer, filter } = shown;
    update(rows, table(columns, answer.items, identify, { header, empty: filter ? "Nothing matches." : list.empty }));
    const isCounted = answer.filtered_count > 0 && (list.hint || answer.page_count > 1);
    update(
      pager,
      isCounted && h("span", {}, `${count(answer.filtered_count)} ${filter ? "found" : "in all"}`),
      pageTurner(names.page, answer.page_count, reload),
    );
  }

  async function refresh() {
    const thisRequest = ++latestRequest;
    const filter = setting(names.filter) ?? "";
    const sorting = order() ? { sort: order().replace(/^-/, ""), sort_reverse: order().startsWith("-") } : {};
    /** @type {Paged<Item>} */
    const answer = await readPage(names.page, (page) =>
      get(path, { page, page_size: list.size ?? 50, ...sorting, ...query(filter) }),
    );
    if (thisRequest !== latestRequest) return;
    shown = { answer, filter };
    list.onread?.(answer);
    draw();
  }

  const title = list.title && h("h2", {}, list.title);
  const filterInput = list.hint && searchInput(list.hint, names.filter, [names.page], reload);
  const element = card("", toolbar(title, filterInput, list.controls, pager), rows, list.below);
  return { element, refresh, restart, draw, shown: () => shown };
}

/** The query of a list whose filter looks at more than names. @param {string} filter */
export const searching = (filter) => ({ search: filter || undefined });
