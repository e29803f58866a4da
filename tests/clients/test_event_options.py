"""Server-sent events for several patterns, at intervals, and with payloads cut short."""
import pytest

from event_stream import EventStream, declare_cache, following, make_token, set_value
from http_api import EVERYTHING, Api, path


@pytest.fixture(autouse=True)
def prices(api):
    declare_cache(api, revisions=True)
    for key in "fx.EUR", "metal.gold", "bond.UK":
        set_value(api, key, "1")


def keys(events):
    return [event.data["key"] for event in events if event.name == "value"]


def test_each_pattern_has_its_own_snapshot_and_no_event_can_be_resumed_from(api):
    stream = EventStream(api, patterns=["fx.*", "absent", "metal.gold"], headers={"Last-Event-ID": "1"})
    events = stream.snapshot() + stream.snapshot() + stream.snapshot()
    # A snapshot that runs out of its time slice is overtaken by the next.
    order = [event.brief[:2] for event in events]
    assert sorted(order) == [("snapshot-end", "absent"), ("snapshot-end", "fx.*"), ("snapshot-end", "metal.gold"),
                             ("value", "fx.EUR"), ("value", "metal.gold")]
    for key, pattern in ("fx.EUR", "fx.*"), ("metal.gold", "metal.gold"):
        assert order.index(("value", key)) < order.index(("snapshot-end", pattern))
    for key in "bond.UK", "absent":
        set_value(api, key, "2")
    change = next(stream)
    assert change.brief == ("value", "absent", "2")
    assert {event.id for event in [*events, change]} == {0}


@pytest.mark.parametrize("patterns", [["fx.*", "*.EUR"], ["fx.*", "fx.*"]], ids=["overlapping", "repeated"])
def test_patterns_that_share_a_key_each_end_their_snapshot(api, patterns):
    stream = EventStream(api, patterns=[*patterns, "last"])
    set_value(api, "last", "2")
    events = [next(stream)]
    while events[-1].brief != ("value", "last", "2"):
        events.append(next(stream))
    assert "fx.EUR" in keys(events)
    assert [event.name for event in events].count("snapshot-end") == 3


def test_faulty_patterns_and_options_are_refused(api):
    for patterns in [], "fx.*", [7], ["x" * 256], [str(number) for number in range(101)]:
        assert EventStream(api, patterns=patterns).status == 400
    for query in {"interval": 60_001}, {"interval": "soon"}, {"truncate": -1}:
        assert EventStream(api, **query).status == 400
    assert EventStream(api, patterns=[str(number) for number in range(100)]).status == 200


def test_every_pattern_needs_permission_for_as_long_as_it_is_followed(broker, api):
    ann = api.add_user("ann", "management", EVERYTHING)
    stream = EventStream(ann, patterns=["fx.*", "metal.*"])
    assert sorted(keys(stream.snapshot() + stream.snapshot())) == ["fx.EUR", "metal.gold"]
    api.put("topic-permissions", "/", "ann", exchange="prices", write="", read="^fx")
    assert keys(stream) == []
    assert EventStream(ann, patterns=["fx.*", "metal.*"]).status == 401
    target = path("exchanges", "/", "prices", "events", token=make_token(api, "fx.*"))
    assert Api(broker, None).request("POST", target, {"patterns": ["#"]}).status == 401


def test_changes_within_an_interval_wait_and_only_the_latest_is_kept(api):
    stream = following(api, interval=60_000)
    for payload in "234":
        set_value(api, "fx.EUR", payload)
    assert [queue["messages_ready"] for queue in api.get("queues")] == [1]
    stream.close()


def test_changes_are_sent_after_each_interval(api):
    stream = following(api, interval=50)
    for payload in "23":
        set_value(api, "fx.EUR", payload)
        assert next(stream).brief == ("value", "fx.EUR", payload)


def test_a_payload_is_cut_between_characters_and_only_for_the_reader_who_asked(api):
    cut, whole = following(api, truncate=4), following(api)
    for payload, shown in ("four", "four"), ("aaaé", "aaa"), ("x" * 100_000, "xxxx"):
        set_value(api, "fx.EUR", payload)
        data = next(cut).data
        assert (data["payload"], data.get("payload_bytes")) == (
            shown, None if shown == payload else len(payload.encode()))
        assert next(whole).data["payload"] == payload
