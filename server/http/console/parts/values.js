// Changing one last value.
import { FieldError, form, viewButton } from "../base/actions.js";
import { exchangePath, get, hasStatus, request } from "../base/api.js";
import { ask } from "../base/dialog.js";
import { h } from "../base/dom.js";
import { controlOf, textArea } from "../base/inputs.js";
import { note } from "../base/layout.js";
import { inHost, quoted, visible } from "../base/names.js";
import { session } from "../base/session.js";

/** @param {Named} cache @param {string} key */
export const valuePath = (cache, key) => [...exchangePath(cache), "values", key];

/** @param {string} key */
export const keyText = (key) => visible(key) || "(the empty key)";

/** Deletes the key only if it is still at the revision shown. @param {Named} cache @param {LastValue} value */
export async function deleteValue(cache, { key, revision }) {
  const lines = [`From ${inHost("cache", cache)}. Subscribers are told.`];
  if (!(await ask({ title: `Delete the value of ${quoted(key)}?`, lines, yes: "Delete" }))) return undefined;
  await request("DELETE", valuePath(cache, key), { headers: { "If-Match": `"${revision}"` } }).catch((error) => {
    throw hasStatus(error, 412)
      ? new Error(`Not deleted: you saw revision ${revision}, and ${error.reason} now.`)
      : error;
  });
  return `Deleted the value of ${quoted(key)}.`;
}

/** Another user's id would be refused, and CC would change other keys too. @param {LastValue} value */
function keptProperties({ properties, raw_properties }) {
  const { user_id: user = session.user.name, headers: { CC: copies, ...headers } = {} } = properties;
  if (user === session.user.name && copies === undefined) return { raw_properties };
  return { properties: { ...properties, user_id: undefined, headers } };
}

/**
 * A form for the key's value as it is now. It saves only if nobody has changed that since.
 * @param {Named} cache @param {string} key @param {() => void} onend
 */
export async function valueEditor(cache, key, onend) {
  const path = valuePath(cache, key);
  /** @type {LastValue} */
  let value = await get(path, { raw: true });
  const hasCrLf = /\r\n/.test(value.payload) && !/\r(?!\n)|(?<!\r)\n/.test(value.payload);
  // A text area turns every line break into a line feed.
  if (!hasCrLf && /[\r\0]/.test(value.payload)) value = await get(path, { raw: true, encoding: "base64" });
  const { revision, payload_encoding } = value;

  const text = textArea(payload_encoding === "base64" ? "Value, in base64" : "Value", "payload", { rows: 10 });
  controlOf(text).value = value.payload;
  async function save() {
    const typed = controlOf(text).value;
    const payload =
      payload_encoding === "base64" ? typed.replace(/\s/g, "") : typed.replaceAll("\n", hasCrLf ? "\r\n" : "\n");
    const body = { payload, payload_encoding, ...keptProperties(value) };
    const saved = await request("PUT", path, { headers: { "If-Match": `"${revision}"` }, body }).catch((error) => {
      if (!hasStatus(error, 412)) throw error;
      throw new FieldError(
        "payload",
        `Not saved: you are editing revision ${revision}, and ${error.reason} now. Copy your text, and edit again.`,
      );
    });
    onend();
    return `Saved ${quoted(key)} as revision ${saved.revision}.`;
  }
  return h(
    "div",
    {},
    note(`Editing revision ${revision}. Its properties and headers are kept.`),
    form("Save", text, save, viewButton("Cancel", onend)),
  );
}
