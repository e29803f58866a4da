// Requests to the broker. The login lasts as long as the tab, and goes only with the requests that are made here.
import { jsonText, parseAnswer } from "./json.js";
import { bytesOf, percentEncoded } from "./names.js";

const loginKey = "leveret-login";
export const checkSeconds = 3;
const readSeconds = 10;
const changeSeconds = 30;

/** The broker gives some reasons in RabbitMQ's words, which are not sentences. @type {Record<string, string>} */
const sentences = {
  Not_Authorized: "Wrong user or password.",
  "Not Found": "It does not exist, or no longer does.",
  "Not administrator user": "This takes the administrator tag.",
  "Not management user": "This user has no tag that allows the console: it takes management at least.",
  "Not monitor user": "This takes the monitoring tag.",
  "User can only log in via localhost": "This user may log in only from the broker's own machine.",
  "User not authorised to access object": "You do not have the right to this.",
  "User not authorised to access virtual host": "You have no permissions in this virtual host.",
  vhost_or_user_not_found: "The user or the virtual host does not exist.",
};

/** @param {string} reason */
export function sentence(reason) {
  const text = Object.hasOwn(sentences, reason) ? sentences[reason] : reason.replace(/^[A-Z_]+ - /, "");
  return text.replace(/^[a-z](?=[a-z]* )/, (letter) => letter.toUpperCase()).replace(/(?<![.?])$/, ".");
}

export class ApiError extends Error {
  /** @param {number | "unreachable" | "timeout" | "in doubt"} status @param {string} reason */
  constructor(status, reason) {
    super(sentence(reason));
    this.status = status;
    this.reason = reason;
  }
}

/** @param {unknown} error @param {ApiError["status"][]} statuses @returns {error is ApiError} */
export const hasStatus = (error, ...statuses) => error instanceof ApiError && statuses.includes(error.status);

/** Gives undefined for what does not exist. @template T @param {Promise<T>} answer */
export const unlessAbsent = (answer) =>
  answer.catch((error) => {
    if (!hasStatus(error, 404)) throw error;
    return undefined;
  });

/** A header is a string of bytes. @param {string} text */
export const headerValue = (text) => String.fromCharCode(...bytesOf(text));

/** @param {string} name @param {string} password */
export const authorization = (name, password) => `Basic ${btoa(headerValue(`${name}:${password}`))}`;

export const login = {
  get: () => sessionStorage.getItem(loginKey),
  /** @param {string} name @param {string} password */
  set: (name, password) => sessionStorage.setItem(loginKey, authorization(name, password)),
  clear: () => sessionStorage.removeItem(loginKey),
};

/** How many milliseconds of the broker's thread the requests have taken. */
export const brokerTime = { spent: 0 };

/**
 * @typedef {object} Parts
 * @property {Query} [query]
 * @property {object} [body] A Blob is sent as it is, and anything else as JSON.
 * @property {Record<string, string>} [headers]
 * @property {number} [seconds] How long the answer may take.
 * @property {boolean} [onlyReads] Set for a POST that changes nothing.
 */

/** @param {Query} query */
export const queryText = (query) =>
  Object.entries(query)
    .filter(([, value]) => value !== undefined)
    .map(([name, value]) => `${name}=${percentEncoded(String(value))}`)
    .join("&");

/** @param {object} body */
const encodedBody = (body) =>
  bytesOf(
    jsonText(body).replace(/\\\\|\\udc[89a-f]./g, (escape) => (escape[1] === "u" ? JSON.parse(`"${escape}"`) : escape)),
  );

/** @param {Response} response */
async function refusalOf(response) {
  const text = await response.text();
  // A proxy's error page is not JSON.
  const answer = response.headers.get("Content-Type")?.includes("json") ? JSON.parse(text) : undefined;
  return new ApiError(response.status, answer?.reason ?? `The answer was HTTP ${response.status}`);
}

/** A browser resolves these even if escaped, and would then ask for something else. @param {string[]} path */
export const isAskable = (path) => !path.includes(".") && !path.includes("..");

/**
 * Returns a response that is a success, with its body unread.
 * @param {string} method @param {string[]} path The segments after /api.
 * @param {Parts} parts @param {AbortSignal} signal
 */
export async function open(method, path, { query, body, headers }, signal) {
  if (!isAskable(path)) throw new ApiError(400, "A browser cannot ask for “.” or “..”: use leveretctl");
  const used = login.get() ?? "";
  const isFile = body instanceof Blob;
  const url = `api/${path.map(percentEncoded).join("/")}?${queryText({ escape_bytes: !isFile, ...query })}`;
  const response = await fetch(url, {
    method,
    signal,
    body: isFile ? body : body && encodedBody(body),
    headers: { Authorization: used, "X-Requested-With": "Leveret", ...headers },
  });
  if (response.ok) return response;
  const error = await refusalOf(response);
  if (error.reason === "Not_Authorized" && !headers?.Authorization && used === login.get())
    dispatchEvent(new Event("wrong-login"));
  throw error;
}

/** Gives what the broker says of itself without a login. @returns {Promise<Fields>} */
export async function health() {
  try {
    return await (await fetch("health", { signal: AbortSignal.timeout(checkSeconds * 1000) })).json();
  } catch {
    throw new ApiError("unreachable", "The broker does not answer");
  }
}

/** A browser does not say whether a request that failed was sent, so a change waits until the broker has answered. */
const awaitBroker = () =>
  health().catch(() => {
    throw new ApiError("unreachable", "The broker does not answer, so nothing was sent");
  });

/** @param {string} method @param {string[]} path @param {Parts} [parts] */
export async function requestText(method, path, parts = {}) {
  const changes = method !== "GET" && !parts.onlyReads;
  const seconds = parts.seconds ?? (changes ? changeSeconds : readSeconds);
  if (changes) await awaitBroker();
  const signal = AbortSignal.timeout(seconds * 1000);
  const start = performance.now();
  try {
    const response = await open(method, path, parts, signal);
    const text = await response.text();
    // A long answer begins before its cost is known.
    const cost = /dur=([\d.]+)/.exec(response.headers.get("Server-Timing") ?? "")?.[1];
    brokerTime.spent += cost ? Number(cost) : performance.now() - start;
    return text;
  } catch (error) {
    if (error instanceof ApiError) throw error;
    const words = signal.aborted ? `The broker has not answered in ${seconds} s` : "The broker does not answer";
    if (changes)
      throw new ApiError(
        "in doubt",
        `${signal.aborted ? words : "No answer came"}, so this may or may not have been done`,
      );
    throw new ApiError(signal.aborted ? "timeout" : "unreachable", words);
  }
}

/** @param {string} method @param {string[]} path @param {Parts} [parts] @returns {Promise<any>} */
export async function request(method, path, parts) {
  const text = await requestText(method, path, parts);
  return text ? parseAnswer(text) : undefined;
}

/** @param {string[]} path @param {Query} [query] */
export const get = (path, query) => request("GET", path, { query });

/** @param {Named} queue */
export const queuePath = ({ vhost, name }) => ["queues", vhost, name];

/** @param {Named} exchange */
export const exchangePath = ({ vhost, name }) => ["exchanges", vhost, name || "amq.default"];
