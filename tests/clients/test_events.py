"""Server-sent events: their form, resuming, slow readers, and their place among connections."""
import base64
import itertools
import json
import socket

import amqp
import pytest

from broker_process import FREE_PORTS, Broker, persistent
from event_stream import EventStream, applied, declare_cache, following, resumed, set_value, values
from http_api import EVERYTHING, Api, authorization, path
from test_tls import SERVER, among_certificates, certificates, client_context  # noqa: F401
from waiting import wait_until

END = ("snapshot-end", "#", None)
RESET = ("reset", "#", None)


@pytest.fixture(scope="module", autouse=True)
def quiet_stream(request, tmp_path_factory):
    """Opened before the first test and read by the last, so that the other tests fill its wait."""
    program = request.config.invocation_params.dir / request.config.getoption("--broker")
    broker = Broker(program, ["--data-dir", tmp_path_factory.mktemp("quiet"), *FREE_PORTS])
    try:
        declare_cache(Api(broker))
        yield following(Api(broker))
    finally:
        assert broker.stop() == 0, "".join(broker.log)


@pytest.fixture
def prices(api):
    declare_cache(api, revisions=True)


def briefs(events):
    return [event.brief for event in events]


def delete_value(api, key):
    api.delete("exchanges", "/", "prices", "values", key)


def test_a_reader_gets_the_values_and_then_each_change(api, prices):
    first = set_value(api, "eq.ACME.bid", "10", properties={"content_type": "text/plain"})
    set_value(api, "eq.ACME.ask", "11")
    stream = EventStream(api, pattern="eq.*.bid")
    assert (stream.status, stream.headers.get_content_type()) == (200, "text/event-stream")
    assert stream.headers["Cache-Control"] in ("no-cache", "no-store")
    *_, value, end = stream.snapshot()
    assert value.data == {"key": "eq.ACME.bid", "payload": "10", "payload_encoding": "string", "revision": first,
                          "content_type": "text/plain"}
    assert end.data == {"key": "eq.*.bid", "payload": None, "revision": end.id} and end.id >= first

    set_value(api, "eq.BOLT.ask", "8")
    second = set_value(api, "eq.BOLT.bid", "7")
    assert next(stream) == ("value", second, {"key": "eq.BOLT.bid", "payload": "7", "payload_encoding": "string",
                                              "revision": second})
    delete_value(api, "eq.BOLT.bid")
    deleted = next(stream)
    assert deleted == ("delete", deleted.id, {"key": "eq.BOLT.bid", "payload": None, "revision": deleted.id,
                                              "reason": "deleted"})
    assert deleted.id > second


def test_any_payload_and_key_fit_in_an_event(broker, api, prices):
    stream, channel = following(api), broker.channel()
    for text in "", 'a\n\nevent: reset\r\ndata: "\\\0', "é日本\u2028", "x" * (1 << 20):
        channel.basic_publish("prices", text[:40], text)
        assert next(stream).brief == ("value", text[:40], text)
    channel.basic_publish("prices", b"a\xff", b"\xff\0")
    data = next(stream).data
    assert (data["key"], data["payload_encoding"]) == ("a\ufffd", "base64")
    assert base64.b64decode(data["payload"]) == b"\xff\0"
    channel.basic_publish("prices", "large", bytes((1 << 20) + 1))
    event = next(stream)
    assert (event.brief, event.data["payload_bytes"]) == (("value", "large", None), (1 << 20) + 1)


def test_a_patch_gives_the_whole_value_and_a_passing_message_nothing(broker, api, prices):
    set_value(api, "doc", '{"a":1}')
    stream, channel = following(api), broker.channel()
    channel.basic_publish("prices", "doc", "knock", persistent(headers={"x-lvc-op": "pass"}))
    channel.basic_publish("prices", "doc", '{"b":2}', persistent(headers={"x-lvc-op": "merge"}))
    assert json.loads(next(stream).data["payload"]) == {"a": 1, "b": 2}


def test_a_message_with_cc_keys_is_an_event_for_each(broker, api, prices):
    stream, only_b = following(api), following(api, pattern="b")
    broker.channel().basic_publish("prices", "a", "1", persistent(headers={"CC": ["b"]}))
    first, second = next(stream), next(stream)
    assert applied([first, second]) == applied([first, *resumed(api, first.id)]) == {"a": "1", "b": "1"}
    assert next(only_b).brief == ("value", "b", "1")


def test_a_delete_has_its_reason(broker, api):
    declare_cache(api, max_keys=1)
    set_value(api, "a", "1")
    stream, channel = following(api), broker.channel()

    def next_delete():
        return next(event for event in stream if event.name == "delete").data

    set_value(api, "b", "1")
    assert next_delete() == {"key": "a", "payload": None, "revision": 0, "reason": "evicted"}
    channel.basic_publish("prices", "b", "ignored", persistent(headers={"x-lvc-op": "delete"}))
    assert next_delete() == {"key": "b", "payload": None, "revision": 0}
    set_value(api, "c", "1", properties={"expiration": "50"})
    assert next_delete() == {"key": "c", "payload": None, "revision": 0, "reason": "expired"}


def test_a_cache_without_patterns_is_followed_by_one_key(api):
    declare_cache(api, match="exact")
    for key in "ab":
        set_value(api, key, "1")
    assert applied(EventStream(api, pattern="a").snapshot()) == {"a": "1"}
    refused = EventStream(api)
    assert refused.status == 400 and "x-lvc-match" in json.load(refused.response)["reason"]


def test_a_faulty_request_is_refused_and_leaves_nothing(api, prices):
    for status, options in [(404, {"exchange": "absent"}), (404, {"host": "absent"}), (400, {"exchange": "amq.topic"}),
                            (400, {"pattern": "x" * 256}), (400, {"since": "soon"}), (400, {"since": -1})]:
        assert EventStream(api, **options).status == status, options
    assert api.request("PUT", path("exchanges", "/", "prices", "events")).status == 405
    assert (api.get("queues"), api.get("connections")) == ([], [])


def test_a_reader_needs_a_login_and_the_right_to_read_the_pattern(broker, api, prices):
    only_reading = {"configure": "", "write": "", "read": "^prices$"}
    for reader in (Api(broker, None), Api(broker, "guest", "wrong"), api.add_user("untagged", "", EVERYTHING),
                   api.add_user("writer", "management", EVERYTHING | {"read": ""})):
        assert EventStream(reader).status == 401
    ann = api.add_user("ann", "management", only_reading)
    api.put("topic-permissions", "/", "ann", exchange="prices", write="", read=r"^public\.")
    assert [EventStream(ann, pattern=pattern).status for pattern in ("#", "secret.a", "public.#")] == [401, 401, 200]


def test_a_reader_resumes_with_only_what_has_changed(api, prices):
    for key in "abc":
        set_value(api, key, "1")
    stream = following(api)
    set_value(api, "a", "2")
    last_id = next(stream).id
    stream.close()
    for payload in "23":
        set_value(api, "b", payload)
    delete_value(api, "c")
    changes = [("delete", "c", None), ("value", "b", "3")]
    for events in resumed(api, last_id), EventStream(api, since=last_id).snapshot(), resumed(api, last_id, since=0):
        assert (sorted(briefs(events[:-1])), events[-1].brief) == (changes, END)
    assert briefs(resumed(api, events[-1].id)) == [END]


def test_a_reader_that_breaks_off_in_a_snapshot_misses_nothing(api, prices):
    for key in "dacb":
        set_value(api, key, "1")
    first = EventStream(api).snapshot()
    for key in "ca":
        set_value(api, key, "2")
    delete_value(api, "d")
    for events in first, first + resumed(api, first[-1].id):
        for count in range(1, len(events)):
            assert applied(events[:count] + resumed(api, events[count - 1].id)) == values(api), count


@pytest.mark.parametrize("last_id", [0, 2 ** 53 - 1, 2 ** 70, "nonsense"])
def test_an_id_that_the_broker_cannot_vouch_for_brings_a_reset(api, prices, last_id):
    set_value(api, "a", "1")
    events = resumed(api, last_id)
    assert briefs(events) == [RESET, ("value", "a", "1"), END]
    assert (events[0].id, events[0].data["revision"]) == (0, 0)


def test_a_cache_that_was_declared_again_resets_its_readers(api, prices):
    set_value(api, "a", "1")
    stream = EventStream(api)
    last_id = stream.snapshot()[-1].id
    api.delete("exchanges", "/", "prices")
    assert list(stream) == []
    declare_cache(api, revisions=True)
    set_value(api, "b", "1")
    assert briefs(resumed(api, last_id)) == [RESET, ("value", "b", "1"), END]


def test_without_revisions_resuming_is_a_reset(api):
    declare_cache(api)
    for key in "ab":
        set_value(api, key, "1")
    last_id = EventStream(api).snapshot()[-1].id
    delete_value(api, "a")
    assert briefs(resumed(api, last_id)) == [RESET, ("value", "b", "1"), END]


def test_a_slow_reader_skips_to_the_latest_values_and_can_resume_from_any_event(broker, api):
    declare_cache(api, durable=False, revisions=True)
    api.put("policies", "/", "tiny", pattern="", definition={"max-length": 1}, **{"apply-to": "queues"})
    # Without confirms, a busy broker could conflate so much that the rest fits into the socket.
    stream, channel, rounds = following(api, slow=True), broker.channel(), 150
    for number in range(rounds):
        # The last key changes only once, so a wrong id would lose it.
        for key in "abcd" + "e" * (number == rounds - 10):
            channel.basic_publish("prices", key, f"{number}".ljust(32_000))
    channel.basic_publish("prices", "a", "knock", persistent(headers={"x-lvc-op": "pass"}))
    channel.basic_publish("prices", "d", "", persistent(headers={"x-lvc-op": "delete"}))
    channel.close()
    (queue,) = api.get("queues")
    assert 0 < queue["messages_ready"] <= 5 and not queue.get("policy")

    events, expected = [], values(api)
    while applied(events) != expected:
        events.append(next(stream))
    assert len(events) < 3 * rounds
    for key in "abcd":
        numbers = [int(event.data["payload"]) for event in events if event.brief[:2] == ("value", key)]
        assert numbers == sorted(set(numbers))
    for count in range(len(events) - 8, len(events)):
        assert applied(events[:count] + resumed(api, events[count - 1].id)) == expected, count


def test_a_snapshot_that_is_larger_than_the_buffers_is_whole(broker, api):
    declare_cache(api, durable=False)
    channel = broker.channel(confirms=False)
    for number in range(5000):
        channel.basic_publish("prices", str(number), "x" * 1500)
    channel.close()
    assert len(applied(EventStream(api, slow=True).snapshot())) == 5000


def test_a_snapshot_waits_for_a_reader_that_takes_nothing(broker, api):
    declare_cache(api, durable=False)
    channel = broker.connect_with_py_amqp().channel()
    for number in range(25_000):
        channel.basic_publish(amqp.Message("x" * 1000), "prices", str(number))
    channel.close()
    stalled = EventStream(api, slow=True)
    assert len(applied(EventStream(api).snapshot())) == 25_000
    assert max(queue["messages_ready"] for queue in api.get("queues")) < 10_000
    assert len(applied(stalled.snapshot())) == 25_000


def test_a_reader_is_cut_off_before_keys_that_come_and_go_fill_its_queue(broker, api):
    declare_cache(api, durable=False)
    stalled, channel = following(api, slow=True), broker.connect_with_py_amqp().channel()
    for number in range(10):
        channel.basic_publish(amqp.Message("x" * 1_000_000), "prices", f"large.{number}")
    for number in range(21_000):
        channel.basic_publish(amqp.Message(application_headers={"x-lvc-op": "delete"}), "prices", str(number))
    channel.close()
    wait_until(lambda: not api.get("queues"), "the stream has ended")
    stalled.close()


def test_readers_of_one_large_value_each_get_it_with_their_own_id(api, prices):
    streams = [following(api), following(api, pattern="a")]
    revisions = [set_value(api, "a", letter * 5000) for letter in "xy"]
    for stream in streams:
        assert [(event.id, event.data["payload"]) for event in itertools.islice(stream, 2)] == [
            (revisions[0], "x" * 5000), (revisions[1], "y" * 5000)]


def test_a_stream_is_a_connection_and_an_exclusive_queue_until_its_reader_goes(api, prices):
    stream = following(api)
    assert api.get("connections", columns="protocol,user,vhost") == [{"protocol": "SSE", "user": "guest", "vhost": "/"}]
    (queue,) = api.get("queues")
    assert queue["name"].startswith("amq.events-") and queue["exclusive"]
    assert api.get("definitions")["queues"] == api.get("definitions")["bindings"] == []
    stream.close()
    wait_until(lambda: api.get("connections") == api.get("queues") == [], "both are gone")


@pytest.mark.parametrize("limit", [("vhost-limits", "/", "max-connections"), ("vhost-limits", "/", "max-queues"),
                                   ("user-limits", "guest", "max-connections")], ids=" ".join)
def test_streams_count_towards_limits(api, prices, limit):
    api.put(*limit, value=1)
    stream, refused = following(api), EventStream(api)
    assert refused.status == 400 and "limit" in json.load(refused.response)["reason"]
    stream.close()
    wait_until(lambda: api.get("connections") == api.get("queues") == [], "the first has gone")
    assert EventStream(api).status == 200


@pytest.mark.parametrize("doomed", ["connection", "user", "host", "permission"])
def test_a_stream_ends_with_what_it_rests_on(api, doomed):
    api.put("vhosts", "shop")
    declare_cache(api, host="shop")
    stream = following(api.add_user("ann", "management", EVERYTHING, host="shop"), host="shop")
    api.delete(*{"connection": ("connections", api.get("connections")[0]["name"]), "user": ("users", "ann"),
                 "host": ("vhosts", "shop"), "permission": ("permissions", "shop", "ann")}[doomed])
    assert list(stream) == []
    wait_until(lambda: api.get("connections") == api.get("queues") == [], "nothing is left of it")


def test_a_stream_follows_another_request_on_one_connection_and_serves_http_1_0(broker, api, prices):
    set_value(api, "a", "1")
    headers = f"Host: 127.0.0.1\r\nAuthorization: {authorization('guest', 'guest')}\r\n\r\n"
    with socket.create_connection(("127.0.0.1", broker.http_port)) as plain, plain.makefile("r") as answer:
        target = path("exchanges", "/", "prices", "events")
        plain.sendall(f"GET /api/whoami HTTP/1.1\r\n{headers}GET {target} HTTP/1.0\r\n{headers}".encode())
        text = "".join(itertools.takewhile(lambda line: "snapshot-end" not in line, answer))
    assert text.count(" 200 OK") == 2 and "event: value" in text
    assert "chunked" not in text.rpartition(" 200 OK")[2]


def test_events_come_over_https(start_broker):
    broker = start_broker(*FREE_PORTS, *SERVER, "--https-port", 0, "--tls-only")
    api = Api(broker, tls=client_context())
    declare_cache(api)
    stream = following(api)
    set_value(api, "a", "x" * 100_000)
    assert next(stream).brief == ("value", "a", "x" * 100_000)
    assert api.get("connections", columns="ssl") == [{"ssl": True}]
    assert EventStream(Api(broker)).status == 403


def test_a_quiet_stream_is_sent_a_comment(quiet_stream):
    (line,) = quiet_stream.lines()
    assert line.startswith(":")
