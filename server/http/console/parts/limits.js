import { FieldError, form } from "../base/actions.js";
import { get, request } from "../base/api.js";
import { ask } from "../base/dialog.js";
import { h, update } from "../base/dom.js";
import { bytes, count } from "../base/format.js";
import { input, select } from "../base/inputs.js";
import { card, tag } from "../base/layout.js";
import { quoted } from "../base/names.js";
import { isAdministrator } from "../base/session.js";
import { table } from "../base/table.js";

/** @type {Record<string, string>} */
const limitTitles = {
  "max-connections": "Connections",
  "max-channels": "Channels",
  "max-queues": "Queues",
  "max-stored-bytes": "Stored bytes",
  "max-cached-keys": "Cached keys",
};

/** @param {string} limit @param {number | bigint} value */
const amount = (limit, value) => (limit.endsWith("bytes") ? bytes(value) : count(value));

/**
 * Shows how much is in use beside its limit, if there is one.
 * @param {string} limit @param {number} used @param {number} [most]
 */
export function usage(limit, used, most = -1) {
  return most < 0
    ? amount(limit, used)
    : [used >= most && tag("at its limit", "danger"), `${amount(limit, used)} of ${amount(limit, most)}`];
}

/** @param {string} limit @param {string} text @returns {bigint | undefined} Undefined for no limit. */
function readLimit(limit, text) {
  if (text.trim() === "") return undefined;
  const [, digits, unit = "", binary] = /^\s*(\d+|\d{1,3}(?:,\d{3})+)\s*(?:([kmgt])(i)?)?b?\s*$/i.exec(text) ?? [];
  if (!digits) throw new FieldError("value", "Write a whole number, such as 500 or 10 GiB, or nothing for no limit.");
  if (!limit.endsWith("bytes") && /[ib]/i.test(text))
    throw new FieldError("value", "This limit is a number, not a size.");
  return BigInt(digits.replaceAll(",", "")) * (binary ? 1024n : 1000n) ** BigInt(" kmgt".indexOf(unit.toLowerCase()));
}

/** @param {"vhost" | "user"} kind @param {string} owner @param {string[]} limits */
export function limitsCard(kind, owner, limits) {
  const path = [`${kind}-limits`, owner];
  const rows = h("div");
  const inputs = [
    select(
      "Limit",
      "limit",
      limits.map((limit) => [limit, limitTitles[limit]]),
    ),
    input("At most", "value", { placeholder: "no limit" }),
  ];
  const set = form("Set limit", inputs, async ({ limit, value: text }) => {
    const value = readLimit(limit, text);
    const title = `Lift the limit on ${limitTitles[limit].toLowerCase()} of ${quoted(owner)}?`;
    if (value === undefined && !(await ask({ title, lines: [], yes: "Lift it" }))) return undefined;
    await (value === undefined
      ? request("DELETE", [...path, limit])
      : request("PUT", [...path, limit], { body: { value } }));
    const most = value === undefined ? "no limit" : `at most ${amount(limit, value)}`;
    return `${limitTitles[limit]} of ${quoted(owner)}: ${most}.`;
  });
  return {
    element: card("Limits", rows, isAdministrator() && set),
    /** @param {Record<string, number>} [used] */
    async show(used) {
      /** @type {Record<string, number | undefined>} */
      const most = (await get(path))[0]?.value ?? {};
      /** @type {import("../base/table.js").Column<string>[]} */
      const columns = [
        { title: "Of", cell: (limit) => limitTitles[limit] },
        {
          title: "At most",
          kind: "number",
          cell: (limit) => ((most[limit] ?? -1) < 0 ? "no limit" : amount(limit, most[limit] ?? 0)),
        },
      ];
      if (used) columns.push({ title: "In use", kind: "number", cell: (limit) => amount(limit, used[limit]) });
      update(
        rows,
        table(columns, limits, (limit) => limit),
      );
    },
  };
}
