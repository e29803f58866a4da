// Logging in, going between pages, and keeping the one that is shown up to date.
import {
  get,
  hasLogin,
  isAbsent,
  isAdministrator,
  isClusterNode,
  isWrongLogin,
  lacksLeader,
  logIn,
  logOut,
  session,
} from "./api.js";
import { destroyCharts } from "./charts.js";
import { connectionsPage } from "./connections.js";
import { card, h, href } from "./dom.js";
import { exchangePage, exchangesPage } from "./exchanges.js";
import { form, input, report } from "./forms.js";
import { overviewPage } from "./overview.js";
import { queuePage, queuesPage } from "./queues.js";
import { topologyPage } from "./topology.js";
import { usersPage } from "./users.js";
import { cachesPage, valuesPage } from "./values.js";

const refreshMilliseconds = 2000;
const outcomeMilliseconds = 5000;
const absence = "This does not exist.";

/**
 * @typedef {object} Section
 * @property {string} title
 * @property {(...route: string[]) => View} list
 * @property {(vhost: string, name: string) => View} [one]
 */

/** @type {Record<string, Section>} */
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
const outcome = h("p", { class: "outcome", role: "status", hidden: true });
const hideOutcome = () => (outcome.hidden = true);
const brand = () => h("a", { class: "brand", href: "#/" }, h("img", { src: "console/icon.svg", alt: "" }), "Leveret");

/** @type {View | undefined} */
let page;
let nextRefresh = 0;
let outcomeEnd = 0;
let areHostsMissing = false;

/** Only a leader can list the virtual hosts, and a login must not wait for one. */
async function readHosts() {
  try {
    session.hosts = (await get(["vhosts"], { columns: "name" })).map((/** @type {Named} */ host) => host.name);
    areHostsMissing = false;
  } catch (error) {
    if (!lacksLeader(error)) throw error;
    session.hosts = [];
    areHostsMissing = true;
  }
}

/** A page that was made without the virtual hosts is made again once they are known. */
async function recoverHosts() {
  if (!areHostsMissing) return;
  await readHosts();
  if (!areHostsMissing) showPage();
}

async function refresh() {
  const refreshed = page;
  let problem = "";
  try {
    if (refreshed && !document.hidden)
      await Promise.all([refreshed.refresh?.(), get(["health", "checks", "alarms"]), recoverHosts()]);
  } catch (error) {
    if (refreshed === page && isWrongLogin(error)) {
      showLogin();
      report("Your login is no longer valid.", true);
    }
    problem = isAbsent(error) ? absence : /** @type {Error} */ (error).message;
  }
  if (refreshed !== page) return;
  trouble.textContent = problem;
  trouble.hidden = !problem;
  page?.element.classList.toggle("absent", problem === absence);
  clearTimeout(nextRefresh);
  nextRefresh = setTimeout(refresh, refreshMilliseconds);
}

/** @param {string} current */
function navigation(current) {
  const shown = Object.entries(sections).filter(([name]) => name !== "users" || isAdministrator());
  const links = shown.map(([name, { title }]) =>
    h("a", { href: href([name]), "aria-current": name === current && "page" }, title),
  );
  const account = h("span", { class: "account" }, session.user.name, h("button", { onclick: showLogin }, "Log out"));
  return h("header", {}, brand(), h("nav", {}, links), account);
}

function currentRoute() {
  try {
    return location.hash.slice("#/".length).split("/").map(decodeURIComponent);
  } catch {
    return [];
  }
}

function showPage() {
  if (!hasLogin()) return;
  const [asked, ...route] = currentRoute();
  const name = Object.hasOwn(sections, asked) ? asked : "overview";
  const { title, list, one } = sections[name];
  destroyCharts();
  page = one && route.length === 2 ? one(route[0], route[1]) : list(...route);
  document.title = `${route[1] || title} · Leveret`;
  trouble.hidden = true;
  if (outcome.classList.contains("failed")) hideOutcome();
  document.body.replaceChildren(navigation(name), h("main", {}, trouble, page.element), outcome);
  void refresh();
}

async function start() {
  try {
    [session.user, session.isClustered] = await Promise.all([get(["whoami"]), isClusterNode()]);
    await readHosts();
  } catch (error) {
    logOut();
    throw isWrongLogin(error) ? new Error("Wrong user or password.") : error;
  }
  showPage();
}

function showLogin() {
  logOut();
  page = undefined;
  destroyCharts();
  const inputs = [
    input("User", "user", { required: true, autofocus: true, autocomplete: "username" }),
    input("Password", "password", { type: "password", autocomplete: "current-password" }),
  ];
  const login = form("Log in", inputs, ({ user, password }) => {
    logIn(user, password);
    return start();
  });
  document.title = "Leveret";
  document.body.replaceChildren(h("main", { class: "login" }, brand(), card("", login)), outcome);
}

addEventListener("outcome", (event) => {
  const { text, failed } = /** @type {CustomEvent<{text: string, failed: boolean}>} */ (event).detail;
  outcome.textContent = text;
  outcome.hidden = !text;
  outcome.classList.toggle("failed", failed);
  clearTimeout(outcomeEnd);
  if (!failed) outcomeEnd = setTimeout(hideOutcome, outcomeMilliseconds);
});
outcome.addEventListener("click", hideOutcome);
addEventListener("stale", refresh);
addEventListener("hashchange", showPage);
document.addEventListener("visibilitychange", refresh);
if (hasLogin()) start().catch(showLogin);
else showLogin();
