"""What a job says of its failure once `leveretctl work` has parked it, and that parking is otherwise the broker's."""
import datetime
import decimal
import signal
import sys

import pika
import pytest

from broker_process import drain, persistent
from waiting import STALL_PROOF_DURATION, wait_until
from workers import ctl, endpoint, jobs, stop, wait_for_log, work

__all__ = ["ctl", "endpoint", "jobs", "work"]

TO_PARKED = {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "parked"}
FAILING = ["--", "sh", "-c", "echo no such photo >&2; exit 3"]
REJECTING = ["--reject-exit-code", 3, *FAILING]


@pytest.fixture
def channel(broker, ctl):
    return broker.channel()


def await_message(channel, queue="parked"):
    wait_until(lambda: channel.queue_declare(queue, passive=True).method.message_count, f"{queue} has a message")
    return channel.basic_get(queue, auto_ack=True)


def await_failure(channel):
    headers = await_message(channel)[1].headers
    return headers.get("x-failure-reason"), headers.get("x-failure-output")


def without_times(delivery, properties, body):
    for death in properties.headers["x-death"]:
        assert isinstance(death.pop("time"), datetime.datetime)
    return delivery.exchange, delivery.routing_key, vars(properties), body


@pytest.mark.parametrize("reason, options", [("rejected", REJECTING), ("delivery_limit", FAILING)])
def test_a_parked_job_is_the_brokers_dead_letter_with_the_cause_added(channel, work, reason, options):
    channel.queue_declare("limited", durable=True, arguments=TO_PARKED | {"x-delivery-limit": 1})
    channel.queue_bind("limited", "amq.topic", "photo.*")
    headers = {"at": datetime.datetime(2030, 1, 31), "bytes": b"\xff\0", "price": decimal.Decimal("1.09"), "n": [1]}
    properties = persistent(headers=headers, expiration="600000", timestamp=7, user_id="guest", message_id="m")
    channel.basic_publish("amq.topic", "photo.new", b"\xff" * 200_000, properties)
    while delivery := channel.basic_get("limited")[0]:
        channel.basic_reject(delivery.delivery_tag, requeue=reason == "delivery_limit")
    by_broker = await_message(channel)

    channel.basic_publish("amq.topic", "photo.new", b"\xff" * 200_000, properties)
    worker = work("limited", *options)
    by_worker = await_message(channel)
    assert wait_for_log(worker, "photo$") == "no such photo\n"
    stop(worker)
    added = by_worker[1].headers
    assert (added.pop("x-failure-reason"), added.pop("x-failure-output")) == ("exit status 3", "no such photo")
    assert isinstance(added.pop("x-failure-time"), datetime.datetime)
    assert added["x-death"][0]["reason"] == reason
    assert without_times(*by_worker) == without_times(*by_broker)
    assert drain(channel, "limited") + drain(channel, "parked") == []


@pytest.mark.parametrize("options, script, reason", [
    ([], "kill -KILL $$", "it was ended by signal 9"),
    (["--timeout", STALL_PROOF_DURATION], "exec sleep 600", "it timed out")])
def test_a_signal_and_a_timeout_are_named_under_a_policy(ctl, channel, work, options, script, reason):
    ctl("declare", "policy", "once", "^jobs$", "delivery-limit=0")
    ctl("publish", "jobs", "job")
    work("jobs", *options, "--", "sh", "-c", f"echo started >&2; {script}")
    assert await_failure(channel) == (reason, "started")


def test_all_error_output_is_passed_on_and_its_end_is_kept_as_text(ctl, channel):
    ctl("publish", "jobs", "job")
    script = r"import os; os.write(2, b'x' * 300_000 + b'\xff\0end'); os.kill(os.getppid(), 15); os._exit(3)"
    result = ctl.run("work", "jobs", "--reject-exit-code", 3, "--", sys.executable, "-c", script)
    assert result.returncode == 0 and result.stderr.count(b"xxxxx") >= 59_990 and b"\xff\0end" in result.stderr
    assert await_failure(channel) == ("exit status 3", "x" * 2043 + "\ufffd\0end")


def test_a_process_left_behind_holds_up_no_job_and_is_still_heard(ctl, channel, work, jobs):
    ctl("publish", "jobs", "job")
    worker = work("jobs", "--reject-exit-code", 3, "--", "sh", "-c", '("$@"; echo late >&2) & exit 3', "sh",
                  *jobs.command[1:])
    left_behind = jobs.next()
    assert await_failure(channel) == ("exit status 3", "")
    left_behind.exit()
    wait_for_log(worker, "^late$")


def test_an_http_job_carries_the_status_and_the_end_of_the_answer(ctl, channel, work, endpoint):
    endpoint.answers.append(422)
    endpoint.answer_body = b"x" * 100_000 + b"no such photo"
    ctl("publish", "jobs", "job")
    work("jobs", "--http", endpoint.url)
    assert await_failure(channel) == ("HTTP status 422", "x" * 2035 + "no such photo")


def test_of_a_batch_only_those_at_the_limit_are_parked(ctl, channel, work, jobs):
    ctl("declare", "policy", "twice", "^jobs$", "delivery-limit=1")
    ctl("publish", "jobs", given=b"old\nnew\n")
    channel.basic_reject(channel.basic_get("jobs")[0].delivery_tag)
    worker = work("jobs", "--batch", 2, "--batch-wait", "1h", *jobs.command)
    job = jobs.next()
    worker.send_signal(signal.SIGTERM)
    wait_for_log(worker, "stopping")
    job.exit(5)
    assert worker.wait() == 0
    assert await_failure(channel) == ("exit status 5", "")
    assert (drain(channel, "jobs"), drain(channel, "parked")) == ([b"new"], [])


def test_a_job_that_is_moved_back_is_parked_with_its_new_cause(ctl, channel, work, jobs):
    ctl("declare", "policy", "once", "^jobs$", "delivery-limit=0")
    ctl("publish", "jobs", "job")
    work("jobs", *jobs.command)
    jobs.next().exit(5)
    assert "exit status 5" in wait_until(lambda: ctl("peek", "parked").splitlines()[1:], "it is parked")[0]
    ctl("move", "parked", "--to-origin")
    assert jobs.next().exit(6)["routing_key"] == "jobs"
    headers = await_message(channel)[1].headers
    assert (headers["x-failure-reason"], [death["count"] for death in headers["x-death"]]) == ("exit status 6", [2])


def test_a_cycle_of_delivery_limits_still_ends(broker, ctl, channel, work):
    channel.queue_declare("loop", arguments={"x-dead-letter-exchange": "", "x-delivery-limit": 0})
    ctl("publish", "loop", "job")
    worker = work("loop", *FAILING)
    broker.wait_for_log("dead letter")
    assert stop(worker) == "0 succeeded, 1 retried, 0 rejected"
    assert drain(channel, "loop") == []


def test_a_held_dead_letter_keeps_its_cause_over_a_restart(broker, ctl, work):
    ctl("declare", "policy", "hold", "^jobs$", "dead-letter-strategy=at-least-once")
    ctl("delete", "queue", "parked")
    broker.channel().basic_publish("", "jobs", "job", persistent())
    worker = work("jobs", *REJECTING)
    wait_for_log(worker, "is rejected")
    stop(worker)
    broker.restart(signal.SIGTERM)
    channel = broker.channel()
    channel.queue_declare("parked")
    assert await_failure(channel) == ("exit status 3", "no such photo")


def test_a_worker_needs_only_to_read_its_queue(broker, api, ctl, channel, work):
    api.add_user("ann", "", {"configure": "", "write": "", "read": "^jobs$"})
    ctl("publish", "jobs", "job")
    work("jobs", "--uri", broker.uri.replace("guest", "ann"), *REJECTING)
    assert await_failure(channel) == ("exit status 3", "no such photo")


def test_a_job_with_cc_is_not_sent_to_those_queues_again(channel, work):
    channel.queue_declare("audit")
    channel.basic_publish("", "jobs", "job", pika.BasicProperties(headers={"CC": ["audit"]}))
    work("jobs", *REJECTING)
    assert await_failure(channel) == ("exit status 3", "no such photo")
    assert drain(channel, "audit") == [b"job"]


def test_a_job_whose_connection_was_lost_is_not_parked(api, ctl, channel, work, jobs):
    ctl("publish", "jobs", "job")
    worker = work("jobs", "--reject-exit-code", 3, *jobs.command)
    job = jobs.next()
    api.delete("connections", *[each["name"] for each in api.get("connections")
                                if each.get("user_provided_name") == "leveretctl work"])
    wait_for_log(worker, "trying again")
    job.exit(3)
    jobs.next().exit()
    stop(worker)
    assert drain(channel, "jobs") + drain(channel, "parked") == []
