"""What the console says while the broker is frozen, stopped or short of a disk."""
import contextlib
import signal

import pytest

from broker_process import drain, persistent
from browser import FIRST_COLUMN
from console_scene import fill
from http_api import Api
from reserved_port import ReservedPort

pytest_plugins = ["console_fixtures"]


@pytest.fixture
def broker(start_broker, tmp_path):
    """Keeps its HTTP port when it restarts."""
    with contextlib.closing(ReservedPort()) as port:
        yield start_broker("--data-dir", tmp_path / "data", "--amqp-port", 0, "--http-port", port.number)


@contextlib.contextmanager
def frozen(broker):
    broker.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        broker.process.send_signal(signal.SIGCONT)


def is_stale(console):
    return console.run("return getComputedStyle(document.querySelector('h1'), '::after').content") == '"stale"'


def test_a_frozen_broker_gets_a_banner_and_stale_figures_until_it_thaws(console, broker, channel):
    fill(channel, "jobs", "one")
    console.go("queues")
    console.expect_column("Ready", "1")
    assert not is_stale(console)
    with frozen(broker):
        console.expect_among(".banner p", "The broker does not answer.", "What you see is from")
        assert is_stale(console)
        console.expect_column("Ready", "1")
    fill(channel, "jobs", "two")
    console.expect(".banner p")
    console.expect_column("Ready", "2")
    assert not is_stale(console)


def test_an_action_is_not_sent_to_a_frozen_broker(console, broker, channel):
    fill(channel, "jobs")
    console.go("queues", "/", "jobs")
    console.fill("Publish", payload="never")
    with frozen(broker):
        console.submit("Publish")
        console.expect_among("form .error", "nothing was sent")
    console.expect(".error, .banner p")
    assert drain(channel, "jobs") == []


def test_an_action_with_no_answer_stays_in_doubt_when_the_broker_is_back(faulty_broker, visit):
    fill(faulty_broker.channel(), "jobs")
    console = visit(faulty_broker)
    console.log_in()
    console.go("queues", "/", "jobs")
    console.fill("Publish", payload="once")
    # The test ends the long timeout itself, once the broker has the request.
    console.run("""const timeout = AbortSignal.timeout;
        window.longTimeout = new AbortController();
        AbortSignal.timeout = (milliseconds) => milliseconds === 30000 ? longTimeout.signal : timeout(milliseconds)""")
    faulty_broker.tell_disk("fail-syncs")
    try:
        console.submit("Publish")
        faulty_broker.wait_for_log("publishers are blocked")
        console.run("longTimeout.abort()")
        console.expect_among("form .error", "has not answered in 30 s", "may or may not have been done")
        console.refresh()
        console.expect_among(".banner p", "Alarm")
    finally:
        faulty_broker.tell_disk("heal")
    console.expect(".banner p")
    console.expect_among("form .error", "may or may not")
    assert drain(faulty_broker.channel(), "jobs") == [b"once"]


def test_the_warning_of_a_save_during_a_restart_goes_when_the_broker_is_back(console, broker, api):
    console.go("queues")
    console.fill("Add queue", name="jobs")
    assert broker.stop() == 0
    console.submit("Add queue")
    console.expect_among("form .error", "The broker does not answer")
    console.expect_among(".banner p", "The broker does not answer")
    broker.start()
    console.expect(".error, .banner p, .outcome p")
    assert api.get("queues") == []
    console.submit("Add queue")
    console.expect(FIRST_COLUMN, "jobs")


def test_the_banner_is_in_view_on_a_phone_that_is_scrolled_down(console, broker, api):
    api.post("definitions", "/", queues=[{"name": f"jobs.{number}"} for number in range(50)])
    with console.on_a_phone():
        console.go("queues")
        console.expect_among(".pager", "50 in all")
        console.run("scrollTo(0, document.body.scrollHeight)")
        assert broker.stop() == 0
        console.expect_among(".banner p", "The broker does not answer")
        assert console.run("return scrollY > innerHeight")
        assert console.is_in_view(".banner p")


def test_during_a_failing_disk_the_alarm_is_shown_messages_are_read_and_a_publish_is_refused(faulty_broker, visit):
    fill(faulty_broker.channel(), "jobs", "before")
    faulty_broker.tell_disk("fail-writes")
    publisher = faulty_broker.channel(confirms=False)
    publisher.basic_publish("", "jobs", "during", persistent())
    faulty_broker.wait_for_log("publishers are blocked")
    console = visit(faulty_broker)
    try:
        console.log_in()
        console.go("queues", "/", "jobs")
        console.expect_among(".banner p", "Alarm:", "Publishers are blocked")
        console.expect_among("article > pre", "before")
        assert not is_stale(console)
        console.submit("Publish", payload="refused")
        console.expect_among("form .error", "blocked")
    finally:
        faulty_broker.tell_disk("heal")
    console.expect(".banner p, .error")
    console.submit("Publish", payload="after")
    console.expect_done("Published.")
    assert [one["payload"] for one in Api(faulty_broker).get("queues", "/", "jobs", "peek")] == [
        "before", "during", "after"]
