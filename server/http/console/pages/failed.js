// The jobs that are parked or wait for a retry: their groups above, and the jobs of the chosen one below.
import { refreshPage, viewButton } from "../base/actions.js";
import { changeSettings, setting } from "../base/address.js";
import { get, isAskable, queuePath, unlessAbsent } from "../base/api.js";
import { h, showIf, update } from "../base/dom.js";
import { count, counted } from "../base/format.js";
import { searchInput } from "../base/inputs.js";
import { actions, card, heading, hostLine, note, queueLink, toolbar } from "../base/layout.js";
import { visible } from "../base/names.js";
import { pageTurner, readPage } from "../base/paging.js";
import { narrowed } from "../base/session.js";
import { table } from "../base/table.js";
import { messageList, messagesOnPage, shownBytes } from "../parts/messages.js";
import { jobsQuery, jobStateTag, unreadNote } from "../parts/queues.js";
import { chosenColumns, rescueButtons } from "../parts/rescue.js";

const queuesOnPage = 10;
const usualScan = 10_000;
const deepScan = 1_000_000;

/** @typedef {{queue: FailedQueue, group?: JobGroup}} Row A row without a group is of the whole queue. */

/** @param {Row} row */
const settingsOf = ({ queue, group }) => ({
  ...jobsQuery(queue),
  origin: group && (group.origin ?? ""),
  reason: group?.reason,
});

/** @param {Row} row */
const isChosen = (row) => Object.entries(settingsOf(row)).every(([name, value]) => setting(name) === value?.toString());

/** @param {Row} row */
const choose = (row) => changeSettings({ ...settingsOf(row), jobs_page: undefined, deep: undefined });

/** A queue with one group needs no row for the whole. @param {FailedQueue} queue @returns {Row[]} */
function rowsOf(queue) {
  const isUniform = queue.groups.length === 1 && queue.groups[0].jobs === queue.jobs;
  return [...(isUniform ? [] : [{ queue }]), ...queue.groups.map((group) => ({ queue, group }))];
}

/** @param {(row: Row) => void} onchoose @returns {import("../base/table.js").Column<Row>[]} */
const groupColumns = (onchoose) => [
  {
    title: "Queue",
    cell: ({ queue, group }) =>
      group === rowsOf(queue)[0].group && [
        queueLink(queue),
        " ",
        jobStateTag(queue),
        hostLine(queue.vhost),
        queue.scanned < queue.messages &&
          h("small", {}, `the first ${count(queue.scanned)} of ${count(queue.messages)} were read`),
      ],
  },
  { title: "Reason", kind: "wraps", cell: ({ group }) => (group ? visible(group.reason) : "any") },
  {
    title: "Failed in",
    kind: "minor wraps",
    cell: ({ queue, group }) => group && (group.origin ? queueLink({ ...queue, name: group.origin }) : "not recorded"),
  },
  { title: "Jobs", kind: "number", cell: ({ queue, group }) => count((group ?? queue).jobs) },
  {
    title: "",
    kind: "actions",
    cell: (row) => viewButton("Show", () => onchoose(row), { "aria-pressed": String(isChosen(row)) }),
  },
];

/** @param {Queue} queue */
const heldLetters = (queue) =>
  h(
    "p",
    { class: "caution" },
    queueLink(queue),
    ` in virtual host ${visible(queue.vhost)} holds ${counted(queue.messages_dlx, "dead letter")} `,
    "that no queue takes. They go on once its dead-letter route leads somewhere.",
  );

/** The jobs that the address chooses. */
function jobsCard() {
  const [title, pager, bulk, depth] = [h("h2", { tabindex: -1 }), h("span", { class: "pager" }), h("div"), h("div")];
  const list = messageList();
  const element = card("", toolbar(title, pager), bulk, list.element, depth);
  element.hidden = true;
  let latestRequest = 0;

  async function refresh() {
    const thisRequest = ++latestRequest;
    const [vhost, name, origin, reason] = ["host", "queue", "origin", "reason"].map(setting);
    if (vhost === undefined || name === undefined) return showIf(element, false);
    const queue = { vhost, name };
    if (!isAskable(queuePath(queue))) return showIf(element, false);
    const areRetries = setting("retries") === "true";
    const scan = setting("deep") ? deepScan : usualScan;
    const path = [...queuePath(queue), "failed-jobs"];
    const query = { delayed: areRetries, origin, reason, search: setting("search"), scan };
    /** @type {[Paged<PeekedMessage>, Queue] | undefined} */
    const answers = await unlessAbsent(
      Promise.all([
        readPage("jobs_page", (page) => get(path, { ...query, page, page_size: messagesOnPage, truncate: shownBytes })),
        get(queuePath(queue), { columns: "messages_ready,messages_delayed" }),
      ]),
    );
    if (thisRequest !== latestRequest) return;
    showIf(element, answers);
    if (!answers) return;
    const [{ items, filtered_count: found, page_count: pages }, depths] = answers;

    const why =
      reason === undefined
        ? ""
        : ` for “${visible(reason)}”${origin && origin !== name ? ` in ${visible(origin)}` : ""}`;
    update(title, `${counted(found, "job")} in `, queueLink(queue), why, hostLine(vhost));
    update(pager, pageTurner("jobs_page", pages, refreshPage));
    const total = areRetries ? depths.messages_delayed : depths.messages_ready;
    const haveOrigin = items.some(({ failure }) => failure?.origin);
    const all = () => get(path, { ...query, ...chosenColumns });
    const key = JSON.stringify([path, query]);
    update(
      bulk,
      found > 1 &&
        h(
          "div",
          { class: "toolbar", "data-key": key },
          actions(
            rescueButtons(
              queue,
              { areRetries, haveOrigin, suffix: total > scan ? ` these ${count(found)}` : " all" },
              all,
            ),
          ),
        ),
    );
    const peekPath = [...queuePath(queue), areRetries ? "delayed" : "peek"];
    list.show({ peekPath, reach: () => ({ count: scan }), queue, areRetries }, items, "There are none left.");

    function readDeeper() {
      changeSettings({ deep: true });
      refreshPage();
    }
    update(
      depth,
      total > scan &&
        toolbar(
          note(`Only the first ${count(scan)} of ${count(total)} messages were read.`),
          scan < deepScan && viewButton("Read further", readDeeper),
        ),
    );
  }
  return { element, refresh, focus: () => title.focus() };
}

/** @returns {View} */
export function failedJobsPage() {
  const [rows, pager, held] = [h("div", { class: "rows" }), h("span", { class: "pager" }), h("div")];
  const jobs = jobsCard();
  /** @type {Row[]} */
  let shown = [];
  let latestRequest = 0;
  let lastSearch = setting("search");

  function draw() {
    const empty = setting("search") ? "No failed job matches." : "No parked or retrying job was found.";
    update(rows, table(groupColumns(onchoose), shown, settingsOf, { empty }), unreadNote());
  }

  /** @param {Row} row */
  function onchoose(row) {
    choose(row);
    draw();
    jobs.refresh().then(jobs.focus, refreshPage);
  }

  async function refresh() {
    const thisRequest = ++latestRequest;
    const query = { search: setting("search"), sort: "messages", sort_reverse: true, page_size: queuesOnPage };
    /** @type {Paged<FailedQueue>} */
    const list = await readPage("page", (page) => get(narrowed("failed-jobs"), { ...query, page }));
    if (thisRequest !== latestRequest) return;
    shown = list.items.flatMap(rowsOf);
    // Once made, the choice is the user's: other jobs come under the buttons only if a new search leaves it out.
    if (query.search !== lastSearch && !shown.some(isChosen)) changeSettings({ host: undefined, queue: undefined });
    lastSearch = query.search;
    if (setting("queue") === undefined && shown.length > 0) choose(shown[0]);
    draw();
    update(pager, pageTurner("page", list.page_count, refreshPage));
    const heldQuery = {
      problem: "held_dead_letters",
      columns: "vhost,name,messages_dlx",
      page: 1,
      page_size: queuesOnPage,
    };
    /** @type {[Paged<Queue>, void]} */
    const [holding] = await Promise.all([get(narrowed("queues"), heldQuery), jobs.refresh()]);
    update(held, holding.items.map(heldLetters));
  }

  const search = searchInput("Search payloads, reasons and queues", "search", ["page", "jobs_page"], refreshPage);
  return {
    element: h("div", {}, heading("Failed jobs"), held, card("", toolbar(search, pager), rows), jobs.element),
    refresh,
  };
}
