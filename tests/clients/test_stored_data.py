"""Data that a release stored opens in every later one, and damaged data is named and left alone.

To add the sample for a new format version: /usr/bin/python3 tests/clients/test_stored_data.py
"""
import json
import pathlib
import signal
import subprocess
import tarfile
import tempfile

import pika
import pytest

from broker_process import FREE_PORTS, ROOT, Broker, drain, last_value, persistent
from http_api import Api, path
from logs import changes_of, read_stream
from mqtt_wire import PUBLISH, PUBREC, PUBREL, Client, Stream, Will, ack, publish
from refusal import refusal

SAMPLES = ROOT / "tests/storage/formats"
BODIES = [b"message %d" % number for number in range(600)]
LARGE = bytes(range(256)) * 1200
CENTURY = 100 * 365 * 86_400_000
LEASES = {"x-lvc-match": "topic", "x-lvc-revisions": True, "x-lvc-ttl": CENTURY, "x-lvc-max-keys": 3}
DEFINITIONS = {
    "vhosts": [{"name": "shop"}],
    "users": [{"name": "clerk", "password": "secret"}],
    "permissions": [{"user": "clerk", "vhost": "shop", "configure": "^till$", "write": ".*", "read": ".*"}],
    "policies": [{"name": "short", "vhost": "shop", "pattern": "till", "definition": {"max-length": 1}}],
    "topic_permissions": [{"user": "clerk", "vhost": "shop", "exchange": "amq.topic",
                           "write": "^{username}", "read": ""}],
    "parameters": [
        {"component": "vhost-limits", "vhost": "shop", "name": "limits", "value": {"max-queues": 9}},
        {"component": "operator_policy", "vhost": "shop", "name": "cap",
         "value": {"pattern": "", "apply-to": "queues", "priority": 0, "definition": {"max-length": 9}}},
        {"component": "shovel", "vhost": "shop", "name": "out", "value": {"src-queue": "till"}}],
}


def dead_letters_to(name):
    return {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": name}


def mqtt_session(broker, **fields):
    return Client(Stream(broker.mqtt_port), 5).connect("device", clean=False, session_expiry=0xFFFFFFFF, **fields)


def write_mqtt_sample(broker):
    """Leaves a client connected, with a will, and with QoS 2 exchanges unfinished in both directions."""
    device = mqtt_session(broker, will=Will("state", b"gone", retain=True))
    assert [device.subscribe(topic_filter, 2) for topic_filter in ("own", "$share/group/shared")] == [2, 2]
    device.publish("own", b"released", 2)
    device.send(ack(PUBREC, device.expect(PUBLISH).packet_id), publish(5, "own", b"published", 2, packet_id=9))
    for kind in PUBREL, PUBLISH, PUBREC:
        device.expect(kind)
    token = Api(broker).post("tokens", exchange="amq.mqtt", ttl=1)["token"]
    broker.channel().basic_publish("amq.mqtt", "token", token)
    return device


def check_mqtt_sample(broker):
    device = mqtt_session(broker)
    assert device.expect(PUBREL).packet_id == 1
    again = device.message()
    assert (again.packet_id, again.payload, again.dup) == (2, b"published", True)
    device.send(publish(5, "own", b"published", 2, dup=True, packet_id=9), publish(5, "shared", b"next"))
    assert device.message().payload == b"next"
    channel = broker.channel()
    assert last_value(channel, "amq.mqtt", "state") == b"gone"
    events = path("exchanges", "/", "amq.mqtt", "events", token=last_value(channel, "amq.mqtt", "token"))
    assert Api(broker, user=None).request("GET", events).reason == "the token has expired"


def write_sample(broker):
    """Stores one of each kind of record, leaving some in tables and some in the log."""
    channel = broker.channel()
    channel.exchange_declare("events", "topic", durable=True, arguments={"alternate-exchange": "amq.fanout"})
    channel.exchange_declare("prices", "x-lvc", durable=True)
    channel.exchange_bind("events", "amq.direct", "order.new")
    channel.queue_declare("orders", durable=True, arguments={"x-max-length": 5000})
    channel.queue_declare("parked", durable=True, arguments=dead_letters_to("passing"))
    channel.queue_declare("passing", durable=True, arguments=dead_letters_to("parked") | {"x-message-ttl": 0})
    channel.queue_declare("expired", durable=True)
    channel.queue_declare("delayed", durable=True, arguments=dead_letters_to("expired"))
    channel.queue_bind("orders", "events", "order.*")
    for body in [b"settled"] + BODIES + [LARGE]:
        channel.basic_publish("events", "order.new", body, persistent(headers={"n": len(body)}))
    channel.basic_get("orders", auto_ack=True)
    channel.basic_nack(channel.basic_get("orders")[0].delivery_tag)
    channel.basic_publish("", "passing", b"dead", persistent())
    channel.basic_publish("prices", "eur", b"old", pika.BasicProperties(headers={"BCC": ["copy"]}))
    channel.basic_publish("prices", "large", LARGE)
    channel.queue_declare("ranked", durable=True, arguments={"x-max-priority": 5})
    for priority in 1, 4:
        channel.basic_publish("", "ranked", b"%d" % priority, persistent(priority=priority))
    channel.queue_declare("holding", durable=True, arguments=dead_letters_to("later") | {
        "x-queue-type": "quorum", "x-dead-letter-strategy": "at-least-once", "x-message-ttl": 0})
    channel.basic_publish("", "holding", b"held")
    channel.exchange_declare("leases", "x-lvc", durable=True, arguments=LEASES)
    channel.queue_declare("newest", durable=True, arguments={"x-conflate": True})
    channel.queue_bind("newest", "leases", "#")
    for key, body in ("a", b"stale"), ("gone", b"gone"), ("b", b"b"), ("a", b"a"):
        channel.basic_publish("leases", key, body, persistent())
    channel.queue_declare("retrying", durable=True, arguments={
        "x-message-deduplication": True, "x-delayed-retry-type": "all", "x-delayed-retry-min": CENTURY})
    channel.basic_publish("", "retrying", b"waits", persistent(headers={"x-deduplication-header": "job"}))
    channel.basic_nack(channel.basic_get("retrying")[0].delivery_tag)
    channel.exchange_declare("timer", "x-delayed-message", durable=True, arguments={"x-delayed-type": "fanout"})
    channel.queue_declare("rung", durable=True)
    channel.queue_bind("rung", "timer")
    channel.queue_declare("replayed", durable=True)
    channel.basic_publish("prices", "shared", LARGE, persistent())
    channel.queue_bind("replayed", "prices", "shared")
    channel.exchange_declare("due", "x-delayed-message", durable=True, arguments={"x-delayed-type": "fanout"})
    channel.queue_declare("full", durable=True, arguments={"x-max-length": 1, "x-overflow": "reject-publish"})
    channel.queue_declare("roomy", auto_delete=True)
    for queue in "full", "roomy":
        channel.queue_bind(queue, "due")
    channel.basic_publish("", "full", b"first", persistent())
    channel.basic_publish("due", "", b"awaits room", persistent(headers={"x-delay": 1}))
    next(channel.consume("roomy"))
    channel.cancel()
    channel.queue_declare("log", durable=True, arguments={"x-queue-type": "stream"})
    for body in [LARGE] + BODIES[:50]:
        channel.basic_publish("", "log", body)
    channel.exchange_declare("past", "x-lvc", durable=True, arguments={"x-lvc-history": 3})
    for key, body in ("a", b"0"), ("a", b"1"), ("a", LARGE), ("gone", b"gone"):
        channel.basic_publish("past", key, body)
    channel.queue_declare("marker", durable=True)
    channel.queue_bind("marker", "past", "absent", {"x-lvc-end-marker": True})
    broker.restart(signal.SIGTERM)

    device = write_mqtt_sample(broker)
    channel = broker.channel()
    channel.basic_publish("prices", "eur", b"new")
    channel.basic_publish("", "log", b"last")
    channel.basic_publish("past", "a", b"3")
    channel.basic_publish("past", "gone", b"", persistent(headers={"x-lvc-op": "delete"}))
    channel.basic_publish("leases", "gone", b"", persistent(headers={"x-lvc-op": "delete"}))
    channel.basic_publish("prices", "brief", b"brief", persistent(expiration="1000"))
    channel.basic_publish("", "delayed", b"next century", persistent(expiration=str(CENTURY)))
    for delay in CENTURY, 1000:
        channel.basic_publish("timer", "", b"%d" % delay, persistent(headers={"x-delay": delay}))
    channel.basic_publish("", "delayed", b"overdue", persistent(expiration="1000"))
    broker.stop(signal.SIGKILL)
    device.close()


@pytest.mark.parametrize("sample", sorted(SAMPLES.glob("*.tar.gz")), ids=lambda file: file.name)
def test_everything_in_a_stored_sample_is_found(start_broker, tmp_path, sample):
    subprocess.run(["tar", "-xzf", sample, "-C", tmp_path], check=True)
    version = int((tmp_path / "data/FORMAT").read_text().split()[1])
    broker = start_broker("--data-dir", tmp_path / "data", *FREE_PORTS, "--mqtt-port", 0)
    channel = broker.channel()
    channel.exchange_declare("events", "topic", durable=True, arguments={"alternate-exchange": "amq.fanout"})
    channel.queue_declare("orders", durable=True, arguments={"x-max-length": 5000})
    channel.basic_publish("amq.direct", "order.new", b"routed")

    delivery, properties, body = channel.basic_get("orders", auto_ack=True)
    assert (delivery.exchange, delivery.routing_key, delivery.redelivered) == ("events", "order.new", True)
    assert properties.headers == {"n": len(body)}
    assert [body] + drain(channel, "orders") == BODIES + [LARGE, b"routed"]
    assert [last_value(channel, "prices", key) for key in ("eur", "copy", "large")] == [b"new", b"old", LARGE]
    assert channel.basic_get("parked")[1].headers["x-death"][0]["queue"] == "passing"
    assert drain(channel, "delayed") == [b"next century"]
    assert drain(channel, "expired") == [b"overdue"]
    assert drain(channel, "ranked") == [b"4", b"1"]
    assert [last_value(channel, *place) for place in (("leases", "gone"), ("prices", "brief"))] == [None, None]
    stored = [channel.basic_get("newest", auto_ack=True) for _ in range(3)]
    assert [body for _, _, body in stored] == [b"a", b"", b"b"]
    revision = stored[0][1].headers["x-lvc-revision"]
    channel.basic_publish("leases", "a", b"renewed", persistent(headers={"x-lvc-if-revision": revision}))
    for key in "c", "d":
        channel.basic_publish("leases", key, b"")
    assert [last_value(channel, "leases", key) for key in "ab"] == [b"renewed", None]
    assert drain(channel, "rung") == [b"1000"]
    channel.basic_publish("", "retrying", b"duplicate", persistent(headers={"x-deduplication-header": "job"}))
    assert drain(channel, "retrying") == []
    assert channel.queue_purge("retrying").method.message_count == 1
    channel.queue_declare("later")
    assert next(channel.consume("later"))[2] == b"held"
    if version >= 2:
        _, properties, body = channel.basic_get("replayed")
        assert (properties.headers, body) == ({"x-lvc-replay": True}, LARGE)
        assert drain(channel, "full") == [b"first", b"awaits room"]
    if version < 3:
        assert changes_of(channel, "leases", "b", {"x-lvc-since": revision})[0] == "reset"
    else:
        assert read_stream(broker.channel(), "log") == dict(enumerate([LARGE] + BODIES[:50] + [b"last"]))
        assert changes_of(channel, "past", "a", {"x-lvc-history": 9}) == [b"1", LARGE, b"3"]
        since = {"x-lvc-since": channel.basic_get("marker")[1].headers["x-lvc-revision"]}
        assert [changes_of(channel, "past", key, since) for key in ("a", "gone")] == [[b"3"], ["deleted"]]
    assert Api(broker).get("exchanges", "/", "amq.rabbitmq.event")["internal"]
    if version >= 5:
        check_mqtt_sample(broker)
    if version >= 4:
        exported = Api(broker).get("definitions")
        assert all(exported[section] == DEFINITIONS[section] for section in ("topic_permissions", "parameters"))

    channel = broker.connect(virtual_host="shop", credentials=pika.PlainCredentials("clerk", "secret")).channel()
    channel.queue_declare("till")
    for body in b"old", b"new":
        channel.basic_publish("", "till", body)
    assert drain(channel, "till") == [b"new"]
    with pytest.raises(pika.exceptions.ChannelClosedByBroker, match="ACCESS_REFUSED"):
        channel.queue_declare("safe")


def test_an_older_format_is_marked_as_the_current_one_before_anything_is_written(broker, start_broker, tmp_path):
    (tmp_path / "old").mkdir()
    subprocess.run(["tar", "-xzf", SAMPLES / "format-1.tar.gz", "-C", tmp_path / "old"], check=True)
    data = tmp_path / "old/data"
    (data / "FORMAT.new").mkdir()
    assert "cannot write to data directory" in refusal(broker.command[0], "--data-dir", data, cwd=data)
    assert (data / "FORMAT").read_text() == "leveret 1\n"
    assert all(b"I" + bytes(20) not in log.read_bytes() for log in data.glob("db/*.log"))

    (data / "FORMAT.new").rmdir()
    start_broker("--data-dir", data, *FREE_PORTS).stop(signal.SIGKILL)
    assert (data / "FORMAT").read_text() == (tmp_path / "data/FORMAT").read_text() != "leveret 1\n"
    assert any(b"I" + bytes(20) in log.read_bytes() for log in data.glob("db/*.log"))


def sample_path(data):
    return SAMPLES / f"format-{(data / 'FORMAT').read_text().split()[1]}.tar.gz"


def test_the_current_format_has_a_sample(broker, tmp_path):
    assert sample_path(tmp_path / "data").exists()


def damage(folder, pattern):
    file = max((folder / "data/db").glob(pattern), key=lambda file: file.stat().st_size)
    content = bytearray(file.read_bytes())
    content[len(content) // 8] ^= 0x55
    file.write_bytes(content)
    return file, content


@pytest.mark.parametrize("pattern, how", [("*.log", signal.SIGKILL), ("*.sst", signal.SIGTERM),
                                          ("*.blob", signal.SIGTERM), ("MANIFEST-*", signal.SIGTERM)])
def test_a_damaged_file_is_named_and_left_as_it_is(broker, tmp_path, pattern, how):
    channel = broker.channel()
    channel.queue_declare("q", durable=True)
    for _ in range(100):
        channel.basic_publish("", "q", bytes(2000), persistent())
    broker.stop(how)
    damaged, content = damage(tmp_path, pattern)

    for _ in range(2):
        # Damage among queued messages is met only when they are read.
        with pytest.raises((AssertionError, pika.exceptions.AMQPConnectionError)):
            broker.start()
            drain(broker.channel(), "q")
        assert broker.wait() == 1
        assert damaged.name in broker.log[-1]
        assert damaged.read_bytes() == content


def test_a_damaged_queue_whose_messages_are_overdue_can_be_purged(start_broker, tmp_path):
    broker = start_broker("--data-dir", tmp_path / "data", *FREE_PORTS, variables={"LEVERET_SUSPEND_EXPIRY": "true"})
    channel = broker.channel()
    channel.queue_declare("q", durable=True, arguments={"x-message-ttl": 1})
    for _ in range(100):
        channel.basic_publish("", "q", bytes(2000), persistent())
    broker.stop()
    damaged, _ = damage(tmp_path, "*.blob")
    broker.start(LEVERET_SUSPEND_EXPIRY="false")
    assert broker.wait() == 1 and damaged.name in broker.log[-1]

    broker.start()
    assert broker.channel().queue_purge("q").method.message_count > 0
    broker.stop()
    broker.start(LEVERET_SUSPEND_EXPIRY="false")
    assert drain(broker.channel(), "q") == []


def test_damage_met_while_giving_back_space_is_named_and_stops_no_write(broker, tmp_path):
    channel = broker.channel()
    for name, count in ("damaged", 20), ("purged", 60):
        channel.queue_declare(name, durable=True)
        for _ in range(count):
            channel.basic_publish("", name, bytes(50_000), persistent())
    broker.stop()
    damaged, content = damage(tmp_path, "*.blob")
    broker.start()
    channel = broker.channel()
    channel.queue_purge("purged")
    broker.wait_for_log(f"cannot give back disk space.*{damaged.name}")
    channel.basic_publish("", "purged", b"confirmed", persistent())
    assert damaged.read_bytes() == content
    assert "publishers are blocked" not in "".join(broker.log)


def add_sample():
    with tempfile.TemporaryDirectory() as folder:
        data = pathlib.Path(folder) / "data"
        definitions = data.with_name("definitions.json")
        definitions.write_text(json.dumps(DEFINITIONS))
        write_sample(Broker(ROOT / "build/bin/leveret", ["--data-dir", data, "--definitions", definitions,
                                                         "--default-user", "guest", "--mqtt-port", 0, *FREE_PORTS]))
        with tarfile.open(sample_path(data), "x:gz") as archive:
            archive.add(data, "data")


if __name__ == "__main__":
    add_sample()
