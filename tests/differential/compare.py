"""Sends the same random operations to Leveret and to RabbitMQ, and compares all that a client sees."""
import argparse
import collections
import sys
import time

import pika
from pika.spec import Basic

from avoidances import MASKS, VETOES
from client import Client, events
from generator import Generator
from state import State

RUNS_OF_A_DISAGREEMENT = 3


class Sequence:
    def __init__(self, seed, options, patience=1):
        self.options, self.patience = options, patience
        self.state = State()
        self.generator = Generator(seed, self.state, pika.URLParameters(options.leveret).credentials.username)
        self.leveret, self.rabbitmq = Client(options.leveret), Client(options.rabbitmq)
        self.vetoes = [rule for name, rule in VETOES.items() if name not in options.without]
        self.masks = [rule for name, rule in MASKS.items() if name not in options.without]
        self.history = []  # Each operation, with what Leveret did.
        self.counts = collections.Counter()

    def run(self):
        """Returns whether the brokers agreed."""
        try:
            return all(self.step(operation) for operation in self.operations())
        finally:
            self.last_from_rabbitmq = self.rabbitmq.observation
            for client in (self.leveret, self.rabbitmq):
                client.clean_up(self.generator.queues, self.generator.exchanges)

    def operations(self):
        for step in range(self.generator.length):
            while not self.allows(operation := self.generator.propose(step)):
                pass
            yield operation
        yield from filter(self.allows, self.generator.closing_operations())

    def allows(self, operation):
        return not any(rule(operation, self.state) for rule in self.vetoes)

    def step(self, operation):
        self.leveret.perform(operation)
        self.rabbitmq.perform(operation)
        self.state.note_reply(operation, self.leveret.observation)
        queues = {name: queue.connection for name, queue in self.state.queues.items()}
        # Leveret is asked again each time too, as its confirms wait for the disk and its expiry for a timer.
        deadline, pause, agreements = time.monotonic() + self.options.wait, 0.0005, 0
        while agreements < self.patience:
            if self.look(self.leveret, queues) == self.look(self.rabbitmq, queues) and not self.is_owed(operation):
                agreements += 1
            elif time.monotonic() < deadline:
                agreements = 0
                time.sleep(pause)
                pause = min(2 * pause, 0.05)
            else:
                break
        seen = self.leveret.observation
        self.history.append((operation, seen))
        self.state.note_effects(seen)
        self.counts["operations"] += 1
        self.counts.update(event["method"] for event in events(seen))
        self.counts["dead letters"] += sum("x-death" in event.get("headers", {}) for event in events(seen))
        return agreements > 0

    def is_owed(self, operation):
        return (operation.is_a(Basic.Publish) and self.state.channels[operation.place].confirms
                and (operation.place, "confirms") not in self.leveret.observation)

    def look(self, client, queues):
        observation = client.look(queues)
        for rule in self.masks:
            rule(observation, self.state)
        return observation

    def report(self):
        for number, (operation, seen) in enumerate(self.history):
            print(f"{number:3} {operation}\n        {summary(seen)}")
        ours, theirs = self.history[-1][1], self.last_from_rabbitmq
        for key in sorted(ours.keys() | theirs.keys(), key=str):
            if ours.get(key) == theirs.get(key):
                print(f"same      {key}: {ours[key]}")
            else:
                print(f"DIFFERENT {key}\n  Leveret:  {ours.get(key)}\n  RabbitMQ: {theirs.get(key)}")


def summary(observation):
    telling = ("method", "reply_code", "consumer_tag", "delivery_tag", "body")
    said = [" ".join(str(event[field]) for field in telling if field in event) for event in events(observation)]
    return "; ".join(said + [f"{name}={seen}" for (kind, name), seen in observation.items() if kind == "queue"])


def check(seed, options):
    """Returns the sequence if it agreed, and prints it if not.

    A barrier cannot see a message on its way between two of RabbitMQ's queues, so the next operation may overtake it.
    A disagreement is excused only if, in a slower run, Leveret does just the same and RabbitMQ now does so too.
    """
    first = Sequence(seed, options)
    if first.run():
        return first
    for _ in range(RUNS_OF_A_DISAGREEMENT - 1):
        again = Sequence(seed, options, patience=5)
        if again.run() and all(old[1] == new[1] for old, new in zip(first.history, again.history)):
            print(f"seed {seed}: RabbitMQ disagreed with itself after {first.history[-1][0]}", flush=True)
            again.counts["reruns"] += 1
            return again
    print(f"seed {seed} disagrees; replay it with --seed {seed} --sequences 1")
    first.report()
    return None


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("leveret", metavar="LEVERET_URI")
    parser.add_argument("rabbitmq", metavar="RABBITMQ_URI", help="with the same user and virtual host")
    parser.add_argument("--seed", type=int, default=1, help="of the first sequence; the next has the next")
    parser.add_argument("--sequences", type=int, default=100)
    parser.add_argument("--wait", type=float, default=2, metavar="SECONDS", help="for the brokers to converge")
    parser.add_argument("--keep-going", action="store_true", help="do not stop at the first disagreement")
    parser.add_argument("--without", action="append", default=[], choices=[*VETOES, *MASKS], metavar="AVOIDANCE",
                        help="turn off one of: %(choices)s")
    return parser.parse_args()


def main():
    options, counts, start = parse_options(), collections.Counter(), time.monotonic()
    for seed in range(options.seed, options.seed + options.sequences):
        try:
            sequence = check(seed, options)
        except Exception:
            print(f"seed {seed} could not be finished")
            raise
        counts += sequence.counts if sequence else collections.Counter()
        counts["agreed" if sequence else "disagreed"] += 1
        if not sequence and not options.keep_going:
            break
    seconds = time.monotonic() - start
    print(f"{counts['agreed']} sequences agreed and {counts['disagreed']} did not, in {seconds:.0f} s: "
          f"{counts['operations']} operations, {counts['Basic.Deliver'] + counts['Basic.GetOk']} deliveries "
          f"({counts['dead letters']} dead letters), {counts['Basic.Return']} returns, "
          f"{counts['Basic.Ack'] + counts['Basic.Nack']} confirms, {counts['Basic.Cancel']} cancel notices, "
          f"{counts['Channel.Close'] + counts['Connection.Close']} errors, {counts['reruns']} reruns")
    return 1 if counts["disagreed"] else 0


if __name__ == "__main__":
    sys.exit(main())
