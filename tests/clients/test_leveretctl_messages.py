"""leveretctl's commands that send, receive and move messages."""
import contextlib
import json
import os
import signal

import pytest

from broker_process import drain
from leveretctl_process import Leveretctl

BINARY = bytes(range(256))


@pytest.fixture
def channel(broker):
    channel = broker.channel()
    channel.queue_declare("jobs", durable=True)
    return channel


@pytest.fixture
def ctl(program, broker, channel):
    return Leveretctl(program, broker.uri)


def numbered(first, end):
    return "".join(f"{number}\n" for number in range(first, end))


def test_a_message_has_the_properties_given(ctl, channel):
    ctl("publish", "jobs", "body", "-H", "size=5", "-H", 'code="5"', "-H", "colour=red", "-H", "list=[1,true]",
        "--content-type", "text/plain", "--ttl", "10m", "--priority", 3)
    _, properties, body = channel.basic_get("jobs")
    assert (body, properties.headers) == (b"body", {"size": 5, "code": "5", "colour": "red", "list": [1, True]})
    assert (properties.content_type, properties.expiration) == ("text/plain", "600000")
    assert (properties.priority, properties.delivery_mode) == (3, 2)


def test_each_line_that_is_not_blank_is_a_message(ctl, channel):
    given = b"\xef\xbb\xbfa\r\n\n \t\r\n b\nunended"
    assert ctl.json("publish", "jobs", given=given) == {"confirmed": 3, "unrouted": 0}
    assert drain(channel, "jobs") == [b"a", b" b", b"unended"]


def test_a_binary_body_is_kept_whole(ctl):
    ctl("publish", "jobs", "--whole", given=BINARY * 1000)
    ctl("publish", "jobs", "--whole", given=b"\xff\0")
    long, short = (row[-1] for row in ctl.rows("peek", "jobs"))
    assert (long.endswith("..."), short) == (True, "base64:/wA=")
    assert ctl.output("consume", "jobs", "-n", 1) == BINARY * 1000 + b"\n"
    message = ctl.json("consume", "jobs", "-n", 1)
    assert (message["payload"], message["payload_encoding"]) == ("/wA=", "base64")


def test_input_that_cannot_be_read_publishes_nothing(ctl, channel):
    for options in [], ["--whole"]:
        assert "cannot read standard input" in ctl.failure("publish", "jobs", *options, stdin=None,
                                                           preexec_fn=lambda: os.close(0))
    assert drain(channel, "jobs") == []


def test_publishing_fails_if_a_message_is_refused_or_needs_a_route(ctl):
    ctl("declare", "policy", "short", "jobs", "max-length=2", "overflow=reject-publish")
    assert "refused 1 of 3 messages" in ctl.failure("publish", "jobs", given=b"a\nb\nc\n")
    assert "no queue got 1 of 1" in ctl.failure("publish", "jbos", "body")
    assert "no queue got 1 of 1" in ctl.failure("publish", "-e", "amq.topic", "key", "body", "--mandatory")
    assert ctl.json("publish", "-e", "amq.topic", "key", "body") == {"confirmed": 1, "unrouted": 1}
    assert "no exchange 'absent'" in ctl.failure("publish", "-e", "absent", "key", "body")


def test_consuming_a_count_leaves_the_rest_untouched(ctl):
    ctl("publish", "jobs", given=numbered(0, 3000).encode())
    assert ctl("consume", "jobs", "-n", 1200) == numbered(0, 1200)
    message = ctl.json("consume", "jobs", "-n", 1)
    assert (message["payload"], message["redelivered"]) == ("1200", False)


def test_consuming_an_empty_queue_ends_at_the_timeout(ctl):
    assert ctl("consume", "jobs", "--timeout", "1ms") == ""


def test_a_message_that_cannot_be_printed_stays(ctl, channel):
    ctl("publish", "jobs", "body")
    with open("/dev/full", "wb") as full:
        assert "cannot write" in ctl.failure("consume", "jobs", stdout=full)
    assert "cannot write" in ctl.failure("consume", "jobs", preexec_fn=lambda: os.close(1))
    assert drain(channel, "jobs") == [b"body"]


def test_an_interrupted_consumer_acknowledges_what_it_printed(ctl, channel):
    with ctl.running("consume", "jobs", "-n", 10) as consumer:
        channel.basic_publish("", "jobs", "body")
        assert consumer.stdout.readline() == "body\n"
        consumer.send_signal(signal.SIGINT)
        assert consumer.wait() == 0
    assert drain(channel, "jobs") == []


def test_a_consumer_fails_when_its_queue_is_deleted(ctl, channel):
    with ctl.running("consume", "jobs") as consumer:
        channel.basic_publish("", "jobs", "body")
        assert consumer.stdout.readline() == "body\n"
        channel.queue_delete("jobs")
        assert consumer.wait() == 1
        assert "cancelled the consumer" in consumer.stderr.read()


@pytest.mark.parametrize("how, cause", [(signal.SIGTERM, "shutdown"), (signal.SIGKILL, "has failed")])
def test_commands_fail_when_the_broker_goes(ctl, broker, how, cause):
    with ctl.running("publish", "jobs") as publisher, ctl.running("consume", "jobs") as consumer:
        publisher.stdin.write("body\n")
        assert consumer.stdout.readline() == "body\n"
        broker.stop(how)
        for process in publisher, consumer:
            assert process.wait() == 1
            assert cause in process.stderr.read()


class Log:
    """A file that leveretctl follows."""

    def __init__(self, ctl, channel, path):
        self.ctl, self.channel, self.path = ctl, channel, path

    @contextlib.contextmanager
    def followed(self, *options):
        self.deliveries = self.channel.consume("jobs", auto_ack=True)
        with self.ctl.running("publish", "jobs", "--follow", self.path, "--json", *options) as self.follower:
            assert "following" in self.follower.stderr.readline()
            self.seen = 0
            yield
            self.follower.terminate()
            assert json.load(self.follower.stdout)["confirmed"] == self.seen
            assert self.follower.wait() == 0

    @contextlib.contextmanager
    def unwatched(self):
        self.follower.send_signal(signal.SIGSTOP)
        os.waitpid(self.follower.pid, os.WUNTRACED)
        yield
        self.follower.send_signal(signal.SIGCONT)

    def append(self, text):
        with self.path.open("a") as file:
            file.write(text)

    def take(self, count):
        self.seen += count
        return [next(self.deliveries)[2].decode() for _ in range(count)]


@pytest.fixture
def log(ctl, channel, tmp_path):
    return Log(ctl, channel, tmp_path / "app.log")


def test_following_starts_after_the_last_whole_line(log):
    log.append("old\nhalf ")
    with log.followed():
        log.append("written\nnew\n")
        assert log.take(2) == ["half written", "new"]


def test_following_goes_through_a_rename(log):
    log.append("first\n")
    with log.followed("--from-start"), log.path.open("a", buffering=1) as old:
        assert log.take(1) == ["first"]
        log.path.rename(log.path.with_suffix(".1"))
        log.path.touch()
        old.write("late\n")
        assert log.take(1) == ["late"]
        with log.unwatched():
            old.write("last\n")
            log.append("new\n")
        assert log.take(2) == ["last", "new"]


@pytest.mark.parametrize("line", ["new", "other", "longer than the file was"])
def test_following_goes_through_a_truncation(log, line):
    log.append("first\n")
    with log.followed("--from-start"):
        assert log.take(1) == ["first"]
        with log.unwatched():
            log.path.write_text(line + "\n")
        assert log.take(1) == [line]


def test_following_passes_over_the_hole_that_a_truncation_leaves(log):
    with log.path.open("w", buffering=1) as writer:
        writer.write(numbered(0, 30_000))
        with log.followed():
            os.truncate(log.path, 0)
            writer.write("new\n")
            assert log.take(1) == ["new"]


def test_only_a_regular_file_can_be_followed(ctl, tmp_path):
    assert "No such file" in ctl.failure("publish", "jobs", "--follow", tmp_path / "pipe")
    os.mkfifo(tmp_path / "pipe")
    assert "not a regular file" in ctl.failure("publish", "jobs", "--follow", tmp_path / "pipe")


def test_last_values_are_set_read_and_deleted(ctl):
    ctl("declare", "exchange", "prices", "--type", "x-lvc")
    ctl("lvc", "set", "prices", "fx.b", '{"bid":1}')
    ctl("lvc", "set", "prices", "fx.b", '{"ask":2}', "--merge")
    ctl("lvc", "set", "prices", "fx.a", given=b"\xff\0")
    ctl("lvc", "set", "prices", "eq/c", "7", "--if-revision", 0)
    assert "another revision" in ctl.failure("lvc", "set", "prices", "eq/c", "8", "--if-revision", 0)
    assert json.loads(ctl("lvc", "get", "prices", "fx.b")) == {"bid": 1, "ask": 2}
    assert ctl.output("lvc", "get", "prices", "fx.a") == b"\xff\0\n"
    rows = ctl.rows("lvc", "list", "prices", "fx.*")
    assert ([row[0] for row in rows], rows[0][-1]) == (["fx.a", "fx.b"], "base64:/wA=")

    assert ctl("lvc", "delete", "prices", "--pattern", "fx.*") == "deleted 2\n"
    assert [value["payload"] for value in ctl.json("lvc", "list", "prices")] == ["7"]
    ctl("lvc", "delete", "prices", "eq/c")
    assert ctl.json("lvc", "list", "prices") == []


def test_a_watch_prints_values_and_then_changes(ctl):
    ctl("declare", "exchange", "prices", "--type", "x-lvc", "-a", "x-lvc-match=topic")
    ctl("lvc", "set", "prices", "EURUSD", "1.08")
    with ctl.running("lvc", "watch", "prices") as watch:
        assert watch.stdout.readline() == "EURUSD\t1.08\n"
        ctl("lvc", "set", "prices", "EURUSD", "1.09")
        assert watch.stdout.readline() == "EURUSD\t1.09\n"
        ctl("lvc", "delete", "prices", "EURUSD")
        assert watch.stdout.readline() == "EURUSD\t(deleted)\n"
        watch.terminate()
        assert (watch.wait(), watch.stderr.read()) == (0, "")


def test_a_watch_warns_of_a_pattern_that_the_exchange_takes_for_a_key(ctl):
    ctl("declare", "exchange", "prices", "--type", "x-lvc")
    with ctl.running("lvc", "watch", "prices") as watch:
        assert "lacks x-lvc-match=topic" in watch.stderr.readline()


def test_a_paused_queue_delivers_once_it_is_resumed(ctl):
    ctl("publish", "jobs", "body")
    ctl("pause", "jobs")
    assert ctl.rows("list", "queues", "--columns", "state") == [["paused"]]
    assert ctl("consume", "jobs", "--timeout", "1ms") == ""
    ctl("resume", "jobs")
    assert ctl("consume", "jobs", "-n", 1) == "body\n"


def test_a_range_is_peeked_at_and_moved_and_the_rest_purged(ctl, channel):
    ctl("declare", "queue", "other")
    ctl("publish", "jobs", given=b"a\nb\nc\nd\n")
    assert [message["payload"] for message in ctl.json("peek", "jobs", "--offset", 1, "-n", 2)] == ["b", "c"]
    assert ctl("move", "jobs", "other", "--offset", 1, "-n", 2) == "moved 2\n"
    assert [row[-1] for row in ctl.rows("peek", "jobs")] == ["a", "d"]
    ctl("purge", "jobs")
    assert (drain(channel, "jobs"), drain(channel, "other")) == ([], [b"b", b"c"])


def test_a_move_of_several_parts_keeps_the_order(ctl):
    ctl("declare", "queue", "other")
    ctl("publish", "jobs", "--transient", given=numbered(0, 20_002).encode())
    assert ctl.json("move", "jobs", "other") == {"moved": 20_002, "not_moved": 0}
    assert [row[-1] for row in ctl.rows("peek", "other", "--offset", 19_999)] == ["19999", "20000", "20001"]


def test_a_move_into_a_full_queue_counts_what_stays_and_says_why(ctl, channel):
    ctl("declare", "queue", "small", "-a", "x-max-length=3", "-a", "x-overflow=reject-publish")
    ctl("publish", "jobs", given=numbered(0, 13).encode())
    result = ctl.run("--json", "move", "jobs", "small")
    outcome = json.loads(result.stdout)
    assert (result.returncode, outcome["moved"], outcome["not_moved"]) == (1, 3, 10)
    assert "'small'" in outcome["reason"] and outcome["reason"] in result.stderr.decode()
    assert (len(drain(channel, "small")), len(drain(channel, "jobs"))) == (3, 10)


def test_a_body_of_several_frames_arrives_whole(ctl, channel):
    for size in 131_064, 131_065, 2 * 131_064, 1_000_000:
        body = (BINARY * 4000)[:size]
        ctl("publish", "jobs", "--whole", given=body)
        assert drain(channel, "jobs") == [body]


def test_dead_letters_go_back_and_other_messages_stay(ctl, channel):
    ctl("declare", "queue", "tries", "-a", "x-dead-letter-exchange=", "-a", "x-dead-letter-routing-key=jobs")
    ctl("publish", "jobs", "never died")
    ctl("publish", "tries", "died")
    channel.basic_reject(channel.basic_get("tries")[0].delivery_tag, requeue=False)
    assert channel.queue_declare("jobs", passive=True).method.message_count == 2
    assert "1 stayed where they were" in ctl.failure("move", "jobs", "--to-origin")
    assert (drain(channel, "tries"), drain(channel, "jobs")) == ([b"died"], [b"never died"])
