"""How lists are filtered and sorted, and how names that are not UTF-8 pass through the API."""
import itertools
import json

import pytest

from console_scene import back_off, dead_letters_to
from event_stream import EventStream, declare_cache
from http_api import path
from waiting import wait_until

RAW_NAME = b'caf\xc3\xa9 "\xff\t\xc3'
ESCAPED_NAME = RAW_NAME.decode(errors="surrogateescape")


def test_bytes_that_are_not_utf8_are_replaced_unless_escapes_are_asked_for(api):
    api.put("queues", "/", RAW_NAME)
    assert api.names("queues") == [RAW_NAME.decode(errors="replace")]
    for query in {}, {"sort": "name"}, {"columns": "name"}:
        assert api.names("queues", escape_bytes="true", **query) == [ESCAPED_NAME]
    assert api.get("queues", "/", RAW_NAME, escape_bytes="true")["name"] == ESCAPED_NAME
    assert api.get("topology", "/", escape_bytes="true")["queues"][0]["name"] == ESCAPED_NAME


@pytest.mark.parametrize("name", [b"\xed\xa0\x80", b"\xc0\xaf", b"\xf4\x90\x80\x80", b"\xe2\x82a\xf0\x9f\x90\x87\x80"],
                         ids=["surrogate", "overlong", "beyond Unicode", "cut short"])
def test_an_escaped_name_gives_back_its_bytes(api, name):
    api.put("queues", "/", name)
    assert api.names("queues", escape_bytes="true")[0].encode(errors="surrogateescape") == name


def test_a_body_may_hold_raw_bytes_only_with_escapes(broker, api):
    channel = broker.channel()
    api.put("queues", "/", b"to\xff")
    body = b'{"routing_key": "to\xff", "payload": "job", "payload_encoding": "string", "properties": {}}'
    target = path("exchanges", "/", "amq.default", "publish")
    assert api.request("POST", target, body).status == 400
    assert api.call("POST", target + "?escape_bytes=true", body) == {"routed": True}

    channel.queue_declare("from")
    channel.basic_publish("", "from", "moved")
    move = path("queues", "/", "from", "move", escape_bytes="true")
    assert api.call("POST", move, b'{"destination": "to\xff"}')["moved"] == 1
    peeked = api.get("queues", "/", b"to\xff", "peek", escape_bytes="true")
    assert ([message["payload"] for message in peeked], peeked[0]["routing_key"]) == (["job", "moved"], "to\udcff")


def test_a_key_is_escaped_alike_in_a_list_and_in_events(broker, api):
    declare_cache(api)
    broker.channel().basic_publish("prices", b"fx\xff", "1")
    assert api.get("exchanges", "/", "prices", "values", escape_bytes="true")[0]["key"] == "fx\udcff"
    assert next(EventStream(api, escape_bytes="true")).data["key"] == "fx\udcff"


def test_a_filter_ignores_case_in_any_script_and_takes_its_text_literally(api):
    for name in "Orders", "ÉTÉ", "Заказы", "ΣΟΦΊΑ", "a.b", "axb", "(", b"\xffRaw\xc3\x89":
        api.put("queues", "/", name)
    for text, names in [("oRD", ["Orders"]), ("été", ["ÉTÉ"]), ("зАК", ["Заказы"]), ("σοφία", ["ΣΟΦΊΑ"]),
                        ("a.b", ["a.b"]), ("(", ["("]), ("rawé", ["\ufffdRawÉ"]), (b"\xffr", ["\ufffdRawÉ"]),
                        ("nowhere", [])]:
        assert api.names("queues", name=text) == names
    assert api.names("queues", name="^A.B$", use_regex="true") == ["a.b", "axb"]
    assert api.request("GET", path("queues", name="(", use_regex="true")).status == 400


def test_queues_and_exchanges_are_filtered_by_their_settings(api):
    api.put("queues", "/", "plain")
    api.put("queues", "/", "safe", durable=True, arguments={"x-queue-type": "quorum"} | dead_letters_to("lost", "key"))
    api.put("queues", "/", "waits", arguments=dead_letters_to("", "plain"))
    api.put("exchanges", "/", "orders", type="direct", arguments={"alternate-exchange": "lost"})
    declare_cache(api)
    assert api.names("queues", type="quorum") == api.names("queues", dead_letter_exchange="lost") == ["safe"]
    assert api.names("queues", dead_letter_exchange="") == ["waits"]
    assert api.names("exchanges", alternate_exchange="lost") == ["orders"]
    assert api.names("exchanges", caches="true") == ["prices"]
    page = api.get("queues", type="classic", page=2, page_size=1)
    assert (page["total_count"], page["filtered_count"], page["items"][0]["name"]) == (3, 2, "waits")


def test_items_that_sort_alike_keep_their_order_in_both_directions(api):
    for name in "abcd":
        api.put("queues", "/", name)
    api.publish("", "c", "job")
    assert api.names("queues", sort="messages") == list("abdc")
    assert api.names("queues", sort="messages", sort_reverse="true") == list("cabd")
    assert api.names("queues", sort_reverse="true") == list("dcba")


def test_a_list_of_items_without_names_can_be_reversed(api):
    for name in "abc":
        api.put("queues", "/", name)
    assert [binding["destination"] for binding in api.get("bindings", sort_reverse="true")] == list("cba")


def test_sorted_pages_make_up_the_whole_sorted_list(broker, api):
    channel = broker.channel()
    for number in range(14):
        name = channel.queue_declare(f"queue-{number * 5 % 14}").method.queue
        for _ in range(number % 4 + number % 3):
            channel.basic_publish("", name, "job")
        for _ in range(number % 3):
            channel.basic_get(name)
        if number % 4 == 0:
            channel.basic_consume(name, lambda *_: None)
    back_off(channel, "job")
    channel.queue_declare("stream", durable=True, arguments={"x-queue-type": "stream"})
    for _ in range(9):
        channel.basic_publish("", "stream", "job")

    fields = "name", "messages_ready", "messages_unacknowledged", "messages_delayed", "consumers", "oldest_message_at"
    for field, reverse in itertools.product([*fields, "messages"], [False, True]):
        query = {"sort": field, "sort_reverse": json.dumps(reverse), "columns": f"name,{field}"}
        whole = api.get("queues", **query)
        known = [queue for queue in api.get("queues", columns=query["columns"]) if queue[field] is not None]
        assert [queue for queue in whole if queue[field] is not None] == sorted(
            known, key=lambda queue: queue[field], reverse=reverse)
        pages = [api.get("queues", page=page, page_size=4, **query)["items"] for page in range(1, 5)]
        assert sum(pages, []) == whole, query


def test_the_busiest_queue_comes_first_by_either_rate(broker, api):
    channel = broker.channel()
    for name in "idle", "written", "written-and-read":
        channel.queue_declare(name)

    def work_and_find_busiest():
        for name in ["written"] * 5 + ["written-and-read"]:
            channel.basic_publish("", name, "job")
        channel.basic_get("written-and-read", auto_ack=True)
        pages = (api.get("queues", sort=f"message_stats.{event}_details.rate", sort_reverse="true", page=1, page_size=1)
                 for event in ("publish", "deliver_get"))
        names = [page["items"][0]["name"] for page in pages]
        return "idle" not in names and names

    assert wait_until(work_and_find_busiest, "there are rates") == ["written", "written-and-read"]


def test_only_a_user_who_has_logged_in_is_told_how_long_the_broker_took(api):
    name, _, duration = api.request("GET", "/api/queues").headers["Server-Timing"].partition(";dur=")
    assert name == "broker" and float(duration) >= 0
    assert "Server-Timing" in api.request("GET", path("queues", "/", "absent")).headers
    assert "Server-Timing" not in api.request("GET", "/api/queues", headers={"Authorization": "Basic !"}).headers
