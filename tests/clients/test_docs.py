"""The programs in the docs run, and print what the docs say."""
import re
import subprocess
import sys

import pika

from broker_process import ROOT

DEFAULT_URI = "amqp://guest:guest@127.0.0.1:5672"


def blocks(page, kind, broker):
    found = re.findall(rf"^```{kind}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)
    assert found
    return "".join(found).replace(DEFAULT_URI, broker.uri)


def lines(text):
    return [line.rstrip() for line in text.splitlines()]


def test_the_tour_of_last_values(broker):
    page = "docs/last-values.md"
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
