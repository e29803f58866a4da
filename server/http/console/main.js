// Logging in, and going between pages.
import { form, ignoreRepeats } from "./base/actions.js";
import { address, changeSettings } from "./base/address.js";
import { hasStatus, health, login } from "./base/api.js";
import { destroyCharts } from "./base/charts.js";
import { abandonAction } from "./base/dialog.js";
import { h } from "./base/dom.js";
import { input } from "./base/inputs.js";
import { card } from "./base/layout.js";
import { visible } from "./base/names.js";
import { clearOutcome, outcome, removeAfterOutage, report } from "./base/outcome.js";
import { hostNamed, pickedHost, pickHost, session } from "./base/session.js";
import { check, readSession, refresh, watch } from "./base/status.js";
import { brand, content, frame, updateFrame } from "./frame.js";
import { pageAt } from "./sections.js";

const retryMilliseconds = 2000;

let isLoggedIn = false;
/** What the page that is shown was made for. It is made again if that changes. */
let madeFor = "";
const circumstances = () => JSON.stringify([session.user.tags, session.knowsHosts, pickedHost()]);

/** An address that names a virtual host picks it, so that a link shows the same to everyone. */
function followAddressToHost() {
  const { route, query } = address();
  const { hostInRoute, narrows } = pageAt(route);
  const ofObject = hostInRoute ?? query.host;
  const named = (hostInRoute === undefined ? query.vhost : undefined) ?? (pickedHost() && ofObject);
  if (named && (hostNamed(named) || !session.knowsHosts)) pickHost(named);
  if (session.knowsHosts && !hostNamed(pickedHost() ?? "")) pickHost("");
  changeSettings({ vhost: narrows ? pickedHost() : undefined });
}

/** Going back returns to the link that was followed. @param {MouseEvent} event */
function rememberPlace({ target }) {
  const followed = target instanceof Element && target.closest("main a")?.getAttribute("href");
  if (followed) history.replaceState({ followed, scrollY }, "");
}

async function showPage() {
  if (!isLoggedIn) return;
  abandonAction();
  destroyCharts();
  followAddressToHost();
  madeFor = circumstances();
  const { route } = address();
  const { title, make } = pageAt(route);
  const page = make();
  document.title = `${route.length > 1 ? visible(route[route.length - 1]) || title : title} · Leveret`;
  const keepsFocus = document.activeElement?.matches("header select");
  updateFrame(true);
  content.replaceChildren(page.element);
  scrollTo(0, 0);
  const pageHeading = page.element.querySelector("h1");
  if (!keepsFocus) pageHeading?.focus({ preventScroll: true });
  await watch(page);

  const place = history.state;
  if (!place || !page.element.isConnected || document.activeElement !== pageHeading) return;
  scrollTo(0, place.scrollY);
  const links = [...page.element.querySelectorAll("a")];
  links.find((link) => link.getAttribute("href") === place.followed)?.focus({ preventScroll: true });
}

/** @param {unknown} error */
const isOutage = (error) => hasStatus(error, "unreachable", "timeout", 503);

async function start() {
  session.knowsHosts = false;
  session.hosts = [];
  try {
    await readSession();
    // Only a cluster's node has a role, and it says so even when there is no leader.
    session.isClustered = "role" in (await health());
  } catch (error) {
    if (!isOutage(error)) login.clear();
    throw error;
  }
  isLoggedIn = true;
  document.body.replaceChildren(...frame, outcome);
  await showPage();
  return undefined;
}

function showLogin() {
  isLoggedIn = false;
  login.clear();
  void watch(undefined);
  abandonAction();
  destroyCharts();
  clearOutcome();
  content.replaceChildren();
  const inputs = [
    input("User", "user", { required: true, autocomplete: "username" }),
    input("Password", "password", { type: "password", autocomplete: "current-password" }),
  ];
  const logIn = form("Log in", inputs, ({ user, password }) => {
    login.set(user, password);
    return start();
  });
  document.title = "Leveret";
  document.body.replaceChildren(h("main", { class: "login" }, h("h1", {}, brand()), card("", logIn)), outcome);
  logIn.querySelector("input")?.focus();
}

ignoreRepeats();
history.scrollRestoration = "manual";
addEventListener("click", rememberPlace, true);
addEventListener("hashchange", () => {
  if (isLoggedIn && outcome.querySelector(".failed")) clearOutcome();
  void showPage();
});
addEventListener("host-picked", showPage);
addEventListener("log-out", showLogin);
addEventListener("wrong-login", () => {
  if (!isLoggedIn || session.isChangingPassword) return;
  showLogin();
  report("Your login is no longer valid.", "failed");
});
addEventListener("checked", () => {
  const hasLostHost = session.knowsHosts && pickedHost() !== undefined && !hostNamed(pickedHost() ?? "");
  if (hasLostHost || madeFor !== circumstances()) void showPage();
  else updateFrame(false);
});
for (const [target, name] of /** @type {const} */ ([
  [window, "stale"],
  [document, "visibilitychange"],
])) {
  target.addEventListener(name, () => void Promise.all([refresh(), check()]));
}

/** A reload during an outage keeps the login, and tries again. */
function resume() {
  start().catch((error) => {
    if (isOutage(error)) {
      document.body.replaceChildren(outcome);
      setTimeout(resume, retryMilliseconds);
    } else {
      showLogin();
    }
    removeAfterOutage(report(error.message, "failed"), error);
  });
}

if (login.get() === null) showLogin();
else resume();
