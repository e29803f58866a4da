"""leveretctl: failed jobs, the audit log, backups, queues with problems, and accounts."""
import re

import pika
import pytest

from broker_process import ROOT, drain
from console_scene import back_off, park
from http_api import EVERYTHING, Api
from leveretctl_process import Leveretctl


@pytest.fixture
def ctl(program, broker):
    return Leveretctl(program, broker.uri)


def test_failed_counts_jobs_as_the_docs_show(ctl, broker, api):
    park(broker.channel(), "a", "b", reason="no such address")
    back_off(broker.channel(), "c")
    assert f"```text\n{ctl('failed')}```" in (ROOT / "docs/leveretctl.md").read_text()
    assert ctl.json("failed") == api.get("failed-jobs")
    assert ctl.failure("failed", "--vhost", "absent") == "no vhost 'absent'"
    assert "requires QUEUE" in ctl.failure("failed", "--delayed", status=2)


def test_failed_says_when_it_has_read_only_part_of_a_queue(ctl, broker):
    park(broker.channel(), "first", "second")
    result = ctl.run("failed", "--scan", 1, "--search", "second")
    assert result.stdout.split()[-2:] == [b"parked", b"parked"]
    assert b"read 1 of the 2 messages in 'parked'" in result.stderr


def test_parked_jobs_are_listed_retried_and_discarded_by_id(ctl, broker):
    channel = broker.channel()
    park(channel, "a", "b")
    park(channel, "c" * 100, source="billing", reason="declined")
    first, second, third = ctl.rows("failed", "parked")
    assert first[1:] == ["shipping", "1", "rejected", "a"]
    assert third[1:] == ["billing", "1", "declined", "c" * 80 + "..."]
    for option in ("--origin", "billing"), ("--reason", "declined"), ("--search", "CCC"):
        assert [job["payload"] for job in ctl.json("failed", "parked", *option)] == ["c" * 100]

    assert ctl("retry", "parked", second[0]) == "moved 1\n"
    assert ctl.failure("retry", "parked", second[0]).startswith("1 of 1 not moved: ")
    assert ctl.failure("discard", "parked", second[0], third[0]) == "1 of 2 not discarded: not found in 'parked'"
    assert "is not the id of a message" in ctl.failure("discard", "parked", first[0], "all")
    assert "ID is required" in ctl.failure("retry", "parked", status=2)
    assert [drain(channel, name) for name in ("parked", "shipping", "billing")] == [[b"a"], [b"b"], []]


def test_waiting_retries_are_listed_hurried_and_discarded_by_id(ctl, broker):
    back_off(broker.channel(), "a", "b", "c")
    first, second, third = ctl.rows("failed", "emails", "--delayed")
    assert ctl("retry", "emails", "--delayed", second[0]) == "retried 1\n"
    assert ctl.json("discard", "emails", first[0]) == {"discarded": 1, "not_found": 0}
    assert (drain(broker.channel(), "emails"), ctl.rows("failed", "emails", "--delayed")) == ([b"b"], [third])


def test_audit_shows_the_newest_entries_first(ctl, api):
    api.put("vhosts", "shop")
    for host, name in ("shop", "parcels"), ("/", "letters"):
        api.put("queues", host, name)
    ((day, _, event, user, _, details),) = ctl.rows("audit", "--search", "PARCELS")
    assert re.fullmatch(r"\d{4}-\d\d-\d\d", day) and (event, user) == ("queue.created", "guest") and "shop" in details

    def queues(*options):
        return [entry["details"]["name"] for entry in ctl.json("audit", "--search", "queue.created", *options)]

    assert (queues(), queues("-n", 1), queues("--vhost", "shop")) == (["letters", "parcels"], ["letters"], ["parcels"])


def test_backups_are_listed(ctl, api):
    folder = ctl("backup", "monday").strip()
    ((name, day, _, size, listed),) = ctl.rows("list", "backups")
    assert (name, listed) == ("monday", folder) and int(size) > 0 and re.fullmatch(r"\d{4}-\d\d-\d\d", day)
    assert ctl.json("list", "backups") == api.get("backups")


def test_queues_are_listed_by_problem(ctl, api):
    for name in "empty", "alone":
        api.put("queues", "/", name)
    api.publish("", "alone", "job")
    assert ctl.rows("list", "queues", "--problem", "no_consumer", "--columns", "name") == [["alone"]]
    assert "expected growing" in ctl.failure("list", "queues", "--problem", "slow")


def test_a_user_changes_their_own_password(program, broker, api):
    api.add_user("ann", "management")
    ann = Leveretctl(program, broker.uri.replace("guest", "ann"))
    assert ann.failure("password", "-") == "standard input has no password"
    assert ann("password", "-", given=b"new one\r\n") == ""
    assert Api(broker, "ann", "new one").get("whoami")["tags"] == ["management"]


def test_deleting_a_permission_closes_connections_only_if_asked(ctl, broker, api):
    api.add_user("ann", "", EVERYTHING)
    channel = broker.connect(credentials=pika.PlainCredentials("ann", "ann")).channel()
    assert ctl("delete", "permission", "ann") == ""
    channel.basic_qos()
    ctl("declare", "permission", "ann")
    assert ctl("delete", "permission", "ann", "--close-connections") == "closed 1\n"
    with pytest.raises(pika.exceptions.ConnectionClosedByBroker):
        channel.basic_qos()
