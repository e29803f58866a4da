"""Clients that work until the broker dies, remember what it promised them, and then hold it to that.

Each has declare(channel), work(connection, random), which runs until the connection fails, and check(connection).
"""
import collections

import amqp


class BrokenPromise(AssertionError):
    pass


def require(holds, promise):
    if not holds:
        raise BrokenPromise(promise)


def body_of(number):
    return b"%d " % number + bytes([number % 256]) * (9000 if number % 50 == 0 else number * 7 % 400)


def number_in(message):
    number = int(message.body.split()[0])
    require(message.body == body_of(number), f"message {number} is whole")
    return number


def declare_queue(channel, name, **arguments):
    channel.queue_declare(name, durable=True, auto_delete=False, arguments=arguments)


def count_in(channel, name):
    return channel.queue_declare(name, passive=True).message_count


def peek_all(connection, name):
    """The numbers in a queue, which is left as it was."""
    numbers = []
    with connection.channel() as channel:
        count = count_in(channel, name)
        channel.basic_consume(name, callback=lambda message: numbers.append(number_in(message)))
        while len(numbers) < count:
            connection.drain_events()
    return numbers


class Publisher:
    """Publishes numbered messages, with several awaiting their confirms."""

    def __init__(self, connection, on_confirm):
        self.connection, self.channel = connection, connection.channel()
        self.on_confirm = on_confirm
        self.unconfirmed = collections.deque()
        self.confirmed_count = 0
        self.channel.confirm_select()
        self.channel.events["basic_ack"].add(self._confirmed)

    def _confirmed(self, tag, multiple):
        assert multiple or tag == self.confirmed_count + 1
        while self.confirmed_count < tag:
            self.confirmed_count += 1
            self.on_confirm(self.unconfirmed.popleft())

    def publish(self, exchange, key, number, window, **headers):
        self.unconfirmed.append(number)
        message = amqp.Message(body_of(number), delivery_mode=2, application_headers=headers or None)
        self.channel.basic_publish(message, exchange, key)
        while len(self.unconfirmed) >= window:
            self.connection.drain_events()


class Ledger:
    """The numbers that must be in the broker, and those that may be."""

    def __init__(self):
        self.last, self.possible, self.confirmed, self.acknowledged = 0, set(), set(), set()

    def next_number(self):
        self.last += 1
        self.possible.add(self.last)
        return self.last

    def check(self, found, place):
        missing = self.confirmed - self.acknowledged - set(found)
        require(not missing, f"confirmed messages are still in {place}, but these are not: {sorted(missing)[:10]}")
        require(len(found) == len(set(found)), f"no message is in {place} twice")
        require(set(found) <= self.possible, f"nothing that was gone from {place} has come back")
        self.possible, self.confirmed, self.acknowledged = set(found), set(found), set()


def mostly_failing(channel, ledger, random, success_rate, requeue):
    """A consumer's callback, which acknowledges a few messages and rejects the rest."""
    def attempt(message):
        if random.random() < success_rate:
            ledger.acknowledged.add(number_in(message))
            channel.basic_ack(message.delivery_tag)
        else:
            channel.basic_reject(message.delivery_tag, requeue=requeue)
    return attempt


class Orders:
    """One queue, with a consumer that acknowledges out of order and leaves some messages outstanding."""

    def __init__(self):
        self.ledger = Ledger()

    def declare(self, channel):
        declare_queue(channel, "orders")

    def work(self, connection, random):
        ledger, held = self.ledger, []
        publisher = Publisher(connection, ledger.confirmed.add)
        channel = connection.channel()
        channel.basic_qos(0, 60, False)
        channel.basic_consume("orders", callback=held.append)
        while True:
            publisher.publish("", "orders", ledger.next_number(), window=random.randint(1, 40))
            backlog = len(ledger.possible) - len(ledger.acknowledged)
            while held and random.random() < (0.3 if backlog < 500 else 0.9):
                message = held.pop(random.randrange(len(held)))
                ledger.acknowledged.add(number_in(message))
                channel.basic_ack(message.delivery_tag)

    def check(self, connection):
        found = peek_all(connection, "orders")
        require(found == sorted(found), "orders are in order")
        self.ledger.check(found, "orders")


class Retries:
    """Jobs that go round from `work`, by rejection, to `wait` and, by TTL, back."""

    def __init__(self):
        self.ledger = Ledger()

    def declare(self, channel):
        to = {"x-dead-letter-exchange": ""}
        declare_queue(channel, "work", **to, **{"x-dead-letter-routing-key": "wait"})
        declare_queue(channel, "wait", **to, **{"x-dead-letter-routing-key": "work", "x-message-ttl": 3})

    def work(self, connection, random):
        ledger = self.ledger
        publisher = Publisher(connection, ledger.confirmed.add)
        channel = connection.channel()
        attempt = mostly_failing(channel, ledger, random, success_rate=0.02, requeue=False)
        channel.basic_consume("work", callback=attempt)
        while True:
            if len(ledger.possible) - len(ledger.acknowledged) < 60:
                publisher.publish("", "work", ledger.next_number(), window=5)
            else:
                connection.drain_events()

    def check(self, connection):
        with connection.channel() as channel:
            while count_in(channel, "wait") > 0:
                pass
        self.ledger.check(peek_all(connection, "work"), "the retry loop")


class Jobs:
    """Jobs that are delayed by an exchange, and then retried with backoff, newest first or deduplicated."""

    def __init__(self):
        self.ledger = Ledger()

    def declare(self, channel):
        channel.exchange_declare("later", "x-delayed-message", durable=True, auto_delete=False,
                                 arguments={"x-delayed-type": "direct"})
        backoff = {"x-delayed-retry-type": "all", "x-delayed-retry-min": 1, "x-delayed-retry-max": 4}
        declare_queue(channel, "stacked", **backoff, **{"x-queue-order": "lifo"})
        declare_queue(channel, "unique", **backoff, **{"x-message-deduplication": True})
        for name in "stacked", "unique":
            channel.queue_bind(name, "later", name)

    def work(self, connection, random):
        ledger = self.ledger
        publisher = Publisher(connection, ledger.confirmed.add)
        channel = connection.channel()
        attempt = mostly_failing(channel, ledger, random, success_rate=0.1, requeue=True)
        channel.basic_consume("stacked", callback=attempt)
        channel.basic_consume("unique", callback=attempt)
        while True:
            if len(ledger.possible) - len(ledger.acknowledged) < 60:
                number = ledger.next_number()
                publisher.publish("later", random.choice(["stacked", "unique"]), number, window=5,
                                  **{"x-delay": random.randint(0, 8), "x-deduplication-header": number})
            else:
                connection.drain_events()

    def check(self, connection):
        """A job that is delayed now comes after all that were waiting, and so marks their end."""
        found = {}
        with connection.channel() as channel:
            for name in "stacked", "unique":
                channel.basic_publish(amqp.Message(body_of(0), application_headers={"x-delay": 10}), "later", name)
                found[name] = []
                channel.basic_consume(name, callback=found[name].append)
            while not all(0 in map(number_in, messages) for messages in found.values()):
                connection.drain_events()
            count_in(channel, "unique")
            for number in filter(None, map(number_in, list(found["unique"]))):
                again = amqp.Message(body_of(number), application_headers={"x-deduplication-header": number})
                channel.basic_publish(again, "", "unique")
            count_in(channel, "unique")
            messages = found["stacked"] + found["unique"]
            for message in messages:
                if number_in(message) == 0:
                    channel.basic_ack(message.delivery_tag)
        self.ledger.check(list(filter(None, map(number_in, messages))), "the job queues")


class LastValues:
    """Updates and deletes, to a cache and through it to a conflating queue."""
    KEYS = 40

    def __init__(self):
        self.last, self.confirmed = 0, {}
        self.deletes = collections.defaultdict(lambda: [0])  # By key, the numbers that were deletes.

    def declare(self, channel):
        channel.exchange_declare("values", "x-lvc", durable=True, auto_delete=False, arguments={"x-lvc-match": "topic"})
        declare_queue(channel, "newest", **{"x-conflate": True})
        channel.queue_bind("newest", "values", "#")

    def work(self, connection, random):
        publisher = Publisher(connection, lambda number: self.confirmed.update({number % self.KEYS: number}))
        while True:
            # Most updates go to a few keys, so that the others' records grow old and must be moved.
            self.last += 1
            while self.last % self.KEYS > 4 and random.random() < 0.97:
                self.last += 1
            key, headers = self.last % self.KEYS, {}
            if random.random() < 0.2:
                self.deletes[key].append(self.last)
                headers["x-lvc-op"] = "delete"
            publisher.publish("values", str(key), self.last, random.randint(1, 40), **headers)

    def check(self, connection):
        with connection.channel() as channel:
            name = channel.queue_declare(exclusive=True).queue
            channel.queue_bind(name, "values", "#", arguments={"x-lvc-snapshot": "only"})
        cached = {number % self.KEYS: number for number in peek_all(connection, name)}
        newest = {number % self.KEYS: number for number in peek_all(connection, "newest")}
        for key, number in self.confirmed.items():
            require(number <= newest.get(key, 0), f"key {key} is at least {number}, not {newest.get(key)}")
        require(cached == {key: number for key, number in newest.items() if number not in self.deletes[key]},
                "the cache holds each key's newest update, unless that was a delete")
        self.confirmed = newest


class Topology:
    """Queues that each go from absent to declared to bound, and round again."""

    def __init__(self):
        self.allowed = {f"changing-{number}": {"absent"} for number in range(4)}

    def declare(self, channel):
        pass

    def work(self, connection, random):
        channel = connection.channel()
        steps = {"absent": ("declared", lambda name: declare_queue(channel, name)),
                 "declared": ("bound", lambda name: channel.queue_bind(name, "amq.direct", name)),
                 "bound": ("absent", channel.queue_delete)}
        while True:
            name = random.choice(sorted(self.allowed))
            (state,) = self.allowed[name]
            after, change = steps[state]
            self.allowed[name] = {state, after}
            change(name)
            self.allowed[name] = {after}

    def check(self, connection):
        channel = connection.channel()
        for name, allowed in self.allowed.items():
            try:
                channel.basic_publish(amqp.Message(b"probe"), "amq.direct", name)
                state = "bound" if count_in(channel, name) > 0 else "declared"
            except amqp.NotFound:
                state = "absent"
            require(state in allowed, f"queue {name} is one of {allowed}, not {state}")
            self.allowed[name] = {state}
