"""Waiting retries and delayed messages, as an operator sees them."""
import pytest

from broker_process import drain, persistent
from http_api import Api
from leveretctl_process import Leveretctl

HOUR = 3_600_000


@pytest.fixture
def waiting(broker):
    channel = broker.channel()
    channel.queue_declare("jobs", arguments={"x-delayed-retry-type": "all", "x-delayed-retry-min": HOUR})
    channel.exchange_declare("later", "x-delayed-message", arguments={"x-delayed-type": "fanout"})
    for body in "failed", "fresh":
        channel.basic_publish("", "jobs", body)
    channel.basic_nack(channel.basic_get("jobs")[0].delivery_tag)
    channel.basic_publish("later", "", "delayed", persistent(headers={"x-delay": HOUR}))
    return Api(broker)


@pytest.mark.parametrize("kind, name, body, metric", [
    ("queues", "jobs", "failed", "leveret_queue_retries_waiting"),
    ("exchanges", "later", "delayed", "leveret_exchange_messages_delayed")])
def test_they_are_counted_peeked_at_and_purged(waiting, kind, name, body, metric):
    shown = waiting.get(kind, "/", name)
    (message,) = waiting.get(kind, "/", name, "delayed")
    assert (shown["messages_delayed"], shown["next_due_at"], message["payload"]) == (1, message["due_at"], body)
    metrics = dict(line.rsplit(" ", 1) for line in waiting.request("GET", "/metrics").body.decode().splitlines())
    due = metrics[f"leveret_next_{'retry' if kind == 'queues' else 'delayed'}_timestamp_seconds"]
    assert (metrics[metric], round(float(due) * 1000)) == ("1", message["due_at"])

    assert waiting.delete(kind, "/", name, "delayed") == {"deleted": 1}
    shown = waiting.get(kind, "/", name)
    assert (shown["messages_delayed"], shown["next_due_at"]) == (0, None)
    assert waiting.get("queues", "/", "jobs")["messages_ready"] == 1


@pytest.mark.parametrize("place, body", [(["jobs", "--delayed"], "failed"), (["later", "--exchange"], "delayed")])
def test_leveretctl_peeks_at_them_and_purges_them(waiting, program, broker, place, body):
    ctl = Leveretctl(program, broker.uri)
    assert [row[-1] for row in ctl.rows("peek", *place)] == [body]
    ctl("purge", *place)
    assert ctl.json("peek", *place) == []
    assert [row[-1] for row in ctl.rows("peek", "jobs")] == ["fresh"]


def test_pika_reads_the_negated_delay(broker):
    channel = broker.channel()
    channel.exchange_declare("later", "x-delayed-message", arguments={"x-delayed-type": "fanout"})
    channel.queue_declare("jobs")
    channel.queue_bind("jobs", "later")
    channel.basic_publish("later", "", "job", persistent(headers={"x-delay": 5}))
    assert next(channel.consume("jobs"))[1].headers == {"x-delay": -5}


def test_one_that_meets_a_full_queue_is_shown_awaiting_room(broker):
    channel = broker.channel()
    channel.exchange_declare("later", "x-delayed-message", arguments={"x-delayed-type": "fanout"})
    channel.queue_declare("roomy")
    channel.queue_declare("full", arguments={"x-max-length": 1, "x-overflow": "reject-publish"})
    for queue in "roomy", "full":
        channel.queue_bind(queue, "later")
    channel.basic_publish("", "full", "first")
    channel.basic_publish("later", "", "second", persistent(headers={"x-delay": 1}))
    next(channel.consume("roomy"))

    api = Api(broker)
    assert api.get("queues", "/", "full", columns="messages,messages_awaiting_room") == {
        "messages": 2, "messages_awaiting_room": 1}
    assert "leveret_queue_messages_awaiting_room 1" in api.request("GET", "/metrics").body.decode().splitlines()
    assert drain(channel, "full") == [b"first", b"second"]
