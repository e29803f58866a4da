// Everything on a page is made here, from nodes and text. Nothing is ever parsed as markup.

/** @typedef {Record<string, string | number | boolean | undefined | ((event: Event) => unknown)>} Attributes */

/** @param {Content} content @returns {(Node | string)[]} */
const flatten = (content) => (Array.isArray(content) ? content.flatMap(flatten) : content ? [content] : []);

/** @template {Element} E @param {E} element @param {Attributes} attributes @param {Content} content */
function fill(element, attributes, content) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice("on".length), value);
    else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? "" : String(value));
  }
  element.append(...flatten(content));
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} name @param {Attributes} [attributes] @param {Content[]} content
 */
export const h = (name, attributes = {}, ...content) => fill(document.createElement(name), attributes, content);

/** @param {string} name @param {Attributes} [attributes] @param {Content[]} content */
export const svg = (name, attributes = {}, ...content) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", name), attributes, content);

/** Whether two elements are the same but for their children. @param {Element} old @param {Node} fresh */
function isAlike(old, fresh) {
  if (old instanceof HTMLDetailsElement && fresh instanceof HTMLDetailsElement) fresh.open = old.open;
  return old.cloneNode().isEqualNode(fresh.cloneNode());
}

/**
 * Replaces only the children that differ, so that a refresh keeps the focus, a selection, and a click that has begun.
 * An element that has a listener must therefore show, or have an attribute for, whatever that acts on.
 * @param {Element} parent @param {Content[]} content
 */
export function update(parent, ...content) {
  const fresh = flatten(content).map((item) => (typeof item === "string" ? new Text(item) : item));
  while (parent.childNodes.length > fresh.length) parent.lastChild?.remove();
  fresh.forEach((node, index) => {
    const old = parent.childNodes[index];
    if (!old) parent.append(node);
    else if (old instanceof Element && isAlike(old, node)) update(old, [...node.childNodes]);
    else if (!old.isEqualNode(node)) old.replaceWith(node);
  });
}

/** @param {string[]} route */
export const href = (route) => `#/${route.map(encodeURIComponent).join("/")}`;

/** @param {string[]} route @param {Content} text */
export const link = (route, text) => h("a", { href: href(route) }, text);

/** @param {string} text @param {string} [tone] */
export const tag = (text, tone = "") => h("span", { class: `tag ${tone}` }, text);

/** Stands where there is nothing to show. @param {string} [text] */
export const note = (text = "None") => h("p", { class: "none" }, text);

/** @param {Content} title @param {Content[]} content */
export const card = (title, ...content) => h("section", { class: "card" }, title && h("h2", {}, title), content);

/** @param {string} title @param {Content[]} content */
export const foldedCard = (title, ...content) => h("details", { class: "card" }, h("summary", {}, title), content);

/** @param {Content} title @param {Content[]} beside */
export const heading = (title, ...beside) => h("div", { class: "heading" }, h("h1", {}, title), beside);

/** @param {Record<string, string | undefined | false>} values */
export const figures = (values) =>
  Object.entries(values).map(([name, value]) => value && h("div", {}, h("dt", {}, name), h("dd", {}, value)));

/** @param {HTMLElement} element @param {View[]} views @returns {View} */
export const joined = (element, views) => ({
  element,
  refresh: async () => void (await Promise.all(views.map((view) => view.refresh?.()))),
});
