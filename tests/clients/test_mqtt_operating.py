"""What an operator sees of MQTT: options, listings, metrics and definitions."""
import re
import socket

import pytest

import mqtt_wire as wire
from broker_process import FREE_PORTS
from event_stream import declare_cache, following, values
from http_api import EVERYTHING, Api, path
from leveretctl_process import Leveretctl
from mqtt_devices import WITH_MQTT, close_reason, device, heard, queue_names, retain, retained, subscriber, waiting
from refusal import refusal
from test_tls import SERVER, among_certificates, certificates, client_context  # noqa: F401
from waiting import wait_until

CACHE = "amq.mqtt"


@pytest.fixture
def broker(start_broker):
    return start_broker(*WITH_MQTT)


def by_protocol(api, metric):
    """The values that are not 0."""
    text = api.request("GET", "/metrics").body.decode()
    found = re.findall(rf'^{metric}\{{[^}}]*protocol="([^"]+)"[^}}]*\}} (\d+)', text, re.MULTILINE)
    return {protocol: int(value) for protocol, value in found if value != "0"}


def test_without_a_port_there_is_no_mqtt(start_broker):
    broker = start_broker(*FREE_PORTS)
    assert (broker.mqtt_port, broker.mqtts_port) == (None, None)
    assert wire.WebSocket(broker.http_port).status == 404
    assert CACHE not in [exchange["name"] for exchange in Api(broker).get("exchanges")]
    assert Api(broker).request("GET", path("health", "checks", "protocol-listener", "mqtt")).status == 503


def test_a_will_is_held_to_the_largest_message_size(start_broker):
    broker = start_broker(*WITH_MQTT, "--max-message-size", 1024)
    stream = wire.Stream(broker.mqtt_port)
    stream.write(wire.connect(5, "device", will=wire.Will("gone", bytes(1025))))
    broker.wait_for_log("a will of 1025 bytes is larger than the limit of 1024")
    stream.close()


def test_the_listener_is_shown_and_checked(broker, api):
    assert ("mqtt", broker.mqtt_port) in [(one["protocol"], one["port"]) for one in api.get("overview")["listeners"]]
    for check in ("protocol-listener", "mqtt"), ("port-listener", str(broker.mqtt_port)):
        assert api.get("health", "checks", *check)["status"] == "ok"


def test_the_overview_says_which_listeners_use_tls(start_broker):
    broker = start_broker(*FREE_PORTS, *SERVER, "--mqtt-port", 0, "--mqtts-port", 0)
    uses_tls = {one["protocol"]: one["tls"] for one in Api(broker).get("overview")["listeners"]}
    assert (uses_tls["mqtt"], uses_tls["mqtt/ssl"]) == (False, True)


def test_with_tls_only_the_websocket_is_on_https_alone(start_broker):
    broker = start_broker(*FREE_PORTS, *SERVER, "--tls-only", "--mqtts-port", 0, "--https-port", 0)
    assert broker.mqtt_port is None
    assert wire.WebSocket(broker.http_port).status == 403
    tls = client_context()
    tls.check_hostname = False
    wire.Client(wire.WebSocket(broker.https_port, tls), 5).connect("device").ping()


@pytest.mark.parametrize("arguments, named", [
    (["--mqtts-port", 0], "--tls-cert"),
    ([*SERVER, "--tls-only", "--mqtt-port", 0], "--tls-only"),
    (["--mqtt-port", 65536], "--mqtt-port"),
    (["--mqtt-port", 0, "--mqtt-exchange", ""], "--mqtt-exchange"),
    (["--mqtt-port", 0, "--mqtt-exchange", "x" * 256], "--mqtt-exchange"),
    (["--cors-origin", "app.example.com"], "--cors-origin"),
    (["--cors-origin", "https://app.example.com/page"], "--cors-origin"),
])
def test_a_bad_option_is_named(program, tmp_path, arguments, named):
    assert named in refusal(program, *arguments, cwd=tmp_path)


def test_a_port_that_is_taken_is_named(program, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert str(port) in refusal(program, "--mqtt-port", port, cwd=tmp_path)


def test_every_virtual_host_has_the_cache(api):
    api.put("vhosts", "shop")
    for host in "/", "shop":
        assert api.get("exchanges", host, CACHE, columns="type,durable,arguments") == {
            "type": "x-lvc", "durable": True, "arguments": {"x-lvc-match": "topic"}}


def test_retained_messages_and_sessions_outlast_a_run_without_mqtt(broker, start_broker):
    subscriber(broker, "orders", persistent=True).disconnect()
    retain(device(broker), "orders", "tea")
    assert broker.stop() == 0
    assert start_broker(*FREE_PORTS).stop() == 0
    broker.start()
    assert waiting(device(broker, "reader", persistent=True)) == [("orders", "tea")]
    assert retained(broker) == {"orders": "tea"}


def test_another_exchange_is_declared_where_it_is_missing(start_broker):
    broker = start_broker(*WITH_MQTT, "--mqtt-exchange", "prices")
    api = Api(broker)
    api.put("vhosts", "shop")
    for host in "/", "shop":
        retain(device(broker, user=f"{host}:guest"), "fx/EUR", host)
        assert values(api, host=host) == {"fx.EUR": host}
        declare_cache(api, host=host)
    api.delete("exchanges", "/", "prices")
    retain(device(broker), "fx/GBP", "1.27")
    assert values(api) == {"fx.GBP": "1.27"}


def test_an_exchange_that_is_not_a_cache_retains_nothing(start_broker):
    broker = start_broker(*WITH_MQTT, "--mqtt-exchange", "amq.topic")
    reader = subscriber(broker, "fx/+")
    assert reader.connack.properties["retain_available"] == 0
    retain(device(broker, version=3), "fx/EUR", "1.08")
    assert heard(reader) == ("fx/EUR", "1.08")
    assert retained(broker) == {}


def test_connections_queues_and_consumers_are_listed(broker, api, program):
    clients = [subscriber(broker, "a/+", "old", version=3, keep_alive=60), device(broker, "new", persistent=True),
               subscriber(broker, "$share/group/b/#", "web", websocket=True), following(api, CACHE)]
    listed = {one["protocol"]: one for one in api.get("connections")}
    assert set(listed) == {"MQTT 3-1-1", "MQTT 5-0", "Web MQTT 5-0", "SSE"}
    assert {(one["user"], one["vhost"], one["peer_host"]) for one in listed.values()} == {("guest", "/", "127.0.0.1")}
    old = listed["MQTT 3-1-1"]
    assert (old["port"], old["peer_port"]) == (broker.mqtt_port, clients[0].stream.socket.getsockname()[1])
    assert old["client_properties"]["client_id"] == "old"
    assert api.get("connections", old["name"])["protocol"] == "MQTT 3-1-1"
    assert api.get("overview")["object_totals"]["connections"] == 4
    assert len(Leveretctl(program, broker.uri).rows("list", "connections")) == 4

    queues = {one["name"]: (one["durable"], one["exclusive"], one["consumers"]) for one in api.get("queues")}
    assert queues["mqtt-subscription-old"] == (False, True, 1)
    assert queues["mqtt-subscription-new"] == queues["mqtt-shared-group/b/#"] == (True, False, 1)
    assert "mqtt-subscription-old" in [one["queue"]["name"] for one in api.get("consumers")]
    assert [one["routing_key"] for one in api.get("bindings", "/", "e", CACHE, "q", "mqtt-subscription-old")] == ["a.*"]


@pytest.mark.parametrize("websocket", [False, True], ids=["tcp", "websocket"])
def test_closing_a_connection_tells_it_why_and_sends_its_will(broker, api, websocket):
    client = device(broker, websocket=websocket, will=wire.Will("status", qos=1, retain=True))
    (connection,) = api.get("connections")
    assert api.request("DELETE", path("connections", connection["name"]), headers={"X-Reason": "moving"}).status == 204
    (disconnect,) = client.until_closed()
    assert disconnect.reason == 0x98 and "moving" in disconnect.properties["reason_string"]
    assert heard(subscriber(broker, "status")) == ("status", "gone")


@pytest.mark.parametrize("doomed", [("users", "ann"), ("vhosts", "shop")], ids=["user", "host"])
def test_deleting_a_user_or_a_virtual_host_closes_its_clients(broker, api, doomed):
    api.put("vhosts", "shop")
    api.add_user("ann", "", EVERYTHING, host="shop")
    login = {"user": "shop:ann", "password": "ann", "will": wire.Will("status")}
    clients = [subscriber(broker, "#", "new", persistent=True, **login),
               subscriber(broker, "#", "old", version=3, websocket=True, **login)]
    bystander = device(broker)
    api.delete(*doomed)
    assert [close_reason(client) for client in clients] == [0x98, None]
    bystander.ping()
    wait_until(lambda: len(api.get("connections")) == 1, "only the bystander is listed")


def test_a_virtual_host_that_is_made_again_has_nothing_of_the_old_one(broker, api):
    api.put("vhosts", "shop")
    client = subscriber(broker, "orders", persistent=True, user="shop:guest")
    retain(client, "door", "open")
    client.disconnect()
    api.delete("vhosts", "shop")
    api.put("vhosts", "shop")
    assert not device(broker, "reader", persistent=True, user="shop:guest").connack.session_present
    assert retained(broker, user="shop:guest") == {}


def test_deleting_its_queue_ends_a_session(broker, api):
    subscriber(broker, "orders", "away", persistent=True).disconnect()
    present = subscriber(broker, "orders", "present", persistent=True)
    for name in queue_names(api):
        api.delete("queues", "/", name)
    assert close_reason(present) >= 0x80
    for name in "away", "present":
        assert not device(broker, name, persistent=True).connack.session_present


def test_a_message_that_matches_no_subscription_is_dropped(broker, api):
    subscriber(broker, "orders", persistent=True).disconnect()
    assert api.publish("", "mqtt-subscription-reader", "stray")
    device(broker).publish("orders", "tea", 1)
    assert waiting(device(broker, "reader", persistent=True)) == [("orders", "tea")]


def test_metrics_tell_the_protocols_apart(broker, api):
    old, new, stream = device(broker, "old", version=3), subscriber(broker, "#"), following(api, CACHE)
    for topic in "abc":
        retain(old, topic, "1")
        assert heard(new) == (topic, "1") and next(stream).brief == ("value", topic, "1")
    new.publish("$unheard", "1", 0)
    new.ping()
    assert by_protocol(api, "leveret_connections") == {"MQTT 3-1-1": 1, "MQTT 5-0": 1, "SSE": 1}
    assert by_protocol(api, "rabbitmq_global_messages_received_total") == {"mqtt311": 3, "mqtt50": 1}
    assert by_protocol(api, "rabbitmq_global_messages_confirmed_total") == {"mqtt311": 3}
    delivered = by_protocol(api, "rabbitmq_global_messages_delivered_total")
    assert set(delivered) == {"mqtt50", "sse"} and min(delivered.values()) >= 3
    assert by_protocol(api, "rabbitmq_global_messages_acknowledged_total")["mqtt50"] >= 3
    for client in old, new, stream:
        client.close()
    wait_until(lambda: by_protocol(api, "leveret_connections") == {}, "no connection is counted")
    assert by_protocol(api, "rabbitmq_global_messages_received_total") == {"mqtt311": 3, "mqtt50": 1}


@pytest.mark.parametrize("at_start", [False, True], ids=["API", "--definitions"])
def test_definitions_carry_bindings_from_the_cache(broker, api, start_broker, tmp_path, at_start):
    api.put("vhosts", "shop")
    api.put("queues", "shop", "audit", durable=True)
    api.post("bindings", "shop", "e", CACHE, "q", "audit", routing_key="orders.#")
    subscriber(broker, "orders/+", persistent=True, user="shop:guest").disconnect()
    exported = api.request("GET", "/api/definitions")
    (tmp_path / "definitions.json").write_bytes(exported.body)

    far = start_broker("--data-dir", "far", *WITH_MQTT, *(["--definitions", "definitions.json"] if at_start else []))
    if not at_start:
        Api(far).call("POST", "/api/definitions", exported.json)
    device(far, user="shop:guest").publish("orders/1", "tea", 1)
    assert far.connect(virtual_host="shop").channel().basic_get("audit")[2] == b"tea"
    assert waiting(device(far, "reader", persistent=True, user="shop:guest")) == [("orders/1", "tea")]
