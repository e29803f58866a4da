// How one value of a key differs from the one before.
import { h } from "../base/dom.js";
import { count } from "../base/format.js";
import { isComposite, jsonText, parseIfJson } from "../base/json.js";
import { tag } from "../base/layout.js";
import { shortPayload } from "./payload.js";

const mostChanges = 20;
const contextLength = 40;
const longestChange = 400;

/** @param {string} text */
const clipped = (text) => (text.length > longestChange ? `${text.slice(0, longestChange)}…` : text);

/** @param {string} before @param {string} after */
const replacement = (before, after) => [before && h("del", {}, clipped(before)), after && h("ins", {}, clipped(after))];

/** @param {unknown} before @param {unknown} after @param {string} path @returns {Content[][]} */
function jsonChanges(before, after, path) {
  if (isComposite(before) && isComposite(after) && Array.isArray(before) === Array.isArray(after)) {
    const [old, fresh] = [before, after].map((value) => new Map(Object.entries(value)));
    const names = new Set([...old.keys(), ...fresh.keys()]);
    return [...names].flatMap((name) => jsonChanges(old.get(name), fresh.get(name), path ? `${path}.${name}` : name));
  }
  const [old, fresh] = [before, after].map((value) => jsonText(value) ?? "");
  return old === fresh ? [] : [[path && `${path}: `, replacement(old, fresh)]];
}

/** Marks all that lies between the first and the last word that differ. @param {string} before @param {string} after */
function textChange(before, after) {
  const [old, fresh] = [before, after].map((text) => text.split(/(\s+|[,;])/));
  const shortest = Math.min(old.length, fresh.length);
  let [start, end] = [0, 0];
  while (start < shortest && old[start] === fresh[start]) ++start;
  while (end < shortest - start && old.at(-1 - end) === fresh.at(-1 - end)) ++end;
  const [lead, trail] = [old.slice(0, start).join(""), old.slice(old.length - end).join("")];
  return [
    lead.length > contextLength ? `…${lead.slice(-contextLength)}` : lead,
    replacement(old.slice(start, old.length - end).join(""), fresh.slice(start, fresh.length - end).join("")),
    trail.length > contextLength ? `${trail.slice(0, contextLength)}…` : trail,
  ];
}

/** @param {Payload | undefined} before @param {Payload} after @param {number} limit What both were truncated to. */
export function difference(before, after, limit) {
  if (before?.payload_encoding !== "string" || after.payload_encoding !== "string")
    return shortPayload({ ...after, payload: after.payload.slice(0, longestChange) }, longestChange);
  if (before.payload === after.payload)
    return tag(after.payload_bytes > limit ? "the start is unchanged" : "unchanged");
  const [old, fresh] = [before, after].map(({ payload }) => parseIfJson(payload));
  const changes = isComposite(old) && isComposite(fresh) ? jsonChanges(old, fresh, "") : [];
  if (changes.length === 0) return textChange(before.payload, after.payload);
  const rest = changes.length - mostChanges;
  return [
    changes.slice(0, mostChanges).map((change) => h("div", {}, change)),
    rest > 0 && tag(`${count(rest)} more changes`),
  ];
}
