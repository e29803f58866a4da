"""Limits, topic permissions, parameters and failed logins, where they meet HTTP, restarts and failovers."""
import json
import signal

import pika
import pytest

from broker_process import drain, last_value
from http_api import EVERYTHING, Api, path

OWN_KEYS = {"exchange": "prices", "write": r"^{username}\.", "read": r"^({username}|public)\."}


def connect(broker, user, **parameters):
    return broker.connect(credentials=pika.PlainCredentials(user, user), **parameters)


@pytest.fixture
def ann(api):
    """May write her own keys of the cache, and read those and the public ones."""
    api.put("exchanges", "/", "prices", type="x-lvc", durable=True, arguments={"x-lvc-history": 2})
    for key in "ann.tin", "public.gold", "bob.lead":
        api.put("exchanges", "/", "prices", "values", key, payload="1")
    ann = api.add_user("ann", "policymaker", EVERYTHING)
    api.put("topic-permissions", "/", "ann", **OWN_KEYS)
    return ann


def values(*more, **query):
    return path("exchanges", "/", "prices", "values", *more, **query)


def test_the_routes_for_values_show_only_the_keys_that_may_be_read(ann):
    assert {value["key"] for value in ann.call("GET", values())} == {"ann.tin", "public.gold"}
    assert ann.call("GET", values(page=1))["total_count"] == 2
    for more in (), ("history",):
        keys = "public.gold", "bob.lead", "bob.absent"
        assert [ann.request("GET", values(key, *more)).status for key in keys] == [200, 401, 401]


def test_the_routes_for_values_change_only_the_keys_that_may_be_written(api, ann):
    assert ann.request("PUT", values("public.gold"), {"payload": "2"}).status == 401
    copied = {"payload": "2", "properties": {"headers": {"BCC": ["bob.lead"]}}}
    assert "'bob.lead'" in ann.request("PUT", values("ann.tin"), copied).reason
    assert ann.request("DELETE", values("public.gold")).status == 401
    published = ann.request("POST", path("exchanges", "/", "prices", "publish"), copied | {"routing_key": "ann.tin"})
    assert published.status == 400
    assert ann.request("POST", path("bindings", "/", "e", "amq.fanout", "e", "prices"), {}).status == 401
    assert ann.call("DELETE", values()) == {"deleted": 1}
    assert {value["key"]: value["payload"] for value in api.call("GET", values())} == {
        "public.gold": "1", "bob.lead": "1"}


def test_a_policymaker_cannot_lift_the_operators_caps(api, ann):
    api.put("vhost-limits", "/", "max-queues", value=1)
    api.put("operator-policies", "/", "cap", pattern="", definition={"max-length": 1})
    for component, name in ("vhost-limits", "limits"), ("operator_policy", "cap"):
        for method in "PUT", "DELETE":
            assert ann.request(method, path("parameters", component, "/", name), {"value": {}}).status == 401
        api.delete("parameters", component, "/", name)
    assert api.get("parameters") == []


def test_parameters_are_listed_by_host_and_go_with_it(api):
    shovel = {"src-uri": "amqp://ann:secret@old", "src-queue": "q"}
    for host in "a", "a b", 'a"':
        api.put("vhosts", host)
        api.put("parameters", "shovel", host, "s", value=shovel)
    api.put("parameters", "federation-upstream", "a", "up", value={"uri": "amqp://ann:secret@old"})
    api.put("global-parameters", "site", value={"floor": 3})
    assert api.get("parameters", "shovel", "a") == [{"component": "shovel", "vhost": "a", "name": "s", "value": shovel}]
    assert [link["upstream"] for link in api.get("federation-links")] == ["up"]
    assert "secret" not in str(api.get("shovels") + api.get("federation-links")) + "".join(api.broker.log)
    api.delete("vhosts", "a")
    api.broker.restart(signal.SIGKILL)
    assert [entry["vhost"] for entry in api.get("shovels")] == ["a b", 'a"']
    assert api.get("global-parameters") == [{"name": "site", "value": {"floor": 3}}]
    assert "not a component" in api.request("PUT", path("parameters", "shovle", "/", "s"), {"value": {}}).reason


def test_a_parameter_is_found_by_its_host_component_and_name(api):
    api.put("vhosts", "shop")
    api.put("parameters", "shovel", "shop", "same", value={"src-queue": "q"})
    api.put("operator-policies", "shop", "same", pattern="^jobs", definition={"max-length": 1})
    api.put("vhost-limits", "shop", "max-queues", value=1)
    assert api.get("parameters", "shovel", "shop", "same")["value"] == {"src-queue": "q"}
    assert api.get("parameters", "operator_policy", "shop", "same")["value"]["pattern"] == "^jobs"
    assert api.get("parameters", "vhost-limits", "shop", "limits")["value"] == {"max-queues": 1}
    for absent in ("shovel", "/", "same"), ("federation-upstream", "shop", "same"), ("shovel", "shop", "limits"):
        assert api.request("GET", path("parameters", *absent)).status == 404


def test_a_parameter_is_refused_if_it_would_lift_a_limit_by_a_slip_or_spoil_the_export(api):
    def refusal(*segments, value):
        return api.request("PUT", path(*segments), {"value": value}).reason

    assert "'max-queue' is not a limit" in refusal("parameters", "vhost-limits", "/", "limits", value={"max-queue": 1})
    assert "nested deeper" in refusal("global-parameters", "deep", value=json.loads("[" * 30 + "]" * 30))
    api.put("global-parameters", "deep", value=json.loads("[" * 29 + "]" * 29))
    api.put("parameters", "shovel", "/", "a\0b", value={})
    assert api.get("parameters", "shovel", "/", "a\0b")["value"] == {}
    api.call("POST", path("definitions"), api.get("definitions"))


def test_deprecated_features_are_listed_as_used_once_they_are(api):
    assert api.get("deprecated-features", "used") == []
    api.put("queues", "/", "transient")
    assert [feature["name"] for feature in api.get("deprecated-features", "used")] == ["transient_nonexcl_queues"]


def test_an_export_over_its_queue_limit_imports_elsewhere_but_more_queues_do_not(api, start_broker, tmp_path, ann):
    for name in "ab":
        api.put("queues", "/", name, durable=True)
    api.put("vhost-limits", "/", "max-queues", value=1)
    api.put("user-limits", "ann", "max-channels", value=5)
    api.put("operator-policies", "/", "cap", pattern="", definition={"max-length": 1})
    exported = api.get("definitions")
    other = Api(start_broker("--data-dir", tmp_path / "other", "--amqp-port", 0, "--http-port", 0))
    other.call("POST", path("definitions"), exported)
    assert other.get("definitions") == exported
    assert "exceed the limit of 1" in other.request("POST", path("definitions"), {"queues": [{"name": "c"}]}).reason


def test_a_full_host_refuses_http_writes_and_shows_what_it_uses(api, ann):
    api.put("vhost-limits", "/", "max-cached-keys", value=3)
    assert "max-cached-keys" in api.request("PUT", values("new"), {"payload": "1"}).reason
    api.put("vhost-limits", "/", "max-stored-bytes", value=1)
    assert "max-stored-bytes" in api.request("PUT", values("ann.tin"), {"payload": "2"}).reason
    api.call("DELETE", values("ann.tin"))
    assert api.get("vhosts", "/")["cached_keys"] == 2


def test_the_next_leader_keeps_limits_caps_and_topic_permissions(cluster):
    api = Api(cluster.followers()[0])
    api.put("exchanges", "/", "prices", type="x-lvc", durable=True)
    api.put("queues", "/", "q", durable=True)
    api.add_user("ann", "", EVERYTHING)
    api.put("topic-permissions", "/", "ann", **OWN_KEYS)
    api.put("user-limits", "ann", "max-connections", value=1)
    api.put("vhost-limits", "/", "max-cached-keys", value=1)
    api.put("operator-policies", "/", "cap", pattern="^q$", definition={"max-length": 1})
    api.put("exchanges", "/", "prices", "values", "ann.tin", payload="1")
    cluster.fail_over()

    connection = connect(cluster.followers()[0], "ann")
    with pytest.raises(pika.exceptions.AMQPConnectionError, match="user connection limit"):
        connect(cluster.leader(), "ann")
    for key, cause in ("bob.tin", "write access to topic"), ("ann.gold", "max-cached-keys"):
        channel = connection.channel()
        channel.confirm_delivery()
        with pytest.raises(pika.exceptions.ChannelClosedByBroker, match=cause):
            channel.basic_publish("prices", key, "2")
    channel = connection.channel()
    for body in "12":
        channel.basic_publish("", "q", body)
    assert (drain(channel, "q"), last_value(channel, "prices", "ann.tin")) == ([b"2"], b"1")


def test_deleting_over_http_removes_no_key_further_on_that_the_user_may_not_write(api, ann):
    api.put("exchanges", "/", "feed", type="x-lvc", arguments={"x-lvc-match": "topic"})
    api.post("bindings", "/", "e", "feed", "e", "prices", routing_key="#")
    for key in "ann.tin", "bob.lead":
        api.put("exchanges", "/", "feed", "values", key, payload="2")
    shown = ann.get("exchanges", "/", "feed", "values", details="true")
    assert {value["key"]: value["may_delete"] for value in shown} == {"ann.tin": True, "bob.lead": False}
    assert ann.request("DELETE", path("exchanges", "/", "feed", "values", "bob.lead")).status == 401
    assert ann.delete("exchanges", "/", "feed", "values") == {"deleted": 1}
    assert {value["key"] for value in api.get("exchanges", "/", "prices", "values")} == {"bob.lead", "public.gold"}


def test_delayed_messages_are_only_for_a_user_who_may_use_every_key(api, ann):
    api.put("exchanges", "/", "later", type="x-delayed-message", arguments={"x-delayed-type": "topic"})
    api.publish("later", "bob.lead", "secret", headers={"x-delay": 600_000})
    target = path("exchanges", "/", "later", "delayed")
    api.put("topic-permissions", "/", "ann", **OWN_KEYS | {"exchange": "later"})
    assert [ann.request(method, target).status for method in ("GET", "DELETE")] == [401, 401]
    api.put("topic-permissions", "/", "ann", **OWN_KEYS | {"exchange": "later", "read": ".*"})
    assert [ann.request(method, target).status for method in ("GET", "DELETE")] == [200, 401]


def login_status(broker, source, user, password):
    return Api(broker, user, password, source=source).request("GET", "/api/whoami").status


def slowed_logins(api):
    lines = api.request("GET", "/metrics").body.decode().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("leveret_logins_slowed_total"))


def test_failures_over_amqp_slow_that_address_over_http_and_no_other(broker, api):
    api.add_user("ann", "management")
    while slowed_logins(api) == 0:
        with pytest.raises(pika.exceptions.ProbableAuthenticationError):
            broker.connect(credentials=pika.PlainCredentials("ann", "wrong"))
    assert login_status(broker, "127.0.0.2", "ann", "ann") == 200
    assert slowed_logins(api) == 1
    while slowed_logins(api) == 1:
        assert login_status(broker, "127.0.0.1", "ann", "wrong") == 401
    assert login_status(broker, "127.0.0.1", "ann", "ann") == 200
