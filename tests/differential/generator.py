"""Proposes random operations. Most make sense in the current state, so that a sequence gets somewhere; some do not."""
import copy
import random

from pika.spec import Basic, BasicProperties, Channel, Confirm, Connection, Exchange, Queue, Tx

from client import PLACES, Operation

KEYS = ["a", "a", "b", "a.b", "a.b.c", ""]
PATTERNS = KEYS + ["#", "#", "*", "a.*", "a.#", "#.b", "*.#.c", "#.#"]
LONG_TTLS = [3_600_000, 134_217_728_000]


class Generator:
    def __init__(self, seed, state, user):
        self.random, self.state, self.user = random.Random(seed), state, user
        # The seed is in the names, so that runs over different seeds can use the same brokers at once.
        self.queues = [f"diff{seed}.q{n}" for n in range(3)]
        self.exchanges = [f"diff{seed}.x{n}" for n in range(3)]
        self.uses_quorum = self.chance(0.2)
        self.uses_ring = self.chance(0.2)
        # Consumers seldom compete unless most of the traffic goes through one queue.
        self.focus = self.pick([0, 0.9])
        self.places = self.random.sample(PLACES, self.random.randint(2, len(PLACES)))
        self.length = self.random.randint(40, 60)
        self.serial = 0
        weights = {
            self.declare_queue: 3, self.declare_exchange: 2, self.delete_queue: 1, self.delete_exchange: 0.7,
            self.purge: 1, self.bind: 6, self.unbind: 1.5, self.publish: 40, self.get: 10, self.consume: 10,
            self.cancel: 2, self.qos: 4, self.settle: 30, self.recover: 1.5, self.select: 4, self.end_transaction: 1,
            self.close: 1.5,
        }
        if self.focus:
            weights |= {self.qos: 10, self.consume: 14, self.bind: 2, self.declare_exchange: 0.5}
        # Each sequence has its own mix, which reaches deeper states than one average mix would.
        self.weights = {make: weight * self.pick([0.3, 1, 1, 2]) for make, weight in weights.items()}

    def propose(self, step):
        self.serial += 1
        self.place = self.pick(self.places)
        if step < 9:
            make = [self.declare_queue, self.declare_exchange, self.bind][step // 3]
        elif len(self.state.queues) < 2 and self.chance(0.3):
            make = self.declare_queue
        elif (busy := self.places_with("uncommitted")) and self.chance(0.3):
            self.place, make = self.pick(busy), self.end_transaction
        else:
            make = self.random.choices(list(self.weights), list(self.weights.values()))[0]
        made = make()
        if made is None:
            return self.propose(step)
        return made if isinstance(made, Operation) else Operation(self.place, made)

    def closing_operations(self):
        """Bring to light what the sequence left unseen: surviving exchanges, and the messages in each queue."""
        for name in self.exchanges:
            yield Operation(PLACES[0], Exchange.Declare(exchange=name, type="direct", passive=True))
        for name, queue in list(self.state.queues.items()):
            for _ in range(queue.ready):
                yield Operation((queue.connection, 1), Basic.Get(queue=name, no_ack=True))

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, choices):
        return self.random.choice(list(choices))

    def some(self, options):
        """`options` maps a name to its probability and its possible values."""
        return {name: self.pick(values) for name, (probability, values) in options.items() if self.chance(probability)}

    def places_with(self, what):
        return [place for place in self.places if getattr(self.state.channels[place], what)]

    def queue(self):
        if self.state.queues and self.chance(self.focus):
            return next(iter(self.state.queues))
        return self.pick(self.state.queues if self.state.queues and self.chance(0.95) else self.queues)

    def exchange(self):
        if self.chance(0.03):
            return ""
        return self.pick(self.state.exchanges if self.state.exchanges and self.chance(0.95) else self.exchanges)

    def name_to_declare(self, pool, existing):
        missing = [name for name in pool if name not in existing]
        return self.pick(missing if missing and self.chance(0.85) else pool)

    def declare_queue(self):
        name = self.name_to_declare(self.queues, self.state.queues)
        if self.chance(0.08):
            return Queue.Declare(queue=name, passive=True)
        quorum = self.uses_quorum and self.chance(0.5)
        arguments = self.some({
            "x-max-length": (0.3, [0, 1, 2, 3]), "x-max-length-bytes": (0.1, [0, 10, 25]),
            "x-overflow": (0.3, ["drop-head", "reject-publish", "reject-publish-dlx"]),
            "x-message-ttl": (0.2, [0, *LONG_TTLS]), "x-expires": (0.05, LONG_TTLS),
            "x-single-active-consumer": (0.2, [True, True, False]),
            "x-max-priority": (0.02 if quorum else 0.25, [1, 3, 10]),
            "x-delivery-limit": (0.7 if quorum else 0.02, [0, 1, 2]),
            "x-queue-type": (1, ["quorum"]) if quorum else (0.1, ["classic"]),
            "x-queue-mode": (0.03, ["lazy", "default"]),
        }) | self.dead_lettering(name)
        if self.chance(0.02):
            arguments[self.pick(["x-max-length", "x-message-ttl", "x-overflow", "x-expires"])] = self.pick([-1, "no"])
        unusual = 0.02 if quorum else 0.12
        fresh = Queue.Declare(queue=name, durable=self.chance(0.98 if quorum else 0.3), exclusive=self.chance(unusual),
                              auto_delete=self.chance(unusual), arguments=arguments)
        return self.redeclare(self.state.queues[name].declaration, fresh) if name in self.state.queues else fresh

    def redeclare(self, old, fresh):
        """The same again, or with one field changed, or all new."""
        if self.chance(0.2):
            return fresh
        changed = copy.copy(old)
        if self.chance(0.6):
            field = self.pick(vars(old))
            setattr(changed, field, getattr(fresh, field))
        return changed

    def dead_lettering(self, name):
        if self.uses_ring:
            following = self.queues[(self.queues.index(name) + 1) % len(self.queues)]
            return {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": following}
        if self.chance(0.4):
            return {}
        if self.chance(0.4):
            return {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": self.pick(self.queues)}
        return self.some({"x-dead-letter-exchange": (0.97, self.exchanges + [""]),
                          "x-dead-letter-routing-key": (0.4, KEYS)})

    def declare_exchange(self):
        name = self.name_to_declare(self.exchanges, self.state.exchanges)
        fresh = Exchange.Declare(
            exchange=self.pick(["", "amq.mine"]) if self.chance(0.02) else name, passive=self.chance(0.08),
            type=self.pick(["direct", "fanout", "topic", "headers"]), durable=self.chance(0.3),
            auto_delete=self.chance(0.2), internal=self.chance(0.1),
            arguments=self.some({"alternate-exchange": (0.3, self.exchanges)}))
        return self.redeclare(self.state.exchanges[name], fresh) if name in self.state.exchanges else fresh

    def delete_queue(self):
        return Queue.Delete(queue=self.queue(), if_unused=self.chance(0.3), if_empty=self.chance(0.3))

    def delete_exchange(self):
        return Exchange.Delete(exchange=self.exchange(), if_unused=self.chance(0.4))

    def purge(self):
        return Queue.Purge(queue=self.queue())

    def headers(self):
        return self.some({"h": (0.5, [1, 2, "1"]), "i": (0.3, ["v", True, None]), "x-h": (0.3, [1, 2])})

    def bind(self):
        source, key, arguments = self.exchange(), self.pick(PATTERNS), {}
        if self.chance(0.1) or source in self.state.exchanges and self.state.exchanges[source].type == "headers":
            arguments = self.headers() | self.some({"x-match": (0.8, ["all", "any", "all-with-x", "any-with-x"] * 5
                                                                + ["some"])})
        if self.chance(0.25):
            return Exchange.Bind(destination=self.exchange(), source=source, routing_key=key, arguments=arguments)
        return Queue.Bind(queue=self.queue(), exchange=source, routing_key=key, arguments=arguments)

    def unbind(self):
        bind = self.pick(self.state.bindings) if self.state.bindings and self.chance(0.8) else self.bind()
        if isinstance(bind, Exchange.Bind):
            return Exchange.Unbind(**vars(bind))
        return Queue.Unbind(0, bind.queue, bind.exchange, bind.routing_key, bind.arguments)

    def publish(self):
        exchange = "" if self.chance(0.4 + self.focus / 2) else self.exchange()
        keys = KEYS if exchange else self.queues
        headers = self.headers() | {name: self.random.sample(keys, self.random.randint(0, 2))
                                    for name in ("CC", "BCC") if self.chance(0.12)}
        if self.chance(0.005):
            headers[self.pick(["CC", "BCC"])] = "not an array"
        properties = BasicProperties(headers=headers if headers or self.chance(0.2) else None, **self.some({
            "priority": (0.4, [0, 1, 2, 4, 5, 200]), "delivery_mode": (0.3, [1, 2]),
            "user_id": (0.08, [self.user] * 7 + ["nobody"]), "expiration": (0.15, ["0", "3600000"] * 10 + ["soon"]),
            "content_type": (0.1, ["text/plain"]), "message_id": (0.1, ["id"]), "correlation_id": (0.1, ["7"]),
            "reply_to": (0.05, ["back"]), "timestamp": (0.05, [0, 1_700_000_000]), "type": (0.05, ["kind"]),
        }))
        key = self.pick(KEYS) if exchange else self.queue()
        method = Basic.Publish(exchange=exchange, routing_key=key, mandatory=self.chance(0.3))
        return Operation(self.place, method, properties, f"m{self.serial}".ljust(self.pick([4, 4, 12]), ".").encode())

    def get(self):
        filled = [name for name, queue in self.state.queues.items() if queue.ready]
        return Basic.Get(queue=self.pick(filled) if filled and self.chance(0.8) else self.queue(),
                         no_ack=self.chance(0.2))

    def consume(self):
        taken = self.state.channels[self.place].consumers
        return Basic.Consume(queue=self.queue(), no_ack=self.chance(0.2), exclusive=self.chance(0.08),
                             consumer_tag=self.pick(taken) if taken and self.chance(0.03) else f"c{self.serial}",
                             arguments=self.some({"x-priority": (0.25, [-1, 0, 5])}))

    def cancel(self):
        if (places := self.places_with("consumers")) and self.chance(0.9):
            self.place = self.pick(places)
            return Basic.Cancel(self.pick(self.state.channels[self.place].consumers))
        return Basic.Cancel("unknown")

    def qos(self):
        return Basic.Qos(prefetch_count=self.pick([0, 1, 1, 1, 2, 3]), global_qos=self.chance(0.25))

    def settle(self):
        if self.chance(0.02):
            tag = self.pick([0, 1, 2, 99])
        elif places := self.places_with("unacked"):
            self.place = self.pick(places)
            tag = self.pick(self.state.channels[self.place].unacked) if self.chance(0.95) else 0
        else:
            return None
        multiple, requeue = self.chance(0.3 if tag else 0.8), self.chance(0.5)
        return self.pick([Basic.Ack(tag, multiple), Basic.Nack(tag, multiple, requeue), Basic.Reject(tag, requeue)])

    def recover(self):
        self.place = self.pick(self.places_with("unacked") or self.places)
        return Basic.Recover(requeue=True)

    def select(self):
        return Tx.Select() if self.chance(0.35) else Confirm.Select()

    def end_transaction(self):
        if self.state.channels[self.place].transactional or self.chance(0.2):
            return Tx.Commit() if self.chance(0.7) else Tx.Rollback()
        return None

    def close(self):
        return (Connection if self.chance(0.2) else Channel).Close(200, "", 0, 0)
