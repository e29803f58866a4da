import { h } from "./dom.js";

/** @param {string} title @param {Content} content @param {string} [kind] */
function show(title, content, kind) {
  const dialog = h("dialog", { class: kind, "aria-label": title }, h("h2", {}, title), content);
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** An action may still be reading what it needs when the user leaves its page. It must then ask nothing. */
export const action = { isAbandoned: false };

export function abandonAction() {
  action.isAbandoned = true;
  document.querySelectorAll("dialog").forEach((dialog) => dialog.close());
}

/**
 * @typedef {object} Question
 * @property {string} title
 * @property {(string | false | undefined)[]} lines
 * @property {string[]} [warnings]
 * @property {Content} [inputs]
 * @property {string} yes The label of the button that agrees.
 * @property {boolean} [isHarmless]
 */

/**
 * Gives the values of the inputs, or undefined if the user declines. The focus starts on the safe answer.
 * @param {Question} question @returns {Promise<Values | undefined>}
 */
export function ask({ title, lines, warnings = [], inputs, yes, isHarmless }) {
  if (action.isAbandoned) return Promise.resolve(undefined);
  const no = h("button", { type: "button", autofocus: !inputs, onclick: () => dialog.close() }, "Cancel");
  const form = h(
    "form",
    {},
    lines.map((line) => line && h("p", {}, line)),
    warnings.map((warning) => h("p", { class: "caution" }, warning)),
    inputs,
    h("div", { class: "answers" }, no, h("button", { class: isHarmless ? "primary" : "primary danger" }, yes)),
  );
  const dialog = show(title, form);
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(undefined));
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      resolve(/** @type {Values} */ (Object.fromEntries(new FormData(form))));
      dialog.close();
    });
  });
}

/** @param {string} title @param {Content} content */
export function display(title, content) {
  if (action.isAbandoned) return;
  const close = h("button", { type: "button", autofocus: true, onclick: () => dialog.close() }, "Close");
  const dialog = show(title, [content, h("div", { class: "answers" }, close)], "wide");
  dialog.scrollTop = 0;
}
