// Everything on a page is made here, from nodes and text. Nothing is ever parsed as markup.

/** @typedef {Record<string, string | number | boolean | undefined | ((event: any) => unknown)>} Attributes */

const handlers = ["onclick", "onchange"];

/** @param {Content} content @returns {(Node | string)[]} */
const flatten = (content) => (Array.isArray(content) ? content.flatMap(flatten) : content ? [content] : []);

/** @template {Element} E @param {E} element @param {Attributes} attributes @param {Content} content */
function fill(element, attributes, content) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") Object.assign(element, { [name]: value });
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

/**
 * @template {keyof SVGElementTagNameMap} T
 * @param {T} name @param {Attributes} [attributes] @param {Content[]} content
 */
export const svg = (name, attributes = {}, ...content) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", name), attributes, content);

/** @param {Node} node */
const identity = (node) => `${node.nodeName} ${node instanceof Element ? node.getAttribute("data-key") : ""}`;

/** @param {Node} old @param {Node} fresh Of the same identity. */
function patch(old, fresh) {
  if (!(old instanceof HTMLElement || old instanceof SVGElement) || !(fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  // These say what the user has done with the element, and not what the broker has.
  const kept = ["open", "aria-disabled"];
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && !kept.includes(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  for (const name of handlers) Reflect.set(old, name, Reflect.get(fresh, name));
  if (old instanceof HTMLInputElement) old.checked = fresh.hasAttribute("checked");
  patchChildren(old, [...fresh.childNodes]);
}

/** @param {Element} parent @param {Node[]} fresh */
function patchChildren(parent, fresh) {
  const unused = Map.groupBy([...parent.childNodes], identity);
  const wanted = fresh.map((node) => {
    const old = unused.get(identity(node))?.shift();
    if (old) patch(old, node);
    return old ?? node;
  });
  for (const node of [...unused.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** Gives the focus to what is left of the place where it was. @param {Element[]} lineage The innermost first. */
function refocus(lineage) {
  const place = lineage.find(
    (element, index) => element.checkVisibility() && (index === 0 || element.matches("section, details, main")),
  );
  if (!(place instanceof HTMLElement || place instanceof SVGElement) || place === document.activeElement) return;
  if (place !== lineage[0]) place.tabIndex = -1;
  place.focus({ preventScroll: true });
}

/** The focused element and its ancestors. */
function focusLineage() {
  const lineage = [];
  for (let element = document.activeElement; element && element !== document.body; element = element.parentElement)
    lineage.push(element);
  return lineage;
}

/**
 * Changes only what differs, so that a refresh keeps the focus, a selection of text, and a click that has begun.
 * Whatever stands for one object needs a data-key, or it could come to stand for another under the user's hand.
 * @param {Element} parent @param {Content[]} content
 */
export function update(parent, ...content) {
  const lineage = focusLineage();
  patchChildren(
    parent,
    flatten(content).map((item) => (typeof item === "string" ? new Text(item) : item)),
  );
  refocus(lineage);
}

/** @param {HTMLElement} element @param {unknown} isShown */
export function showIf(element, isShown) {
  const lineage = focusLineage();
  element.hidden = !isShown;
  refocus(lineage);
}

/** @param {BlobPart} content @param {string} name */
export function download(content, name) {
  const url = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  h("a", { href: url, download: name }).click();
  URL.revokeObjectURL(url);
}
