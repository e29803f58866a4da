import { button, FieldError, form } from "../base/actions.js";
import { get, hasStatus, request, requestText } from "../base/api.js";
import { ask } from "../base/dialog.js";
import { download, h, update } from "../base/dom.js";
import { count, counted, listed } from "../base/format.js";
import { controlOf, input } from "../base/inputs.js";
import { card, heading, note, stacked } from "../base/layout.js";
import { quoted } from "../base/names.js";
import { narrowed, pickedHost, session } from "../base/session.js";

const longSeconds = 300;
const hostSections = ["policies", "parameters", "exchanges", "queues", "bindings"];
const allSections = ["vhosts", "users", "permissions", "topic_permissions", "global_parameters", ...hostSections];

/**
 * Throws if no administrator would be left. Otherwise gives a warning of the users that the file replaces.
 * @param {{name: string, tags?: string | string[]}[]} imported
 */
async function checkUsers(imported) {
  /** @type {User[]} */
  const present = await get(["users"], { columns: "name,tags" });
  const after = new Map([...present, ...imported].map(({ name, tags = [] }) => [name, String(tags).split(",")]));
  if (![...after.values()].some((tags) => tags.some((tag) => tag.trim() === "administrator")))
    throw new FieldError("file", "It would leave no administrator, so it cannot be imported here.");
  const names = new Set(imported.map(({ name }) => name));
  const replaced = present.filter(({ name }) => names.has(name));
  const own = names.has(session.user.name) ? " One of them is you." : "";
  return replaced.length > 0 ? [`It replaces the password and tags of ${counted(replaced.length, "user")}.${own}`] : [];
}

/** @param {Record<string, unknown[]>} document One that the broker has accepted. @param {string[]} sections */
function contentsOf(document, sections) {
  const present = sections.filter((name) => document[name]?.length > 0);
  return listed(present.map((name) => `${name.replace("_", " ")} (${count(document[name].length)})`)) || "nothing";
}

/** @param {string[]} path @param {string} scope @param {string[]} sections */
function importCard(path, scope, sections) {
  const chooser = input("A file of definitions, in JSON", "file", {
    type: "file",
    required: true,
    accept: ".json,application/json",
  });
  const findings = h("div", { class: "findings", "aria-live": "polite" });
  chooser.addEventListener("change", () => update(findings));

  /** @param {Blob} body @param {Query} query @returns {Promise<string[]>} */
  const send = async (body, query) =>
    (await request("POST", path, { query, body, seconds: longSeconds, onlyReads: "dry_run" in query })).warnings;

  /** @param {string[]} warnings */
  const warningList = (warnings) =>
    warnings.length > 0 &&
    h(
      "ul",
      {},
      warnings.map((warning) => h("li", {}, warning)),
    );

  /** @param {Blob} file @param {string} name @param {string} contents @param {string[]} cautions */
  async function importFile(file, name, contents, cautions) {
    const lines = [
      `It has ${contents}.`,
      "What has the same name is replaced. No object is deleted, but a policy's limits apply to what is held now.",
    ];
    if (!(await ask({ title: `Import ${quoted(name)} into ${scope}?`, lines, warnings: cautions, yes: "Import" })))
      return undefined;
    const warnings = await send(file, { warnings: true });
    update(findings, warningList(warnings));
    return `Imported ${quoted(name)} into ${scope}, with ${counted(warnings.length, "warning")}.`;
  }

  const check = form("Check", chooser, async () => {
    const [chosen] = controlOf(chooser).files ?? [];
    // A copy, so that what is imported is what was checked.
    const file = new Blob([await chosen.arrayBuffer()]);
    update(findings);
    const warnings = await send(file, { dry_run: true }).catch((error) => {
      throw hasStatus(error, 400, 413) ? new FieldError("file", `It cannot be imported.\n${error.reason}`) : error;
    });
    const document = JSON.parse(await file.text());
    const contents = contentsOf(document, sections);
    const cautions = sections.includes("users") ? await checkUsers(document.users ?? []) : [];
    update(
      findings,
      h(
        "p",
        {},
        `It can be imported, with ${counted(warnings.length, "warning")}. `,
        `It has ${contents}. Nothing has been changed yet.`,
      ),
      warningList(warnings),
      button("Import", () => importFile(file, chosen.name, contents, cautions), "primary"),
    );
    return undefined;
  });
  const where =
    pickedHost() === undefined
      ? ""
      : " Every entry goes there, whichever virtual host it names, and users and permissions are left out.";
  return card("Import", note(`Into ${scope}.${where} A dry run comes first.`), check, findings);
}

export function definitionsPage() {
  const [path, host] = [narrowed("definitions"), pickedHost()];
  const scope = host === undefined ? "the whole broker" : `virtual host ${quoted(host)}`;
  async function exportAll() {
    const text = await requestText("GET", path, { query: { escape_bytes: false }, seconds: longSeconds });
    download(text, "definitions.json");
    return `Exported the definitions of ${scope}.`;
  }
  const contents =
    host === undefined
      ? "users with their password hashes, permissions, policies and topology"
      : "policies and topology";
  return stacked([
    heading("Definitions"),
    card(
      "Export",
      note(`The ${contents} of ${scope}, in RabbitMQ's format. Messages and last values are not included.`),
      button("Export", exportAll, "primary"),
    ),
    importCard(path, scope, host === undefined ? allSections : hostSections),
  ]);
}
