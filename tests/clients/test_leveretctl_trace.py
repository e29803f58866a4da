"""`leveretctl trace`, `tracing`, `events` and `explain`."""
import contextlib
import json
import signal

import pytest

from leveretctl_process import Leveretctl
from workers import wait_for_log


@pytest.fixture
def ctl(program, broker):
    tool = Leveretctl(program, broker.uri)
    tool("declare", "exchange", "events", "--type", "topic")
    tool("declare", "queue", "jobs", "-a", "x-dead-letter-exchange=", "-a", "x-dead-letter-routing-key=parked")
    tool("declare", "binding", "events", "jobs", "photo.*")
    return tool


@pytest.fixture
def follow(ctl):
    """Starts a command, and waits until it says that it is listening."""
    with contextlib.ExitStack() as processes:
        def start(*arguments):
            process = processes.enter_context(ctl.running(*arguments))
            wait_for_log(process, "(tracing|following the events) '")
            return process

        yield start


def steps(process):
    """Its lines without their times, once it has ended."""
    lines = [" ".join(line.split()[1:]) for line in process.stdout]
    assert process.wait() == 0
    return lines


def is_tracing(api):
    return api.get("vhosts", "/")["tracing"]


def test_a_key_is_followed_through_dead_lettering_to_its_drop(broker, api, ctl, follow):
    ctl("declare", "queue", "parked", "-a", "x-message-ttl=0")
    tracer = follow("trace", "photo.*", "-n", 5)
    ctl("publish", "-e", "events", "video.new", "other")
    ctl("publish", "-e", "events", "photo.new", "cat\x1b[31m\n")
    channel = broker.channel()
    for requeue in True, False:
        channel.basic_reject(channel.basic_get("jobs")[0].delivery_tag, requeue=requeue)
    assert steps(tracer) == [step + r" | cat\x1b[31m\n" for step in [
        "publish photo.new by 'guest' to exchange 'events', routed to 'jobs'",
        "deliver photo.new from queue 'jobs' to 'guest'",
        "deliver photo.new from queue 'jobs' to 'guest', again",
        "dead-letter photo.new from queue 'jobs' (rejected) to the default exchange, routed to 'parked'",
        "drop parked from queue 'parked' (expired)"]]
    assert not is_tracing(api)


def test_a_publish_that_reaches_no_queue_says_what_became_of_it(ctl, follow):
    ctl("declare", "exchange", "prices", "--type", "x-lvc")
    ctl("declare", "exchange", "later", "--type", "x-delayed-message", "-a", "x-delayed-type=fanout")
    ctl("declare", "binding", "later", "jobs")
    ctl("declare", "queue", "full", "-a", "x-max-length=0", "-a", "x-overflow=reject-publish")
    tracer = follow("trace", "-n", 6)
    ctl("publish", "-e", "events", "video.new", "x" * 81)
    ctl("lvc", "set", "prices", "EURUSD", "1.09")
    ctl.failure("publish", "full", "job")
    ctl("publish", "-e", "later", "soon", "job", "-H", "x-delay=1")
    unroutable, kept, refused, dropped, delayed, released = steps(tracer)
    assert unroutable.endswith(f"to exchange 'events', unroutable | {'x' * 80}...")
    assert kept.endswith("to exchange 'prices', kept | 1.09") and delayed.endswith("kept | job")
    assert "full" in refused.partition("refused: ")[2] and dropped == "drop full from queue 'full' (refused) | job"
    assert released == "release soon from exchange 'later', routed to 'jobs' | job"


def test_json_has_the_headers_and_the_whole_payload(ctl, follow):
    tracer = follow("trace", "photo.new", "--json", "-n", 2)
    ctl("publish", "-e", "events", "photo.new", "--whole", "-H", "x-death=7", given=b"\xff" * 300)
    ctl("consume", "jobs", "-n", 1, "--json")
    published, delivered = map(json.loads, tracer.stdout)
    assert (published["step"], published["routed_queues"], published["payload"]) == ("publish", ["jobs"], "/" * 400)
    assert (delivered["step"], delivered["queue"], delivered["routing_keys"]) == ("deliver", "jobs", ["photo.new"])


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_turns_tracing_off_again(api, follow, how):
    tracer = follow("trace")
    assert is_tracing(api)
    tracer.send_signal(how)
    assert (tracer.wait(), is_tracing(api)) == (0, False)


def test_a_closed_pipe_turns_tracing_off_again(api, ctl, follow):
    tracer = follow("trace")
    tracer.stdout.close()
    ctl("publish", "jobs", "job")
    assert (tracer.wait(), is_tracing(api)) == (1, False)


def test_tracing_stays_on_if_it_was_on_or_has_another_reader(api, ctl, follow):
    ctl("tracing", "on")
    ctl("trace", "--timeout", "1ms")
    assert is_tracing(api)
    ctl("tracing", "off")
    assert not is_tracing(api)

    first, _ = follow("trace"), follow("trace")
    first.terminate()
    wait_for_log(first, "tracing stays on")
    assert is_tracing(api)


def test_tracing_makes_no_vhost_and_needs_an_administrator(broker, api, ctl):
    assert ctl.failure("tracing", "on", "--vhost", "shop") == "no vhost 'shop'"
    api.add_user("ann", "monitoring", {"configure": ".*", "write": ".*", "read": ".*"})
    result = ctl.run("trace", "--timeout", "1ms", "--uri", broker.uri.replace("guest", "ann"))
    assert b"administrator" in result.stderr and not is_tracing(api)


def test_events_are_followed_by_pattern_from_any_vhost(ctl, follow):
    ctl("declare", "vhost", "shop")
    as_text = follow("events", "queue.deleted", "-n", 1, "--vhost", "shop")
    as_json = follow("events", "queue.deleted", "-n", 1, "--json")
    ctl("declare", "queue", "other")
    ctl("delete", "queue", "jobs")
    (line,) = steps(as_text)
    assert line.startswith("queue.deleted ") and 'name="jobs"' in line
    event = json.loads(as_json.stdout.read())
    assert (event["event"], event["name"], event["user_who_performed_action"]) == ("queue.deleted", "jobs", "guest")


def test_explain_prints_a_tree_and_publishes_nothing(ctl):
    ctl("declare", "exchange", "archive", "--type", "headers")
    ctl("declare", "queue", "audit")
    ctl("declare", "binding", "events", "jobs", "video.*")
    ctl("declare", "binding", "events", "archive", "#", "--to-exchange")
    ctl("declare", "binding", "archive", "audit", "-a", "source=camera")
    assert ctl("explain", "-e", "events", "photo.new", "-H", "source=camera", "--ttl", "1m").splitlines() == [
        "exchange 'events' (topic), bindings matched: 2 of 3",
        "  -> queue 'jobs', by 'photo.*'",
        "  -> exchange 'archive' (headers), by '#', bindings matched: 1 of 1",
        "       -> queue 'audit', by ''",
        "it would be routed"]
    assert [queue["name"] for queue in ctl.json("explain", "-e", "events", "photo.new")["queues"]] == ["jobs"]
    assert [queue["messages"] for queue in ctl.json("list", "queues")] == [0, 0]


def test_explain_fails_unless_the_message_would_be_routed_or_kept(ctl):
    ctl("declare", "exchange", "prices", "--type", "x-lvc")
    ctl("declare", "exchange", "front", "-a", "alternate-exchange=events")
    ctl("declare", "queue", "full", "-a", "x-max-length=0", "-a", "x-overflow=reject-publish")
    assert "-> queue 'jobs'" in ctl("explain", "jobs")
    assert "it would be kept" in ctl("explain", "-e", "prices", "EURUSD")
    assert "-> exchange 'events' (topic), as the alternate exchange" in ctl("explain", "-e", "front", "photo.new")
    assert ctl.failure("explain", "-e", "front", "video.new").startswith("it would be unroutable")
    assert ctl.failure("explain", "full").startswith("it would be refused")
    assert ctl.failure("explain", "-e", "absent", "key") == "no exchange 'absent' in vhost '/'"
    result = ctl.run("explain", "absent", "--json")
    assert (result.returncode, json.loads(result.stdout)["outcome"]) == (1, "unroutable")
