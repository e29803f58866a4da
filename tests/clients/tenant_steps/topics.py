"""Steps for topic permissions."""
import random

from http_api import EVERYTHING
from tenant_steps.site import HOST, publish, take_all

KIND = "topic-permissions"
WORDS = ["ann", "shop", "a", "b", "ab", "A", "*", "#", "", "{username}"]
PIECES = ["{username}", "{vhost}", "({username}|a)", "a", "b", "[ab]+", "[^.]*", ".*", r"\*", "#", r"\w{2,3}", "a?"]


def routes(site):
    grant = {"exchange": "amq.topic", "write": "^a", "read": "^b"}
    site.show("none at first", KIND)
    site.show("none of its own at first", KIND, HOST, "ann")
    for step, change in ("set", {}), ("change", {"read": ""}), ("set for an absent exchange", {"exchange": "later"}):
        site.status(step, "PUT", KIND, HOST, "ann", body=grant | change)
    for route in [(KIND,), (KIND, HOST, "ann"), (KIND, HOST, "ann", "later"), (KIND, HOST, "absent"),
                  ("users", "ann", KIND), ("users", "absent", KIND),
                  ("vhosts", HOST, KIND), ("vhosts", "absent", KIND)]:
        site.show("/".join(route), *route)
    site.show("to a policymaker", KIND, api=site.ann)
    site.status("set by a policymaker", "PUT", KIND, HOST, "ann", body=grant, api=site.ann)
    site.status("set for an absent user", "PUT", KIND, HOST, "absent", body=grant)
    site.status("set in an absent host", "PUT", KIND, "absent", "ann", body=grant)
    for field in grant:
        site.status(f"set without {field}", "PUT", KIND, HOST, "ann",
                    body={name: value for name, value in grant.items() if name != field})
    for field in "write", "read":
        site.status(f"set a broken {field}", "PUT", KIND, HOST, "ann", body=grant | {field: "("})
    site.api.delete("permissions", HOST, "ann")
    site.show("after the permissions go", KIND)
    for step, more in ("delete one", ["later"]), ("delete again", ["later"]), ("delete all", []), ("delete none", []):
        site.status(step, "DELETE", KIND, HOST, "ann", *more)
        site.show(f"after {step}", KIND)


def prepare(site):
    channel = site.connect().channel()
    channel.queue_declare("q", durable=True, auto_delete=False)
    for name, kind in ("news", "topic"), ("other", "topic"), ("plain", "direct"), ("front", "fanout"):
        channel.exchange_declare(name, kind, auto_delete=False)
    return channel


def every_use(channel, exchange, key):
    return {"publish": lambda: publish(channel, exchange, key),
            "bind": lambda: channel.queue_bind("q", exchange, key),
            "unbind": lambda: channel.queue_unbind("q", exchange, key),
            "bind from": lambda: channel.exchange_bind("other", exchange, key),
            "unbind from": lambda: channel.exchange_unbind("other", exchange, key),
            "bind to": lambda: channel.exchange_bind(exchange, "front", key),
            "unbind to": lambda: channel.exchange_unbind(exchange, "front", key)}


def refusals(site):
    guest = prepare(site)
    for exchange in "news", "plain":
        site.api.put(KIND, HOST, "ann", exchange=exchange, write=r"^{username}\.", read=r"^{vhost}\.")
    ann = site.connect("ann").channel()
    for exchange, key in [("news", "ann.a"), ("news", "shop.#"), ("news", "#"), ("news", ""), ("plain", "x"),
                          ("amq.topic", "x")]:
        for use, action in every_use(ann, exchange, key).items():
            site.attempt(f"{use} {exchange} {key!r}", action)
    site.attempt("another user", lambda: publish(guest, "news", "x"))
    for header in "CC", "BCC":
        for key in "ann.b", "bob.b":
            site.attempt(f"{header} {key}", lambda: publish(ann, "news", "ann.a", application_headers={header: [key]}))
    site.status("bind over HTTP", "POST", "bindings", HOST, "e", "news", "q", "q", body={"routing_key": "shop.a"},
                api=site.ann)
    site.status("bind over HTTP, refused", "POST", "bindings", HOST, "e", "news", "q", "q", body={"routing_key": "x"},
                api=site.ann)

    guest.queue_bind("q", "news", "#")
    guest.exchange_bind("news", "front")
    for exchange, key in ("news", "ann.direct"), ("news", "bob.direct"), ("front", "bob.indirect"):
        site.attempt(f"route {key}", lambda: publish(ann, exchange, key))
    site.note("routed", [message.delivery_info["routing_key"] for message in take_all(guest, "q")])

    site.api.put("permissions", HOST, "ann", **EVERYTHING | {"write": "^$"})
    site.attempt("without the permission to write", lambda: publish(site.connect("ann").channel(), "news", "x"))


def random_patterns(site, seed):
    chance = random.Random(seed)
    prepare(site)

    def pattern():
        middle = r"\.".join(chance.choices(PIECES, k=chance.choice([1, 1, 2])))
        return chance.choice(["", "^"]) + middle + chance.choice(["", "", "$"]) if chance.random() < 0.9 else ""

    connection = site.connect("ann")
    for number in range(25):
        patterns = {"write": pattern(), "read": pattern()}
        site.api.put(KIND, HOST, "ann", exchange="news", **patterns)
        # A channel of RabbitMQ's remembers the keys that it has allowed.
        with connection.channel() as channel:
            for turn in range(12):
                key = ".".join(chance.choices(WORDS, k=chance.randint(1, 3)))
                uses = every_use(channel, "news", key)
                use = chance.choice(["publish", "publish", *uses])
                site.attempt(f"{number}.{turn}: {use} {key!r} under {patterns}", uses[use])
