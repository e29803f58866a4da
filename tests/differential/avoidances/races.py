"""What RabbitMQ itself does differently from one run to the next, or fails at."""
from pika.spec import Basic, Connection, Queue

from client import events
from .rules import dead_letter_sources, declared, declares_quorum, expires_at_once, mask, veto


@veto
def race_for_delivery_tags(operation, state):
    """Each queue is a process, so two that feed one channel do so in any order."""
    if not operation.is_a(Basic.Consume):
        return False
    queue = operation.method.queue
    return any(each.queue != queue or state.is_quorum(queue)
               for each in state.channels[operation.place].consumers.values())


@veto
def race_between_dead_letters(operation, state):
    """Several queues may dead-letter only if they have a target each, and an operation reaches just one of them."""
    method, sources, channel = operation.method, dead_letter_sources(state), state.channels[operation.place]
    if "x-dead-letter-exchange" in declared(operation):
        tables = [state.queues[name].arguments for name in sources if name != method.queue] + [method.arguments]
        targets = {table.get("x-dead-letter-routing-key") for table in tables if not table["x-dead-letter-exchange"]}
        return len(tables) > 1 and len(targets - {None}) < len(tables)
    if sources and channel.uncommitted and operation.is_a(Basic.Publish, Basic.Nack, Basic.Reject):
        return True
    if len(sources) > 1 and operation.is_a(Basic.Publish):
        return method.exchange or {"CC", "BCC"} & (operation.properties.headers or {}).keys()
    if sources and operation.is_a(Basic.Nack):
        return len({channel.unacked[tag] for tag in channel.tags_settled_by(method)}) > 1
    return False


@veto
def race_between_closing_channels(operation, state):
    """What one channel of a closing connection gives back may or may not be delivered to another."""
    reuses_tag = (operation.is_a(Basic.Consume)
                  and operation.method.consumer_tag in state.channels[operation.place].consumers)
    return (reuses_tag or operation.is_a(Connection.Close)) and any(
        channel.unacked or channel.uncommitted_settles
        for place, channel in state.channels.items() if place[0] == operation.place[0])


@veto
def race_with_the_quorum_clock(operation, state):
    """On a quorum queue, a TTL of 0 means the rest of the current millisecond."""
    if declares_quorum(operation):
        return declared(operation).get("x-message-ttl") == 0
    return expires_at_once(operation) and any(queue.is_quorum for queue in state.queues.values())


@veto
def queue_comes_back_as_another_type(operation, state):
    """A channel that used the old queue may crash on the new one, and close its connection with 541."""
    if not operation.is_a(Queue.Declare) or operation.method.passive or operation.method.queue in state.queues:
        return False
    return state.was_quorum.get(operation.method.queue, declares_quorum(operation)) != declares_quorum(operation)


@mask
def time_of_death(observation, state):
    for event in events(observation):
        for death in event.get("headers", {}).get("x-death", []):
            death.pop("time", None)
