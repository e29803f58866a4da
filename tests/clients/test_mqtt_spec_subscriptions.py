"""SUBSCRIBE, UNSUBSCRIBE, and the matching of topics."""
import mqtt_wire as wire
from mqtt_spec import FIXTURES, INVALID, MALFORMED, PROTOCOL_ERROR, cases, covers, payloads
from mqtt_wire import PUBLISH, SUBACK, UNSUBACK, options

mqtt, shared_broker = FIXTURES


@covers(v3="2.3.1-7 3.8.4-1 3.8.4-2 3.8.4-4 3.8.4-5 3.9.3-1 3.9.3-2",
        v5="2.2.1-6 3.8.4-1 3.8.4-2 3.8.4-5 3.8.4-6 3.8.4-7 3.9.3-1 3.9.3-2")
def test_one_suback_answers_each_filter_in_order(mqtt):
    client, topic = mqtt.connect(), mqtt.topic
    filters = [(f"{topic}/a", 2), (f"{topic}/b", 0), ("x" * 256, 1), (f"{topic}/c", 1), (f"{topic}/a", 0)]
    client.send(wire.subscribe(mqtt.version, filters, 0xABCD, user_property=("any", "thing")))
    assert client.expect(SUBACK, 0xABCD).reasons == [2, 0, {3: 0x80, 5: 0x8F}[mqtt.version], 1, 0]
    for level in "abc":
        mqtt.publish(level, 2, f"{topic}/{level}")
    assert [(each.payload, each.qos) for each in mqtt.received(client)] == [(b"a", 0), (b"b", 0), (b"c", 1)]
    assert client.unread == []


@covers(v3="3.8.3-3 3.10.3-2", v5="3.8.3-2 3.10.3-2")
def test_a_request_needs_a_filter(mqtt):
    mqtt.assert_closes(wire.subscribe(mqtt.version, []), *INVALID)
    mqtt.assert_closes(wire.unsubscribe(mqtt.version, []), *INVALID)


@covers(v3="3.8.3-4", v5="3.8.3-5")
def test_reserved_options_are_refused(mqtt):
    for bit in (4, 8, 16, 32, 64, 128) if mqtt.version == 3 else (64, 128):
        mqtt.assert_closes(wire.subscribe(mqtt.version, [("a", bit)]), MALFORMED)
    for bad in options(3), options(retain_handling=3):
        mqtt.assert_closes(wire.subscribe(mqtt.version, [("a", bad)]), *INVALID)


@covers(v3="3.8.4-3", v5="3.8.4-3 3.8.4-4")
def test_subscribing_again_replaces_the_subscription_and_resends_what_is_retained(mqtt):
    mqtt.publish("kept", 2, retain=True)
    client = mqtt.subscriber(options=2)
    assert client.message().qos == 2
    mqtt.subscribe(client, options=1)
    mqtt.publish("live", 2)
    assert [(each.payload, each.qos, each.retain) for each in mqtt.received(client)] == [
        (b"kept", 1, True), (b"live", 1, False)]
    client.unsubscribe(mqtt.topic)
    mqtt.publish("missed")
    assert mqtt.received(client) == []


@covers(v3="3.8.4-3", v5="3.8.4-4")
def test_subscribing_again_loses_no_message(mqtt):
    client = mqtt.subscribe(mqtt.connect(receive_maximum=1), options=1)
    for number in range(10):
        mqtt.publish(str(number))
        mqtt.subscribe(client, options=1 + number % 2)
    assert payloads(client.message() for _ in range(10)) == list("0123456789")


@covers(v3="3.3.5-1", v5="3.3.4-2")
def test_overlapping_subscriptions_deliver_at_their_highest_qos(mqtt):
    client = mqtt.connect()
    for level, qos in ("#", 0), ("+", 2), ("a", 1):
        mqtt.subscribe(client, f"{mqtt.topic}/{level}", qos)
    mqtt.publish("x", 2, f"{mqtt.topic}/a")
    assert [message.qos for message in mqtt.received(client)] == [2]


def subscription_ids(messages):
    return sorted(sorted(message.properties.get("subscription_id", [])) for message in messages)


@covers(v5="3.3.4-3 3.3.4-4")
def test_a_message_has_the_identifier_of_every_subscription_that_it_matches(mqtt):
    client = mqtt.connect()
    for level, identifiers in ("#", [1]), ("+", [268435455]), ("a", []), ("b", [3]):
        mqtt.subscribe(client, f"{mqtt.topic}/{level}", subscription_id=identifiers)
    mqtt.publish("x", topic=f"{mqtt.topic}/a")
    assert subscription_ids(mqtt.received(client)) == [[1, 268435455]]


@covers(v5="3.3.4-5")
def test_each_copy_has_the_identifier_of_its_own_subscription(mqtt):
    client = mqtt.subscriber(subscription_id=1)
    mqtt.subscribe(client, f"$share/group/{mqtt.topic}", subscription_id=2)
    mqtt.publish("x")
    assert subscription_ids([client.message(), client.message()]) == [[1], [2]]


@covers(v5="3.3.4-3 3.8.4-3")
def test_an_identifier_comes_with_retained_messages_and_lasts_until_it_is_replaced(mqtt):
    mqtt.publish("kept", retain=True)
    client = mqtt.persistent()
    for identifiers in [1], [2], []:
        assert subscription_ids(mqtt.received(mqtt.subscribe(client, subscription_id=identifiers))) == [identifiers]
        client = mqtt.resume(client)
        mqtt.publish("live")
        assert subscription_ids(mqtt.received(client)) == [identifiers]


@covers(v5="4.13.1-1")
def test_a_subscription_identifier_is_not_zero(mqtt):
    mqtt.assert_closes(wire.subscribe(5, [("a", 0)], subscription_id=0), PROTOCOL_ERROR)


@covers(v5="3.8.3-3")
def test_no_local_keeps_a_clients_own_messages_from_it(mqtt):
    client, other = mqtt.subscribe(mqtt.persistent(), options=options(1, no_local=True)), mqtt.subscriber()
    client.publish(mqtt.topic, "own", 1)
    client = mqtt.resume(client)
    client.publish(mqtt.topic, "own again", 1, retain=True)
    mqtt.publish("foreign")
    assert payloads(mqtt.received(client)) == ["foreign"]
    assert payloads(mqtt.received(other)) == ["own", "own again", "foreign"]


@covers(v5="3.8.3-3")
def test_no_local_belongs_to_one_subscription(mqtt):
    client = mqtt.subscriber(options=options(2, no_local=True), subscription_id=1)
    mqtt.subscribe(client, f"{mqtt.topic}/#", 1, subscription_id=2)
    client.publish(mqtt.topic, "own", 2)
    assert [(each.qos, each.properties) for each in mqtt.received(client)] == [(1, {"subscription_id": [2]})]


@covers(v3="2.3.1-7 3.10.4-2 3.10.4-4 3.10.4-5 3.10.4-6",
        v5="2.2.1-6 3.10.4-2 3.10.4-4 3.10.4-5 3.10.4-6 3.11.3-1 3.11.3-2")
def test_one_unsuback_answers_each_filter_in_order(mqtt):
    client = mqtt.connect()
    assert client.unsubscribe(mqtt.topic) == {3: [], 5: [0x11]}[mqtt.version]
    for level in "abc":
        mqtt.subscribe(client, f"{mqtt.topic}/{level}")
    client.send(wire.unsubscribe(mqtt.version, [f"{mqtt.topic}/{level}" for level in "axca"], 0xABCD))
    assert client.expect(UNSUBACK, 0xABCD).reasons == {3: [], 5: [0, 0x11, 0, 0x11]}[mqtt.version]
    for level in "abc":
        mqtt.publish(level, topic=f"{mqtt.topic}/{level}")
    assert payloads(mqtt.received(client)) == ["b"]
    assert client.unread == []


@covers(v3="3.10.4-1", v5="3.10.4-1")
def test_unsubscribe_compares_filters_and_does_not_match_them(mqtt):
    client = mqtt.subscriber(f"{mqtt.topic}/+")
    client.unsubscribe(*(f"{mqtt.topic}/{level}" for level in ("#", "a", "*", "+/")), f"{mqtt.topic.upper()}/+")
    mqtt.publish("heard", topic=f"{mqtt.topic}/a")
    assert payloads(mqtt.received(client)) == ["heard"]
    client.unsubscribe(f"{mqtt.topic}/+")
    mqtt.publish("missed", topic=f"{mqtt.topic}/a")
    assert mqtt.received(client) == []


@covers(v3="3.10.4-3", v5="3.10.4-3")
@cases(qos_1=1, qos_2=2)
def test_a_delivery_that_has_begun_is_completed_after_unsubscribe(mqtt, case):
    client = mqtt.subscribe(mqtt.persistent())
    for payload in "finished", "interrupted":
        mqtt.publish(payload, case)
    finished, interrupted = client.expect(PUBLISH), client.expect(PUBLISH)
    client.unsubscribe(mqtt.topic)
    client.acknowledge(finished)
    client.ping()
    assert [(each.packet_id, each.payload, each.qos) for each in mqtt.received(mqtt.resume(client))] == [
        (interrupted.packet_id, b"interrupted", case)]


# Each is put after the scenario's own topic.
TOPICS = ["", "/", "//", "/a", "/a/", "/a/b", "/a/b/c", "//b", "/A", "/a.b", "/a%2Eb", "/*", "/%2A", "/%", "/ ", "/$a",
          "/\u00e9", "/e\u0301", "/\U0001F407"]
ONE_LEVEL = [topic for topic in TOPICS if topic.count("/") == 1]
MATCHES = {"/#": TOPICS, "/+": ONE_LEVEL, "/+/#": TOPICS[1:], "/a/#": ["/a", "/a/", "/a/b", "/a/b/c"],
           "/+/+": ["//", "/a/", "/a/b", "//b"], "/+/b": ["/a/b", "//b"], "/+/": ["//", "/a/"],
           "//#": ["/", "//", "//b"], "/a/+/c": ["/a/b/c"], "/+/+/+/+": []} | {topic: [topic] for topic in TOPICS}


@covers(v3="3.3.2-3 4.7.1-2 4.7.1-3 4.7.3-4", v5="3.3.2-3 4.7.1-1 4.7.1-2 4.7.3-4")
def test_filters_match_the_same_live_and_retained_topics(mqtt):
    def matched(client):
        return sorted(message.topic.removeprefix(mqtt.topic) for message in mqtt.received(client))

    live = {ending: mqtt.subscriber(mqtt.topic + ending, 0) for ending in MATCHES}
    for topic in TOPICS:
        mqtt.publish("x", topic=mqtt.topic + topic, retain=True)
    expected = {ending: sorted(topics) for ending, topics in MATCHES.items()}
    assert {ending: matched(client) for ending, client in live.items()} == expected
    assert {ending: matched(mqtt.subscriber(mqtt.topic + ending, 0)) for ending in MATCHES} == expected


@covers(v3="4.7.1-3 4.7.3-1", v5="4.7.1-2 4.7.3-1")
def test_the_first_level_may_be_empty(mqtt):
    clients = {topic_filter: mqtt.subscriber(topic_filter, 0) for topic_filter in ("/", "+/+", "/+", "/#", "+")}
    for topic in "/", "/a":
        mqtt.publish(mqtt.topic, topic=topic)
    heard = {topic_filter: [each.topic for each in mqtt.received(client) if each.payload.decode() == mqtt.topic]
             for topic_filter, client in clients.items()}
    assert heard == {"/": ["/"], "+/+": ["/", "/a"], "/+": ["/", "/a"], "/#": ["/", "/a"], "+": []}


@covers(v3="4.7.2-1", v5="4.7.2-1")
def test_a_leading_wildcard_does_not_match_a_dollar(mqtt):
    topic = f"${mqtt.topic}/a"
    expected = {"#": 0, "+/a": 0, "+/#": 0, f"${mqtt.topic}/#": 1, f"${mqtt.topic}/+": 1}

    def subscribers():
        return {topic_filter: mqtt.subscriber(topic_filter, 0) for topic_filter in expected}

    live = subscribers()
    mqtt.publish("x", topic=topic, retain=True)
    for clients in live, subscribers():
        assert {topic_filter: [each.topic for each in mqtt.received(client)].count(topic)
                for topic_filter, client in clients.items()} == expected


@covers(v3="3.3.2-2 4.7.1-1 4.7.3-1", v5="3.3.2-2 4.7.0-1 4.7.3-1")
@cases(plus="a/+", hash="a/#", plus_inside="a+b", hash_inside="a#b", empty="")
def test_a_topic_is_not_empty_and_has_no_wildcard(mqtt, case):
    mqtt.assert_closes(wire.publish(mqtt.version, case), *INVALID, 0x90)


@covers(v3="4.7.1-2 4.7.1-3 4.7.3-1 4.8.0-1", v5="4.7.1-1 4.7.1-2 4.7.3-1")
@cases(hash_in_a_level="a#", hash_before_text="a/#b", hash_not_last="a/#/b", hash_before_slash="#/",
       plus_after_text="a+", plus_before_text="a/+b", two_pluses="++", empty="")
def test_a_filter_with_a_misplaced_wildcard_is_refused(mqtt, case):
    mqtt.assert_bad_filter(case)


@covers(v3="4.7.3-3", v5="4.7.3-3")
def test_the_longest_topic_that_a_packet_can_hold_is_refused_and_not_cut(mqtt):
    longest = mqtt.topic.ljust(255, "x")
    subscriber = mqtt.subscriber(longest)
    for length in 256, 65535:
        mqtt.assert_closes(wire.publish(mqtt.version, longest.ljust(length, "x")), 0x90)
        assert subscriber.subscribe(longest.ljust(length, "x")) == {3: 0x80, 5: 0x8F}[mqtt.version]
    mqtt.publish("fits", topic=longest)
    assert payloads(mqtt.received(subscriber)) == ["fits"]
