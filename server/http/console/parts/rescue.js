// Sending back, moving and discarding chosen messages.
import { button } from "../base/actions.js";
import { get, queuePath, request, sentence, unlessAbsent } from "../base/api.js";
import { ask } from "../base/dialog.js";
import { count, counted, duration, listed } from "../base/format.js";
import { input } from "../base/inputs.js";
import { inHost, quoted } from "../base/names.js";
import { mayPublishToQueues } from "../base/session.js";

const mostIdsInRequest = 1000;

/** @typedef {Pick<PeekedMessage, "id" | "failure"> & Partial<Message>} Chosen */
/** @typedef {{moved: number, not_moved: number, reasons: Record<string, number>}} MoveAnswer */

/** @param {string} vhost @param {string} name */
async function risksOf(vhost, name) {
  /** @type {Queue | undefined} */
  const queue = await unlessAbsent(get(queuePath({ vhost, name })));
  if (!queue) return [`Queue ${quoted(name)} does not exist, so its messages will stay where they are.`];
  if (queue.exclusive)
    return [`Queue ${quoted(name)} belongs to one connection, so its messages will stay where they are.`];
  const lapses = (queue.arguments["x-expires"] ?? queue.effective_policy_definition.expires) !== undefined;
  const { message_ttl: ttl, dead_letter_exchange: deadLetters } = queue.effective_settings;
  const fate = deadLetters === undefined ? "dropped" : "dead-lettered";
  return [
    !queue.durable && "is not durable: a restart loses its messages",
    (queue.auto_delete || lapses) && "is deleted, with its messages, once it is no longer used",
    ttl !== undefined && `has a TTL: a message that waits there for ${duration(ttl)} is ${fate}`,
  ].flatMap((risk) => (risk ? [`Queue ${quoted(name)} ${risk}.`] : []));
}

/** @param {Named} source @param {string[]} destinations @param {Chosen[]} messages */
export async function risksOfMove(source, destinations, messages) {
  const risks = (await Promise.all(destinations.map((name) => risksOf(source.vhost, name)))).flat();
  const expiring = messages.filter(({ properties }) => properties?.expiration !== undefined).length;
  if (expiring > 0)
    risks.push(`${counted(expiring, "message has", "messages have")} a TTL of its own, which starts again.`);
  return risks;
}

/** @param {string} vhost @param {string} name */
export async function requireQueue(vhost, name) {
  if (!(await unlessAbsent(get(queuePath({ vhost, name }), { columns: "name" }))))
    throw new Error(`Nothing was moved: there is no ${inHost("queue", { vhost, name })}.`);
}

/** What a list of jobs must have, for them to be acted on. */
export const chosenColumns = { columns: "id,failure.origin,properties.expiration", truncate: 0 };

/** @param {Chosen[]} messages */
export const originsOf = (messages) => [...new Set(messages.flatMap(({ failure }) => failure?.origin ?? []))];

/** Throws if any message stayed. @param {Named} source @param {string} where @param {MoveAnswer[]} answers */
export function moveOutcome(source, where, answers) {
  const moved = answers.reduce((sum, answer) => sum + answer.moved, 0);
  const left = answers.reduce((sum, answer) => sum + answer.not_moved, 0);
  const words = `Moved ${counted(moved, "message")}`;
  if (left === 0) return `${words} to ${where}.`;
  const byReason = Map.groupBy(
    answers.flatMap((answer) => Object.entries(answer.reasons)),
    ([reason]) => reason,
  );
  const reasons = [...byReason].map(([reason, entries]) => {
    const share = entries.reduce((sum, [, some]) => sum + some, 0);
    return sentence(byReason.size > 1 ? `${reason} (${count(share)})` : reason);
  });
  throw new Error(`${words}. ${count(left)} did not leave ${quoted(source.name)}. ${reasons.join(" ")}`);
}

/** @param {Named} queue @param {string} action @param {Chosen[]} messages @param {object} [more] */
async function sendIds(queue, action, messages, more) {
  const answers = [];
  for (let start = 0; start < messages.length; start += mostIdsInRequest) {
    const ids = messages.slice(start, start + mostIdsInRequest).map(({ id }) => id);
    try {
      answers.push(
        await request("POST", [...queuePath(queue), action], { query: { details: true }, body: { ids, ...more } }),
      );
    } catch (error) {
      if (start === 0 || !(error instanceof Error)) throw error;
      throw new Error(`Only the first ${count(start)} were dealt with. ${error.message}`, { cause: error });
    }
  }
  return answers;
}

/** @param {string} verb @param {string} field @param {Record<string, number>[]} answers @param {string} absence */
function countsOutcome(verb, field, answers, absence) {
  const [done, missing] = [field, "not_found"].map((name) => answers.reduce((sum, answer) => sum + answer[name], 0));
  return `${verb} ${counted(done, "message")}.${missing > 0 ? ` ${counted(missing, "was", "were")} ${absence}.` : ""}`;
}

/**
 * One message is sent back without a question, unless that has a risk.
 * @param {Named} queue @param {Chosen[]} messages
 */
async function sendBack(queue, messages) {
  const origins = originsOf(messages);
  const where = origins.length > 0 ? listed(origins.map(quoted)) : "where they came from";
  const warnings = await risksOfMove(queue, origins, messages);
  const lines = [`From ${inHost("queue", queue)}, to ${where}.`];
  const question = {
    title: `Send back ${counted(messages.length, "message")}?`,
    lines,
    warnings,
    yes: "Send back",
    isHarmless: true,
  };
  if ((messages.length > 1 || warnings.length > 0) && !(await ask(question))) return undefined;
  return moveOutcome(queue, where, await sendIds(queue, "move", messages, { to_origin: true }));
}

/** @param {Named} queue @param {Chosen[]} messages */
async function moveElsewhere(queue, messages) {
  const title = `Move ${counted(messages.length, "message")}?`;
  const lines = [`From ${inHost("queue", queue)}.`];
  const inputs = input("To queue", "destination", { required: true });
  const { destination } = (await ask({ title, lines, inputs, yes: "Move", isHarmless: true })) ?? {};
  if (!destination) return undefined;
  await requireQueue(queue.vhost, destination);
  const warnings = await risksOfMove(queue, [destination], messages);
  if (warnings.length > 0 && !(await ask({ title, lines, warnings, yes: "Move anyway" }))) return undefined;
  return moveOutcome(queue, quoted(destination), await sendIds(queue, "move", messages, { destination }));
}

/** @param {Named} queue @param {Chosen[]} messages */
async function discard(queue, messages) {
  const title = `Discard ${counted(messages.length, "message")}?`;
  if (!(await ask({ title, lines: [`From ${inHost("queue", queue)}. This cannot be undone.`], yes: "Discard" })))
    return undefined;
  return countsOutcome("Discarded", "discarded", await sendIds(queue, "discard", messages), "no longer in the queue");
}

/** @param {Named} queue @param {Chosen[]} messages */
async function retryNow(queue, messages) {
  const lines = [`They wait in ${inHost("queue", queue)}, and become ready at once.`];
  const question = {
    title: `Retry ${counted(messages.length, "message")} now?`,
    lines,
    yes: "Retry now",
    isHarmless: true,
  };
  if (messages.length > 1 && !(await ask(question))) return undefined;
  return countsOutcome("Ended the wait of", "retried", await sendIds(queue, "retry", messages), "no longer waiting");
}

/**
 * The buttons for some messages of a queue that the user may read.
 * @param {Named} queue
 * @param {{areRetries: boolean, haveOrigin: boolean, suffix?: string}} kind
 * @param {() => Chosen[] | Promise<Chosen[]>} choose
 */
export function rescueButtons(queue, { areRetries, haveOrigin, suffix = "" }, choose) {
  /** @param {string} label @param {typeof discard} action @param {"danger"} [kind] */
  const one = (label, action, kind) =>
    button(
      `${label}${suffix}`,
      async () => {
        const messages = await choose();
        return messages.length > 0 ? action(queue, messages) : "There are none left.";
      },
      kind,
    );
  const mayMove = !areRetries && mayPublishToQueues(queue.vhost);
  return [
    areRetries && one("Retry", retryNow),
    mayMove && haveOrigin && one("Send back", sendBack),
    mayMove && one("Move", moveElsewhere),
    one("Discard", discard, "danger"),
  ];
}
