// Keeps the page that is shown up to date, and says at the top whenever it is not.
import { brokerTime, checkSeconds, hasStatus, health, request, sentence } from "./api.js";
import { h, update } from "./dom.js";
import { clockTime, duration } from "./format.js";
import { noteHealth } from "./outcome.js";
import { session } from "./session.js";

const refreshMilliseconds = 2000;
// A page waits this many times as long as it kept the broker busy, which holds its share under 2%.
const restFactor = 80;

export const banner = h("div", { class: "banner", role: "alert" });
export const pace = h("p", { class: "pace" });

const state = { outage: "", alarm: "", failure: "", isAbsent: false, isLate: false, freshAt: 0 };
/** @type {View | undefined} */
let page;
let [nextRefresh, nextCheck, latestRefresh, latestCheck] = [0, 0, 0, 0];

function draw() {
  const problem = state.outage || state.failure || (state.isLate ? "The broker is slow to answer." : "");
  const isStale = problem !== "" && !state.isAbsent;
  const since = isStale && state.freshAt > 0 && ` What you see is from ${clockTime(state.freshAt)}.`;
  update(banner, problem && h("p", { "data-key": "problem" }, problem, since), state.alarm && h("p", {}, state.alarm));
  document.body.classList.toggle("stale", isStale && state.freshAt > 0);
  page?.element.classList.toggle("absent", state.isAbsent);
}

export async function refresh() {
  clearTimeout(nextRefresh);
  const thisRefresh = ++latestRefresh;
  if (!page || document.hidden) return;
  const spentBefore = brokerTime.spent;
  const lateness = setTimeout(() => {
    if (thisRefresh !== latestRefresh) return;
    state.isLate = true;
    draw();
  }, checkSeconds * 1000);
  /** @type {unknown} */
  let failure;
  try {
    if (!session.isChangingPassword) await page.refresh?.();
  } catch (error) {
    failure = error;
  }
  clearTimeout(lateness);
  if (thisRefresh !== latestRefresh) return;
  state.isLate = false;
  state.failure = failure instanceof Error ? failure.message : "";
  state.isAbsent = hasStatus(failure, 401, 404);
  if (!failure && !session.isChangingPassword) state.freshAt = Date.now();
  draw();
  const wait = Math.max(refreshMilliseconds, (brokerTime.spent - spentBefore) * restFactor);
  update(
    pace,
    wait > 2 * refreshMilliseconds &&
      `Read at ${clockTime(Date.now())}, and again in ${duration(wait)} to spare the broker.`,
  );
  nextRefresh = setTimeout(refresh, wait);
}

/** @param {string[]} path */
const checkOf = (path) => request("GET", path, { seconds: checkSeconds });

/** Reads who the user is, and which virtual hosts there are. Only a leader knows those, and a login must not wait. */
export async function readSession() {
  const [user, hosts] = await Promise.allSettled([checkOf(["whoami"]), checkOf(["whoami", "vhosts"])]);
  if (user.status === "rejected") throw user.reason;
  session.user = user.value;
  if (hosts.status === "rejected") return /** @type {Error} */ (hosts.reason);
  session.hosts = hosts.value;
  session.knowsHosts = true;
  return undefined;
}

async function readAlarm() {
  try {
    await checkOf(["health", "checks", "alarms"]);
    return "";
  } catch (error) {
    const cause = hasStatus(error, 503) && /^There are alarms in effect: (.*)/.exec(error.reason)?.[1];
    if (!cause) throw error;
    return sentence(`Alarm: ${cause}. Publishers are blocked until it ends`);
  }
}

/** Asks what is cheap to answer, so that an outage shows soon even on a page that is seldom read. */
export async function check() {
  clearTimeout(nextCheck);
  const thisCheck = ++latestCheck;
  if (!page || document.hidden) return;
  const read = session.isChangingPassword
    ? health().then(() => [undefined, state.alarm])
    : Promise.all([readSession(), readAlarm()]);
  const [failure, alarm] = await read.catch((error) => [error, ""]);
  if (thisCheck !== latestCheck) return;
  const hasRecovered = state.outage !== "" && !failure;
  state.outage = hasStatus(failure, "timeout") ? "The broker does not answer." : (failure?.message ?? "");
  state.alarm = alarm;
  if (hasRecovered) void refresh();
  if (!failure && !alarm) noteHealth();
  draw();
  dispatchEvent(new Event("checked"));
  nextCheck = setTimeout(check, refreshMilliseconds);
}

/** Resolves after the first refresh. @param {View | undefined} shown Undefined stops all requests. */
export function watch(shown) {
  const hadPage = page !== undefined;
  page?.close?.();
  page = shown;
  Object.assign(
    state,
    { failure: "", isAbsent: false, isLate: false, freshAt: 0 },
    !hadPage && { outage: "", alarm: "" },
  );
  update(pace);
  draw();
  if (!hadPage || !shown) void check();
  return refresh();
}
