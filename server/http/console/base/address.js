// The address says which page is shown, and its query how: filters, orders and page numbers.
import { queryText } from "./api.js";
import { percentDecoded, percentEncoded } from "./names.js";

/** @param {string[]} route @param {Query} [query] */
export function href(route, query = {}) {
  const text = queryText(query);
  return `#/${route.map(percentEncoded).join("/")}${text && `?${text}`}`;
}

export function address() {
  const [path, text = ""] = location.hash.slice("#/".length).split("?");
  const pairs = text.split("&").map((pair) => pair.split("=").map(percentDecoded));
  /** @type {Record<string, string | undefined>} */
  const query = Object.fromEntries(pairs.filter((pair) => pair.length === 2));
  return { route: path.split("/").map(percentDecoded), query };
}

/** @param {string} name */
export const setting = (name) => address().query[name];

/** @param {string} name */
export const pageSetting = (name) => Math.max(Math.trunc(Number(setting(name))) || 1, 1);

/** Changes the query without leaving the page. An undefined value is removed. @param {Query} changes */
export function changeSettings(changes) {
  const { route, query } = address();
  history.replaceState(history.state, "", href(route, { ...query, ...changes }));
}

/** @param {string[]} route @param {Query} [query] */
export const go = (route, query) => void (location.hash = href(route, query));
