// The small pieces of which pages are laid out.
import { href } from "./address.js";
import { h } from "./dom.js";
import { exchangeName, visible } from "./names.js";
import { session } from "./session.js";

/** @param {string[]} route @param {Content} text @param {Query} [query] */
export const link = (route, text, query) => h("a", { href: href(route, query) }, text);

/** @param {Named} queue */
export const queueLink = ({ vhost, name }) => link(["queues", vhost, name], visible(name));

/** @param {Named} exchange */
export const exchangeLink = ({ vhost, name }) => link(["exchanges", vhost, name], exchangeName(name));

/** Goes under a name in a row, wherever there is another virtual host to mistake it for. @param {string} vhost */
export const hostLine = (vhost) => session.hosts.length !== 1 && h("small", {}, `in ${visible(vhost)}`);

/** @param {string} text @param {"" | "good" | "warning" | "danger"} [tone] */
export const tag = (text, tone = "") => h("span", { class: `tag ${tone}` }, text);

/** @param {Content[]} content */
export const note = (...content) => h("p", { class: "note" }, content);

/** @param {Content} title @param {Content[]} content */
export const card = (title, ...content) => h("section", { class: "card" }, title && h("h2", {}, title), content);

/** @param {string} title @param {Content[]} content */
export const foldedCard = (title, ...content) => h("details", { class: "card" }, h("summary", {}, title), content);

/** @param {Content[]} content */
export const columns = (...content) => h("div", { class: "columns" }, content);

/** @param {Content[]} content */
export const toolbar = (...content) => h("div", { class: "toolbar" }, content);

/** @param {Content[]} content */
export const actions = (...content) => h("span", { class: "actions" }, content);

/** @param {Content} title @param {Content[]} beside */
export const heading = (title, ...beside) => h("div", { class: "heading" }, h("h1", { tabindex: -1 }, title), beside);

/** The heading of one object's page. @param {Content} kind @param {string} name @param {Content[]} beside */
export const objectHeading = (kind, name, ...beside) =>
  h("div", { class: "heading" }, h("p", { class: "kind" }, kind), h("h1", { tabindex: -1 }, name), beside);

/** @param {string} kind @param {string} vhost */
export const kindInHost = (kind, vhost) => [`${kind} in virtual host `, h("b", {}, visible(vhost))];

/** The entries of a <dl>, but for those with no value. @param {Record<string, Content>} values */
export const figures = (values) =>
  Object.entries(values).map(
    ([name, value]) => value && h("div", { "data-key": name }, h("dt", {}, name), h("dd", {}, value)),
  );

/** @param {Content} content @param {(View | false | undefined)[]} views @returns {View} */
export function joined(content, views) {
  const parts = views.filter((view) => view !== false && view !== undefined);
  return {
    element: h("div", {}, content),
    refresh: async () => void (await Promise.all(parts.map((view) => view.refresh?.()))),
    close: () => parts.forEach((view) => view.close?.()),
  };
}

/** A page of views, one below another. @param {Content} top @param {(View | false | undefined)[]} views */
export const stacked = (top, ...views) => joined([top, views.map((view) => view && view.element)], views);
