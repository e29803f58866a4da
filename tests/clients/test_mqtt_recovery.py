"""What MQTT has acknowledged outlasts a kill, a power cut and a failover, and any node of a cluster serves it."""
import signal

import pytest

import mqtt_wire as wire
from broker_process import last_value, persistent
from event_stream import EventStream, applied, following, make_token, resumed, set_value, values, with_token
from http_api import Api
from mqtt_devices import (WITH_MQTT, close_reason, device, heard, queue_names, retain, retained, subscriber, waiting,
                          waiting_messages)
from test_mqtt_clients import Paho, paho
from test_tls import SERVER, add_certificate_user, among_certificates, certificates, client_context  # noqa: F401
from waiting import wait_until

CACHE = "amq.mqtt"


class Lone:
    def __init__(self, broker, crash):
        self.broker, self.crash = broker, crash

    def recover(self):
        self.crash(self.broker)
        self.broker.start()


class Clustered:
    """Clients connect through a follower."""

    def __init__(self, cluster):
        self.cluster, self.broker = cluster, cluster.followers()[0]

    def recover(self):
        old = self.cluster.leader()
        self.cluster.fail_over()
        old.start()
        self.cluster.wait_until_in_sync()
        self.broker = self.cluster.followers()[0]


@pytest.fixture
def site(request, start_broker):
    """`broker` is where clients connect, before and after `recover`."""
    if request.param == "failover":
        return Clustered(request.getfixturevalue("start_cluster")("--mqtt-port", 0))
    broker = start_broker(*WITH_MQTT, faulty=request.param == "power cut")
    return Lone(broker, {"stop": lambda broker: broker.stop(), "kill": lambda broker: broker.stop(signal.SIGKILL),
                         "power cut": lambda broker: broker.cut_power()}[request.param])


def after(*faults):
    return pytest.mark.parametrize("site", faults, indirect=True)


@after("kill", "power cut", "failover")
def test_values_and_sessions_survive(site):
    reader = device(site.broker, "reader", persistent=True)
    reader.subscribe("orders/+", wire.options(1, retain_as_published=True), subscription_id=7)
    reader.subscribe("dropped", 1)
    reader.unsubscribe("dropped")
    reader.disconnect()
    subscriber(site.broker, "orders/#", "old", version=3, persistent=True).disconnect()
    subscriber(site.broker, "$share/group/orders/#", "member", persistent=True).disconnect()
    fleeting, client = subscriber(site.broker, "other", "fleeting"), device(site.broker)
    site.broker.channel().basic_publish(CACHE, "from.amqp", "1", persistent())
    set_value(Api(site.broker), "from.http", "2", CACHE)
    retain(client, "from/mqtt", "3", user_property=[("a", "b")])
    for payload in "4", "":
        retain(client, "from/deleted", payload)
    client.publish("orders/1", "tea", 1)
    retain(client, "orders/2", "jam")

    site.recover()
    fleeting.close()
    broker, api = site.broker, Api(site.broker)
    expected = {"from.amqp": "1", "from.http": "2", "from.mqtt": "3", "orders.2": "jam"}
    assert values(api, CACHE) == applied(EventStream(api, CACHE).snapshot()) == expected
    assert retained(broker) == {key.replace(".", "/"): payload for key, payload in expected.items()}
    assert last_value(broker.channel(), CACHE, "from.mqtt") == b"3"
    assert subscriber(broker, "from/mqtt", "late").message().properties == {"user_property": [("a", "b")]}
    assert "mqtt-subscription-fleeting" not in queue_names(api)

    orders, client = [("orders/1", "tea"), ("orders/2", "jam"), ("orders/3", "egg")], device(broker)
    for topic, payload in ("dropped", "x"), orders[2]:
        client.publish(topic, payload, 1)
    reader = device(broker, "reader", persistent=True)
    assert reader.connack.session_present
    assert [(one.topic, one.retain, one.properties["subscription_id"]) for one in waiting_messages(reader)] == [
        ("orders/1", False, [7]), ("orders/2", True, [7]), ("orders/3", False, [7])]
    assert waiting(device(broker, "old", version=3, persistent=True)) == orders
    member = device(broker, "member", persistent=True)
    assert [heard(member) for _ in orders] == orders


@after("power cut")
def test_connack_suback_and_unsuback_mean_synced(site):
    def crash_and_resume():
        site.recover()
        return device(site.broker, persistent=True)

    client = device(site.broker, persistent=True)
    client = crash_and_resume()
    assert client.connack.session_present
    client.subscribe("orders", 1)
    client = crash_and_resume()
    client.publish("orders", "tea", 1)
    assert heard(client) == ("orders", "tea")
    client.unsubscribe("orders")
    client = crash_and_resume()
    client.publish("orders", "jam", 1)
    assert waiting(client) == []
    client = device(site.broker, clean=True)
    assert not crash_and_resume().connack.session_present


@after("kill")
def test_a_delivery_in_flight_comes_again_and_a_waiting_one_of_qos_0_does_not(site):
    reader, client = subscriber(site.broker, "orders", persistent=True), device(site.broker)
    client.publish("orders", "tea", 1)
    assert not reader.expect(wire.PUBLISH).dup
    reader.disconnect()
    client.publish("orders", "lost", 0)
    client.publish("orders", "jam", 1)
    site.recover()
    first, second = waiting_messages(device(site.broker, "reader", persistent=True))
    assert (first.payload, first.dup, second.payload) == (b"tea", True, b"jam")


@pytest.mark.parametrize("site, version", [("kill", 3), ("power cut", 5), ("failover", 5)], indirect=["site"])
def test_qos_2_is_exactly_once_from_a_client(site, version):
    """The client saw no PUBREC for the first, none of its PUBREL arrived for the second, and the third was complete."""
    subscriber(site.broker, "orders", persistent=True).disconnect()
    client = device(site.broker, version=version, persistent=True)
    for number in 1, 2, 3:
        client.send(wire.publish(version, "orders", str(number), 2, packet_id=number))
        client.expect(wire.PUBREC, number)
    client.send(wire.ack(wire.PUBREL, 3))
    client.expect(wire.PUBCOMP, 3)

    site.recover()
    client = device(site.broker, version=version, persistent=True)
    for number, payload, dup in (1, "1", True), (3, "4", False):
        client.send(wire.publish(version, "orders", payload, 2, packet_id=number, dup=dup))
        assert client.expect(wire.PUBREC, number).reason < 0x80
    for number in 1, 2, 3:
        client.send(wire.ack(wire.PUBREL, number))
        assert client.expect(wire.PUBCOMP, number).reason == 0
    assert waiting(device(site.broker, "reader", persistent=True)) == [("orders", payload) for payload in "1234"]


@pytest.mark.parametrize("site, version", [("kill", 3), ("power cut", 5), ("failover", 5)], indirect=["site"])
def test_qos_2_is_exactly_once_to_a_client(site, version):
    """The first delivery has got as far as PUBREL, and the second is not yet answered."""
    reader = subscriber(site.broker, "orders", qos=2, version=version, persistent=True)
    client = device(site.broker)
    for payload in "1", "2":
        client.publish("orders", payload, 2)
    first, second = reader.expect(wire.PUBLISH), reader.expect(wire.PUBLISH)
    reader.send(wire.ack(wire.PUBREC, first.packet_id))
    reader.expect(wire.PUBREL, first.packet_id)

    site.recover()
    reader = device(site.broker, "reader", version=version, persistent=True)
    reader.expect(wire.PUBREL, first.packet_id)
    reader.send(wire.ack(wire.PUBCOMP, first.packet_id))
    again = reader.message()
    assert (again.payload, again.packet_id, again.dup) == (b"2", second.packet_id, True)
    assert waiting(reader) == []


@after("power cut")
def test_qos_2_is_exactly_once_through_crashes_in_mid_flow(site):
    """Both clients keep their side of the protocol, and the power goes after each batch of answers."""
    total, unsent = 200, list(range(1, 201))
    sending, receiving, received = {}, set(), []
    subscriber(site.broker, "n", qos=2, persistent=True).disconnect()

    def step_writer():
        answer = writer.receive()
        if answer.kind == wire.PUBREC:
            sending[answer.packet_id] = wire.ack(wire.PUBREL, answer.packet_id)
            writer.send(sending[answer.packet_id])
        else:
            del sending[answer.packet_id]

    def step_reader():
        packet = reader.receive()
        if packet.kind == wire.PUBREL:
            receiving.discard(packet.packet_id)
        elif packet.packet_id not in receiving:
            receiving.add(packet.packet_id)
            received.append(int(packet.payload))
        reader.send(wire.ack(wire.PUBCOMP if packet.kind == wire.PUBREL else wire.PUBREC, packet.packet_id))

    while True:
        writer, reader = (device(site.broker, name, persistent=True) for name in ("writer", "reader"))
        for number in unsent[:40]:
            sending[number] = wire.publish(5, "n", str(number), 2, packet_id=number, dup=True)
        del unsent[:40]
        writer.send(*sending.values())
        if not unsent:
            break
        for _ in range(45):
            step_writer()
        for _ in range(25):
            step_reader()
        site.recover()
    while sending:
        step_writer()
    while len(received) < total or receiving:
        step_reader()
    assert received == list(range(1, total + 1))
    assert waiting(reader) == []


@after("stop", "kill", "power cut", "failover")
def test_the_wills_of_the_clients_that_were_connected_are_published(site):
    def with_will(name, delay=0, **fields):
        will = wire.Will(f"status/{name}", qos=1, retain=True, properties={"will_delay": delay})
        return device(site.broker, name, will=will, **fields)

    subscriber(site.broker, "status/#", persistent=True).disconnect()
    with_will("polite").disconnect()
    clients = [with_will("old", version=3), with_will("patient", 3600, persistent=True), with_will("new")]
    site.recover()
    reader = device(site.broker, "reader", persistent=True)
    assert {heard(reader), heard(reader)} == {("status/old", "gone"), ("status/new", "gone")}
    assert waiting(reader) == []
    assert values(Api(site.broker), CACHE) == {"status.old": "gone", "status.new": "gone"}
    for client in clients:
        client.close()


@after("kill")
def test_a_wills_delay_and_a_sessions_expiry_run_after_a_restart_and_the_will_goes_once(site):
    subscriber(site.broker, "status", persistent=True).disconnect()
    will = wire.Will("status", qos=1, properties={"will_delay": 1})
    clients = [device(site.broker, "slow", persistent=True, will=will), device(site.broker, "brief", session_expiry=1)]
    site.recover()
    reader = device(site.broker, "reader", persistent=True)
    assert heard(reader) == ("status", "gone")
    wait_until(lambda: "mqtt-subscription-brief" not in queue_names(Api(site.broker)), "the session has expired")
    assert waiting(reader) == []
    site.recover()
    clients.append(device(site.broker, "slow"))
    assert waiting(device(site.broker, "reader", persistent=True)) == []


@pytest.mark.parametrize("site, is_reset", [("stop", False), ("power cut", True), ("failover", True)],
                         indirect=["site"])
def test_a_reader_of_events_resumes_with_its_token(site, is_reset):
    """A stream conflates, so its reader may have had an update that a crash undid."""
    api = Api(site.broker)
    api.put("policies", "/", "revisions", pattern=r"^amq\.mqtt$", definition={"lvc-history": 1})
    for key in "ab":
        set_value(api, key, "1", CACHE)
    token = make_token(api, exchange=CACHE)
    stream = with_token(site.broker, token, CACHE)
    last_id = stream.snapshot()[-1].id
    site.recover()
    assert list(stream) == []
    retain(device(site.broker), "b", "2")
    events = resumed(Api(site.broker, None), last_id, CACHE, token=token)
    assert (events[0].name == "reset") == is_reset
    assert applied(events) == ({"a": "1", "b": "2"} if is_reset else {"b": "2"})


def test_every_node_serves_every_transport(start_cluster):
    cluster = start_cluster(*SERVER, "--mqtt-port", 0, "--mqtts-port", 0, "--https-port", 0, "--tls-ca", "ca.pem",
                            nodes="ab")
    leader, follower = cluster.leader(), cluster.followers()[0]
    readers = [subscriber(follower, "#", "tcp"), subscriber(follower, "#", "web", websocket=True)]
    streams = [following(follower.api, CACHE), following(Api(follower, tls=client_context()), CACHE)]
    large = "x" * 300_000
    retain(device(leader), "doc", large)
    assert [heard(reader) for reader in readers] == [("doc", large)] * 2
    assert [next(stream).brief for stream in streams] == [("value", "doc", large)] * 2
    assert readers[0].stream.socket.getsockname()[1] in [one["peer_port"] for one in leader.api.get("connections")]

    device(leader, "tcp").disconnect()
    assert close_reason(readers[0]) == 0x8E
    for client in readers + streams:
        client.close()
    wait_until(lambda: leader.api.get("connections") == [], "the leader sees that the clients have gone")

    add_certificate_user(leader, "client")
    for scheme in "mqtts", "wss":
        client = Paho(follower, scheme, paho.MQTTv5, scheme, identity="client")
        assert client.code == 0, scheme
        client.close()


def test_a_dead_followers_clients_leave_their_wills(start_cluster):
    cluster = start_cluster("--mqtt-port", 0)
    reader, follower = subscriber(cluster.leader(), "status"), cluster.followers()[0]
    clients = [device(follower, name, websocket=name == "web", will=wire.Will("status", name))
               for name in ("tcp", "web")]
    follower.kill()
    assert [client.until_closed() for client in clients] == [[], []]
    assert {heard(reader), heard(reader)} == {("status", "tcp"), ("status", "web")}


def test_with_no_leader_a_browser_is_given_an_empty_stream(start_cluster):
    cluster = start_cluster("--mqtt-port", 0, nodes="ab")
    leader, follower = cluster.leader(), cluster.followers()[0]
    leader.kill()
    wait_until(lambda: not follower.ask("/health/ready"), "the follower misses the leader")
    stream = EventStream(follower.api, CACHE, headers={"Origin": f"http://127.0.0.1:{follower.http_port}"})
    assert (stream.status, stream.headers.get_content_type(), list(stream)) == (200, "text/event-stream", [])
