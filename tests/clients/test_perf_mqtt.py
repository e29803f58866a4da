"""leveret-perf's MQTT workloads and its scenarios of idle clients run, count, and notice loss. No speed is asserted."""
import contextlib
import json
import subprocess

import pytest

from broker_process import FREE_PORTS, ROOT
from serving import relaying
from waiting import STALL_PROOF_SECONDS

PERF = ROOT / "build/bin/leveret-perf"
PUBLISH, PUBACK = 3, 4
IMPATIENT = f"--patience {STALL_PROOF_SECONDS}"


@pytest.fixture
def broker(start_broker, tmp_path):
    return start_broker("--data-dir", tmp_path / "data", *FREE_PORTS, "--mqtt-port", "0")


def uri_of(broker, login="guest:guest"):
    return f"mqtt://{login}@127.0.0.1:{broker.mqtt_port}"


def perf(uri, workload):
    return subprocess.run([PERF, *workload.split(), "--uri", uri, "--messages", "2000", "--json"],
                          capture_output=True, text=True)


def complaint_of(result):
    assert result.returncode == 1
    return result.stderr.splitlines()[-1].removeprefix("leveret-perf: ")


@pytest.mark.parametrize("workload, values", [
    ("mqtt-fanin", 2000), ("mqtt-fanin --keys 5 --unconfirmed 7", 5), ("mqtt-fanin --keys 100 --size 20000", 100),
    ("lvc-subscribers", 2000), ("topic --keys 20", 0), ("pipe --size 20000", 0),
    ("mqtt-pipe", 0), ("mqtt-pipe --qos 1", 0), ("mqtt-pipe --qos 1 --publishers 3 --keys 10 --in-flight 50", 0),
])
def test_each_workload_accounts_for_every_message_and_leaves_nothing_retained(broker, api, workload, values):
    result = perf(uri_of(broker), workload)
    assert result.returncode == 0, result.stderr
    report = json.loads(result.stdout)
    assert (report["completed"], report["last_values_checked"]) == (2000, values)
    assert 0 < report["latency_us"]["p50"] <= report["latency_us"]["max"]
    assert api.get("exchanges", "/", "amq.mqtt", "values") == []


def test_a_wrong_address_or_login_is_explained(broker):
    assert complaint_of(perf(broker.uri, "mqtt-pipe")) == "mqtt-pipe needs an MQTT broker"
    assert complaint_of(perf(uri_of(broker), "retry")) == "retry needs an AMQP broker"
    assert complaint_of(perf("http://127.0.0.1", "pipe")).startswith("--uri must be amqp[s]://")
    assert "refused the connection" in complaint_of(perf(uri_of(broker, "guest:wrong"), "mqtt-pipe"))


def test_a_comparison_of_mqtt_brokers_has_a_row_for_each_load(broker, start_broker, tmp_path):
    other = start_broker("--data-dir", tmp_path / "other", *FREE_PORTS, "--mqtt-port", "0")
    command = [ROOT / "bench/compare", uri_of(broker), uri_of(other), "--pids", broker.process.pid, other.process.pid,
               "--rounds", 1, "--seconds", 0.05]
    lines = subprocess.check_output(list(map(str, command)), text=True).splitlines()
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines[3:]]
    assert [row[0] for row in rows] == ["mqtt-fanin", "mqtt-pipe", "mqtt-pipe, QoS 1"]
    assert all("×" in row[2] for row in rows)


@contextlib.contextmanager
def lossy_relay(broker, is_dropped):
    """Gives the URI of a relay that drops some of the packets that the broker sends. Their lengths must fit a byte."""
    def answers(server):
        with server.makefile("rb") as packets:
            while len(header := packets.read(2)) == 2:
                packet = header + packets.read(header[1])
                if not is_dropped(packet):
                    yield packet

    with relaying(broker.mqtt_port, answers=answers) as port:
        yield f"mqtt://127.0.0.1:{port}"


def deliveries(*numbers):
    """The number of a 16 B message is in the six bytes before its time."""
    return lambda packet: packet[0] >> 4 == PUBLISH and int.from_bytes(packet[-14:-8], "big") in numbers


def puback(packet_id):
    return lambda packet: packet == bytes([PUBACK << 4, 2]) + packet_id.to_bytes(2, "big")


@pytest.mark.parametrize("workload, is_dropped, complaint", [
    ("mqtt-pipe", deliveries(3, 4, 900), "3 of 2000 messages were lost"),
    (f"mqtt-pipe {IMPATIENT}", deliveries(3, 1999), "2 of 2000 messages were lost"),
    (f"mqtt-fanin --publishers 1 --size 16 {IMPATIENT}", deliveries(3, 900), "2 of 2000 last values were lost"),
    ("mqtt-pipe --qos 1", puback(5), "a publish was acknowledged twice or out of order, or was never made"),
    (f"mqtt-pipe --qos 1 {IMPATIENT}", puback(2000),
     f"1 of 2000 messages were not confirmed in {STALL_PROOF_SECONDS} s"),
])
def test_a_loss_fails_the_run_and_is_counted(broker, workload, is_dropped, complaint):
    with lossy_relay(broker, is_dropped) as uri:
        assert complaint_of(perf(uri, workload)) == complaint


@pytest.mark.parametrize("scenario", ["many-mqtt-clients", "many-mqtt-sessions", "many-event-streams"])
def test_each_scenario_of_idle_clients_reports_the_memory_for_one(program, scenario):
    command = [PERF, scenario, "--count", "100", "--seconds", "0", "--program", program, "--json"]
    report = json.loads(subprocess.check_output(command))
    assert report.keys() == {"scenario", "resident_mb", "peak_mb", "kb_per_client", "peak_kb_per_client"}
    assert report["resident_mb"] > 0
