import { refreshPage, viewButton } from "../base/actions.js";
import { changeSettings, go, setting } from "../base/address.js";
import { get } from "../base/api.js";
import { h, showIf, update } from "../base/dom.js";
import { searchInput, setChoices } from "../base/inputs.js";
import { actions, card, heading, note, objectHeading, stacked, toolbar } from "../base/layout.js";
import { visible } from "../base/names.js";
import { hostNamed, pickedHost, session } from "../base/session.js";
import { arrange, shapeOf } from "../topology/arranging.js";
import { choose, remarksOn } from "../topology/asking.js";
import { arrowheads, drawBox, drawLine, legend } from "../topology/drawing.js";
import { addRates, graphOf, lineId } from "../topology/graph.js";
import { boxPanel } from "../topology/panel.js";
import { trace } from "../topology/tracing.js";
import { viewport } from "../topology/viewport.js";

/** @typedef {import("../topology/graph.js").Box} Box */
/** @typedef {import("../topology/graph.js").Graph} Graph */
/** @typedef {import("../topology/tracing.js").Way} Way */

const readableScale = 0.7;
const mostOffered = 500;

/** The broker gives each queue's count of dead letters, and two readings make a rate. */
function deadLetterMeter() {
  /** @type {{at: number, counts: Map<string, number>, rates: Map<string, number>}} */
  let last = { at: 0, counts: new Map(), rates: new Map() };
  /** @param {BoxFigures[]} queues */
  return (queues) => {
    const [at, counts] = [performance.now(), new Map(queues.map((queue) => [queue.name, queue.dead_lettered ?? 0]))];
    /** @param {[string, number]} entry @returns {[string, number]} */
    const rateOf = ([name, total]) => [
      name,
      Math.max(((total - (last.counts.get(name) ?? total)) * 1000) / (at - last.at), 0),
    ];
    if (last.counts.size === 0 || at - last.at > 1000) last = { at, counts, rates: new Map([...counts].map(rateOf)) };
    return (/** @type {Box} */ queue) => last.rates.get(queue.name) ?? 0;
  };
}

/** @param {Graph} graph @param {Box | undefined} focused @param {(changes: Query) => void} change */
function focusSelect(graph, focused, change) {
  const others = [...graph.values()].filter(({ kind, failed }) => kind === "exchange" || failed.length > 0);
  /** @param {Event} event */
  function onchange({ target }) {
    const choice = /** @type {HTMLSelectElement} */ (target);
    change({ focus: choice.value || undefined, open: undefined });
    choice.value = "";
  }
  const options = others.slice(0, mostOffered).map(({ id, name }) => h("option", { value: id }, visible(name)));
  const hint = focused ? "Focus on another" : "Focus on one";
  return h("select", { "aria-label": hint, onchange }, h("option", { value: "" }, `${hint}…`), options);
}

/** @param {string} vhost @returns {View} */
function hostTopology(vhost) {
  const view = viewport(arrowheads());
  const [remarks, story, exchangeNames] = [
    h("div", { class: "toolbar" }),
    h("div", { class: "story", "aria-live": "polite" }),
    h("datalist", { id: "exchanges" }),
  ];
  const panel = boxPanel(vhost, change);
  const meter = deadLetterMeter();
  /** @type {Graph | undefined} */
  let graph;
  /** @type {{asked: string, way?: Way}} */
  let traced = { asked: "" };
  /** @type {{shape: string, asked: string, places?: import("../topology/arranging.js").Arrangement}} */
  let arranged = { shape: "", asked: "" };
  let latestRequest = 0;

  /** @param {Query} changes */
  function change(changes) {
    changeSettings(changes);
    redraw().catch(refreshPage);
  }

  /** @param {Box} box */
  function onchoose({ id, members }) {
    change(members ? { open: members[0].id } : { box: setting("box") === id ? undefined : id, page: undefined });
  }

  /** @param {Graph} whole @param {Way | undefined} way */
  function draw(whole, way) {
    const chosen = choose(whole, way);
    const { boxes, drawnAs, found } = chosen;
    const shape = shapeOf(boxes);
    const asked = JSON.stringify([
      ...["search", "focus", "open", "all"].map(setting),
      chosen.isWayAlone && traced.asked,
    ]);
    const needsFit = !arranged.places || asked !== arranged.asked || arranged.places.boxes.size === 0;
    const places = shape === arranged.shape && arranged.places ? arranged.places : arrange(boxes, view.aspect());
    arranged = { shape, asked, places };

    /** @type {Map<string, string[]>} */
    const marks = new Map();
    /** @param {string} id @param {string} name */
    const mark = (id, name) => marks.set(id, [...new Set(marks.get(id)).add(name)]);
    for (const [box, { id }] of drawnAs) {
      if (found.has(box)) mark(id, "found");
      if (box.id === setting("box")) mark(id, "chosen");
      if (!way?.boxes.has(box.id)) continue;
      mark(id, "lit");
      for (const line of box.in) if (way.lines.has(line.id)) mark(lineId(line.from.id, line.kind, id), "lit");
    }
    view.layer.classList.toggle("tracing", (way?.boxes.size ?? 0) > 0);
    update(
      view.layer,
      boxes
        .flatMap((box) => box.out)
        .map((line) => drawLine(line, /** @type {any} */ (places.lines.get(line.id)), marks.get(line.id) ?? [])),
      boxes.map((box) =>
        drawBox(box, /** @type {any} */ (places.boxes.get(box.id)), marks.get(box.id) ?? [], () => onchoose(box)),
      ),
    );
    view.resize(places);
    if (needsFit) view.fit(readableScale, chosen.isTangle);
    const words = remarksOn(chosen, whole.size);
    update(
      remarks,
      words && note(words),
      (chosen.isTangle || chosen.focused) && focusSelect(whole, chosen.focused, change),
      chosen.isNarrowed &&
        viewButton("Show everything", () => change({ focus: undefined, open: undefined, all: true })),
    );
    update(
      story,
      way?.words.map((sentence) => h("p", {}, sentence)),
    );
  }

  async function redraw() {
    if (!graph) return;
    const [whole, key, from] = [graph, setting("key"), setting("from")];
    const lines = () => [...whole.values()].flatMap((box) => box.out.map(({ id, labels }) => [id, labels]));
    const asked = key === undefined && from === undefined ? "" : JSON.stringify([key, from, lines()]);
    if (asked !== traced.asked) {
      const own = (traced = { asked, way: undefined });
      const way = asked
        ? await trace(vhost, whole, key ?? "", from).catch((error) => {
            own.asked = "failed";
            throw error;
          })
        : undefined;
      if (own !== traced) return;
      traced.way = way;
    }
    draw(graph, traced.way);
    await panel.show(graph.get(setting("box") ?? ""));
  }

  const ontyped = () => change({});
  const search = searchInput("Find a queue or an exchange", "search", ["focus", "open"], ontyped);
  const tracing = h(
    "span",
    { class: "tracer" },
    searchInput("Follow a routing key", "key", ["open"], ontyped),
    searchInput("from any exchange", "from", ["open"], ontyped, {
      list: "exchanges",
      "aria-label": "From the exchange",
    }),
    exchangeNames,
  );

  async function refresh() {
    const thisRequest = ++latestRequest;
    /** @type {[Topology, FailedQueue[]]} */
    const [topology, failed] = await Promise.all([get(["topology", vhost]), get(["failed-jobs", vhost], { scan: 20 })]);
    if (thisRequest !== latestRequest) return;
    graph = graphOf(topology, failed);
    addRates(
      graph,
      meter(topology.queues),
      topology.exchanges.some(({ name, rate_out: rate }) => name === "" && rate),
    );
    const names = [...graph.values()].filter(({ kind }) => kind === "exchange").slice(0, mostOffered);
    update(
      exchangeNames,
      names.map(({ name }) => h("option", { value: name })),
    );
    // Explaining takes permissions in the virtual host, which an administrator may lack.
    showIf(tracing, hostNamed(vhost)?.permissions);
    await redraw();
  }
  return {
    element: h(
      "div",
      {},
      card("", toolbar(search, tracing), story, remarks, view.element, legend(view.controls)),
      panel.element,
    ),
    refresh,
  };
}

/** A picture is of one virtual host, so with all of them picked it has a choice of its own. @param {string} [vhost] */
export function topologyPage(vhost = pickedHost() ?? session.hosts.at(0)?.name) {
  if (vhost === undefined) return stacked([heading("Topology"), note("You have permissions in no virtual host.")]);
  /** @type {HTMLSelectElement} */
  const hosts = h("select", {
    "aria-label": "The virtual host that is drawn",
    onchange: () => go(["topology", hosts.value]),
  });
  setChoices(
    hosts,
    session.hosts.map(({ name }) => name),
    vhost,
  );
  const kind = ["Virtual host ", h("b", {}, visible(vhost))];
  return stacked(
    objectHeading(kind, "Topology", pickedHost() === undefined && session.hosts.length > 1 && actions(hosts)),
    hostTopology(vhost),
  );
}
