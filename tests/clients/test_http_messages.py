"""Messages and last values through the HTTP API."""
import base64
import contextlib
import signal

import pika
import pytest

from broker_process import drain, last_value, persistent
from http_api import path

PARKS = {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "parked"}


@pytest.fixture
def channel(broker):
    channel = broker.channel()
    yield channel
    # A stop would wait for its answer. If the test has restarted the broker, it has gone already.
    with contextlib.suppress(pika.exceptions.StreamLostError):
        channel.connection.close()


def fill(channel, queue, bodies, **arguments):
    channel.queue_declare(queue, durable=True, arguments=arguments)
    for body in bodies:
        channel.basic_publish("", queue, body, persistent())


def payloads(messages):
    return [message["payload"] for message in messages]


def get(api, queue, ackmode="ack_requeue_false", **fields):
    return api.post("queues", "/", queue, "get", ackmode=ackmode, **{"count": 10, "encoding": "auto"} | fields)


def peek(api, queue, **query):
    return api.get("queues", "/", queue, "peek", **query)


def move(api, queue, **fields):
    return api.post("queues", "/", queue, "move", **fields)


def test_properties_come_back_as_they_were_published(api, channel):
    properties = {"content_type": "text/plain", "delivery_mode": 2, "priority": 3, "correlation_id": "c",
                  "expiration": "600000", "timestamp": 1700000000, "user_id": "guest",
                  "headers": {"n": -1, "half": 0.5, "list": [True, "\u00e9", None], "table": {"a": "b"}}}
    fill(channel, "jobs", [])
    assert api.publish("", "jobs", "caf\u00e9", **properties)
    assert not api.publish("", "absent", "")
    assert get(api, "jobs", "ack_requeue_true") == [
        {"exchange": "", "routing_key": "jobs", "properties": properties, "payload": "caf\u00e9", "payload_bytes": 5,
         "payload_encoding": "string", "redelivered": False, "message_count": 0}]
    method, received, body = channel.basic_get("jobs")
    assert (method.redelivered, received.priority, received.timestamp, body) == (True, 3, 1700000000, b"caf\xc3\xa9")


def test_a_payload_that_is_not_text_is_in_base64(api, channel):
    every_byte = base64.b64encode(bytes(range(256))).decode()
    fill(channel, "jobs", ["a\u00e9"])
    # An empty name is the default exchange too.
    api.post("exchanges", "/", "", "publish", routing_key="jobs", payload=every_byte, payload_encoding="base64")
    assert [(m["payload"], m["payload_encoding"]) for m in peek(api, "jobs")] == [
        ("a\u00e9", "string"), (every_byte, "base64")]
    assert [(m["payload"], m["payload_bytes"]) for m in peek(api, "jobs", count=1, truncate=2)] == [("a", 3)]
    assert payloads(get(api, "jobs", count=1, encoding="base64")) == ["YcOp"]
    assert drain(channel, "jobs") == [bytes(range(256))]


def test_a_faulty_publish_is_refused(api, channel):
    fill(channel, "full", ["first"], **{"x-max-length": 1, "x-overflow": "reject-publish"})
    for fields, cause in [
        ({}, "refused"), ({"payload": None}, "payload: missing"), ({"payload_encoding": "base64"}, "not base64"),
        ({"properties": {"user_id": "other"}}, "user_id"), ({"properties": {"priority": 256}}, "0 to 255"),
        ({"properties": {"expiration": "soon"}}, "expiration"),
        ({"properties": {"headers": {"long": "x" * (128 << 10)}}}, "128 KiB"),
    ]:
        reply = api.request("POST", path("exchanges", "/", "amq.default", "publish"),
                            {"routing_key": "full", "payload": "!"} | fields)
        assert reply.status == 400 and cause in reply.reason, reply
    assert drain(channel, "full") == [b"first"]


@pytest.mark.parametrize("ackmode, left, parked", [
    ("ack_requeue_true", [b"1", b"2", b"3"], []), ("reject_requeue_true", [b"1", b"2", b"3"], []),
    ("ack_requeue_false", [b"3"], []), ("reject_requeue_false", [b"3"], [b"1", b"2"]),
])
def test_a_get_settles_as_it_is_asked(api, channel, ackmode, left, parked):
    fill(channel, "parked", [])
    fill(channel, "jobs", "123", **PARKS)
    assert [(m["payload"], m["message_count"]) for m in get(api, "jobs", ackmode, count=2)] == [("1", 2), ("2", 1)]
    assert (drain(channel, "jobs"), drain(channel, "parked")) == (left, parked)
    assert get(api, "jobs") == []


@pytest.mark.parametrize("arguments", [{}, {"x-queue-type": "quorum"}, {"x-max-priority": 3}], ids=str)
def test_a_peek_changes_nothing(api, channel, arguments):
    fill(channel, "jobs", "1234", **arguments)
    assert payloads(peek(api, "jobs")) == list("1234")
    assert payloads(peek(api, "jobs", offset=1, count=2)) == list("23")
    assert peek(api, "jobs", offset=4) == []
    assert [(m["payload"], m["redelivered"]) for m in get(api, "jobs")] == [(body, False) for body in "1234"]


def test_a_paused_queue_takes_messages_and_gives_none_even_after_a_crash(broker, api, channel):
    fill(channel, "jobs", "1")
    api.post("queues", "/", "jobs", "pause")
    broker.restart(signal.SIGKILL)
    channel = broker.channel()
    deliveries = channel.consume("jobs", auto_ack=True, inactivity_timeout=0)
    assert next(deliveries)[2] is None
    channel.basic_publish("", "jobs", "2")
    assert get(api, "jobs") == []
    assert api.get("queues", "/", "jobs", columns="state,messages_ready,consumers") == {
        "state": "paused", "messages_ready": 2, "consumers": 1}
    api.post("queues", "/", "jobs", "resume")
    bodies = (body for _, _, body in deliveries if body)
    assert [next(bodies), next(bodies)] == [b"1", b"2"]


def test_messages_are_moved_by_place_or_by_id(api, channel):
    fill(channel, "from", "123456")
    fill(channel, "to", [])
    assert move(api, "from", destination="to", offset=1, count=2) == {"moved": 2, "not_moved": 0}
    chosen = peek(api, "from")[2]["id"]
    assert move(api, "from", destination="to", ids=[chosen, chosen]) == {
        "moved": 1, "not_moved": 1, "reason": "it is no longer ready in the queue"}
    for fields, status in ({}, 400), ({"destination": "from"}, 400), ({"destination": "absent"}, 404), (
            {"destination": "to", "ids": ["x"]}, 400):
        assert api.request("POST", path("queues", "/", "from", "move"), fields).status == status
    assert (drain(channel, "from"), drain(channel, "to")) == ([b"1", b"4", b"6"], [b"2", b"3", b"5"])


def test_what_does_not_fit_is_not_moved(api, channel):
    fill(channel, "from", "123")
    fill(channel, "to", [], **{"x-max-length": 1, "x-overflow": "reject-publish"})
    assert move(api, "from", destination="to") == {"moved": 1, "not_moved": 2, "reason": "queue 'to' is full"}
    assert (drain(channel, "from"), drain(channel, "to")) == ([b"2", b"3"], [b"1"])


def test_dead_letters_go_back_to_where_each_died(api, channel):
    fill(channel, "parked", ["stray"])
    for queue in "mail", "print":
        fill(channel, queue, [], **PARKS)
        channel.queue_bind(queue, "amq.direct", f"to.{queue}")
        channel.basic_publish("amq.direct", f"to.{queue}", queue)
        get(api, queue, "reject_requeue_false")
    assert move(api, "parked", to_origin=True) == {
        "moved": 2, "not_moved": 1, "reason": "it has no x-death header that names a queue"}
    for queue in "mail", "print":
        (message,) = get(api, queue)
        assert (message["payload"], message["exchange"], message["routing_key"]) == (queue, "amq.direct", f"to.{queue}")
    assert drain(channel, "parked") == [b"stray"]


def test_a_long_move_that_has_been_answered_survives_a_crash(broker, api):
    bodies = [str(number) for number in range(3000)]
    channel = broker.channel(confirms=False)
    fill(channel, "from", bodies)
    fill(channel, "to", [])
    assert move(api, "from", destination="to")["moved"] == len(bodies)
    broker.restart(signal.SIGKILL)
    assert (peek(api, "from"), payloads(peek(api, "to", count=5000))) == ([], bodies)


@pytest.fixture
def prices(channel):
    """The path of its values."""
    channel.exchange_declare("prices", "x-lvc", durable=True, arguments={"x-lvc-match": "topic"})
    for key, price in zip(["fx.GBP", "eq.BOLT", "fx.EUR", "eq.A/B", "fx.EUR", ""], ["1", "22", "0", "4", "333", "5"]):
        channel.basic_publish("prices", key, price)
    return "exchanges", "/", "prices", "values"


def keys(values):
    return [value["key"] for value in values]


def test_last_values_are_listed_by_pattern_and_by_page(api, prices):
    assert {value["key"]: value["payload"] for value in api.get(*prices)} == {
        "fx.GBP": "1", "eq.BOLT": "22", "fx.EUR": "333", "eq.A/B": "4", "": "5"}
    pages = [api.get(*prices, page=page, page_size=2) for page in (1, 2, 3)]
    assert [keys(page["items"]) for page in pages] == [["", "eq.A/B"], ["eq.BOLT", "fx.EUR"], ["fx.GBP"]]
    assert {(page["page_count"], page["total_count"]) for page in pages} == {(3, 5)}
    page = api.get(*prices, pattern="fx.*", page=1, page_size=1)
    assert (keys(page["items"]), page["filtered_count"], page["total_count"]) == (["fx.EUR"], 2, 5)
    assert keys(api.get(*prices, name="bolt")) == ["eq.BOLT"]
    assert keys(api.get(*prices, sort="revision", sort_reverse="true")) == ["", "fx.EUR", "eq.A/B", "eq.BOLT", "fx.GBP"]
    assert api.get(*prices[:3], columns="cached_keys,cached_bytes") == {"cached_keys": 5, "cached_bytes": 8}


def test_one_last_value_is_read(api, channel, prices):
    assert [api.get(*prices, key)["payload"] for key in ("eq.A/B", "")] == ["4", "5"]
    assert api.get(*prices, "fx.EUR")["expires_at"] is None
    channel.basic_publish("prices", "fx.EUR", "6", pika.BasicProperties(expiration="600000"))
    value = api.get(*prices, "fx.EUR")
    # A deadline is rounded up to the millisecond.
    assert value["payload"] == "6" and value["expires_at"] - value["updated_at"] in (600000, 600001)
    assert api.request("GET", path(*prices, "absent")).status == 404
    assert "not of type x-lvc" in api.request("GET", path("exchanges", "/", "amq.topic", "values")).reason


def test_subscribers_hear_of_deleted_values_which_stay_deleted(broker, api, channel, prices):
    fill(channel, "board", [])
    channel.queue_bind("board", "prices", "#", {"x-lvc-snapshot": "none"})
    assert [api.request("DELETE", path(*prices, "eq.BOLT")).status for _ in range(2)] == [204, 404]
    assert api.delete(*prices, pattern="fx.*") == {"deleted": 2}
    notices = {m["routing_key"]: m["properties"]["headers"] for m in get(api, "board")}
    assert {key: (headers["x-lvc-op"], headers["x-lvc-reason"]) for key, headers in notices.items()} == dict.fromkeys(
        ["eq.BOLT", "fx.EUR", "fx.GBP"], ("delete", "deleted"))

    broker.restart(signal.SIGKILL)
    assert sorted(keys(api.get(*prices))) == ["", "eq.A/B"]
    assert api.delete(*prices) == {"deleted": 2}
    assert last_value(broker.channel(), "prices", "#") is None


def test_a_binding_made_through_the_api_gets_its_snapshot(api, channel, prices):
    fill(channel, "board", [])
    api.post("bindings", "/", "e", "prices", "q", "board", routing_key="fx.*")
    assert sorted(drain(channel, "board")) == [b"1", b"333"]
