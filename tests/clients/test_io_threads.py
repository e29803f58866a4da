"""What differs with --io-threads. `pytest --io-threads 2` runs every other test with them too."""
import pathlib
import signal
import socket
import subprocess
import threading

import pika
import pytest

from broker_process import FREE_PORTS, ROOT, clean_environment, drain, persistent
from frame_client import FrameClient
from http_api import Api
from waiting import wait_until


@pytest.fixture
def broker(start_broker, tmp_path):
    return start_broker("--data-dir", tmp_path / "data", "--io-threads", 2, *FREE_PORTS)


def io_threads_of(broker):
    names = pathlib.Path(f"/proc/{broker.process.pid}/task").glob("*/comm")
    return sum(name.read_text() == "leveret-io\n" for name in names)


def test_there_are_as_many_as_asked_for(broker, start_broker, tmp_path):
    wait_until(lambda: io_threads_of(broker) == 2, "both threads are named")
    assert Api(broker).get("nodes")[0]["io_threads"] == 2
    plain = start_broker("--data-dir", tmp_path / "plain", *FREE_PORTS, variables={"LEVERET_IO_THREADS": "0"})
    assert io_threads_of(plain) == Api(plain).get("nodes")[0]["io_threads"] == 0


@pytest.mark.parametrize("count", ["-1", "65", "two"])
def test_a_bad_count_is_named(program, count):
    run = subprocess.run([program, f"--io-threads={count}"], capture_output=True, text=True, env=clean_environment())
    assert run.returncode != 0 and f"'{count}' is not a number of threads from 0 to 64" in run.stderr


@pytest.mark.parametrize("load", ["pipe", "fanout", "lvc-subscribers", "durable", "pipe --size 1048576 --in-flight 12"])
def test_nothing_is_lost_or_reordered_under_load(broker, load):
    generator = ROOT / "build/bin/leveret-perf"
    run = subprocess.run([generator, *load.split(), "--uri", broker.uri, "--seconds", "0.2"], capture_output=True,
                         text=True)
    assert run.returncode == 0, run.stderr


def test_a_consumer_that_does_not_read_leaves_messages_in_the_queue_and_then_gets_them_all(broker):
    publisher, consumer = broker.channel(), broker.channel()
    publisher.queue_declare("q")
    received = []
    consumer.basic_consume("q", lambda *delivery: received.append(delivery[3]), auto_ack=True)
    bodies = [bytes([number]) * 200_000 for number in range(200)]
    for body in bodies:
        publisher.basic_publish("", "q", body)
    assert publisher.queue_declare("q", passive=True).method.message_count > 100
    while len(received) < len(bodies):
        consumer.connection.process_data_events(1)
    assert received == bodies


def test_a_slow_reader_is_given_more_before_all_that_waits_for_it_has_gone(broker):
    """Being given more is the only sign of life from a client that is blocked by its own unread replies.

    The kernel decides how much a socket takes at once, so the test asks only for a step that is not a whole window.
    """
    window, size = 512 * 1024, 30_000_000
    publisher = broker.channel()
    publisher.queue_declare("q")
    publisher.basic_publish("", "q", bytes(size))
    with socket.socket() as stream:
        stream.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 1400)
        stream.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 16384)
        stream.connect(("127.0.0.1", broker.port))
        client = FrameClient(stream)
        client.log_in("PLAIN", "\0guest\0guest")
        client.ask(pika.spec.Channel.Open(), 1)
        client.ask(pika.spec.Basic.Get(queue="q", no_ack=True), 1)
        api = Api(broker)

        def sent():
            return max(connection["send_oct"] for connection in api.get("connections"))

        first = latest = sent()
        while latest < size and (latest - first) % window == 0:
            stream.recv(65536, socket.MSG_WAITALL)
            latest = sent()
    assert latest < size


def test_a_client_that_ends_its_input_at_once_still_gets_the_last_answer(broker):
    with socket.create_connection(("127.0.0.1", broker.port)) as client:
        client.sendall(b"NOT AMQP")
        client.shutdown(socket.SHUT_WR)
        assert client.makefile("rb").read() == b"AMQP\0\0\x09\x01"


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_every_confirmed_message_survives_a_stop_under_load(broker, how):
    channel = broker.channel()
    channel.queue_declare("q", durable=True)
    confirmed = []

    def publish():
        with pytest.raises(pika.exceptions.AMQPError):
            while True:
                body = b"%d" % len(confirmed)
                channel.basic_publish("", "q", body, persistent())
                confirmed.append(body)

    publisher = threading.Thread(target=publish)
    publisher.start()
    wait_until(lambda: len(confirmed) > 50, "some are confirmed")
    broker.restart(how)
    publisher.join()
    assert drain(broker.channel(), "q")[:len(confirmed)] == confirmed
