import { get } from "./api.js";
import { card, figures, h, tag, update } from "./dom.js";
import { bytes, count } from "./format.js";
import { table } from "./table.js";

/** @type {Record<ClusterNode["role"], string>} */
const roleTones = { leader: "good", follower: "", candidate: "warning", unreachable: "warning", unknown: "warning" };

/** @type {import("./table.js").Column<ClusterNode>[]} */
const columns = [
  { title: "Node", cell: (node) => node.name },
  { title: "Role", cell: (node) => tag(node.role, roleTones[node.role]) },
  { title: "In sync", cell: (node) => (node.in_sync ? tag("yes", "good") : tag("no", "warning")) },
  { title: "Commit", kind: "number", cell: (node) => count(node.commit) },
  { title: "Lag", kind: "number", cell: (node) => bytes(node.lag_bytes) },
  { title: "Address", kind: "minor", cell: (node) => node.address },
];

/**
 * The node that serves the console answers for this, so it goes on refreshing while there is no leader.
 * @returns {View}
 */
export function clusterCard() {
  const facts = h("dl", { class: "facts" });
  const nodes = h("div");
  return {
    element: card("Cluster", facts, nodes),
    async refresh() {
      /** @type {Cluster} */
      const cluster = await get(["cluster"]);
      update(
        facts,
        figures({
          Name: cluster.name,
          "Seen from": cluster.node,
          Leader: cluster.leader ?? "None",
          Term: count(cluster.term),
          "Minimum copies": count(cluster.min_copies),
          Problem: cluster.problem ?? undefined,
        }),
      );
      update(
        nodes,
        table(columns, cluster.nodes, (node) => node.name),
      );
    },
  };
}
