// Charts of the samples that the broker keeps.
import { refreshPage } from "../base/actions.js";
import { setting } from "../base/address.js";
import { timeChart } from "../base/charts.js";
import { h } from "../base/dom.js";
import { settingSelect } from "../base/inputs.js";
import { columns } from "../base/layout.js";

const span = () => (setting("span") === "hour" ? { age: 3600, step: 30 } : { age: 600, step: 5 });

export const spanSelect = () =>
  settingSelect(
    "Time shown in charts",
    "span",
    [
      ["", "Last 10 minutes"],
      ["hour", "Last hour"],
    ],
    refreshPage,
  );

export function samplesQuery() {
  const { age, step } = span();
  return { lengths_age: age, lengths_incr: step, msg_rates_age: age, msg_rates_incr: step };
}

/** @param {Details} details */
const levels = ({ samples = [] }) => samples.map(({ timestamp: x, sample: y }) => ({ x, y })).reverse();

/** @param {Details} details */
function rates(details) {
  const counts = levels(details);
  return counts.slice(1).map(({ x, y }, index) => ({ x, y: ((y - counts[index].y) * 1000) / (x - counts[index].x) }));
}

/** @param {string} title @param {typeof levels} pointsOf */
function samplesChart(title, pointsOf) {
  const chart = timeChart(title, true);
  return {
    element: chart.element,
    /** @param {Record<string, Details>} lines By their labels. */
    show(lines) {
      const max = Object.values(lines)[0].samples?.[0].timestamp ?? Date.now();
      chart.show(
        Object.entries(lines).map(([label, details]) => ({ label, points: pointsOf(details) })),
        { min: max - span().age * 1000, max },
      );
    },
  };
}

export const rateChart = () => samplesChart("Messages a second", rates);

export function trafficCharts() {
  const [traffic, depths] = [rateChart(), samplesChart("Queued messages", levels)];
  return {
    element: h("div", {}, columns(traffic.element, depths.element)),
    /** @param {Traffic} stats @param {Depth} depth */
    show(stats, depth) {
      traffic.show({
        Published: stats.publish_details,
        Delivered: stats.deliver_get_details,
        Acknowledged: stats.ack_details,
      });
      depths.show({
        Ready: depth.messages_ready_details,
        Unacknowledged: depth.messages_unacknowledged_details,
        "Waiting to retry": depth.messages_delayed_details,
      });
    },
  };
}
