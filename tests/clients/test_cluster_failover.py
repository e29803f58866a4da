"""Each feature's state reaches the next leader, which starts as after a crash."""
import random

import pika
import pytest

from broker_process import drain, last_value, persistent
from cluster_checks import store, stored
from http_api import Api
from test_stored_data import dead_letters_to

HOUR = 3_600_000


@pytest.fixture
def channel(cluster):
    return cluster.leader().channel()


def next_body(node, queue):
    return next(node.channel().consume(queue))[2]


def test_delayed_messages_keep_their_deadlines(cluster, channel):
    channel.exchange_declare("later", "x-delayed-message", durable=True, arguments={"x-delayed-type": "fanout"})
    channel.queue_declare("jobs", durable=True)
    channel.queue_bind("jobs", "later")
    channel.basic_publish("later", "", b"in an hour", persistent(headers={"x-delay": HOUR}))
    due = cluster.leader().api.get("exchanges", "/", "later")["next_due_at"]
    channel.basic_publish("later", "", b"soon", persistent(headers={"x-delay": 500}))

    successor = cluster.fail_over()
    assert next_body(successor, "jobs") == b"soon"
    shown = successor.api.get("exchanges", "/", "later")
    assert (shown["messages_delayed"], shown["next_due_at"]) == (1, due)
    assert successor.api.get("queues", "/", "jobs")["messages"] == 1


def test_retries_keep_their_deadlines_and_messages_expire(cluster, channel):
    channel.queue_declare("jobs", durable=True, arguments={
        "x-delayed-retry-type": "all", "x-delayed-retry-min": HOUR, "x-message-deduplication": True})
    channel.queue_declare("expired", durable=True)
    channel.queue_declare("brief", durable=True, arguments=dead_letters_to("expired") | {"x-message-ttl": 500})
    unique = persistent(headers={"x-deduplication-header": "job"})
    channel.basic_publish("", "jobs", b"failed", unique)
    channel.basic_nack(channel.basic_get("jobs")[0].delivery_tag)
    channel.basic_publish("", "brief", b"brief", persistent())
    (waiting,) = cluster.leader().api.get("queues", "/", "jobs", "delayed")

    successor = cluster.fail_over()
    successor.channel().basic_publish("", "jobs", b"duplicate", unique)
    assert [(message["payload"], message["due_at"]) for message in successor.api.get("queues", "/", "jobs", "delayed")
            ] == [("failed", waiting["due_at"])]
    assert stored(successor) == []
    assert next_body(successor, "expired") == b"brief"


def test_last_values_keep_their_revisions_and_queues_go_on_conflating(cluster, channel):
    channel.exchange_declare("prices", "x-lvc", durable=True,
                             arguments={"x-lvc-match": "topic", "x-lvc-revisions": True})
    channel.queue_declare("newest", durable=True, arguments={"x-conflate": True})
    channel.queue_bind("newest", "prices", "#")
    for key, body in ("gold", b"1"), ("tin", b"2"), ("gold", b"3"), ("lead", b"4"):
        channel.basic_publish("prices", key, body)
    channel.basic_publish("prices", "lead", b"", persistent(headers={"x-lvc-op": "delete"}))
    revision = cluster.leader().api.get("exchanges", "/", "prices", "values", "gold")["revision"]

    successor = cluster.fail_over()
    channel, conditional = successor.channel(), persistent(headers={"x-lvc-if-revision": revision})
    assert [last_value(channel, "prices", key) for key in ("gold", "tin", "lead")] == [b"3", b"2", None]
    channel.basic_publish("prices", "gold", b"5", conditional)
    with pytest.raises(pika.exceptions.NackError):
        channel.basic_publish("prices", "gold", b"6", conditional)
    assert successor.api.get("exchanges", "/", "prices", "values", "gold")["revision"] > revision
    assert drain(channel, "newest") == [b"5", b"2", b""]


def test_policies_users_and_permissions_hold(cluster):
    api = cluster.followers()[0].api
    api.put("vhosts", "shop")
    api.put("policies", "shop", "short", pattern="till", definition={"max-length": 1})
    api.add_user("clerk", "", {"configure": "^till$", "write": ".*", "read": ".*"}, "shop")
    api.add_user("dismissed", "administrator")
    api.delete("users", "dismissed")

    successor = cluster.fail_over()
    assert Api(successor, "dismissed", "dismissed").request("GET", "/api/whoami").status == 401
    channel = successor.connect(virtual_host="shop", credentials=pika.PlainCredentials("clerk", "clerk")).channel()
    channel.queue_declare("till")
    for body in b"old", b"new":
        channel.basic_publish("", "till", body)
    assert drain(channel, "till") == [b"new"]
    with pytest.raises(pika.exceptions.ChannelClosedByBroker, match="ACCESS_REFUSED"):
        channel.queue_declare("safe")


def test_a_deleted_default_user_does_not_come_back_with_a_new_leader(cluster):
    cluster.leader().api.add_user("admin", "administrator")
    Api(cluster.leader(), "admin", "admin").delete("users", "guest")
    successor = cluster.fail_over()
    assert Api(successor, "admin", "admin").get("users", columns="name") == [{"name": "admin"}]


def test_a_committed_transaction_is_whole_and_an_open_one_is_gone(cluster):
    follower = cluster.followers()[0]
    store(follower, b"first", b"second")
    store(follower, queue="done")
    channel = follower.channel(confirms=False)
    channel.tx_select()
    for commits in True, False:
        delivery, _, body = channel.basic_get("jobs")
        channel.basic_publish("", "done", body, persistent())
        channel.basic_ack(delivery.delivery_tag)
        if commits:
            channel.tx_commit()
    channel.queue_declare("jobs", passive=True)

    successor = cluster.fail_over()
    assert (stored(successor), stored(successor, "done")) == ([b"second"], [b"first"])


def test_large_messages_survive_whole(cluster):
    bodies = [random.Random(size).randbytes(size) for size in (300_000, 40_000_000, 1)]
    store(cluster.leader(), *bodies)
    assert stored(cluster.fail_over()) == bodies


def test_what_was_transient_is_gone_and_what_was_unacknowledged_is_redelivered(start_cluster):
    # leveret-faulty pages a queue out early, so that transient messages reach the leader's disk.
    cluster = start_cluster(faulty=True)
    leader, channel = cluster.leader(), cluster.leader().channel()
    store(leader, b"unacknowledged")
    channel.queue_declare("scratch")
    channel.queue_declare("private", durable=True, exclusive=True)
    channel.exchange_declare("passing", "fanout")
    for _ in range(200):
        channel.basic_publish("", "jobs", bytes(2000))
    store(leader, b"persistent")
    channel.basic_get("jobs")

    successor = cluster.fail_over()
    assert successor.api.get("queues", columns="name") == [{"name": "jobs"}]
    assert {"name": "passing"} not in successor.api.get("exchanges", columns="name")
    channel = successor.channel()
    delivery, _, body = channel.basic_get("jobs")
    assert (body, delivery.redelivered) == (b"unacknowledged", True)
    assert drain(channel, "jobs") == [b"persistent"]
