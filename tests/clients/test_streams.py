"""Streams on the real program, over AMQP and the HTTP API."""
import datetime
import signal

import pika
import pytest

from broker_process import FREE_PORTS, drain
from http_api import EVERYTHING, Api, path
from replay_clients import Reader, append, declare_stream
from test_metrics import samples, scrape
from waiting import wait_until

BODIES = [b"zero", b"one", b"two"]


@pytest.fixture
def channel(broker):
    """The stream "log" holds BODIES."""
    channel = broker.channel()
    declare_stream(channel, "log")
    append(channel, "log", *BODIES)
    return channel


def shown(api, *fields, name="log"):
    queue = api.get("queues", "/", name)
    return tuple(queue.get(field) for field in fields)


def test_each_form_of_offset_starts_where_it_says_and_goes_on(channel):
    starts = {"first": 0, "last": 2, "next": 3, 1: 1, 4: 4, "1h": 0, datetime.datetime(2001, 1, 1): 0,
              datetime.datetime(2100, 1, 1): 3}
    readers = {start: Reader(channel.connection, "log", start) for start in starts}
    append(channel, "log", b"three", b"four")
    everything = list(enumerate(BODIES + [b"three", b"four"]))
    assert {start: reader.take_until(b"four") for start, reader in readers.items()} == {
        start: everything[offset:] for start, offset in starts.items()}


def test_a_filter_picks_messages_and_keeps_their_offsets(channel):
    for colour in "red", "blue", "green":
        channel.basic_publish("", "log", colour, pika.BasicProperties(headers={"x-stream-filter-value": colour}))
    wanted = {"x-stream-filter": ["red", "green"]}
    assert Reader(channel.connection, "log", arguments=wanted).take(2) == [(3, b"red"), (5, b"green")]
    reader = Reader(channel.connection, "log", 2, arguments=wanted | {"x-stream-match-unfiltered": True})
    assert reader.take(3) == [(2, b"two"), (3, b"red"), (5, b"green")]


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM], ids=lambda how: how.name)
def test_messages_and_offsets_outlive_a_restart(broker, api, channel, how):
    bodies = BODIES + [b"large" * 400_000]
    append(channel, "log", bodies[-1])
    for number in range(2):
        broker.restart(how)
        assert shown(api, "first_offset", "next_offset", "messages") == (0, len(bodies), len(bodies))
        channel = broker.channel()
        bodies.append(b"after %d" % number)
        append(channel, "log", bodies[-1])
        assert Reader(channel.connection, "log").take(len(bodies)) == list(enumerate(bodies))


def test_what_was_read_without_a_confirm_outlives_a_power_cut(faulty_broker):
    channel = faulty_broker.channel(confirms=False)
    declare_stream(channel, "log")
    reader = Reader(channel.connection, "log")
    append(channel, "log", *(b"%d" % number for number in range(500)))
    seen = reader.take(100) + reader.received
    faulty_broker.cut_power()
    faulty_broker.start()
    channel = faulty_broker.channel()
    append(channel, "log", b"end")
    assert Reader(channel.connection, "log").take_until(b"end")[:len(seen)] == seen


def test_a_deleted_stream_starts_again_from_nothing(broker, channel):
    assert channel.queue_delete("log").method.message_count == 3
    declare_stream(channel, "log")
    append(channel, "log", b"new")
    broker.restart(signal.SIGKILL)
    assert Reader(broker.connect(), "log").take(1) == [(0, b"new")]


def test_a_size_policy_trims_a_live_stream_and_beats_its_argument(broker, api):
    channel = broker.channel(confirms=False)
    declare_stream(channel, "log", max_length_bytes=100_000)
    append(channel, "log", *(b"%1000d" % number for number in range(80)))
    wait_until(lambda: shown(api, "first_offset", "next_offset") == (0, 80), "all are stored")
    api.put("policies", "/", "small", pattern="^log$", definition={"max-length-bytes": 20_000},
            **{"apply-to": "streams"})
    wait_until(lambda: shown(api, "stored_bytes")[0] < 40_000, "the stream is trimmed")
    first, count, stored = shown(api, "first_offset", "messages", "stored_bytes")
    assert first > 0 and first + count == 80 and stored >= 20_000
    assert Reader(channel.connection, "log", 0).take(1) == [(first, b"%1000d" % first)]

    api.put("policies", "/", "small", pattern="^log$", definition={"max-length-bytes": 10 ** 9})
    assert shown(api, "effective_settings")[0]["max_length_bytes"] == 10 ** 9
    api.delete("policies", "/", "small")
    assert shown(api, "effective_settings")[0]["max_length_bytes"] == 100_000


def test_offsets_go_on_after_an_age_policy_has_emptied_the_stream(broker, api, channel):
    api.put("policies", "/", "brief", pattern="^log$", definition={"max-age": "1s"})
    wait_until(lambda: shown(api, "messages", "stored_bytes") == (0, 0), "all have aged")
    api.delete("policies", "/", "brief")
    broker.restart(signal.SIGKILL)
    assert shown(api, "first_offset", "next_offset") == (3, 3)
    append(broker.channel(), "log", b"three")
    assert Reader(broker.connect(), "log").take(1) == [(3, b"three")]


def test_a_policy_applies_only_to_the_type_that_has_its_keys(api, channel):
    channel.queue_declare("jobs")
    api.put("policies", "/", "aged", pattern="", definition={"max-age": "7D"}, priority=1)
    api.put("policies", "/", "capped", pattern="", definition={"max-length": 1}, priority=2)
    assert shown(api, "policy", "messages") == ("aged", 3)
    api.delete("policies", "/", "capped")
    assert shown(api, "policy", name="jobs") == (None,)
    for definition in {"max-age": "7 days"}, {"max-age": 7}, {"stream-max-segment-size-bytes": -1}:
        reply = api.request("PUT", path("policies", "/", "bad"), {"pattern": "", "definition": definition})
        assert reply.status == 400 and next(iter(definition)) in reply.reason


def test_streams_and_their_policies_move_with_the_definitions(api, channel, start_broker, tmp_path):
    declare_stream(channel, "bounded", max_length_bytes=10 ** 10, max_age="1Y")
    api.put("policies", "/", "week", pattern="^bounded$", definition={"max-age": "7D"}, **{"apply-to": "streams"})
    exported = api.get("definitions")
    other = Api(start_broker("--data-dir", tmp_path / "other", *FREE_PORTS))
    other.call("POST", "/api/definitions", exported)
    for section in "queues", "policies":
        assert other.get("definitions")[section] == exported[section]
    kind, policy, settings = shown(other, "type", "policy", "effective_settings", name="bounded")
    assert (kind, policy, settings["max_age_ms"], settings["max_length_bytes"]) == (
        "stream", "week", 7 * 86_400_000, 10 ** 10)


def test_a_virtual_host_can_make_streams_by_default(broker, api):
    api.put("vhosts", "events", default_queue_type="stream")
    api.put("permissions", "events", "guest", **EVERYTHING)
    for _ in range(2):
        channel = broker.connect(virtual_host="events").channel()
        channel.queue_declare("log", durable=True)
        channel.queue_declare("jobs", durable=True, arguments={"x-queue-type": "classic"})
        channel.queue_declare("mine", exclusive=True)
        assert {queue["name"]: queue["type"] for queue in api.get("queues", "events")} == {
            "log": "stream", "jobs": "classic", "mine": "classic"}
        broker.restart(signal.SIGKILL)


def test_the_api_shows_offsets_and_how_far_each_consumer_is(api, channel):
    assert shown(api, "type", "first_offset", "next_offset", "messages") == ("stream", 0, 3, 3)
    assert shown(api, "stored_bytes")[0] > len(b"".join(BODIES))
    reader = Reader(channel.connection, "log", prefetch=2)
    reader.take(2)
    assert [consumer["offset"] for consumer in api.get("consumers")] == [2]
    reader.channel.basic_ack(2, multiple=True)
    reader.take(1)
    assert [consumer["offset"] for consumer in api.get("consumers")] == [3]
    assert shown(api, "messages", "consumers") == (3, 1)

    channel.queue_declare("jobs")
    assert shown(api, "first_offset", "next_offset", "stored_bytes", name="jobs") == (None, None, None)


def test_a_peek_shows_messages_with_their_offsets(api, channel):
    def peek(**query):
        return [(message["properties"]["headers"]["x-stream-offset"], message["payload"].encode())
                for message in api.get("queues", "/", "log", "peek", **query)]

    assert peek() == list(enumerate(BODIES))
    assert (peek(offset=1, count=1), peek(offset=3)) == ([(1, b"one")], [])
    more = [b"%d" % number for number in range(600)]
    append(channel.connection.channel(), "log", *more)
    Reader(channel.connection, "log", 602).take(1)
    assert peek(offset=2, count=1000) == list(enumerate(BODIES + more))[2:]


def test_nothing_takes_messages_out(broker, api, channel):
    channel.queue_declare("jobs")
    for method, action, body in [("POST", "get", {"ackmode": "ack_requeue_false"}), ("DELETE", "contents", None),
                                 ("POST", "move", {"destination": "jobs"}), ("POST", "move", {"to_origin": True})]:
        reply = api.request(method, path("queues", "/", "log", action), body)
        assert reply.status == 400 and "not supported by stream queues" in reply.reason
    for take in "basic_get", "queue_purge":
        with pytest.raises(pika.exceptions.ConnectionClosedByBroker, match="540.*not supported by stream queues"):
            getattr(broker.channel(), take)("log")
    assert api.request("DELETE", path("queues", "/", "log", **{"if-empty": "true"})).status == 400
    assert shown(api, "messages") == (3,)


def test_a_paused_stream_takes_messages_and_gives_none_even_after_a_crash(broker, api, channel):
    api.post("queues", "/", "log", "pause")
    broker.restart(signal.SIGKILL)
    channel = broker.channel()
    readers = [Reader(channel.connection, "log", start) for start in ("first", "next")]
    append(channel, "log", b"three")
    assert shown(api, "state", "next_offset") == ("paused", 4)
    assert sorted(consumer["offset"] for consumer in api.get("consumers")) == [0, 3]
    api.post("queues", "/", "log", "resume")
    assert [len(reader.take_until(b"three")) for reader in readers] == [4, 1]


def test_messages_can_be_moved_into_a_stream(broker, api, channel):
    channel.queue_declare("parked", durable=True)
    append(channel, "parked", b"three", b"four")
    assert api.post("queues", "/", "parked", "move", destination="log")["moved"] == 2
    assert drain(channel, "parked") == []
    broker.restart(signal.SIGKILL)
    assert Reader(broker.connect(), "log", 3).take(2) == [(3, b"three"), (4, b"four")]


def test_metrics_count_a_stream_and_reading_does_not_shrink_it(api, channel):
    reader = Reader(channel.connection, "log")
    reader.take(3)
    reader.channel.basic_ack(2, multiple=True)
    reader.channel.close()
    totals, each = samples(scrape(api)), samples(scrape(api, "/metrics/per-object"))
    (stored,) = shown(api, "stored_bytes")
    assert totals["leveret_stream_stored_bytes"] == each['leveret_stream_stored_bytes{vhost="/",queue="log"}'] == stored
    expected = {"rabbitmq_queue_messages": 3, "rabbitmq_queue_messages_unacked": 0,
                "rabbitmq_queue_messages_bytes": len(b"".join(BODIES)),
                'rabbitmq_global_messages_delivered_total{protocol="amqp091"}': 3,
                'rabbitmq_global_messages_acknowledged_total{protocol="amqp091"}': 2}
    assert {series: totals[series] for series in expected} == expected


def test_reading_needs_the_read_permission(broker, api, channel):
    reader = api.add_user("reader", "management", {"configure": "", "write": "", "read": "^log$"})
    writer = api.add_user("writer", "management", EVERYTHING | {"read": ""})
    assert [user.request("GET", path("queues", "/", "log", "peek")).status for user in (reader, writer)] == [200, 401]
    assert Reader(broker.connect(credentials=pika.PlainCredentials("reader", "reader")), "log").take(1) == [
        (0, b"zero")]
    with pytest.raises(pika.exceptions.ChannelClosedByBroker, match="403"):
        Reader(broker.connect(credentials=pika.PlainCredentials("writer", "writer")), "log")
