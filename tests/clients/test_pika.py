import datetime
import decimal
import random
import re
import subprocess
import sys
import threading

import pika
import pytest

from broker_process import ROOT, drain, persistent


def test_every_property_passes_through(broker):
    channel = broker.channel()
    channel.queue_declare("q")
    headers = {"text": "é", "bytes": b"\xff", "big": 2**40, "flag": True, "none": None, "list": [1, {"a": "b"}],
               "decimal": decimal.Decimal("1.25"), "time": datetime.datetime(2026, 1, 1)}
    sent = pika.BasicProperties("text/plain", "gzip", headers, 2, 7, "correlation", "reply", "60000", "id", 1234,
                                "type", "guest", "app", "cluster")
    channel.basic_publish("", "q", b"", sent)
    assert vars(channel.basic_get("q")[1]) == vars(sent)


def test_a_large_body_crosses_frame_sizes(broker):
    body = random.Random(1).randbytes(5_000_000)
    channel = broker.channel()
    channel.queue_declare("q", durable=True)
    channel.basic_publish("", "q", body, persistent())
    assert drain(broker.connect(frame_max=4096).channel(), "q") == [body]


def test_an_unroutable_mandatory_message_is_returned(broker):
    with pytest.raises(pika.exceptions.UnroutableError):
        broker.channel().basic_publish("amq.direct", "nobody", b"m", mandatory=True)


def test_a_wrong_password_is_refused(broker):
    with pytest.raises(pika.exceptions.ProbableAuthenticationError, match="403"):
        broker.connect(credentials=pika.PlainCredentials("guest", "wrong"))


def test_late_subscribers_see_a_busy_key_rise_by_one(broker):
    channel = broker.channel()
    channel.exchange_declare("lvc", "x-lvc", durable=True)
    channel.basic_publish("lvc", "k", b"0")
    done = threading.Event()

    def publish():
        publisher, number = broker.channel(confirms=False), 0
        while not done.is_set():
            number += 1
            publisher.basic_publish("lvc", "k", str(number))

    publishing = threading.Thread(target=publish)
    publishing.start()
    try:
        for _ in range(20):
            name = channel.queue_declare("", auto_delete=True).method.queue
            channel.queue_bind(name, "lvc", "k")
            deliveries = channel.consume(name, auto_ack=True)
            seen = [int(next(deliveries)[2]) for _ in range(20)]
            channel.cancel()
            assert seen == list(range(seen[0], seen[0] + 20))
    finally:
        done.set()
        publishing.join()


def test_the_readme_example_prints_a_last_value(broker):
    example = re.search(r"<<'EOF'\n(.*?)\nEOF", (ROOT / "README.md").read_text(), re.DOTALL).group(1)
    output = subprocess.check_output([sys.executable, "-c", example.replace("5672", str(broker.port))], text=True)
    assert output == "b'1.09' {'x-lvc-replay': True}\n"
