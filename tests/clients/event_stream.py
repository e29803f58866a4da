"""Reads server-sent events as EventSource does."""
import collections
import json
import socket

from http_api import Api, path
from waiting import PATIENCE_SECONDS

ACCEPT = {"Accept": "text/event-stream"}


class Event(collections.namedtuple("Event", "name id data")):
    @property
    def brief(self):
        return self.name, self.data["key"], self.data["payload"]


def declare_cache(api, name="prices", host="/", durable=True, **settings):
    """declare_cache(api, max_keys=2) sets x-lvc-max-keys. It matches patterns unless it is told otherwise."""
    arguments = {f"x-lvc-{key.replace('_', '-')}": value for key, value in ({"match": "topic"} | settings).items()}
    api.put("exchanges", host, name, type="x-lvc", durable=durable, arguments=arguments)


def set_value(api, key, payload, exchange="prices", host="/", **fields):
    """Returns the revision, if the cache has them."""
    return api.put("exchanges", host, exchange, "values", key, payload=payload, **fields).get("revision")


def values(api, exchange="prices", host="/"):
    return {value["key"]: value["payload"] for value in api.get("exchanges", host, exchange, "values")}


def applied(events, board=()):
    """What a reader that had `board` has after these events."""
    board = dict(board)
    for event in events:
        if event.name == "reset":
            board.clear()
        elif event.name == "value":
            board[event.data["key"]] = event.data["payload"]
        elif event.name == "delete":
            board.pop(event.data["key"], None)
    return board


class EventStream:
    """`status` and `headers` are the answer's. A slow reader has a small socket buffer, so the broker must wait.

    With `patterns`, the request is a POST."""

    def __init__(self, api, exchange="prices", host="/", headers=None, slow=False, patterns=None, **query):
        self.connection = api.connect()
        self.connection.timeout = PATIENCE_SECONDS
        self.connection.connect()
        if slow:
            self.connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 128 << 10)
        method, body = ("GET", None) if patterns is None else ("POST", json.dumps({"patterns": patterns}))
        self.connection.request(method, path("exchanges", host, exchange, "events", **query), body,
                                api.headers | ACCEPT | (headers or {}))
        self.response = self.connection.getresponse()
        self.status, self.headers = self.response.status, self.response.headers

    def lines(self):
        """The lines up to the next empty one, or None if the stream ends first."""
        assert self.status == 200, (self.status, self.response.read())
        lines = []
        try:
            while line := self.response.readline().decode():
                assert "\r" not in line, "EventSource takes a carriage return for the end of a line"
                if line == "\n":
                    return lines
                lines.append(line.removesuffix("\n"))
        except ConnectionResetError:
            pass
        return None

    def __iter__(self):
        return self

    def __next__(self):
        while (lines := self.lines()) is not None:
            fields = {name: value.removeprefix(" ") for name, _, value in (line.partition(":") for line in lines)}
            if "data" in fields:
                return Event(fields["event"], int(fields["id"]), json.loads(fields["data"]))
        raise StopIteration

    def snapshot(self):
        """The events up to the next snapshot-end, with it."""
        events = [next(self)]
        while events[-1].name != "snapshot-end":
            events.append(next(self))
        return events

    def close(self):
        self.response.close()
        self.connection.close()


def following(api, *arguments, **options):
    """A stream that has been read up to the end of its snapshot."""
    stream = EventStream(api, *arguments, **options)
    stream.snapshot()
    return stream


def resumed(api, last_id, *arguments, **options):
    """The events that bring a reader up to date."""
    return EventStream(api, *arguments, headers={"Last-Event-ID": str(last_id)}, **options).snapshot()


def make_token(api, pattern="#", exchange="prices", vhost="/", ttl=3_600_000):
    return api.post("tokens", vhost=vhost, exchange=exchange, pattern=pattern, ttl=ttl)["token"]


def with_token(broker, token, *arguments, tls=None, **options):
    return EventStream(Api(broker, None, tls=tls), *arguments, token=token, **options)
