"""Draws random operations on streams, and follows enough of their effects to keep most of them valid."""
import collections
import dataclasses
import datetime
import random
import time

from pika.spec import Basic, BasicProperties, Channel, Confirm, Exchange, Queue, Tx

from client import PLACES, Operation

STREAM = {"x-queue-type": "stream"}
# The limits are too high to drop anything, since retention works on small blocks here and on segments there.
OWN_ARGUMENTS = {
    "x-max-age": ["1h", "60m", "7D", "1M", "1Y", "9000s"], "x-max-length-bytes": [10 ** 7, 10 ** 10],
    "x-stream-max-segment-size-bytes": [10 ** 6, 10 ** 8], "x-stream-filter-size-bytes": [32, 255],
    "x-initial-cluster-size": [1, 3], "x-queue-leader-locator": ["client-local", "balanced"], "x-unknown": [1, 2],
}
BAD_ARGUMENTS = {
    "x-max-age": ["", "7", "7d", "0s", "-1s", "1.5h", "1h30m", "h", 7], "x-max-length-bytes": [-1, "many"],
    "x-stream-max-segment-size-bytes": [-1, "many", 3 * 10 ** 9 + 1], "x-stream-filter-size-bytes": [15, 256, "many"],
    "x-initial-cluster-size": [0, "many"], "x-queue-leader-locator": ["nowhere"],
    "x-expires": [10 ** 7], "x-message-ttl": [10 ** 7], "x-dead-letter-exchange": ["amq.direct"], "x-max-length": [5],
    "x-max-priority": [5], "x-overflow": ["reject-publish"], "x-queue-mode": ["lazy"], "x-queue-version": [2],
    "x-single-active-consumer": [True, False], "x-delivery-limit": [5], "x-quorum-initial-group-size": [1],
    "x-dead-letter-strategy": ["at-most-once"], "x-max-in-memory-length": [5], "x-consumer-timeout": [10 ** 7],
    "x-queue-type": ["classic", "quorum"],
}
COLOURS = ["red", "green", "blue"]
BAD_OFFSETS = ["", "First", "5", "1d", "0s", "soon", True, None, [1]]
# No header is a decimal, and no filter value a number: either crashes whatever appends it to a stream on RabbitMQ.
HEADERS = {
    "text": "é", "empty": "", "small": 7, "negative": -7, "large": 2 ** 40, "flag": True, "void": None,
    "bytes": b"\xff", "when": datetime.datetime(2020, 1, 2), "list": [1, "a"], "table": {"a": 1},
    "x-text": "a", "x-number": 7, "x-list": ["a", "b"], "x-table": {"a": 1}, "x-stream-offset": 99,
}
PROPERTIES = {
    "content_type": ["text/plain"], "content_encoding": ["gzip"], "delivery_mode": [1, 2], "priority": [0, 5],
    "correlation_id": ["c"], "reply_to": ["r"], "expiration": ["600000"], "message_id": ["m"], "type": ["t"],
    "timestamp": [1_600_000_000], "app_id": ["a"], "cluster_id": ["c"],
}


def moment(seconds):
    """pika sends a naive datetime as a timestamp in UTC."""
    return datetime.datetime(1970, 1, 1) + datetime.timedelta(seconds=seconds)


@dataclasses.dataclass
class ChannelState:
    prefetch: int = 0
    has_global_prefetch: bool = False
    consumer: str = None  # There is at most one, since the order among a channel's consumers is not promised.
    queue: str = None
    mode: type = None  # Tx.Select or Confirm.Select, once one has been sent.
    uncommitted_publishes: int = 0
    unacked: list = dataclasses.field(default_factory=list)


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.names = [f"stream-{seed}-{letter}" for letter in "ab"]
        self.source, self.exchange = f"stream-{seed}-source", f"stream-{seed}"
        self.streams = {}  # Each one's arguments.
        self.channels = collections.defaultdict(ChannelState)
        self.moments = [0, 1_000_000_000, 4_000_000_000]
        self.has_batched = self.has_filtered = False
        self._count = 0

    def opening_operations(self):
        """Whatever is published to the source queue expires at once, and goes to the exchange as a dead letter."""
        kind = self.random.choice(["direct", "fanout", "topic"])
        yield Operation(PLACES[0], Exchange.Declare(exchange=self.exchange, type=kind))
        yield Operation(PLACES[0], Queue.Declare(queue=self.source, durable=True, arguments={
            "x-message-ttl": 0, "x-dead-letter-exchange": self.exchange, "x-dead-letter-routing-key": "red"}))
        yield Operation(PLACES[0], Queue.Declare(queue=self.names[0], durable=True,
                                                 arguments=STREAM | self._some(OWN_ARGUMENTS, 0.2)))
        yield Operation(PLACES[0], Queue.Bind(queue=self.names[0], exchange=self.exchange, routing_key="red"))

    def propose(self):
        place = self.random.choice(PLACES[:2] + PLACES[-2:])
        draws = {self._publish: 30, self._consume: 22, self._settle: 25, self._declare: 8, self._transact: 6,
                 self._other: 9}
        (draw,) = self.random.choices(list(draws), list(draws.values()))
        drawn = draw(self.channels[place])
        return drawn and Operation(place, *(drawn if isinstance(drawn, tuple) else [drawn]))

    def mark_time(self):
        """Waits for the next whole second, so that a timestamp can fall between two messages."""
        self.moments += [int(time.time()) + 1] * 6
        time.sleep(max(0, self.moments[-1] + 0.01 - time.time()))

    def note(self, operation, observation):
        method, channel = operation.method, self.channels[operation.place]
        replies = [event["method"] for event in observation.get((operation.place, "reply"), [])]
        if {"Connection.Close", "Connection.CloseOk"} & set(replies):
            for place in [place for place in self.channels if place[0] == operation.place[0]]:
                del self.channels[place]
        elif {"Channel.Close", "Channel.CloseOk"} & set(replies):
            del self.channels[operation.place]
        elif operation.is_a(Queue.Declare) and method.queue in self.names and not method.passive:
            self.streams.setdefault(method.queue, method.arguments)
        elif operation.is_a(Queue.Delete):
            self.streams.pop(method.queue, None)
        elif operation.is_a(Basic.Qos):
            channel.prefetch, channel.has_global_prefetch = method.prefetch_count, method.global_qos
        elif operation.is_a(Basic.Consume):
            channel.consumer, channel.queue = method.consumer_tag, method.queue
            self.has_filtered |= "x-stream-filter" in method.arguments
        elif operation.is_a(Basic.Cancel):
            channel.consumer = None
        elif operation.is_a(Tx.Select, Confirm.Select):
            channel.mode = type(method)
        elif operation.is_a(Tx.Commit, Tx.Rollback):
            channel.uncommitted_publishes = 0
        elif operation.is_a(Basic.Publish) and channel.mode is Tx.Select:
            channel.uncommitted_publishes += 1
            self.has_batched |= channel.uncommitted_publishes > 1
        elif operation.is_a(Basic.Recover):
            channel.unacked = []
        elif operation.is_a(Basic.Ack, Basic.Nack, Basic.Reject):
            last, multiple = method.delivery_tag, getattr(method, "multiple", False)
            channel.unacked = [tag for tag in channel.unacked if (last and tag > last if multiple else tag != last)]
        for (place, stream), seen in observation.items():
            for event in seen if stream == "consumers" else []:
                if event["method"] == "Basic.Deliver":
                    self.channels[place].unacked.append(event["delivery_tag"])
                else:
                    self.channels[place].consumer = None

    def _chance(self, probability):
        return self.random.random() < probability

    def _some(self, choices, probability):
        return {name: self.random.choice(values) for name, values in choices.items() if self._chance(probability)}

    def _stream(self):
        return self.random.choice(list(self.streams) if self.streams and self._chance(0.97) else self.names)

    def _declare(self, channel):
        """A declaration has at most one fault, since the order of the checks is not promised."""
        name, flags = self.random.choice(self.names), {"durable": True}
        arguments = dict(self.streams.get(name) or STREAM | self._some(OWN_ARGUMENTS, 0.2))
        change = self.random.choice(["none", "none", "own", "own", "bad", "bad", "flag", "fewer", "passive"])
        if change in ("own", "bad"):
            key, values = self.random.choice(list((OWN_ARGUMENTS if change == "own" else BAD_ARGUMENTS).items()))
            arguments[key] = self.random.choice(values)
        elif change == "flag":
            flags |= self.random.choice([{"durable": False}, {"exclusive": True}, {"auto_delete": True}])
        elif change == "fewer":
            del arguments[self.random.choice(list(arguments))]
        if name in self.streams or arguments.get("x-queue-type") == "stream":
            return Queue.Declare(queue=name, passive=change == "passive", arguments=arguments, **flags)

    def _publish(self, channel):
        exchange, key = self.random.choice(
            [("", self._stream())] * 4 + [(self.exchange, self.random.choice(COLOURS))] * 2 + [("", self.source)])
        # A dead letter could overtake, or fall behind, the other messages of a transaction.
        if key == self.source and channel.mode is Tx.Select:
            return None
        headers = {name: value for name, value in HEADERS.items() if self._chance(0.06)}
        if self._chance(0.6):
            headers["x-stream-filter-value"] = self.random.choice(COLOURS * 4 + [""])
        if exchange and self._chance(0.2):
            headers[self.random.choice(["CC", "BCC"])] = ["red"]
        self._count += 1
        body = self.random.choice([b"%d" % self._count] * 8 + [b"", b"%d." % self._count * 9000])
        return (Basic.Publish(exchange=exchange, routing_key=key, mandatory=self._chance(0.2)),
                BasicProperties(headers=headers or None, **self._some(PROPERTIES, 0.12)), body)

    def _consume(self, channel):
        if channel.consumer:
            return Basic.Cancel(channel.consumer) if self._chance(0.5) else None
        if not channel.prefetch and self._chance(0.95):
            return Basic.Qos(prefetch_count=self.random.choice([1, 2, 3, 5, 100]))
        offsets = self.random.choice([
            ["first"], ["first"], ["last"], ["next"], [], range(8), [-1, 20, 2 ** 40], list(map(moment, self.moments)),
            list(map(moment, self.moments)), ["600s", "10m", "1h", "7D", "1M", "1Y"]])
        arguments = {"x-stream-offset": self.random.choice(offsets)} if offsets else {}
        if self._chance(0.25):
            arguments["x-stream-filter"] = self.random.choice(
                [*COLOURS, COLOURS[:1], COLOURS[1:], COLOURS[:2], "absent", ""] * 5 + [[], 7])
        arguments |= self._some({"x-stream-match-unfiltered": [True, True, False], "x-unknown": [1]}, 0.2)
        # A missing prefetch count is already one fault.
        is_faulty = channel.prefetch and self._chance(0.1)
        fault = self.random.choice(["offset", "offset", "priority", "no_ack"]) if is_faulty else None
        if fault == "offset":
            arguments["x-stream-offset"] = self.random.choice(BAD_OFFSETS)
        elif fault == "priority":
            arguments["x-priority"] = 5
        self._count += 1
        return Basic.Consume(queue=self._stream(), consumer_tag=f"c{self._count}", no_ack=fault == "no_ack",
                             exclusive=self._chance(0.1), arguments=arguments)

    def _settle(self, channel):
        if not channel.unacked:
            return Basic.Ack(1000) if self._chance(0.01) else None
        tag, multiple, requeue = self.random.choice(channel.unacked), self._chance(0.4), self._chance(0.5)
        return self.random.choice([Basic.Ack(tag, multiple)] * 6 + [Basic.Nack(tag, multiple, requeue)] * 2 + [
            Basic.Reject(tag, requeue)] * 2 + [Basic.Ack(0, True), Basic.Recover(requeue=True)])

    def _transact(self, channel):
        if channel.mode is Tx.Select:
            return self.random.choice([Tx.Commit()] * 3 + [Tx.Rollback()])
        if not channel.mode and self._chance(0.5):
            return self.random.choice([Tx.Select(), Confirm.Select()])

    def _other(self, channel):
        name, key = self._stream(), self.random.choice(COLOURS + ["#"])
        return self.random.choice([Queue.Bind(queue=name, exchange=self.exchange, routing_key=key)] * 5 + [
            Queue.Unbind(queue=name, exchange=self.exchange, routing_key=key), Basic.Get(queue=name),
            Queue.Purge(queue=name), Channel.Close(200, "", 0, 0), Basic.Qos(prefetch_count=self.random.randrange(4)),
            Basic.Qos(prefetch_count=50, global_qos=True),
            Queue.Delete(queue=name, if_unused=self._chance(0.2), if_empty=self._chance(0.2))])
