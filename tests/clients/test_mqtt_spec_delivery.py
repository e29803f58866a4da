"""The three qualities of service in both directions: acknowledgement, redelivery, order and flow control."""
import itertools

import mqtt_wire as wire
from mqtt_spec import FIXTURES, INVALID, MALFORMED, cases, covers, payloads
from mqtt_wire import PUBACK, PUBCOMP, PUBLISH, PUBREC, PUBREL, ack

mqtt, shared_broker = FIXTURES

acknowledged_qos = cases(qos_1=1, qos_2=2)


@covers(v3="2.3.1-5 2.3.1-6 3.3.4-1", v5="2.2.1-2 2.2.1-5 3.3.4-1 3.4.2-1 3.5.2-1 3.7.2-1 4.3.2-4 4.3.3-8 4.3.3-11")
def test_each_qos_gets_its_own_answer(mqtt):
    subscriber, client = mqtt.subscriber(options=0), mqtt.connect()
    for qos in 0, 1, 2:
        client.send(wire.publish(mqtt.version, mqtt.topic, f"at {qos}", qos, packet_id=0xFFFD + qos))
    assert client.expect(PUBACK, 0xFFFE).reason == client.expect(PUBREC, 0xFFFF).reason == 0
    client.send(ack(PUBREL, 0xFFFF))
    assert client.expect(PUBCOMP, 0xFFFF).reason == 0
    assert client.disconnect() == []
    assert payloads(mqtt.received(subscriber)) == ["at 0", "at 1", "at 2"]


@covers(v3="3.3.1-4", v5="3.3.1-4")
def test_there_is_no_qos_3(mqtt):
    mqtt.assert_closes(wire.publish(mqtt.version, mqtt.topic, qos=3), MALFORMED)


@covers(v3="3.3.1-2", v5="3.3.1-2")
def test_qos_0_cannot_be_a_duplicate(mqtt):
    mqtt.assert_closes(wire.publish(mqtt.version, mqtt.topic, dup=True), *INVALID)


@covers(v3="3.8.4-6 3.3.1-2 3.3.1-3 4.3.1-1", v5="3.8.4-8 3.2.2-10 3.3.1-2 3.3.1-3 4.3.1-1 4.3.2-2 4.3.3-2")
def test_a_delivery_has_the_lower_qos_and_not_the_publishers_dup(mqtt):
    subscribers = {granted: mqtt.subscriber(options=granted) for granted in range(3)}
    for qos in range(3):
        mqtt.publish("x", qos, dup=qos > 0)
        for granted, subscriber in subscribers.items():
            assert [(each.qos, each.dup) for each in mqtt.received(subscriber)] == [(min(qos, granted), False)]


@covers(v3="4.3.2-2", v5="4.3.2-5")
def test_an_acknowledged_qos_1_identifier_means_a_new_message(mqtt):
    subscriber, client = mqtt.subscriber(), mqtt.connect()
    for dup in False, True, False:
        client.send(wire.publish(mqtt.version, mqtt.topic, "same", 1, dup=dup, packet_id=7))
        client.expect(PUBACK, 7)
    assert payloads(mqtt.received(subscriber)) == ["same"] * 3


@covers(v3="4.3.3-2", v5="4.3.3-10 4.3.3-12")
def test_a_qos_2_identifier_means_one_message_until_it_is_released(mqtt):
    subscriber, client = mqtt.subscriber(), mqtt.connect()
    for payload in "first", "second":
        client.send(*(wire.publish(mqtt.version, mqtt.topic, payload, 2, dup=dup, packet_id=7) for dup in (0, 1, 0)))
        for _ in range(3):
            assert client.expect(PUBREC, 7).reason == 0
        client.send(ack(PUBREL, 7))
        client.expect(PUBCOMP, 7)
    assert payloads(mqtt.received(subscriber)) == ["first", "second"]


@covers(v3="4.3.3-2 4.1.0-1", v5="4.3.3-10")
def test_an_unreleased_identifier_belongs_to_the_session(mqtt):
    subscriber, client = mqtt.subscriber(), mqtt.persistent()
    for dup in False, True:
        client.send(wire.publish(mqtt.version, mqtt.topic, "once", 2, dup=dup, packet_id=7))
        client.expect(PUBREC, 7)
        client = mqtt.resume(client)
    client.send(ack(PUBREL, 7))
    assert client.expect(PUBCOMP, 7).reason == 0
    assert payloads(mqtt.received(subscriber)) == ["once"]


@covers(v3="3.1.2-6", v5="3.1.2-4")
def test_a_clean_start_forgets_unreleased_identifiers(mqtt):
    subscriber, old = mqtt.subscriber(), mqtt.persistent()
    old.send(wire.publish(mqtt.version, f"{mqtt.topic}/old", "old", 2, packet_id=1))
    old.expect(PUBREC, 1)
    mqtt.connect(old.client_id).publish(mqtt.topic, "new", 2)
    assert payloads(mqtt.received(subscriber)) == ["new"]


@covers(v3="4.3.3-2", v5="4.3.3-11 3.7.2-1")
def test_releasing_an_unknown_identifier_is_answered(mqtt):
    client = mqtt.connect()
    client.send(ack(PUBREL, 9))
    assert client.expect(PUBCOMP, 9).reason in (0, 0x92)


@covers(v3="2.3.1-1 2.3.1-4 4.3.2-1 4.3.3-1", v5="2.2.1-4 4.3.2-1 4.3.3-1")
def test_deliveries_in_flight_have_different_identifiers(mqtt):
    subscriber = mqtt.subscribe(mqtt.persistent())
    for qos in 2, 1, 2, 1:
        mqtt.publish("held", qos)
    held = [message.packet_id for message in mqtt.received(subscriber, acknowledge=False)]
    subscriber.send(ack(PUBREC, held[0]))
    subscriber.expect(PUBREL, held[0])
    for qos in 1, 2:
        mqtt.publish("later", qos)
    later = [message.packet_id for message in mqtt.received(subscriber, acknowledge=False)]
    assert len(set(held + later)) == 6


@covers(v5="2.2.1-4")
def test_identifiers_wrap_around_those_still_in_flight(mqtt):
    subscriber, publisher, batch = mqtt.subscriber(), mqtt.connect(), range(1, 1025)
    for qos in 1, 2:
        mqtt.publish("held", qos)
    held = {subscriber.expect(PUBLISH).packet_id for _ in range(2)}
    publishes = [wire.publish(5, mqtt.topic, qos=1, packet_id=packet_id) for packet_id in batch]
    for _ in range(65):
        publisher.send(*publishes)
        ids = {subscriber.receive().packet_id for _ in batch}
        assert len(ids - held) == len(batch)
        subscriber.send(*(ack(PUBACK, packet_id) for packet_id in ids))
        assert {publisher.receive().kind for _ in batch} == {PUBACK}


@covers(v3="2.3.1-4 3.3.1-1 4.3.2-1 4.3.3-1 4.4.0-1 4.6.0-1", v5="3.3.1-1 4.3.2-3 4.3.3-3 4.4.0-1")
@acknowledged_qos
def test_what_is_unacknowledged_is_sent_again_in_order_with_the_same_identifiers(mqtt, case):
    client = mqtt.subscribe(mqtt.persistent())
    for number in range(4):
        mqtt.publish(str(number), case)
    sent = mqtt.received(client, acknowledge=False)
    client.acknowledge(sent.pop(1))
    client.ping()
    for acknowledge in False, True:
        client = mqtt.resume(client)
        again = mqtt.received(client, acknowledge)
        assert [(each.packet_id, each.payload, each.qos, each.dup) for each in again] == [
            (each.packet_id, each.payload, case, True) for each in sent]
    assert mqtt.received(mqtt.resume(client)) == []


@covers(v3="3.3.1-3", v5="3.3.1-3")
@acknowledged_qos
def test_a_message_that_only_waited_is_not_a_duplicate(mqtt, case):
    client = mqtt.subscribe(mqtt.persistent())
    mqtt.publish("sent", case)
    client.expect(PUBLISH)
    client.disconnect()
    mqtt.publish("waited", case)
    assert [(each.payload, each.dup) for each in mqtt.received(mqtt.resume(client))] == [
        (b"sent", True), (b"waited", False)]


@covers(v3="2.3.1-6 4.3.3-1 4.4.0-1 4.6.0-4", v5="2.2.1-5 3.6.2-1 4.3.3-4 4.3.3-5 4.3.3-6 4.4.0-1")
def test_after_pubrec_only_pubrel_is_sent_again(mqtt):
    client = mqtt.subscribe(mqtt.persistent())
    for number in range(3):
        mqtt.publish(str(number), 2)
    ids = [client.expect(PUBLISH).packet_id for _ in range(3)]
    client.send(*(ack(PUBREC, packet_id) for packet_id in ids))
    assert [client.expect(PUBREL).packet_id for _ in ids] == ids
    client = mqtt.resume(client)
    assert [(each.kind, each.packet_id) for each in (client.receive() for _ in ids)] == [(PUBREL, one) for one in ids]
    client.send(*(ack(PUBCOMP, packet_id) for packet_id in ids))
    assert mqtt.received(client) == []
    client = mqtt.resume(client)
    assert mqtt.received(client) == client.unread == []


@covers(v3="4.6.0-4")
def test_pubrel_follows_the_order_of_pubrec(mqtt):
    client = mqtt.subscribe(mqtt.persistent())
    for number in range(3):
        mqtt.publish(str(number), 2)
    ids = [client.expect(PUBLISH).packet_id for _ in range(3)][::-1]
    client.send(*(ack(PUBREC, packet_id) for packet_id in ids))
    assert [client.expect(PUBREL).packet_id for _ in ids] == ids


@covers(v5="4.4.0-2 4.3.3-4")
@acknowledged_qos
def test_a_delivery_that_the_client_refuses_is_over(mqtt, case):
    client = mqtt.subscribe(mqtt.persistent(receive_maximum=1))
    mqtt.publish("unwanted", case)
    client.send(ack(PUBACK if case == 1 else PUBREC, client.expect(PUBLISH).packet_id, 0x80, reason_string="no"))
    assert mqtt.received(client) == client.unread == []
    client = mqtt.resume(client)
    assert mqtt.received(client) == client.unread == []


@covers(v3="4.6.0-2 4.6.0-3 4.6.0-5 4.6.0-6", v5="4.6.0-5 4.6.0-6")
@cases(qos_0=0, qos_1=1, qos_2=2)
def test_messages_and_acknowledgements_keep_their_order(mqtt, case):
    subscriber, client, ids = mqtt.subscribe(mqtt.persistent()), mqtt.connect(), range(20, 0, -1)
    # A retained message waits for the disk, which could let the next one overtake it.
    client.send(*(wire.publish(mqtt.version, mqtt.topic, str(one), case, one % 2, packet_id=one) for one in ids))
    if case:
        assert [client.expect(PUBACK if case == 1 else PUBREC).packet_id for _ in ids] == list(ids)
    if case == 2:
        client.send(*(ack(PUBREL, one) for one in ids))
    assert payloads(subscriber.message() for _ in ids) == [str(one) for one in ids]


def assert_no_delivery(client):
    """The first answer shows that the broker has read everything, and the second that it has acted on it."""
    client.ping()
    client.ping()
    assert client.unread == []


@covers(v5="3.3.4-9 4.9.0-1 4.9.0-2")
def test_receive_maximum_bounds_the_deliveries_in_flight(mqtt):
    client = mqtt.subscribe(mqtt.connect(receive_maximum=2))
    for number, qos in enumerate((2, 1, 1, 1)):
        mqtt.publish(str(number), qos)
    first, second = client.expect(PUBLISH), client.expect(PUBLISH)
    assert_no_delivery(client)
    client.send(ack(PUBREC, first.packet_id))
    client.expect(PUBREL)
    assert_no_delivery(client)
    client.send(ack(PUBCOMP, first.packet_id))
    assert client.expect(PUBLISH).payload == b"2"
    assert_no_delivery(client)
    client.acknowledge(second)
    assert client.expect(PUBLISH).payload == b"3"


@covers(v5="3.3.4-9 4.9.0-1")
@acknowledged_qos
def test_redeliveries_obey_the_receive_maximum_of_the_new_connection(mqtt, case):
    client = mqtt.subscribe(mqtt.persistent())
    for number in range(3):
        mqtt.publish(str(number), case)
    sent = mqtt.received(client, acknowledge=False)
    client = mqtt.resume(client, receive_maximum=1)
    for original in sent:
        again = client.expect(PUBLISH, original.packet_id)
        assert_no_delivery(client)
        client.acknowledge(again)


@covers(v5="3.3.4-9")
def test_receive_maximum_covers_retained_and_shared_deliveries_together(mqtt):
    for level in "ab":
        mqtt.publish(level, topic=f"{mqtt.topic}/{level}", retain=True)
    client = mqtt.subscribe(mqtt.connect(receive_maximum=1), f"{mqtt.topic}/+")
    for group in "gh":
        mqtt.subscribe(client, f"$share/{group}/{mqtt.topic}")
    mqtt.publish("shared")
    messages = []
    for _ in range(4):
        messages.append(client.expect(PUBLISH))
        assert_no_delivery(client)
        client.acknowledge(messages[-1])
    assert sorted(payloads(messages)) == ["a", "b", "shared", "shared"]


@covers(v5="3.3.4-10 4.9.0-3")
def test_a_full_quota_holds_back_nothing_but_publish(mqtt):
    client, other = mqtt.subscribe(mqtt.connect(receive_maximum=1)), f"{mqtt.topic}/other"
    for qos in 2, 1:
        mqtt.publish("x", qos)
    client.send(ack(PUBREC, client.expect(PUBLISH).packet_id))
    client.expect(PUBREL)
    mqtt.subscribe(client, other)
    assert client.unsubscribe(other) == [0]
    for qos in 1, 2:
        assert client.publish(other, "x", qos).reason < 0x80
    assert_no_delivery(client)


@covers(v3="4.3.2-1", v5="4.3.2-3")
def test_a_stray_acknowledgement_settles_nothing(mqtt):
    client = mqtt.subscribe(mqtt.persistent())
    mqtt.publish("held")
    held = client.expect(PUBLISH)
    client.send(ack(PUBACK, next(one for one in itertools.count(1) if one != held.packet_id)))
    client.disconnect()
    assert payloads(mqtt.received(mqtt.resume(client))) == ["held"]
