"""Retained messages, and what version 5 adds to a message: properties, expiry and topic aliases."""
import mqtt_wire as wire
from mqtt_spec import FIXTURES, INVALID, PROTOCOL_ERROR, cases, covers, payloads
from mqtt_wire import PUBCOMP, PUBLISH, PUBREC, PUBREL, ack, options

mqtt, shared_broker = FIXTURES


@covers(v3="3.3.1-5 3.3.1-6 3.3.1-7 3.3.1-8", v5="3.3.1-5 3.3.1-9")
@cases(qos_0=0, qos_1=1, qos_2=2)
def test_a_new_subscription_gets_the_last_retained_message_of_each_topic(mqtt, case):
    for level, payload, qos in ("a", "old", 1), ("a", "new", case), ("b", "other", 1), ("b/c", "too deep", 1):
        mqtt.publish(payload, qos, f"{mqtt.topic}/{level}", retain=True)
    assert sorted((each.topic, each.payload, each.qos, each.retain) for each in mqtt.retained(f"{mqtt.topic}/+")) == [
        (f"{mqtt.topic}/a", b"new", case, True), (f"{mqtt.topic}/b", b"other", 1, True)]


@covers(v3="3.8.4-6", v5="3.8.4-8")
def test_a_retained_message_comes_at_no_more_than_the_granted_qos(mqtt):
    mqtt.publish("kept", 2, retain=True)
    assert [mqtt.subscriber(options=qos).message().qos for qos in range(3)] == [0, 1, 2]


@covers(v3="3.3.1-9", v5="3.3.1-12")
def test_an_existing_subscription_sees_no_retain_flag(mqtt):
    subscriber = mqtt.subscriber()
    mqtt.publish("kept", retain=True)
    assert [message.retain for message in mqtt.received(subscriber)] == [False]


@covers(v5="3.3.1-13")
def test_retain_as_published_keeps_the_flag(mqtt):
    subscriber = mqtt.subscriber(options=options(1, retain_as_published=True))
    sent = [(b"kept", True), (b"passing", False), (b"", True), (b"", False)]
    for payload, retain in sent:
        mqtt.publish(payload, retain=retain)
    assert [(each.payload, each.retain) for each in mqtt.received(subscriber)] == sent


@covers(v3="3.3.1-10 3.3.1-11", v5="3.3.1-6 3.3.1-7")
def test_an_empty_retained_message_is_delivered_and_clears_the_topic(mqtt):
    mqtt.publish("kept", retain=True)
    subscriber = mqtt.subscriber()
    for _ in range(2):
        mqtt.publish("", retain=True)
    assert [(each.payload, each.qos) for each in mqtt.received(subscriber)] == [(b"kept", 1), (b"", 1), (b"", 1)]
    assert mqtt.retained() == []


@covers(v3="3.3.1-12", v5="3.3.1-8")
def test_other_messages_neither_set_nor_clear_what_is_retained(mqtt):
    mqtt.publish("passing")
    assert mqtt.retained() == []
    mqtt.publish("kept", retain=True)
    for payload in "passing", "":
        mqtt.publish(payload)
    assert payloads(mqtt.retained()) == ["kept"]


@covers(v3="3.1.2-7", v5="")
def test_a_retained_message_outlives_its_publishers_session(mqtt):
    client = mqtt.persistent()
    client.publish(mqtt.topic, "kept", 1, retain=True)
    mqtt.connect(client.client_id).disconnect()
    assert payloads(mqtt.retained()) == ["kept"]


@covers(v3="3.3.1-6", v5="3.3.1-9")
def test_each_new_filter_gets_the_retained_message_but_a_resumed_session_does_not(mqtt):
    mqtt.publish("kept", retain=True)
    client = mqtt.persistent()
    for topic_filter in mqtt.topic, f"{mqtt.topic}/#":
        assert payloads(mqtt.received(mqtt.subscribe(client, topic_filter))) == ["kept"]
    assert mqtt.received(mqtt.resume(client)) == []


@covers(v5="3.3.1-9 3.3.1-10 3.3.1-11 3.8.4-4")
@cases(always=(0, [1, 1, 1]), if_new=(1, [1, 0, 1]), never=(2, [0, 0, 0]))
def test_retain_handling_says_when_retained_messages_are_sent(mqtt, case):
    handling, expected = case
    mqtt.publish("kept", retain=True)
    client = mqtt.connect()

    def count():
        return len(mqtt.received(mqtt.subscribe(client, options=options(1, retain_handling=handling))))

    first, repeated = count(), count()
    client.unsubscribe(mqtt.topic)
    assert [first, repeated, count()] == expected
    mqtt.publish("update", retain=True)
    assert payloads(mqtt.received(client)) == ["update"]


@covers(v5="3.3.2-4 3.3.2-15 3.3.2-16 3.3.2-17 3.3.2-18 3.3.2-20")
@cases(
    none={},
    usual={"payload_format": 1, "content_type": "text/é", "response_topic": "a/b", "correlation_data": b"\0\xff"},
    empty={"content_type": "", "correlation_data": b"", "user_property": [("", "")]},
    unspecified_format={"payload_format": 0},
    escaped={"response_topic": "/a.b/*/%2E//"},
    long={"content_type": "t" * 256, "response_topic": "r" * 256, "correlation_data": b"\xff" * 256},
    long_once_escaped={"response_topic": "." * 100},
    repeated={"user_property": [("z", "1"), ("a", "2"), ("z", "1"), ("m", ""), ("z", "0")]},
    special_to_amqp={"user_property": [("a", "1"), ("CC", "x"), ("x-lvc-op", "delete"), ("b", "2"), ("BCC", "y"),
                                       ("x-mqtt-qos", "2"), ("n" * 256, "v" * 65535), ("x-mqtt-property", "p"),
                                       ("x-death", "d"), ("x-delay", "60000"), ("x-delivery-count", "3")]})
def test_properties_arrive_unaltered(mqtt, case):
    subscribers = mqtt.subscriber(), mqtt.subscriber(f"$share/group/{mqtt.topic}")
    mqtt.publish("text", retain=True, **case)
    for subscriber in *subscribers, mqtt.subscriber():
        # An indicator of 0 says the same as none.
        assert {"payload_format": 0} | subscriber.message().properties == {"payload_format": 0} | case


@covers(v5="3.3.2-14")
@cases(plus="a/+", hash="a/#")
def test_a_response_topic_has_no_wildcard(mqtt, case):
    mqtt.assert_closes(wire.publish(5, mqtt.topic, response_topic=case), *INVALID)


@covers(v5="3.3.4-6")
def test_a_client_cannot_publish_a_subscription_identifier(mqtt):
    mqtt.assert_closes(wire.publish(5, mqtt.topic, subscription_id=1), *INVALID)


@covers(v5="3.3.2-5 3.3.2-6")
def test_waiting_uses_up_a_messages_life(mqtt):
    client = mqtt.subscribe(mqtt.persistent(), f"{mqtt.topic}/+")
    client.disconnect()
    for level, expiry in ("long", {"message_expiry": 600}), ("short", {"message_expiry": 1}), ("endless", {}):
        mqtt.publish(level, topic=f"{mqtt.topic}/{level}", retain=True, **expiry)
    mqtt.let_pass(2)
    for messages in mqtt.received(mqtt.resume(client)), mqtt.retained(f"{mqtt.topic}/+"):
        left = {each.payload: each.properties.get("message_expiry") for each in messages}
        assert left.keys() == {b"long", b"endless"}
        assert 500 < left[b"long"] < 600 and left[b"endless"] is None


@covers(v5="3.3.2-6")
def test_the_longest_expiry_does_not_overflow(mqtt):
    subscriber = mqtt.subscriber()
    mqtt.publish("x", message_expiry=0xFFFFFFFF)
    assert subscriber.message().properties["message_expiry"] > 0xFFFFFF00


@covers(v5="4.3.3-7 4.3.3-13 4.4.0-1")
def test_expiry_does_not_stop_a_qos_2_exchange_and_time_resends_nothing(mqtt):
    leaves, stays, publisher = mqtt.subscribe(mqtt.persistent()), mqtt.subscriber(), mqtt.connect()
    publisher.send(wire.publish(5, f"{mqtt.topic}/unreleased", "x", 2, packet_id=7, message_expiry=1))
    publisher.expect(PUBREC, 7)
    mqtt.publish("brief", 2, message_expiry=2)
    sent, held = leaves.expect(PUBLISH), stays.expect(PUBLISH)
    leaves.disconnect()
    mqtt.let_pass(3)
    publisher.send(ack(PUBREL, 7))
    assert publisher.expect(PUBCOMP, 7).reason == 0
    stays.send(ack(PUBREC, held.packet_id))
    assert stays.expect(PUBREL, held.packet_id).reason == 0
    assert stays.unread == []
    assert [(each.packet_id, each.payload) for each in mqtt.received(mqtt.resume(leaves))] == [
        (sent.packet_id, b"brief")]


@covers(v5="3.3.2-12")
def test_every_alias_up_to_the_maximum_can_be_set_used_and_changed(mqtt):
    subscriber, client = mqtt.subscriber(f"{mqtt.topic}/+"), mqtt.connect()
    maximum = client.connack.properties["topic_alias_maximum"]
    topics = {alias: f"{mqtt.topic}/{alias}" for alias in range(1, maximum + 1)}
    sent = [*topics.items(), *((alias, "") for alias in topics), (1, f"{mqtt.topic}/new"), (1, "")]
    for alias, topic in sent:
        client.publish(topic, topic_alias=alias)
    assert [subscriber.message().topic for _ in sent] == [*topics.values()] * 2 + [f"{mqtt.topic}/new"] * 2


@covers(v5="3.3.2-8 3.3.2-9 3.2.2-17")
def test_an_alias_out_of_range_is_refused(mqtt):
    for alias in 0, mqtt.connect().connack.properties["topic_alias_maximum"] + 1:
        mqtt.assert_closes(wire.publish(5, mqtt.topic, topic_alias=alias), 0x94)


@covers(v5="3.3.2-7")
def test_an_alias_ends_with_its_connection(mqtt):
    client = mqtt.persistent()
    client.publish(mqtt.topic, qos=1, topic_alias=1)
    client = mqtt.resume(client)
    client.send(wire.publish(5, "", topic_alias=1))
    mqtt.assert_closed(client, PROTOCOL_ERROR, 0x94)


@covers(v5="3.1.2-26 3.1.2-27 3.3.2-11")
@cases(absent={}, zero={"topic_alias_maximum": 0}, one={"topic_alias_maximum": 1})
def test_a_publishers_alias_is_not_passed_on(mqtt, case):
    subscriber = mqtt.subscribe(mqtt.connect(**case))
    for _ in range(2):
        mqtt.publish("x", topic_alias=2)
    assert [(each.topic, each.properties) for each in mqtt.received(subscriber)] == [(mqtt.topic, {})] * 2
