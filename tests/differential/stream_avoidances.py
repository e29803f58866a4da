"""The deliberate differences of streams. `streams.py --without NAME` turns one off.

A veto is given a proposed operation and the generator, and returns true to have another one drawn. A mask edits each
event of both brokers before the comparison. Retention is kept clear of by the generator, whose limits are high.
"""
from pika.spec import Basic, Queue, Tx

VETOES = {}
MASKS = {}


def veto(rule):
    VETOES[rule.__name__] = rule
    return rule


def mask(rule):
    MASKS[rule.__name__] = rule
    return rule


def consumer_arguments(operation):
    return operation.method.arguments if operation.is_a(Basic.Consume) else {}


@veto
def last_is_one_message(operation, generator):
    """RabbitMQ starts at its last chunk, which may hold several messages of one transaction."""
    return consumer_arguments(operation).get("x-stream-offset") == "last" and generator.has_batched


@veto
def filtering_is_exact(operation, generator):
    """RabbitMQ sends the whole of each chunk in which a message may match."""
    channel = generator.channels[operation.place]
    if operation.is_a(Basic.Publish):
        return generator.has_filtered and channel.mode is Tx.Select and channel.uncommitted_publishes
    return "x-stream-filter" in consumer_arguments(operation) and generator.has_batched


@veto
def conditions_of_deletion_hold(operation, generator):
    """RabbitMQ deletes a stream in spite of if-empty and if-unused."""
    return operation.is_a(Queue.Delete) and (operation.method.if_empty or operation.method.if_unused)


@veto
def routing_at_commit(operation, generator):
    """Leveret routes a transaction's messages when it commits, and RabbitMQ as they are published."""
    is_open = any(channel.uncommitted_publishes for channel in generator.channels.values())
    return is_open and operation.is_a(Queue.Declare, Queue.Delete, Queue.Bind, Queue.Unbind)


@veto
def one_fault_at_a_time(operation, generator):
    """Of an invalid offset and a channel-wide prefetch, each broker may name either."""
    offset = consumer_arguments(operation).get("x-stream-offset", 0)
    is_valid = offset in ("first", "last", "next") or type(offset) is int
    return not is_valid and generator.channels[operation.place].has_global_prefetch


@mask
def expiration_of_dead_letters(event):
    """RabbitMQ removes a dead letter's expiration for any queue but a stream."""
    if "x-death" in event.get("headers", {}):
        event.pop("expiration", None)


@mask
def counts_are_current(event):
    """RabbitMQ's counts for a stream are zero, or some seconds old."""
    event.pop("message_count", None)
    event.pop("consumer_count", None)


@mask
def properties_are_as_published(event):
    """RabbitMQ converts them to AMQP 1.0 and back, which adds a delivery mode and drops cluster_id and some headers."""
    if event["method"] == "Basic.Deliver":
        event.setdefault("delivery_mode", 1)
        event.pop("cluster_id", None)
        event["headers"] = {name: value for name, value in event.get("headers", {}).items()
                            if name.startswith("x-") or not isinstance(value, (list, dict))}


@mask
def text_of_offset_error(event):
    """RabbitMQ prints an Erlang term, and Leveret the forms that it takes."""
    before, name, _ = event.get("reply_text", "").partition("invalid arg 'x-stream-offset'")
    if name:
        event["reply_text"] = before + name


@mask
def time_of_death(event):
    """The two brokers may dead-letter a message in different seconds."""
    for death in event.get("headers", {}).get("x-death", []):
        death.pop("time", None)
