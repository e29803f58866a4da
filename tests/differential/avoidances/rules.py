"""The tables of avoidances, and the questions that several of them ask."""
from pika.spec import Basic, Queue

VETOES = {}
MASKS = {}


def veto(rule):
    VETOES[rule.__name__] = rule
    return rule


def mask(rule):
    MASKS[rule.__name__] = rule
    return rule


def declared(operation):
    """The arguments of a queue.declare, and none for any other operation."""
    return operation.is_a(Queue.Declare) and operation.method.arguments or {}


def declares_quorum(operation):
    return declared(operation).get("x-queue-type") == "quorum"


def dead_letter_sources(state):
    return [name for name, queue in state.queues.items() if "x-dead-letter-exchange" in queue.arguments]


def expires_at_once(operation):
    return operation.is_a(Basic.Publish) and operation.properties.expiration == "0"
