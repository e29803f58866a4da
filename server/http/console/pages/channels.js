import { heading, stacked } from "../base/layout.js";
import { pagedTable, searching } from "../base/paging.js";
import { narrowed, underHost } from "../base/session.js";
import { channelColumns, consumerColumns, consumerIdentity } from "../parts/clients.js";

export function channelsPage() {
  const list = pagedTable({
    path: underHost("channels"),
    hint: "Find by client, user or address",
    query: searching,
    columns: channelColumns,
    identify: (channel) => channel.name,
    empty: "No channel is open.",
  });
  return stacked(heading("Channels"), list);
}

export function consumersPage() {
  const list = pagedTable({
    path: narrowed("consumers"),
    hint: "Find by queue, client, user or tag",
    query: searching,
    columns: consumerColumns,
    identify: consumerIdentity,
    empty: "Nothing is being consumed.",
  });
  return stacked(heading("Consumers"), list);
}
