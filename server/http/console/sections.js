// Which page each address leads to.
import { heading, note, stacked } from "./base/layout.js";
import { isAdministrator, isMonitor, session } from "./base/session.js";
import { accountPage } from "./pages/account.js";
import { auditPage } from "./pages/audit.js";
import { backupsPage } from "./pages/backups.js";
import { channelsPage, consumersPage } from "./pages/channels.js";
import { clusterPage } from "./pages/cluster.js";
import { connectionPage, connectionsPage } from "./pages/connections.js";
import { definitionsPage } from "./pages/definitions.js";
import { exchangePage } from "./pages/exchange.js";
import { exchangesPage } from "./pages/exchanges.js";
import { failedJobsPage } from "./pages/failed.js";
import { hostPage, hostsPage } from "./pages/hosts.js";
import { keyPage } from "./pages/key.js";
import { mqttPage } from "./pages/mqtt.js";
import { overviewPage } from "./pages/overview.js";
import { permissionsPage } from "./pages/permissions.js";
import { policiesPage } from "./pages/policies.js";
import { queuePage } from "./pages/queue.js";
import { queuesPage, streamsPage } from "./pages/queues.js";
import { topologyPage } from "./pages/topology.js";
import { userPage, usersPage } from "./pages/users.js";
import { cachesPage, valuesPage } from "./pages/values.js";

/**
 * @typedef {object} Section
 * @property {string} title
 * @property {Record<number, (...route: string[]) => View>} pages By the number of segments after the section's name.
 * @property {string} [group] Under which the menu lists it. Without one, it is not listed.
 * @property {() => boolean} [isAllowed]
 * @property {boolean} [startsWithHost] Whether the first of those segments is a virtual host.
 * @property {boolean} [ignoresPicker]
 */

const administration = { group: "Administration", isAllowed: isAdministrator };

/** @type {Record<string, Section>} */
const sections = {
  overview: { title: "Overview", group: "", pages: { 0: overviewPage } },
  topology: { title: "Topology", group: "", pages: { 0: topologyPage, 1: topologyPage }, startsWithHost: true },
  failed: { title: "Failed jobs", group: "", pages: { 0: failedJobsPage } },
  queues: { title: "Queues", group: "Messages", pages: { 0: queuesPage, 2: queuePage }, startsWithHost: true },
  streams: { title: "Streams", group: "Messages", pages: { 0: streamsPage } },
  exchanges: {
    title: "Exchanges",
    group: "Messages",
    pages: { 0: exchangesPage, 2: exchangePage },
    startsWithHost: true,
  },
  values: {
    title: "Last values",
    group: "Messages",
    pages: { 0: cachesPage, 2: valuesPage, 3: keyPage },
    startsWithHost: true,
  },
  connections: { title: "Connections", group: "Clients", pages: { 0: connectionsPage, 1: connectionPage } },
  channels: { title: "Channels", group: "Clients", pages: { 0: channelsPage } },
  consumers: { title: "Consumers", group: "Clients", pages: { 0: consumersPage } },
  mqtt: { title: "MQTT clients", group: "Clients", pages: { 0: mqttPage } },
  vhosts: {
    title: "Virtual hosts",
    group: "Administration",
    pages: { 0: hostsPage, 1: hostPage },
    startsWithHost: true,
  },
  policies: { title: "Policies", group: "Administration", pages: { 0: policiesPage } },
  users: { title: "Users", ...administration, pages: { 0: usersPage, 1: userPage }, ignoresPicker: true },
  permissions: { title: "Permissions", ...administration, pages: { 0: permissionsPage } },
  definitions: { title: "Definitions", ...administration, pages: { 0: definitionsPage } },
  backups: { title: "Backups", ...administration, pages: { 0: backupsPage }, ignoresPicker: true },
  audit: { title: "Audit trail", ...administration, pages: { 0: auditPage } },
  cluster: {
    title: "Cluster",
    group: "Administration",
    isAllowed: () => session.isClustered && isMonitor(),
    pages: { 0: clusterPage },
    ignoresPicker: true,
  },
  account: { title: "Your account", pages: { 0: accountPage }, ignoresPicker: true },
};

export function menu() {
  const listed = Object.entries(sections).filter(
    ([, { group, isAllowed }]) => group !== undefined && (isAllowed?.() ?? true),
  );
  return [...Map.groupBy(listed, ([, { group }]) => group)].map(([title, entries]) => ({ title, sections: entries }));
}

/** @param {string[]} route */
export function pageAt([first, ...rest]) {
  const name = first || "overview";
  const section = Object.hasOwn(sections, name) ? sections[name] : undefined;
  const page = section?.pages[rest.length];
  function make() {
    if (!section || !page) return stacked([heading("No such page"), note("The address names no page of the console.")]);
    if (section.isAllowed?.() ?? true) return page(...rest);
    const isAlone = name === "cluster" && !session.isClustered;
    return stacked([
      heading(section.title),
      note(isAlone ? "This broker runs alone." : "Your tags do not allow this page."),
    ]);
  }
  return {
    section: name,
    title: section?.title ?? "No such page",
    hostInRoute: section?.startsWithHost ? rest.at(0) : undefined,
    narrows: rest.length === 0 && !section?.ignoresPicker,
    make,
  };
}
