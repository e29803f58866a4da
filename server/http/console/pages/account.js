import { FieldError, form } from "../base/actions.js";
import { authorization, get, login, request } from "../base/api.js";
import { h, update } from "../base/dom.js";
import { input, userHint } from "../base/inputs.js";
import { card, objectHeading, tag } from "../base/layout.js";
import { visible } from "../base/names.js";
import { session } from "../base/session.js";
import { table } from "../base/table.js";

/**
 * The broker takes the new password before it answers, and meanwhile the page's requests must not use the old one.
 * @param {string} password @param {() => Promise<unknown>} change
 */
export async function changeOwnPassword(password, change) {
  session.isChangingPassword = true;
  try {
    await change();
    login.set(session.user.name, password);
  } finally {
    session.isChangingPassword = false;
  }
}

function passwordForm() {
  const { name } = session.user;
  const inputs = [
    userHint(name),
    input("Present password", "present", { type: "password", required: true, autocomplete: "current-password" }),
    input("New password", "password", { type: "password", required: true, autocomplete: "new-password" }),
    input("New password, again", "again", { type: "password", required: true, autocomplete: "new-password" }),
  ];
  const element = form("Change password", inputs, async ({ present, password, again }) => {
    if (authorization(name, present) !== login.get())
      throw new FieldError("present", "This is not your present password.");
    if (again !== password) throw new FieldError("again", "The two new passwords differ.");
    await changeOwnPassword(password, () => request("PUT", ["whoami", "password"], { body: { password } }));
    element.reset();
    return "Your password is changed. Programs that log in as you need the new one at their next connection.";
  });
  return element;
}

/** @returns {View} */
export function accountPage() {
  const rows = h("div");
  const rights = /** @type {const} */ (["configure", "write", "read"]);
  /** @type {import("../base/table.js").Column<Grant>[]} */
  const columns = [
    { title: "Virtual host", cell: (grant) => visible(grant.vhost) },
    ...rights.map((right) => ({
      title: `May ${right}`,
      kind: "code",
      cell: (/** @type {Grant} */ grant) => grant[right] || tag("nothing"),
    })),
  ];
  async function refresh() {
    const grants = (await get(["whoami", "vhosts"])).flatMap((/** @type {OwnHost} */ host) => host.permissions ?? []);
    update(
      rows,
      table(columns, grants, (grant) => grant.vhost),
    );
  }
  const top = objectHeading(
    "Your account",
    visible(session.user.name),
    h(
      "span",
      {},
      session.user.tags.map((name) => tag(name)),
    ),
  );
  return { element: h("div", {}, top, card("Password", passwordForm()), card("Your permissions", rows)), refresh };
}
