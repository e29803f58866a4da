import { get } from "../base/api.js";
import { h, update } from "../base/dom.js";
import { age, bytes, count, counted, duration, rate } from "../base/format.js";
import { actions, card, figures, heading, hostLine, joined, link, note, queueLink } from "../base/layout.js";
import { visible } from "../base/names.js";
import { isMonitor, narrowed, pickedHost, session } from "../base/session.js";
import { samplesQuery, spanSelect, trafficCharts } from "../parts/history.js";
import { identityOf, jobsQuery, jobStateTag, unreadNote } from "../parts/queues.js";
import { clusterCard } from "./cluster.js";

const mostShown = 5;

/**
 * @template {Named} Item
 * @param {string} title @param {() => Promise<Paged<Item>>} read
 * @param {(item: Item) => [name: Content, figure: string]} row
 * @param {[string[], Query?]} all Where the whole list is.
 * @returns {View}
 */
function attentionCard(title, read, row, [route, query]) {
  const [total, rows] = [h("span"), h("div")];
  const element = card([title, total], rows);
  async function refresh() {
    const { items, filtered_count: found } = await read();
    element.classList.toggle("troubled", found > 0);
    update(total, found > 0 && ` (${counted(found, "queue")})`);
    /** @param {Item} item */
    function line(item) {
      const [name, figure] = row(item);
      return h(
        "li",
        { "data-key": JSON.stringify(identityOf(item)) },
        h("span", {}, name, hostLine(item.vhost)),
        h("b", {}, figure),
      );
    }
    update(
      rows,
      found === 0 ? note("None.") : h("ul", {}, items.map(line)),
      found > mostShown && link(route, `See all ${count(found)}`, query),
    );
  }
  return { element, refresh };
}

/** @param {string} title @param {string} problem @param {string} order @param {(queue: Queue) => string} figure */
function problemCard(title, problem, order, figure) {
  const sorting = { sort: order.replace(/^-/, ""), sort_reverse: order.startsWith("-") };
  const read = () => get(narrowed("queues"), { problem, ...sorting, page: 1, page_size: mostShown });
  return attentionCard(title, read, (/** @type {Queue} */ queue) => [queueLink(queue), figure(queue)], [
    ["queues"],
    { problem, sort: order },
  ]);
}

const failedCard = () =>
  attentionCard(
    "Failed jobs",
    () =>
      get(narrowed("failed-jobs"), { scan: 0, sort: "messages", sort_reverse: true, page: 1, page_size: mostShown }),
    (/** @type {FailedQueue} */ queue) => [
      [link(["failed"], visible(queue.name), jobsQuery(queue)), " ", jobStateTag(queue)],
      counted(queue.messages, "message"),
    ],
    [["failed"]],
  );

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
  /** @param {Queue} queue */
  const depth = (queue) => `${count(queue.messages_ready)} ready`;
  const attention = [
    problemCard("Growing", "growing", "-messages_ready", depth),
    problemCard("No consumer", "no_consumer", "-messages_ready", depth),
    problemCard("Old messages", "old_messages", "oldest_message_at", (queue) => age(queue.oldest_message_at ?? 0)),
    failedCard(),
    problemCard(
      "Held dead letters",
      "held_dead_letters",
      "-messages_dlx",
      (queue) => `${count(queue.messages_dlx)} held`,
    ),
  ];
  attention[3].element.append(unreadNote() || "");
  attention[4].element.classList.add("rare");
  const [totals, facts] = [h("dl", { class: "tiles" }), h("dl", { class: "facts" })];
  const charts = trafficCharts();
  const cluster = session.isClustered && isMonitor() && clusterCard(false);

  async function refresh() {
    /** @type {[Overview, BrokerNode[]]} */
    const [overview, nodes] = await Promise.all([
      get(["overview"], { vhost: pickedHost(), ...samplesQuery() }),
      isMonitor() ? get(["nodes"]) : [],
    ]);
    // Of a cluster's nodes, only the leader has figures.
    const node = nodes.find(({ role }) => role === undefined || role === "leader");
    const { message_stats: traffic, queue_totals: queued, object_totals: objects } = overview;
    charts.show(traffic, queued);
    update(
      totals,
      figures({
        Published: rate(traffic.publish_details),
        Delivered: rate(traffic.deliver_get_details),
        Queued: link(["queues"], count(queued.messages), { sort: "-messages_ready" }),
        Queues: link(["queues"], count(objects.queues)),
        Consumers: link(["consumers"], count(objects.consumers)),
        Connections: link(["connections"], count(objects.connections)),
      }),
    );
    const listening = overview.listeners.map(
      ({ protocol, ip_address: host, port }) => `${protocol} on ${host}:${port}`,
    );
    update(
      facts,
      figures({ Version: overview.product_version, ...(node && nodeFigures(node)), Listening: listening.join("\n") }),
    );
  }

  const content = [
    heading("Overview", actions(spanSelect())),
    h(
      "div",
      { class: "attention" },
      attention.map((view) => view.element),
    ),
    totals,
    charts.element,
    cluster && cluster.element,
    card("Broker", facts),
  ];
  return joined(content, [{ element: totals, refresh }, ...attention, cluster]);
}
