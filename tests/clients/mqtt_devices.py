"""Short steps for tests that use MQTT together with the rest of the broker."""
import pytest

import mqtt_wire as wire
from broker_process import FREE_PORTS

WITH_MQTT = [*FREE_PORTS, "--mqtt-port", 0]
LAST_TOPIC = "last"

each_version = pytest.mark.parametrize("version", [3, 5])


def device(broker, client_id="device", version=5, persistent=False, websocket=False, **fields):
    """A connected client."""
    if persistent:
        fields = {"clean": False, "session_expiry": 3600} | fields
    stream = wire.WebSocket(broker.http_port) if websocket else wire.Stream(broker.mqtt_port)
    return wire.Client(stream, version).connect(client_id, **fields)


def subscriber(broker, topic_filter, client_id="reader", qos=1, **fields):
    client = device(broker, client_id, **fields)
    assert client.subscribe(topic_filter, qos) == qos
    return client


def connect_refusal(broker, client_id="device", version=5, **fields):
    """The CONNACK, after which the broker must close the connection."""
    client = wire.Client(wire.Stream(broker.mqtt_port), version)
    client.send(wire.connect(version, client_id, **fields))
    (connack,) = client.until_closed()
    assert connack.kind == wire.CONNACK and connack.reason
    return connack


def close_reason(client):
    """Waits for the broker to close the connection. Returns the DISCONNECT's reason, or None if there was none."""
    packets = client.until_closed()
    return packets[-1].reason if packets and packets[-1].kind == wire.DISCONNECT else None


def retain(client, topic, payload, qos=1, **properties):
    assert client.publish(topic, payload, qos, retain=True, **properties).reason < 0x80


def heard(client):
    message = client.message()
    return message.topic, message.payload.decode()


def waiting_messages(client):
    """All that the session's queue has, which is what comes before a message that the client now sends to itself."""
    topic = f"{LAST_TOPIC}/{client.client_id}"
    assert client.subscribe(topic, 1) == 1
    client.publish(topic, qos=1)
    messages = []
    while (message := client.message()).topic != topic:
        messages.append(message)
    client.unsubscribe(topic)
    return messages


def waiting(client):
    return [(message.topic, message.payload.decode()) for message in waiting_messages(client)]


def retained(broker, topic_filter="#", **fields):
    """The payloads by topic that a new subscriber is given."""
    client = subscriber(broker, topic_filter, "snapshot", **fields)
    messages = waiting_messages(client)
    client.disconnect()
    assert all(message.retain for message in messages)
    return {message.topic: message.payload.decode() for message in messages}


def queue_names(api, host="/"):
    return [queue["name"] for queue in api.get("queues", host, columns="name")]
