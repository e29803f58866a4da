"""leveret-perf runs, counts, and notices loss. No speed is asserted."""
import json
import socket
import struct
import subprocess
import threading
from xml.etree import ElementTree

import pytest

from broker_process import FREE_PORTS, ROOT


def perf(uri, *arguments):
    return subprocess.run([ROOT / "build/bin/leveret-perf", *arguments, "--uri", uri, "--messages", "2000", "--json"],
                          capture_output=True, text=True)


@pytest.mark.parametrize("workload", ["pipe", "durable", "lvc-fanin", "direct-fanin", "topic", "fanout", "retry",
                                      "latency", "one-by-one", "pipe --prefetch 50 --ack-each"])
def test_each_workload_accounts_for_every_message(broker, workload):
    report = json.loads(perf(broker.uri, *workload.split()).stdout)
    assert report["completed"] == (100_000 if workload == "fanout" else 2000)
    assert report["last_values_checked"] == (2000 if workload == "lvc-fanin" else 0)
    assert 0 < report["latency_us"]["p50"] <= report["latency_us"]["max"]


def test_a_snapshot_has_every_key_while_fan_in_goes_on(broker):
    report = json.loads(perf(broker.uri, "lvc-snapshot", "--keys", "30000").stdout)
    assert report["snapshot"]["keys"] == report["last_values_checked"] == 30_000
    assert report["snapshot"]["round_trip_us"]["max"] > 0


def test_live_and_conflating_subscribers_end_with_every_last_value(broker):
    report = json.loads(perf(broker.uri, "lvc-fanin", "--live", "2", "--conflating", "2", "--keys", "50").stdout)
    assert (report["completed"], report["last_values_checked"]) == (2000, 50)
    assert report["conflated_deliveries"] <= 4000


def test_a_sweep_runs_each_number_of_publishers_with_each_number_of_keys(broker):
    reports = map(json.loads, perf(broker.uri, "lvc-fanin", "--sweep").stdout.splitlines())
    assert [(report["publishers"], report["keys"], report["completed"]) for report in reports] == [
        (publishers, keys, 2000) for publishers in (1, 10, 100, 1000) for keys in (1, 100, 10_000, 1_000_000)]


def test_a_comparison_has_a_row_and_a_bar_for_each_load(broker, start_broker, tmp_path):
    other = start_broker("--data-dir", tmp_path / "other", *FREE_PORTS)
    loads = ["lvc-fanin", "latency", "bindings", "queues", "connections", "pika", "amqplib", "topic, 10,000 bindings"]
    command = [ROOT / "bench/compare", broker.uri, other.uri, "--pids", broker.process.pid, other.process.pid,
               "--rounds", 1, "--seconds", 0.05, "--chart", tmp_path / "chart.svg", "--only", *loads]
    table = subprocess.check_output(list(map(str, command)), text=True)
    assert set(loads) < {line.split("|")[1].strip() for line in table.splitlines() if line.startswith("|")}
    assert "bindings, beside two bare syncs" in table
    assert "lvc-fanin" in [text.text for text in ElementTree.parse(tmp_path / "chart.svg").iter()]


def relay(source, destination, change):
    with source.makefile("rb") as frames:
        while prefix := frames.read(7):
            destination.sendall(change(prefix + frames.read(struct.unpack(">I", prefix[3:])[0] + 1)))


@pytest.fixture
def forgetful_uri(broker):
    """A relay to the broker that makes each message numbered 1 out to be number 0."""
    def change(frame):
        return frame[:14] + b"\0" + frame[15:] if frame[0] == 3 and frame[9:15] == b"\0\0\0\0\0\1" else frame

    def serve(client):
        try:
            with client, socket.create_connection(("127.0.0.1", broker.port)) as server:
                server.sendall(client.recv(8, socket.MSG_WAITALL))
                threading.Thread(target=carry_replies, args=(server, client), daemon=True).start()
                relay(client, server, change)
        except OSError:
            pass  # The load generator hangs up when it fails.

    def carry_replies(server, client):
        try:
            relay(server, client, bytes)
        except OSError:
            pass

    def accept():
        try:
            while True:
                threading.Thread(target=serve, args=(listener.accept()[0],), daemon=True).start()
        except OSError:
            pass

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        yield f"amqp://127.0.0.1:{listener.getsockname()[1]}"
        listener.shutdown(socket.SHUT_RDWR)


@pytest.mark.parametrize("workload, complaint", [("pipe", "message 1 was due"), ("lvc-fanin", "last value of")])
def test_a_wrong_message_fails_the_run(forgetful_uri, workload, complaint):
    result = perf(forgetful_uri, workload)
    assert result.returncode == 1 and complaint in result.stderr


@pytest.mark.parametrize("scenario", ["backlog --seconds 0", "discarding --seconds 0", "deadlines --seconds 0.1",
                                      "many-keys", "many-connections", "many-queues", "stalled-consumer",
                                      "hot-key --seconds 0", "reply-queues --seconds 0", "beside-flood",
                                      "stalled-conflating --seconds 0", "beside-purge --seconds 0",
                                      "beside-expiry --seconds 3", "delays --seconds 0.1",
                                      "waiting-retries --seconds 1"])
def test_each_scenario_runs_to_its_end_and_reports(program, scenario):
    command = [ROOT / "build/bin/leveret-perf", *scenario.split(), "--count", "200", "--program", program, "--json"]
    report = json.loads(subprocess.check_output(command))
    assert report.pop("scenario") == scenario.split()[0]
    assert max(report.values()) > 0
