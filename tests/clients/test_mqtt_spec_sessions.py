"""What a session keeps, for how long, and the will that it leaves."""
import time

import mqtt_wire as wire
from mqtt_spec import FIXTURES, cases, covers, payloads
from mqtt_wire import Will
from waiting import STALL_PROOF_SECONDS

mqtt, shared_broker = FIXTURES


@covers(v3="3.1.2-4 3.1.2-5 3.1.3-2 3.2.2-2 3.2.2-3 4.1.0-1 4.5.0-1",
        v5="3.1.2-5 3.1.2-6 3.1.2-23 3.1.3-2 3.2.2-3 4.5.0-1")
@cases(disconnected=wire.Client.disconnect, dropped=wire.Client.close)
def test_a_session_keeps_its_subscriptions_and_collects_messages(mqtt, case):
    client = mqtt.subscribe(mqtt.persistent())
    assert not client.connack.session_present
    case(client)
    mqtt.publish("one", qos=1)
    mqtt.publish("two", qos=2)
    assert mqtt.received(mqtt.persistent()) == []
    client = mqtt.resume(client)
    mqtt.publish("three")
    assert [(each.payload, each.qos) for each in mqtt.received(client)] == [(b"one", 1), (b"two", 2), (b"three", 1)]


@covers(v3="3.2.2-2", v5="3.2.2-3")
def test_a_session_without_subscriptions_is_present_too(mqtt):
    client = mqtt.persistent()
    client.disconnect()
    mqtt.resume(client)


@covers(v3="3.1.2-6 3.1.4-3 3.2.2-1", v5="3.1.2-4 3.1.4-4 3.2.2-2")
def test_a_clean_start_discards_the_session(mqtt):
    old = mqtt.subscribe(mqtt.persistent())
    mqtt.publish("in flight")
    old.expect(wire.PUBLISH)
    old.disconnect()
    mqtt.publish("queued")
    new = mqtt.connect(old.client_id)
    assert not new.connack.session_present
    mqtt.publish("later")
    assert mqtt.received(new) == []
    new.disconnect()
    assert not mqtt.persistent(old.client_id).connack.session_present


@covers(v3="3.1.2-6", v5="4.1.0-2")
def test_a_clean_session_ends_with_its_connection(mqtt):
    client = mqtt.subscriber()
    client.disconnect()
    mqtt.publish("missed")
    client = mqtt.persistent(client.client_id)
    assert not client.connack.session_present
    assert mqtt.received(client) == []


@covers(v3="3.1.2-6")
def test_a_clean_session_is_not_handed_to_the_client_that_takes_over(mqtt):
    second = mqtt.persistent(mqtt.subscriber().client_id)
    assert not second.connack.session_present
    mqtt.publish("missed")
    assert mqtt.received(second) == []


@covers(v5="3.1.2-23")
def test_a_clean_start_may_begin_a_persistent_session(mqtt):
    client = mqtt.subscribe(mqtt.persistent(clean=True, session_expiry=0xFFFFFFFF))
    client.disconnect()
    mqtt.publish("kept")
    assert payloads(mqtt.received(mqtt.resume(client))) == ["kept"]


@covers(v5="3.1.2-5 4.1.0-2")
def test_a_session_may_be_resumed_for_one_last_connection(mqtt):
    client = mqtt.subscribe(mqtt.persistent())
    client.disconnect()
    mqtt.publish("kept")
    client = mqtt.resume(client, session_expiry=0)
    assert payloads(mqtt.received(client)) == ["kept"]
    client.disconnect()
    assert not mqtt.persistent(client.client_id).connack.session_present


@covers(v5="4.1.0-2")
def test_disconnect_can_end_a_persistent_session(mqtt):
    client = mqtt.persistent()
    client.disconnect(0, session_expiry=0)
    assert not mqtt.persistent(client.client_id).connack.session_present


@covers(v5="4.1.0-1 4.1.0-2 3.1.2-8")
def test_a_session_expires_only_while_its_client_is_away_and_then_its_will_is_due(mqtt):
    connected, extended = mqtt.subscribe(mqtt.persistent(session_expiry=1)), mqtt.persistent(session_expiry=1)
    extended.disconnect(0, session_expiry=600)
    away = mqtt.persistent(session_expiry=1, will=Will(mqtt.topic, properties={"will_delay": 600}))
    started = time.monotonic()
    away.close()
    assert connected.message().payload == b"gone"
    assert time.monotonic() - started >= 0.95
    assert not mqtt.persistent(away.client_id).connack.session_present
    mqtt.resume(extended)
    mqtt.publish("still subscribed")
    assert payloads(mqtt.received(connected)) == ["still subscribed"]


@covers(v3="4.1.0-2", v5="4.1.0-1")
def test_a_session_outlives_the_connection_that_it_was_taken_from(mqtt):
    first = mqtt.subscriber()
    second = mqtt.subscribe(mqtt.connect(first.client_id))
    first.until_closed()
    mqtt.publish("for the second")
    assert payloads(mqtt.received(second)) == ["for the second"]


@covers(v3="3.1.2-8 3.1.2-9 3.1.2-14 3.1.2-16 3.1.3-1", v5="3.1.2-7 3.1.2-8 3.1.2-9 3.1.2-12 3.1.2-14 3.1.3-1")
@cases(qos_0=0, qos_1=1, qos_2=2)
def test_a_dropped_connection_publishes_its_will(mqtt, case):
    watcher, client = mqtt.subscriber(), mqtt.connect(will=Will(mqtt.topic, b"\0\xff", qos=case))
    assert mqtt.received(watcher) == []
    client.close()
    will = watcher.message()
    assert (will.topic, will.payload, will.qos, will.retain) == (mqtt.topic, b"\0\xff", case, False)
    assert mqtt.retained() == []


@covers(v3="3.1.2-17", v5="3.1.2-15")
def test_a_will_can_be_retained(mqtt):
    watcher = mqtt.subscriber()
    mqtt.connect(will=Will(mqtt.topic, qos=1, retain=True)).close()
    watcher.message()
    assert [(each.payload, each.retain) for each in mqtt.retained()] == [(b"gone", True)]


@covers(v3="3.1.2-8", v5="3.1.2-8")
@cases(reserved_type=wire.packet(0), bad_disconnect=wire.packet(wire.DISCONNECT, flags=1))
def test_a_connection_closed_for_a_mistake_publishes_its_will(mqtt, case):
    watcher = mqtt.subscriber()
    mqtt.connect(will=Will(mqtt.topic)).send(case)
    assert watcher.message().payload == b"gone"


@covers(v3="3.1.2-8", v5="3.1.2-8")
@cases(clean=True, resuming=False)
def test_a_connection_that_is_taken_over_publishes_its_will(mqtt, case):
    watcher = mqtt.subscriber()
    mqtt.persistent(mqtt.persistent(will=Will(mqtt.topic)).client_id, clean=case)
    assert watcher.message().payload == b"gone"


@covers(v5="3.1.2-8")
@cases(asked_for=4, error=0x80)
def test_a_disconnect_that_is_not_normal_publishes_the_will(mqtt, case):
    watcher = mqtt.subscriber()
    mqtt.connect(will=Will(mqtt.topic)).disconnect(case)
    assert watcher.message().payload == b"gone"


@covers(v3="3.1.2-10 3.14.4-3", v5="3.1.2-10 3.14.4-3")
def test_a_normal_disconnect_discards_the_will(mqtt):
    watcher, client = mqtt.subscriber(), mqtt.persistent(will=Will(mqtt.topic))
    client.disconnect()
    mqtt.connect(client.client_id)
    assert mqtt.received(watcher) == []


@covers(v3="3.1.2-10 3.1.2-12", v5="3.1.2-10")
def test_a_will_is_published_once_and_is_not_inherited(mqtt):
    watcher, client = mqtt.subscriber(), mqtt.persistent(will=Will(mqtt.topic))
    client.close()
    watcher.message()
    mqtt.resume(client).close()
    mqtt.connect(client.client_id)
    assert mqtt.received(watcher) == []


@covers(v3="4.7.1-1 4.7.3-1", v5="4.7.0-1 4.7.3-1")
@cases(plus="a/+", hash="a/#", empty="")
def test_a_will_needs_a_proper_topic(mqtt, case):
    mqtt.assert_bad_connect(mqtt.connect_packet(will=Will(case)), 0x90)


@covers(v5="3.1.3-10")
def test_a_will_carries_its_properties(mqtt):
    properties = {"user_property": [("z", "1"), ("a", "2"), ("z", "0")], "content_type": "text/plain",
                  "payload_format": 1, "response_topic": "reply/here", "correlation_data": b"\0\1"}
    watcher = mqtt.subscriber()
    mqtt.connect(will=Will(mqtt.topic, properties=properties | {"will_delay": 0, "message_expiry": 600})).close()
    received = watcher.message().properties
    assert 500 < received.pop("message_expiry") <= 600
    assert received == properties


@covers(v5="3.1.2-8 3.1.3-9")
def test_a_delayed_will_is_published_unless_its_client_returns(mqtt):
    def leaving(payload):
        return mqtt.persistent(will=Will(mqtt.topic, payload, properties={"will_delay": STALL_PROOF_SECONDS}))

    watcher, returns, replaced, stays_away = mqtt.subscriber(), leaving(b"back"), leaving(b"replaced"), leaving(b"away")
    returns.disconnect(4)
    mqtt.resume(returns)
    mqtt.persistent(replaced.client_id)
    started = time.monotonic()
    stays_away.close()
    assert watcher.message().payload == b"away"
    assert time.monotonic() - started >= STALL_PROOF_SECONDS - 0.05
    assert mqtt.received(watcher) == []


@covers(v5="3.1.2-8")
def test_the_end_of_a_session_cuts_the_delay_of_its_will_short(mqtt):
    watcher, will = mqtt.subscriber(), Will(mqtt.topic, properties={"will_delay": 600})
    mqtt.connect(will=will).close()
    watcher.message()
    discarded = mqtt.persistent(will=will)
    discarded.disconnect(4)
    mqtt.connect(discarded.client_id)
    watcher.message()
