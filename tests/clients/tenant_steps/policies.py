"""Steps for operator policies."""
import random

import amqp

from tenant_steps.site import HOST, take_all
from waiting import wait_until

KIND = "operator-policies"
LONG = 600_000
DEFINITIONS = [
    {"max-length": 0}, {"max-length-bytes": 1}, {"message-ttl": 0}, {"expires": 1}, {"delivery-limit": 1},
    {"overflow": "reject-publish"}, {"max-in-memory-length": 1}, {"max-in-memory-bytes": 1}, {"target-group-size": 3},
    {"queue-version": 2}, {}, {"max-length": -1}, {"max-length": "1"}, {"max-length": 1.5}, {"message-ttl": -1},
    {"expires": 0}, {"overflow": "spill"}, {"dead-letter-exchange": "x"}, {"alternate-exchange": "x"},
    {"max-age": "1D"}, {"bananas": 1}, {"max-length": 1, "bananas": 1}]


def put(site, kind, name, pattern, definition, **fields):
    site.api.put(kind, HOST, name, pattern=pattern, definition=definition, **{"apply-to": "queues"} | fields)


def routes(site):
    cap = {"pattern": "^q", "definition": {"max-length": 5}}
    site.show("none at first", KIND)
    site.status("set", "PUT", KIND, HOST, "cap", body=cap)
    site.show("with defaults", KIND, HOST, "cap")
    site.status("change", "PUT", KIND, HOST, "cap", body=cap | {"priority": -3, "apply-to": "queues"})
    site.show("all", KIND)
    site.show("of the host", KIND, HOST)
    site.show("not among the policies", "policies")
    site.show("to a policymaker", KIND, HOST, api=site.ann)
    site.show("one, to a policymaker", KIND, HOST, "cap", api=site.ann)
    site.status("set by a policymaker", "PUT", KIND, HOST, "cap", body=cap, api=site.ann)
    site.status("delete by a policymaker", "DELETE", KIND, HOST, "cap", api=site.ann)
    for step in "delete", "delete again":
        site.status(step, "DELETE", KIND, HOST, "cap")
    site.show("an absent one", KIND, HOST, "cap")
    site.show("of an absent host", KIND, "absent")
    site.status("set in an absent host", "PUT", KIND, "absent", "cap", body=cap)
    changes = [{"definition": definition} for definition in DEFINITIONS] + [
        {"pattern": "("}, {"priority": "high"}, {"definition": 5},
        *({"apply-to": kind} for kind in ("all", "exchanges", "quorum_queues", "bananas"))]
    for number, change in enumerate(changes):
        site.status(f"set with {change}", "PUT", KIND, HOST, str(number), body=cap | change)
    for field in cap:
        site.status(f"set with only {field}", "PUT", KIND, HOST, field, body={field: cap[field]})


def shown_policies(site, queue, is_settled=lambda shown: shown["effective_policy_definition"] is not None):
    def observe():
        shown = site.api.get("queues", HOST, queue)
        return {field: shown.get(field) for field in ("policy", "operator_policy", "effective_policy_definition")}

    return site.settled(observe, is_settled, f"{queue} shows its policies")


def fill(channel, queue, count=6):
    """Publishes bodies of two bytes, and returns the numbers of those that were refused."""
    refused = []
    for number in range(count):
        try:
            channel.basic_publish_confirm(amqp.Message(b"m%d" % number), "", queue)
        except amqp.exceptions.MessageNacked:
            refused.append(number)
    return refused


def bodies(channel, queue):
    return [message.body for message in take_all(channel, queue)]


def random_settings(chance, has_overflow):
    """A TTL is either 0 or longer than the test, so that no outcome depends on timing."""
    choices = {"max-length": range(1, 6), "max-length-bytes": range(2, 12), "expires": range(LONG, LONG + 9),
               "message-ttl": [0, *range(LONG, LONG + 5)]}
    if has_overflow:
        choices["overflow"] = ["drop-head", "reject-publish"]
    return {key: chance.choice(choices[key]) for key in chance.sample(sorted(choices), chance.randint(1, 3))}


def random_merges(site, seed, operators_set_overflow):
    chance, channel, cases = random.Random(seed), site.connect().channel(), {}
    # RabbitMQ tells a running queue of a policy in the background, so each queue comes after its policies.
    for queue in (f"q{number}" for number in range(30)):
        case = cases[queue] = {}
        for kind in "policies", KIND:
            for priority in chance.sample(range(-2, 3), chance.choice([0, 1, 1, 1, 2])):
                definition = random_settings(chance, kind == "policies" or operators_set_overflow)
                put(site, kind, f"{queue} at {priority}", f"^{queue}$", definition, priority=priority)
                case[kind, priority] = definition
    for queue, case in cases.items():
        settings = random_settings(chance, True) if chance.random() < 0.6 else {}
        case["arguments"] = {f"x-{key}": value for key, value in settings.items()}
        channel.queue_declare(queue, durable=True, auto_delete=False, arguments=case["arguments"])
    for queue, case in cases.items():
        site.note(f"{queue} with {case}",
                  shown_policies(site, queue) | {"refused": fill(channel, queue), "kept": bodies(channel, queue)})


def changes_to_a_live_queue(site):
    channel = site.connect().channel()
    channel.queue_declare("q", durable=True, auto_delete=False, arguments={"x-max-length": 5})
    fill(channel, "q")

    def look(step, operator_policy):
        site.note(step, shown_policies(site, "q", lambda shown: shown["operator_policy"] == operator_policy))

    put(site, "policies", "own", "^q$", {"max-length": 4, "dead-letter-exchange": "amq.fanout"})
    put(site, KIND, "cap", "^q$", {"max-length": 2, "expires": LONG})
    look("capped", "cap")
    site.note("trimmed at once", bodies(channel, "q"))
    put(site, KIND, "loose", "", {"max-length": 9}, priority=1)
    look("under a higher priority", "loose")
    site.note("only that one applies", (fill(channel, "q"), bodies(channel, "q")))
    site.api.delete("policies", HOST, "own")
    for name in "cap", "loose":
        site.api.delete(KIND, HOST, name)
    look("with none", None)
    site.note("the argument applies again", (fill(channel, "q"), bodies(channel, "q")))


def quorum_delivery_limits(site):
    channel = site.connect().channel()
    channel.queue_declare("dead", durable=True, auto_delete=False)
    for limits in (1, 2, 3), (3, 1, 2), (2, 3, 1):
        queue = "q%d%d%d" % limits
        put(site, KIND, queue, queue, {"delivery-limit": limits[0]})
        put(site, "policies", queue, queue, {"delivery-limit": limits[1], "dead-letter-exchange": "",
                                             "dead-letter-routing-key": "dead"})
        channel.queue_declare(queue, durable=True, auto_delete=False,
                              arguments={"x-queue-type": "quorum", "x-delivery-limit": limits[2]})
        fill(channel, queue, 1)
        deliveries = []

        def dead_letter():
            if message := channel.basic_get(queue):
                deliveries.append(message)
                channel.basic_reject(message.delivery_tag, requeue=True)
            return take_all(channel, "dead")

        (dead,) = wait_until(dead_letter, "the message dies")
        site.note(f"limits of {limits}", (len(deliveries), dead.headers["x-first-death-reason"]))
