"""MQTT clients have the broker's users, permissions, limits, alarms and policies."""
import functools
import shutil

import pytest

import mqtt_wire as wire
from broker_process import drain
from event_stream import set_value, values
from http_api import EVERYTHING, Api
from mqtt_devices import (WITH_MQTT, close_reason, connect_refusal, device, each_version, heard, queue_names, retain,
                          retained, subscriber, waiting)
from waiting import wait_until

CACHE = "amq.mqtt"
ANN = {"user": "ann", "password": "ann"}
NOT_AUTHORIZED, QUOTA_EXCEEDED = 0x87, 0x97


@pytest.fixture
def start(start_broker, tmp_path):
    return functools.partial(start_broker, "--data-dir", tmp_path / "data", *WITH_MQTT)


@pytest.fixture
def broker(start):
    return start()


def add_ann(api, **permissions):
    api.add_user("ann", "", EVERYTHING | permissions)


def refused_subscription(client, topic_filter, reason=NOT_AUTHORIZED):
    return client.subscribe(topic_filter, 1) == (reason if client.version == 5 else 0x80)


@each_version
def test_the_user_name_picks_the_virtual_host(broker, api, version):
    api.put("vhosts", "shop")
    api.add_user("ann", "", EVERYTHING, host="shop")
    home = device(broker, version=version)
    shop = device(broker, version=version, user="shop:ann", password="ann")
    retain(home, "door", "home")
    retain(shop, "door", "shop")
    assert (values(api, CACHE), values(api, CACHE, "shop")) == ({"door": "home"}, {"door": "shop"})
    assert retained(broker, user="/:guest") == {"door": "home"}
    for user in "ann", "absent:ann":
        refused = connect_refusal(broker, version=version, user=user, password="ann")
        assert refused.reason in (4, 5, 0x86, NOT_AUTHORIZED)


def test_a_users_own_name_is_not_split(broker, api):
    api.put("vhosts", "shop")
    api.add_user("shop:guest", "", EVERYTHING)
    client = device(broker, user="shop:guest", password="shop:guest")
    assert api.get("connections", columns="user,vhost") == [{"user": "shop:guest", "vhost": "/"}]
    client.disconnect()


def test_a_client_with_no_name_is_the_anonymous_user_if_there_is_one(broker, api, start):
    add_ann(api, write="")
    assert connect_refusal(broker, user=None, password=None).reason in (0x86, NOT_AUTHORIZED)
    assert broker.stop() == 0
    broker = start("--anonymous-user", "ann")
    client = device(broker, user=None, password=None)
    assert Api(broker).get("connections", columns="user") == [{"user": "ann"}]
    assert client.publish("door", "open", 1).reason == NOT_AUTHORIZED
    for password in "wrong", "", None:
        assert connect_refusal(broker, user="ann", password=password).reason == 0x86


def test_failed_logins_are_counted_and_slowed_and_their_passwords_not_logged(broker):
    def metrics():
        return Api(broker, None).request("GET", "/metrics").body.decode()

    # A login is slowed only if it comes within an interval of the last failure. That grows to its longest by the tenth.
    failures = 0
    while "leveret_logins_slowed_total 0\n" in metrics():
        assert failures < 12
        assert connect_refusal(broker, version=3, password="hunter2").reason == 4
        failures += 1
    device(broker).ping()
    assert failures >= 6 and f"leveret_login_failures_total {failures}\n" in metrics()
    assert broker.stop() == 0
    assert "hunter2" not in "".join(broker.log)


def test_a_refused_publish_gets_a_reason_or_closes_the_connection(broker, api):
    add_ann(api)
    api.put("topic-permissions", "/", "ann", exchange=CACHE, write="^mine", read=".*")
    client = device(broker, **ANN)
    assert [client.publish("yours", "x", qos, retain=True).reason for qos in (1, 2)] == [NOT_AUTHORIZED] * 2
    client.publish("yours", "x", 0, retain=True)
    assert close_reason(client) == NOT_AUTHORIZED

    client = device(broker, version=3, **ANN)
    client.send(*(wire.publish(3, topic, "x", 1, retain=True, packet_id=number)
                  for number, topic in enumerate(["mine/1", "yours", "mine/2"], 1)))
    assert [(one.kind, one.packet_id) for one in client.until_closed()] == [(wire.PUBACK, 1)]
    assert values(api, CACHE) == {"mine.1": "x"}
    broker.wait_for_log("yours")


@each_version
@pytest.mark.parametrize("lacking", [{"read": "^mqtt-"}, {"read": "^amq"}, {"write": "^amq"}, {"configure": ""}],
                         ids=["read the exchange", "read the queue", "write the queue", "configure the queue"])
def test_subscribing_takes_each_right(broker, api, version, lacking):
    add_ann(api, **lacking)
    client = device(broker, version=version, **ANN)
    assert refused_subscription(client, "door") and refused_subscription(client, "$share/group/door")
    assert api.get("exchanges", "/", CACHE, "bindings", "source") == []
    add_ann(api)
    assert client.subscribe("door", 1) == 1


def test_a_changed_permission_applies_to_an_open_connection(broker, api):
    add_ann(api)
    client = device(broker, **ANN)
    retain(client, "door", "open")
    api.put("permissions", "/", "ann", **EVERYTHING | {"write": ""})
    assert client.publish("door", "shut", 1, retain=True).reason == NOT_AUTHORIZED
    assert values(api, CACHE) == {"door": "open"}


def test_a_will_takes_the_right_to_write_its_topic(broker, api):
    add_ann(api)
    api.put("topic-permissions", "/", "ann", exchange=CACHE, write="^mine", read=".*")
    assert connect_refusal(broker, will=wire.Will("yours"), **ANN).reason == NOT_AUTHORIZED
    reader = subscriber(broker, "#")
    device(broker, will=wire.Will("mine"), **ANN).close()
    assert heard(reader) == ("mine", "gone")


def test_client_id_in_a_topic_permission_keeps_each_device_to_its_own_topics(broker, api):
    add_ann(api)
    own = r"^devices\.{client_id}\."
    api.put("topic-permissions", "/", "ann", exchange=CACHE, write=own, read=own)
    for name, other in ("d1", "d2"), ("d.3", "dx3"), ("d2|", "d2"):
        client = device(broker, name, **ANN)
        retain(client, f"devices/{name}/state", name)
        assert client.publish(f"devices/{other}/state", "x", 1).reason == NOT_AUTHORIZED
        for topic_filter in "#", "devices/+/state", f"devices/{other}/#", f"$share/group/devices/{other}/#":
            assert refused_subscription(client, topic_filter), topic_filter
        assert client.subscribe(f"devices/{name}/#", 1) == 1
        assert heard(client) == (f"devices/{name}/state", name)


@pytest.mark.parametrize("name", ["+", "#", "*", "d1/inner"])
def test_a_client_id_is_one_plain_word_in_a_topic_permission(broker, api, name):
    add_ann(api)
    api.put("topic-permissions", "/", "ann", exchange=CACHE, write="^$", read=r"^devices\.{client_id}(\.|$)")
    client = device(broker, name, **ANN)
    for topic_filter in "devices/+/state", "devices/#", "devices/d1/inner/state":
        assert refused_subscription(client, topic_filter), topic_filter


def test_a_user_without_rights_on_the_queue_neither_keeps_nor_touches_a_session(broker, api):
    add_ann(api, configure="", read="", write=r"^amq\.mqtt$")
    sensor = device(broker, "sensor", persistent=True, **ANN)
    retain(sensor, "door", "open")
    sensor.disconnect()
    assert queue_names(api) == []

    subscriber(broker, "orders", "sleeper", persistent=True).disconnect()
    device(broker).publish("orders", "tea", 1)
    for clean in False, True:
        assert connect_refusal(broker, "sleeper", clean=clean, **ANN).reason == NOT_AUTHORIZED
    assert waiting(device(broker, "sleeper", persistent=True)) == [("orders", "tea")]


def test_another_user_takes_a_session_only_with_the_rights_to_all_of_it(broker, api):
    add_ann(api, configure="^mqtt-subscription-device$")
    api.put("topic-permissions", "/", "ann", exchange=CACHE, write="", read="^public")
    bystander = device(broker, "bystander")
    assert connect_refusal(broker, "bystander", **ANN).reason == NOT_AUTHORIZED
    subscriber(broker, "private", "device", persistent=True).disconnect()
    bystander.publish("private", "secret", 1)
    assert connect_refusal(broker, clean=False, session_expiry=60, **ANN).reason == NOT_AUTHORIZED

    owner = device(broker, persistent=True)
    assert heard(owner) == ("private", "secret")
    assert owner.subscribe("public", 1) == 1 and owner.unsubscribe("private") == [0]
    assert device(broker, persistent=True, **ANN).connack.session_present


def test_a_resumed_session_loses_the_subscriptions_that_its_user_may_not_make(broker, api):
    add_ann(api)
    client = subscriber(broker, "public/#", persistent=True, **ANN)
    client.subscribe("secret/#", 1)
    client.disconnect()
    api.put("topic-permissions", "/", "ann", exchange=CACHE, write=".*", read=r"^(public|last)\.")
    client, writer = device(broker, "reader", persistent=True, **ANN), device(broker)
    for topic in "secret/plan", "public/news":
        writer.publish(topic, "x", 1)
    assert waiting(client) == [("public/news", "x")]
    assert [one["routing_key"] for one in api.get("exchanges", "/", CACHE, "bindings", "source")] == ["public.#"]


@pytest.mark.parametrize("owner", [("vhost-limits", "/"), ("user-limits", "guest")], ids=["host", "user"])
def test_max_connections(broker, api, owner):
    api.put(*owner, "max-connections", value=2)
    first, connection = device(broker, "first"), broker.connect()
    refused = connect_refusal(broker, "second")
    assert refused.reason == QUOTA_EXCEEDED and "limit" in refused.properties["reason_string"]
    assert connect_refusal(broker, "second", version=3).reason in (3, 5)
    first.disconnect()
    wait_until(lambda: len(api.get("connections")) == 1, "the first has gone")
    device(broker, "second").ping()
    connection.close()


def test_a_client_takes_over_its_own_connection_at_max_connections(broker, api):
    api.put("vhost-limits", "/", "max-connections", value=1)
    stale = device(broker)
    device(broker).ping()
    assert close_reason(stale) == 0x8E


def test_max_queues(broker, api):
    api.put("vhost-limits", "/", "max-queues", value=1)
    first, second = subscriber(broker, "door"), device(broker, "second")
    assert refused_subscription(second, "door", QUOTA_EXCEEDED)
    assert refused_subscription(first, "$share/group/door", QUOTA_EXCEEDED)
    assert connect_refusal(broker, "third", clean=False, session_expiry=60).reason == QUOTA_EXCEEDED
    second.publish("door", "open", 1)
    assert heard(first) == ("door", "open")


def test_max_stored_bytes_still_lets_a_value_be_deleted(broker, api):
    api.put("vhost-limits", "/", "max-stored-bytes", value=1000)
    client = device(broker)
    retain(client, "big", "x" * 1000)
    assert client.publish("more", "x", 1, retain=True).reason == QUOTA_EXCEEDED
    retain(client, "big", "")
    retain(client, "more", "x")
    assert values(api, CACHE) == {"more": "x"}


def test_max_cached_keys_refuses_only_new_keys(broker, api):
    api.put("vhost-limits", "/", "max-cached-keys", value=1)
    client, reader = device(broker), subscriber(broker, "#")
    retain(client, "a", "1")
    assert client.publish("b", "1", 2, retain=True).reason == QUOTA_EXCEEDED
    client.publish("b", "passing", 1)
    retain(client, "a", "2")
    old = device(broker, "old", version=3)
    old.send(wire.publish(3, "b", "1", 1, retain=True))
    assert old.until_closed() == []
    assert waiting(reader) == [("a", "1"), ("b", "passing"), ("a", "2")]


def test_during_an_alarm_publishes_wait_and_subscribers_are_served(broker, api, start, tmp_path):
    set_value(api, "door", "shut", CACHE)
    assert broker.stop() == 0
    broker = start("--disk-free-limit", shutil.disk_usage(tmp_path).total)
    client = device(broker)
    client.send(wire.publish(5, "door", "open", 1, retain=True))
    wait_until(lambda: Api(broker).get("connections", columns="state") == [{"state": "blocked"}], "it is blocked")
    assert heard(subscriber(broker, "door")) == ("door", "shut")


def test_a_client_that_hangs_up_during_an_alarm_is_noticed(start, tmp_path):
    broker = start("--disk-free-limit", shutil.disk_usage(tmp_path).total)
    reader, client = subscriber(broker, "state"), device(broker, keep_alive=1, will=wire.Will("state"))
    client.send(wire.publish(5, "door", "open"))
    client.close()
    assert heard(reader) == ("state", "gone")


@pytest.mark.parametrize("qos, answer", [(1, wire.PUBACK), (2, wire.PUBREC)])
def test_nothing_is_acknowledged_while_the_disk_fails(start, qos, answer):
    broker = start(faulty=True)
    client = device(broker)
    broker.tell_disk("fail-syncs")
    client.send(wire.publish(5, "door", "open", qos, retain=True))
    broker.wait_for_log("publishers are blocked")
    client.ping()
    assert client.unread == []
    broker.tell_disk("heal")
    assert client.expect(answer, 1).reason < 0x80
    broker.cut_power()
    broker.start()
    assert retained(broker) == {"door": "open"}


def test_keep_alive_does_not_run_out_during_an_alarm(start):
    broker = start(faulty=True)
    other = device(broker, "other")
    broker.tell_disk("fail-syncs")
    other.send(wire.publish(5, "a", "1", 1, retain=True))
    broker.wait_for_log("publishers are blocked")
    # One write leaves no time before the publish in which the keep-alive could run out.
    client = wire.Client(wire.Stream(broker.mqtt_port), 5)
    client.send(wire.connect(5, "device", keep_alive=1), wire.publish(5, "b", "1", 1, retain=True))
    assert client.expect(wire.CONNACK).reason == 0
    # This client fell silent later, and is not blocked.
    assert close_reason(device(broker, "silent", keep_alive=1)) == 0x8D
    broker.tell_disk("heal")
    assert client.expect(wire.PUBACK).reason < 0x80


class TestPolicies:
    @pytest.fixture(autouse=True)
    def sleeper(self, broker):
        subscriber(broker, "orders", "sleeper", persistent=True).disconnect()

    @staticmethod
    def apply(api, definition):
        api.put("policies", "/", "sessions", pattern="^mqtt-subscription-", definition=definition)

    def test_max_length_bounds_what_an_absent_client_collects(self, broker, api):
        self.apply(api, {"max-length": 2, "dead-letter-exchange": "", "dead-letter-routing-key": "missed"})
        channel, client = broker.channel(), device(broker)
        channel.queue_declare("missed")
        for order in "123":
            client.publish("orders", order, 1)
        assert waiting(device(broker, "sleeper", persistent=True)) == [("orders", "2"), ("orders", "3")]
        assert drain(channel, "missed") == [b"1"]

    def test_a_full_queue_refuses_a_publish_but_only_drops_one_of_qos_0(self, broker, api):
        self.apply(api, {"max-length": 1, "overflow": "reject-publish"})
        client = device(broker)
        assert [client.publish("orders", qos * "x", qos).reason for qos in (1, 1, 2)] == [0] + [QUOTA_EXCEEDED] * 2
        client.publish("orders", "dropped", 0)
        client.ping()
        assert waiting(device(broker, "sleeper", persistent=True)) == [("orders", "x")]

    def test_expires_removes_an_abandoned_session(self, broker, api):
        self.apply(api, {"expires": 50})
        wait_until(lambda: queue_names(api) == [], "the queue has expired")
        assert not device(broker, "sleeper", persistent=True).connack.session_present
