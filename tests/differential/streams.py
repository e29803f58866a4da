"""Sends the same random operations on streams to Leveret and to RabbitMQ, and compares all that a client sees."""
import argparse
import collections
import contextlib
import sys
import time

import pika
from pika.spec import Basic, Channel, Connection

from client import Client, Operation, events
from compare import summary
from stream_avoidances import MASKS, VETOES
from stream_generator import Generator

WITNESS_CONNECTION = 2
INTERNAL_ERROR, PRECONDITION_FAILED = 541, 406


class Disk:
    """Waits until Leveret has synced all that it has taken, since only then does a stream deliver it."""

    def __init__(self, uri):
        self._connection = pika.BlockingConnection(pika.URLParameters(uri))
        self._channel = self._connection.channel()
        self._channel.confirm_delivery()
        self._channel.queue_declare("stream-sync", durable=True, arguments={"x-max-length": 1})

    def wait(self):
        self._channel.basic_publish("", "stream-sync", b"", pika.BasicProperties(delivery_mode=2))

    def close(self):
        self._channel.queue_delete("stream-sync")
        self._connection.close()


def reply_codes(observation):
    return {event["reply_code"] for event in events(observation) if event["method"].endswith(".Close")}


class Sequence:
    def __init__(self, seed, options, disk):
        self.options, self.disk, self.generator = options, disk, Generator(seed)
        self.leveret, self.rabbitmq = Client(options.leveret), Client(options.rabbitmq)
        self.vetoes = [rule for name, rule in VETOES.items() if name not in options.without]
        self.masks = [rule for name, rule in MASKS.items() if name not in options.without]
        self.history = []  # Each operation, with what Leveret and RabbitMQ did.
        self.counts = collections.Counter()

    def run(self):
        """Returns whether the brokers agreed."""
        try:
            for operation in self.operations():
                if self.step(operation):
                    continue
                _, ours, theirs = self.history[-1]
                # Leveret refuses or tolerates the bad input for which RabbitMQ drops the connection.
                if INTERNAL_ERROR not in reply_codes(theirs) or reply_codes(ours) - {PRECONDITION_FAILED}:
                    return False
                self.counts["internal errors"] += 1
                if self.options.show_541:
                    print(f"{operation}: {summary(ours)}", flush=True)
                # If Leveret has acted on it, the brokers' states now differ, so the sequence ends.
                if not reply_codes(ours):
                    return True
                if not self.step(Operation(operation.place, Connection.Close(200, "", 0, 0))):
                    return False
            return True
        finally:
            for client in self.leveret, self.rabbitmq:
                client.clean_up([*self.generator.names, self.generator.source], [self.generator.exchange])

    def operations(self):
        generator, witnessed = self.generator, set()
        yield from generator.opening_operations()
        marked_step = generator.random.randrange(4 * self.options.length)
        for step in range(self.options.length):
            # A reader of everything shows when RabbitMQ has written a message, which the next operation must wait for.
            for name in sorted(generator.streams.keys() - witnessed):
                place = (WITNESS_CONNECTION, 1 + generator.names.index(name))
                yield Operation(place, Channel.Close(200, "", 0, 0))
                yield Operation(place, Basic.Qos(prefetch_count=10_000))
                yield Operation(place, Basic.Consume(queue=name, consumer_tag="witness",
                                                     arguments={"x-stream-offset": "first"}))
            witnessed = set(generator.streams)
            if step == marked_step:
                generator.mark_time()
            while not (operation := generator.propose()) or any(rule(operation, generator) for rule in self.vetoes):
                pass
            yield operation

    def step(self, operation):
        self.leveret.perform(operation)
        self.rabbitmq.perform(operation)
        deadline, pause, agreements = time.monotonic() + self.options.wait, 0.001, 0
        while agreements < 2 and time.monotonic() < deadline:
            self.disk.wait()
            if self.look(self.leveret) == self.look(self.rabbitmq):
                agreements += 1
            elif INTERNAL_ERROR in reply_codes(self.rabbitmq.observation):
                break
            else:
                agreements = 0
                time.sleep(pause)
                pause = min(2 * pause, 0.05)
        seen = self.leveret.observation
        self.history.append((operation, seen, self.rabbitmq.observation))
        self.generator.note(operation, seen)
        self.counts["operations"] += 1
        self.counts.update(event["method"] for event in events(seen))
        self.counts["dead letters"] += sum("x-first-death-queue" in event.get("headers", {}) for event in events(seen))
        return agreements > 0

    def look(self, client):
        # Counting the source queue is a round trip on the witnesses' connection, which collects their deliveries.
        observation = client.look({self.generator.source: WITNESS_CONNECTION})
        for event in events(observation):
            for rule in self.masks:
                rule(event)
        return observation

    def report(self):
        for operation, seen, _ in self.history if self.options.sequences == 1 else self.history[-1:]:
            print(f"    {str(operation):.600}\n        {summary(seen):.200}")
        _, ours, theirs = self.history[-1]
        for key in sorted(ours.keys() | theirs.keys(), key=str):
            if ours.get(key) != theirs.get(key):
                print(f"  DIFFERENT {key}\n    Leveret:  {str(ours.get(key)):.1500}\n"
                      f"    RabbitMQ: {str(theirs.get(key)):.1500}", flush=True)


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("leveret", metavar="LEVERET_URI")
    parser.add_argument("rabbitmq", metavar="RABBITMQ_URI", help="with the same user and virtual host")
    parser.add_argument("--seed", type=int, default=1, help="of the first sequence; the next has the next")
    parser.add_argument("--sequences", type=int, default=100)
    parser.add_argument("--length", type=int, default=80, help="random operations in a sequence")
    parser.add_argument("--wait", type=float, default=2, metavar="SECONDS", help="for the brokers to converge")
    parser.add_argument("--show-541", action="store_true", help="print each operation that RabbitMQ answers with 541")
    parser.add_argument("--without", action="append", default=[], choices=[*VETOES, *MASKS], metavar="AVOIDANCE",
                        help="turn off one of: %(choices)s")
    return parser.parse_args()


def main():
    options, counts, start = parse_options(), collections.Counter(), time.monotonic()
    with contextlib.closing(Disk(options.leveret)) as disk:
        for seed in range(options.seed, options.seed + options.sequences):
            sequence = Sequence(seed, options, disk)
            agrees = sequence.run()
            counts += sequence.counts
            counts["agreed" if agrees else "disagreed"] += 1
            if not agrees:
                print(f"seed {seed} disagrees; replay it with --seed {seed} --sequences 1")
                sequence.report()
    print(f"{counts['agreed']} sequences agreed and {counts['disagreed']} did not, in "
          f"{time.monotonic() - start:.0f} s: {counts['operations']} operations, {counts['Basic.Deliver']} deliveries "
          f"({counts['dead letters']} dead letters), {counts['Channel.Close'] + counts['Connection.Close']} errors, "
          f"{counts['internal errors']} internal errors on RabbitMQ")
    return 1 if counts["disagreed"] else 0


if __name__ == "__main__":
    sys.exit(main())
