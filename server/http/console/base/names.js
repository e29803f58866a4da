// A name may hold any bytes. The API gives each that is not UTF-8 as one of U+DC80 to U+DCFF, which no text has alone.
const strayBytes = /([\udc80-\udcff])/u;
const firstSurrogate = 0xdc00;

/** @param {string} text */
export function bytesOf(text) {
  const encoder = new TextEncoder();
  const pieces = text
    .split(strayBytes)
    .map((piece, index) => (index % 2 ? Uint8Array.of(piece.charCodeAt(0) - firstSurrogate) : encoder.encode(piece)));
  const bytes = new Uint8Array(pieces.reduce((sum, piece) => sum + piece.length, 0));
  pieces.reduce((offset, piece) => (bytes.set(piece, offset), offset + piece.length), 0);
  return bytes;
}

/** @param {string} stray */
const hexOf = (stray) => (stray.charCodeAt(0) - firstSurrogate).toString(16).toUpperCase();

/** @param {string} text */
export const percentEncoded = (text) =>
  text
    .split(strayBytes)
    .map((piece, index) => (index % 2 ? `%${hexOf(piece)}` : encodeURIComponent(piece)))
    .join("");

/** @param {string} text */
export function percentDecoded(text) {
  const sequences = /%[cd].%[89ab].|%e.(%[89ab].){2}|%f[0-4](%[89ab].){3}|%[\da-f]{2}/gi;
  return text.replace(sequences, (sequence) => {
    try {
      return decodeURIComponent(sequence);
    } catch {
      return sequence.replace(/%([\da-f]{2})/gi, (_, hex) => String.fromCharCode(firstSurrogate + parseInt(hex, 16)));
    }
  });
}

/** @type {Record<string, string>} */
const escapes = { "\n": "\\n", "\r": "\\r", "\t": "\\t", "\\": "\\\\" };

/** @param {string} character */
function escaped(character) {
  if (strayBytes.test(character)) return `\\x${hexOf(character)}`;
  return escapes[character] ?? `\\u{${character.codePointAt(0)?.toString(16).toUpperCase()}}`;
}

/**
 * Returns a name as it is shown: whatever would be invisible is spelt out, so that no two names look alike by it.
 * @param {string} name
 */
export const visible = (name) =>
  name
    .replace(/[\p{Cc}\p{Cf}\p{Cs}␣]|[^\S ]|\\(?=[nrtux\\])/gu, escaped)
    .replace(/^ +| +$| {2,}/g, (spaces) => "␣".repeat(spaces.length));

/** Returns a regular expression for exactly this text. @param {string} text */
export const literally = (text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

/** @param {string} name */
export const quoted = (name) => `“${visible(name)}”`;

/** @param {string} name */
export const exchangeName = (name) => (name ? visible(name) : "(default)");

/** Names an object in a sentence. @param {string} kind @param {Named} object */
export const inHost = (kind, { vhost, name }) => `${kind} ${quoted(name)} in virtual host ${quoted(vhost)}`;
