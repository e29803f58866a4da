"""The differences under "Quorum queues" in docs/compatibility.md."""
from pika.spec import Basic, Queue

from client import events
from .rules import declared, declares_quorum, mask, veto


def hide_consumer_count(observation, name):
    if isinstance(counts := observation.get(("queue", name)), tuple):
        observation["queue", name] = (counts[0], None)
    for event in events(observation):
        if event["method"] == "Queue.DeclareOk" and event["queue"] == name:
            event["consumer_count"] = None


@veto
def quorum_requeue_order(operation, state):
    """With one message out at a time, its old place and the order of return are the same thing."""
    method = operation.method
    if not operation.is_a(Basic.Get, Basic.Consume) or method.no_ack or not state.is_quorum(method.queue):
        return False
    if operation.is_a(Basic.Consume):
        if state.channels[operation.place].prefetch != 1:
            return True
        if state.queues[method.queue].arguments.get("x-single-active-consumer") and state.consumers_of(method.queue):
            return False
    return method.queue in state.held() or any(not each.no_ack for each in state.consumers_of(method.queue))


@veto
def quorum_priority_share(operation, state):
    high = operation.is_a(Basic.Publish) and (operation.properties.priority or 0) > 4
    return high and any(queue.is_quorum for queue in state.queues.values())


@veto
def quorum_single_active_consumer(operation, state):
    """RabbitMQ refuses basic.get, and lets a higher priority take over."""
    if not operation.is_a(Basic.Get, Basic.Consume) or not state.is_quorum(operation.method.queue):
        return False
    return (state.queues[operation.method.queue].arguments.get("x-single-active-consumer")
            and (operation.is_a(Basic.Get) or operation.method.arguments))


@veto
def quorum_inexact_reject_publish(operation, state):
    return declares_quorum(operation) and declared(operation).get("x-overflow") == "reject-publish"


@veto
def quorum_refusals(operation, state):
    """What RabbitMQ refuses on quorum queues alone."""
    method = operation.method
    if declares_quorum(operation):
        return "x-queue-mode" in method.arguments
    if operation.is_a(Queue.Delete):
        return state.is_quorum(method.queue) and (method.if_unused or method.if_empty)
    channel = state.channels[operation.place]
    if operation.is_a(Basic.Consume):
        return state.is_quorum(method.queue) and channel.global_prefetch
    return (operation.is_a(Basic.Qos) and method.global_qos
            and any(state.is_quorum(each.queue) for each in channel.consumers.values()))


@mask
def quorum_get_counts_as_consumer(observation, state):
    """RabbitMQ counts each unsettled basic.get from a quorum queue as a consumer."""
    for name in set(filter(state.is_quorum, state.held())):
        hide_consumer_count(observation, name)


@mask
def quorum_waiting_consumers_are_not_counted(observation, state):
    """RabbitMQ counts only the active one of a quorum queue's single active consumers."""
    for name, queue in state.queues.items():
        if queue.is_quorum and queue.arguments.get("x-single-active-consumer") and len(state.consumers_of(name)) > 1:
            hide_consumer_count(observation, name)


@veto
def order_of_quorum_equivalence_checks(operation, state):
    """When several arguments differ, RabbitMQ names them in another order for a quorum queue."""
    if not operation.is_a(Queue.Declare) or not state.is_quorum(operation.method.queue):
        return False
    old, new = state.queues[operation.method.queue].arguments, declared(operation)
    return sum(old.get(name) != new.get(name) for name in old | new) > 1


@veto
def reject_publish_dlx_on_quorum_queue(operation, state):
    """RabbitMQ accepts it and drops the head instead."""
    return declares_quorum(operation) and declared(operation).get("x-overflow") == "reject-publish-dlx"


@veto
def quorum_redelivers_before_overflow(operation, state):
    """RabbitMQ offers a requeued message to a quorum queue's consumers before it applies the length limit."""
    arguments = declared(operation)
    return declares_quorum(operation) and (arguments.get("x-max-length") == 0
                                           or arguments.get("x-max-length-bytes") in (0, 10))


@veto
def delivery_count_survives_dead_lettering(operation, state):
    """On RabbitMQ, a message rejected from a quorum queue enters the next quorum queue with its count, redelivered."""
    if not declares_quorum(operation):
        return False
    name, arguments = operation.method.queue, operation.method.arguments
    tables = [queue.arguments for other, queue in state.queues.items() if queue.is_quorum and other != name]
    if any("x-dead-letter-exchange" in table for table in tables):
        return True
    return "x-dead-letter-exchange" in arguments and (
        tables or arguments["x-dead-letter-exchange"] or arguments.get("x-dead-letter-routing-key", name) == name)
