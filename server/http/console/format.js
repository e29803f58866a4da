/** @param {number} value */
export const count = (value) => value.toLocaleString("en");

/** @param {number} value @param {string} noun */
export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

/** @param {number} value */
export const brief = (value) => value.toLocaleString("en", { notation: "compact", maximumFractionDigits: 1 });

/** @param {{rate: number}} details */
export const rate = ({ rate: value }) => `${count(value < 100 ? value : Math.round(value))}/s`;

const byteUnits = { B: 1, KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30, TiB: 2 ** 40 };
const timeUnits = { ms: 1, s: 1000, min: 60_000, h: 3_600_000, d: 86_400_000 };

/** @param {number} value @param {Record<string, number>} sizes Of each unit, from the smallest. */
function scaled(value, sizes) {
  const units = Object.entries(sizes);
  const [name, size] = units.findLast(([, least]) => value >= least) ?? units[0];
  return `${(value / size).toLocaleString("en", { maximumFractionDigits: value < 10 * size ? 1 : 0 })} ${name}`;
}

/** @param {number} value */
export const bytes = (value) => scaled(value, byteUnits);

/** @param {number} milliseconds */
export const duration = (milliseconds) => scaled(Math.max(milliseconds, 0), timeUnits);

/** @param {number} time */
export const due = (time) => `in ${duration(time - Date.now())}`;

/** @param {Fields} table */
export const fields = (table) =>
  Object.entries(table)
    .map(([name, value]) => `${name}: ${JSON.stringify(value)}`)
    .join("\n");

/** @param {string} name */
export const exchangeName = (name) => name || "(default)";
