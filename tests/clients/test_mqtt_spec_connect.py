"""CONNECT, CONNACK, keep-alive and DISCONNECT."""
import string
import time

import mqtt_wire as wire
from mqtt_spec import FIXTURES, INVALID, PROTOCOL_ERROR, cases, covers, payloads
from mqtt_wire import CONNACK, CONNECT, PINGREQ, PINGRESP, PUBLISH, Will, packet
from waiting import STALL_PROOF_SECONDS

mqtt, shared_broker = FIXTURES


@covers(v3="3.1.4-4 3.2.0-1 3.2.2-1", v5="3.1.4-5 3.2.0-1 3.2.0-2 3.2.2-1 3.2.2-2 3.2.2-8")
def test_one_connack_comes_before_anything_else(mqtt):
    client = mqtt.open()
    client.send(mqtt.connect_packet(), packet(PINGREQ))
    connack = client.receive()
    assert (connack.kind, connack.reason, connack.session_present) == (CONNACK, 0, False)
    assert client.receive().kind == PINGRESP
    assert client.disconnect() == []


@covers(v5="3.1.2-28 4.12.0-6 3.2.2-9")
def test_connack_withholds_no_feature_and_offers_nothing_unasked(mqtt):
    for fields in {}, {"request_response_information": 0}:
        properties = mqtt.connect(**fields).connack.properties
        assert not properties.keys() & {"response_information", "authentication_method", "authentication_data",
                                        "maximum_qos", "assigned_client_id"}
        for feature in "retain", "wildcards", "subscription_ids", "shared":
            assert properties.get(f"{feature}_available", 1) == 1


@covers(v3="3.1.0-1", v5="3.1.0-1 3.14.0-1")
def test_the_first_packet_must_be_connect(mqtt):
    for first in (packet(PINGREQ), wire.publish(mqtt.version, mqtt.topic, "early", retain=True),
                  wire.subscribe(mqtt.version, [("a", 0)]), wire.disconnect()):
        assert mqtt.refusal(first + mqtt.connect_packet()) is None
    assert mqtt.retained() == []


@covers(v3="3.1.0-2", v5="3.1.0-2 3.2.0-2")
def test_a_second_connect_is_a_protocol_error(mqtt):
    mqtt.assert_closes(mqtt.connect_packet(), PROTOCOL_ERROR)


@covers(v3="3.1.2-1", v5="3.1.2-1")
@cases(lower_case="mqtt", longer="MQTTS", empty="", of_version_3_1="MQIsdp")
def test_another_protocol_name_is_refused(mqtt, case):
    client = mqtt.open()
    client.send(mqtt.connect_packet(protocol=case))
    # The broker cannot know which form of CONNACK such a client reads.
    assert client.stream.read_to_end()[3:4] in (b"", b"\x01", b"\x84")


@covers(v3="3.1.2-2", v5="3.1.2-2")
@cases(zero=0, too_old=2, too_new=6)
def test_an_unknown_protocol_level_is_refused(mqtt, case):
    client = mqtt.open()
    client.send(mqtt.connect_packet(level=case))
    assert client.stream.read_to_end() == packet(CONNACK, b"\0\1")


@covers(v3="3.1.2-3 3.1.4-1 3.2.2-6", v5="3.1.2-3 3.1.4-1 3.14.0-1")
def test_the_reserved_connect_flag_must_be_clear(mqtt):
    mqtt.assert_bad_connect(mqtt.connect_packet(flip_flags=1))


@covers(v3="3.1.2-11 3.1.2-13 3.1.2-14 3.1.2-15", v5="3.1.2-11 3.1.2-12 3.1.2-13")
@cases(qos_1_alone={"flip_flags": 8}, qos_2_alone={"flip_flags": 16}, retain_alone={"flip_flags": 32},
       qos_3={"will": Will("a", qos=3)})
def test_the_will_flags_must_agree(mqtt, case):
    mqtt.assert_bad_connect(mqtt.connect_packet(**case))


@covers(v3="3.1.2-9 3.1.2-11 3.1.2-18 3.1.2-19 3.1.2-20 3.1.2-21 3.1.3-1",
        v5="3.1.2-9 3.1.2-16 3.1.2-17 3.1.2-18 3.1.2-19 3.1.3-1")
@cases(will_missing={"flip_flags": 4}, will_unannounced={"will": Will("a"), "flip_flags": 4},
       user_missing={"user": None, "password": None, "flip_flags": 128},
       user_unannounced={"password": None, "flip_flags": 128}, password_missing={"password": None, "flip_flags": 64},
       password_unannounced={"flip_flags": 64}, trailing_byte={"trailer": b"\0"})
def test_the_payload_must_have_what_the_flags_announce(mqtt, case):
    mqtt.assert_bad_connect(mqtt.connect_packet(**case))


@covers(v3="3.1.2-22")
def test_a_password_needs_a_user_name(mqtt):
    mqtt.assert_bad_connect(mqtt.connect_packet(user=None))


@covers(v3="3.1.3-3", v5="3.1.3-3")
def test_the_client_identifier_cannot_be_left_out(mqtt):
    whole = wire.connect(mqtt.version, "", user=None, password=None)
    mqtt.assert_bad_connect(packet(CONNECT, whole[2:-2]), 0x85)


@covers(v5="3.1.4-1")
@cases(receive_maximum={"receive_maximum": 0}, packet_size={"maximum_packet_size": 0},
       problem_information={"request_problem_information": 2}, response_information={"request_response_information": 2},
       repeated={"session_expiry": [1, 1]}, data_without_method={"authentication_data": b"a"},
       of_a_will={"will_delay": 1}, not_of_a_will={"will": Will("a", properties={"topic_alias": 1})})
def test_bad_connect_properties_are_refused(mqtt, case):
    mqtt.assert_bad_connect(mqtt.connect_packet(**case))


@covers(v3="3.1.3-5", v5="3.1.3-5")
def test_short_identifiers_of_letters_and_digits_are_accepted(mqtt):
    alphabet = string.digits + string.ascii_letters
    clients = [mqtt.connect(client_id) for client_id in ("a", "A", alphabet[:23], alphabet[23:46], alphabet[46:])]
    for client in clients:
        client.ping()


@covers(v3="3.1.3-6", v5="3.1.3-6")
def test_clients_without_an_identifier_are_kept_apart(mqtt):
    first, second = mqtt.subscribe(mqtt.connect("")), mqtt.connect("")
    mqtt.publish("for the first")
    assert payloads(mqtt.received(first)) == ["for the first"]
    assert mqtt.received(second) == []


@covers(v5="3.1.3-7 3.2.2-16")
def test_an_assigned_identifier_is_new_and_names_the_session(mqtt):
    first, second = mqtt.subscribe(mqtt.persistent("")), mqtt.persistent("")
    assigned = [client.connack.properties["assigned_client_id"] for client in (first, second)]
    assert all(assigned) and assigned[0] != assigned[1]
    assert not second.connack.session_present
    first.disconnect()
    mqtt.publish("kept")
    assert payloads(mqtt.received(mqtt.persistent(assigned[0]))) == ["kept"]


@covers(v3="3.1.3-7 3.1.3-8")
def test_a_persistent_session_needs_an_identifier(mqtt):
    assert mqtt.refusal(wire.connect(3, "", clean=False)) == 2


@covers(v3="3.1.3-9", v5="3.1.3-8")
def test_an_identifier_that_is_too_long_is_refused(mqtt):
    mqtt.subscribe(mqtt.persistent(str(mqtt.version) * 237))
    assert mqtt.refusal(wire.connect(mqtt.version, "x" * 238)) == {3: 2, 5: 0x85}[mqtt.version]


@covers(v3="3.2.2-4 3.2.2-5", v5="3.1.4-2 3.2.2-6 3.2.2-7 3.2.2-8 4.13.2-1")
@cases(wrong_password={"password": "wrong"}, unknown_user={"user": "nobody"}, no_password={"password": None},
       binary_password={"password": b"\xff\0"}, anonymous={"user": None, "password": None})
def test_a_refused_client_learns_nothing_of_the_session_and_leaves_it_alone(mqtt, case):
    owner = mqtt.persistent()
    code = mqtt.refusal(wire.connect(mqtt.version, owner.client_id, clean=False, **case))
    assert code in {3: (4, 5), 5: (0x86, 0x87)}[mqtt.version]
    owner.ping()


@covers(v3="3.1.4-5", v5="3.1.4-6")
def test_nothing_of_a_refused_client_is_published(mqtt):
    subscriber = mqtt.subscriber()
    assert mqtt.refusal(mqtt.connect_packet(password="wrong", will=Will(mqtt.topic))
                        + wire.publish(mqtt.version, mqtt.topic, "smuggled", qos=1))
    assert mqtt.received(subscriber) == []


@covers(v5="4.12.0-1 4.12.0-4")
def test_an_authentication_method_is_refused(mqtt):
    assert mqtt.refusal(mqtt.connect_packet(authentication_method="SCRAM-SHA-1", authentication_data=b"n,,")) == 0x8C


@covers(v3="3.1.4-2", v5="3.1.4-3")
@cases(clean=True, resuming=False)
def test_a_second_connection_takes_over(mqtt, case):
    first = mqtt.persistent()
    second = mqtt.persistent(first.client_id, clean=case)
    mqtt.assert_closed(first, 0x8E)
    assert second.connack.session_present != case
    second.ping()


@covers(v3="3.12.4-1", v5="3.12.4-1")
def test_every_ping_is_answered(mqtt):
    client = mqtt.connect()
    client.send(packet(PINGREQ) * 3)
    assert [client.receive().kind for _ in range(3)] == [PINGRESP] * 3


@covers(v3="3.1.2-24", v5="3.1.2-22 3.2.2-22")
def test_only_the_client_that_is_silent_past_its_keep_alive_is_dropped(mqtt):
    keep_alive = round(STALL_PROOF_SECONDS / 1.5)
    watcher, untimed = mqtt.subscriber(options=0), mqtt.connect(keep_alive=0)
    talking = mqtt.connect(keep_alive=keep_alive)
    started = time.monotonic()
    silent = mqtt.connect(keep_alive=keep_alive, will=Will(mqtt.topic))
    assert "server_keep_alive" not in silent.connack.properties
    while not watcher.unread:
        talking.publish(f"{mqtt.topic}/any packet counts")
        watcher.ping()
        time.sleep(0.02)
    assert time.monotonic() - started >= 1.5 * keep_alive - 0.05
    assert watcher.expect(PUBLISH).payload == b"gone"
    mqtt.assert_closed(silent, 0x8D)
    talking.ping()
    untimed.ping()


@covers(v3="3.14.4-1 3.14.4-2", v5="3.14.4-1 3.14.4-2")
def test_disconnect_ends_the_connection_after_what_came_before_it(mqtt):
    subscriber, client = mqtt.subscriber(), mqtt.connect()
    client.send(wire.publish(mqtt.version, mqtt.topic, "before"), wire.disconnect(),
                wire.publish(mqtt.version, mqtt.topic, "after"))
    assert client.until_closed() == []
    assert payloads(mqtt.received(subscriber)) == ["before"]


@covers(v5="4.13.1-1")
def test_disconnect_cannot_make_a_session_persistent(mqtt):
    client = mqtt.connect()
    client.send(wire.disconnect(0, session_expiry=60))
    mqtt.assert_closed(client, *INVALID)
    assert not mqtt.persistent(client.client_id).connack.session_present
