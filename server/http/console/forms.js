import { session } from "./api.js";
import { h } from "./dom.js";

/** @typedef {Record<string, string>} Values */

/** Has the page read its data now, without waiting for its turn. */
export const refreshPage = () => dispatchEvent(new Event("stale"));

/** @param {string} text @param {boolean} failed */
export const report = (text, failed) => dispatchEvent(new CustomEvent("outcome", { detail: { text, failed } }));

/**
 * Does what the user has asked for, and has the page say how it went.
 * @param {() => Promise<unknown>} work If it gives a string, those are the words for success.
 */
async function act(work) {
  try {
    const result = await work();
    report(typeof result === "string" ? result : "", false);
  } catch (error) {
    report(/** @type {Error} */ (error).message, true);
  }
  refreshPage();
}

/**
 * @param {string} label
 * @param {() => Promise<unknown>} work
 * @param {string} [question] Asked first, for what cannot be undone.
 */
export function button(label, work, question) {
  const onclick = () => (!question || confirm(question)) && act(work);
  return h("button", { type: "button", class: question && "danger", onclick }, label);
}

/** @param {string} label @param {Content[]} inputs @param {(values: Values) => Promise<unknown>} work */
export function form(label, inputs, work) {
  const submit = h("button", { class: "primary" }, label);
  const element = h("form", {}, inputs, submit);
  element.addEventListener("submit", async (event) => {
    event.preventDefault();
    submit.disabled = true;
    await act(() => work(/** @type {Values} */ (Object.fromEntries(new FormData(element)))));
    submit.disabled = false;
  });
  return element;
}

/** @param {string} hint @param {() => unknown} oninput */
export const filterInput = (hint, oninput) =>
  h("input", { type: "search", placeholder: hint, "aria-label": hint, oninput });

/** @param {string} label @param {string} name @param {import("./dom.js").Attributes} [attributes] */
export const input = (label, name, attributes = {}) =>
  h("label", {}, label, h("input", { name, autocomplete: "off", spellcheck: "false", ...attributes }));

/** @param {string} label @param {string} name @param {boolean} [checked] */
export const checkbox = (label, name, checked) =>
  h("label", { class: "check" }, h("input", { name, type: "checkbox", checked }), label);

/** @param {string} label @param {string} name @param {string} [placeholder] */
export const textArea = (label, name, placeholder) =>
  h("label", { class: "wide" }, label, h("textarea", { name, placeholder, rows: 3, spellcheck: "false" }));

/** @param {string} label @param {string} name @param {string[]} choices @param {string} [chosen] */
export function select(label, name, choices, chosen) {
  const options = choices.map((value) => h("option", { value, selected: value === chosen }, value));
  return h("label", {}, label, h("select", { name }, options));
}

export const hostSelect = () => select("Virtual host", "vhost", session.hosts);

/** @param {string} line @returns {[string, unknown]} */
function readField(line) {
  const [, name, value] = /^\s*([^:=]+?)\s*[:=]\s*(.*?)\s*$/.exec(line) ?? [];
  if (!name) throw new Error(`Expected "name: value", not "${line}".`);
  try {
    return [name, JSON.parse(value)];
  } catch {
    return [name, value];
  }
}

/**
 * Reads lines of "name: value". A value that is JSON, such as 5000 or "5000", has that type, and any other is text.
 * @param {string} text
 * @returns {Fields}
 */
export function readFields(text) {
  const lines = text.split("\n").filter((line) => line.trim());
  return Object.fromEntries(lines.map(readField));
}
