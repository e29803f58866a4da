"""What a request may ask for beyond RabbitMQ's answer: details, raw properties, and a guarded deletion of keys."""
import base64

from broker_process import drain
from console_scene import back_off, park
from event_stream import declare_cache, set_value, values
from http_api import EVERYTHING, path
from raw_messages import RawClient, every_property


def publish(api, exchange, key, **fields):
    return api.request("POST", path("exchanges", "/", exchange, "publish", details="true"),
                       {"routing_key": key, "payload": "job", "payload_encoding": "string"} | fields)


def test_a_purge_and_a_deletion_say_what_they_met(broker, api):
    channel = broker.channel()
    back_off(channel, "waiting")
    for body in "abc":
        channel.basic_publish("", "emails", body)
    channel.basic_qos(prefetch_count=1)
    channel.basic_consume("emails", lambda *_: None)
    assert api.delete("queues", "/", "emails", "contents", details="true") == {
        "deleted": 3, "unacknowledged": 1, "consumers": 1}
    assert api.request("DELETE", path("queues", "/", "emails", "contents")).status == 204

    channel.basic_publish("", "emails", "d")
    refused = api.request("DELETE", path("queues", "/", "emails", details="true", **{"if-empty": "true"}))
    assert refused.status == 400 and "deleted" not in refused.json
    assert api.delete("queues", "/", "emails", details="true") == {"deleted": 1, "unacknowledged": 1, "consumers": 1}
    assert api.get("queues") == []


def test_a_publish_says_whether_it_was_kept(api):
    declare_cache(api, revisions=True)
    api.put("exchanges", "/", "recent", type="x-recent-history")
    answer = publish(api, "prices", "gold").json
    assert (answer["kept"], answer["revision"]) == (True, api.get("exchanges", "/", "prices", "values")[0]["revision"])
    assert publish(api, "prices", "gold", properties={"headers": {"x-lvc-op": "pass"}}).json["kept"] is False
    assert publish(api, "recent", "job").json == {"routed": False, "kept": True}
    assert publish(api, "amq.direct", "nowhere").json == {"routed": False, "kept": False}


def test_a_move_counts_each_reason_for_staying(broker, api):
    channel = broker.channel()
    park(channel, "a", "b", source="gone")
    park(channel, "c")
    channel.basic_publish("", "parked", "never failed")
    channel.queue_delete("gone")
    answer = api.call("POST", path("queues", "/", "parked", "move", details="true"), {"to_origin": True})
    assert (answer["moved"], answer["not_moved"], list(answer["reasons"].values())) == (1, 3, [2, 1])
    assert next(iter(answer["reasons"])) == answer["reason"]


def test_an_object_shows_the_callers_rights_to_it(api):
    api.put("queues", "/", "jobs")
    declare_cache(api)
    for key in "gold", "tin":
        set_value(api, key, "1")
    ann = api.add_user("ann", "management", {"configure": "^jobs$", "write": r"^(prices|amq\.default)$", "read": "^p"})
    api.put("topic-permissions", "/", "ann", exchange="prices", write="^tin$", read=".*")

    def rights(kind, name):
        return [right for right, has in ann.get(kind, "/", name, details="true")["rights"].items() if has]

    assert (rights("queues", "jobs"), rights("exchanges", "prices")) == (["configure"], ["write", "read"])
    assert rights("exchanges", "amq.default") == ["write"]
    assert "rights" not in ann.get("queues", "/", "jobs")
    assert [ann.get("exchanges", "/", "prices", "values", key, details="true")["may_write"]
            for key in ("gold", "tin")] == [False, True]


def test_raw_properties_are_published_byte_for_byte(broker, api):
    api.put("queues", "/", "jobs")
    assert publish(api, "amq.default", "jobs", raw_properties=base64.b64encode(every_property()).decode()).status == 200
    assert [message.properties for message in RawClient(broker).take_all("jobs")] == [every_property()]


def test_faulty_raw_properties_are_refused(broker, api):
    api.put("queues", "/", "jobs")
    faulty = [b"", every_property()[:-1], b"\x20\x00\0\0\0\x03\x01a?", b"\x01\x00\x04soon"]
    for text in ["!", *(base64.b64encode(raw).decode() for raw in faulty)]:
        assert publish(api, "amq.default", "jobs", raw_properties=text).status == 400, text
    assert publish(api, "amq.default", "jobs", raw_properties="AAA=", properties={}).status == 400
    as_guest = base64.b64encode(every_property()).decode()
    ann = api.add_user("ann", "management", EVERYTHING)
    assert "user_id" in publish(ann, "amq.default", "jobs", raw_properties=as_guest).reason
    assert drain(broker.channel(), "jobs") == []


def test_deleting_keys_takes_those_that_the_list_shows_unless_there_are_more_than_expected(api):
    declare_cache(api)
    for key in "fx.EUR", "fx.eurusd", "fx.GBP", "bond.EUR":
        set_value(api, key, "1")
    cache, query = ("exchanges", "/", "prices", "values"), {"pattern": "fx.*", "name": "Eur"}
    assert [value["key"] for value in api.get(*cache, page=1, **query)["items"]] == ["fx.EUR", "fx.eurusd"]
    for most, status in (1, 412), (0, 412), ("many", 400), ("", 400):
        assert api.request("DELETE", path(*cache, at_most=most, **query)).status == status
    assert len(values(api)) == 4 and api.get("audit", name="purged") == []
    assert api.delete(*cache, at_most=2, **query) == {"deleted": 2}
    assert api.delete(*cache, name="^B", use_regex="true") == {"deleted": 1}
    assert list(values(api)) == ["fx.GBP"]
