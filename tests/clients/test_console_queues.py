"""The console's pages for queues, streams and exchanges."""
import pika
import pytest

from broker_process import drain, persistent
from browser import FIRST_COLUMN
from console_scene import HOUR, back_off, dead_letters_to, fill, hold

pytest_plugins = ["console_fixtures"]


def test_a_queue_is_added_bound_paused_and_deleted(console, api):
    console.go("queues")
    console.submit("Add queue", name="jobs", arguments="x-max-length: many")
    console.expect_among("form .error", "x-max-length")
    console.submit("Add queue", arguments="x-max-length: 5")
    console.follow("jobs")
    console.expect("h1", "jobs")
    assert api.get("queues", "/", "jobs")["arguments"]["x-max-length"] == 5

    console.submit("Bind", other="amq.topic", routing_key="a.#", arguments="size: 3")
    console.expect_column("From", "(default)", "amq.topic")
    assert api.publish("amq.topic", "a.b", "bound")
    console.press("Unbind")
    console.answer("Unbind", "“amq.topic”", "“jobs”", "“a.#”", "size: 3")
    console.expect_column("From", "(default)")
    assert not api.publish("amq.topic", "a.b", "unbound")

    console.press("Pause")
    console.expect_among(".heading .warning", "paused")
    assert api.get("queues", "/", "jobs")["state"] == "paused"
    console.press("Resume")
    console.expect_done("Resumed")
    assert api.get("queues", "/", "jobs")["state"] != "paused"
    console.press("Delete")
    console.answer("Delete", "queue “jobs”", "discards 1 message")
    console.expect("h1", "Queues")
    console.expect_done("Deleted queue “jobs”", "with 1 message")
    assert api.get("queues") == []


def test_a_purge_says_how_many_went_and_how_many_are_held(console, broker, api, channel):
    fill(channel, "jobs", *map(str, range(12)))
    worker = hold(broker, "jobs", 5, "worker")
    console.go("queues", "/", "jobs")
    console.press("Purge")
    console.answer("Cancel", "discards 7 messages", "Consumers hold 5 more")
    console.press("Purge")
    console.expect_among("dialog", "discards 7 messages")
    fill(channel, "jobs", "late")
    console.answer("Purge")
    console.expect_done("Purged 8 messages", "still hold 5")
    assert api.get("queues", "/", "jobs", columns="messages,messages_ready") == {"messages": 5, "messages_ready": 0}
    assert worker.is_open


def test_a_double_click_publishes_one_message(console, channel):
    fill(channel, "jobs")
    console.go("queues", "/", "jobs")
    console.fill("Publish", payload="once")
    console.double_click("Publish")
    console.expect_done("Published.")
    console.submit("Publish", payload="hello\nworld")
    console.expect_among("article > pre", "hello\nworld")
    assert drain(channel, "jobs") == [b"once", b"hello\nworld"]


def test_headers_keep_64_bits_and_stay_apart_from_properties(console, channel):
    fill(channel, "jobs")
    console.go("queues", "/", "jobs")
    console.submit("Publish", payload="job", headers=f"id: {2**63 - 1}\nlow: {2**53 + 1}\npriority: high",
                   properties="priority: 3\ncontent_typ: text/plain")
    console.expect_error_beside("properties", "“content_typ” is not a property")
    assert drain(channel, "jobs") == []

    console.submit("Publish", properties="priority: 3\nmessage_id: 007")
    console.press("Properties and headers")
    headers = console.expect_among("article [data-key=Headers] dd", "priority")
    assert set(headers.splitlines()) == {f"id: {2**63 - 1}", f"low: {2**53 + 1}", 'priority: "high"'}
    console.expect_among("article [data-key=Properties] dd", "priority: 3")
    _, properties, _ = channel.basic_get("jobs")
    assert properties.headers == {"id": 2**63 - 1, "low": 2**53 + 1, "priority": "high"}
    assert (properties.priority, properties.message_id) == (3, "007")


def test_names_that_look_alike_or_are_not_utf8_are_told_apart_opened_and_found(console, api):
    for name in "dup", "dup ", b"caf\xe9", b"caf\xe8", "Ärger":
        api.put("queues", "/", name)
    console.go("queues", sort="name")
    console.wait(lambda: set(console.texts(FIRST_COLUMN)), {"dup", "dup␣", r"caf\xE9", r"caf\xE8", "Ärger"}.__eq__)
    for shown, name, twin in ("dup␣", "dup ", "dup"), (r"caf\xE9", b"caf\xe9", b"caf\xe8"):
        console.follow(shown)
        console.expect("h1", shown)
        console.reload()
        console.submit("Publish", payload="mine")
        console.expect("article > pre", "mine")
        assert [api.get("queues", "/", queue)["messages"] for queue in (name, twin)] == [1, 0]
        console.press("Delete")
        console.answer("Delete", f"“{shown}”")
        console.expect_done("with 1 message")
    console.filter("ärger")
    console.expect(FIRST_COLUMN, "Ärger")
    assert len(api.get("queues")) == 3


def test_a_long_message_opens_in_full_and_is_downloaded(console, channel, tmp_path):
    text, binary = "word " * 500 + "end", bytes(range(256)) * 4
    fill(channel, "jobs", text, binary)
    console.go("queues", "/", "jobs")
    console.press("Open", row="word")
    console.expect("dialog .payload", text)
    console.press("Close")
    console.press("Open", row="binary")
    console.expect_among("dialog .hex", "0003f0  f0 f1 f2")
    assert console.download("Download", tmp_path / "downloads")[1] == binary
    assert drain(channel, "jobs") == [text.encode(), binary]


def test_an_exchange_is_added_shows_what_feeds_it_and_is_deleted(console, api, channel):
    fill(channel, "jobs")
    console.go("exchanges")
    console.submit("Add exchange", name="events", type="topic")
    console.expect_done("Added exchange “events”")
    channel.exchange_bind("events", "amq.fanout")
    channel.exchange_declare("front", arguments={"alternate-exchange": "events"})
    fill(channel, "work", **dead_letters_to("events", "dead"))
    console.follow("events")
    console.expect(FIRST_COLUMN, "amq.fanout", card="Bindings from other exchanges")
    console.expect(FIRST_COLUMN, "work", card="Queues that dead-letter to it")
    console.expect(FIRST_COLUMN, "front", card="Exchanges that pass it")

    console.submit("Publish", routing_key="a.b", payload="early")
    console.expect("form .error", "No queue got the message, so it was dropped.")
    console.submit("Bind", other="jobs", routing_key="a.*")
    console.expect(FIRST_COLUMN, "jobs", card="It feeds")
    console.submit("Publish", payload="late")
    console.expect_done("Published.")
    assert drain(channel, "jobs") == [b"late"]
    console.press("Delete")
    console.answer("Delete", "exchange “events”", "1 binding")
    console.expect("h1", "Exchanges")
    assert api.get("exchanges", name="events") == []


@pytest.mark.parametrize("kind, label, fields", [
    ("queues", "Add queue", {"arguments": {"x-max-length": 5}}),
    ("exchanges", "Add exchange", {"type": "direct", "arguments": {"alternate-exchange": "spare"}})])
def test_adding_what_exists_does_not_change_it(console, api, kind, label, fields):
    api.put(kind, "/", "jobs", durable=True, **fields)
    console.go(kind)
    console.submit(label, name="jobs")
    console.expect_error_beside("name", "exists already")
    assert api.get(kind, "/", "jobs")["arguments"].items() >= fields["arguments"].items()


def test_removing_the_last_binding_of_an_auto_delete_cache_warns_of_its_values(console, channel):
    channel.exchange_declare("prices", "x-lvc", auto_delete=True)
    channel.basic_publish("prices", "gold", "1")
    fill(channel, "board")
    for key in "first", "second":
        channel.queue_bind("board", "prices", key)
    warning = "The auto-delete exchange “prices” is deleted too, with 1 last value."
    console.go("queues", "/", "board")
    console.press("Delete")
    console.answer("Cancel", warning)
    console.press("Unbind", row="first")
    console.expect_among("dialog[open]", "Remove this binding?")
    assert console.texts("dialog[open] .caution") == []
    console.answer("Unbind")
    console.expect_done("Unbound")
    console.press("Unbind", row="second")
    console.answer("Cancel", warning)


def test_deleting_a_queue_warns_of_a_chain_of_auto_delete_exchanges_and_of_bindings_too_many_to_read(console, api):
    def bindings(source, kind, destination, count):
        return [{"source": source, "destination_type": kind, "destination": destination, "routing_key": str(number)}
                for number in range(count)]

    api.post("definitions", "/", queues=[{"name": "few"}, {"name": "many"}],
             exchanges=[{"name": name, "type": "direct", "auto_delete": True} for name in ("far", "near", "wide")],
             bindings=bindings("far", "exchange", "near", 1) + bindings("near", "queue", "few", 60)
             + bindings("far", "queue", "few", 1) + bindings("wide", "queue", "many", 600))
    for queue, parts in ("few", ["“near” is deleted", "“far” is deleted"]), ("many", ["Any auto-delete exchange"]):
        console.go("queues", "/", queue)
        console.press("Delete")
        console.answer("Cancel", *parts)


def test_deleting_an_exchange_in_a_cycle_warns_only_of_those_that_go_with_it(console, api, channel):
    channel.queue_declare("jobs")
    for name in "deleted", "partner", "survivor":
        channel.exchange_declare(name, "direct", auto_delete=True)
    for source, destination in ("deleted", "partner"), ("partner", "deleted"), ("survivor", "deleted"):
        channel.exchange_bind(destination, source)
    channel.queue_bind("jobs", "survivor")
    console.go("exchanges", "/", "deleted")
    console.press("Delete")
    assert console.expect_among("dialog[open]", "“partner” is deleted too").count("is deleted too") == 1
    console.answer("Delete")
    console.expect_done("Deleted")
    assert {"deleted", "partner", "survivor"} & {each["name"] for each in api.get("exchanges")} == {"survivor"}


@pytest.mark.parametrize("pasted", ['{"x-message-ttl": 5000}', '"x-message-ttl": 5000'])
def test_pasted_json_is_not_taken_for_an_argument(console, api, pasted):
    console.go("queues")
    console.submit("Add queue", name="jobs", arguments=pasted)
    console.expect_error_beside("arguments", "no braces or quotes")
    assert api.get("queues") == []


def test_waiting_retries_and_delayed_messages_are_shown_and_discarded(console, api, channel):
    back_off(channel, "failed", queue="jobs")
    channel.exchange_declare("later", "x-delayed-message", arguments={"x-delayed-type": "fanout"})
    channel.basic_publish("later", "", "delayed", persistent(headers={"x-delay": HOUR}))
    for kind, name, body in ("queues", "jobs", "failed"), ("exchanges", "later", "delayed"):
        console.go(kind, "/", name)
        console.expect("article > pre", body)
        console.expect_among("article .tag", "due in")
        console.press("Discard all")
        console.answer("Discard all", "Discard all 1 ", f"“{name}”")
        console.expect_done("Discarded 1 message.")
        console.expect("article")
        assert api.get(kind, "/", name)["messages_delayed"] == 0


def test_a_stream_is_added_and_read_but_offers_no_way_to_take_messages(console, api, channel):
    fill(channel, "plain")
    console.go("streams")
    console.submit("Add stream", name="ledger", age="7D")
    console.expect(FIRST_COLUMN, "ledger")
    console.expect_column("Keeps", "7 d")
    for number in range(12):
        channel.basic_publish("", "ledger", f"entry {number}", pika.BasicProperties())
    console.follow("ledger")
    console.expect_figures({"Messages": "12", "First offset": "0", "Next offset": "12"})
    console.press("Next")
    console.expect("article > pre", "entry 10", "entry 11")
    assert not {"Purge", "Move all", "Move", "Discard"} & set(console.texts("main button"))
    assert api.get("queues", "/", "ledger")["type"] == "stream"
