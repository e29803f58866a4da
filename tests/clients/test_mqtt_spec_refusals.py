"""What a client is told when it may not, or the broker cannot, and how its Maximum Packet Size bounds that."""
import contextlib

import pytest

import mqtt_wire as wire
from broker_process import FREE_PORTS
from http_api import EVERYTHING, Api
from mqtt_spec import FIXTURES, Scenario, cases, covers, payloads
from mqtt_wire import CONNACK, DISCONNECT, PUBACK, PUBCOMP, PUBREC, PUBREL, SUBACK, UNSUBACK, Will, ack

mqtt, shared_broker = FIXTURES


@pytest.fixture(scope="module")
def restricted(shared_broker):
    """The fields that sign in a user who may use no topic that starts with "secret"."""
    api = Api(shared_broker)
    api.add_user("restricted", "", EVERYTHING)
    api.put("topic-permissions", "/", "restricted", exchange="amq.mqtt", write="^[^s]", read="^[^s]")
    return {"user": "restricted", "password": "restricted"}


@covers(v3="3.3.5-2")
@cases(qos_0=0, qos_1=1, qos_2=2)
def test_a_forbidden_publish_closes_a_version_3_connection(mqtt, restricted, case):
    subscriber, client = mqtt.subscriber("secret"), mqtt.connect(**restricted)
    client.send(wire.publish(3, "secret", "x", case))
    mqtt.assert_closed(client)
    assert mqtt.received(subscriber) == []


@covers(v5="3.4.2-1 3.5.2-1 4.3.3-9")
@cases(qos_1=(1, PUBACK), qos_2=(2, PUBREC))
def test_a_forbidden_publish_is_answered_and_frees_its_identifier(mqtt, restricted, case):
    qos, answer = case
    subscriber, client = mqtt.subscribe(mqtt.subscriber(), "secret"), mqtt.persistent(**restricted)
    for topic, reason in ("secret", 0x87), (mqtt.topic, 0):
        client.send(wire.publish(5, topic, topic, qos, packet_id=7))
        assert client.expect(answer, 7).reason == reason
    assert payloads(mqtt.received(subscriber)) == [mqtt.topic]


@covers(v3="3.8.4-5 3.9.3-2", v5="3.8.4-7 3.9.3-2")
def test_a_forbidden_subscription_fails_in_suback(mqtt, restricted):
    client = mqtt.connect(**restricted)
    assert client.subscribe("secret") == {3: 0x80, 5: 0x87}[mqtt.version]
    mqtt.publish("x", topic="secret")
    assert mqtt.received(client) == []


@covers(v3="3.2.2-5", v5="3.1.4-2")
def test_a_forbidden_will_refuses_the_connection(mqtt, restricted):
    assert mqtt.refusal(mqtt.connect_packet(will=Will("secret"), **restricted)) == {3: 5, 5: 0x87}[mqtt.version]


@covers(v3="4.8.0-2", v5="4.3.3-9")
@cases(qos_1=(1, PUBACK), qos_2=(2, PUBREC))
def test_a_message_that_a_full_queue_refuses_is_not_acknowledged_as_taken(mqtt, case):
    qos, answer = case
    away = mqtt.subscribe(mqtt.persistent())
    away.disconnect()
    Api(mqtt.broker).put("policies", "/", mqtt.topic, pattern=f"-{away.client_id}$",
                         definition={"max-length": 1, "overflow": "reject-publish"})
    mqtt.publish("fills it")
    client = mqtt.persistent()
    client.send(wire.publish(mqtt.version, mqtt.topic, "second", qos, packet_id=7))
    if mqtt.version == 3:
        mqtt.assert_closed(client)
    else:
        assert client.expect(answer, 7).reason == 0x97
    back = mqtt.resume(away)
    assert back.message().payload == b"fills it"
    client = mqtt.resume(client)
    client.send(wire.publish(mqtt.version, mqtt.topic, "second", qos, dup=True, packet_id=7))
    assert client.expect(answer, 7).reason == 0
    assert back.message().payload == b"second"


def answers_to_failures(client):
    """One of each packet that could carry a reason string."""
    client.send(wire.publish(5, "secret", qos=1, packet_id=1), wire.publish(5, "secret", qos=2, packet_id=2),
                ack(PUBREL, 3), ack(PUBREC, 4), wire.subscribe(5, [("secret", 0)], 5), wire.unsubscribe(5, ["a"], 6))
    return [client.expect(kind) for kind in (PUBACK, PUBREC, PUBCOMP, PUBREL, SUBACK, UNSUBACK)]


@covers(v5="3.1.2-29")
def test_a_client_can_decline_problem_information(mqtt, restricted):
    client = mqtt.connect(request_problem_information=0, **restricted)
    assert [answer.properties for answer in answers_to_failures(client)] == [{}] * 6


@covers(v5="3.4.2-2 3.4.2-3 3.5.2-2 3.5.2-3 3.6.2-2 3.6.2-3 3.7.2-2 3.7.2-3 3.9.2-1 3.9.2-2 3.11.2-1 3.11.2-2 "
           "3.14.2-3 3.14.2-4")
def test_answers_fit_the_clients_maximum_packet_size(mqtt, restricted):
    limit = mqtt.connect(**restricted).connack.size
    client = mqtt.connect(maximum_packet_size=limit, **restricted)
    answers = answers_to_failures(client)
    client.send(wire.publish(5, "secret/" + "x" * 100))
    answers.append(client.expect(DISCONNECT))
    assert answers[-1].reason == 0x87
    assert max(answer.size for answer in answers) <= limit


@covers(v5="3.2.2-19 3.2.2-20")
def test_a_refusal_drops_its_reason_string_to_fit(mqtt):
    def refusal(**fields):
        client = mqtt.open()
        client.send(mqtt.connect_packet(password="wrong", **fields))
        return client.expect(CONNACK)

    full = refusal()
    assert "reason_string" in full.properties
    short = refusal(maximum_packet_size=full.size - 1)
    assert short.size < full.size and short.reason == full.reason


@covers(v5="3.1.2-24")
@cases(connack=(5, b""), suback=(50, wire.subscribe(5, [("a", 0)] * 100)),
       unsuback=(50, wire.unsubscribe(5, ["a"] * 100)))
def test_an_answer_that_cannot_be_made_to_fit_is_not_sent(mqtt, case):
    limit, request = case
    client = mqtt.open()
    client.send(mqtt.connect_packet(maximum_packet_size=limit), request, wire.disconnect())
    assert [packet for packet in client.until_closed() if packet.size > limit] == []


@covers(v5="3.1.2-24 3.1.2-25")
@cases(qos_0=0, qos_1=1, qos_2=2)
def test_a_message_too_large_for_a_client_counts_as_delivered(mqtt, case):
    limit = len(wire.publish(5, mqtt.topic, "x" * 100, case, subscription_id=1))
    small = mqtt.subscribe(mqtt.persistent(maximum_packet_size=limit, receive_maximum=1), subscription_id=1)
    other = mqtt.subscriber()
    for length in 101, 100:
        mqtt.publish("x" * length, case)
    assert [message.size for message in mqtt.received(small)] == [limit]
    assert len(mqtt.received(other)) == 2
    assert mqtt.received(mqtt.resume(small)) == []


@covers(v5="3.1.2-24")
def test_a_redelivery_obeys_the_maximum_packet_size_of_the_new_connection(mqtt):
    client = mqtt.subscribe(mqtt.persistent())
    for qos in 1, 2:
        mqtt.publish("x" * 100, qos)
    assert len(mqtt.received(client, acknowledge=False)) == 2
    assert mqtt.received(mqtt.resume(client, maximum_packet_size=100)) == []


@covers(v5="3.2.2-15")
def test_a_packet_over_the_brokers_maximum_is_refused(mqtt):
    limit = mqtt.connect().connack.properties["maximum_packet_size"]
    mqtt.assert_closes(b"\x30" + wire.varint(limit - len(wire.varint(limit))) + wire.text(mqtt.topic), 0x95)


@pytest.fixture
def direct(start_broker, tmp_path, version):
    """Topics are keys of an exchange that retains nothing and matches no patterns."""
    broker = start_broker("--data-dir", tmp_path, "--mqtt-port", 0, "--mqtt-exchange", "amq.direct", *FREE_PORTS)
    with contextlib.closing(Scenario(broker, version)) as scenario:
        yield scenario


@covers(v3="3.8.3-2", v5="")
def test_an_exchange_without_patterns_refuses_wildcards(direct):
    for topic_filter in "a/+", "a/#":
        client = direct.connect()
        assert client.subscribe(topic_filter) == {3: 0x80, 5: 0xA2}[direct.version]
    assert client.connack.properties.get("wildcards_available") == {3: None, 5: 0}[direct.version]


@covers(v5="3.2.2-13 3.2.2-14")
def test_an_exchange_that_is_not_a_cache_refuses_to_retain(direct):
    assert direct.connect().connack.properties["retain_available"] == 0
    assert direct.refusal(direct.connect_packet(will=Will("a", retain=True))) == 0x9A
    direct.assert_closes(wire.publish(5, "a", "x", retain=True), 0x9A)
