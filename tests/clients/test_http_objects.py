"""The HTTP API's objects: declaring, listing, counting and checking health."""
import signal

import pika
import pytest

from broker_process import FREE_PORTS, drain
from http_api import EVERYTHING, Api, path


def names(items):
    return [item["name"] for item in items]


def subset(whole, **expected):
    assert {name: whole[name] for name in expected} == expected


@pytest.mark.parametrize("segments, fields", [
    (["queues", "/", "a/b c"], {"durable": True, "arguments": {"x-max-length": 5, "x-queue-type": "quorum"}}),
    (["queues", "/", "log"], {"durable": True, "arguments": {"x-max-age": "7D", "x-queue-type": "stream"}}),
    (["exchanges", "/", "orders"], {"type": "topic", "durable": True, "internal": True}),
    (["exchanges", "/", "recent"], {"type": "x-recent-history", "durable": True}),
    (["policies", "/", "cap"], {"pattern": "^a", "definition": {"max-length": 1}, "priority": 2}),
    (["vhosts", "shop"], {"description": "Sales", "tags": ["live"], "default_queue_type": "quorum"}),
    (["users", "clerk"], {"tags": ["monitoring"]}),
    (["permissions", "/", "other"], {"configure": "^a", "write": "^b", "read": ""}),
], ids=lambda value: value[0] if isinstance(value, list) else "")
def test_an_object_is_made_shown_and_deleted_for_good(broker, api, segments, fields):
    api.add_user("other", "")
    target = path(*segments)
    assert [api.request("PUT", target, fields).status for _ in range(2)] == [201, 204]
    broker.restart(signal.SIGKILL)
    subset(api.get(*segments), **fields)
    assert [api.request("DELETE", target).status for _ in range(2)] == [204, 404]
    broker.restart(signal.SIGKILL)
    assert api.request("GET", target).json == {"error": "Object Not Found", "reason": "Not Found"}


def test_a_mistake_is_named(api):
    api.put("queues", "/", "jobs")
    api.publish("", "jobs", "work")
    for method, target, body, status, cause in [
        ("PUT", path("queues", "/", "jobs"), {"durable": True}, 400, "inequivalent arg 'durable'"),
        ("PUT", path("queues", "/", "new"), b'{"durable":', 400, "not valid JSON"),
        ("PUT", path("queues", "/", "new"), [], 400, "must be a JSON object"),
        ("PUT", path("queues", "/", "new"), {"durable": 1}, 400, "durable: expected true or false"),
        ("PUT", path("queues", "/", "n" * 256), {}, 400, "255 bytes"),
        ("PUT", path("queues", "absent", "new"), {}, 404, "Not Found"),
        ("PUT", path("exchanges", "/", "new"), {"type": "odd"}, 400, "exchange type 'odd'"),
        ("PUT", path("policies", "/", "new"), {"pattern": "", "definition": {"max-lenght": 1}}, 400, "max-lenght"),
        ("PUT", path("permissions", "/", "guest"), EVERYTHING | {"read": "("}, 400, "read: not a regular expression"),
        ("PUT", path("users", "new"), {"password": "x"}, 400, "tags_not_present"),
        ("DELETE", path("queues", "/", "jobs", **{"if-empty": "true"}), None, 400, "not empty"),
        ("DELETE", path("exchanges", "/", "amq.topic"), None, 401, "not allowed"),
        ("POST", path("bindings", "/", "e", "absent", "q", "jobs"), {}, 404, "no exchange 'absent'"),
        ("POST", path("overview"), {}, 405, "takes GET"),
        ("GET", "/api/queues/%zz", None, 400, "hexadecimal"),
    ]:
        reply = api.request(method, target, body)
        assert reply.status == status and cause in reply.reason, (method, target, reply)
    assert api.get("queues", columns="name,messages") == [{"name": "jobs", "messages": 1}]


@pytest.mark.parametrize("kind", ["q", "e"])
def test_a_binding_is_found_again_by_its_location(api, kind):
    api.put("queues" if kind == "q" else "exchanges", "/", "end")
    between = path("bindings", "/", "e", "amq.topic", kind)
    terms = [("", {}), ("~", {}), ("a.# /+%", {}), ("a.# /+%", {"n": 1}), ("a.# /+%", {"n": 2})]
    locations = [api.request("POST", f"{between}/end", {"routing_key": key, "arguments": arguments}).headers["Location"]
                 for key, arguments in terms]
    assert len(api.get("exchanges", "/", "amq.topic", "bindings", "source")) == len(terms)
    for location, (key, arguments) in zip(locations, terms):
        subset(api.call("GET", f"{between}/{location}"), routing_key=key, arguments=arguments)
        api.call("DELETE", f"{between}/{location}")
    assert api.call("GET", f"{between}/end") == []


def test_every_queue_has_a_binding_from_the_default_exchange(api):
    api.put("queues", "/", "jobs")
    binding = api.get("bindings", "/", "e", "amq.default", "q", "jobs", "jobs")
    subset(binding, source="", destination="jobs", routing_key="jobs")
    assert api.get("bindings") == api.get("queues", "/", "jobs", "bindings") == [binding]


def test_a_policy_holds_from_its_put_to_its_delete(broker, api):
    channel = broker.channel()
    channel.queue_declare("jobs")
    for body in "123":
        channel.basic_publish("", "jobs", body)
    api.put("policies", "/", "cap", pattern="^jobs$", definition={"max-length": 1})
    subset(api.get("queues", "/", "jobs"), policy="cap", effective_policy_definition={"max-length": 1}, messages=1)
    api.delete("policies", "/", "cap")
    channel.basic_publish("", "jobs", "4")
    assert drain(channel, "jobs") == [b"3", b"4"]


@pytest.mark.parametrize("segments", [["users", "clerk"], ["vhosts", "shop"], ["connections", "username", "clerk"]],
                         ids=lambda segments: segments[0])
def test_deleting_what_a_connection_rests_on_closes_it(broker, api, segments):
    api.put("vhosts", "shop")
    api.add_user("clerk", "", EVERYTHING, "shop")
    channel = broker.connect(credentials=pika.PlainCredentials("clerk", "clerk"), virtual_host="shop").channel()
    channel.basic_consume(channel.queue_declare("", exclusive=True).method.queue, print)
    bystander = broker.channel()
    api.delete(*segments)
    with pytest.raises(pika.exceptions.ConnectionClosedByBroker, match="320"):
        channel.basic_qos()
    assert drain(bystander, bystander.queue_declare("").method.queue) == []


def test_a_list_is_paged_filtered_sorted_and_cut_to_columns(broker, api):
    channel = broker.channel()
    for name, depth in {"Ant": 2, "bee": 10, "beetle": 0, "cicada": 9, "wasp": 1}.items():
        channel.queue_declare(name)
        for _ in range(depth):
            channel.basic_publish("", name, "")
    assert api.get("queues", page=2, page_size=2, columns="name") == {
        "items": [{"name": "beetle"}, {"name": "cicada"}], "page": 2, "page_size": 2, "page_count": 3,
        "item_count": 2, "filtered_count": 5, "total_count": 5}
    filtered = api.get("queues", "/", page=1, name="A")
    assert (names(filtered["items"]), filtered["filtered_count"], filtered["total_count"]) == (
        ["Ant", "cicada", "wasp"], 3, 5)
    assert names(api.get("queues", name="^a|e$", use_regex="true")) == ["Ant", "bee", "beetle"]
    assert api.get("queues", page=1, name="moth")["items"] == []
    assert names(api.get("queues", sort="messages")) == ["beetle", "wasp", "Ant", "cicada", "bee"]
    page = api.get("queues", sort="message_stats.publish", sort_reverse="true", page=2, page_size=2)
    assert names(page["items"]) == ["Ant", "wasp"]
    assert api.get("queues", "/", "bee", columns="messages,message_stats.publish,absent") == {
        "messages": 10, "message_stats": {"publish": 10}}
    for query in ({"page": 0}, {"page": "x"}, {"page": 1, "page_size": 501}, {"page": 4, "page_size": 2},
                  {"name": "(", "use_regex": "true"}):
        assert api.request("GET", path("queues", **query)).status == 400, query


def test_a_long_list_comes_in_parts_and_is_whole(api):
    expected = [f"queue-{number:04}" for number in range(2000)]
    api.post("definitions", queues=[{"name": name, "vhost": "/", "durable": False} for name in expected])
    reply = api.request("GET", "/api/queues")
    assert reply.headers["Transfer-Encoding"] == "chunked"
    assert names(reply.json) == expected
    assert names(api.get("queues", sort_reverse="true")) == expected[::-1]

    abandoned = api.connect()
    abandoned.request("GET", "/api/queues", headers=api.headers)
    assert abandoned.getresponse().read(1) == b"["
    abandoned.close()
    api.delete("vhosts", "/")
    assert api.get("queues") == []


def test_counts_are_current(broker, api):
    channel = broker.connect(client_properties={"connection_name": "till"}).channel()
    channel.confirm_delivery()
    channel.queue_declare("jobs")
    channel.queue_bind("jobs", "amq.direct", "job")
    for key in ["job"] * 5 + ["astray"]:
        channel.basic_publish("amq.direct", key, "four")
    channel.basic_ack(channel.basic_get("jobs")[0].delivery_tag)
    channel.basic_qos(prefetch_count=3)
    channel.basic_consume("jobs", print, consumer_tag="worker")
    channel.queue_declare("jobs", passive=True)

    queue = api.get("queues", "/", "jobs")
    depths = {"messages": 4, "messages_ready": 1, "messages_unacknowledged": 3}
    subset(queue, consumers=1, message_bytes=16, message_bytes_ready=4, **depths)
    subset(queue["message_stats"], publish=5, get=1, deliver=3, deliver_get=4, ack=1)
    overview = api.get("overview")
    subset(overview, product_name="Leveret", rabbitmq_version=api.get("version"))
    subset(overview["queue_totals"], **depths)
    subset(overview["object_totals"], connections=1, channels=1, queues=1, consumers=1)
    subset(overview["message_stats"], publish=6, confirm=6, drop_unroutable=1, deliver_get=4)
    subset(api.get("vhosts", "/"), **depths)
    subset(api.get("exchanges", "/", "amq.direct")["message_stats"], publish_in=6, publish_out=5)
    (connection,), (listed,), (consumer,) = (api.get(kind) for kind in ("connections", "channels", "consumers"))
    subset(connection, user="guest", user_provided_name="till", channels=1, port=broker.port, ssl=False)
    subset(listed, confirm=True, prefetch_count=3, messages_unacknowledged=3, consumer_count=1)
    subset(consumer, consumer_tag="worker", queue={"name": "jobs", "vhost": "/"}, ack_required=True)
    assert queue["consumer_details"] == api.get("channels", listed["name"])["consumer_details"] == [consumer]

    channel.close()
    subset(api.get("queues", "/", "jobs"), messages_ready=4, messages_unacknowledged=0, consumers=0)
    api.delete("queues", "/", "jobs", "contents")
    subset(api.get("queues", "/", "jobs"), messages=0, message_bytes=0)


def test_rates_follow_what_happens(broker, api):
    channel = broker.channel()
    for name in "busy", "idle":
        channel.queue_declare(name)
    # A rate fades within seconds, so the traffic goes on until it has been seen.
    while (busy := api.get("queues", "/", "busy"))["message_stats"]["publish_details"]["rate"] == 0:
        for _ in range(50):
            channel.basic_publish("", "busy", "")
    stats = busy["message_stats"]
    assert 0 < stats["publish_details"]["rate"] <= stats["publish"] / 2.5
    assert busy["messages_details"]["rate"] > 0
    assert stats["deliver_get_details"]["rate"] == 0
    idle = api.request("GET", path("queues", "/", "idle", columns="message_stats.publish_details"))
    assert idle.body == b'{"message_stats":{"publish_details":{"rate":0.0}}}'


def test_start_up_checks_get_true_answers(broker, api):
    for check in "alarms", "virtual-hosts", f"port-listener/{broker.port}", "protocol-listener/amqp091":
        assert api.call("GET", f"/api/health/checks/{check}")["status"] == "ok"
    for check in "port-listener/1", "protocol-listener/mqtt":
        assert api.request("GET", f"/api/health/checks/{check}").status == 503
    assert api.get("aliveness-test", "/") == {"status": "ok"}
    assert api.get("queues") == []
    subset(api.get("whoami"), name="guest", tags=["administrator"])
    subset({flag["name"]: flag["state"] for flag in api.get("feature-flags")},
           quorum_queue="enabled", stream_queue="enabled")
    subset(api.get("nodes", api.get("overview")["node"]), running=True, os_pid=str(broker.process.pid), mem_alarm=False)


def test_the_overview_lists_every_exchange_type(api):
    assert set(names(api.get("overview")["exchange_types"])) == {
        "direct", "fanout", "headers", "topic", "x-consistent-hash", "x-delayed-message", "x-lvc", "x-modulus-hash",
        "x-random", "x-recent-history"}


def test_an_alarm_fails_the_check_and_refuses_a_publish(start_broker, tmp_path):
    api = Api(start_broker("--data-dir", tmp_path, *FREE_PORTS, "--disk-free-limit", 10 ** 18))
    reply = api.request("GET", "/api/health/checks/alarms")
    assert (reply.status, [alarm["resource"] for alarm in reply.json["alarms"]]) == (503, ["disk"])
    assert api.get("nodes")[0]["disk_free_alarm"]
    reply = api.request("POST", path("exchanges", "/", "amq.topic", "publish"), {"routing_key": "", "payload": ""})
    assert reply.status == 503 and "blocked" in reply.reason
