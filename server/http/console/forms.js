import { session } from "./api.js";
import { h } from "./dom.js";

/** @typedef {Record<string, string>} Values */

/**
 * Does what the user has asked for, and has the page say how it went.
 * @param {() => Promise<string | void>} work Gives the words for success.
 */
export async function act(work) {
  /** @param {string | void} text @param {boolean} failed */
  const report = (text, failed) => dispatchEvent(new CustomEvent("outcome", { detail: { text, failed } }));
  try {
    report(await work(), false);
  } catch (error) {
    report(/** @type {Error} */ (error).message, true);
  }
}

/**
 * @param {string} label
 * @param {() => Promise<string | void>} work
 * @param {string} [question] Asked first, for what cannot be undone.
 */
export const button = (label, work, question) =>
  h("button", { type: "button", class: question && "danger", onclick: () => (!question || confirm(question)) && act(work) }, label);

/** @param {string} label @param {(values: Values) => Promise<string | void>} work @param {Content[]} inputs */
export function form(label, work, ...inputs) {
  const element = h("form", {}, inputs, h("button", { class: "primary" }, label));
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    void act(() => work(/** @type {Values} */ (Object.fromEntries(new FormData(element)))));
  });
  return element;
}

/** @param {string} label @param {string} name @param {import("./dom.js").Attributes} [attributes] */
export const input = (label, name, attributes = {}) =>
  h("label", {}, label, h("input", { name, autocomplete: "off", spellcheck: "false", ...attributes }));

/** @param {string} label @param {string} name @param {boolean} [checked] */
export const checkbox = (label, name, checked) => h("label", { class: "check" }, h("input", { name, type: "checkbox", checked }), label);

/** @param {string} label @param {string} name @param {string} [placeholder] */
export const textArea = (label, name, placeholder) =>
  h("label", { class: "wide" }, label, h("textarea", { name, placeholder, rows: 3, spellcheck: "false" }));

/** @param {string} label @param {string} name @param {string[]} choices @param {string} [chosen] */
export const select = (label, name, choices, chosen) =>
  h("label", {}, label, h("select", { name }, choices.map((value) => h("option", { value, selected: value === chosen }, value))));

export const hostSelect = () => select("Virtual host", "vhost", session.hosts);

/**
 * Reads lines of "name: value". A value that is JSON, such as 5000 or "5000", has that type, and any other is text.
 * @param {string} text
 * @returns {Fields}
 */
export function readFields(text) {
  return Object.fromEntries(text.split("\n").filter((line) => line.trim()).map((line) => {
    const [, name, value] = /^\s*([^:=]+?)\s*[:=]\s*(.*?)\s*$/.exec(line) ?? [];
    if (!name) throw new Error(`Expected "name: value", not "${line}".`);
    try {
      return [name, JSON.parse(value)];
    } catch {
      return [name, value];
    }
  }));
}
