import { jsonText } from "./json.js";
import { visible } from "./names.js";

const [whole, oneDecimal, compact] = [
  { maximumFractionDigits: 0 },
  {},
  { notation: /** @type {const} */ ("compact") },
].map((options) => new Intl.NumberFormat("en", { maximumFractionDigits: 1, ...options }));

/** @param {number | bigint} value */
export const count = (value) => whole.format(value);

/** @param {number} value @param {string} noun @param {string} [plural] */
export const counted = (value, noun, plural = `${noun}s`) => `${count(value)} ${value === 1 ? noun : plural}`;

/** @param {number} value */
export const brief = (value) => compact.format(value);

/** @param {{rate: number}} details */
export const rate = ({ rate: value }) => `${(value < 100 ? oneDecimal : whole).format(value)}/s`;

const byteUnits = { B: 1, KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30, TiB: 2 ** 40 };
const timeUnits = { ms: 1, s: 1000, min: 60_000, h: 3_600_000, d: 86_400_000 };

/** @param {number} value @param {Record<string, number>} sizes Of each unit, from the smallest. */
function scaled(value, sizes) {
  const units = Object.entries(sizes);
  const [name, size] = units.findLast(([, least]) => value >= least) ?? units[0];
  return `${(value < 10 * size ? oneDecimal : whole).format(value / size)} ${name}`;
}

/** @param {number | bigint} value */
export const bytes = (value) => scaled(Number(value), byteUnits);

/** @param {number | bigint} milliseconds */
export const duration = (milliseconds) => scaled(Math.max(Math.round(Number(milliseconds)), 0), timeUnits);

/** @param {number} time */
export const age = (time) => duration(Date.now() - time);

/** @param {number} time */
export const due = (time) => `in ${duration(Number(time) - Date.now())}`;

/** @param {number} time */
export const clockTime = (time) => new Date(time).toLocaleTimeString("en-GB");

/** Swedish writes a date in the order of ISO 8601. @param {number} time */
export const dateAndTime = (time) => new Date(time).toLocaleString("sv");

/** @param {Fields} table */
export const fields = (table) =>
  Object.entries(table)
    .map(([name, value]) => `${visible(name)}: ${jsonText(value)}`)
    .join("\n");

/** @param {string[]} items */
export const listed = (items) => new Intl.ListFormat("en-GB").format(items);
