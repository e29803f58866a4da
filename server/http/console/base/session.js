// Who is logged in, what they may do, and which virtual host they have picked.

const hostKey = "leveret-vhost";

/** @type {{user: User, hosts: OwnHost[], knowsHosts: boolean, isClustered: boolean, isChangingPassword: boolean}} */
export const session = {
  user: { name: "", tags: [] },
  hosts: [],
  knowsHosts: false,
  isClustered: false,
  isChangingPassword: false,
};

export const isAdministrator = () => session.user.tags.includes("administrator");
export const isMonitor = () => isAdministrator() || session.user.tags.includes("monitoring");
export const isPolicymaker = () => isAdministrator() || session.user.tags.includes("policymaker");

/** @param {string} name */
export const hostNamed = (name) => session.hosts.find((host) => host.name === name);

/** Whether the user has a right to any name at all. @param {OwnHost | undefined} host @param {keyof Rights} right */
export const mayEver = (host, right) => !["", "^$"].includes(host?.permissions?.[right] ?? "");

/** Moving a message is publishing it to a queue. @param {string} vhost */
export const mayPublishToQueues = (vhost) => hostNamed(vhost)?.default_exchange_rights.write === true;

// Each tab has its own, so that picking in one does not change what another acts on. A new tab takes the latest.
let picked = sessionStorage.getItem(hostKey) ?? localStorage.getItem(hostKey) ?? "";
sessionStorage.setItem(hostKey, picked);

/** Returns undefined for all virtual hosts. */
export const pickedHost = () => picked || undefined;

/** @param {string} name Empty for all. */
export function pickHost(name) {
  picked = name;
  for (const storage of [sessionStorage, localStorage]) storage.setItem(hostKey, name);
}

/** The path of a list, narrowed to the picked virtual host. @param {string} list */
export const narrowed = (list) => (picked ? [list, picked] : [list]);

/** The same for the lists that the API has under a virtual host. @param {string} list */
export const underHost = (list) => (picked ? ["vhosts", picked, list] : [list]);
