"""Alarms, failing and slow disks, running out of descriptors, and giving space back."""
import contextlib
import itertools
import os
import resource
import shutil
import socket

import amqp
import pika
import pytest

from broker_process import FREE_PORTS, drain, persistent
from waiting import wait_until


class WatchedPublisher:
    """Publishes in confirm mode without waiting, and notes what the broker says."""

    def __init__(self, broker):
        self.said = []
        self.connection = broker.connect_with_py_amqp(on_blocked=lambda reason: self.said.append("blocked"),
                                                      on_unblocked=lambda: self.said.append("unblocked"))
        self.channel = self.connection.channel()
        self.channel.confirm_select()
        self.channel.events["basic_ack"].add(lambda tag, multiple: self.said.append(tag))

    def publish(self, body, exchange="", key="q"):
        self.channel.basic_publish(amqp.Message(body, delivery_mode=2), exchange, key)

    def wait_for(self, *things):
        while not set(things) & set(self.said):
            self.connection.drain_events()


def queue_with(broker, bodies):
    channel = broker.channel()
    channel.queue_declare("q", durable=True)
    for body in bodies:
        channel.basic_publish("", "q", body, persistent())
    return channel


def test_under_the_disk_free_limit_publishers_are_blocked_and_consumers_drain(broker, start_broker, tmp_path):
    queue_with(broker, [b"before"])
    broker.stop()
    more_than_there_is = shutil.disk_usage(tmp_path).total
    broker = start_broker("--data-dir", tmp_path / "data", "--disk-free-limit", more_than_there_is, *FREE_PORTS)
    publisher = WatchedPublisher(broker)
    publisher.publish(b"held")
    publisher.wait_for("blocked")
    assert drain(broker.channel(), "q") == [b"before"]
    wait_until(lambda: "disk alarm blocks publishers" in "".join(broker.log), "the alarm is logged")


def test_at_the_memory_limit_publishers_are_blocked_until_memory_is_freed(program, start_broker, tmp_path):
    if any(mark in program.read_bytes() for mark in (b"__asan_init", b"__tsan_init")):
        pytest.skip("a sanitizer keeps freed memory")
    broker = start_broker("--memory-limit", "48MiB", *FREE_PORTS, cwd=tmp_path)
    channel = broker.channel()
    channel.exchange_declare("keys", "x-lvc")
    publisher = WatchedPublisher(broker)
    for count in itertools.count(1):
        # Keys stay in memory, and each BCC key is one.
        headers = {"BCC": [f"{count}-{index}".ljust(200) for index in range(500)]}
        publisher.channel.basic_publish(amqp.Message(b"", application_headers=headers), "keys")
        publisher.wait_for(count, "blocked")
        if "blocked" in publisher.said:
            break
    channel.exchange_delete("keys")
    channel.exchange_declare("keys", "fanout")
    publisher.wait_for("unblocked")


@pytest.mark.parametrize("fault, cause", [("fail-writes", "No space left"), ("fail-syncs", "Input/output error")])
def test_a_failing_disk_confirms_nothing_and_the_broker_resumes_by_itself(faulty_broker, fault, cause):
    backlog = [b"%d" % number * 500 for number in range(200)]
    channel = queue_with(faulty_broker, backlog)
    publisher = WatchedPublisher(faulty_broker)
    faulty_broker.tell_disk(fault)
    publisher.publish(b"first")
    faulty_broker.wait_for_log(f"{cause}.*publishers are blocked")
    publisher.publish(b"second")
    publisher.wait_for("blocked")
    assert [channel.basic_get("q", auto_ack=True)[2] for _ in backlog] == backlog
    assert publisher.said == ["blocked"]

    faulty_broker.tell_disk("heal")
    publisher.wait_for(2)
    assert "unblocked" in publisher.said
    faulty_broker.cut_power()
    faulty_broker.start()
    assert drain(faulty_broker.channel(), "q") == [b"first", b"second"]


def test_out_of_descriptors_new_clients_are_told_and_storage_goes_on(start_broker, tmp_path):
    broker = start_broker(*FREE_PORTS, cwd=tmp_path,
                          preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)))
    channel = queue_with(broker, [])
    connections = []
    with pytest.raises(pika.exceptions.AMQPConnectionError, match="connection limit reached.*64 file descriptors"):
        while True:
            connections.append(broker.connect())
    sockets = [socket.create_connection(("127.0.0.1", broker.port)) for _ in range(50)]
    assert sockets[-1].recv(1) == b""

    # Enough to need new files.
    bodies = [os.urandom(1 << 20) for _ in range(40)]
    for body in bodies:
        channel.basic_publish("", "q", body, persistent())
    assert drain(channel, "q") == bodies
    for connection in connections:
        connection.close()
    assert broker.channel().is_open


def test_disk_space_comes_back_though_one_old_message_stays(broker, tmp_path):
    def megabytes():
        """The broker may delete a file after it is listed, which spoils that count."""
        while True:
            with contextlib.suppress(FileNotFoundError):
                return sum(file.stat().st_blocks for file in (tmp_path / "data/db").iterdir()) / 2048

    channel = queue_with(broker, [bytes(50_000)] * 1000)
    assert megabytes() > 40
    channel.basic_get("q")
    channel.queue_purge("q")
    wait_until(lambda: megabytes() < 2, "the space has come back")
    channel.close()
    assert drain(broker.channel(), "q") == [bytes(50_000)]
