"""Streams, histories and resuming go on across a change of leader."""
import pytest

from replay_clients import Reader, append, declare_stream, put, snapshot


def crash(cluster):
    """The old leader returns as a follower, so that there can be another change."""
    leader = cluster.leader()
    cluster.fail_over()
    leader.start()


def switch_over(cluster):
    cluster.leader().api.post("cluster", "switchover", to=cluster.followers()[0].name)


@pytest.fixture(params=[crash, switch_over])
def change_leader(request, cluster):
    """Returns a follower, through which a client reaches the new leader."""
    def change():
        before = cluster.leader()
        request.param(cluster)
        assert cluster.wait_until_in_sync() is not before
        return cluster.followers()[0]

    return change


def test_no_offset_is_lost_or_reused(cluster, change_leader):
    node, confirmed, seen = cluster.leader(), [], []
    declare_stream(node.channel(), "log")
    for turn in range(3):
        channel = node.channel()
        confirmed += [b"confirmed %d" % turn, b"large %d" % turn * 100_000, b"mark %d" % turn]
        append(channel, "log", *confirmed[-3:])
        reader = Reader(channel.connection, "log", prefetch=10_000)
        stored = reader.take_until(confirmed[-1])
        assert [offset for offset, _ in stored] == list(range(len(stored)))
        assert stored[:len(seen)] == seen
        assert [body for _, body in stored if not body.startswith(b"unconfirmed")] == confirmed
        if turn < 2:
            # Some of these may be lost with the leader, but none that has been read.
            append(channel.connection.channel(), "log", *(b"unconfirmed %d %d" % (turn, n) for n in range(500)))
            seen = stored + reader.take(1) + reader.received
            node = change_leader()


def test_a_history_goes_on_and_a_resume_is_not_reset(cluster, change_leader):
    node = cluster.leader()
    channel = node.channel()
    channel.exchange_declare("prices", "x-lvc", durable=True, arguments={"x-lvc-match": "topic", "x-lvc-history": 3})
    for key in "gold", "iron", "lead", "tin":
        put(channel, "prices", key, b"old")
    first = snapshot(channel, "prices").revision
    for key, body in ("lead", b"1"), ("tin", b"2"):
        earlier = snapshot(channel, "prices").revision
        put(channel, "prices", key, None)
        latest = snapshot(channel, "prices").revision
        history = node.api.get("exchanges", "/", "prices", "values", "gold", "history")

        node = change_leader()
        channel = node.channel()
        assert node.api.get("exchanges", "/", "prices", "values", "gold", "history") == history
        assert snapshot(channel, "prices", since=latest)[:2] == (False, [])
        put(channel, "prices", "gold", body)
        resumed = snapshot(channel, "prices", since=earlier)
        assert resumed[:2] == (False, [("gold", body), (key, None)]) and resumed.revision > latest

    assert snapshot(channel, "prices", since=first, history=3)[:2] == (
        False, [("gold", b"1"), ("gold", b"2"), ("lead", None), ("tin", None)])
    assert snapshot(channel, "prices", history=3).changes[:3] == [("gold", b"old"), ("gold", b"1"), ("gold", b"2")]
