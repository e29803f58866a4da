// What is shown below the picture for the box that is chosen.
import { viewButton } from "../base/actions.js";
import { setting } from "../base/address.js";
import { get, queuePath, unlessAbsent } from "../base/api.js";
import { h, update } from "../base/dom.js";
import { counted, rate } from "../base/format.js";
import { actions, card, exchangeLink, link, note, queueLink, toolbar } from "../base/layout.js";
import { peekCard } from "../parts/messages.js";
import { jobsQuery } from "../parts/queues.js";
import { summaryOf } from "./drawing.js";

/** @param {string} vhost @param {(changes: Query) => void} change */
export function boxPanel(vhost, change) {
  const [summary, holder] = [h("div"), h("div")];
  /** @type {{name: string, view: ReturnType<typeof peekCard>} | undefined} */
  let messages;

  /** @param {import("./graph.js").Box} box */
  function describe(box) {
    const { id, kind, name, figures, failed } = box;
    const named = { vhost, name };
    const isFocused = setting("focus") === id;
    const buttons = actions(
      failed.map((queue) =>
        link(["failed"], `Its ${queue.state === "parked" ? "parked" : "retrying"} jobs`, jobsQuery(queue)),
      ),
      viewButton(
        isFocused ? "Show everything" : "Focus on it",
        () => change({ focus: isFocused ? undefined : id, all: isFocused || undefined }),
        { "data-key": "focus" },
      ),
    );
    const facts = [
      summaryOf(box),
      `${rate({ rate: figures.rate_in ?? 0 })} in`,
      kind === "queue" && counted(figures.consumers ?? 0, "consumer"),
    ];
    const title = h("h2", {}, kind === "queue" ? ["Queue ", queueLink(named)] : ["Exchange ", exchangeLink(named)]);
    return card("", toolbar(title, note(facts.filter(Boolean).join(" · ")), buttons));
  }

  /** @param {string} name */
  async function showMessages(name) {
    const named = { vhost, name };
    if (messages?.name !== name) {
      messages = { name, view: peekCard("Its ready messages", "", [...queuePath(named), "peek"]) };
      holder.replaceChildren(messages.view.element);
    }
    const { view } = messages;
    /** @type {Queue & Detailed} */
    const queue = await get(queuePath(named), { details: true, columns: "rights,exclusive,type,messages_ready" });
    if (!queue.rights.read || queue.exclusive) return view.refuse("You cannot read this queue.");
    await view.show(queue.messages_ready, { queue: queue.type === "stream" ? undefined : named });
  }

  return {
    element: h("div", { class: "panel" }, summary, holder),
    /** @param {import("./graph.js").Box | undefined} box */
    async show(box) {
      update(summary, box && describe(box));
      if (box?.kind === "queue") return unlessAbsent(showMessages(box.name));
      messages = undefined;
      return update(holder);
    },
  };
}
