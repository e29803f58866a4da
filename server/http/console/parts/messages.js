// Lists of messages that are looked at, and stay where they are unless the user acts on them.
import { button, refreshPage, viewButton } from "../base/actions.js";
import { changeSettings, pageSetting } from "../base/address.js";
import { get } from "../base/api.js";
import { display } from "../base/dialog.js";
import { download, h, update } from "../base/dom.js";
import { bytes, count, counted, dateAndTime, due } from "../base/format.js";
import { jsonText } from "../base/json.js";
import { actions, card, note, tag, toolbar } from "../base/layout.js";
import { quoted, visible } from "../base/names.js";
import { pageTurner } from "../base/paging.js";
import { table } from "../base/table.js";
import { envelope, mostShownBytes, payloadBytes, shortPayload, wholePayload } from "./payload.js";
import { rescueButtons } from "./rescue.js";

export const shownBytes = 400;
export const messagesOnPage = 10;

/** @param {unknown} value */
const textOf = (value) => visible(typeof value === "string" ? value : (jsonText(value) ?? ""));

/**
 * @typedef {object} Source Where the messages are.
 * @property {string[]} peekPath
 * @property {() => Query} reach Which messages a peek must look through, to find one of those shown.
 * @property {Named} [queue] Set if messages can be taken out of it.
 * @property {boolean} [areRetries]
 */

/** Anyone may write this header, so nothing in it is taken for granted. @param {Message} message */
function deathsTable(message) {
  const header = message.properties.headers?.["x-death"];
  /** @type {Fields[]} */
  const deaths = Array.isArray(header) ? header.filter((death) => death?.queue) : [];
  /** @type {import("../base/table.js").Column<Fields>[]} */
  const columns = [
    { title: "In queue", cell: (death) => textOf(death.queue) },
    { title: "It was", cell: (death) => textOf(death.reason) },
    { title: "Times", kind: "number", cell: (death) => textOf(death.count) },
    {
      title: "First at",
      kind: "minor number",
      cell: ({ time }) => typeof time === "number" && dateAndTime(time * 1000),
    },
  ];
  return deaths.length > 0 && table(columns, deaths, (death) => deaths.indexOf(death));
}

/** @param {Source} source @param {PeekedMessage} message */
async function openInFull({ peekPath, reach }, { id }) {
  /** @param {Query} query @returns {Promise<PeekedMessage>} */
  async function read(query) {
    const [found] = await get(peekPath, { ...reach(), id, ...query });
    if (!found) throw new Error("The message is no longer there.");
    return found;
  }
  const message = await read({ truncate: mostShownBytes });
  const save = async () => void download(payloadBytes(await read({ encoding: "base64" })), "message");
  const size = message.payload_bytes > mostShownBytes ? `The first ${bytes(mostShownBytes)} of ` : "";
  display(`Message with the key ${quoted(message.routing_key)}`, [
    toolbar(note(size, bytes(message.payload_bytes)), actions(button("Download", save))),
    wholePayload(message),
    deathsTable(message),
    envelope(message),
  ]);
  return undefined;
}

/** @param {PeekedMessage} message @param {Source} source */
function labelsOf({ failure, attempts, due_at: dueAt, expires_at: expiresAt }, { areRetries }) {
  const failed = Math.max(failure?.attempts ?? 0, attempts);
  const place = failure?.origin ? ` · in ${visible(failure.origin)}` : "";
  return [
    failure && !areRetries && tag(`${visible(failure.reason)}${place}`, "warning"),
    failed > 0 && tag(counted(failed, "failed attempt")),
    dueAt !== undefined && tag(`due ${due(dueAt)}`),
    dueAt === undefined && expiresAt !== null && tag(`expires ${due(expiresAt)}`),
  ];
}

/** Shows messages, with buttons for each and for those that the user selects. */
export function messageList() {
  const element = h("div");
  /** @type {Set<string>} */
  let selected = new Set();

  /** @param {Source} source @param {PeekedMessage[]} messages @param {string} empty */
  function show(source, messages, empty) {
    const { queue, areRetries = false } = source;
    const chosen = messages.filter(({ id }) => selected.has(id));
    selected = new Set(chosen.map(({ id }) => id));

    /** @param {string} label @param {PeekedMessage[]} some */
    function selector(label, some) {
      const checked = some.every(({ id }) => selected.has(id));
      function onchange() {
        for (const { id } of some) selected[checked ? "delete" : "add"](id);
        show(source, messages, empty);
      }
      return h("input", { type: "checkbox", "aria-label": label, checked, onchange });
    }

    /** @param {PeekedMessage[]} some @param {string} [suffix] */
    function buttons(some, suffix) {
      const haveOrigin = some.some(({ failure }) => failure?.origin && failure.origin !== queue?.name);
      return queue && some.length > 0 && rescueButtons(queue, { areRetries, haveOrigin, suffix }, () => some);
    }

    /** @param {PeekedMessage} message */
    const article = (message) =>
      h(
        "article",
        { "data-key": JSON.stringify([source.peekPath, message.id]) },
        toolbar(
          queue && selector("Select this message", [message]),
          h("code", {}, visible(message.routing_key)),
          labelsOf(message, source),
          actions(
            button("Open", () => openInFull(source, message)),
            buttons([message]),
          ),
        ),
        h("pre", {}, shortPayload(message, shownBytes)),
        h(
          "details",
          {},
          h(
            "summary",
            {},
            message.failure && !areRetries ? "History, properties and headers" : "Properties and headers",
          ),
          deathsTable(message),
          envelope(message),
        ),
      );

    const all = h(
      "label",
      { class: "all" },
      selector("Select all on this page", messages),
      chosen.length > 0 ? `${count(chosen.length)} selected` : "Select all on this page",
    );
    const articles = () => [...element.querySelectorAll("article")];
    const focused = articles().findIndex((one) => one.contains(document.activeElement));
    update(
      element,
      messages.length === 0
        ? note(empty)
        : [queue && toolbar(all, actions(buttons(chosen, " selected"))), messages.map(article)],
    );
    // If the message that had the focus has gone, the next one gets it.
    if (focused >= 0 && !element.contains(document.activeElement))
      (articles()[focused] ?? articles().at(-1))?.querySelector("button")?.focus({ preventScroll: true });
  }
  return { element, show };
}

/**
 * Pages through the messages that a peek shows.
 * @param {Content} title @param {string} prefix Of its setting in the address.
 * @param {string[]} peekPath @param {Content} [below]
 */
export function peekCard(title, prefix, peekPath, below) {
  const name = `${prefix}page`;
  const [list, pager] = [messageList(), h("span", { class: "pager" })];
  let latestRequest = 0;
  return {
    element: card("", toolbar(h("h2", {}, title), pager), list.element, below),
    /** @param {number} total @param {Pick<Source, "queue" | "areRetries">} kind */
    async show(total, kind) {
      const thisRequest = ++latestRequest;
      const pages = Math.ceil(total / messagesOnPage);
      if (pageSetting(name) > Math.max(pages, 1)) changeSettings({ [name]: pages > 1 ? pages : undefined });
      const offset = (pageSetting(name) - 1) * messagesOnPage;
      const messages = total > 0 ? await get(peekPath, { offset, count: messagesOnPage, truncate: shownBytes }) : [];
      if (thisRequest !== latestRequest) return;
      const reach = () => ({ offset: Math.max(offset - 1000, 0), count: 2000 });
      list.show({ peekPath, reach, ...kind }, messages, "None.");
      function toLast() {
        changeSettings({ [name]: pages });
        refreshPage();
      }
      update(pager, pageTurner(name, pages, refreshPage), pages > 2 && viewButton("Last", toLast));
    },
    /** @param {string} why */
    refuse(why) {
      update(pager);
      update(list.element, note(why));
    },
  };
}
