// Logging in, going between pages, and keeping the one that is shown up to date.
import { ApiError, get, hasLogin, isAdministrator, logIn, logOut, session } from "./api.js";
import { destroyCharts } from "./charts.js";
import { connectionsPage } from "./connections.js";
import { card, h, href } from "./dom.js";
import { exchangePage, exchangesPage } from "./exchanges.js";
import { form, input } from "./forms.js";
import { overviewPage } from "./overview.js";
import { queuePage, queuesPage } from "./queues.js";
import { topologyPage } from "./topology.js";
import { usersPage } from "./users.js";
import { cachesPage, valuesPage } from "./values.js";

const refreshMilliseconds = 2000;

/** @type {Record<string, {title: string, list: (...route: string[]) => View, one?: (vhost: string, name: string) => View}>} */
const sections = {
  overview: { title: "Overview", list: overviewPage },
  queues: { title: "Queues", list: queuesPage, one: queuePage },
  exchanges: { title: "Exchanges", list: exchangesPage, one: exchangePage },
  values: { title: "Last values", list: cachesPage, one: valuesPage },
  topology: { title: "Topology", list: topologyPage },
  connections: { title: "Connections", list: connectionsPage },
  users: { title: "Users", list: usersPage },
};

const trouble = h("p", { class: "trouble", role: "alert", hidden: true });
const outcome = h("p", { class: "outcome", role: "status", hidden: true, onclick: () => (outcome.hidden = true) });
const brand = () => h("a", { class: "brand", href: "#/" }, h("img", { src: "console/icon.svg", alt: "" }), "Leveret");

/** @type {View | undefined} */
let page;
let nextRefresh = 0;
let outcomeEnd = 0;

async function refresh() {
  const refreshed = page;
  let problem = "";
  try {
    if (refreshed && !document.hidden) await Promise.all([refreshed.refresh?.(), get(["health", "checks", "alarms"])]);
  } catch (error) {
    problem = error instanceof ApiError && error.status === 404 ? "This does not exist." : /** @type {Error} */ (error).message;
  }
  if (refreshed !== page) return;
  trouble.textContent = problem;
  trouble.hidden = !problem;
  clearTimeout(nextRefresh);
  nextRefresh = setTimeout(refresh, refreshMilliseconds);
}

/** @param {string} current */
function navigation(current) {
  const shown = Object.entries(sections).filter(([name]) => name !== "users" || isAdministrator());
  return h("header", {}, brand(),
    h("nav", {}, shown.map(([name, { title }]) => h("a", { "href": href([name]), "aria-current": name === current && "page" }, title))),
    h("span", { class: "account" }, h("span", {}, session.user.name), h("button", { onclick: showLogin }, "Log out")));
}

function showPage() {
  if (!hasLogin()) return;
  const [asked, ...route] = location.hash.slice("#/".length).split("/").map(decodeURIComponent);
  const name = Object.hasOwn(sections, asked) ? asked : "overview";
  const { title, list, one } = sections[name];
  destroyCharts();
  page = one && route.length === 2 ? one(route[0], route[1]) : list(...route);
  document.title = `${route[1] || title} · Leveret`;
  trouble.hidden = true;
  document.body.replaceChildren(navigation(name), h("main", {}, trouble, page.element), outcome);
  void refresh();
}

async function start() {
  try {
    session.user = await get(["whoami"]);
    session.hosts = (await get(["vhosts"], { columns: "name" })).map((/** @type {Named} */ host) => host.name);
  } catch (error) {
    logOut();
    throw /** @type {Error} */ (error).message === "Not_Authorized" ? new Error("Wrong user or password.") : error;
  }
  showPage();
}

function showLogin() {
  logOut();
  page = undefined;
  const login = form("Log in", ({ user, password }) => {
    logIn(user, password);
    return start();
  }, input("User", "user", { required: true, autofocus: true, autocomplete: "username" }),
  input("Password", "password", { type: "password", autocomplete: "current-password" }));
  document.body.replaceChildren(h("main", { class: "login" }, brand(), card("", login)), outcome);
}

addEventListener("outcome", (event) => {
  const { text, failed } = /** @type {CustomEvent<{text?: string, failed: boolean}>} */ (event).detail;
  outcome.textContent = text ?? "";
  outcome.hidden = !text;
  outcome.classList.toggle("failed", failed);
  clearTimeout(outcomeEnd);
  if (!failed) outcomeEnd = setTimeout(() => (outcome.hidden = true), 5000);
  void refresh();
});
addEventListener("hashchange", showPage);
document.addEventListener("visibilitychange", refresh);
hasLogin() ? start().catch(showLogin) : showLogin();
