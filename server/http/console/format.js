/** @param {number} value */
export const count = (value) => value.toLocaleString("en");

/** @param {number} value */
export const brief = (value) => value.toLocaleString("en", { notation: "compact", maximumFractionDigits: 1 });

/** @param {{rate: number}} details */
export const rate = ({ rate: value }) => `${count(value < 100 ? value : Math.round(value))}/s`;

/** @param {number} value @param {[string, number][]} units From the smallest. */
function scaled(value, units) {
  const [name, size] = units.findLast(([, least]) => value >= least) ?? units[0];
  return `${(value / size).toLocaleString("en", { maximumFractionDigits: value < 10 * size ? 1 : 0 })} ${name}`;
}

/** @param {number} value */
export const bytes = (value) => scaled(value, ["B", "KiB", "MiB", "GiB", "TiB"].map((name, power) => [name, 1024 ** power]));

/** @param {number} milliseconds */
export const duration = (milliseconds) =>
  scaled(Math.max(milliseconds, 0), [["ms", 1], ["s", 1e3], ["min", 6e4], ["h", 36e5], ["d", 864e5]]);

/** @param {number} time */
export const due = (time) => `in ${duration(time - Date.now())}`;

/** @param {Fields} table */
export const fields = (table) => Object.entries(table).map(([name, value]) => `${name}: ${JSON.stringify(value)}`).join("\n");

/** @param {string} name */
export const exchangeName = (name) => name || "(default)";
