"""Performs operations on one broker and records all that it says.

A place is (connection, channel number). An observation maps (place, stream) to a list of events, and ("queue", name)
to that queue's counts. Order matters within a stream, but AMQP promises none between streams.
"""
import dataclasses

from pika.spec import Basic, Channel, Connection, Exchange, Queue

from wire import Wire

CONNECTIONS = (0, 1)
CHANNELS = (1, 2, 3)
PLACES = [(connection, channel) for connection in CONNECTIONS for channel in CHANNELS]
BARRIER = Exchange.Declare(exchange="amq.direct", type="direct", passive=True)
STREAMS = {Basic.Deliver: "consumers", Basic.Cancel: "consumers", Basic.Return: "returns"}
UNANSWERED = (Basic.Publish, Basic.Ack, Basic.Nack, Basic.Reject)


@dataclasses.dataclass
class Operation:
    place: tuple
    method: object
    properties: object = None
    body: bytes = b""

    def __str__(self):
        fields = describe(self.method, self.properties, self.body)
        return f"{self.place} {fields.pop('method')} { {k: v for k, v in fields.items() if v or k == 'delivery_tag'} }"

    def is_a(self, *kinds):
        return isinstance(self.method, kinds)


def describe(method, properties=None, body=None):
    event = {"method": method.NAME, **vars(method)}
    if properties is not None:
        event |= {name: value for name, value in vars(properties).items() if value is not None}
        event["body"] = body
    return event


def events(observation):
    return [event for seen in observation.values() if isinstance(seen, list) for event in seen]


class Client:
    def __init__(self, uri):
        self._uri = uri
        self._wires = {}
        self._open = set()
        self._probe_numbers = {}
        self._confirmed = {}
        self.observation = {}

    def perform(self, operation):
        """Starts a new observation."""
        self.observation = {}
        place = operation.place
        self._ensure_open(place)
        wire = self._wires[place[0]]
        wire.send(0 if operation.is_a(Connection.Close) else place[1], operation.method, operation.properties,
                  operation.body)
        if operation.is_a(*UNANSWERED):
            wire.send(place[1], BARRIER)
        reply = self._await([place])[place]
        if not (operation.is_a(*UNANSWERED) and reply["method"] == "Exchange.DeclareOk"):
            self.observation[place, "reply"] = [reply]

    def look(self, queues):
        """Counts `queues`, a map from name to a connection allowed to, and collects what has been sent meanwhile."""
        probes = {(connection, self._probe_number(name)): name for name, connection in queues.items()}
        for place in probes:
            self._ensure_open(place)
        replies = self._ask({place: Queue.Declare(queue=name, passive=True) for place, name in probes.items()})
        for place, name in probes.items():
            reply = replies[place]
            self.observation["queue", name] = reply.get("reply_code") or (reply["message_count"],
                                                                          reply["consumer_count"])
        for place, reply in self._ask({place: BARRIER for place in PLACES if place in self._open}).items():
            if reply["method"] != "Exchange.DeclareOk":
                self.observation.setdefault((place, "reply"), []).append(reply)
        return self.observation

    def clean_up(self, queues, exchanges):
        for connection in list(self._wires):
            self.perform(Operation((connection, 1), Connection.Close(200, "", 0, 0)))
        for method in [Queue.Delete(queue=name) for name in queues] + [Exchange.Delete(exchange=x) for x in exchanges]:
            self.perform(Operation(PLACES[0], method))
        self.perform(Operation(PLACES[0], Connection.Close(200, "", 0, 0)))

    def _probe_number(self, queue):
        # A channel each, since the answer for a missing queue closes it.
        return self._probe_numbers.setdefault(queue, len(CHANNELS) + 1 + len(self._probe_numbers))

    def _ensure_open(self, place):
        if place[0] not in self._wires:
            self._wires[place[0]] = Wire(self._uri)
        if place not in self._open:
            self._open.add(place)
            self._confirmed[place] = set()
            self._ask({place: Channel.Open()})

    def _ask(self, methods):
        for (connection, channel), method in methods.items():
            self._wires[connection].send(channel, method)
        for wire in self._wires.values():
            wire.flush()
        return self._await(methods)

    def _await(self, places):
        replies = {}
        for awaited in places:
            connection = awaited[0]
            while awaited not in replies:
                channel, method, properties, body = self._wires[connection].receive()
                place, event = (connection, channel), describe(method, properties, body)
                if isinstance(method, (Connection.Close, Connection.CloseOk)):
                    self._end_connection(connection, method)
                    replies |= {other: event for other in places if other[0] == connection}
                elif isinstance(method, (Basic.Ack, Basic.Nack)):
                    self._record_confirm(place, method)
                elif type(method) in STREAMS:
                    self.observation.setdefault((place, STREAMS[type(method)]), []).append(event)
                else:
                    if isinstance(method, (Channel.Close, Channel.CloseOk)):
                        self._end_channel(place, method)
                    if place in places and place not in replies:
                        replies[place] = event
                    else:
                        self.observation.setdefault((place, "unasked"), []).append(event)
        return replies

    def _record_confirm(self, place, method):
        # A broker is free to batch confirms and to send them in any order.
        tags = {method.delivery_tag}
        if method.multiple:
            tags |= set(range(1, method.delivery_tag)) - self._confirmed[place]
        self._confirmed[place] |= tags
        confirms = self.observation.setdefault((place, "confirms"), [])
        confirms.extend({"method": method.NAME, "delivery_tag": tag} for tag in tags)
        confirms.sort(key=lambda confirm: confirm["delivery_tag"])

    def _end_channel(self, place, method):
        self._open.discard(place)
        if isinstance(method, Channel.Close):
            self._wires[place[0]].send(place[1], Channel.CloseOk())
            self._wires[place[0]].flush()

    def _end_connection(self, connection, method):
        wire = self._wires.pop(connection)
        if isinstance(method, Connection.Close):
            wire.send(0, Connection.CloseOk())
        wire.close()
        self._open = {place for place in self._open if place[0] != connection}
