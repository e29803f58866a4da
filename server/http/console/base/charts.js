import { h } from "./dom.js";
import { brief, clockTime } from "./format.js";
import { card } from "./layout.js";

const colors = ["#2f9e6e", "#4c86e0", "#e08a2c"];
const textColor = "#7a8780";
const gridColor = "#84908a2a";

/** @typedef {{label: string, points: {x: number, y: number}[]}} Line */

/** @param {boolean} startsAtZero */
const configuration = (startsAtZero) => ({
  type: "line",
  data: { datasets: [] },
  options: {
    animation: false,
    maintainAspectRatio: false,
    parsing: false,
    elements: { point: { radius: startsAtZero ? 0 : 2.5 }, line: { borderWidth: 2 } },
    interaction: { mode: "index", intersect: false },
    plugins: {
      legend: { align: "end", labels: { color: textColor, boxWidth: 9, boxHeight: 9 } },
      tooltip: { callbacks: { title: (/** @type {{parsed: {x: number}}[]} */ [point]) => clockTime(point.parsed.x) } },
    },
    scales: {
      x: {
        type: "linear",
        bounds: "data",
        grid: { display: false },
        ticks: { color: textColor, count: 4, maxRotation: 0, align: "inner", callback: clockTime },
      },
      y: {
        ...(startsAtZero && { min: 0, suggestedMax: 4 }),
        grid: { color: gridColor },
        ticks: { color: textColor, maxTicksLimit: 5, ...(startsAtZero && { callback: brief }) },
      },
    },
  },
});

/** Lines over time. @param {string} title @param {boolean} startsAtZero */
export function timeChart(title, startsAtZero) {
  const canvas = h("canvas", { role: "img", "aria-label": title });
  /** @type {Chart | undefined} */
  let chart;
  return {
    element: card(title, h("div", { class: "chart" }, canvas)),
    /** @param {Line[]} lines @param {{min?: number, max?: number}} [span] */
    show(lines, span = {}) {
      if (!canvas.isConnected) return;
      chart ??= new Chart(canvas, configuration(startsAtZero));
      const { datasets } = chart.data;
      datasets.length = lines.length;
      // A dataset that stays the same object also stays hidden, if the user has hidden it.
      lines.forEach(({ label, points }, index) => {
        datasets[index] ??= { data: [], borderColor: colors[index], backgroundColor: colors[index], clip: false };
        Object.assign(datasets[index], { label, data: points });
      });
      Object.assign(chart.options.scales.x, span);
      chart.update();
    },
  };
}

export const destroyCharts = () => Object.values(Chart.instances).forEach((chart) => chart.destroy());
