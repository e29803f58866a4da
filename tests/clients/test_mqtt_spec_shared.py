"""Shared subscriptions. A group has a queue of its own, so only a later message to the group shows where it ends."""
import mqtt_wire as wire
from mqtt_spec import FIXTURES, PROTOCOL_ERROR, cases, covers, payloads
from mqtt_wire import PUBACK, PUBLISH, PUBREC, PUBREL, ack, options

mqtt, shared_broker = FIXTURES


def join(mqtt, client, group="group", qos=2):
    return mqtt.subscribe(client, f"$share/{group}/{mqtt.topic}", qos)


def assert_nothing_waits_for(mqtt, only_member):
    mqtt.publish("marker")
    assert only_member.message().payload == b"marker"


@covers(v5="4.8.2-1 4.8.2-2")
@cases(no_name="$share//a", plus="$share/+/a", hash="$share/g#/a", no_filter="$share/g", empty_filter="$share/g/",
       nothing="$share/", bad_filter="$share/g/a#")
def test_a_shared_filter_needs_a_plain_name_and_a_filter(mqtt, case):
    mqtt.assert_bad_filter(case)


@covers(v5="3.8.3-4")
def test_a_shared_subscription_cannot_be_no_local(mqtt):
    mqtt.assert_closes(wire.subscribe(5, [("$share/g/a", options(no_local=True))]), PROTOCOL_ERROR)


@covers(v5="4.8.2-1")
def test_each_group_gets_each_message_once_and_nothing_retained(mqtt):
    mqtt.publish("kept", retain=True)
    first, second = (join(mqtt, mqtt.connect(receive_maximum=1)) for _ in range(2))
    alone = join(mqtt, mqtt.connect(), "other")
    for payload in "ab":
        mqtt.publish(payload)
    messages = first.expect(PUBLISH), second.expect(PUBLISH)
    assert sorted(payloads(messages)) == payloads([alone.message(), alone.message()]) == ["a", "b"]
    assert {message.topic for message in messages} == {mqtt.topic}
    first.acknowledge(messages[0])
    second.acknowledge(messages[1])
    assert second.unsubscribe(f"$share/group/{mqtt.topic}") == [0]
    assert_nothing_waits_for(mqtt, first)


@covers(v5="4.7.2-1")
def test_a_shared_leading_wildcard_does_not_match_a_dollar(mqtt):
    member = mqtt.subscriber(f"$share/group/+/{mqtt.topic}")
    for level in "$a", "a":
        mqtt.publish(level, topic=f"{level}/{mqtt.topic}")
    assert member.message().payload == b"a"


@covers(v5="4.8.2-3")
def test_each_member_has_its_own_qos(mqtt):
    members = {qos: join(mqtt, mqtt.connect(), qos=qos) for qos in range(3)}
    for _ in members:
        mqtt.publish("x", 2)
    assert {qos: member.message().qos for qos, member in members.items()} == {0: 0, 1: 1, 2: 2}


@covers(v5="4.8.2-4")
def test_a_qos_2_delivery_waits_for_its_member(mqtt):
    chosen = join(mqtt, mqtt.persistent())
    for payload in "released", "unanswered":
        mqtt.publish(payload, 2)
    released, unanswered = chosen.expect(PUBLISH), chosen.expect(PUBLISH)
    chosen.send(ack(PUBREC, released.packet_id))
    chosen.expect(PUBREL)
    other = join(mqtt, mqtt.connect())
    chosen.disconnect()
    assert_nothing_waits_for(mqtt, other)
    chosen = mqtt.resume(chosen)
    chosen.expect(PUBREL, released.packet_id)
    again = chosen.expect(PUBLISH, unanswered.packet_id)
    assert (again.payload, again.dup) == (b"unanswered", True)


@covers(v5="4.8.2-5")
@cases(with_its_connection=0, by_a_clean_start=600)
def test_a_qos_2_delivery_ends_with_its_members_session(mqtt, case):
    chosen = join(mqtt, mqtt.persistent(session_expiry=case))
    mqtt.publish("perhaps received", 2)
    chosen.expect(PUBLISH)
    other = join(mqtt, mqtt.connect())
    chosen.disconnect()
    mqtt.connect(chosen.client_id)
    assert_nothing_waits_for(mqtt, other)


@covers(v5="4.8.2-6")
@cases(qos_1=1, qos_2=2)
def test_a_message_that_one_member_refuses_goes_to_no_other(mqtt, case):
    chosen = join(mqtt, mqtt.connect())
    mqtt.publish("unwanted", case)
    message, other = chosen.expect(PUBLISH), join(mqtt, mqtt.connect())
    chosen.send(ack(PUBACK if case == 1 else PUBREC, message.packet_id, 0x80))
    assert chosen.disconnect() == []
    assert_nothing_waits_for(mqtt, other)


@covers(v5="4.5.0-1")
def test_a_group_collects_messages_for_as_long_as_a_session_belongs_to_it(mqtt):
    member = join(mqtt, mqtt.persistent())
    member.disconnect()
    mqtt.publish("kept")
    member = mqtt.resume(member)
    assert member.message().payload == b"kept"
    member.disconnect(0, session_expiry=0)
    mqtt.publish("missed")
    assert_nothing_waits_for(mqtt, join(mqtt, mqtt.connect()))
