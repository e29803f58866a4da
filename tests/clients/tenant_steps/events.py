"""Steps for amq.rabbitmq.event and amq.rabbitmq.trace."""
import contextlib

from http_api import EVERYTHING
from tenant_steps.site import HOST, outcome, publish, take_all
from waiting import wait_until

# Their values are times, addresses or Erlang terms, so only their presence is compared.
OPAQUE = {"timestamp_in_ms", "connected_at", "node", "pid", "connection", "connection_name", "channel", "host", "port",
          "peer_host", "peer_port", "protocol", "arguments", "client_properties", "error"}
# These describe RabbitMQ's own processes and records, or TLS on a connection that has none.
RABBITMQ_ONLY = {"cluster_state", "metadata", "protected_from_deletion", "deletion_protection", "leader", "members",
                 "owner_pid", "consumer_count", "peer_cert_issuer", "peer_cert_subject", "peer_cert_validity",
                 "ssl_cipher", "ssl_hash", "ssl_key_exchange", "ssl_protocol"}
# The manual says that a parameter's value is left out.
LEFT_OUT = RABBITMQ_ONLY | {"value"}


def key_of(message):
    return message.delivery_info["routing_key"]


def headers_of(message):
    """A client's name has its ports in it, which differ between the brokers."""
    return {name: "present" if name in OPAQUE or " -> " in str(value) else value
            for name, value in message.headers.items() if name not in LEFT_OUT}


def keep_shared(expected, actual):
    """Leveret may add headers. An event that only one broker sends shows in its step's list of keys, and only there."""
    for one, other in (expected, actual), (actual, expected):
        for step in [step for step in one if isinstance(one[step], dict) and step not in other]:
            del one[step]
    for step, headers in actual.items():
        if isinstance(headers, dict):
            actual[step] = {name: value for name, value in headers.items() if name in expected[step]}


class Listener:
    def __init__(self, site):
        self.site, self.channel = site, site.connect(host="/").channel()
        self.queue = self.channel.queue_declare(exclusive=True).queue
        self.channel.queue_bind(self.queue, "amq.rabbitmq.event", "#")
        self.collect([])

    def collect(self, awaited):
        """Returns the events since the last call. A marker follows the awaited ones, so that any extra one is seen."""
        events = []

        def so_far():
            events.extend(take_all(self.channel, self.queue))
            return {(key_of(event), event.headers.get("name")) for event in events}

        self.site.settled(so_far, lambda seen: set(awaited) <= {key for key, _ in seen}, f"{awaited} have come")
        self.channel.exchange_declare("marker", "direct")
        self.channel.exchange_delete("marker")
        wait_until(lambda: ("exchange.deleted", "marker") in so_far(), "the marker has come")
        # RabbitMQ locks an exchange that it is deleting with a parameter, and announces that too.
        return [event for event in events if event.headers.get("name") != "marker"
                and event.headers.get("component") != "exchange-delete-in-progress"]

    @contextlib.contextmanager
    def step(self, name, *awaited):
        """Notes the keys of the block's events, and the headers of each. RabbitMQ may send the awaited ones late."""
        yield
        events = self.collect(awaited)
        keys = sorted(map(key_of, events))
        self.site.note(name, keys)
        for event in events:
            key = key_of(event)
            which = key if keys.count(key) == 1 else f"{key} {event.headers['name']!r}"
            self.site.note(f"{name}: {which}", headers_of(event) | {
                "body": event.body, "delivery_mode": event.delivery_mode, "has_timestamp": bool(event.timestamp)})


def accounts(site):
    api, step = site.api, Listener(site).step
    with step("add a user"):
        api.put("users", "bob", password="bob", tags="management")
    with step("change a user"):
        api.put("users", "bob", password="new", tags="monitoring")
    with step("set an empty password"):
        api.put("users", "bob", password="", tags="management")
    with step("set an empty hash"):
        api.put("users", "bob", password_hash="", tags="monitoring")
    with step("permit"):
        api.put("permissions", HOST, "bob", **EVERYTHING | {"read": "^a"})
    with step("permit topics"):
        api.put("topic-permissions", HOST, "bob", exchange="amq.topic", write="^a", read="^b")
    with step("limit a user"):
        api.put("user-limits", "bob", "max-channels", value=3)
    with step("lift a user's limit"):
        api.delete("user-limits", "bob", "max-channels")
    with step("revoke topics"):
        api.delete("topic-permissions", HOST, "bob")
    with step("revoke"):
        api.delete("permissions", HOST, "bob")
    with step("delete a user"):
        api.delete("users", "bob")


def hosts(site):
    api, step = site.api, Listener(site).step
    with step("add a host"):
        api.put("vhosts", "lab", description="Trials")
    with step("describe a host"):
        api.put("vhosts", "lab", description="Tests")
    with step("limit a host"):
        api.put("vhost-limits", "lab", "max-queues", value=3)
    with step("lift a host's limit"):
        api.delete("vhost-limits", "lab", "max-queues")
    with step("limit a host again"):
        api.put("vhost-limits", "lab", "max-connections", value=4)
    with step("give a host a policy"):
        api.put("policies", "lab", "cap", pattern="^q$", definition={"max-length": 1})
    with step("delete a host", "vhost.down"):
        api.delete("vhosts", "lab")


def policies(site):
    api, step = site.api, Listener(site).step
    with step("add a queue", "queue.created"):
        api.put("queues", HOST, "q", durable=True)
    for kind in "policies", "operator-policies":
        with step(f"set {kind}"):
            api.put(kind, HOST, "cap", pattern="q", definition={"max-length": 1}, priority=2, **{"apply-to": "queues"})
        with step(f"delete {kind}"):
            api.delete(kind, HOST, "cap")
    with step("set a global parameter"):
        api.put("global-parameters", "site", value="north")
    with step("delete a global parameter"):
        api.delete("global-parameters", "site")


def clients(site):
    step = Listener(site).step
    with step("fail to log in", "user.authentication.failure", "connection.closed"):
        outcome(lambda: site.connect("ann", password="wrong"))
    with step("connect", "connection.created"):
        connection = site.connect("ann")
    with step("open a channel", "channel.created"):
        channel = connection.channel()
    with step("declare an exchange"):
        channel.exchange_declare("news", "topic", durable=True, auto_delete=False)
    with step("declare a queue", "queue.created"):
        channel.queue_declare("q", durable=True, auto_delete=False)
    with step("declare them again"):
        channel.exchange_declare("news", "topic", durable=True, auto_delete=False)
        channel.queue_declare("q", durable=True, auto_delete=False)
    with step("bind"):
        channel.queue_bind("q", "news", "a.#")
    with step("bind an exchange"):
        channel.exchange_bind("amq.fanout", "news", "b")
    with step("consume", "consumer.created"):
        channel.basic_qos(0, 7, False)
        channel.basic_consume("q", "worker")
    with step("cancel", "consumer.deleted"):
        channel.basic_cancel("worker")
    with step("unbind"):
        channel.queue_unbind("q", "news", "a.#")
    with step("delete a queue", "queue.deleted"):
        channel.queue_delete("q")
    with step("delete a bound exchange"):
        channel.exchange_delete("news")
    with step("declare an exclusive queue", "queue.created"):
        channel.queue_declare("mine", exclusive=True)
    with step("close a channel", "channel.closed"):
        channel.close()
    with step("disconnect", "connection.closed", "queue.deleted"):
        connection.close()


def firehose(site):
    site.api.put("vhosts", HOST, tracing=True)
    site.note("shown", site.api.get("vhosts", HOST)["tracing"])
    guest, ann = site.connect().channel(), site.connect("ann").channel()
    for queue, exchange in ("trace", "amq.rabbitmq.trace"), ("q", "amq.topic"):
        guest.queue_declare(queue, durable=True, auto_delete=False)
        guest.queue_bind(queue, exchange, "#")

    def note(step):
        (copy,) = wait_until(lambda: take_all(guest, "trace"), f"{step} is traced")
        site.note(step, headers_of(copy) | {"key": key_of(copy), "body": copy.body})

    publish(ann, "amq.topic", "a.b", b"body", content_type="text/plain", priority=3, delivery_mode=2,
            application_headers={"CC": ["c"], "n": 1})
    note("a publish")
    ann.basic_reject(ann.basic_get("q").delivery_tag, requeue=True)
    note("a get")
    ann.basic_consume("q", no_ack=True, callback=lambda message: None)
    note("a redelivery")
    publish(ann, "amq.direct", "nowhere", b"lost")
    note("an unroutable publish")
    publish(ann, "", "nowhere", b"lost")
    note("a publish to an absent queue")
    site.attempt("a publish to the trace", lambda: publish(ann, "amq.rabbitmq.trace", "x"))
