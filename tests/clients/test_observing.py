"""The audit log, events, explain, and what a moved message keeps."""
import base64
import json
import signal

import pika
import pytest

from broker_process import FREE_PORTS, drain
from http_api import EVERYTHING, Api, path
from refusal import refusal

HOSTILE = 'x"}\n{"level": "forged'


def audited(broker):
    """Stops the broker. Every line of its log must be JSON."""
    assert broker.stop() == 0
    return [line for line in map(json.loads, broker.log) if "event" in line]


@pytest.fixture
def json_broker(start_broker, tmp_path):
    return start_broker("--data-dir", tmp_path / "data", *FREE_PORTS, "--log-format", "JSON")


def test_the_audit_log_says_who_did_what_from_where(json_broker):
    api = Api(json_broker)
    ann = api.add_user("ann", "management", EVERYTHING)
    ann.put("exchanges", "/", "prices", type="x-lvc")
    ann.put("exchanges", "/", "prices", "values", HOSTILE, payload="1")
    ann.delete("exchanges", "/", "prices", "values", HOSTILE)
    connection = json_broker.connect(credentials=pika.PlainCredentials("ann", "ann"))
    channel = connection.channel()
    channel.queue_declare("", exclusive=True)
    channel.queue_declare("jobs")
    channel.basic_publish("", "jobs", "m")
    channel.queue_delete("jobs")
    port = connection._impl._transport._sock.getsockname()[1]
    connection.close()
    for user in "ann", "hunter2":
        assert Api(json_broker, user, "wrong").request("GET", path("whoami")).status == 401
    api.delete("users", "ann")

    lines = audited(json_broker)
    assert [(line["event"], line["user"]) for line in lines] == [
        ("user.authentication.success", "guest"), ("user.created", "guest"), ("user.tags.set", "guest"),
        ("permission.created", "guest"), ("user.authentication.success", "ann"), ("exchange.created", "ann"),
        ("value.set", "ann"), ("value.deleted", "ann"), ("user.authentication.success", "ann"),
        ("queue.created", "ann"), ("queue.deleted", "ann"), ("user.authentication.failure", "ann"),
        ("user.authentication.failure", ""), ("user.deleted", "guest")]
    by_event = {line["event"]: line for line in lines}
    assert by_event["value.deleted"]["details"] == {"vhost": "/", "name": "prices", "key": HOSTILE}
    assert by_event["queue.deleted"]["from"] == f"127.0.0.1:{port}"
    assert by_event["queue.deleted"]["details"]["messages"] == 1
    assert "hunter2" not in "".join(json_broker.log)


def test_an_operator_is_audited_even_on_a_temporary_queue_and_not_for_an_unchanged_password(json_broker):
    api, channel = Api(json_broker), json_broker.channel()
    channel.queue_declare("brief", auto_delete=True)
    channel.basic_publish("", "brief", "m")
    api.post("queues", "/", "brief", "get", ackmode="ack_requeue_false")
    api.delete("queues", "/", "brief")
    api.put("users", "guest", password="guest", tags="administrator")
    assert [line["event"] for line in audited(json_broker)][2:] == ["queue.taken", "queue.deleted"]


def test_a_queue_that_expires_is_put_down_to_the_broker(json_broker):
    json_broker.channel().queue_declare("brief", arguments={"x-expires": 1})
    json_broker.wait_for_log("queue.deleted")
    assert [(line["user"], line["from"]) for line in audited(json_broker) if line["event"] == "queue.deleted"] == [
        (None, None)]


def test_a_name_cannot_forge_a_line_of_the_text_log(broker, api):
    api.put("queues", "/", HOSTILE)
    assert json.loads(broker.wait_for_log(r'queue.created by "guest" from \S+ (.*)')[1])["name"] == HOSTILE


def test_the_debug_level_has_every_event_and_a_wrong_level_is_named(start_broker, program, tmp_path):
    broker = start_broker("--data-dir", tmp_path / "data", *FREE_PORTS, variables={"LEVERET_LOG_LEVEL": "debug"})
    broker.channel()
    broker.wait_for_log("debug: audit: channel.created")
    assert "--log-level: 'loud' is not one of" in refusal(program, "--log-level", "loud", cwd=tmp_path)


def test_a_single_node_says_once_that_a_quorum_queue_is_one_copy(broker, api):
    for name in "ab":
        api.put("queues", "/", name, durable=True, arguments={"x-queue-type": "quorum"})
    broker.stop()
    assert sum("has one copy" in line for line in broker.log) == 1


def test_a_durable_queue_of_events_goes_on_after_a_restart(broker, api):
    channel = broker.channel()
    channel.queue_declare("events", durable=True)
    channel.queue_bind("events", "amq.rabbitmq.event", "vhost.*")
    broker.restart(signal.SIGKILL)
    api.put("vhosts", "shop")
    delivery, properties, _ = next(broker.channel().consume("events"))
    assert (delivery.routing_key, properties.headers["name"]) == ("vhost.created", "shop")


def test_turning_tracing_on_leaves_the_virtual_host_as_it_was(api):
    api.put("vhosts", "shop", description="tills", default_queue_type="quorum")
    api.put("vhosts", "shop", tracing=True)
    assert api.get("vhosts", "shop", columns="description,default_queue_type,tracing") == {
        "description": "tills", "default_queue_type": "quorum", "tracing": True}


def explain(api, exchange, key, **headers):
    return api.post("exchanges", "/", exchange, "explain", routing_key=key, properties={"headers": headers})


def test_explain_names_the_queues_that_a_publish_reaches_and_publishes_nothing(broker, api):
    channel = broker.channel()
    channel.exchange_declare("in", "topic", arguments={"alternate-exchange": "amq.fanout"})
    channel.exchange_declare("cache", "x-lvc")
    channel.exchange_bind("cache", "in", "price.*")
    channel.exchange_bind("in", "cache", "price.loop")
    channel.exchange_bind("amq.headers", "in", "order.#")
    queues = {"spilled": ("amq.fanout", ""), "gold": ("cache", "price.gold"), "eu": ("amq.headers", "", {"to": "eu"})}
    for name, binding in queues.items():
        channel.queue_declare(name)
        channel.queue_bind(name, *binding)

    cases = [("price.tin", {}, "kept"), ("price.loop", {}, "kept"), ("price.gold", {}, "routed"),
             ("other", {}, "routed"), ("order.1", {"to": "us"}, "unroutable"),
             ("order.1", {"to": "eu", "BCC": ["price.gold"]}, "routed")]
    answers = [explain(api, "in", key, **headers) for key, headers, _ in cases]
    assert api.get("vhosts", "/")["stored_bytes"] == 0
    for answer, (key, headers, outcome) in zip(answers, cases):
        channel.basic_publish("in", key, "m", pika.BasicProperties(headers=headers))
        assert answer["outcome"] == outcome
        assert {queue["name"] for queue in answer["queues"]} == {name for name in queues if drain(channel, name)}
    assert [(hop["exchange"], hop["via"]) for hop in answers[3]["hops"]] == [
        ("in", "publish"), ("amq.fanout", "alternate-exchange")]
    assert answers[4]["reason"] == "in exchange 'amq.headers', no binding matches"


def test_explain_tells_of_full_queues_limits_delays_and_the_callers_rights(api):
    api.put("queues", "/", "full", arguments={"x-max-length": 0, "x-overflow": "reject-publish"})
    api.put("exchanges", "/", "later", type="x-delayed-message", arguments={"x-delayed-type": "fanout"})
    assert explain(api, "amq.default", "full")["reason"] == "queue 'full' is full"
    assert "no queue is named 'absent'" in explain(api, "amq.default", "absent")["reason"]
    assert explain(api, "later", "", **{"x-delay": 5})["outcome"] == "kept"
    api.put("queues", "/", "q")
    api.post("bindings", "/", "e", "later", "q", "q")
    api.post("bindings", "/", "e", "amq.fanout", "e", "later")
    assert explain(api, "amq.fanout", "", **{"x-delay": 5})["outcome"] == "kept"
    api.post("bindings", "/", "e", "amq.fanout", "q", "q")
    assert explain(api, "amq.fanout", "", **{"x-delay": 5})["outcome"] == "routed"
    api.put("exchanges", "/", "cache", type="x-lvc")
    api.post("bindings", "/", "e", "later", "e", "cache")
    api.put("vhost-limits", "/", "max-cached-keys", value=0)
    api.post("bindings", "/", "e", "later", "q", "full")
    assert "max-cached-keys" in explain(api, "later", "")["reason"]
    assert explain(api, "later", "", **{"x-delay": 5})["outcome"] == "kept"
    reader = api.add_user("reader", "management", EVERYTHING | {"write": ""})
    assert "you could not publish it" in explain(reader, "later", "")["hops"][0]["note"]
    api.put("vhost-limits", "/", "max-stored-bytes", value=0)
    assert "max-stored-bytes" in explain(api, "later", "")["reason"]


def test_only_an_impersonator_may_give_a_message_its_original_address(broker, api):
    for name in "here", "copy":
        api.put("queues", "/", name)
    moved = pika.BasicProperties(headers={"x-leveret-original-address": ["orders", "new"], "CC": ["copy"]})
    with pytest.raises(pika.exceptions.ChannelClosedByBroker, match="impersonator"):
        broker.channel().basic_publish("", "here", "m", moved)
    api.put("users", "guest", password="guest", tags="administrator,impersonator")
    channel = broker.channel()
    channel.basic_publish("", "here", "m", moved)
    (peeked,) = api.get("queues", "/", "here", "peek", raw="true")
    assert (peeked["exchange"], peeked["routing_key"]) == ("orders", "new")
    kept = pika.BasicProperties(headers={"CC": ["copy"]})
    assert base64.b64decode(peeked["raw_properties"]) == b"".join(kept.encode())
    assert drain(channel, "copy") == []
