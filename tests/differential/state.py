"""What a client knows from the answers so far. It only guides the choice of operations, and predicts nothing."""
import collections
import dataclasses

from pika.spec import Basic, Confirm, Exchange, Queue, Tx

from client import PLACES


@dataclasses.dataclass
class QueueState:
    connection: int
    declaration: Queue.Declare
    ready: int = 0

    @property
    def arguments(self):
        return self.declaration.arguments or {}

    @property
    def is_quorum(self):
        return self.arguments.get("x-queue-type") == "quorum"


@dataclasses.dataclass
class ChannelState:
    confirms: bool = False
    transactional: bool = False
    prefetch: int = 0
    global_prefetch: int = 0
    consumers: dict = dataclasses.field(default_factory=dict)  # Tag to Basic.Consume.
    unacked: dict = dataclasses.field(default_factory=dict)  # Delivery tag to queue name.
    receivers: dict = dataclasses.field(default_factory=dict)  # Delivery tag to consumer tag, unless it was a get.
    uncommitted_settles: dict = dataclasses.field(default_factory=dict)
    uncommitted: list = dataclasses.field(default_factory=list)

    def tags_settled_by(self, method):
        if getattr(method, "multiple", False):
            return [tag for tag in self.unacked if tag <= method.delivery_tag or method.delivery_tag == 0]
        return [method.delivery_tag] if method.delivery_tag in self.unacked else []


class State:
    def __init__(self):
        self.channels = collections.defaultdict(ChannelState)
        self.queues = {}
        self.was_quorum = {}  # For each queue that is gone.
        self.exchanges = {}
        self.bindings = []

    def held(self):
        """The queue of each message that is delivered and not yet settled."""
        return [queue for channel in self.channels.values()
                for queue in (channel.unacked | channel.uncommitted_settles).values()]

    def consumers_of(self, queue):
        return [each for channel in self.channels.values() for each in channel.consumers.values()
                if each.queue == queue]

    def is_quorum(self, queue):
        return queue in self.queues and self.queues[queue].is_quorum

    def note_reply(self, operation, observation):
        reply = observation.get((operation.place, "reply"), [{"method": ""}])[0]
        if reply["method"].startswith("Connection.Close"):
            for place in PLACES:
                if place[0] == operation.place[0]:
                    self.channels.pop(place, None)
        elif reply["method"].startswith("Channel.Close"):
            self.channels.pop(operation.place, None)
        else:
            self._note_topology(operation)
            self._note_channel(operation, reply)

    def note_effects(self, observation):
        for (subject, detail), seen in observation.items():
            if subject == "queue" and isinstance(seen, tuple):
                self.queues[detail].ready = seen[0]
            elif subject == "queue":
                self.was_quorum[detail] = self.queues.pop(detail).is_quorum
            elif detail == "consumers":
                channel = self.channels[subject]
                for event in seen:
                    consumer = channel.consumers.get(event["consumer_tag"])
                    if event["method"] == "Basic.Cancel":
                        channel.consumers.pop(event["consumer_tag"], None)
                    elif consumer and not consumer.no_ack:
                        channel.unacked[event["delivery_tag"]] = consumer.queue
                        channel.receivers[event["delivery_tag"]] = consumer.consumer_tag

    def _note_topology(self, operation):
        method = operation.method
        if operation.is_a(Queue.Declare) and not method.passive:
            self.queues.setdefault(method.queue, QueueState(operation.place[0], method))
        elif operation.is_a(Exchange.Declare) and not method.passive:
            self.exchanges.setdefault(method.exchange, method)
        elif operation.is_a(Exchange.Delete):
            self.exchanges.pop(method.exchange, None)
        elif operation.is_a(Queue.Bind, Exchange.Bind):
            self.bindings.append(method)

    def _note_channel(self, operation, reply):
        method, channel = operation.method, self.channels[operation.place]
        if channel.transactional and operation.is_a(Basic.Publish, Basic.Ack, Basic.Nack, Basic.Reject):
            channel.uncommitted.append(operation)
        match method:
            case Basic.Get(no_ack=False) if "delivery_tag" in reply:
                channel.unacked[reply["delivery_tag"]] = method.queue
            case Basic.Consume():
                channel.consumers[method.consumer_tag] = method
            case Basic.Cancel():
                channel.consumers.pop(method.consumer_tag, None)
            case Basic.Qos(global_qos=True):
                channel.global_prefetch = method.prefetch_count
            case Basic.Qos():
                channel.prefetch = method.prefetch_count
            case Basic.Ack() | Basic.Nack() | Basic.Reject():
                settled = {tag: channel.unacked.pop(tag) for tag in channel.tags_settled_by(method)}
                if channel.transactional:
                    channel.uncommitted_settles |= settled
            case Basic.Recover():
                channel.unacked.clear()
            case Confirm.Select():
                channel.confirms = True
            case Tx.Select():
                channel.transactional = True
            case Tx.Commit() | Tx.Rollback():
                if operation.is_a(Tx.Rollback):
                    channel.unacked |= channel.uncommitted_settles
                channel.uncommitted, channel.uncommitted_settles = [], {}
