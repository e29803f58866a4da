// JSON whose numbers keep every digit, as JavaScript's own do not beyond 2^53.

/** A whole number that is too large becomes a BigInt. @param {string} text */
export function parseAnswer(text) {
  if (!/\d{16}/.test(text)) return JSON.parse(text);
  return JSON.parse(text, (_, value, { source = "" } = {}) =>
    /^-?\d+$/.test(source) && !Number.isSafeInteger(value) ? BigInt(source) : value,
  );
}

/** Each number keeps its very text, for jsonText(). So 5.0 stays a floating-point number. @param {string} text */
const parseVerbatim = (text) =>
  JSON.parse(text, (_, value, { source = "" } = {}) => (typeof value === "number" ? JSON.rawJSON(source) : value));

/** Returns undefined unless the text is JSON. @param {string} text @returns {unknown} */
export function parseIfJson(text) {
  try {
    return parseVerbatim(text);
  } catch {
    return undefined;
  }
}

/** @param {unknown} value */
export const jsonText = (value) =>
  JSON.stringify(value, (_, item) => (typeof item === "bigint" ? JSON.rawJSON(String(item)) : item));

/** Changes only the spaces, where parsing would reorder some names and drop repeated ones. @param {string} json */
export function indented(json) {
  const deepest = 40;
  let depth = 0;
  const newLine = () => `\n${"  ".repeat(Math.min(depth, deepest))}`;
  return json.replace(/"(?:[^"\\]|\\.)*"|\[\s*\]|\{\s*\}|[[\]{},:]|\s+/g, (token) => {
    if (token === "[" || token === "{") ++depth;
    if (token === "]" || token === "}") {
      --depth;
      return newLine() + token;
    }
    if (["[", "{", ","].includes(token)) return token + newLine();
    return token === ":" ? ": " : token.trim();
  });
}

/** @param {unknown} value @returns {value is Fields} */
export const isComposite = (value) => typeof value === "object" && value !== null && !JSON.isRawJSON(value);
