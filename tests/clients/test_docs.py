"""The programs in the docs run, and print what the docs say."""
import os
import re
import subprocess
import sys

import pika
import pytest

from broker_process import ROOT, clean_environment
from leveretctl_process import Leveretctl

DEFAULT_URI = "amqp://guest:guest@127.0.0.1:5672"


def blocks(page, kind, broker):
    found = re.findall(rf"^```{kind}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)
    assert found
    return "".join(found).replace(DEFAULT_URI, broker.uri)


def lines(text):
    return [line.rstrip() for line in text.splitlines()]


@pytest.mark.parametrize("page", ["docs/last-values.md", "docs/retries.md"])
def test_a_page_that_is_one_program(broker, page):
    printed = subprocess.check_output([sys.executable, "-c", blocks(page, "python", broker)], text=True)
    assert lines(printed) == lines(blocks(page, "text", broker))


def test_the_price_board_follows_the_cache(broker):
    channel = broker.channel()
    channel.exchange_declare("prices", "x-lvc", durable=True, arguments={"x-lvc-match": "topic"})
    for key, price in ("eq.BOLT.bid", "7"), ("eq.ACME.bid", "10"), ("eq.ACME.ask", "11"):
        channel.basic_publish("prices", key, price)
    program = blocks("docs/last-values.md", "python board.py", broker)
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE, text=True) as board:
        try:
            assert board.stdout.readline() == "ACME 10  BOLT 7\n"
            channel.basic_publish("prices", "eq.ACME.bid", "12")
            assert board.stdout.readline() == "ACME 12  BOLT 7\n"
            channel.basic_publish("prices", "eq.BOLT.bid", "", pika.BasicProperties(headers={"x-lvc-op": "delete"}))
            assert board.stdout.readline() == "ACME 12\n"
        finally:
            board.kill()


def test_the_worker_example(broker, program):
    page = "docs/workers.md"
    environment = clean_environment({"LEVERET_URI": broker.uri, "PATH": f"{program.parent}:{os.environ['PATH']}"})
    # The end time is only how the example stops.
    script = blocks(page, "sh", broker).replace("--until 2s", "--name example").replace("sh {}\n", "sh {} &\n")
    script += "leveretctl workers stop example; wait $!"
    printed = subprocess.check_output(["sh", "-ec", script], env=environment)
    assert lines(printed.decode()) == lines(blocks(page, "text", broker))


def test_the_example_of_several_workers(broker, program, tmp_path):
    (tmp_path / "workers.conf").write_text("until = 0s\n" + blocks("docs/workers.md", "ini", broker))
    result = Leveretctl(program, broker.uri).run("work", "--config", tmp_path / "workers.conf")
    assert sorted(re.findall(r"(\w+): stopped", result.stderr.decode())) == ["hooks", "thumbnails"]
