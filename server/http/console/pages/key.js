// One key of a cache: its whole value, and how that has changed.
import { button, refreshPage } from "../base/actions.js";
import { setting } from "../base/address.js";
import { exchangePath, get, unlessAbsent } from "../base/api.js";
import { timeChart } from "../base/charts.js";
import { download, h, showIf, update } from "../base/dom.js";
import { keyFollower } from "../base/events.js";
import { age, bytes, dateAndTime, due } from "../base/format.js";
import { settingSelect } from "../base/inputs.js";
import { actions, card, figures, kindInHost, link, note, objectHeading, tag, toolbar } from "../base/layout.js";
import { visible } from "../base/names.js";
import { table } from "../base/table.js";
import { difference } from "../parts/differences.js";
import { envelope, mostShownBytes, payloadBytes, wholePayload } from "../parts/payload.js";
import { deleteValue, keyText, valueEditor, valuePath } from "../parts/values.js";

const comparedBytes = 8192;
const mostVersions = 100;

/** The value itself if it is a number, or else the numbers at the top of a JSON object. @param {KeyChange} version */
function numbersOf({ payload, payload_encoding: encoding }) {
  if (encoding !== "string") return {};
  if (/^\s*[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?\s*$/i.test(payload)) return { Value: Number(payload) };
  try {
    const entries = payload.trimStart().startsWith("{") ? Object.entries(JSON.parse(payload)) : [];
    return Object.fromEntries(entries.filter(([, value]) => typeof value === "number"));
  } catch {
    return {};
  }
}

/** @param {KeyChange[]} versions */
function linesOf(versions) {
  const kept = versions
    .filter(({ deleted }) => !deleted)
    .map((version) => ({ x: version.updated_at, numbers: numbersOf(version) }));
  const labels = Object.keys(kept.at(-1)?.numbers ?? {}).slice(0, 3);
  return labels.map((label) => ({
    label,
    points: kept.flatMap(({ x, numbers }) => (Object.hasOwn(numbers, label) ? [{ x, y: numbers[label] }] : [])),
  }));
}

/** @param {KeyChange[]} versions The oldest first. */
function historyTable(versions) {
  /** @param {KeyChange} version */
  function change(version) {
    const before = versions[versions.indexOf(version) - 1];
    return version.deleted
      ? tag("deleted", "danger")
      : difference(before?.deleted ? undefined : before, version, comparedBytes);
  }
  /** @type {import("../base/table.js").Column<KeyChange>[]} */
  const columns = [
    { title: "Revision", kind: "narrow", cell: (version) => String(version.revision) },
    { title: "At", kind: "minor narrow", cell: (version) => dateAndTime(version.updated_at) },
    { title: "Change", kind: "code", cell: change },
  ];
  return table(columns, versions.toReversed(), (version) => version.revision);
}

/** @param {string} vhost @param {string} name @param {string} key @returns {View} */
export function keyPage(vhost, name, key) {
  const cache = { vhost, name };
  const path = valuePath(cache, key);
  const [buttons, totals, body, editing, properties, history] = [
    h("span", { class: "actions" }),
    h("dl", { class: "tiles" }),
    h("div"),
    h("div"),
    h("div"),
    h("div"),
  ];
  const chart = timeChart("Over time", false);
  chart.element.hidden = true;
  /** @type {LastValue | undefined} */
  let value;
  /** Those that the broker keeps, and those seen while the page is open. @type {Map<number, KeyChange>} */
  const versions = new Map();
  let [isOutdated, latestRequest] = [true, 0];

  function endEdit() {
    editing.replaceChildren();
    buttons.querySelector("button")?.focus();
  }
  async function edit() {
    editing.replaceChildren(card("Edit", await valueEditor(cache, key, endEdit)));
    editing.querySelector("textarea")?.focus();
    return undefined;
  }
  async function save() {
    download(payloadBytes(await get(path, { encoding: "base64" })), key.toWellFormed() || "value");
    return undefined;
  }

  function drawValue() {
    const shown = value;
    const isCut = value !== undefined && value.payload_bytes > mostShownBytes;
    update(
      buttons,
      value?.may_write && !isCut && button("Edit", edit),
      value && button("Download", save),
      shown?.may_delete && button("Delete", () => deleteValue(cache, shown), "danger"),
    );
    update(
      body,
      isCut && note(`This is the first ${bytes(mostShownBytes)}. Download it for the rest.`),
      value ? wholePayload(value, setting("form") === "stored") : note("The key has no value."),
    );
    update(properties, value && card("Properties and headers", envelope(value)));
  }

  async function read() {
    const thisRequest = ++latestRequest;
    isOutdated = false;
    const [current, kept = []] = await Promise.all([
      unlessAbsent(get(path, { details: true, truncate: mostShownBytes })),
      unlessAbsent(get([...path, "history"], { count: mostVersions, truncate: comparedBytes })),
    ]).catch((error) => {
      isOutdated = true;
      throw error;
    });
    // An absent cache is an error of the page, and an absent key is not.
    if (!current) await get(exchangePath(cache), { columns: "name" });
    if (thisRequest !== latestRequest) return;
    value = current;
    for (const version of kept) versions.set(version.revision, version);
    const all = [...versions.values()].sort((left, right) => left.revision - right.revision);
    for (const { revision } of all.splice(0, all.length - mostVersions)) versions.delete(revision);
    const lines = linesOf(all);
    showIf(chart.element, lines.length > 0);
    if (lines.length > 0) chart.show(lines);
    drawValue();
    update(
      history,
      historyTable(all),
      kept.length === 1 &&
        note(
          "The broker has no earlier value. ",
          "Changes are added while this page is open, and the policy lvc-history keeps them.",
        ),
    );
    drawTotals();
  }

  function drawTotals() {
    update(
      totals,
      value &&
        figures({
          Revision: h("code", {}, String(value.revision)),
          Age: age(value.updated_at),
          Size: bytes(value.payload_bytes),
          Expires: value.expires_at !== null && due(value.expires_at),
        }),
    );
  }

  // The event only says that there is a change, and the next refresh reads it whole.
  const follower = keyFollower(cache, 0, (kind, { revision }) => {
    if (kind === "value" && revision === value?.revision) return;
    if (!isOutdated && (value?.payload_bytes ?? 0) <= comparedBytes) read().catch(refreshPage);
    else isOutdated = true;
  });

  async function refresh() {
    if (isOutdated || !follower.isLive()) await read();
    follower.follow([key]);
    drawTotals();
  }

  const kind = ["Key of ", link(["values", vhost, name], visible(name)), kindInHost("", vhost)];
  const forms = settingSelect(
    "How JSON is shown",
    "form",
    [
      ["", "Formatted"],
      ["stored", "As stored"],
    ],
    drawValue,
  );
  const element = h(
    "div",
    {},
    objectHeading(kind, keyText(key), buttons),
    totals,
    editing,
    card("", toolbar(h("h2", {}, "Value"), actions(forms)), body),
    chart.element,
    card("History", history),
    properties,
  );
  return { element, refresh, close: follower.close };
}
