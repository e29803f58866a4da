import { logIn, request, session } from "./api.js";
import { h, heading, joined, tag } from "./dom.js";
import { editorCard } from "./editor.js";
import { button, hostSelect, input } from "./forms.js";
import { pagedTable } from "./table.js";

/** @typedef {(keys: import("./forms.js").Values) => Content} EditButton */

const everything = { configure: ".*", write: ".*", read: ".*" };

/** @param {EditButton} editButton @returns {import("./table.js").Column<User>[]} */
const userColumns = (editButton) => [
  { title: "Name", cell: (user) => user.name },
  { title: "Tags", cell: (user) => user.tags.map((name) => tag(name)) },
  {
    title: "",
    kind: "actions",
    cell: ({ name }) => [
      editButton({ name }),
      button("Delete", () => request("DELETE", ["users", name]), `Delete user ${name}?`),
    ],
  },
];

/** @param {Permission} permission */
const revoke = ({ vhost, user }) =>
  button("Revoke", () => request("DELETE", ["permissions", vhost, user]), `Shut ${user} out of virtual host ${vhost}?`);

/** @param {EditButton} editButton @returns {import("./table.js").Column<Permission>[]} */
const permissionColumns = (editButton) => [
  { title: "User", cell: (permission) => permission.user },
  { title: "Virtual host", cell: (permission) => permission.vhost },
  { title: "Configure", kind: "code", cell: (permission) => permission.configure },
  { title: "Write", kind: "code", cell: (permission) => permission.write },
  { title: "Read", kind: "code", cell: (permission) => permission.read },
  {
    title: "",
    kind: "actions",
    cell: (permission) => [editButton({ user: permission.user, vhost: permission.vhost }), revoke(permission)],
  },
];

const userEditor = () =>
  editorCard({
    title: "Add or change a user",
    label: "Save user",
    keys: [input("Name", "name", { required: true })],
    inputs: [
      input("New password", "password", { type: "password", autocomplete: "new-password" }),
      input("Tags", "tags", { placeholder: "monitoring, policymaker" }),
    ],
    path: ({ name }) => ["users", name],
    show: (/** @type {User} */ user) => ({ tags: user.tags.join(", ") }),
    async save({ name }, { password, tags }, current) {
      // The API replaces the whole user, so a password that stays is sent back as its hash.
      const { password_hash, hashing_algorithm } = current ?? {};
      const secret = password ? { password } : { password_hash, hashing_algorithm };
      await request("PUT", ["users", name], { body: { ...secret, tags: tags ?? current?.tags ?? [] } });
      if (password && name === session.user.name) logIn(name, password);
      return password || password_hash ? `User ${name} is saved.` : `User ${name} is saved, without a password.`;
    },
  });

/** @param {typeof everything} permission */
const patterns = ({ configure, write, read }) => ({ configure, write, read });

const permissionsEditor = () =>
  editorCard({
    title: "Grant or change permissions",
    label: "Set permissions",
    keys: [input("User", "user", { required: true }), hostSelect()],
    inputs: [
      input("Configure", "configure", { value: everything.configure }),
      input("Write", "write", { value: everything.write }),
      input("Read", "read", { value: everything.read }),
    ],
    path: ({ user, vhost }) => ["permissions", vhost, user],
    show: patterns,
    async save({ user, vhost }, changes, current) {
      await request("PUT", ["permissions", vhost, user], { body: { ...patterns(current ?? everything), ...changes } });
      return `The permissions of ${user} are set.`;
    },
  });

/** @returns {View} */
export function usersPage() {
  const [userForm, permissionsForm] = [userEditor(), permissionsEditor()];
  const users = pagedTable(["users"], userColumns(userForm.editButton), (user) => user.name);
  const permissions = pagedTable(
    ["permissions"],
    permissionColumns(permissionsForm.editButton),
    ({ vhost, user }) => [vhost, user],
    { hint: "Filter by user" },
  );
  const element = h(
    "div",
    {},
    heading("Users"),
    users.element,
    userForm.element,
    heading("Permissions"),
    permissions.element,
    permissionsForm.element,
  );
  return joined(element, [users, permissions]);
}
