"""Reads streams, and subscribes to caches, as a plain AMQP client does."""
import collections

from broker_process import persistent

Snapshot = collections.namedtuple("Snapshot", "is_reset changes revision")


def declare_stream(channel, name, **arguments):
    """declare_stream(channel, "log", max_age="1h") gives it the argument x-max-age."""
    named = {"x-" + key.replace("_", "-"): value for key, value in arguments.items()}
    channel.queue_declare(name, durable=True, arguments={"x-queue-type": "stream"} | named)


def append(channel, name, *bodies):
    for body in bodies:
        channel.basic_publish("", name, body)


class Reader:
    """A stream's consumer, on a channel of its own. It has started by the time that it is constructed."""

    def __init__(self, connection, name, start="first", prefetch=1000, arguments=None):
        self.channel, self.received = connection.channel(), []
        self.channel.basic_qos(prefetch_count=prefetch)
        self.channel.basic_consume(name, self._receive, arguments={"x-stream-offset": start} | (arguments or {}))

    def _receive(self, channel, method, properties, body):
        self.received.append((properties.headers["x-stream-offset"], body))

    def take(self, count):
        """Waits for the next `count` messages, and returns the offset and body of each."""
        while len(self.received) < count:
            self.channel.connection.process_data_events(time_limit=None)
        taken, self.received = self.received[:count], self.received[count:]
        return taken

    def take_until(self, body):
        """Includes the first message that has `body`."""
        taken = self.take(1)
        while taken[-1][1] != body:
            taken += self.take(1)
        return taken


def put(channel, cache, key, body):
    """A body of None deletes the key."""
    channel.basic_publish(cache, key, body or b"", persistent(headers={"x-lvc-op": "delete"} if body is None else None))


def snapshot(channel, cache, **arguments):
    """Binds "#" with x-lvc-NAME for each argument. Each change is a key and a body, which is None for a delete."""
    name = channel.queue_declare("", exclusive=True).method.queue
    named = {f"x-lvc-{key}": value for key, value in arguments.items()}
    channel.queue_bind(name, cache, "#", {"x-lvc-end-marker": True} | named)
    is_reset, changes = False, []
    for number, (method, properties, body) in enumerate(channel.consume(name, auto_ack=True)):
        headers = properties.headers
        if headers.get("x-lvc-snapshot-end"):
            break
        if headers.get("x-lvc-reset"):
            assert (number, body) == (0, b"")
            is_reset = True
        else:
            changes.append((method.routing_key, None if headers.get("x-lvc-op") == "delete" else body))
    channel.cancel()
    channel.queue_delete(name)
    # The sort is stable, so each key's changes stay in the order in which they came.
    return Snapshot(is_reset, sorted(changes, key=lambda change: change[0]), headers.get("x-lvc-revision"))
