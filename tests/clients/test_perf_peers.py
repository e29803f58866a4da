"""leveret-perf drives real Redis and NATS servers, and bench/compare sets them side by side. No speed is asserted."""
import contextlib
import json
import socket
import subprocess
from xml.etree import ElementTree

import pytest

from broker_process import FREE_PORTS, ROOT
from reserved_port import ReservedPort
from serving import chunks, relaying
from unpacked import unpacked
from waiting import wait_until


class Server:
    def __init__(self, scheme, folder):
        self.scheme, self._reserved = scheme, ReservedPort()
        self.port = self._reserved.number
        self.uri = f"{scheme}://127.0.0.1:{self.port}"
        if scheme == "redis":
            # Debian's redis-server is a link to this program, which goes by the name that it is called.
            program = unpacked("redis-check-rdb")
            command = f"redis-server --bind 127.0.0.1 --port {self.port} --appendonly yes --appendfsync always --dir"
        else:
            program = unpacked("nats-server")
            command = f"nats-server --addr 127.0.0.1 --port {self.port} --jetstream --store_dir"
        self.process = subprocess.Popen([*command.split(), folder], executable=program)

    def accepts(self):
        assert self.process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def close(self):
        self.process.kill()
        self.process.wait()
        self._reserved.close()


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        started = {scheme: stack.enter_context(contextlib.closing(Server(scheme, tmp_path_factory.mktemp(scheme))))
                   for scheme in ("redis", "nats")}
        wait_until(lambda: all(server.accepts() for server in started.values()), "the servers accept connections")
        yield started


@pytest.fixture(params=["redis", "nats"])
def server(request, servers):
    return servers[request.param]


def perf(uri, workload):
    command = [ROOT / "build/bin/leveret-perf", *workload.split(), "--uri", uri, "--messages", "300", "--json"]
    return subprocess.run(command, capture_output=True, text=True)


def report_of(result):
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def complaint_of(result):
    assert result.returncode == 1
    return result.stderr.splitlines()[-1].removeprefix("leveret-perf: ")


@pytest.mark.parametrize("workload, completed, values", [
    ("lvc-fanin", 300, 300), ("lvc-fanin --publishers 1 --keys 7 --size 20000", 300, 7), ("lvc-subscribers", 300, 300),
    ("lvc-conflating --publishers 3 --groups 4 --subscribers 8 --keys 40", 600, 40), ("topic --keys 20", 300, 0),
    ("pipe", 300, 0), ("fanout", 15_000, 0), ("latency", 300, 0), ("pipe --size 300000 --in-flight 3", 300, 0),
])
def test_each_workload_accounts_for_every_message(server, workload, completed, values):
    report = report_of(perf(server.uri, workload))
    assert (report["completed"], report["last_values_checked"]) == (completed, values)


def test_a_snapshot_has_every_key_while_fan_in_goes_on(server):
    report = report_of(perf(server.uri, "lvc-snapshot --keys 3000 --publishers 2"))
    assert report["snapshot"]["keys"] == report["last_values_checked"] == 3000


def test_a_workload_that_needs_queues_is_refused(server):
    assert complaint_of(perf(server.uri, "durable")) == "durable needs an AMQP broker"


@contextlib.contextmanager
def changing_relay(server, old, new):
    """Gives the URI of a relay that replaces bytes in what clients send. Small messages are each sent in one piece."""
    with relaying(server.port, requests=lambda client: (chunk.replace(old, new) for chunk in chunks(client))) as port:
        yield f"{server.scheme}://127.0.0.1:{port}"


def stamp(number):
    """The start of the first publisher's message with that number, after the line that gives its length."""
    return b"\r\n" + number.to_bytes(8, "big")


@pytest.mark.parametrize("workload, old, new, complaint", [
    ("latency", bytes(range(40, 44)), b"oops", "a body arrived changed"),
    ("latency", stamp(7), stamp(6), "publisher 0's message 6 came where its message 7 was due"),
    # The message goes to a key that nobody follows.
    ("topic --keys 200 --in-flight 2", b".00000150.bid", b".00000999.bid", "1 of 300 messages were lost"),
    ("lvc-fanin --publishers 1 --keys 1 --unconfirmed 1", stamp(299), stamp(298),
     "1 of 1 last values of a subscriber were lost"),
], ids=["changed", "repeated", "lost", "stale"])
def test_a_wrong_or_lost_message_fails_the_run(server, workload, old, new, complaint):
    with changing_relay(server, old, new) as uri:
        assert complaint_of(perf(uri, workload)) == complaint


def compare(*arguments):
    return subprocess.check_output([ROOT / "bench/compare", *map(str, arguments)], text=True)


def test_a_comparison_has_a_column_for_each_peer_and_a_chart_of_its_table(servers, start_broker, tmp_path):
    broker = start_broker("--data-dir", tmp_path / "data", *FREE_PORTS, "--mqtt-port", "0")
    peers = [broker, servers["redis"], servers["nats"]]
    table = compare(*(peer.uri for peer in peers), f"mqtt://127.0.0.1:{broker.mqtt_port}",
                    "--pids", *(peer.process.pid for peer in peers), broker.process.pid, "--rounds", 1,
                    "--seconds", 0.02, "--only", "lvc-fanin, one publisher", "pipe", "retry",
                    "--chart", tmp_path / "run.svg")
    names, _, syncs, *rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()]
    assert [name.split()[0] for name in names] == ["Load", "Leveret", "Redis", "NATS", "Leveret", "With"]
    assert syncs[1:] == ["yes", "yes", "no", "yes", ""]
    assert [["×" in cell for cell in row[2:]] for row in rows] == [[True] * 4, [True] * 3 + [False], [False] * 4]

    (tmp_path / "page.md").write_text("| Another | table |\n\n" + table.replace("| pipe |", "| `pipe` |"))
    compare("--table", tmp_path / "page.md", "--chart", tmp_path / "page.svg")
    assert (tmp_path / "page.svg").read_text() == (tmp_path / "run.svg").read_text()
    labels = {text.text for text in ElementTree.parse(tmp_path / "page.svg").iter()}
    assert {"Redis", "NATS", *(cell.split()[0] for cell in rows[1][1:5])} < labels


def test_the_chart_in_the_readme_is_drawn_from_the_table_in_the_docs(tmp_path):
    page = ROOT / "docs/performance.md"
    compare("--table", page, "--chart", tmp_path / "speed.svg")
    assert (tmp_path / "speed.svg").read_text() == (ROOT / "docs/speed.svg").read_text()
