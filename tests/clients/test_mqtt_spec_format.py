"""MQTT's encodings and fixed header, and the mistakes in them that close a connection."""
import mqtt_wire as wire
from mqtt_spec import FIXTURES, INVALID, MALFORMED, PROTOCOL_ERROR, cases, covers, payloads
from mqtt_wire import (AUTH, CONNACK, DISCONNECT, PINGREQ, PINGRESP, PUBACK, PUBCOMP, PUBLISH, PUBREC, PUBREL, SUBACK,
                       UNSUBACK, Will, packet)

mqtt, shared_broker = FIXTURES

bad_text = cases(stray_byte=b"a\xff", cut_short=b"a\xe2\x82", overlong=b"a\xc0\xaf", surrogate=b"a\xed\xa0\x80",
                 beyond_unicode=b"a\xf4\x90\x80\x80", zero=b"a\0b")


@covers(v3="1.5.3-1 1.5.3-2 3.3.2-1 4.7.3-2", v5="1.5.4-1 1.5.4-2 3.3.2-1 4.7.3-2 4.13.1-1")
@bad_text
def test_a_topic_must_be_text(mqtt, case):
    mqtt.assert_closes(wire.publish(mqtt.version, case), MALFORMED)


@covers(v3="3.8.3-1 3.10.3-1 4.7.3-2", v5="3.8.3-1 3.10.3-1 4.7.3-2")
@bad_text
def test_a_filter_must_be_text(mqtt, case):
    mqtt.assert_closes(wire.subscribe(mqtt.version, [(case, 0)]), MALFORMED)
    mqtt.assert_closes(wire.unsubscribe(mqtt.version, [case]), MALFORMED)


@covers(v3="3.1.3-4 3.1.3-10 3.1.3-11", v5="3.1.3-4 3.1.3-11 3.1.3-12")
@bad_text
def test_the_names_in_connect_must_be_text(mqtt, case):
    mqtt.assert_bad_connect(wire.connect(mqtt.version, case), 0x85)
    mqtt.assert_bad_connect(mqtt.connect_packet(will=Will(case)))
    mqtt.assert_bad_connect(mqtt.connect_packet(user=case))


@covers(v5="1.5.7-1 3.3.2-13 3.3.2-19")
@bad_text
def test_text_properties_must_be_text(mqtt, case):
    for properties in ({"user_property": (case, "value")}, {"user_property": ("name", case)},
                       {"response_topic": case}, {"content_type": case}):
        mqtt.assert_closes(wire.publish(5, mqtt.topic, **properties), MALFORMED)
        mqtt.assert_bad_connect(mqtt.connect_packet(will=Will(mqtt.topic, properties=properties)))


@covers(v3="1.5.3-3", v5="1.5.4-3")
def test_a_byte_order_mark_is_part_of_a_topic(mqtt):
    marked = "\ufeff" + mqtt.topic
    with_mark, without = mqtt.subscriber(marked), mqtt.subscriber()
    mqtt.publish("marked", topic=marked)
    assert [message.topic for message in mqtt.received(with_mark)] == [marked]
    assert mqtt.received(without) == []


@covers(v3="", v5="1.5.5-1 2.2.2-1")
def test_lengths_are_right_on_both_sides_of_each_step_in_their_encoding(mqtt):
    subscriber = mqtt.subscriber(options=0)
    overhead = len(wire.publish(mqtt.version, mqtt.topic)) - 2
    for length, length_bytes in (127, 1), (128, 2), (16383, 2), (16384, 3), (2097151, 3), (2097152, 4):
        payload = b"x" * (length - overhead)
        mqtt.publish(payload, qos=0)
        message = subscriber.message()
        assert (message.size, message.payload == payload) == (1 + length_bytes + length, True)


@covers(v3="4.8.0-1", v5="1.5.5-1")
def test_a_length_of_five_bytes_is_malformed(mqtt):
    mqtt.assert_closes(b"\x30\xff\xff\xff\xff\x01", MALFORMED)


@covers(v5="1.5.5-1")
@cases(packet_length=b"\xc0\x80\x00", property_length=packet(PUBLISH, wire.text("a") + b"\x80\x00"),
       subscription_id=wire.subscribe(5, [("a", 0)], raw=b"\x0b\x81\x00"))
def test_a_padded_integer_is_malformed(mqtt, case):
    mqtt.assert_closes(case, MALFORMED)


def with_flags(data, flags):
    return wire.u8(data[0] & 0xF0 | flags) + data[1:]


@covers(v3="2.2.2-1 2.2.2-2 3.6.1-1 3.8.1-1 3.10.1-1 3.14.1-1", v5="2.1.3-1 3.6.1-1 3.8.1-1 3.10.1-1 3.14.1-1")
@cases(puback=lambda _: wire.ack(PUBACK, 1), pubrec=lambda _: wire.ack(PUBREC, 1), pubrel=lambda _: wire.ack(PUBREL, 1),
       pubcomp=lambda _: wire.ack(PUBCOMP, 1), subscribe=lambda version: wire.subscribe(version, [("a", 0)]),
       unsubscribe=lambda version: wire.unsubscribe(version, ["a"]), pingreq=lambda _: packet(PINGREQ),
       disconnect=lambda _: wire.disconnect())
def test_each_reserved_flag_is_checked(mqtt, case):
    good = case(mqtt.version)
    for bit in 1, 2, 4, 8:
        mqtt.assert_closes(with_flags(good, good[0] & 15 ^ bit), MALFORMED)


@covers(v3="2.2.2-2", v5="2.1.3-1")
def test_the_reserved_flags_of_connect_are_checked(mqtt):
    for bit in 1, 2, 4, 8:
        mqtt.assert_bad_connect(with_flags(mqtt.connect_packet(), bit))


@covers(v3="4.8.0-1", v5="3.15.1-1 4.12.0-7 4.12.1-1")
@cases(plain=packet(AUTH), flagged=packet(AUTH, flags=1),
       again=packet(AUTH, b"\x19" + wire.property_block(5, {"authentication_method": "PLAIN"})))
def test_auth_is_refused(mqtt, case):
    mqtt.assert_closes(case, *INVALID)


@covers(v3="4.8.0-1", v5="4.13.1-1 4.13.2-1 3.14.2-1 3.14.2-2 3.14.4-1 3.14.4-2")
@cases(reserved=packet(0), connack=packet(CONNACK, b"\0\0"), suback=packet(SUBACK, b"\0\1\0\0"),
       unsuback=packet(UNSUBACK, b"\0\1"), pingresp=packet(PINGRESP))
def test_a_packet_that_no_client_sends_is_refused_and_nothing_follows(mqtt, case):
    mqtt.assert_closes(case + packet(PINGREQ), *INVALID)


@covers(v3="4.8.0-1", v5="4.13.1-1")
@cases(pingreq_with_a_body=packet(PINGREQ, b"\0"), short_puback=packet(PUBACK, b"\1"), empty_publish=packet(PUBLISH),
       long_puback=packet(PUBACK, b"\0\1\0\0\0"), topic_past_the_end=packet(PUBLISH, b"\0\5a"),
       no_packet_id=packet(PUBLISH, wire.text("a"), flags=2), long_disconnect=packet(DISCONNECT, b"\0\0\0"))
def test_a_packet_of_the_wrong_length_is_malformed(mqtt, case):
    mqtt.assert_closes(case, MALFORMED)


@covers(v3="2.3.1-1", v5="2.2.1-3")
def test_a_packet_identifier_is_not_zero(mqtt):
    for data in (wire.publish(mqtt.version, "a", qos=1, packet_id=0),
                 wire.publish(mqtt.version, "a", qos=2, packet_id=0),
                 wire.subscribe(mqtt.version, [("a", 0)], 0), wire.unsubscribe(mqtt.version, ["a"], 0)):
        mqtt.assert_closes(data, *INVALID)


@covers(v5="2.2.2-1")
@cases(no_length=packet(PUBLISH, wire.text("a")), past_the_end=packet(PUBLISH, wire.text("a") + b"\5\1\1"),
       unknown=wire.publish(5, "a", raw=b"\x7f\0"), cut_short=wire.publish(5, "a", "payload", raw=b"\2\0"))
def test_bad_properties_are_malformed(mqtt, case):
    mqtt.assert_closes(case, MALFORMED)


@covers(v5="4.13.1-1")
@cases(publish=wire.publish(5, "a", session_expiry=1), subscribe=wire.subscribe(5, [("a", 0)], topic_alias=1),
       unsubscribe=wire.unsubscribe(5, ["a"], subscription_id=1), puback=wire.ack(PUBACK, 1, 0, content_type="a"),
       disconnect=wire.disconnect(0, will_delay=1))
def test_a_property_of_another_packet_is_refused(mqtt, case):
    mqtt.assert_closes(case, *INVALID)


@covers(v5="4.13.1-1")
@cases(content_type=wire.publish(5, "a", content_type=["a", "a"]), expiry=wire.publish(5, "a", message_expiry=[1, 1]),
       subscription_id=wire.subscribe(5, [("a", 0)], subscription_id=[1, 2]))
def test_a_repeated_property_is_a_protocol_error(mqtt, case):
    mqtt.assert_closes(case, PROTOCOL_ERROR)


@covers(v5="3.4.2-1 3.5.2-1 3.6.2-1 3.7.2-1 3.14.2-1")
@cases(puback=wire.ack(PUBACK, 1, 1), pubrec=wire.ack(PUBREC, 1, 1), pubrel=wire.ack(PUBREL, 1, 0x80),
       pubcomp=wire.ack(PUBCOMP, 1, 0x80), disconnect=wire.disconnect(1))
def test_a_reason_that_the_packet_does_not_have_is_refused(mqtt, case):
    mqtt.assert_closes(case, *INVALID)


@covers(v3="7.1.1-1 7.0.0-2", v5="4.2.0-1")
def test_packets_may_arrive_a_byte_at_a_time_or_all_at_once(mqtt):
    def conversation():
        return (mqtt.connect_packet() + wire.subscribe(mqtt.version, [(mqtt.topic, 0)])
                + wire.publish(mqtt.version, mqtt.topic, "x" * 200) + packet(PINGREQ))

    for pieces in map(wire.u8, conversation()), [conversation()]:
        client = mqtt.open()
        for piece in pieces:
            client.send(piece)
        assert client.receive().kind == CONNACK
        assert client.expect(SUBACK).reasons == [0]
        client.expect(PINGRESP)
        assert payloads(mqtt.received(client)) == ["x" * 200]
