"""--definitions: at the start, on SIGHUP, and with a faulty file."""
import json
import signal

import pytest

from broker_process import FREE_PORTS, drain, persistent
from definitions_file import RELOAD_OUTCOME, export, log_in, write
from refusal import refusal

OPTION = ["--definitions", "definitions.json"]


@pytest.fixture
def start(start_broker, tmp_path):
    def start_with(document):
        write(tmp_path, document)
        return start_broker(*OPTION, *FREE_PORTS, cwd=tmp_path)
    return start_with


def order(channel, *bodies):
    for body in bodies:
        channel.basic_publish("orders", "order.new", body, persistent())


def assert_is_as_exported(broker):
    order(log_in(broker, "admin"), b"1", b"2", b"3", b"4")
    assert drain(log_in(broker, "worker"), "jobs") == [b"2", b"3", b"4"]


def reload(broker):
    broker.process.send_signal(signal.SIGHUP)
    return broker.wait_for_log(RELOAD_OUTCOME)[0]


def warnings(broker):
    return [line.partition("definitions.json: ")[2].strip() for line in broker.log if "warn" in line]


def test_the_policy_keys_of_streams_and_caches_draw_no_warning(start):
    document = export()
    document["policies"].append({"vhost": "shop", "name": "replay", "pattern": "^$", "definition": {
        "max-age": "7D", "stream-max-segment-size-bytes": 10 ** 6, "lvc-ttl": 1000, "lvc-max-keys": 10,
        "lvc-max-bytes": 1000, "lvc-history": 5}})
    assert warnings(start(document)) == []


def test_an_export_is_loaded_and_outlives_its_file(start, start_broker, tmp_path):
    broker = start(export())
    assert warnings(broker) == []
    assert_is_as_exported(broker)
    assert broker.stop() == 0
    assert_is_as_exported(start_broker(*FREE_PORTS, cwd=tmp_path))


def test_loading_again_changes_nothing(start):
    broker = start(export())
    order(log_in(broker, "admin"), b"kept")
    assert "reloaded" in reload(broker)
    broker.restart(signal.SIGTERM)
    assert warnings(broker) == []
    channel = log_in(broker, "admin")
    assert drain(channel, "jobs") == [b"kept"]
    assert_is_as_exported(broker)

    # A second copy of the binding would outlast this.
    channel.queue_unbind("jobs", "orders", "order.*")
    order(channel, b"unrouted")
    assert drain(channel, "jobs") == []


def test_sighup_changes_the_policy_of_a_live_queue(start, tmp_path):
    document = export()
    broker = start(document)
    channel = log_in(broker, "admin")
    channel.queue_declare("overflow")
    order(channel, b"1", b"2", b"3")

    document["policies"][0]["definition"] = {"max-length": 1, "dead-letter-exchange": "",
                                             "dead-letter-routing-key": "overflow"}
    write(tmp_path, document)
    assert "reloaded" in reload(broker)
    order(channel, b"4")
    assert (drain(channel, "jobs"), drain(channel, "overflow")) == ([b"4"], [b"1", b"2", b"3"])


def faulty_export(section, change):
    """Its valid changes would fail assert_is_as_exported."""
    document = export()
    document["users"][0]["password"] = "changed"
    document["policies"][0]["definition"] = {"max-length": 1}
    document[section].append(document[section][-1] | change)
    return document


@pytest.mark.parametrize("section, change, cause", [
    ("users", {"password_hash": "c2hvcnQ="}, "users[2].password_hash: not the base64 of a salted sha512 hash"),
    ("permissions", {"read": "("}, "permissions[2].read: not a regular expression"),
    ("queues", {"durable": False}, "queues[1]: inequivalent arg 'durable'"),
    ("bindings", {"destination": "absent"}, "bindings[1]: no queue 'absent'"),
], ids=["hash", "pattern", "conflict", "last entry"])
def test_an_invalid_file_names_the_place_and_changes_nothing(start, start_broker, program, tmp_path, section, change,
                                                             cause):
    broker = start(export())
    write(tmp_path, faulty_export(section, change))
    outcome = reload(broker)
    assert f"definitions.json: {cause}" in outcome and outcome.endswith("nothing was changed")
    assert_is_as_exported(broker)
    assert broker.stop() == 0

    assert f"definitions.json: {cause}" in refusal(program, *OPTION, cwd=tmp_path)
    assert_is_as_exported(start_broker(*FREE_PORTS, cwd=tmp_path))


def test_an_unreadable_file_is_named(program, tmp_path):
    assert "cannot read definitions.json: No such file" in refusal(program, *OPTION, cwd=tmp_path)
    (tmp_path / "definitions.json").write_text('{\n "users": [],\n "queues": [}')
    assert "definitions.json: line 3, column 13: not valid JSON" in refusal(program, *OPTION, cwd=tmp_path)


def test_each_unused_part_draws_a_warning(start):
    document = export()
    document["parameters"] = [{"component": "shovel", "vhost": "shop", "name": "move", "value": {}}]
    document["users"][1]["limits"] = {"max-sessions": 5}
    document["policies"][0]["definition"]["ha-mode"] = "all"
    broker = start(document)
    assert warnings(broker) == [f"{place}: not used by Leveret" for place in (
        "users[1].limits.max-sessions", "policies[0].definition.ha-mode", "parameters")]
    assert_is_as_exported(broker)


def test_a_file_saved_on_windows_works(start_broker, tmp_path):
    (tmp_path / "definitions.json").write_text(json.dumps(export(), indent=1), encoding="utf-8-sig", newline="\r\n")
    assert_is_as_exported(start_broker(*OPTION, *FREE_PORTS, cwd=tmp_path))
