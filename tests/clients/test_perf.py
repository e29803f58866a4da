"""leveret-perf runs, counts, and notices loss. No speed is asserted."""
import contextlib
import fnmatch
import json
import re
import socket
import struct
import subprocess
import threading
from xml.etree import ElementTree

import pytest

from broker_process import FREE_PORTS, ROOT
from waiting import STALL_PROOF_SECONDS

IMPATIENT = f"--patience {STALL_PROOF_SECONDS}"


def perf(uri, *arguments):
    return subprocess.run([ROOT / "build/bin/leveret-perf", *arguments, "--uri", uri, "--messages", "2000", "--json"],
                          capture_output=True, text=True)


@pytest.mark.parametrize("workload", ["pipe", "durable", "lvc-fanin", "direct-fanin", "topic", "fanout", "retry",
                                      "latency", "one-by-one", "pipe --prefetch 50 --ack-each", "durable --quorum",
                                      "queue-fanin --quorum"])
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


@pytest.mark.parametrize("workload", ["lvc-subscribers", "lvc-subscribers --keys 77 --groups 5 --subscribers 15",
                                      "lvc-subscribers --in-flight 10 --prefetch 5"])
def test_each_subscriber_gets_every_update_of_its_group(broker, workload):
    report = json.loads(perf(broker.uri, *workload.split()).stdout)
    assert (report["completed"], report["last_values_checked"]) == ((6000, 77) if "77" in workload else (2000, 2000))


def test_conflating_subscribers_of_a_group_may_skip_updates_but_not_the_last(broker):
    report = json.loads(perf(broker.uri, *"lvc-conflating --keys 40 --groups 4 --subscribers 8".split()).stdout)
    assert 80 <= report["completed"] <= 4000 and report["last_values_checked"] == 40


@pytest.mark.parametrize("workload", ["pipe --size 20000", "pipe --size 300000 --in-flight 12 --prefetch 5", "relay",
                                      "relay --size 17 --in-flight 500", "relay --size 300000 --in-flight 12"])
def test_bodies_of_any_size_come_whole_through_the_broker_or_a_bare_relay(broker, workload):
    assert json.loads(perf(broker.uri, *workload.split()).stdout)["completed"] == 2000


@pytest.mark.parametrize("load, least", [("bindings --connections 5", 5), ("queues --connections 5", 5),
                                         ("bindings --connections 5 --transient", 5), ("sync-window", 200)])
def test_each_connection_finishes_its_round_and_leaves_nothing(broker, api, load, least):
    command = [ROOT / "build/bin/leveret-perf", *load.split(), "--uri", broker.uri, "--seconds", "0.02", "--json"]
    assert json.loads(subprocess.check_output(command))["completed"] >= least
    assert api.get("queues") == []


def test_the_processor_time_of_the_broker_and_of_its_main_thread_is_reported(broker):
    report = json.loads(perf(broker.uri, "latency", "--pid", str(broker.process.pid)).stdout)
    assert min(report["broker_ns_each"], report["broker_thread_ns_each"]) > 0


def test_a_scenario_passes_options_to_its_broker(program):
    command = [ROOT / "build/bin/leveret-perf", "many-queues", "--count", "2", "--program", program]
    assert subprocess.run([*command, "--broker-option=--mqtt-port=0"]).returncode == 0
    assert "--unknown" in subprocess.run([*command, "--broker-option=--unknown"], capture_output=True, text=True).stderr


@pytest.mark.parametrize("options, updates", [("--keys 64", 320), ("--keys 64 --history 3", 96), ("--keys 5", 50),
                                              ("--keys 500 --publishers 1", 4)])
def test_a_history_ends_with_the_last_updates_of_its_key(broker, options, updates):
    report = json.loads(perf(broker.uri, "lvc-history", *options.split()).stdout)
    assert (report["completed"], report["history_checked"]) == (2000, updates)


def test_a_written_stream_has_every_confirmed_message(broker):
    report = json.loads(perf(broker.uri, "stream-write").stdout)
    assert report["completed"] == report["stream_checked"] == 2000


def test_a_stream_is_read_from_its_first_message_until_the_time_is_up(broker):
    report = json.loads(perf(broker.uri, "stream-read", "--seconds", "0.2", "--prefetch", "300").stdout)
    assert report["published"] == 2000 and report["completed"] > 0


def test_a_sweep_runs_each_number_of_publishers_with_each_number_of_keys(broker):
    reports = map(json.loads, perf(broker.uri, "lvc-fanin", "--sweep").stdout.splitlines())
    assert [(report["publishers"], report["keys"], report["completed"]) for report in reports] == [
        (publishers, keys, 2000) for publishers in (1, 10, 100, 1000) for keys in (1, 100, 10_000, 1_000_000)]


def test_a_comparison_has_a_row_and_a_bar_for_each_load(broker, start_broker, tmp_path):
    other = start_broker("--data-dir", tmp_path / "other", *FREE_PORTS)
    loads = ["lvc-fanin", "latency", "bindings", "queues", "connections", "pika", "amqplib", "topic, 10,000 bindings",
             "lvc-history", "stream-write"]
    command = [ROOT / "bench/compare", broker.uri, other.uri, "--pids", broker.process.pid, other.process.pid,
               "--rounds", 1, "--seconds", 0.05, "--chart", tmp_path / "chart.svg", "--cpu", "--only", *loads]
    table = subprocess.check_output(list(map(str, command)), text=True)
    assert set(loads) < {line.split("|")[1].strip() for line in table.splitlines() if line.startswith("|")}
    assert [line.count("×") for line in table.splitlines() if line.startswith("| bindings |")] == [2, 0]
    assert "Last values from 32 publishers" in ElementTree.parse(tmp_path / "chart.svg").getroot().itertext()


def test_drain_requires_just_what_fill_left(broker):
    assert perf(broker.uri, "fill", "jobs").returncode == 0
    assert perf(broker.uri, "drain", "jobs").returncode == 0
    assert perf(broker.uri, "fill", "jobs").returncode == 0
    broker.channel().basic_get("jobs", auto_ack=True)
    result = perf(broker.uri, "drain", "jobs")
    assert (result.returncode, result.stderr) == (1, "leveret-perf: jobs holds 1999 messages, not 2000\n")


def table_rows(*command):
    output = subprocess.check_output(list(map(str, command)), text=True)
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in output.splitlines()
            if line.startswith("|") and "---" not in line]


@pytest.fixture
def beside_perf(program, tmp_path):
    """The broker, in a folder with leveret-perf, which a sanitized build lacks."""
    (tmp_path / "leveret").symlink_to(program.resolve())
    (tmp_path / "leveret-perf").symlink_to(ROOT / "build/bin/leveret-perf")
    return tmp_path / "leveret"


def test_a_cluster_comparison_has_rows_for_one_node_the_leader_and_a_follower(beside_perf, broker):
    heading, *rows = table_rows(ROOT / "bench/compare", "--cluster", beside_perf, broker.uri, "--rounds", 1,
                                "--seconds", 0.05)
    assert heading == ["Load", "Leveret", "RabbitMQ", "Ratio", "Leader's CPU", "Beside one node's"]
    assert [row[0] for row in rows] == [f"{load}, {place}" for load in ("durable", "lvc-fanin")
                                        for place in ("one node", "three nodes", "through a follower")]
    assert all(float(row[3]) > 0 for row in rows)


def test_a_cluster_comparison_without_rabbitmq_leaves_out_its_columns(beside_perf):
    rows = table_rows(ROOT / "bench/compare", "--cluster", beside_perf, "--rounds", 1, "--seconds", 0.05,
                      "--only", "durable")
    assert rows[0] == ["Load", "Leveret", "Leader's CPU", "Beside one node's"]
    assert [len(row) for row in rows] == [4] * 4


def test_the_failover_benchmark_times_each_event_and_keeps_its_backlog(beside_perf):
    rows = table_rows(ROOT / "bench/failover", beside_perf, "--messages", 1000, "--rounds", 1, "--seconds", 0.4)
    assert [len(row) for row in rows] == [3] * 5 + [4] * 6
    assert all(float(row[1].removesuffix(" s")) > 0 for row in rows[1:5] + rows[6:])


def relay(source, destination, change):
    with source.makefile("rb") as frames:
        while prefix := frames.read(7):
            destination.sendall(change(prefix + frames.read(struct.unpack(">I", prefix[3:])[0] + 1)))


def number_in(frame):
    """The number in a body frame's stamp, which counts each publisher's messages. None for any other frame."""
    return int.from_bytes(frame[9:15], "big") if frame[0] == 3 else None


def unchanged():
    return bytes


def repeating_a_message():
    return lambda frame: frame[:14] + b"\0" + frame[15:] if number_in(frame) == 1 else frame


def dropping_deliveries(numbers):
    held = []

    def change(frame):
        is_delivery = frame[0] == 1 and frame[7:11] == struct.pack(">HH", 60, 60)
        has_body = frame[0] == 2 and any(frame[11:19])
        held.append(frame)
        if is_delivery or has_body:
            return b""
        frames = b"".join(held)
        held.clear()
        return b"" if number_in(frame) in numbers else frames

    return change


@contextlib.contextmanager
def faulty_relay(broker, to_broker=unchanged, to_client=unchanged):
    """Gives the URI of a relay to the broker. Each argument makes the function that changes one connection's frames."""
    def serve(client):
        try:
            with client, socket.create_connection(("127.0.0.1", broker.port)) as server:
                server.sendall(client.recv(8, socket.MSG_WAITALL))
                threading.Thread(target=carry_replies, args=(server, client), daemon=True).start()
                relay(client, server, to_broker())
        except OSError:
            pass  # The load generator hangs up when it fails.

    def carry_replies(server, client):
        try:
            relay(server, client, to_client())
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


@pytest.mark.parametrize("workload, complaint", [("pipe", "message 1 was due"), ("lvc-fanin", "last value of"),
                                                 ("stream-write", "message 1 was due"),
                                                 ("stream-read", "message 1 was due")])
def test_a_wrong_message_fails_the_run(broker, workload, complaint):
    with faulty_relay(broker, to_broker=repeating_a_message) as uri:
        result = perf(uri, workload)
    assert result.returncode == 1 and complaint in result.stderr


@pytest.mark.parametrize("size, position", [(64, -2), (20_000, 9000), (300_000, -2)])
def test_a_changed_byte_fails_the_run(broker, size, position):
    def change(frame):
        return frame[:position] + b"\xff" + frame[position:][1:] if frame[0] == 3 else frame

    with faulty_relay(broker, to_client=lambda: change) as uri:
        result = perf(uri, "pipe", "--size", str(size), "--in-flight", "2")
    assert (result.returncode, result.stderr) == (1, "leveret-perf: a body arrived changed\n")


@pytest.mark.parametrize("workload, dropped, complaint", [
    ("pipe", {3, 4, 900}, "3 of 2000 messages were lost"),
    (f"pipe {IMPATIENT}", {3, 1998, 1999}, "3 of 2000 messages were lost"),
    ("fanout --queues 3", {7}, "3 of 6000 messages were lost"),
    ("lvc-fanin --publishers 1", {3, 4, 900}, "3 of 2000 last values were lost"),
    ("lvc-fanin --publishers 1", {1998, 1999}, "2 of 2000 last values were lost"),
    ("lvc-fanin --publishers 1", range(2000), "2000 of 2000 last values were lost"),
    ("lvc-fanin --publishers 1 --conflating 1", {5, 1999}, "2 of 2000 last values of a subscriber were lost"),
    ("lvc-subscribers --publishers 1 --keys 100", {3, 900}, "2 of 2000 messages were lost"),
    (f"lvc-conflating --publishers 1 --groups 2 --subscribers 4 {IMPATIENT}", {5}, "2 of 4000 messages were lost"),
    ("lvc-history --publishers 1 --keys 1", {1995}, "the history of eq.00000000.bid has 9 updates, not 10"),
    ("stream-write --publishers 1", {3}, "offset 4 came where offset 3 was due"),
    (f"stream-write --publishers 1 {IMPATIENT}", {1998, 1999}, "2 of 2000 messages of the stream were lost"),
])
def test_a_loss_fails_the_run_and_is_counted(broker, workload, dropped, complaint):
    with faulty_relay(broker, to_client=lambda: dropping_deliveries(dropped)) as uri:
        result = perf(uri, *workload.split())
    assert (result.returncode, result.stderr.splitlines()[-1]) == (1, f"leveret-perf: {complaint}")


@pytest.mark.parametrize("scenario", ["backlog --seconds 0", "discarding --seconds 0", "deadlines --seconds 0.1",
                                      "many-keys", "many-connections", "many-queues", "stalled-consumer",
                                      "hot-key --seconds 0", "reply-queues --seconds 0", "beside-flood",
                                      "stalled-conflating --seconds 0", "beside-purge --seconds 0",
                                      f"beside-expiry --seconds {STALL_PROOF_SECONDS}", "delays --seconds 0.1",
                                      "waiting-retries --seconds 1", "lvc-resume", "long-stream"])
def test_each_scenario_runs_to_its_end_and_reports(program, scenario):
    command = [ROOT / "build/bin/leveret-perf", *scenario.split(), "--count", "200", "--program", program, "--json"]
    report = json.loads(subprocess.check_output(command))
    assert report.pop("scenario") == scenario.split()[0]
    assert max(report.values()) > 0


@pytest.mark.parametrize("scenario", ["beside-stored-limit", "beside-key-limit"])
def test_a_flood_meets_its_limit_in_each_way_of_going_on(program, scenario):
    command = [ROOT / "build/bin/leveret-perf", scenario, "--count", "2", "--seconds", "0", "--program", program]
    report = json.loads(subprocess.check_output([*command, "--json"]))
    assert min(report["reopening_refusals"], report["reconnecting_refusals"]) >= 2


def scaling(program, *arguments):
    return subprocess.run([ROOT / "build/bin/leveret-perf", "scaling", *arguments, "--program", program],
                          capture_output=True, text=True)


@pytest.mark.parametrize("pattern", ["[a-c]*", "d*", "[e-l]*", "[m-p]*", "[q-r]*", "[s-z]*"])
def test_every_scaling_operation_runs_at_one_size_and_at_ten_times(program, pattern):
    names = re.findall(r"^  ([a-z0-9-]+) +\d+  ", scaling(program, "--help").stdout, re.MULTILINE)
    result = scaling(program, pattern, "--factor", "0.0001", "--rest", "0", "--limit", "3", "--json")
    rows = list(map(json.loads, result.stdout.splitlines()))
    assert rows and [row["operation"] for row in rows] == fnmatch.filter(names, pattern)
    for row in rows:
        assert "ratio" in row, row
        smaller, larger = row["runs"]
        assert larger["size"] == 10 * smaller["size"]
        assert row["ratio"] == pytest.approx(larger["cpu_ms"] / smaller["cpu_ms"])
        assert min(larger["wall_ms"], larger["wait_ms"], larger["peak_mb"]) > 0
    assert result.returncode == (2 if any(row["faults"] for row in rows) else 0)


def test_scaling_operations_are_chosen_by_name(program):
    table = scaling(program, "tx-commit-*", "overview", "--factor", "0.001").stdout.splitlines()
    assert [line.split()[:2] for line in table] == [
        ["operation", "N"], ["tx-commit-publishes", "200"], ["tx-commit-acks", "200"], ["overview", "50"]]
    result = scaling(program, "overview", "nothing")
    assert (result.returncode, result.stdout) == (1, "") and "no operation is named 'nothing'" in result.stderr


def test_a_scaling_operation_is_given_up_at_its_limit_and_the_next_one_runs(program):
    result = scaling(program, "reply-queue-churn", "reply-queue-churn", "--factor", "100", "--limit", "0.01", "--json")
    assert ["over 0.01 s" in json.loads(line)["faults"] for line in result.stdout.splitlines()] == [True, True]
    assert result.returncode == 2
