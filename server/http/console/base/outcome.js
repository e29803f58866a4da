// Says how the last action went.
import { hasStatus } from "./api.js";
import { h } from "./dom.js";

const successMilliseconds = 10_000;
const shortestOutageMilliseconds = 3000;

export const outcome = h("div", { class: "outcome", role: "status" });
let ending = 0;

export function clearOutcome() {
  clearTimeout(ending);
  outcome.replaceChildren();
}

/** A failure stays until it is dismissed. @param {string} text @param {"done" | "failed"} kind */
export function report(text, kind) {
  clearOutcome();
  const dismiss = h("button", { type: "button", "aria-label": "Dismiss", onclick: clearOutcome }, "×");
  const shown = h("div", { class: kind }, h("p", {}, text), dismiss);
  outcome.append(shown);
  if (kind === "done") ending = setTimeout(clearOutcome, successMilliseconds);
  return shown;
}

/**
 * Has the element go once the broker is well again, if the error only says that it was not. An action that got no
 * answer may still have been done, so the user must see that error.
 * @param {HTMLElement} element @param {unknown} error
 */
export function removeAfterOutage(element, error) {
  const isRefusedOutright =
    hasStatus(error, 503) && /^(the broker is|publishing is|no leader|this node)/.test(error.reason);
  if (hasStatus(error, "unreachable", "timeout") || isRefusedOutright)
    element.dataset.outage = String(performance.now());
}

/** Call it whenever the broker is found to be well. */
export function noteHealth() {
  for (const element of document.querySelectorAll("[data-outage]")) {
    if (performance.now() - Number(element.getAttribute("data-outage")) > shortestOutageMilliseconds) element.remove();
  }
}
