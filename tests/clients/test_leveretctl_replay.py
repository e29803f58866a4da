"""leveretctl: a key's history, resuming from a revision, increments, and reading streams."""
import json

import pytest

from leveretctl_process import Leveretctl


@pytest.fixture
def ctl(program, broker):
    return Leveretctl(program, broker.uri)


@pytest.fixture
def prices(ctl):
    ctl("declare", "exchange", "prices", "--type", "x-lvc", "-a", "x-lvc-match=topic", "-a", "x-lvc-history=5")


@pytest.fixture
def log(ctl):
    ctl("declare", "queue", "log", "--type", "stream")
    ctl("publish", "log", given=b"a\nb\nc\n")


def fields(text):
    return [line.split("\t") for line in text.splitlines()]


def events(lines):
    """Leaves out the revisions, which the broker chooses."""
    return [[line[0], *line[2:]] for line in lines]


def next_lines(process, count):
    return fields("".join(process.stdout.readline() for _ in range(count)))


def present_revision(ctl):
    return fields(ctl("lvc", "list", "prices", "--since", 0))[-1][1]


def test_a_history_is_oldest_first_and_shows_deletes(ctl, prices):
    ctl("lvc", "set", "prices", "a/b", "1")
    ctl("lvc", "delete", "prices", "a/b")
    ctl("lvc", "set", "prices", "a/b", "x" * 100)
    changes = ctl.json("lvc", "history", "prices", "a/b")
    assert [(change["payload"], change["deleted"]) for change in changes] == \
        [("1", False), ("", True), ("x" * 100, False)]
    rows = ctl.rows("lvc", "history", "prices", "a/b", "-n", 2)
    assert [int(row[0]) for row in rows] == [change["revision"] for change in changes[1:]]
    assert [row[3:] for row in rows] == [["true", "0"], ["false", "100", "x" * 80 + "..."]]
    assert ctl.failure("lvc", "history", "prices", "c") == "no history for 'c' in exchange 'prices'"


def test_a_watch_with_history_names_resume_points_only_after_the_snapshot(ctl, prices):
    ctl("lvc", "set", "prices", "a", "0")
    ctl("lvc", "set", "prices", "a", "1")
    ctl("lvc", "set", "prices", "a", '{"bid":2}')
    with ctl.running("lvc", "watch", "prices", "--history", 2) as watch:
        assert events(next_lines(watch, 3)) == [["set", "a", "1"], ["set", "a", '{"bid":2}'], ["resume"]]
        ctl("lvc", "set", "prices", "a", '{"ask":3}', "--merge")
        ctl("lvc", "delete", "prices", "a")
        lines = next_lines(watch, 4)
        assert events(lines) == [["merge", "a", '{"ask":3}'], ["resume"], ["delete", "a"], ["resume"]]
        assert (lines[0][1], lines[2][1]) == (lines[1][1], lines[3][1])
        watch.terminate()
        assert (watch.wait(), watch.stderr.read()) == (0, "")
    assert events(fields(ctl("lvc", "list", "prices", "--since", lines[1][1]))) == [["delete", "a"], ["resume"]]


def test_resuming_gives_only_what_has_changed(ctl, prices):
    for key in "abc":
        ctl("lvc", "set", "prices", key, "old")
    since = ["--since", present_revision(ctl)]
    ctl("lvc", "set", "prices", "a", "new")
    ctl("lvc", "delete", "prices", "b")
    lines = fields(ctl("lvc", "list", "prices", *since))
    assert events(lines) == [["set", "a", "new"], ["delete", "b"], ["resume"]]
    assert events(fields(ctl("lvc", "list", "prices", "--since", lines[-1][1]))) == [["resume"]]
    assert events(fields(ctl("lvc", "get", "prices", "b", *since))) == [["delete", "b"], ["resume"]]
    for key in "c", "*":
        assert events(fields(ctl("lvc", "get", "prices", key, *since))) == [["resume"]]
    with ctl.running("lvc", "watch", "prices", *since) as watch:
        assert events(next_lines(watch, 3)) == events(lines)


def test_a_revision_of_an_earlier_exchange_brings_a_reset(ctl, prices):
    ctl("lvc", "set", "prices", "a", "1")
    since = ["--since", present_revision(ctl)]
    ctl("delete", "exchange", "prices")
    ctl("declare", "exchange", "prices", "--type", "x-lvc", "-a", "x-lvc-match=topic")
    assert "neither x-lvc-revisions nor a history" in ctl.failure("lvc", "watch", "prices", *since)
    ctl("declare", "policy", "kept", "^prices$", "lvc-history=2", "--apply-to", "exchanges")
    ctl("lvc", "set", "prices", "b", "2")
    assert events(fields(ctl("lvc", "list", "prices", *since))) == [["reset"], ["set", "b", "2"], ["resume"]]
    reset, value, end = map(json.loads, ctl("--json", "lvc", "list", "prices", *since).splitlines())
    assert [(line["event"], line["resume_from"]) for line in (reset, value)] == [("reset", None), ("set", None)]
    assert end["event"] == "end" and end["resume_from"] >= value["revision"] > 0


def test_an_exchange_that_cannot_answer_is_named(ctl):
    for line in "watch amq.topic --history 2", "list amq.topic --since 0", "increment amq.topic hits":
        assert ctl.failure("lvc", *line.split()) == "exchange 'amq.topic' is of type topic, not x-lvc"
    assert "no exchange 'absent'" in ctl.failure("lvc", "increment", "absent", "hits")
    ctl("declare", "exchange", "exact", "--type", "x-lvc", "-a", "x-lvc-revisions=true")
    assert "lacks x-lvc-match=topic" in ctl.failure("lvc", "list", "exact", "--since", 0)


def test_an_increment_prints_the_sum(ctl, prices):
    increment = ["lvc", "increment", "prices", "hits"]
    assert ctl.failure(*increment, "--if-revision", 1) == "the key is absent"
    assert [ctl(*increment, *amount) for amount in ([], ["+10"], [-15])] == ["1\n", "11\n", "-4\n"]
    answer = ctl.json(*increment, 6)
    revision = ctl.json("lvc", "get", "prices", "hits")["revision"]
    assert answer == {"key": "hits", "sum": 2, "revision": revision, "result": "applied"}
    assert ctl.failure(*increment, "--if-revision", 0) == f"the key is at revision {revision}"
    assert "overflows" in ctl.failure(*increment, 2**63 - 1)
    ctl("lvc", "set", "prices", "hits", "many")
    assert "value is not a decimal" in ctl.failure(*increment)


def test_a_stream_is_read_from_an_offset_or_a_time(ctl, log):
    for start in "first", 0, "10m", "1Y", "1d", "1.5h", "2001-02-03", "2001-02-03T04:05:06.7+01:00", "1960-01-01":
        assert ctl("consume", "log", "--from", start, "-n", 3) == "0\ta\n1\tb\n2\tc\n"
    assert ctl("consume", "log", "--from", 1, "-n", 1) == "1\tb\n"
    last = ctl.json("consume", "log", "--from", "last", "-n", 1)
    assert (last["offset"], last["payload"]) == (2, "c")
    for start in ["--from", "next"], ["--from", "2200-01-01T00:00Z"], []:
        assert ctl("consume", "log", *start, "--timeout", "20ms") == ""


def test_a_stream_longer_than_the_prefetch_count_is_read_whole(ctl, log):
    ctl("publish", "log", given=b"x\n" * 1200)
    assert ctl("consume", "log", "--from", 3, "-n", 1200) == "".join(f"{offset}\tx\n" for offset in range(3, 1203))


def test_a_stream_is_filtered(ctl, log):
    for colour in "red", "green", "blue":
        ctl("publish", "log", colour, "-H", f"x-stream-filter-value={colour}")
    assert ctl("consume", "--filter", "red", "--filter", "blue", "log", "--from", 0, "-n", 2) == "3\tred\n5\tblue\n"
    assert ctl("consume", "log", "--filter", "green", "--match-unfiltered", "--from", 2, "-n", 2) == "2\tc\n4\tgreen\n"


def test_reading_another_queue_as_a_stream_takes_nothing_from_it(ctl, broker):
    ctl("declare", "queue", "jobs")
    ctl("publish", "jobs", "body")
    ctl("declare", "user", "ann", "--password", "secret")
    ctl("declare", "permission", "ann")
    for uri in broker.uri, f"amqp://ann:secret@127.0.0.1:{broker.port}":
        cause = ctl.failure("consume", "jobs", "--from", "first", "--uri", uri)
        assert "is not a stream" in cause or "invalid arg 'x-stream-offset'" in cause
    assert ctl("consume", "jobs", "-n", 1) == "body\n"


def test_other_commands_work_on_a_stream_or_say_why_not(ctl, log):
    assert ctl.rows("list", "queues", "--columns", "type,messages_ready,next_offset") == [["stream", "3", "3"]]
    assert ctl.rows("peek", "log", "--offset", 1) == [["1", "log", "1", "b"], ["2", "log", "1", "c"]]
    assert ctl.json("definitions", "export")["queues"][0]["arguments"] == {"x-queue-type": "stream"}
    ctl("declare", "policy", "week", "^log$", "max-age=7D", "--apply-to", "streams")
    assert ctl.json("list", "queues")[0]["policy"] == "week"
    for line in "purge log", "move log log":
        assert "not supported by stream" in ctl.failure(*line.split())
    for options in [], ["--rate", "0.1"]:
        assert "'log' is a stream" in ctl.failure("work", "log", *options, "--", "true")


def test_a_wrong_value_is_named(ctl):
    for start in "soon", "-1", "1.5", "1.5M", "0s", "18:30", "2030-02-30", "9" * 20, "1w":
        assert f"'{start}' is not first, last, next" in ctl.failure("consume", "log", f"--from={start}", status=2)
    for line, cause in [
        ("consume log --match-unfiltered", "requires --filter"),
        ("lvc watch prices --history 1001", "from 1 to 1000"),
        ("lvc list prices --since yesterday", "'yesterday' is not a whole number"),
        ("lvc increment prices hits 1.5", "'1.5' is not a 64-bit integer"),
    ]:
        assert cause in ctl.failure(*line.split(), status=2)
