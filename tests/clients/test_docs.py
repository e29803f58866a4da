"""The programs in the docs run, and print what the docs say."""
import contextlib
import os
import re
import signal
import subprocess
import sys

import pika
import pytest

from broker_process import FREE_PORTS, ROOT, clean_environment, drain, persistent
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


def test_moving_from_another_broker(broker, start_broker, shell, tmp_path):
    """A second Leveret stands in for RabbitMQ."""
    page = "docs/how-to/move-from-rabbitmq.md"
    old = start_broker("--data-dir", tmp_path / "old", *FREE_PORTS,
                       "--default-user", "admin", "--default-password", "secret")
    source = old.connect(credentials=pika.PlainCredentials("admin", "secret")).channel()
    source.confirm_delivery()
    for queue in "parked", "audit":
        source.queue_declare(queue, durable=True)
    source.basic_publish("", "parked", "first", persistent(user_id="admin", headers={"CC": ["audit"], "job": 7}))
    source.basic_publish("", "parked", "second", persistent())

    (tmp_path / "move.py").write_text(blocks(page, "python move.py", broker))
    steps = "addresses", "definitions", "drain", "move", "check"
    script = "".join(blocks(page, f"sh {step}", broker) for step in steps)
    for documented, actual in (15672, old.http_port), (5672, old.port):
        script = script.replace(f"rabbit.example.com:{documented}", f"127.0.0.1:{actual}")
    assert "moved 2" in lines(shell(script.replace("/usr/bin/python3", sys.executable)))

    target = broker.connect(credentials=pika.PlainCredentials("admin", "secret")).channel()
    _, properties, body = target.basic_get("parked", auto_ack=True)
    assert (body, properties.delivery_mode, properties.headers) == (b"first", 2, {"job": 7})
    assert drain(target, "parked") == [b"second"]
    assert drain(target, "audit") == []
    assert drain(source, "parked") == []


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
