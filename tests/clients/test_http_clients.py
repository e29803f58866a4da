"""Finding connections, channels and consumers, and closing those of a user who loses a permission."""
import pika
import pytest

import mqtt_wire as wire
from http_api import EVERYTHING, Api, path
from mqtt_devices import WITH_MQTT, close_reason, device, subscriber


@pytest.fixture
def broker(start_broker, tmp_path):
    return start_broker("--data-dir", tmp_path / "data", *WITH_MQTT)


def channel_of(broker, user, host="/", **properties):
    return broker.connect(credentials=pika.PlainCredentials(user, user), virtual_host=host,
                          client_properties=properties).channel()


def test_clients_are_found_by_name_product_user_address_and_protocol(broker, api):
    api.add_user("ann", "management", EVERYTHING)
    api.add_user("bob", "", EVERYTHING)
    channels = [channel_of(broker, "ann", connection_name="Büro"), channel_of(broker, "bob", product="Scanner")]
    for channel, queue in zip(channels, ["letters", "parcels"]):
        channel.queue_declare(queue)
        channel.basic_consume(queue, lambda *_: None, consumer_tag=f"tag-of-{queue[0]}")
    sensor = device(broker, "sensor")
    (anns,) = api.names("connections", user="ann")

    def users(kind, asker=api, **query):
        return [item.get("channel_details", item)["user"] for item in asker.get(kind, **query)]

    for kind in "connections", "channels":
        assert users(kind, search="BÜRO") == users(kind, search=anns) == users(kind, user="ann") == ["ann"]
        assert users(kind, search="scan") == users(kind, search="BO") == ["bob"]
        assert users(kind, user="an") == users(kind, Api(broker, "ann", "ann"), search="scan") == []
    assert users("connections", protocol="mqtt") == users("connections", search="sensor") == ["guest"]
    assert users("consumers", search="büro") == users("consumers", connection=anns) == ["ann"]
    assert users("consumers", search="parcel") == users("consumers", search="tag-of-p") == ["bob"]
    assert [consumer["client_name"] for consumer in api.get("consumers")] == ["Büro", None]
    page = api.get("connections", search="scan", page=1)
    assert (page["total_count"], page["filtered_count"]) == (3, 1)
    sensor.disconnect()


def test_unacknowledged_messages_are_counted_for_each_consumer_and_connection(broker, api):
    first = broker.channel()
    first.queue_declare("jobs")
    for _ in range(9):
        first.basic_publish("", "jobs", "job")
    tag = first.basic_get("jobs")[0].delivery_tag
    for channel, prefetch in (first, 2), (first.connection.channel(), 3):
        channel.basic_qos(prefetch_count=prefetch)
        channel.basic_consume("jobs", lambda *_: None)
    first.basic_consume("jobs", lambda *_: None, auto_ack=True)

    def counts(kind):
        return sorted(item["messages_unacknowledged"] for item in api.get(kind))

    assert (counts("consumers"), counts("connections")) == ([0, 2, 3], [6])
    first.basic_ack(tag)
    first.queue_declare("jobs", passive=True)
    assert (counts("consumers"), counts("connections")) == ([0, 2, 3], [5])


def test_an_mqtt_connection_shows_its_unacknowledged_messages(broker, api):
    reader, writer = subscriber(broker, "news"), device(broker)
    for _ in range(2):
        writer.publish("news", qos=1)
    first, _ = reader.expect(wire.PUBLISH), reader.expect(wire.PUBLISH)
    assert api.get("connections", search="reader")[0]["messages_unacknowledged"] == 2
    reader.acknowledge(first)
    reader.ping()
    assert api.get("connections", search="reader")[0]["messages_unacknowledged"] == 1
    assert "messages_unacknowledged" not in api.get("consumers")[0]


def test_deleting_a_permission_closes_the_users_connections_to_that_host_if_asked(broker, api):
    api.put("vhosts", "shop")
    for host in "/", "shop":
        api.add_user("ann", "", EVERYTHING, host)
    closed, elsewhere, others = channel_of(broker, "ann"), channel_of(broker, "ann", "shop"), broker.channel()
    sensor = device(broker, user="ann", password="ann")
    assert api.request("DELETE", path("permissions", "/", "ann", close_connections="yes")).status == 400
    assert api.delete("permissions", "/", "ann", close_connections="true") == {"closed": 2}
    with pytest.raises(pika.exceptions.ConnectionClosedByBroker, match="320.*revoked"):
        closed.basic_qos()
    assert close_reason(sensor) >= 0x80

    assert api.request("DELETE", path("permissions", "shop", "ann")).status == 204
    assert api.request("DELETE", path("permissions", "shop", "ann", close_connections="true")).status == 404
    elsewhere.basic_qos()
    others.basic_qos()
