"""MQTT over a WebSocket."""
import pytest

import mqtt_wire as wire
from mqtt_spec import FIXTURES, cases, covers, payloads
from mqtt_wire import CONNACK, DISCONNECT, PINGREQ, PINGRESP, SUBACK, WebSocket, Will, packet

mqtt, shared_broker = FIXTURES


@pytest.fixture
def client(mqtt):
    return mqtt.open(WebSocket(mqtt.broker.http_port))


@covers(v3="6.0.0-4", v5="6.0.0-4")
@cases(alone="mqtt", last="chat, mqtt", first="mqtt,chat", after_its_forerunner="mqttv3.1, mqtt")
def test_the_subprotocol_is_mqtt(mqtt, case):
    client = mqtt.open(WebSocket(mqtt.broker.http_port, protocols=case))
    assert (client.stream.status, client.stream.headers["sec-websocket-protocol"]) == (101, "mqtt")
    client.connect(mqtt.new_id())


@covers(v3="6.0.0-3", v5="6.0.0-3")
@cases(none=None, another="chat", longer="mqtts")
def test_a_client_must_offer_mqtt(mqtt, case):
    assert mqtt.open(WebSocket(mqtt.broker.http_port, protocols=case)).stream.status == 400


@covers(v3="6.0.0-1", v5="6.0.0-1")
def test_messages_of_every_frame_length_travel_in_binary_frames(mqtt, client):
    mqtt.subscribe(client.connect(mqtt.new_id()))
    for length in 1, 200, 70000:
        client.publish(mqtt.topic, b"\xff" * length, 2)
        assert client.message().payload == b"\xff" * length


@covers(v3="6.0.0-1", v5="6.0.0-1")
def test_a_text_frame_closes_the_connection(mqtt, client):
    watcher = mqtt.subscriber()
    client.connect(mqtt.new_id(), will=Will(mqtt.topic))
    # Every byte of this packet is ASCII, so it is valid as text.
    client.stream.write(wire.publish(mqtt.version, mqtt.topic, "as text"), WebSocket.TEXT)
    assert [last.kind for last in client.until_closed()] in ([], [DISCONNECT])
    assert watcher.message().payload == b"gone"


@covers(v3="6.0.0-2", v5="6.0.0-2")
@cases(bytes=1, across_packets=7, together=1000)
def test_packets_need_not_line_up_with_frames(mqtt, client, case):
    data = (mqtt.connect_packet() + wire.subscribe(mqtt.version, [(mqtt.topic, 0)])
            + wire.publish(mqtt.version, mqtt.topic, "x") + packet(PINGREQ))
    for start in range(0, len(data), case):
        client.send(data[start:start + case])
    for kind in CONNACK, SUBACK, PINGRESP:
        client.expect(kind)
    assert payloads(mqtt.received(client)) == ["x"]


@covers(v3="6.0.0-2", v5="6.0.0-2")
def test_a_packet_may_span_fragments_with_a_ping_between_them(mqtt, client):
    data = mqtt.connect_packet()
    client.stream.write(b"")
    client.stream.write(data[:5], final=False)
    client.stream.write(b"there?", WebSocket.PING)
    client.stream.write(data[5:], WebSocket.CONTINUATION)
    assert client.expect(CONNACK).reason == 0
    client.ping()
    assert client.stream.pongs == [b"there?"]
