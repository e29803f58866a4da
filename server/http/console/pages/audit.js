import { h } from "../base/dom.js";
import { dateAndTime, fields } from "../base/format.js";
import { heading, note, stacked, tag } from "../base/layout.js";
import { visible } from "../base/names.js";
import { pagedTable, searching } from "../base/paging.js";
import { pickedHost } from "../base/session.js";

/** @param {string} event */
function toneOf(event) {
  if (event.endsWith("failure")) return "danger";
  return /deleted|purged|discarded|cleared/.test(event) ? "warning" : "";
}

/** @param {AuditEntry} entry */
const actor = ({ user, from }) => (user === null ? (from === null ? "the broker" : "unknown") : visible(user));

export function auditPage() {
  const list = pagedTable({
    path: ["audit"],
    hint: "Find by event, user, address or name",
    query: (filter) => ({ ...searching(filter), vhost: pickedHost() }),
    identify: (/** @type {AuditEntry} */ entry) => entry.number,
    empty: "Nothing has happened yet.",
    columns: [
      { title: "What", cell: ({ event, time }) => [tag(event, toneOf(event)), h("small", {}, dateAndTime(time))] },
      { title: "Who", kind: "who", cell: (entry) => [actor(entry), h("small", {}, entry.from)] },
      { title: "Details", kind: "code", cell: (entry) => fields(entry.details).replaceAll("\n", ", ") },
    ],
    below: note("The last 1,000 changes and 1,000 logins since this node started. Its log has them all."),
  });
  list.element.classList.add("entries");
  return stacked(heading("Audit trail"), list);
}
