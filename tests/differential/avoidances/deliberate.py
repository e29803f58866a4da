"""The differences under "Deliberate differences" in docs/compatibility.md."""
from pika.spec import Basic, Queue, Tx

from .rules import declared, declares_quorum, expires_at_once, mask, veto

SETTLES = (Basic.Ack, Basic.Nack, Basic.Reject)


def is_locked(operation, state):
    queue = state.queues.get(operation.method.queue)
    return queue and queue.declaration.exclusive and queue.connection != operation.place[0]


def sets_global_prefetch(operation):
    return operation.is_a(Basic.Qos) and operation.method.global_qos and operation.method.prefetch_count


@veto
def expiry_behind_the_head(operation, state):
    return expires_at_once(operation) and (state.held() or state.channels[operation.place].transactional
                                           or any(queue.ready for queue in state.queues.values()))


@veto
def routing_at_commit(operation, state):
    """Even an error elsewhere can change the topology, by ending the last consumer of an auto-delete queue."""
    for place, channel in state.channels.items():
        if any(each.is_a(Basic.Publish) for each in channel.uncommitted):
            return place != operation.place or not operation.is_a(Basic.Publish, Basic.Get, Basic.Qos, Queue.Purge,
                                                                  Tx.Commit, Tx.Rollback, *SETTLES)
    return False


@veto
def delivery_limit_on_classic_queue(operation, state):
    return "x-delivery-limit" in declared(operation) and not declares_quorum(operation)


@veto
def queue_mode_on_redeclare(operation, state):
    old = operation.is_a(Queue.Declare) and not operation.method.passive and state.queues.get(operation.method.queue)
    return old and old.arguments.get("x-queue-mode") != declared(operation).get("x-queue-mode")


@veto
def text_of_numeric_overflow(operation, state):
    """The codes agree, but not the texts."""
    return declared(operation).get("x-overflow") == -1


@veto
def order_of_publish_checks(operation, state):
    """RabbitMQ checks the exchange, then the types of CC and BCC, then expiration, then user-id."""
    if not operation.is_a(Basic.Publish):
        return False
    properties = operation.properties
    malformed = any(isinstance((properties.headers or {}).get(name), str) for name in ("CC", "BCC"))
    faults = malformed + (properties.expiration == "soon") + (properties.user_id == "nobody")
    return faults and faults + bool(operation.method.exchange) > 1


@veto
def order_of_argument_checks(operation, state):
    """RabbitMQ finds a dead-letter key that has no exchange before it finds other faults."""
    arguments = declared(operation)
    return ("x-dead-letter-routing-key" in arguments and "x-dead-letter-exchange" not in arguments
            and any(value in (-1, "no") for value in arguments.values()))


@veto
def order_of_bind_checks(operation, state):
    """RabbitMQ checks x-match before the queue's owner."""
    return (operation.is_a(Queue.Bind) and operation.method.arguments.get("x-match") == "some"
            and is_locked(operation, state))


@veto
def overflow_comes_before_expiry(operation, state):
    """On RabbitMQ, a message with a TTL of 0 that overflows its queue dies of maxlen, not expired."""
    def is_tight(table):
        return table.get("x-max-length") == 0 or table.get("x-max-length-bytes") in (0, 10)

    if expires_at_once(operation):
        return any(is_tight(queue.arguments) for queue in state.queues.values())
    return declared(operation).get("x-message-ttl") == 0 and is_tight(declared(operation))


@veto
def requeue_in_batches(operation, state):
    """RabbitMQ requeues each consumer's messages, and each get, separately, and may deliver in between."""
    channel = state.channels[operation.place]
    if operation.is_a(Basic.Recover):
        tags = list(channel.unacked)
    elif operation.is_a(Basic.Nack):
        tags = channel.tags_settled_by(operation.method)
    else:
        return False
    queues = [queue for queue, _ in {(channel.unacked[tag], channel.receivers.get(tag, tag)) for tag in tags}]
    return len(queues) > len(set(queues))


@veto
def overflow_after_each_dead_letter(operation, state):
    """RabbitMQ applies the target's length limit after each dead letter. With priorities, that drops other ones."""
    if not operation.is_a(Basic.Nack) or len(state.channels[operation.place].tags_settled_by(operation.method)) < 2:
        return False
    return not operation.method.requeue and any(
        "x-max-priority" in queue.arguments and {"x-max-length", "x-max-length-bytes"} & queue.arguments.keys()
        for queue in state.queues.values())


@veto
def requeued_messages_expire_by_priority(operation, state):
    """RabbitMQ puts them all back and expires from the head, so dead letters come in the queue's order."""
    arguments = declared(operation)
    return arguments.get("x-message-ttl") == 0 and {"x-max-priority", "x-dead-letter-exchange"} <= arguments.keys()


@mask
def order_of_cancel_notices(observation, state):
    """The consumers of a deleted queue that are on one channel are told in another order."""
    for (_, stream), seen in observation.items():
        if stream == "consumers" and all(event["method"] == "Basic.Cancel" for event in seen):
            seen.sort(key=lambda event: event["consumer_tag"])


@veto
def global_prefetch_holds_no_ack_consumers(operation, state):
    """On RabbitMQ, a channel at its limit gets nothing even for a consumer that does not acknowledge."""
    channel = state.channels[operation.place]
    if operation.is_a(Basic.Consume):
        return operation.method.no_ack and channel.global_prefetch
    return sets_global_prefetch(operation) and any(each.no_ack for each in channel.consumers.values())


@veto
def global_prefetch_counts_earlier_gets(operation, state):
    """RabbitMQ counts the gets that are unsettled when the limit is set, and settling them frees nothing."""
    channel = state.channels[operation.place]
    return sets_global_prefetch(operation) and channel.unacked.keys() - channel.receivers.keys()


@veto
def global_prefetch_skips_uncommitted_settles(operation, state):
    """When the limit is set, RabbitMQ does not count messages settled in an open transaction."""
    return sets_global_prefetch(operation) and state.channels[operation.place].uncommitted_settles


@veto
def turn_after_global_prefetch(operation, state):
    """A consumer freed by a nack or reject rejoins the rotation at another point."""
    method, channel = operation.method, state.channels[operation.place]
    if sets_global_prefetch(operation):
        return any(len(state.consumers_of(each.queue)) > 1 for each in channel.consumers.values())
    if not operation.is_a(Basic.Consume) or not state.consumers_of(method.queue):
        return False
    return channel.global_prefetch or any(other.global_prefetch and each.queue == method.queue
                                          for other in state.channels.values() for each in other.consumers.values())


@veto
def blind_copy_of_a_visible_key(operation, state):
    """For x-death's routing-keys, RabbitMQ removes the first occurrence of each BCC key, which changes the order."""
    headers = operation.is_a(Basic.Publish) and operation.properties.headers or {}
    return "CC" in headers and set(headers.get("BCC", [])) & {operation.method.routing_key, *headers["CC"]}
