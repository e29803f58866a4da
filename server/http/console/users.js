import { request } from "./api.js";
import { foldedCard, h, heading, joined, tag } from "./dom.js";
import { button, form, hostSelect, input } from "./forms.js";
import { pagedTable } from "./table.js";

/** @type {import("./table.js").Column<User>[]} */
const userColumns = [
  { title: "Name", cell: (user) => user.name },
  { title: "Tags", cell: (user) => user.tags.map((name) => tag(name)) },
  {
    title: "",
    kind: "actions",
    cell: ({ name }) => button("Delete", () => request("DELETE", ["users", name]), `Delete user ${name}?`),
  },
];

/** @param {Permission} permission */
const revoke = ({ vhost, user }) =>
  button("Revoke", () => request("DELETE", ["permissions", vhost, user]), `Shut ${user} out of virtual host ${vhost}?`);

/** @type {import("./table.js").Column<Permission>[]} */
const permissionColumns = [
  { title: "User", cell: (permission) => permission.user },
  { title: "Virtual host", cell: (permission) => permission.vhost },
  { title: "Configure", kind: "code", cell: (permission) => permission.configure },
  { title: "Write", kind: "code", cell: (permission) => permission.write },
  { title: "Read", kind: "code", cell: (permission) => permission.read },
  { title: "", kind: "actions", cell: revoke },
];

function userForm() {
  const inputs = [
    input("Name", "name", { required: true }),
    input("Password", "password", { type: "password", required: true, autocomplete: "new-password" }),
    input("Tags", "tags", { placeholder: "monitoring, policymaker" }),
  ];
  const element = form("Save user", inputs, async ({ name, password, tags }) => {
    await request("PUT", ["users", name], { body: { password, tags } });
    element.reset();
    return `User ${name} is saved.`;
  });
  return element;
}

function permissionsForm() {
  const rights = ["Configure", "Write", "Read"].map((right) => input(right, right.toLowerCase(), { value: ".*" }));
  const inputs = [input("User", "user", { required: true }), hostSelect(), rights];
  return form("Set permissions", inputs, async ({ user, vhost, ...patterns }) => {
    await request("PUT", ["permissions", vhost, user], { body: patterns });
    return `The permissions of ${user} are set.`;
  });
}

/** @returns {View} */
export function usersPage() {
  const users = pagedTable(["users"], userColumns, (user) => user.name);
  const permissions = pagedTable(["permissions"], permissionColumns, ({ vhost, user }) => [vhost, user], {
    hint: "Filter by user",
  });
  const element = h(
    "div",
    {},
    heading("Users"),
    users.element,
    foldedCard("Add or change a user", userForm()),
    heading("Permissions"),
    permissions.element,
    foldedCard("Grant or change permissions", permissionsForm()),
  );
  return joined(element, [users, permissions]);
}
