"""`leveretctl work` and `workers`, with real child processes and a local HTTP server."""
import contextlib
import json
import os
import re
import signal

import pika
import pytest

from broker_process import drain, persistent
from reserved_port import ReservedPort
from waiting import STALL_PROOF_DURATION, STALL_PROOF_SECONDS, wait_until
from workers import ctl, endpoint, jobs, stop, wait_for_log, work

__all__ = ["ctl", "endpoint", "jobs", "work"]


@pytest.fixture
def broker(start_broker, tmp_path):
    """Keeps its AMQP port through a restart, so that a worker finds it again."""
    with contextlib.closing(ReservedPort()) as port:
        yield start_broker("--data-dir", tmp_path / "data", "--amqp-port", port.number, "--http-port", 0)


def test_a_command_gets_the_message_and_its_success_acknowledges(broker, work, jobs):
    channel = broker.channel()
    properties = persistent(content_type="text/plain", headers={"job-id": 7, "": 1})
    channel.basic_publish("", "jobs", "r\u00e9size", properties)
    worker = work("jobs", *jobs.command)
    job = jobs.next().exit()
    assert (job["input"], job["routing_key"], job["attempt"]) == ("r\u00e9size", "jobs", "1")
    assert (job["content_type"], job["header_job_id"]) == ("text/plain", "7")
    assert json.loads(job["headers"]) == {"job-id": 7, "": 1}
    assert stop(worker) == "1 succeeded, 0 retried, 0 rejected"
    assert drain(channel, "jobs") + drain(channel, "parked") == []


def test_a_body_is_one_whole_argument_that_no_shell_sees(broker, work, jobs):
    channel = broker.channel()
    hostile = "a b; $(exit 1) `id` 'x' \"y\" {}\n*"
    for body in b"zero\0byte", b"x" * 200_000, hostile:
        channel.basic_publish("", "jobs", body)
    worker = work("jobs", *jobs.command, "{}", "x{}")
    job = jobs.next().exit()
    assert (job["arguments"], job["input"]) == ([hostile, "x{}"], "")
    assert stop(worker) == "1 succeeded, 0 retried, 2 rejected"
    assert drain(channel, "parked") == [b"zero\0byte", b"x" * 200_000]


def park_with_headers(channel, headers):
    """Dead-letters a message with these headers, and then a plain one."""
    channel.basic_publish("", "jobs", "first", pika.BasicProperties(headers=headers))
    channel.basic_publish("", "jobs", "second")
    for _ in range(2):
        channel.basic_reject(channel.basic_get("jobs")[0].delivery_tag, requeue=False)


def nested(depth):
    return {"in": nested(depth - 1)} if depth else 1


@pytest.mark.parametrize("headers", [
    {"large": "x" * 131_000}, {f"{number:x}": None for number in range(22_500)}, {"CC": ["k" * 200] * 630},
    nested(100)], ids=["large", "many", "keys", "deep"])
@pytest.mark.parametrize("options", [[], ["--rate", 10, "--concurrency", 21]], ids=["consuming", "fetching"])
def test_the_largest_headers_hold_up_no_handler(broker, ctl, work, jobs, endpoint, headers, options):
    channel = broker.channel()
    park_with_headers(channel, headers)
    worker = work("parked", *options, *jobs.command)
    assert sorted(jobs.next().exit()["input"] for _ in range(2)) == ["first", "second"]
    assert stop(worker) == "2 succeeded, 0 retried, 0 rejected"

    park_with_headers(channel, headers)
    worker = work("parked", *options, "--http", endpoint.url)
    assert sorted(endpoint.requests.get()[2] for _ in range(2)) == [b"first", b"second"]
    assert stop(worker) == "2 succeeded, 0 retried, 0 rejected"

    park_with_headers(channel, headers)
    assert ctl("consume", "parked", "-n", 2) == "first\nsecond\n"


def test_a_failure_is_retried_after_others_and_the_reject_code_dead_letters(broker, ctl, work, jobs):
    ctl("publish", "jobs", given=b"poison\nsound\n")
    worker = work("jobs", "--reject-exit-code", "3,4", *jobs.command)
    attempts = []
    while (job := jobs.next())["input"] == "poison":
        attempts.append(job.exit(1)["attempt"])
    job.exit()
    attempts += [jobs.next().exit(status)["attempt"] for status in (2, 4)]
    assert attempts == [str(number + 1) for number in range(len(attempts))]
    assert stop(worker) == f"1 succeeded, {len(attempts) - 1} retried, 1 rejected"
    assert drain(broker.channel(), "parked") == [b"poison"]


def test_a_timeout_ends_the_whole_process_group(broker, ctl, work, tmp_path):
    os.mkfifo(tmp_path / "alive")
    ctl("publish", "jobs", "job")
    script = '[ "$LEVERET_ATTEMPT" = 1 ] || exec echo again; (trap "" TERM; echo up; exec sleep 600) > "$0" & wait'
    worker = work("jobs", "--timeout", STALL_PROOF_DURATION, "--", "sh", "-c", script, tmp_path / "alive")
    assert (tmp_path / "alive").read_text() == "up\n"  # The end comes when the grandchild has gone.
    wait_for_log(worker, "to be retried after attempt 1: it timed out")
    assert worker.stdout.readline() == "again\n"


def test_jobs_run_side_by_side_and_no_more_are_taken(broker, ctl, work, jobs):
    ctl("publish", "jobs", given=b"1\n2\n3\n4\n5\n")
    worker = work("jobs", "--concurrency", 3, *jobs.command)
    running = [jobs.next() for _ in range(3)]
    worker.send_signal(signal.SIGTERM)
    wait_for_log(worker, "stopping")
    assert sorted(job.exit()["input"] for job in running) == ["1", "2", "3"]
    assert worker.wait() == 0
    channel = broker.channel()
    left = [channel.basic_get("jobs") for _ in range(2)]
    assert [(body, delivery.redelivered) for delivery, _, body in left] == [(b"4", False), (b"5", False)]


def test_a_later_signal_ends_a_worker_that_is_stopping(ctl, work, jobs):
    ctl("publish", "jobs", "job")
    worker = work("jobs", *jobs.command)
    abandoned = jobs.next()
    wait_until(lambda: worker.send_signal(signal.SIGTERM) or worker.poll() is not None, "the worker has ended")
    assert worker.returncode == -signal.SIGTERM
    abandoned.exit()


def test_a_killed_worker_loses_nothing(ctl, work, jobs):
    ctl("publish", "jobs", "job")
    first = work("jobs", *jobs.command)
    abandoned = jobs.next()
    first.kill()
    second = work("jobs", *jobs.command)
    job = jobs.next().exit()
    abandoned.exit()
    assert (job["input"], job["attempt"]) == ("job", "2")
    assert stop(second) == "1 succeeded, 0 retried, 0 rejected"


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_it_goes_on_after_a_broker_restart(broker, ctl, work, jobs, how):
    ctl("publish", "jobs", given=b"first\nsecond\n")
    worker = work("jobs", "--name", "w", *jobs.command)
    interrupted = jobs.next()
    broker.restart(how)
    wait_for_log(worker, "trying again")
    interrupted.exit()
    assert [jobs.next().exit()["input"] for _ in range(2)] == ["first", "second"]
    await_state(ctl, status="running", succeeded=3)
    stop(worker)
    assert drain(broker.channel(), "jobs") == []


def test_heartbeats_go_on_during_a_long_job(broker, ctl, work, jobs):
    ctl("publish", "jobs", "job")
    worker = work("jobs", "--heartbeat", STALL_PROOF_SECONDS, *jobs.command)
    job = jobs.next()
    silent = broker.connect(heartbeat=STALL_PROOF_SECONDS)
    broker.wait_for_log("missed its heartbeats")
    assert silent and [each["user_provided_name"] for each in ctl.json("list", "connections")] == ["leveretctl work"]
    job.exit()
    assert stop(worker) == "1 succeeded, 0 retried, 0 rejected"


def test_http_answers_acknowledge_retry_or_dead_letter(broker, work, endpoint):
    channel = broker.channel()
    channel.queue_declare("quick", durable=True, arguments={
        "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "parked", "x-delivery-limit": 1})
    answers = {b"ok": [204], b"slow": [408, 200], b"busy": [429, 200], b"broken": [500, 503], b"wrong": [404],
               b"moved": [302]}
    worker = work("quick", "--http", endpoint.url)
    clients = set()
    for body, statuses in answers.items():
        endpoint.answers += statuses
        channel.basic_publish("", "quick", body, pika.BasicProperties(content_type="text/x\r\nForged: 1"))
        for attempt in range(len(statuses)):
            client, headers, posted = endpoint.requests.get()
            clients.add(client)
            assert (posted, headers["X-Leveret-Attempt"], headers["Forged"]) == (body, str(attempt + 1), None)
            assert headers["Content-Type"].startswith("text/x")
    assert stop(worker) == "3 succeeded, 4 retried, 2 rejected"
    assert drain(channel, "parked") == [b"broken", b"wrong", b"moved"]
    assert len(clients) == 1


def test_a_dropped_connection_and_a_silent_endpoint_are_retried(ctl, work, endpoint):
    endpoint.answers += [None, 0]
    ctl("publish", "jobs", "job")
    worker = work("jobs", "--http", endpoint.url, "--timeout", STALL_PROOF_DURATION)
    assert [endpoint.requests.get()[1]["X-Leveret-Attempt"] for _ in range(3)] == ["1", "2", "3"]
    assert stop(worker) == "1 succeeded, 2 retried, 0 rejected"


def test_a_batch_is_a_json_array_and_a_short_one_goes_after_its_wait(ctl, work):
    ctl("publish", "jobs", given=b"1\n2\n3\n\xff\n")
    worker = work("jobs", "--print", "--batch", 3, "--batch-wait", "1s")
    batches = [json.loads(worker.stdout.readline()) for _ in range(2)]
    assert [[message["payload"] for message in batch] for batch in batches] == [["1", "2", "3"], ["/w=="]]
    assert (batches[1][0]["payload_encoding"], batches[1][0]["attempt"]) == ("base64", 1)


def test_a_slow_worker_takes_no_message_before_its_turn(ctl, work):
    ctl("publish", "jobs", given=b"1\n2\n3\n")
    worker = work("jobs", "--print", "--rate", 0.001, "--concurrency", 3)
    assert worker.stdout.readline() == "1\n"
    assert stop(worker) == "1 succeeded, 0 retried, 0 rejected"
    assert [(left["payload"], left["attempts"]) for left in ctl.json("peek", "jobs")] == [("2", 0), ("3", 0)]


def test_a_batch_that_is_an_argument_is_cut_to_fit(ctl, work, jobs):
    ctl("publish", "jobs", given=(b"x" * 50_000 + b"\n") * 4)
    worker = work("jobs", "--batch", 4, "--batch-wait", "1h", *jobs.command, "{}")
    first = jobs.next()
    worker.send_signal(signal.SIGTERM)
    assert [len(json.loads(job["arguments"][0])) for job in (first.exit(), jobs.next().exit())] == [2, 2]


def test_a_pause_runs_the_batch_that_was_being_filled(ctl, work):
    ctl("publish", "jobs", "job")
    worker = work("jobs", "--name", "w", "--print", "--batch", 9, "--batch-wait", "1h")
    wait_for_log(worker, "consuming")
    ctl("workers", "pause", "w")
    assert [message["attempt"] for message in json.loads(worker.stdout.readline())] == [1]


@pytest.mark.parametrize("end", ["200ms", "2020-01-31T18:30:00.000Z", "2020-01-31 18:30"])
def test_it_stops_at_its_end_time(ctl, end):
    result = ctl.run("work", "jobs", "--print", "--until", end)
    assert result.returncode == 0 and b"its end time has come" in result.stderr


def test_what_can_never_work_is_named_and_costs_no_attempt(ctl):
    ctl("publish", "jobs", "job")
    assert "cannot run no-such-program" in ctl.failure("work", "jobs", "--", "no-such-program")
    assert "no queue 'absent'" in ctl.failure("work", "absent", "--print")
    assert "one of a command" in ctl.failure("work", "jobs", "--print", "--", "true")
    assert "cannot be the command" in ctl.failure("work", "jobs", "--", "{}")
    for option, value in [("--rate", "-1"), ("--concurrency", "0"), ("--http", "file:///x"), ("--until", "1830"),
                          ("--until", "2030-02-31T10:00")]:
        assert ctl.failure("work", "jobs", f"{option}={value}", status=2).startswith(option)
    assert [left["attempts"] for left in ctl.json("peek", "jobs")] == [0]


def await_state(ctl, **expected):
    while not (found := [state for state in ctl.json("workers", "list") if expected.items() <= state.items()]):
        pass
    return found[0]


def test_a_named_worker_is_shown_paused_tuned_and_stopped(broker, ctl, work, jobs):
    worker = work("jobs", "--name", "resizer", *jobs.command)
    assert await_state(ctl, name="resizer", status="running")["pid"] == worker.pid
    ctl("workers", "pause", "resizer")
    await_state(ctl, status="paused")
    ctl("publish", "jobs", given=b"1\n2\n3\n4\n")
    assert broker.channel().queue_declare("jobs", passive=True).method.message_count == 4

    ctl("workers", "set", "resizer", "--concurrency", 2, "--batch", 2, "--rate", 1000.5)
    ctl("workers", "resume", "resizer")
    assert [job.exit()["batch_size"] for job in (jobs.next(), jobs.next())] == ["2", "2"]
    await_state(ctl, succeeded=4, concurrency=2, rate=1000.5)
    assert ctl.rows("workers", "list")[0][:2] == ["resizer", "jobs"]
    ctl("workers", "stop", "resizer")
    assert worker.wait() == 0
    assert ctl.json("workers", "list") == []
    assert "no worker named 'resizer'" in ctl.failure("workers", "stop", "resizer")

    again = work("jobs", "--name", "resizer", *jobs.command)
    await_state(ctl, status="running", concurrency=2, batch=2)
    ctl("workers", "set", "resizer", "--reset")
    await_state(ctl, concurrency=1, batch=None)
    ctl("workers", "set", "resizer", "--until", "0s")
    assert again.wait() == 0
    work("jobs", "--name", "resizer", *jobs.command)
    assert await_state(ctl, status="running")["until"] is None


@pytest.mark.parametrize("change, state, undo", [
    (["pause", "w"], {"status": "paused"}, ["resume", "w"]),
    (["set", "w", "--rate", 0.001], {"rate": 0.001}, ["set", "w", "--rate", 0]),
    (["set", "w", "--concurrency", 2], {"concurrency": 2}, ["set", "w", "--reset"])])
def test_an_auto_delete_queue_lasts_until_its_worker_ends(broker, ctl, work, change, state, undo):
    channel = broker.channel()
    channel.queue_declare("brief", auto_delete=True)
    worker = work("brief", "--name", "w", "--print")
    wait_for_log(worker, "consuming")
    ctl("workers", *change)
    await_state(ctl, **state)
    ctl("publish", "brief", given=b"1\n2\n")
    ctl("workers", *undo)
    assert [worker.stdout.readline() for _ in range(2)] == ["1\n", "2\n"]
    stop(worker)
    assert "brief" not in [queue["name"] for queue in ctl.json("list", "queues")]


@pytest.mark.parametrize("change, state, undo", [
    (["pause", "w"], {"status": "paused"}, ["resume", "w"]),
    (["set", "w", "--rate", 0.001], {"rate": 0.001}, ["set", "w", "--rate", 0])])
def test_a_worker_that_wants_no_deliveries_keeps_its_queue_after_a_reconnect(broker, ctl, work, change, state, undo):
    broker.channel().queue_declare("brief", durable=True, auto_delete=True)
    worker = work("brief", "--name", "w", "--print")
    wait_for_log(worker, "consuming")
    ctl("workers", *change)
    await_state(ctl, **state)
    broker.restart(signal.SIGTERM)
    channel = broker.channel()
    while channel.queue_declare("brief", passive=True).method.consumer_count == 0:
        pass
    channel.basic_cancel(channel.basic_consume("brief", print))
    ctl("publish", "brief", "job")
    ctl("workers", *undo)
    assert worker.stdout.readline() == "job\n"


def test_an_auto_delete_queue_dead_letters_the_last_job_of_a_stopping_worker(broker, ctl, work, jobs):
    channel = broker.channel()
    channel.queue_declare("brief", auto_delete=True,
                          arguments={"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "parked"})
    ctl("publish", "brief", "job")
    worker = work("brief", "--name", "w", "--reject-exit-code", 3, *jobs.command)
    job = jobs.next()
    worker.send_signal(signal.SIGTERM)
    await_state(ctl, status="stopping")
    job.exit(3)
    assert worker.wait() == 0
    assert drain(channel, "parked") == [b"job"]


def test_an_auto_delete_queue_outlasts_a_failing_job(broker, ctl, work, jobs):
    broker.channel().queue_declare("brief", auto_delete=True)
    ctl("publish", "brief", given=b"poison\nsound\n")
    work("brief", *jobs.command)
    while (job := jobs.next())["input"] == "poison":
        job.exit(1)
    job.exit()
    assert jobs.next().exit()["input"] == "poison"


def test_a_named_worker_drains_a_full_virtual_host_without_running_into_its_limit_again_and_again(api, ctl, work, jobs):
    ctl("publish", "jobs", given=b"job\n" * 10)
    ctl("declare", "vhost-limit", "max-stored-bytes", 0)
    worker = work("jobs", "--name", "w", *jobs.command)
    wait_for_log(worker, "max-stored-bytes")
    for _ in range(10):
        jobs.next().exit()
    metrics = api.request("GET", "/metrics").body.decode()
    refusals = re.search(r"^leveret_limit_refusals_total.*max-stored-bytes.* (\d+)$", metrics, re.MULTILINE)
    assert 1 <= int(refusals[1]) <= 3


def test_a_named_worker_says_when_a_limit_keeps_it_from_its_settings(ctl, work, jobs):
    ctl("declare", "vhost-limit", "max-connections", 1)
    wait_for_log(work("jobs", "--name", "w", *jobs.command), "no settings or state.*connection limit")


def test_a_paused_worker_leaves_a_single_active_consumers_place_to_others(ctl, work):
    ctl("declare", "queue", "ordered", "-a", "x-single-active-consumer=true")
    wait_for_log(work("ordered", "--name", "w", "--print"), "consuming")
    ctl("workers", "pause", "w")
    await_state(ctl, status="paused")
    ctl("publish", "ordered", "job")
    assert ctl("consume", "ordered", "-n", 1) == "job\n"


def test_settings_cannot_change_what_a_worker_runs(broker, ctl, work, endpoint):
    worker = work("jobs", "--name", "w", "--print")
    await_state(ctl, status="running")
    ctl("lvc", "set", "leveret.workers.settings", "w",
        json.dumps({"command": ["false"], "http": endpoint.url, "queue": "parked", "concurrency": -1, "rate": 50}))
    assert await_state(ctl, rate=50)["concurrency"] == 1
    ctl("publish", "jobs", "job")
    assert worker.stdout.readline() == "job\n" and endpoint.requests.empty()
    (state,) = ctl.json("lvc", "list", "leveret.workers.state")
    assert state["expires_at"] > state["updated_at"]


def test_a_file_runs_several_workers(ctl, work, tmp_path):
    file = tmp_path / "workers.conf"
    file.write_bytes(b"\xef\xbb\xbfConcurrency = 2\r\n\r\n[ parked ]  # Its queue too.\r\n print = true\r\n"
                     b"[shouter]\r\nqueue = jobs\r\nconcurrency = 3\r\ncommand = sh -c 'echo \"$0!\"' {}\r\n")
    worker = work("--config", file)
    for name in "parked", "jobs":
        ctl("publish", name, f"to {name}")
    assert sorted(worker.stdout.readline() for _ in range(2)) == ["to jobs!\n", "to parked\n"]
    await_state(ctl, name="parked", concurrency=2)
    await_state(ctl, name="shouter", concurrency=3)
    worker.send_signal(signal.SIGTERM)
    assert worker.wait() == 0 and worker.stdout.read() == ""


def test_a_command_in_a_file_is_split_as_a_shell_would(ctl, work, tmp_path):
    line = r""" "printf" '[%s]\n' --title="two words" '\d+' "a\"b\c" it\'s "" $HOME a#b {}  # Done. """
    (tmp_path / "workers.conf").write_text(f"[jobs]\ncommand = {line}")
    ctl("publish", "jobs", "body")
    worker = work("--config", tmp_path / "workers.conf")
    expected = ["--title=two words", r"\d+", r'a"b\c', "it's", "", "$HOME", "a#b", "body"]
    assert [worker.stdout.readline()[1:-2] for _ in expected] == expected


@pytest.mark.parametrize("text, cause", [
    ("", "has no worker"), ("[a]\nprint = true\nspeed = 1", ":3: unknown setting 'speed'"),
    ("[a]\n\nrate = fast", ":3: --rate: 'fast'"), ("[a]\nrate = 1", ":1: give one of"),
    ("[a]\ncommand = echo 'open", ":2: command: a quote"), ("[a]\nprint = true\n[a]", ":3: there is already"),
    ("[a]\nprint = true\nprint = true", ":3: 'print' is set twice"), ("[a\n", ":1: expected '[name]'")])
def test_a_mistake_in_the_file_is_named_by_its_line(ctl, tmp_path, text, cause):
    (tmp_path / "workers.conf").write_text(text)
    assert cause in ctl.failure("work", "--config", tmp_path / "workers.conf")
