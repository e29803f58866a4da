"""Clients that work through a cluster's faults, remember what it promised them, and then hold it to that.

Each workload has declare(connection), check(connection), and `tasks`. A task is given a Client, and runs until that is
stopped or its connection fails. Every task runs on every node at once.
"""
import collections
import contextlib
import http.client
import itertools
import threading
import time

import amqp

import crash_workloads
from crash_workloads import Publisher, declare_queue, mostly_failing, number_in, peek_all, require
from http_api import path

CONNECTION_ERRORS = (OSError, amqp.exceptions.ConnectionError, http.client.HTTPException)


@contextlib.contextmanager
def connected(node):
    connection = amqp.Connection(f"127.0.0.1:{node.port}", connect_timeout=30)
    try:
        connection.connect()
        yield connection
        connection.close()
    finally:
        connection.collect()


class Client(threading.Thread):
    """Runs a task on one node, and reconnects to that node alone, so that a deposed leader keeps its clients."""

    def __init__(self, task, node, random):
        super().__init__(name=f"{task.__qualname__} on {node.name}", daemon=True)
        self.task, self.node, self.random = task, node, random
        self.answers, self.is_stopped, self.failure = 0, False, None

    def run(self):
        while not self.is_stopped:
            try:
                self.task(self)
            except CONNECTION_ERRORS:
                time.sleep(0.03)
            except Exception as failure:
                self.failure = failure
                return

    def rest(self, seconds):
        """Leaves the cores to the brokers."""
        time.sleep(self.random.uniform(0, seconds))


class SharedLedger(crash_workloads.Ledger):
    """A Ledger for several threads."""

    def __init__(self):
        super().__init__()
        self._numbers = itertools.count(1)

    def next_number(self):
        number = next(self._numbers)
        self.possible.add(number)
        return number

    def publisher(self, connection, client):
        def confirmed(number):
            self.confirmed.add(number)
            client.answers += 1

        publisher = Publisher(connection, confirmed)
        publisher.channel.events["basic_nack"].add(lambda *_: require(False, "a plain publish is never refused"))
        return publisher


class Orders:
    """Confirmed publishing to one queue."""
    KEPT = 200  # A check leaves this many, so that later faults meet old messages too.

    def __init__(self):
        self.ledger, self.tasks, self.sent_by_connection = SharedLedger(), [self.publish], []

    def declare(self, connection):
        declare_queue(connection.channel(), "orders")

    def publish(self, client):
        with connected(client.node) as connection:
            publisher, sent = self.ledger.publisher(connection, client), set()
            self.sent_by_connection.append(sent)
            while not client.is_stopped:
                window = client.random.randint(1, 20)
                for _ in range(client.random.randint(1, 8)):
                    sent.add(number := self.ledger.next_number())
                    publisher.publish("", "orders", number, window)
                client.rest(0.02)

    def check(self, connection):
        found = peek_all(connection, "orders")
        self.ledger.check(found, "orders")
        for sent in self.sent_by_connection:
            arrived = [number for number in found if number in sent]
            require(arrived == sorted(arrived), "each connection's orders are in order")
        self.sent_by_connection.clear()
        self._consume(connection, found[:-self.KEPT])

    def _consume(self, connection, numbers):
        if not numbers:
            return
        self.ledger.acknowledged.update(numbers)
        with connection.channel() as channel:
            received = []
            channel.tx_select()
            channel.basic_consume("orders", callback=received.append)
            while len(received) < len(numbers):
                connection.drain_events()
            require(list(map(number_in, received[:len(numbers)])) == numbers, "orders keep their places")
            channel.basic_ack(received[len(numbers) - 1].delivery_tag, multiple=True)
            channel.tx_commit()
        # A committed acknowledgement is a promise too: these must never come back.
        self.ledger.possible.difference_update(numbers)


class Retries(crash_workloads.Retries):
    """Jobs that go round from `work`, by rejection, to `wait` and, by TTL, back."""

    def __init__(self):
        self.ledger, self.tasks = SharedLedger(), [self.circulate]

    def declare(self, connection):
        super().declare(connection.channel())

    def circulate(self, client):
        ledger = self.ledger
        with connected(client.node) as connection:
            publisher, channel = ledger.publisher(connection, client), connection.channel()
            channel.basic_qos(0, 10, False)
            attempt = mostly_failing(channel, ledger, client.random, success_rate=0.1, requeue=False)
            channel.basic_consume("work", callback=attempt)
            while not client.is_stopped:
                if len(ledger.confirmed) - len(ledger.acknowledged) < 60 or client.random.random() < 0.05:
                    publisher.publish("", "work", ledger.next_number(), window=2)
                with contextlib.suppress(TimeoutError):
                    connection.drain_events(timeout=0.02)
                client.rest(0.004)


# The writer makes each attempt's body unique, so that two leaders who write the same number are told apart.
Value = collections.namedtuple("Value", "number writer")


class CounterHistory:
    """What a linearizable counter may do. `floor` is the highest number that it has vouched for, by a confirm or a read
    through the API. A delivery vouches for nothing, since it may come before the commit."""

    def __init__(self):
        self.floor, self.by_revision, self.by_number = 0, {}, {}
        self._lock = threading.Lock()

    def saw(self, revision, value):
        first = self.by_revision.setdefault(revision, value)
        require(first == value, f"revision {revision} has one value, not {first} and {value}")

    def read(self, value, floor_before):
        require(value.number >= floor_before, f"the counter never steps back, as from {floor_before} to {value}")
        with self._lock:
            first = self.by_number.setdefault(value.number, value)
            self.floor = max(self.floor, value.number)
        require(first == value, f"no two increments take the same number, as {first} and {value} did")

    def incremented(self, value, floor_before):
        self.read(value, floor_before + 1)


def value_in(body):
    return Value(*map(int, body.split()))


class Counter:
    """Contenders that increment one key by compare-and-set, and readers that watch it through the API."""

    def __init__(self):
        self.history, self.tasks, self._writers = CounterHistory(), [self.contend, self.read], itertools.count(1)

    def declare(self, connection):
        channel = connection.channel()
        channel.exchange_declare("counter", "x-lvc", durable=True, auto_delete=False,
                                 arguments={"x-lvc-revisions": True})
        channel.confirm_select()
        channel.basic_publish_confirm(amqp.Message(b"0 0"), "counter", "n")

    def _subscribe(self, connection):
        """A list that gains each revision and value, and starts with the present ones."""
        channel, updates = connection.channel(), []

        def receive(message):
            revision, value = message.headers["x-lvc-revision"], value_in(message.body)
            self.history.saw(revision, value)
            if updates:
                require(revision > updates[-1][0] and value.number == updates[-1][1].number + 1,
                        f"each update follows from the last, unlike {revision, value} after {updates[-1]}")
            updates.append((revision, value))

        name = channel.queue_declare(exclusive=True).queue
        channel.queue_bind(name, "counter", "n")
        first = channel.basic_get(name, no_ack=True)
        require(first is not None, "the counter has a value")
        receive(first)
        channel.basic_consume(name, callback=receive, no_ack=True)
        return updates

    def contend(self, client):
        with connected(client.node) as connection:
            updates, channel, outcomes = self._subscribe(connection), connection.channel(), []
            channel.confirm_select()
            channel.events["basic_ack"].add(lambda *_: outcomes.append(True))
            channel.events["basic_nack"].add(lambda *_: outcomes.append(False))
            while not client.is_stopped:
                floor, (revision, seen) = self.history.floor, updates[-1]
                value = Value(seen.number + 1, next(self._writers))
                channel.basic_publish(amqp.Message(b"%d %d" % value,
                                                   application_headers={"x-lvc-if-revision": revision}), "counter", "n")
                while not outcomes:
                    connection.drain_events()
                if outcomes.pop():
                    self.history.incremented(value, floor)
                    client.answers += 1
                    client.rest(0.03)
                else:
                    # Hangs if the refusal was false, since no later update is then on its way.
                    while updates[-1][0] == revision:
                        connection.drain_events()

    def read(self, client):
        floor = self.history.floor
        reply = client.node.api.request("GET", path("exchanges", "/", "counter", "values", "n"))
        require(reply.status in (200, 503), f"the counter can be read, but the answer was {reply.status} {reply.body}")
        if reply.status == 200:
            value = value_in(reply.json["payload"])
            self.history.saw(reply.json["revision"], value)
            self.history.read(value, floor)
            client.answers += 1
        client.rest(0.06)

    def check(self, connection):
        self.history.read(self._subscribe(connection)[0][1], self.history.floor)
