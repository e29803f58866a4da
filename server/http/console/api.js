// The login lasts as long as the tab, and goes only with the requests that are made here.
const loginKey = "leveret-login";

export class ApiError extends Error {
  /** @param {number} status @param {string} reason */
  constructor(status, reason) {
    super(reason);
    this.status = status;
  }
}

/** @param {unknown} error */
export const isWrongLogin = (error) => error instanceof ApiError && error.message === "Not_Authorized";
/** @param {unknown} error */
export const isAbsent = (error) => error instanceof ApiError && error.status === 404;
/** @param {unknown} error */
export const lacksLeader = (error) => session.isClustered && error instanceof ApiError && error.status === 503;

/** @param {string} name @param {string} password */
export function logIn(name, password) {
  const bytes = new TextEncoder().encode(`${name}:${password}`);
  sessionStorage.setItem(loginKey, `Basic ${btoa(String.fromCharCode(...bytes))}`);
}

export const logOut = () => sessionStorage.removeItem(loginKey);
export const hasLogin = () => sessionStorage.getItem(loginKey) !== null;

/**
 * @param {string} method
 * @param {string[]} path The segments after /api.
 * @param {{query?: Record<string, string>, body?: object}} [parts]
 * @returns {Promise<any>}
 */
export async function request(method, path, { query, body } = {}) {
  // A browser resolves these even when they are escaped, and the request would then be about something else.
  if (path.includes(".") || path.includes(".."))
    throw new ApiError(0, 'A browser cannot ask for "." or "..". Use leveretctl.');
  const response = await fetch(`api/${path.map(encodeURIComponent).join("/")}?${new URLSearchParams(query)}`, {
    method,
    body: body && JSON.stringify(body),
    headers: { Authorization: sessionStorage.getItem(loginKey) ?? "", "X-Requested-With": "Leveret" },
  }).catch(() => {
    throw new ApiError(0, "The broker does not answer.");
  });
  const text = await response.text();
  // A proxy's error page is not JSON.
  const answer = text && response.headers.get("Content-Type")?.includes("json") ? JSON.parse(text) : null;
  if (!response.ok) throw new ApiError(response.status, answer?.reason ?? `The answer was HTTP ${response.status}.`);
  return answer;
}

/** @param {string[]} path @param {Record<string, string>} [query] */
export const get = (path, query) => request("GET", path, { query });

/** Only a cluster's node has a role, and it says so even when there is no leader. */
export const isClusterNode = () =>
  fetch("health")
    .then((response) => response.json())
    .then((health) => "role" in health)
    .catch(() => false);

/** @param {string} name */
export const exchangeSegment = (name) => name || "amq.default";

/** @type {{user: User, hosts: string[], isClustered: boolean}} */
export const session = { user: { name: "", tags: [] }, hosts: [], isClustered: false };
export const isAdministrator = () => session.user.tags.includes("administrator");
export const isMonitor = () => isAdministrator() || session.user.tags.includes("monitoring");
