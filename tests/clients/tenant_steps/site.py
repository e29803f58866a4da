"""One broker of a differential test, and a record of what it answered."""
import contextlib

import amqp

from http_api import EVERYTHING, Api, path
from waiting import wait_until

HOST = "shop"
ACCEPTED = "accepted"
# Without it RabbitMQ answers 415 on the routes for limits and operator policies.
JSON = {"Content-Type": "application/json"}


def outcome(action):
    """ACCEPTED, or what the broker closed, with its code and text and the method that it blamed."""
    try:
        action()
        return ACCEPTED
    except amqp.exceptions.AMQPError as error:
        return error.reply_code, error.reply_text, error.method_sig


class Site:
    """Has the virtual host HOST, which guest and the user ann may use. `seen` holds an observation for each step."""

    def __init__(self, broker, is_rabbitmq):
        self.broker, self.api, self.is_rabbitmq = broker, Api(broker), is_rabbitmq
        self.seen = {}
        self._connections = []
        self.api.headers |= JSON
        self.add_host(HOST)
        self.ann = self.api.add_user("ann", "policymaker", EVERYTHING, HOST)
        self.ann.headers |= JSON

    def add_host(self, name):
        self.api.put("vhosts", name)
        self.api.put("permissions", name, "guest", **EVERYTHING)

    def close(self):
        """Keeps "/", since RabbitMQ declares its event exchange there only at a start."""
        for connection in self._connections:
            with contextlib.suppress(OSError, amqp.exceptions.AMQPError):
                connection.close()
        for kind, kept in ("vhosts", "/"), ("users", "guest"):
            for name in {entry["name"] for entry in self.api.get(kind, columns="name")} - {kept}:
                self.api.delete(kind, name)

    def connect(self, user="guest", host=HOST, password=None, **options):
        connection = amqp.Connection(f"127.0.0.1:{self.broker.port}", user, password or user, virtual_host=host,
                                     **options)
        connection.connect()
        self._connections.append(connection)
        return connection

    def note(self, step, observation):
        assert step not in self.seen, f"two steps are called {step}"
        self.seen[step] = observation

    def attempt(self, step, action):
        self.note(step, outcome(action))

    def status(self, step, method, *segments, body=None, api=None):
        self.note(step, (api or self.api).request(method, path(*segments), body).status)

    def show(self, step, *segments, api=None):
        """Notes the JSON of a GET with its lists in one order, or else the status."""
        reply = (api or self.api).request("GET", path(*segments))
        self.note(step, in_order(reply.json) if reply.status == 200 else reply.status)

    def settled(self, observe, is_settled, what):
        """RabbitMQ counts in the background, so it is asked until it has caught up. Leveret is asked once."""
        if not self.is_rabbitmq:
            return observe()
        return wait_until(lambda: [value for value in [observe()] if is_settled(value)], what)[0]


def in_order(value):
    if isinstance(value, dict):
        return {name: in_order(value[name]) for name in sorted(value)}
    return sorted(map(in_order, value), key=repr) if isinstance(value, list) else value


def publish(channel, exchange, key, body="", **properties):
    """Raises if the broker refuses it, since the channel then closes before the next method is answered."""
    channel.basic_publish(amqp.Message(body, **properties), exchange, key)
    channel.basic_qos(0, 0, False)


def take_all(channel, queue):
    return list(iter(lambda: channel.basic_get(queue, no_ack=True), None))
