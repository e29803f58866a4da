"""Starts and stops a cluster of real brokers on a real etcd, and waits for its states."""
import contextlib
import http.client
import shutil
import signal

from broker_process import Broker
from http_api import Api
from reserved_port import ReservedPort
from tcp_proxy import Fault, Proxy
from waiting import wait_until

SECRET = "correct-horse-battery-staple-0123456789"
# Long enough that a slow machine causes no election. Cluster.crash() does not wait for it to lapse.
LONG_LEASE = 10_000
# For a test that waits for a lease, or half of one, to pass. Both outlast a stall of 2 s.
MEDIUM_LEASE = 5000
# Only for a test that allows for an election at any moment.
SHORT_LEASE = 1000


class Node(Broker):
    """Keeps its ports when it restarts. `peer_proxy` and `etcd_proxy` are None unless the cluster is proxied."""

    def __init__(self, cluster, name, arguments, faulty, **options):
        self.name, self.data = name, cluster.folder / name
        self.api, self.is_paused, self.log, self.earlier_log = Api(self), False, [], []
        amqp_port, http_port, self.cluster_port = (cluster.own(ReservedPort()).number for _ in range(3))
        self.peer_proxy = cluster.own(Proxy(self.cluster_port)) if cluster.is_proxied else None
        self.etcd_proxy = cluster.own(Proxy(cluster.etcd.port)) if cluster.is_proxied else None
        self.address = f"127.0.0.1:{self.peer_proxy.port if cluster.is_proxied else self.cluster_port}"
        settings = cluster.settings(name) | {"--amqp-port": amqp_port, "--http-port": http_port,
                                             "--cluster-port": self.cluster_port, "--cluster-advertise": self.address}
        if cluster.is_proxied:
            settings["--cluster-etcd"] = f"http://127.0.0.1:{self.etcd_proxy.port}"
        defaults = [word for setting in settings.items() if setting[0] not in arguments for word in setting]
        program = cluster.program.with_name("leveret-faulty") if faulty else cluster.program
        super().__init__(program, [*defaults, *arguments], **options)

    def __repr__(self):
        return f"<node {self.name}>"

    def start(self, **variables):
        self.earlier_log += self.log
        self.is_paused = False
        super().start(**variables)

    @property
    def is_running(self):
        return self.process.poll() is None

    def kill(self):
        self.stop(signal.SIGKILL)

    def wipe(self):
        """Requires that the node has stopped."""
        shutil.rmtree(self.data)

    def pause(self):
        self.is_paused = True
        self.process.send_signal(signal.SIGSTOP)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)
        self.is_paused = False

    def ask(self, target):
        """The JSON of a 200, or None if the node gives no such answer."""
        if self.is_paused or not self.is_running:
            return None
        try:
            reply = self.api.request("GET", target)
        except (OSError, http.client.HTTPException):
            return None
        return reply.json if reply.status == 200 else None

    def status(self):
        """This node's /api/cluster."""
        return wait_until(lambda: self.ask("/api/cluster"), f"{self.name} gives the cluster's status")


def names(nodes):
    return {node.name for node in nodes}


def in_sync(status):
    return {entry["name"] for entry in status["nodes"] if entry["in_sync"]}


class Cluster:
    """Every node gets `arguments`, which replace the settings of the same names.

    In a proxied cluster, a node is reached by its peers, and reaches etcd, through proxies of its own.
    """

    def __init__(self, program, folder, etcd, arguments=(), lease=LONG_LEASE, proxied=False, name="leveret"):
        self.program, self.folder, self.etcd, self.name = program, folder, etcd, name
        self.arguments, self.lease, self.is_proxied = arguments, lease, proxied
        self.nodes, self._owned = [], contextlib.ExitStack()
        folder.mkdir(parents=True)
        self.secret_file = folder / "secret"
        self.secret_file.write_text(SECRET + "\n")

    def __getitem__(self, name):
        (node,) = (node for node in self.nodes if node.name == name)
        return node

    def own(self, resource):
        self._owned.callback(resource.close)
        return resource

    def settings(self, node_name):
        return {"--data-dir": self.folder / node_name, "--cluster-etcd": self.etcd.url, "--cluster-name": self.name,
                "--cluster-node": node_name, "--cluster-secret-file": self.secret_file, "--cluster-lease": self.lease}

    def add(self, name, *arguments, faulty=False, **options):
        """Starts a node on the data in `folder / name`, if there is any, and does not wait for it to join."""
        self.nodes.append(Node(self, name, [*self.arguments, *arguments], faulty, **options))
        return self.nodes[-1]

    def running(self):
        return [node for node in self.nodes if node.is_running and not node.is_paused]

    def others(self, node):
        return [other for other in self.running() if other is not node]

    def leader(self, other_than=None):
        """Waits until a node serves as the leader."""
        return wait_until(lambda: next((node for node in self.others(other_than) if node.ask("/health/leader")), None),
                          "a leader serves")

    def followers(self):
        return self.others(self.leader())

    def wait_until_in_sync(self, nodes=None):
        """Waits until `nodes`, by default all that run, are the in-sync set and serve clients. Returns the leader."""
        nodes = nodes or self.running()

        def agreed_leader():
            statuses = [node.ask("/api/cluster") for node in nodes]
            if not all(status and in_sync(status) == names(nodes) for status in statuses):
                return None
            views = {(status["leader"], status["term"]) for status in statuses}
            leader = statuses[0]["leader"]
            is_agreed = len(views) == 1 and leader in names(nodes) and self[leader].ask("/health/leader")
            return self[leader] if is_agreed and all(node.ask("/health/ready") for node in nodes) else None

        return wait_until(agreed_leader, f"a leader serves and {sorted(names(nodes))} are in sync")

    def keys(self):
        """The cluster's entries in etcd, by the last part of their keys: "leader", "nodes/a" and so on."""
        prefix = f"/leveret/{self.name}/"
        return {key.removeprefix(prefix): entry for key, entry in self.etcd.entries(prefix).items()}

    def crash(self, *nodes):
        """Kills the nodes, and ends the leader's lease if it is among them, which saves waiting for it to lapse."""
        held = self.keys().get("leader") if any(node.ask("/health/leader") for node in nodes) else None
        # All are paused first, so that none sees another die.
        for node in nodes:
            node.pause()
        for node in nodes:
            node.kill()
        if held:
            self.etcd.call("lease/revoke", ID=held["lease"])

    def fail_over(self):
        """Crashes the leader, and returns its successor once that serves."""
        self.crash(self.leader())
        return self.leader()

    def partition(self, node, fault=Fault.BLACK_HOLE, from_peers=True, from_etcd=True):
        """The node's clients still reach it."""
        if from_etcd:
            node.etcd_proxy.fail(fault)
        if from_peers:
            for other in self.nodes:
                other.peer_proxy.fail(fault, only_from=None if other is node else node.process.pid)

    def heal(self):
        for node in self.nodes if self.is_proxied else []:
            node.peer_proxy.heal()
            node.etcd_proxy.heal()

    def logs(self, last_lines=150):
        return "".join(f"--- {node.name}\n" + "".join((node.earlier_log + node.log)[-last_lines:])
                       for node in self.nodes)

    def close(self):
        """Each node that a test leaves running must stop cleanly, which is where sanitizers report."""
        left = [node for node in self.nodes if not node.process.stderr.closed]
        try:
            self.heal()
            for node in left:
                node.resume()
            # The leader goes last, so that it has nobody to hand over to.
            left.sort(key=lambda node: bool(node.ask("/health/leader")))
            statuses = {node.name: node.stop() for node in left}
        finally:
            for node in left:
                node.process.kill()
            self._owned.close()
            # pytest shows this only if the test failed.
            print(self.logs())
        assert not any(statuses.values()), statuses
