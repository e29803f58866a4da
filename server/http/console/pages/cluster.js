import { button } from "../base/actions.js";
import { get, request } from "../base/api.js";
import { ask } from "../base/dialog.js";
import { h, update } from "../base/dom.js";
import { bytes, count } from "../base/format.js";
import { card, figures, heading, link, stacked, tag } from "../base/layout.js";
import { quoted } from "../base/names.js";
import { isAdministrator } from "../base/session.js";
import { table } from "../base/table.js";

/** @type {Record<ClusterNode["role"], "" | "good" | "warning">} */
const roleTones = { leader: "good", follower: "", candidate: "warning", unreachable: "warning", unknown: "warning" };

/** @type {import("../base/table.js").Column<ClusterNode>[]} */
const columns = [
  { title: "Node", cell: (node) => node.name },
  { title: "Role", cell: (node) => tag(node.role, roleTones[node.role]) },
  { title: "In sync", cell: (node) => (node.in_sync ? tag("yes", "good") : tag("no", "warning")) },
  { title: "Commit", kind: "minor number", cell: (node) => count(node.commit) },
  { title: "Lag", kind: "number", cell: (node) => bytes(node.lag_bytes) },
  { title: "Address", kind: "minor", cell: (node) => node.address },
];

/** @param {Cluster} cluster @param {ClusterNode} node */
async function switchOver(cluster, { name }) {
  const lines = [
    `${quoted(cluster.leader ?? "")} hands over, and no confirmed message is lost. Every client has to connect again.`,
  ];
  if (!(await ask({ title: `Make ${quoted(name)} the leader of ${quoted(cluster.name)}?`, lines, yes: "Switch over" })))
    return undefined;
  /** @type {Cluster} */
  const after = await request("POST", ["cluster", "switchover"], { body: { to: name }, seconds: 60 });
  return `The leader is ${quoted(after.leader ?? name)}, in term ${after.term}.`;
}

/** @param {Cluster} cluster @param {ClusterNode} node */
async function forget(cluster, { name }) {
  const lines = ["It is no longer listed. If it starts again, it joins as a new node."];
  if (!(await ask({ title: `Forget node ${quoted(name)} of ${quoted(cluster.name)}?`, lines, yes: "Forget" })))
    return undefined;
  await request("DELETE", ["cluster", "nodes", name]);
  return `Forgot node ${quoted(name)}.`;
}

/** @param {Cluster} cluster @returns {import("../base/table.js").Column<ClusterNode>} */
const actionsColumn = (cluster) => ({
  title: "",
  kind: "actions",
  cell: (node) => [
    node.role === "follower" &&
      node.in_sync &&
      cluster.leader !== null &&
      button("Make leader", () => switchOver(cluster, node)),
    node.role === "unreachable" && !node.in_sync && button("Forget", () => forget(cluster, node), "danger"),
  ],
});

/**
 * The node that serves the console answers for this, so it goes on refreshing while there is no leader.
 * @param {boolean} isWhole @returns {View}
 */
export function clusterCard(isWhole) {
  const [facts, nodes] = [h("dl", { class: "facts" }), h("div")];
  return {
    element: card(!isWhole && link(["cluster"], "Cluster"), facts, nodes),
    async refresh() {
      /** @type {Cluster} */
      const cluster = await get(["cluster"]);
      update(
        facts,
        figures({
          Name: isWhole && cluster.name,
          "Seen from": cluster.node,
          Leader: cluster.leader ?? "None",
          Term: isWhole && count(cluster.term),
          "Minimum copies": isWhole && count(cluster.min_copies),
          Problem: cluster.problem,
        }),
      );
      const shown = isWhole && isAdministrator() ? [...columns, actionsColumn(cluster)] : columns;
      update(
        nodes,
        table(shown, cluster.nodes, (node) => node.name),
      );
    },
  };
}

export const clusterPage = () => stacked(heading("Cluster"), clusterCard(true));
