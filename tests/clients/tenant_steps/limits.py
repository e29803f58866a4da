"""Steps for the limits of virtual hosts and users."""
from http_api import EVERYTHING
from tenant_steps.site import ACCEPTED, HOST, in_order, outcome

BAD_BODIES = {"text": {"value": "many"}, "digits": {"value": "3"}, "fraction": {"value": 1.5}, "null": {"value": None},
              "list": {"value": [1]}, "no value": {}, "no JSON": b"{"}


def routes(site, kind, owner, first, second):
    site.show("none at first", kind)
    site.show("none of its own at first", kind, owner)
    for step, name, value in ("set", first, 5), ("change", first, 7), ("set another", second, 0):
        site.status(step, "PUT", kind, owner, name, body={"value": value})
        site.show(f"after {step}", kind, owner)
    site.show("all", kind)
    site.show("all, to a policymaker", kind, api=site.ann)
    site.show("its own, to a policymaker", kind, owner, api=site.ann)
    site.status("set by a policymaker", "PUT", kind, owner, first, body={"value": 9}, api=site.ann)
    site.status("delete by a policymaker", "DELETE", kind, owner, first, api=site.ann)
    site.status("set a negative", "PUT", kind, owner, second, body={"value": -1})
    site.show("after a negative", kind, owner)
    for step, name in ("delete", second), ("delete again", second), ("delete the last", first):
        site.status(step, "DELETE", kind, owner, name)
        site.show(f"after {step}", kind, owner)
    site.show("of an absent owner", kind, "absent")
    site.status("set for an absent owner", "PUT", kind, "absent", first, body={"value": 1})
    site.status("delete for an absent owner", "DELETE", kind, "absent", first)
    site.status("set an unknown limit", "PUT", kind, owner, "max-bananas", body={"value": 1})
    site.status("delete an unknown limit", "DELETE", kind, owner, "max-bananas")
    for name, body in BAD_BODIES.items():
        site.status(f"set with {name}", "PUT", kind, owner, first, body=body)


def host_routes(site):
    routes(site, "vhost-limits", HOST, "max-queues", "max-connections")


def user_routes(site):
    routes(site, "user-limits", "ann", "max-channels", "max-connections")


def definitions(site):
    site.api.put("vhost-limits", HOST, "max-queues", value=5)
    site.api.put("user-limits", "ann", "max-channels", value=6)
    site.api.put("operator-policies", HOST, "cap", pattern="^q", definition={"max-length": 7}, **{"apply-to": "queues"})
    site.api.put("topic-permissions", HOST, "ann", exchange="amq.topic", write="^a", read="^b")
    exported = site.api.get("definitions")
    for section in "parameters", "topic_permissions", "policies":
        site.note(f"exported {section}", in_order(exported[section]))
    site.note("exported user limits", {user["name"]: user["limits"] for user in exported["users"]})
    site.note("exported by host", in_order(site.api.get("definitions", HOST)["parameters"]))
    site.note("a user's limits", site.api.get("users", "ann")["limits"])
    site.show("as a parameter", "parameters", "vhost-limits", HOST, "limits")

    cap = {"pattern": "", "definition": {"expires": 9000}, "priority": 2, "apply-to": "queues"}
    site.status("import", "POST", "definitions", body={
        "vhosts": [{"name": "lab"}],
        "users": [{"name": "bob", "password": "bob", "tags": "", "limits": {"max-connections": 3}}],
        "permissions": [{"user": "bob", "vhost": "lab", **EVERYTHING}],
        "topic_permissions": [{"user": "bob", "vhost": "lab", "exchange": "amq.topic", "write": "^c", "read": ""}],
        "parameters": [{"component": "vhost-limits", "vhost": "lab", "name": "limits", "value": {"max-queues": 1}},
                       {"component": "operator_policy", "vhost": "lab", "name": "cap", "value": cap}]})
    for route in [("vhost-limits", "lab"), ("user-limits", "bob"), ("operator-policies", "lab"),
                  ("topic-permissions", "lab", "bob")]:
        site.show(f"imported {route[0]}", *route)
    site.status("import past max-queues", "POST", "definitions", body={"queues": [
        {"vhost": "lab", "name": name, "durable": True, "auto_delete": False, "arguments": {}} for name in "ab"]})
    site.note("queues after that import", site.api.get("queues", "lab", columns="name"))

    site.api.delete("vhosts", HOST)
    site.api.delete("users", "bob")
    for kind in "vhost-limits", "user-limits", "operator-policies", "topic-permissions":
        site.show(f"{kind} after their owners go", kind)


def queues(site):
    site.add_host("lab")
    site.api.put("vhost-limits", HOST, "max-queues", value=2)
    channel = site.connect("ann").channel()

    def declare(step, name, channel=channel, **options):
        site.attempt(step, lambda: channel.queue_declare(name, **{"durable": True, "auto_delete": False} | options))

    declare("first", "a")
    declare("second, exclusive", "b", exclusive=True, durable=False)
    declare("third", "c")
    declare("third, exclusive", "c", exclusive=True, durable=False)
    declare("third, quorum", "c", arguments={"x-queue-type": "quorum"})
    declare("third, passive", "c", passive=True)
    declare("the first again", "a")
    declare("in another host", "c", channel=site.connect(host="lab").channel())
    site.status("third, over HTTP", "PUT", "queues", HOST, "c", body={"durable": True})
    site.attempt("direct replies", lambda: channel.basic_consume("amq.rabbitmq.reply-to", no_ack=True))
    channel.queue_delete("b")
    declare("after a delete", "c")
    site.api.put("vhost-limits", HOST, "max-queues", value=0)
    declare("at a limit of 0", "d")
    declare("an old one at a limit of 0", "a", passive=True)
    site.api.put("vhost-limits", HOST, "max-queues", value=-1)
    declare("at a negative limit", "d")


def expect(site, step, is_accepted, open_one):
    """Returns what was opened. One that RabbitMQ lets in before it has counted the others is closed again."""
    opened = []

    def try_one():
        while opened:
            opened.pop().close()
        return outcome(lambda: opened.append(open_one()))

    site.note(step, site.settled(try_one, lambda result: (result == ACCEPTED) == is_accepted, step))
    return opened[0] if opened else None


def connections(site, kind, owner):
    site.add_host("lab")
    site.api.put("permissions", "lab", "ann", **EVERYTHING)
    site.api.put(kind, owner, "max-connections", value=2)

    def connect(step, is_accepted, user="ann", host=HOST):
        return expect(site, step, is_accepted, lambda: site.connect(user, host))

    first, second = connect("first", True), connect("second", True)
    connect("third", False)
    connect("third, to another host", kind == "vhost-limits", host="lab")
    connect("third, by another user", kind == "user-limits", user="guest")
    second.close()
    connect("after a close", True)
    site.api.put(kind, owner, "max-connections", value=0)
    connect("at a limit of 0", False)
    site.attempt("an old one at a limit of 0", first.channel)
    site.api.put(kind, owner, "max-connections", value=-1)
    connect("at a negative limit", True)


def host_connections(site):
    connections(site, "vhost-limits", HOST)


def user_connections(site):
    connections(site, "user-limits", "ann")


def channels(site):
    site.api.put("user-limits", "ann", "max-channels", value=2)

    def open_channel(step, is_accepted, user="ann"):
        """Each has a connection of its own, since a refusal closes the connection."""
        return expect(site, step, is_accepted, lambda: site.connect(user).channel())

    first, second = open_channel("first", True), open_channel("second", True)
    open_channel("third", False)
    open_channel("third, by another user", True, "guest")
    second.close()
    open_channel("after a close", True)
    site.api.put("user-limits", "ann", "max-channels", value=0)
    open_channel("at a limit of 0", False)
    site.attempt("an old one at a limit of 0", lambda: first.basic_qos(0, 1, False))
    site.api.delete("user-limits", "ann", "max-channels")
    open_channel("with the limit deleted", True)
