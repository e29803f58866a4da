"""The programs in the docs run, and print what the docs say."""
import contextlib
import os
import re
import signal
import subprocess
import sys

import pika
import pytest

from broker_process import FREE_PORTS, ROOT, clean_environment, drain, last_value, persistent
from http_api import EVERYTHING, Api
from leveretctl_process import Leveretctl

DEFAULT_URI = "amqp://guest:guest@127.0.0.1:5672"


def blocks(page, kind, broker):
    found = re.findall(rf"^```{kind}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)
    assert found
    return "".join(found).replace(DEFAULT_URI, broker.uri)


def lines(text):
    return [line.rstrip() for line in text.splitlines()]


@pytest.fixture
def shell(broker, program, tmp_path):
    """Runs a script in the test's folder, with leveretctl pointed at the broker, and returns what it prints."""
    def run(script):
        environment = clean_environment({"LEVERET_URI": broker.uri, "PATH": f"{program.parent}:{os.environ['PATH']}"})
        return subprocess.check_output(["sh", "-ec", script], env=environment, cwd=tmp_path, text=True)

    return run


@contextlib.contextmanager
def running(source):
    with subprocess.Popen([sys.executable, "-c", source], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def read_lines(process, count):
    return [process.stdout.readline().rstrip() for _ in range(count)]


@pytest.mark.parametrize("page", ["docs/history.md", "docs/last-values.md", "docs/retries.md", "docs/streams.md"])
def test_a_page_that_is_one_program(broker, page):
    printed = subprocess.check_output([sys.executable, "-c", blocks(page, "python", broker)], text=True)
    assert lines(printed) == lines(blocks(page, "text", broker))


def test_the_price_board_follows_the_cache(broker, shell):
    page = "docs/how-to/price-board.md"
    shell(blocks(page, "sh publish", broker))
    first, *later = lines(blocks(page, "text", broker))
    with running(blocks(page, "python board.py", broker)) as board:
        assert read_lines(board, 1) == [first]
        shell(blocks(page, "sh change", broker))
        assert read_lines(board, len(later)) == later


def test_the_job_queue_retries_parks_and_starts_again(broker, shell):
    page = "docs/how-to/job-queue.md"
    shell(blocks(page, "sh submit", broker))
    expected = lines(blocks(page, "text worker", broker))
    with running(blocks(page, "python worker.py", broker)) as worker:
        assert read_lines(worker, len(expected)) == expected
        channel = broker.channel()
        while channel.queue_declare("parked", passive=True).method.message_count == 0:
            pass
        assert "bob-at-example.com" in shell(blocks(page, "sh inspect", broker))
        assert read_lines(worker, 1) == expected[:1]


@pytest.mark.timeout(120)
def test_moving_from_rabbitmq(broker, rabbitmq, shell):
    page = "docs/how-to/move-from-rabbitmq.md"
    Api(rabbitmq).put("users", "admin", password="secret", tags="administrator")
    Api(rabbitmq).put("permissions", "/", "admin", **EVERYTHING)
    old = rabbitmq.channel()
    old.queue_declare("jobs", durable=True, arguments={"x-queue-type": "quorum"})
    old.queue_declare("parked", durable=True)
    old.queue_bind("jobs", "amq.topic", "photo.*")
    for body in "first", "second":
        old.basic_publish("amq.topic", "photo.new", body, persistent(user_id="guest"))
    old.basic_publish("", "parked", "broken", persistent())

    def run(*steps):
        script = "".join(blocks(page, f"sh {step}", broker) for step in ("addresses", *steps))
        return shell(script.replace("rabbit.example.com:15672", f"127.0.0.1:{rabbitmq.http_port}"))

    assert lines(run("check")) == lines(blocks(page, "text check", broker))
    assert Api(broker).get("queues") == []
    run("keys")
    assert lines(run("migrate"))[-3:] == lines(blocks(page, "text migrate", broker))
    assert "parked" in run("look")

    new = broker.connect(credentials=pika.PlainCredentials("admin", "secret")).channel()
    delivery, properties, body = new.basic_get("jobs", auto_ack=True)
    assert (delivery.routing_key, properties.user_id, body) == ("photo.new", "guest", b"first")
    assert (drain(new, "jobs"), drain(new, "parked"), drain(old, "parked")) == ([b"second"], [b"broken"], [])


def test_the_examples_of_moving_messages(broker, start_broker, shell, tmp_path):
    far = start_broker("--data-dir", tmp_path / "far", *FREE_PORTS)
    for site in broker, far:
        site.channel().queue_declare("jobs", durable=True)
        site.channel().exchange_declare("prices", "x-lvc", arguments={"x-lvc-match": "topic", "x-lvc-revisions": True})
    broker.channel().basic_publish("", "jobs", "resize photo")
    broker.channel().basic_publish("prices", "fx.EUR", "1.09")
    script = "".join(blocks("docs/moving.md", f"sh {step}", broker) for step in ("dump", "shovel", "cache"))
    shell(script.replace("amqp://ann:secret@far.example.com", far.uri))
    assert drain(far.channel(), "jobs") == [b"resize photo"] * 2
    assert last_value(far.channel(), "prices", "fx.EUR") == b"1.09"


def test_upgrading_and_going_back(broker, program, shell, tmp_path):
    """A restart stands in for installing the package."""
    def run(step):
        script = blocks("docs/how-to/upgrade.md", f"sh {step}", broker).replace("sudo ", "")
        for documented, actual in (("build/bin/leveret", program), ("/etc/leveret", tmp_path),
                                   ("/var/lib/leveret", tmp_path / "data")):
            script = script.replace(documented, str(actual))
        return shell(script)

    (tmp_path / "leveret.conf").write_text(f"data-dir = {tmp_path / 'data'}\n")
    channel = broker.channel()
    channel.queue_declare("jobs", durable=True)
    channel.basic_publish("", "jobs", "before", persistent())
    run("check")
    run("backup")
    broker.restart(signal.SIGTERM)
    assert "jobs" in run("status")

    channel = broker.channel()
    assert drain(channel, "jobs") == [b"before"]
    channel.basic_publish("", "jobs", "after", persistent())
    assert broker.stop() == 0
    run("restore")
    broker.start()
    assert drain(broker.channel(), "jobs") == [b"before"]


def test_the_worker_example(broker, shell):
    page = "docs/workers.md"
    # The end time is only how the example stops.
    script = blocks(page, "sh", broker).replace("--until 2s", "--name example").replace("sh {}\n", "sh {} &\n")
    script += "leveretctl workers stop example; wait $!"
    assert lines(shell(script)) == lines(blocks(page, "text", broker))


def test_the_example_of_several_workers(broker, program, tmp_path):
    (tmp_path / "workers.conf").write_text("until = 0s\n" + blocks("docs/workers.md", "ini", broker))
    result = Leveretctl(program, broker.uri).run("work", "--config", tmp_path / "workers.conf")
    assert sorted(re.findall(r"(\w+): stopped", result.stderr.decode())) == ["hooks", "thumbnails"]
