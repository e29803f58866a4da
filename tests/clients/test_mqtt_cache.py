"""A retained message is a cached value, and the same over MQTT, AMQP, HTTP and events."""
import concurrent.futures
import itertools
import threading

import pika
import pytest

import mqtt_wire as wire
from broker_process import FREE_PORTS, drain, last_value, persistent
from event_stream import EventStream, declare_cache, following, set_value, values
from http_api import Api, path
from leveretctl_process import Leveretctl
from mqtt_devices import WITH_MQTT, device, each_version, heard, retain, retained, subscriber, waiting
from waiting import wait_until

CACHE = "amq.mqtt"
PASS = {"x-lvc-op": "pass"}

each_protocol = pytest.mark.parametrize("protocol", ["mqtt", "amqp", "http"])


@pytest.fixture
def broker(start_broker, tmp_path):
    return start_broker("--data-dir", tmp_path / "data", *WITH_MQTT)


@pytest.fixture
def channel(broker):
    return broker.channel()


def bound(channel, pattern, exchange=CACHE, arguments=None):
    name = channel.queue_declare("", exclusive=True, arguments=arguments).method.queue
    channel.queue_bind(name, exchange, pattern)
    return name


def writer(broker, protocol):
    """A function that sets a key, or deletes it if the payload is None, and returns once that is confirmed."""
    if protocol == "mqtt":
        client = device(broker, "")
        return lambda key, payload: retain(client, key.replace(".", "/"), payload or "")
    if protocol == "amqp":
        channel = broker.channel()
        return lambda key, payload: channel.basic_publish(
            CACHE, key, payload or "", persistent(headers=None if payload else {"x-lvc-op": "delete"}))
    api = Api(broker)
    return lambda key, payload: (set_value(api, key, payload, CACHE) if payload else
                                 api.delete("exchanges", "/", CACHE, "values", key))


@each_protocol
def test_a_value_is_read_and_followed_over_every_protocol(broker, api, channel, protocol):
    write = writer(broker, protocol)
    write("prices.EUR", "1.08")
    assert retained(broker, "prices/+", version=3) == retained(broker, "prices/EUR") == {"prices/EUR": "1.08"}
    assert last_value(channel, CACHE, "prices.*") == b"1.08"
    assert values(api, CACHE) == {"prices.EUR": "1.08"}
    stream = EventStream(api, CACHE)
    assert [event.brief for event in stream.snapshot()[-2:]] == [
        ("value", "prices.EUR", "1.08"), ("snapshot-end", "#", None)]

    reader, queue = subscriber(broker, "prices/#"), bound(channel, "prices.#")
    assert heard(reader) == ("prices/EUR", "1.08")
    for payload, event in ("1.09", "value"), (None, "delete"):
        write("prices.EUR", payload)
        message = reader.message()
        assert (message.topic, message.payload.decode(), message.retain) == ("prices/EUR", payload or "", False)
        assert next(stream).brief == (event, "prices.EUR", payload)
    assert drain(channel, queue) == [b"1.08", b"1.09", b""]
    assert (retained(broker), values(api, CACHE), last_value(channel, CACHE, "#")) == ({}, {}, None)


def test_topics_and_keys_map_both_ways(broker, api, channel):
    keys = {"a/b": "a.b", "v1.2/*": "v1%2E2.%2A", "100%/%2E": "100%25.%252E", "/a//": ".a..", "é/日本": "é.日本"}
    client = device(broker)
    for topic in keys:
        retain(client, topic, topic)
    assert values(api, CACHE) == {key: topic for topic, key in keys.items()}
    assert retained(broker) == {topic: topic for topic in keys}
    assert retained(broker, "+/*") == {"v1.2/*": "v1.2/*"}

    api.delete("exchanges", "/", CACHE, "values")
    for key in "odd.a/b", "odd.c+d", "odd.#", "odd.\0", "", b"odd.\xff":
        channel.basic_publish(CACHE, key, "x")
    assert set(retained(broker)) == {"odd/a%2Fb", "odd/c%2Bd", "odd/%23", "odd/%00"}
    assert retained(broker, "odd/a%2Fb") == {}


@each_version
def test_qos_is_the_delivery_mode(broker, channel, version):
    client, queue = device(broker, version=version), bound(channel, "out")
    for qos in 0, 1, 2:
        client.publish("out", "x", qos)
    sent = [channel.basic_get(queue, auto_ack=True)[1] for _ in range(3)]
    assert [(one.delivery_mode == 2, one.headers) for one in sent] == [
        (False, PASS), (True, PASS), (True, PASS | {"x-mqtt-qos": 2})]

    client.subscribe("in", 2)
    for properties in None, persistent(), persistent(headers={"x-mqtt-qos": 2}):
        channel.basic_publish(CACHE, "in", "x", properties)
    assert [client.message().qos for _ in range(3)] == [0, 1, 2]


def test_mqtt_properties_reach_amqp(broker, api, channel):
    queue = bound(channel, "doc")
    retain(device(broker), "doc", "{}", payload_format=1, message_expiry=3600, content_type="application/json",
           response_topic="answers/v1.0", correlation_data=b"42", user_property=[("b", "1"), ("a", "é")])
    properties = channel.basic_get(queue)[1]
    assert (properties.content_type, properties.correlation_id, properties.reply_to, properties.expiration) == (
        "application/json", "42", "answers.v1%2E0", "3600000")
    assert properties.headers.pop("x-mqtt-payload-format") == 1
    assert list(properties.headers.items()) == [("b", "1"), ("a", "é")]
    assert api.get("exchanges", "/", CACHE, "values", "doc")["expires_at"]


def test_amqp_properties_reach_mqtt(broker, channel):
    headers = {"text": "é", "number": -7, "flag": True, "table": {"a": 1}, "list": [1], "nothing": None,
               "x-mqtt-payload-format": 1, "x-mqtt-other": "hidden"}
    channel.basic_publish(CACHE, "doc", "{}", persistent(
        headers=headers, content_type="application/json", correlation_id="42", reply_to="answers.v1%2E0",
        expiration="3600000"))
    properties = subscriber(broker, "doc").message().properties
    assert 3500 < properties.pop("message_expiry") <= 3600
    assert properties == {"payload_format": 1, "content_type": "application/json", "correlation_data": b"42",
                          "response_topic": "answers/v1.0",
                          "user_property": [("text", "é"), ("number", "-7"), ("flag", "true")]}


def test_properties_that_are_too_long_for_amqp_are_headers(broker, channel):
    long = {"content_type": "t" * 256, "correlation_data": b"c" * 256, "response_topic": "r" * 256}
    queue = bound(channel, "doc")
    retain(device(broker), "doc", "x", **long)
    properties = channel.basic_get(queue)[1]
    assert (properties.content_type, properties.correlation_id, properties.reply_to) == (None, None, None)
    assert {name: len(value) for name, value in properties.headers.items()} == {
        "x-mqtt-content-type": 256, "x-mqtt-correlation-data": 256, "x-mqtt-response-topic": 256}
    assert subscriber(broker, "doc").message().properties == long


def test_the_broker_does_not_act_on_user_properties(broker, api, channel):
    pairs = [("CC", "other"), ("plain", "1"), ("BCC", "other"), ("x-lvc-op", "delete"), ("x-lvc-if-revision", "9"),
             ("x-mqtt-qos", "2"), ("x-leveret-cause", "none"), ("n" * 256, "long"), ("plain", "2")]
    queue, client = bound(channel, "#"), device(broker)
    retain(client, "doc", "kept", user_property=pairs)
    assert values(api, CACHE) == {"doc": "kept"}
    message = subscriber(broker, "doc", qos=2).message()
    assert (message.qos, message.properties) == (1, {"user_property": pairs})
    retain(client, "doc", "again", user_property=pairs[:1])
    assert [channel.basic_get(queue)[1].headers for _ in range(2)][1] == {"x-mqtt-property": ["CC", "other"]}


def test_subscribers_get_the_whole_value_of_a_patch_or_an_increment(broker, channel):
    reader = subscriber(broker, "#")
    for key, body, operation in [("doc", '{"a":1}', "merge"), ("doc", '{"b":2}', "merge"),
                                 ("count", "5", "increment"), ("count", "2", "increment")]:
        channel.basic_publish(CACHE, key, body, persistent(headers={"x-lvc-op": operation}))
    assert waiting(reader) == [("doc", '{"a":1}'), ("doc", '{"a":1,"b":2}'), ("count", "5"), ("count", "7")]


def test_subscribers_are_not_told_of_expiry_or_eviction(broker, api):
    api.put("policies", "/", "small", pattern=r"^amq\.mqtt$", definition={"lvc-max-keys": 1})
    reader, client = subscriber(broker, "#"), device(broker)
    for topic in "a", "b":
        retain(client, topic, "1")
    assert values(api, CACHE) == {"b": "1"}
    api.put("policies", "/", "small", pattern=r"^amq\.mqtt$", definition={"lvc-ttl": 1})
    wait_until(lambda: values(api, CACHE) == {}, "the value has expired")
    assert waiting(reader) == [("a", "1"), ("b", "1")]


def test_a_joining_subscriber_never_sees_a_key_step_back(broker):
    """Each protocol has a writer that counts up in keys of its own, among enough others to make a snapshot long."""
    filler = device(broker)
    filler.send(*(wire.publish(5, f"n/filler/{number}", "0", retain=True) for number in range(1500)))
    retain(filler, "n/filler/0", "0")
    stop, latest = threading.Event(), {}

    def count_up(protocol):
        write = writer(broker, protocol)
        for number, index in ((number, index) for number in itertools.count(1) for index in range(3)):
            if stop.is_set():
                return
            write(f"n.{protocol}.{index}", str(number))
            latest[f"n/{protocol}/{index}"] = number

    def follow(changes, floor, allows_gaps):
        seen = {}
        for topic, payload in changes:
            if topic in floor:
                number = int(payload)
                assert number >= floor[topic], topic
                assert topic not in seen or (number > seen[topic] if allows_gaps else number == seen[topic] + 1), topic
                seen[topic] = number
                if all(seen.get(topic, 0) > least + 1 for topic, least in floor.items()):
                    return
        raise AssertionError("the stream ended")

    with concurrent.futures.ThreadPoolExecutor() as threads:
        writers = [threads.submit(count_up, protocol) for protocol in ("mqtt", "amqp", "http")]
        try:
            wait_until(lambda: len(latest) == 9, "every key has a value")
            for round_number in range(6):
                floor = dict(latest)
                reader = subscriber(broker, "n/#", f"reader-{round_number}", qos=round_number % 2)
                follow(iter(lambda: heard(reader), None), floor, allows_gaps=False)
                reader.close()
                floor, stream = dict(latest), EventStream(Api(broker), CACHE)
                follow(((event.data["key"].replace(".", "/"), event.data["payload"]) for event in stream), floor, True)
                stream.close()
        finally:
            stop.set()
    for finished in writers:
        finished.result()


class TestPass:
    @each_version
    def test_a_publish_that_is_not_retained_leaves_the_value(self, broker, api, channel, version):
        client = device(broker, version=version)
        retain(client, "door", "shut")
        queue = bound(channel, "door")
        for payload in "knock", "":
            client.publish("door", payload, 1)
        assert drain(channel, queue) == [b"shut", b"knock", b""]
        assert values(api, CACHE) == {"door": "shut"}

    def test_amqp_and_http_reach_subscribers_without_retaining(self, broker, api, channel):
        reader = subscriber(broker, "#")
        channel.basic_publish(CACHE, "bell", "amqp", persistent(headers=PASS))
        assert api.publish(CACHE, "bell", "http", headers=PASS)
        assert waiting(reader) == [("bell", "amqp"), ("bell", "http")]
        assert values(api, CACHE) == {}

    def test_it_changes_no_revision_or_history_and_is_never_skipped(self, api, channel):
        declare_cache(api, history=5, skip_unchanged=True)
        revision = set_value(api, "a", "1")
        queue = bound(channel, "a", "prices")
        channel.basic_publish("prices", "a", "1", persistent(headers=PASS | {"CC": ["b"]}))
        assert drain(channel, queue) == [b"1", b"1"]
        history = api.get("exchanges", "/", "prices", "values", "a", "history")
        assert [change["revision"] for change in history] == [revision]
        assert values(api) == {"a": "1"}

    def test_a_mandatory_one_that_nothing_takes_is_returned(self, channel):
        with pytest.raises(pika.exceptions.UnroutableError):
            channel.basic_publish(CACHE, "nobody", "x", persistent(headers=PASS), mandatory=True)

    def test_it_does_not_replace_a_value_in_a_conflating_queue(self, channel):
        queue = bound(channel, "door", arguments={"x-conflate": True})
        channel.basic_publish(CACHE, "door", "shut")
        channel.basic_publish(CACHE, "door", "knock", persistent(headers=PASS))
        assert drain(channel, queue)[0] == b"shut"

    def test_it_is_not_a_key_at_the_limit_of_keys(self, api, channel):
        api.put("vhost-limits", "/", "max-cached-keys", value=0)
        queue = bound(channel, "bell")
        channel.basic_publish(CACHE, "bell", "ring", persistent(headers=PASS))
        assert drain(channel, queue) == [b"ring"]

    def test_it_holds_through_a_delay_and_a_second_cache(self, broker, api, channel):
        channel.exchange_declare("later", "x-delayed-message", arguments={"x-delayed-type": "fanout"})
        declare_cache(api)
        channel.exchange_bind("prices", "later")
        channel.exchange_bind(CACHE, "prices", "#")
        reader = subscriber(broker, "#")
        channel.basic_publish("later", "bell", "ring", persistent(headers=PASS | {"x-delay": 10}))
        assert heard(reader) == ("bell", "ring")
        channel.basic_publish("later", "door", "shut", persistent(headers={"x-delay": 10}))
        assert heard(reader) == ("door", "shut")
        assert values(api) == values(api, CACHE) == {"door": "shut"}

    def test_http_does_not_put_one_as_a_value(self, api):
        body = {"payload": "x", "properties": {"headers": PASS}}
        assert api.request("PUT", path("exchanges", "/", CACHE, "values", "a"), body).status == 400

    @pytest.mark.parametrize("since", [[], ["--since", 0]], ids=["conflated", "resuming"])
    def test_a_watch_does_not_show_it_as_a_value(self, broker, api, program, since):
        api.put("policies", "/", "revisions", pattern=r"^amq\.mqtt$", definition={"lvc-history": 1})
        client = device(broker)
        retain(client, "door", "shut")
        with Leveretctl(program, broker.uri).running("lvc", "watch", CACHE, *since) as watch:
            payloads = (line.split()[-1] for line in watch.stdout if "door" in line)
            assert next(payloads) == "shut"
            client.publish("door", "knock", 1)
            retain(client, "door", "open")
            assert next(payloads) == "open"

    def test_a_shovels_copy_does_not_keep_it(self, broker, api, program, start_broker, tmp_path):
        api.put("policies", "/", "revisions", pattern=r"^amq\.mqtt$", definition={"lvc-history": 1})
        far, client = start_broker("--data-dir", tmp_path / "far", *FREE_PORTS), device(broker)
        declare_cache(Api(far))
        retain(client, "door", "shut")
        with Leveretctl(program, broker.uri).running("shovel", "--from-cache", CACHE, "--to", far.uri,
                                                     "--to-cache", "prices"):
            wait_until(lambda: values(Api(far)), "the copy has caught up")
            for topic in "door", "bell":
                client.publish(topic, "knock", 1)
            retain(client, "lamp", "on")
            wait_until(lambda: "lamp" in values(Api(far)), "the copy has followed")
        assert values(Api(far)) == {"door": "shut", "lamp": "on"}

    def test_it_is_not_an_event(self, broker, api):
        stream, client = following(api, CACHE), device(broker)
        client.publish("door", "knock", 1)
        retain(client, "lamp", "on")
        assert next(stream).brief == ("value", "lamp", "on")
