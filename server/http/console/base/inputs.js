import { FieldError } from "./actions.js";
import { changeSettings, setting } from "./address.js";
import { h, update } from "./dom.js";
import { parseIfJson } from "./json.js";
import { visible } from "./names.js";
import { pickedHost, session } from "./session.js";

/** @typedef {import("./dom.js").Attributes} Attributes */

const typingMilliseconds = 200;
const verbatim = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };

/** @param {string} label @param {HTMLElement} control @param {string} [kind] */
const field = (label, control, kind = "") =>
  h("div", { class: `field ${kind}` }, h("label", {}, h("span", {}, label), control));

/** @param {HTMLElement} wrapper What one of the functions below has made. */
export const controlOf = (wrapper) => /** @type {HTMLInputElement} */ (wrapper.querySelector("[name]"));

/** @param {string} label @param {string} name @param {Attributes} [attributes] */
export const input = (label, name, attributes = {}) => field(label, h("input", { name, ...verbatim, ...attributes }));

/** @param {string} label @param {string} name @param {Attributes} [attributes] */
export const textArea = (label, name, attributes = {}) =>
  field(label, h("textarea", { name, rows: 3, ...verbatim, ...attributes }), "wide");

/** @param {Content} label @param {string} name @param {boolean} [checked] */
export const checkbox = (label, name, checked) =>
  h(
    "div",
    { class: "field check" },
    h("label", {}, h("input", { name, type: "checkbox", checked }), h("span", {}, label)),
  );

/** Tells a password manager whose password a form sets. @param {string} name */
export const userHint = (name) => h("input", { hidden: true, autocomplete: "username", value: name });

/** @typedef {string | [value: string, label: string]} Choice */

/**
 * Keeps what is chosen, if that is still among the choices.
 * @param {HTMLSelectElement} control @param {Choice[]} choices
 */
export function setChoices(control, choices, chosen = control.value) {
  const pairs = choices.map((choice) => (typeof choice === "string" ? [choice, visible(choice)] : choice));
  update(
    control,
    pairs.map(([value, label]) => h("option", { value, "data-key": value }, label)),
  );
  if (control.value !== chosen && pairs.some(([value]) => value === chosen)) control.value = chosen;
}

/** @param {string} label @param {string} name @param {Choice[]} choices @param {string} [chosen] */
export function select(label, name, choices, chosen) {
  const control = h("select", { name });
  setChoices(control, choices, chosen);
  return field(label, control);
}

/**
 * Offers the picked virtual host or, if none is picked, each that suits. refresh() says whether there is any.
 * @param {(host: OwnHost) => boolean} [suits]
 */
export function hostSelect(suits = () => true) {
  const control = h("select", { name: "vhost", required: true });
  function refresh() {
    const hosts = session.hosts.filter((host) => suits(host) && host.name === (pickedHost() ?? host.name));
    setChoices(
      control,
      hosts.map((host) => host.name),
    );
    return hosts.length > 0;
  }
  refresh();
  return { element: field("Virtual host", control), refresh };
}

/**
 * An input whose text is kept in the address. Typing removes the settings in `clears` at once, so that `onchange`,
 * which follows a pause, undoes nothing that was chosen meanwhile.
 * @param {string} hint @param {string} name @param {string[]} clears @param {() => unknown} onchange
 * @param {Attributes} [attributes]
 */
export function searchInput(hint, name, clears, onchange, attributes = {}) {
  const control = h("input", {
    type: "search",
    name,
    placeholder: hint,
    "aria-label": hint,
    ...verbatim,
    ...attributes,
  });
  control.value = setting(name) ?? "";
  let typing = 0;
  control.addEventListener("input", () => {
    const cleared = Object.fromEntries(clears.map((other) => [other, undefined]));
    changeSettings({ ...cleared, [name]: control.value || undefined });
    clearTimeout(typing);
    typing = setTimeout(() => control.isConnected && onchange(), typingMilliseconds);
  });
  return control;
}

/**
 * A choice that is kept in the address.
 * @param {string} label @param {string} name @param {Choice[]} choices @param {() => unknown} onchange
 */
export function settingSelect(label, name, choices, onchange) {
  const control = h("select", { name, "aria-label": label });
  setChoices(control, choices, setting(name) ?? "");
  control.addEventListener("change", () => {
    changeSettings({ [name]: control.value || undefined });
    onchange();
  });
  return control;
}

/**
 * Reads lines of "name: value". A value that is JSON, such as 5000 or "5000", has that type, and any other is text.
 * @param {Values} values @param {string} name The input's. @returns {Fields}
 */
export function readFields(values, name) {
  const entries = new Map();
  for (const line of values[name].split("\n").filter((text) => text.trim())) {
    const [, key, text] = /^\s*([^:=]+?)\s*[:=]\s*(.*?)\s*$/.exec(line) ?? [];
    if (!key) throw new FieldError(name, `Write “name: value” on each line, not “${line}”.`);
    if (/^[{"']/.test(key))
      throw new FieldError(name, "Write “name: value” on each line, with no braces or quotes around the name.");
    if (entries.has(key)) throw new FieldError(name, `“${key}” is given twice.`);
    const value = parseIfJson(text);
    entries.set(key, value === undefined ? text : value);
  }
  return Object.fromEntries(entries);
}
