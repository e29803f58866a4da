import { get, isAbsent } from "./api.js";
import { foldedCard, h } from "./dom.js";
import { form, report } from "./forms.js";

/** @typedef {import("./forms.js").Values} Values */

/**
 * @template Item
 * @typedef {object} Editor
 * @property {string} title
 * @property {string} label Of the button that saves.
 * @property {HTMLLabelElement[]} keys The inputs that name the item.
 * @property {HTMLLabelElement[]} inputs The others. Their first values are those of a new item.
 * @property {(keys: Values) => string[]} path
 * @property {(item: Item) => Values} show Gives the text for the inputs.
 * @property {(keys: Values, changes: Partial<Values>, current: Item | undefined) => Promise<string>} save
 */

/**
 * A form that adds an item or changes one. It shows the current values of the item that it names, and saves only the
 * inputs that the user has touched, over the item as it is by then.
 * @template Item
 * @param {Editor<Item>} editor
 */
export function editorCard({ title, label, keys, inputs, path, show, save }) {
  /** @type {Values} */
  let changes = {};
  let latestLoad = 0;
  const element = form(label, [keys, inputs], async () => {
    const named = keyValues();
    const outcome = await save(named, changes, await read(named));
    reset();
    return outcome;
  });
  const keyFields = keys.map((key) => /** @type {HTMLInputElement | HTMLSelectElement} */ (key.control));
  const fields = inputs.map((input) => /** @type {HTMLInputElement} */ (input.control));
  const card = foldedCard(title, element);

  const keyValues = () => Object.fromEntries(keyFields.map(({ name, value }) => [name, value]));

  /** @param {Values} named @returns {Promise<Item | undefined>} */
  const read = (named) =>
    get(path(named)).catch((error) => {
      if (!isAbsent(error)) throw error;
    });

  function reset() {
    element.reset();
    changes = {};
    ++latestLoad;
  }

  async function load() {
    const thisLoad = ++latestLoad;
    try {
      const item = keyFields.every((field) => field.value) ? await read(keyValues()) : undefined;
      if (thisLoad !== latestLoad) return;
      const values = item ? show(item) : {};
      for (const field of fields) if (!(field.name in changes)) field.value = values[field.name] ?? field.defaultValue;
    } catch (error) {
      report(/** @type {Error} */ (error).message, true);
    }
  }

  /** @param {Values} named */
  async function edit(named) {
    reset();
    for (const field of keyFields) {
      const value = named[field.name];
      field.value = value;
      // A virtual host may have been made since the list of them was read.
      if (field instanceof HTMLSelectElement && !field.value) field.add(h("option", { value, selected: true }, value));
    }
    await load();
    card.open = true;
    fields[0].focus();
  }

  for (const field of keyFields) field.addEventListener("change", load);
  for (const field of fields) field.addEventListener("input", () => (changes[field.name] = field.value));
  return {
    element: card,
    /** @param {Values} named */
    editButton: (named) => h("button", { type: "button", onclick: () => edit(named) }, "Edit"),
  };
}
