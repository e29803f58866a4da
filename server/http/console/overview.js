import { get, isMonitor, session } from "./api.js";
import { trafficCharts } from "./charts.js";
import { clusterCard } from "./cluster.js";
import { card, figures, h, heading, update } from "./dom.js";
import { bytes, count, duration, rate } from "./format.js";

/** @param {BrokerNode} node */
const nodeFigures = (node) => ({
  Name: node.name,
  "Running for": duration(node.uptime),
  Memory: `${bytes(node.mem_used)} of ${bytes(node.mem_limit)}`,
  "Free disk": bytes(node.disk_free),
  "File descriptors": `${count(node.fd_used)} of ${count(node.fd_total)}`,
});

/** @returns {View} */
export function overviewPage() {
  const totals = h("dl", { class: "tiles" });
  const facts = h("dl", { class: "facts" });
  const charts = trafficCharts();
  const cluster = session.isClustered && isMonitor() ? clusterCard() : undefined;
  const element = h("div", {}, heading("Overview"), totals, cluster?.element, charts.element, card("Broker", facts));
  async function refresh() {
    /** @type {[Overview, BrokerNode[]]} */
    const [overview, nodes] = await Promise.all([get(["overview"]), isMonitor() ? get(["nodes"]) : []]);
    // Of a cluster's nodes, only the leader has figures.
    const node = nodes.find(({ role }) => role === undefined || role === "leader");
    const { message_stats: traffic, queue_totals: depth, object_totals: objects } = overview;
    charts.add(traffic, depth);
    update(
      totals,
      figures({
        Published: rate(traffic.publish_details),
        Delivered: rate(traffic.deliver_get_details),
        Queued: count(depth.messages),
        Queues: count(objects.queues),
        Consumers: count(objects.consumers),
        Connections: count(objects.connections),
      }),
    );
    update(
      facts,
      figures({
        Version: overview.product_version,
        ...(node && nodeFigures(node)),
        Listening: overview.listeners
          .map(({ protocol, ip_address: host, port }) => `${protocol} on ${host}:${port}`)
          .join("\n"),
      }),
    );
  }
  return { element, refresh: async () => void (await Promise.all([refresh(), cluster?.refresh?.()])) };
}
