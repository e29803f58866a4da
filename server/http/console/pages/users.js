import { button, FieldError, form, goOn } from "../base/actions.js";
import { get, request, unlessAbsent } from "../base/api.js";
import { ask } from "../base/dialog.js";
import { h, update } from "../base/dom.js";
import { counted, listed } from "../base/format.js";
import { checkbox, controlOf, input, userHint } from "../base/inputs.js";
import { card, foldedCard, heading, joined, link, objectHeading, tag } from "../base/layout.js";
import { quoted, visible } from "../base/names.js";
import { pagedTable } from "../base/paging.js";
import { session } from "../base/session.js";
import { closingDeletes } from "../parts/auto_deletion.js";
import { grantCards } from "../parts/grants.js";
import { limitsCard } from "../parts/limits.js";
import { changeOwnPassword } from "./account.js";

const tagMeanings = {
  management: "may use the console in their own virtual hosts",
  policymaker: "may also set policies there",
  monitoring: "may also see every connection, and the broker",
  administrator: "may see and change everything",
  impersonator: "may publish in another user's name",
};

function tagChoices() {
  const boxes = Object.entries(tagMeanings).map(([name, meaning]) => checkbox([h("b", {}, name), ` ${meaning}`], name));
  return { element: h("fieldset", {}, h("legend", {}, "Tags"), boxes), controls: boxes.map(controlOf) };
}

/** Only an administrator gets here, so the last one can only be oneself. @param {string} name */
async function isOnlyAdministrator(name) {
  if (name !== session.user.name) return false;
  /** @type {User[]} */
  const users = await get(["users"], { columns: "name,tags,password_hash" });
  return !users.some((user) => user.name !== name && user.tags.includes("administrator") && user.password_hash);
}

/** @param {string} name */
const lockOutWords = (name) => `${quoted(name)} is the only administrator who can log in. Make another one first.`;

/**
 * The API replaces the whole user, so a password that stays is sent back as its hash.
 * @param {User} user As it is now. @param {string[]} tags @param {string} password Empty to keep the old one.
 */
async function putUser({ name, password_hash, hashing_algorithm }, tags, password) {
  const body = { tags, ...(password ? { password } : { password_hash, hashing_algorithm }) };
  const put = () => request("PUT", ["users", name], { body });
  await (password && name === session.user.name ? changeOwnPassword(password, put) : put());
}

/** Returns false if the user thinks again. @param {User} user @param {string[]} tags */
async function mayRetag({ name, tags: before }, tags) {
  if (name !== session.user.name || !before.includes("administrator") || tags.includes("administrator")) return true;
  if (await isOnlyAdministrator(name)) throw new FieldError("administrator", lockOutWords(name));
  const lines = ["You will no longer see these pages, and only another administrator can give it back."];
  return (await ask({ title: "Give up your administrator tag?", lines, yes: "Give it up" })) !== undefined;
}

/** @param {string[]} tags */
const tagWords = (tags) => (tags.length > 0 ? listed(tags) : "none");

function addForm() {
  const choices = tagChoices();
  const inputs = [
    input("Name", "name", { required: true, autocomplete: "username" }),
    input("Password", "password", { type: "password", autocomplete: "new-password" }),
    choices.element,
  ];
  const element = form("Add user", inputs, async ({ name, password }) => {
    if (name !== name.trim()) throw new FieldError("name", "The name begins or ends with a space.");
    const tags = choices.controls.filter((control) => control.checked).map((control) => control.name);
    if (name.includes(":") && tags.some((one) => one !== "impersonator"))
      throw new FieldError(
        "name",
        "A name with a colon cannot log in here or to the API, so it has no use for these tags.",
      );
    /** @type {User | undefined} */
    const old = await unlessAbsent(get(["users", name]));
    if (old) {
      const lines = [
        `Their tags change from ${tagWords(old.tags)} to ${tagWords(tags)}.`,
        password ? "Their password is replaced, and the old one stops working." : "Their password stays.",
      ];
      if (
        !(await mayRetag(old, tags)) ||
        !(await ask({ title: `The user ${quoted(name)} exists. Change them?`, lines, yes: "Change user" }))
      )
        return undefined;
    } else if (!password) {
      const lines = ["They can then log in only with a certificate."];
      if (!(await ask({ title: `Add ${quoted(name)} without a password?`, lines, yes: "Add user", isHarmless: true })))
        return undefined;
    }
    await putUser(old ?? { name, tags }, tags, password);
    element.reset();
    if (old) return `Changed user ${quoted(name)}.`;
    goOn(["users", name]);
    return `Added user ${quoted(name)}. They need permissions in a virtual host before they can connect.`;
  });
  return element;
}

/** @param {User} user */
const userTags = ({ tags, password_hash: hash }) => [
  tags.map((name) => (Object.hasOwn(tagMeanings, name) ? tag(name) : tag(`${visible(name)} (no effect)`, "warning"))),
  !hash && tag("no password", "warning"),
];

export function usersPage() {
  const list = pagedTable({
    path: ["users"],
    hint: "Filter by name",
    identify: (/** @type {User} */ user) => user.name,
    empty: "There are no users.",
    columns: [
      { title: "Name", sort: "name", cell: ({ name }) => link(["users", name], visible(name)) },
      { title: "Tags", cell: userTags },
    ],
  });
  return joined([heading("Users"), list.element, foldedCard("Add a user", addForm())], [list]);
}

/** @param {string} name */
async function remove(name) {
  if (await isOnlyAdministrator(name)) throw new Error(lockOutWords(name));
  const { filtered_count: open } = await get(["connections"], { user: name, page: 1, page_size: 1 });
  const lines = [
    `This removes their permissions, and closes ${counted(open, "connection")}.`,
    open > 0 && closingDeletes,
    name === session.user.name && "That is you, and you will be logged out.",
  ];
  if (!(await ask({ title: `Delete user ${quoted(name)}?`, lines, yes: "Delete" }))) return undefined;
  await request("DELETE", ["users", name]);
  goOn(["users"]);
  return `Deleted user ${quoted(name)}.`;
}

/** Saves only the tags that the user has touched, over those that there are by then. @param {string} name */
function accountForm(name) {
  const choices = tagChoices();
  /** @type {Map<string, boolean>} */
  const touched = new Map();
  for (const control of choices.controls)
    control.addEventListener("change", () => touched.set(control.name, control.checked));
  const password = input("New password", "password", {
    type: "password",
    autocomplete: "new-password",
    placeholder: "unchanged",
  });
  const element = form("Save user", [choices.element, userHint(name), password], async (values) => {
    /** @type {User} */
    const user = await get(["users", name]);
    const tags = [...new Set([...user.tags, ...touched.keys()])].filter((one) => touched.get(one) ?? true);
    if (!(await mayRetag(user, tags))) return undefined;
    await putUser(user, tags, values.password);
    touched.clear();
    controlOf(password).value = "";
    const secret = values.password ? "changed" : "unchanged";
    return `Saved user ${quoted(name)}. Tags: ${tagWords(tags)}. The password is ${secret}.`;
  });
  /** @param {User} user */
  function show({ tags }) {
    for (const control of choices.controls) control.checked = touched.get(control.name) ?? tags.includes(control.name);
  }
  return { element, show };
}

/** @param {string} name @returns {View} */
export function userPage(name) {
  const labels = h("span");
  const account = accountForm(name);
  const limits = limitsCard("user", name, ["max-connections", "max-channels"]);
  const grants = grantCards(name);
  async function refresh() {
    /** @type {User} */
    const user = await get(["users", name]);
    update(labels, userTags(user));
    account.show(user);
    await limits.show();
  }
  const buttons = h(
    "span",
    { class: "actions" },
    link(["connections"], "Their connections", { user: name }),
    button("Delete", () => remove(name), "danger"),
  );
  const content = [
    objectHeading("User", visible(name), labels, buttons),
    grants.map((view) => view.element),
    card("Tags and password", account.element),
    limits.element,
  ];
  return joined(content, [{ element: labels, refresh }, ...grants]);
}
