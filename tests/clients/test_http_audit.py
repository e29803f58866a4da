"""The latest entries of the audit log, as the API lists them."""
import contextlib
import json
import subprocess
import types

import pytest

from broker_process import FREE_PORTS, clean_environment
from console_scene import back_off
from http_api import Api
from reserved_port import ReservedPort
from waiting import wait_until


def changes(api, **query):
    return [entry["event"] for entry in api.get("audit", **query) if "authentication" not in entry["event"]]


@pytest.mark.parametrize("level", ["debug", "info"])
def test_changes_are_kept_and_what_is_left_to_debug_is_not(start_broker, tmp_path, level):
    broker = start_broker("--data-dir", tmp_path, *FREE_PORTS, "--log-level", level)
    api, channel = Api(broker), broker.channel()
    earlier = changes(api)
    channel.queue_declare("", exclusive=True)
    back_off(channel, "job")
    chosen = [api.get("queues", "/", "emails", "delayed")[0]["id"]]
    for action in "retry", "discard", "discard":
        api.post("queues", "/", "emails", action, ids=chosen)
    assert changes(api) == ["queue.discarded", "queue.retried", "queue.created", *earlier]
    entry = api.get("audit")[0]
    assert (entry["user"], entry["details"]["name"], entry["details"]["messages"]) == ("guest", "emails", 1)
    assert entry["from"].startswith("127.0.0.1") and entry["time"] > 0


def test_entries_are_kept_while_the_log_leaves_them_out(program, tmp_path):
    def has_started():
        with contextlib.suppress(ConnectionError):
            return api.request("GET", "/health/ready").status == 200

    # At this level the broker does not log its ports.
    with contextlib.closing(ReservedPort()) as port:
        api = Api(types.SimpleNamespace(http_port=port.number))
        options = ["--data-dir", tmp_path, "--amqp-port", "0", "--http-port", str(port.number), "--log-level=warning"]
        process = subprocess.Popen([program, *options], env=clean_environment(), stderr=subprocess.PIPE)
        try:
            wait_until(has_started, "the broker serves")
            api.put("queues", "/", "jobs")
            entries = api.get("audit")
        finally:
            process.terminate()
            _, log = process.communicate()
    assert [entry["event"] for entry in entries[:2]] == ["queue.created", "user.authentication.success"]
    assert process.returncode == 0 and b"queue.created" not in log, log


def test_entries_are_narrowed_by_text_and_by_host(api):
    api.put("vhosts", "shop")
    for host, name in ("/", "Letters"), ("shop", "parcels"):
        api.put("queues", host, name)
    api.add_user("ann", "management")
    assert changes(api, search="LETTERS") == ["queue.created"]
    assert changes(api, search="letters", vhost="shop") == []
    assert changes(api, vhost="shop")[:3] == ["user.tags.set", "user.created", "queue.created"]
    assert changes(api, name="queue.") == ["queue.created"] * 2


def test_an_entry_has_neither_a_password_nor_a_large_detail(broker, api):
    api.put("whoami", "password", password="first secret")
    assert Api(broker, "guest", "second secret").request("GET", "/api/whoami").status == 401
    api = Api(broker, "guest", "first secret")
    api.put("queues", "/", "jobs", arguments={"note": "x" * 2000})
    entries = api.get("audit")
    assert [entry["event"] for entry in entries[:3]] == [
        "queue.created", "user.authentication.failure", "user.password.changed"]
    assert entries[0]["details"]["name"] == "jobs" and "arguments" not in entries[0]["details"]
    assert "secret" not in json.dumps(entries) and api.get("users", "guest")["password_hash"] not in json.dumps(entries)


def test_the_last_thousand_changes_are_kept_and_push_out_no_sign_in(broker, api):
    channel = broker.channel()
    for number in range(1010):
        channel.queue_declare(str(number))
    entries = api.get("audit")
    assert [entry["details"]["name"] for entry in entries if entry["event"] == "queue.created"] == [
        str(number) for number in range(1009, 9, -1)]
    assert entries[-1]["event"] == "user.authentication.success"
