import { FieldError, form } from "../base/actions.js";
import { hasStatus, request } from "../base/api.js";
import { h } from "../base/dom.js";
import { bytes, dateAndTime } from "../base/format.js";
import { input } from "../base/inputs.js";
import { card, heading, joined, note } from "../base/layout.js";
import { visible } from "../base/names.js";
import { pagedTable } from "../base/paging.js";

export function backupsPage() {
  const list = pagedTable({
    title: "In the backup folder",
    path: ["backups"],
    sort: "-modified_at",
    identify: (/** @type {Backup} */ backup) => backup.name,
    empty: "There are no backups.",
    columns: [
      { title: "Name", sort: "name", cell: (backup) => [visible(backup.name), h("small", {}, visible(backup.path))] },
      { title: "Made", kind: "number", sort: "modified_at", cell: (backup) => dateAndTime(backup.modified_at) },
      { title: "Size", kind: "minor number", sort: "bytes", cell: (backup) => bytes(backup.bytes) },
    ],
  });
  const name = input("Name", "path", { required: true, value: dateAndTime(Date.now()).replace(/[ :]/g, "-") });
  const make = form("Back up now", name, async (body) => {
    const { path } = await request("POST", ["backups"], { body, seconds: 3600 }).catch((error) => {
      throw hasStatus(error, 400) ? new FieldError("path", error.message) : error;
    });
    return `The backup is whole, in ${visible(path)}.`;
  });
  const help = note(
    "A backup has every virtual host's messages and definitions, and is made on the broker's machine while it runs. ",
    "To restore one, start a broker with a copy of it as --data-dir.",
  );
  return joined([heading("Backups"), card("Make a backup", help, make), list.element], [list]);
}
