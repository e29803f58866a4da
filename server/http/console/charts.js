import { card, h } from "./dom.js";
import { brief } from "./format.js";

// A chart widens through these as it fills.
const spansInSeconds = [20, 60, 120, 300];
const longestSpan = Math.max(...spansInSeconds);
const colors = ["#2f9e6e", "#4c86e0", "#e08a2c"];
const textColor = "#84908a";
const gridColor = "#84908a2a";

/** Only the newest point has a dot. @param {{dataIndex: number, dataset: {data: unknown[]}}} point */
const pointRadius = ({ dataIndex, dataset }) => (dataIndex === dataset.data.length - 1 ? 3 : 0);

/**
 * The broker keeps no history, so a chart has what has been added since its page opened.
 * @param {string} title @param {string[]} series
 */
export function liveChart(title, series) {
  const canvas = h("canvas", { role: "img", "aria-label": title });
  /** @type {Chart | undefined} */
  let chart;

  /** @param {number} time @returns {string} */
  const ago = (time) => `${Math.round(time - (chart?.options.scales.x.max ?? time))} s`.replace(/^0 s/, "now");
  const configuration = {
    type: "line",
    data: {
      datasets: series.map((label, index) => ({
        label,
        data: [],
        clip: false,
        borderColor: colors[index],
        backgroundColor: colors[index],
      })),
    },
    options: {
      animation: false,
      maintainAspectRatio: false,
      elements: { point: { radius: pointRadius }, line: { borderWidth: 2 } },
      interaction: { mode: "index", intersect: false },
      plugins: {
        legend: { align: "end", labels: { color: textColor, boxWidth: 9, boxHeight: 9 } },
        tooltip: { callbacks: { title: () => "" } },
      },
      scales: {
        x: { type: "linear", grid: { display: false }, ticks: { color: textColor, count: 5, callback: ago } },
        y: {
          min: 0,
          suggestedMax: 4,
          grid: { color: gridColor },
          ticks: { color: textColor, maxTicksLimit: 5, callback: brief },
        },
      },
    },
  };

  return {
    element: card(title, h("div", { class: "chart" }, canvas)),
    /** @param {number[]} values One for each of the series. */
    add(...values) {
      if (!canvas.isConnected) return;
      chart ??= new Chart(canvas, configuration);
      const now = performance.now() / 1000;
      chart.data.datasets.forEach((line, index) => {
        line.data = [...line.data.filter(({ x }) => x >= now - longestSpan), { x: now, y: values[index] }];
      });
      const filled = now - chart.data.datasets[0].data[0].x;
      const span = spansInSeconds.find((seconds) => seconds >= filled) ?? longestSpan;
      Object.assign(chart.options.scales.x, { min: now - span, max: now });
      chart.update();
    },
  };
}

export function trafficCharts() {
  const rates = liveChart("Messages a second", ["Published", "Delivered", "Acknowledged"]);
  const depths = liveChart("Queued messages", ["Ready", "Unacknowledged", "Waiting to retry"]);
  return {
    element: h("div", { class: "columns" }, rates.element, depths.element),
    /** @param {Traffic} traffic @param {Depth} depth */
    add(traffic, depth) {
      rates.add(traffic.publish_details.rate, traffic.deliver_get_details.rate, traffic.ack_details.rate);
      depths.add(depth.messages_ready, depth.messages_unacknowledged, depth.messages_delayed);
    },
  };
}

export const destroyCharts = () => Object.values(Chart.instances).forEach((chart) => chart.destroy());
