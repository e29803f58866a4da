// Buttons and forms that change something. Each does its work once, and says what came of it.
import { go } from "./address.js";
import { ApiError, sentence } from "./api.js";
import { action } from "./dialog.js";
import { h } from "./dom.js";
import { clearOutcome, removeAfterOutage, report } from "./outcome.js";

// A second press this soon after the first is a slip of the hand.
const shortestBusyMilliseconds = 400;
const slowRepeatMilliseconds = 1200;

/** @typedef {Promise<string | undefined>} Work Gives the words for success, or undefined if there is nothing to say. */

/** An error that belongs beside one input of a form. */
export class FieldError extends Error {
  /** @param {string} field @param {string} message */
  constructor(field, message) {
    super(message);
    this.field = field;
  }
}

/** Has the page read its data now, without waiting for its turn. */
export const refreshPage = () => void dispatchEvent(new Event("stale"));

/** Goes on to another page once an action is done, unless the user has already left. @param {string[]} route */
export const goOn = (route) => void (action.isAbandoned || go(route));

/** @param {Error} error */
const reportFailure = (error) => removeAfterOutage(report(error.message, "failed"), error);

/**
 * A busy button is not disabled, because it would lose the focus.
 * @param {HTMLElement} control @param {() => Work} work @param {(error: Error) => void} fail
 */
async function act(control, work, fail) {
  if (control.ariaDisabled) return;
  control.ariaDisabled = "true";
  const pause = new Promise((resolve) => setTimeout(resolve, shortestBusyMilliseconds));
  clearOutcome();
  action.isAbandoned = false;
  try {
    const words = await work();
    if (words) report(words, "done");
  } catch (error) {
    fail(/** @type {Error} */ (error));
  }
  refreshPage();
  await pause;
  control.ariaDisabled = null;
}

/** @param {string} label @param {() => Work} work @param {"danger" | "primary"} [kind] */
export const button = (label, work, kind) =>
  h(
    "button",
    {
      type: "button",
      class: kind,
      "data-key": label,
      onclick: (event) => act(event.currentTarget, work, reportFailure),
    },
    label,
  );

/** A button that only changes the view, and so may be pressed in quick succession. */
export const viewButton = (
  /** @type {Content} */ label,
  /** @type {() => unknown} */ onclick,
  /** @type {import("./dom.js").Attributes} */ attributes = {},
) => h("button", { type: "button", "data-repeats": true, onclick, ...attributes }, label);

/**
 * The API begins a reason with the name of the field that it is about.
 * @param {HTMLFormElement} element @param {Error} error
 */
function faultyField(element, error) {
  if (error instanceof FieldError)
    return { field: element.querySelector(`[name="${error.field}"]`), text: error.message };
  const place = /^(?:properties\.(?=headers))?([a-z_-]+)(?:\.(\S+))?: (.*)/s;
  const [, name, inner, rest] = (error instanceof ApiError && place.exec(error.reason)) || [];
  const field = name ? element.querySelector(`[name="${name}"]`) : null;
  return { field, text: field ? sentence(inner ? `“${inner}”: ${rest}` : rest) : error.message };
}

let lastErrorNumber = 0;

/** @param {HTMLFormElement} element @param {Error} error */
function showError(element, error) {
  if (!element.checkVisibility()) return reportFailure(error);
  const { field, text } = faultyField(element, error);
  const message = h("p", { class: "error", role: "alert", id: `error-${++lastErrorNumber}` }, text);
  removeAfterOutage(message, error);
  (field?.closest(".field") ?? element).append(message);
  field?.setAttribute("aria-invalid", "true");
  field?.setAttribute("aria-describedby", message.id);
  if (field instanceof HTMLElement) field.focus();
  message.scrollIntoView({ block: "nearest" });
}

/** @param {HTMLFormElement} element */
function clearErrors(element) {
  element.querySelectorAll(".error").forEach((message) => message.remove());
  for (const field of element.querySelectorAll("[aria-invalid]")) {
    field.removeAttribute("aria-invalid");
    field.removeAttribute("aria-describedby");
  }
}

/** @param {HTMLFormElement} element */
export const valuesOf = (element) => {
  const values = /** @type {Values} */ (Object.fromEntries(new FormData(element)));
  // FormData would replace a byte that is not UTF-8.
  for (const field of element.querySelectorAll("select")) values[field.name] = field.value;
  return values;
};

/**
 * What was typed stays after an error.
 * @param {string} label @param {Content} inputs @param {(values: Values) => Work} work @param {Content} [otherButtons]
 */
export function form(label, inputs, work, otherButtons) {
  const submit = h("button", { class: "primary" }, label);
  const element = h("form", {}, inputs, h("div", { class: "submit" }, submit, otherButtons));
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    const start = async () => {
      clearErrors(element);
      return work(valuesOf(element));
    };
    void act(submit, start, (error) => showError(element, error));
  });
  return element;
}

/**
 * The second click of a double one may land on what the first has put there, such as a question. So may a slower one,
 * on the button of the next row, which has moved up.
 */
export function ignoreRepeats() {
  /** @type {{x: number, y: number, timeStamp: number, row?: Element | null}} */
  let last = { x: 0, y: 0, timeStamp: 0 };
  /** @param {Event} event */
  function stop(event) {
    event.preventDefault();
    event.stopPropagation();
  }
  /** @param {Event} event @param {string} selector */
  const within = ({ target }, selector) => (target instanceof Element ? target.closest(selector) : null);

  /** @param {MouseEvent} event */
  function onclick(event) {
    const { x, y, timeStamp, detail } = event;
    if (detail === 0 || !within(event, "button:not([data-repeats])")) return;
    const row = within(event, "tr, article");
    const isSameSpot = Math.hypot(x - last.x, y - last.y) < 10 && timeStamp - last.timeStamp < slowRepeatMilliseconds;
    if (detail > 1 || (isSameSpot && row && last.row && row !== last.row)) stop(event);
    else last = { x, y, timeStamp, row };
  }
  addEventListener("click", onclick, true);
  addEventListener(
    "keydown",
    (event) =>
      event.repeat && event.key === "Enter" && within(event, "button:not([data-repeats]), input") && stop(event),
    true,
  );
}
