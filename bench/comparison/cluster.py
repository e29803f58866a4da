"""Runs etcd and Leveret nodes on loopback, with default settings but for their ports and folders."""
import base64
import contextlib
import json
import os
import pathlib
import re
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from .loads import ROOT

PATIENCE_SECONDS = 120
Found = TypeVar("Found")
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def wait_for(what: str, look: Callable[[], Found | None]) -> Found:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := look()):
        if time.monotonic() > deadline:
            raise RuntimeError(f"waited {PATIENCE_SECONDS} s for {what}")
        time.sleep(0.01)
    return found


def call(url: str, body: object = None, login: str = "") -> Any:
    """Posts `body` as JSON, or gets if there is none."""
    request = urllib.request.Request(url, None if body is None else json.dumps(body).encode(),
                                     {"Content-Type": "application/json"})
    if login:
        request.add_header("Authorization", "Basic " + base64.b64encode(login.encode()).decode())
    try:
        with OPENER.open(request, timeout=PATIENCE_SECONDS) as response:
            return json.load(response)
    except urllib.error.HTTPError as error:
        raise RuntimeError(f"{url} answered {error.code}: {error.read().decode()}") from error
    except OSError as error:
        raise RuntimeError(f"{url} did not answer: {error}") from error


class Process:
    def __init__(self, command: Sequence[object], log: pathlib.Path) -> None:
        self.name, self._command, self._log = log.stem, list(map(str, command)), log
        self.start()

    def start(self) -> None:
        environment = {name: value for name, value in os.environ.items()
                       if not name.startswith(("LEVERET_", "ETCD_", "NOTIFY_"))}
        with self._log.open("ab") as log:
            self._log_start = log.tell()
            self._process = subprocess.Popen(self._command, stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                                             env=environment)
        self.pid = self._process.pid

    def output(self) -> str:
        """What it has written since it last started."""
        return self._log.read_bytes()[self._log_start:].decode(errors="replace")

    def require_running(self) -> None:
        if self._process.poll() is not None:
            raise RuntimeError(f"{self.name} has ended with status {self._process.returncode}")

    def send(self, how: signal.Signals) -> None:
        self._process.send_signal(how)

    def stop(self, how: signal.Signals = signal.SIGKILL) -> int:
        """Returns the exit status."""
        self.send(how)
        return self._process.wait()


class Node(Process):
    def __init__(self, program: pathlib.Path, data: pathlib.Path, arguments: Sequence[object]) -> None:
        self.data = data
        super().__init__([program, "--data-dir", data, "--amqp-port", 0, "--http-port", 0, *arguments],
                         data.with_suffix(".log"))

    def await_listening(self) -> None:
        """Must follow each start, since the ports change."""
        def listening() -> re.Match[str] | None:
            self.require_running()
            return re.search(r"listening for .*\n", self.output())

        addresses = dict(re.findall(r"(\w+) on (\S+:\d+)", wait_for(f"{self.name} to listen", listening)[0]))
        self.uri, self._http = f"amqp://guest:guest@{addresses['AMQP']}", f"http://{addresses['HTTP']}"

    def api(self, path: str, body: object = None) -> Any:
        return call(self._http + path, body, "guest:guest")

    def role(self) -> str:
        return str(call(self._http + "/health")["role"])

    def resident_bytes(self) -> int:
        return int(pathlib.Path(f"/proc/{self.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")

    def disk_bytes(self) -> int:
        """Counts a file once, however many checkpoints link to it."""
        blocks = {}
        for folder, _, names in os.walk(self.data):
            for name in names:
                with contextlib.suppress(FileNotFoundError):
                    status = os.stat(os.path.join(folder, name))
                    blocks[status.st_ino] = status.st_blocks
        return 512 * sum(blocks.values())


class Machine:
    """The processes of one benchmark, and the folder that holds their data and logs."""

    def __init__(self, program: pathlib.Path, folder: pathlib.Path) -> None:
        self.program, self.perf, self.folder = program, program.with_name("leveret-perf"), folder
        self.processes: list[Process] = []
        self.reserved_ports = contextlib.ExitStack()

    def reserve_port(self) -> int:
        """It stays bound, so the kernel gives it to nobody else. A server that sets SO_REUSEADDR can listen on it."""
        reserved = self.reserved_ports.enter_context(socket.socket())
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        return int(reserved.getsockname()[1])

    def start(self, name: str, *command: object) -> Process:
        self.processes.append(Process(command, self.folder / f"{name}.log"))
        return self.processes[-1]

    def start_node(self, name: str, *arguments: object) -> Node:
        node = Node(self.program, self.folder / name, arguments)
        self.processes.append(node)
        node.await_listening()
        return node

    def start_etcd(self) -> str:
        """Returns its URL."""
        program = shutil.which("etcd", path=ROOT / "build/unpacked") or shutil.which("etcd")
        if not program:
            raise RuntimeError("etcd is missing; it is in Debian's etcd-server")
        clients, peers = (f"http://127.0.0.1:{self.reserve_port()}" for _ in range(2))
        etcd = self.start("etcd", program, "--data-dir", self.folder / "etcd", "--initial-cluster", f"default={peers}",
                          "--listen-client-urls", clients, "--advertise-client-urls", clients,
                          "--listen-peer-urls", peers, "--initial-advertise-peer-urls", peers)

        def is_ready() -> bool:
            etcd.require_running()
            with contextlib.suppress(RuntimeError):
                return bool(call(clients + "/health")["health"] == "true")
            return False

        wait_for("etcd", is_ready)
        return clients


@contextlib.contextmanager
def local_machine(program: pathlib.Path) -> Iterator[Machine]:
    """Ends the processes and deletes their data afterwards. After a failure it shows the end of each log."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))
    with tempfile.TemporaryDirectory(prefix="leveret-bench-") as folder:
        machine = Machine(program.absolute(), pathlib.Path(folder))
        for needed in machine.program, machine.perf:
            if not shutil.which(needed):
                raise RuntimeError(f"there is no program {needed}")
        try:
            yield machine
        except Exception:
            for process in machine.processes:
                print(f"--- {process.name}", *process.output().splitlines()[-20:], sep="\n", file=sys.stderr)
            raise
        finally:
            for process in reversed(machine.processes):
                process.stop()
            machine.reserved_ports.close()


class Cluster:
    """Three nodes, and one etcd member."""

    def __init__(self, machine: Machine) -> None:
        self._etcd = machine.start_etcd()
        secret = machine.folder / "secret"
        secret.touch(0o600)
        secret.write_text(secrets.token_hex())
        shared = ["--cluster-etcd", self._etcd, "--cluster-port", "0", "--cluster-secret-file", str(secret)]
        self.nodes = [machine.start_node(name, "--cluster-node", name, "--cluster-advertise", "127.0.0.1", *shared)
                      for name in ("node-1", "node-2", "node-3")]

    def follower_of(self, leader: Node) -> Node:
        return next(node for node in self.nodes if node is not leader)

    @staticmethod
    def is_in_sync(leader: Node, node: Node) -> bool:
        return any(each["name"] == node.name and each["in_sync"] and each["role"] in ("leader", "follower")
                   for each in leader.api("/api/cluster")["nodes"])

    def await_all_in_sync(self) -> Node:
        """Returns the leader."""
        def leader_of_all() -> Node | None:
            for node in self.nodes:
                node.require_running()
            leader = next((node for node in self.nodes if node.role() == "leader"), None)
            return leader if leader and all(self.is_in_sync(leader, node) for node in self.nodes) else None

        return wait_for("three nodes to be in sync", leader_of_all)

    def in_sync_changes(self) -> int:
        """How often the set has been written. Unlike polling, this misses no follower that left and came back."""
        key = base64.b64encode(b"/leveret/leveret/in-sync").decode()
        return int(call(self._etcd + "/v3/kv/range", {"key": key})["kvs"][0]["version"])
