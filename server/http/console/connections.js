import { request } from "./api.js";
import { h, heading, joined, tag } from "./dom.js";
import { bytes, count, duration } from "./format.js";
import { button } from "./forms.js";
import { pagedTable } from "./table.js";

/** @param {Connection} connection */
function client({ user_provided_name: given, client_properties: { product, version } }) {
  return given ?? [product, version].filter((part) => typeof part === "string").join(" ");
}

/** @type {import("./table.js").Column<Connection>[]} */
const columns = [
  { title: "Client", sort: "name", cell: (connection) => [client(connection), h("small", {}, connection.name)] },
  { title: "User", sort: "user", cell: (connection) => connection.user },
  { title: "Virtual host", kind: "minor", sort: "vhost", cell: (connection) => connection.vhost },
  {
    title: "State",
    kind: "minor",
    sort: "state",
    cell: ({ state, ssl }) => [tag(state, state === "running" ? "good" : "warning"), ssl && tag("TLS")],
  },
  { title: "Channels", kind: "minor number", sort: "channels", cell: (connection) => count(connection.channels) },
  {
    title: "In",
    kind: "minor number",
    sort: "recv_oct_details.rate",
    cell: (connection) => `${bytes(connection.recv_oct_details.rate)}/s`,
  },
  {
    title: "Out",
    kind: "minor number",
    sort: "send_oct_details.rate",
    cell: (connection) => `${bytes(connection.send_oct_details.rate)}/s`,
  },
  { title: "Open for", kind: "minor number", cell: (connection) => duration(Date.now() - connection.connected_at) },
  {
    title: "",
    kind: "actions",
    cell: ({ name }) => button("Close", () => request("DELETE", ["connections", name]), `Close ${name}?`),
  },
];

/** @returns {View} */
export function connectionsPage() {
  const list = pagedTable(["connections"], columns, (connection) => connection.name, { hint: "Filter by address" });
  return joined(h("div", {}, heading("Connections"), list.element), [list]);
}
