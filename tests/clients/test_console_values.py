"""The console's pages for last values."""
import json

from broker_process import persistent
from browser import FIRST_COLUMN
from event_stream import declare_cache, set_value, values

pytest_plugins = ["console_fixtures"]


def test_deleting_a_filtered_list_deletes_just_those_and_says_how_many(console, broker, api):
    declare_cache(api)
    channel = broker.channel(confirms=False)
    for key in [f"eq.{number}" for number in range(5000)] + [f"fx.{number}" for number in range(6)]:
        channel.basic_publish("prices", key, "1")
    channel.exchange_declare("prices", passive=True)
    console.go("values", "/", "prices")
    console.expect_among(".pager", "5,006 in all")
    console.filter("fx.*")
    # The half-typed "fx" finds six too.
    console.expect_among(".reading", "“fx.*”")
    console.press("Delete these 6")
    console.expect_among("dialog", "Delete 6 values?")
    set_value(api, "fx.late", "1")
    console.answer("Delete 6", "“fx.*”", "The other 5,000 stay.")
    console.expect_failed("Nothing was deleted")
    assert api.get("exchanges", "/", "prices")["cached_keys"] == 5007

    console.press("Delete these 7")
    console.answer("Delete 7", "Delete 7 values?")
    console.expect_done("Deleted 7 values")
    assert set(values(api)) == {f"eq.{number}" for number in range(5000)}


def test_the_filter_says_how_it_is_read_and_keys_are_deleted_singly_or_all(console, api, channel):
    declare_cache(api)
    for key in "", "eq.ÄCME", "fx.EURUSD", "fx.GBPUSD":
        channel.basic_publish("prices", key, "1")
    console.go("values")
    console.follow("prices")
    console.press("Delete", row="(the empty key)")
    console.answer("Delete", "the value of “”")
    console.expect(FIRST_COLUMN, "eq.ÄCME", "fx.EURUSD", "fx.GBPUSD")
    for text, reading, keys in [("fx.*", "match the pattern “fx.*”", ["fx.EURUSD", "fx.GBPUSD"]),
                                ("äcm", "contain “äcm”, in any case", ["eq.ÄCME"]),
                                ("fx*", "wildcards only as whole words", [])]:
        console.filter(text)
        console.expect_among(".reading", reading)
        console.expect(FIRST_COLUMN, *keys)
    console.filter("")
    console.press("Delete all")
    console.answer("Delete 3", "That is every key")
    console.expect_done("Deleted 3 values")
    assert values(api) == {}


def test_the_table_follows_events_and_does_not_poll_for_values(console, api):
    declare_cache(api)
    set_value(api, "fx.EURUSD", "1.08")
    set_value(api, "fx.GBPUSD", "1.27")
    console.go("values", "/", "prices")
    console.wait(lambda: console.refresh() or console.texts(".toolbar .tag") == ["live"])
    console.requests()
    revision = set_value(api, "fx.GBPUSD", "1.28")
    console.expect_column("Value", "1.08", "1.28")
    console.expect_among("tr", "fx.GBPUSD", str(revision))
    console.refresh()
    assert [address for address in console.requests() if "/values" in address] == []

    api.delete("exchanges", "/", "prices", "values", "fx.EURUSD")
    console.expect(FIRST_COLUMN, "fx.GBPUSD")
    set_value(api, "fx.USDJPY", "151")
    console.refresh()
    console.expect(FIRST_COLUMN, "fx.GBPUSD", "fx.USDJPY")


def test_a_publish_with_no_subscriber_is_said_to_be_kept_with_its_revision(console, api):
    declare_cache(api)
    console.go("values", "/", "prices")
    console.submit("Publish", routing_key="gold", payload="1900")
    outcome = console.expect_done("“gold” is kept", "It has no subscriber now.")
    kept = api.get("exchanges", "/", "prices", "values", "gold")
    assert kept["payload"] == "1900" and f"as revision {kept['revision']}." in outcome


def test_a_long_value_opens_in_full_as_formatted_json_or_as_stored(console, api):
    declare_cache(api)
    value = {"id": 2**63 - 1, "notes": ["a long note"] * 40, "last": "the end"}
    set_value(api, "book", json.dumps(value), properties={"content_type": "application/json"})
    console.go("values", "/", "prices")
    assert "the end" not in console.expect_among("td", "in all")
    console.follow("book")
    console.expect(".payload", json.dumps(value, indent=2))
    console.expect_among("[data-key=Properties]", 'content_type: "application/json"')
    console.choose("form", "stored")
    console.reload()
    console.expect(".payload", json.dumps(value))


def test_a_binary_value_is_shown_in_hex_downloaded_and_deleted(console, api, channel, tmp_path):
    declare_cache(api)
    channel.basic_publish("prices", "logo", bytes(range(256)))
    console.go("values", "/", "prices", "logo")
    console.expect_among(".hex", "000040  40 41 42", "@ABC", "fd fe ff")
    assert console.download("Download", tmp_path / "downloads") == ("logo", bytes(range(256)))
    console.press("Delete")
    console.answer("Delete", "“logo”", "“prices”")
    console.expect_among(".note", "The key has no value.")
    assert values(api) == {}


def test_a_delete_never_removes_a_newer_value_than_the_one_shown(console, api):
    declare_cache(api)
    shown = set_value(api, "gold", "1900")
    console.go("values", "/", "prices", "gold")
    console.press("Delete")
    console.expect_among("dialog", "“gold”")
    newer = set_value(api, "gold", "1901")
    console.answer("Delete", "“gold”")
    console.expect_failed(f"Not deleted: you saw revision {shown}, and the key is at revision {newer} now.")
    assert list(values(api)) == ["gold"]


def test_a_keys_history_has_differences_and_a_chart_and_grows_by_events(console, api):
    declare_cache(api, history=10)
    for bid in 1.07, 1.09:
        set_value(api, "fx", json.dumps({"bid": bid, "venue": "LDN"}))
    console.go("values", "/", "prices", "fx")
    console.expect("td del, td ins", "1.07", "1.09")
    assert console.chart("Over time") == {"bid": [1.07, 1.09]}
    revision = set_value(api, "fx", json.dumps({"bid": 1.05, "venue": "NYC"}))
    console.expect("tr:first-child td.code div", "bid: 1.091.05", 'venue: "LDN""NYC"')
    console.expect_figures({"Revision": str(revision)})
    assert console.chart("Over time") == {"bid": [1.07, 1.09, 1.05]}


def test_an_edit_keeps_the_properties_and_never_overwrites_a_newer_value(console, api, channel):
    declare_cache(api)
    properties = persistent(content_type="text/plain", headers={"id": 2**63 - 1})
    channel.basic_publish("prices", "gold", "1900", properties)
    console.go("values", "/", "prices", "gold")
    console.press("Edit")
    console.fill("Save", payload="mine")
    channel.basic_publish("prices", "gold", "theirs", properties)
    console.expect(".payload", "theirs")
    console.submit("Save")
    console.expect_error_beside("payload", "Not saved")
    console.expect_values(payload="mine")
    theirs = api.get("exchanges", "/", "prices", "values", "gold", raw="true")
    assert theirs["payload"] == "theirs"

    console.press("Cancel")
    console.press("Edit")
    console.expect_values(payload="theirs")
    console.submit("Save", payload="ours")
    outcome = console.expect_done("Saved “gold”")
    ours = api.get("exchanges", "/", "prices", "values", "gold", raw="true")
    assert (ours["payload"], ours["raw_properties"]) == ("ours", theirs["raw_properties"])
    assert f"revision {ours['revision']}." in outcome


def test_where_connections_are_limited_the_values_are_polled_and_take_no_place(console, broker, api):
    declare_cache(api)
    set_value(api, "gold", "1")
    api.put("vhost-limits", "/", "max-connections", value=1)
    console.go("values", "/", "prices")
    console.expect_column("Value", "1")
    set_value(api, "gold", "2")
    console.expect_column("Value", "2")
    assert api.get("connections") == []
