"""What Terraform's provider, Datadog, Telegraf and rabbitmqadmin 2 ask of the HTTP API, going by their source."""
import os

import pytest

from http_api import EVERYTHING, path


def assert_has(item, fields):
    """`fields` gives, for each type, the names that a client cannot decode the item without."""
    expected = {name: kind for kind, names in fields.items() for name in names.split()}
    assert {name: type(item.get(name)) for name in expected} == expected


@pytest.mark.parametrize("host", ["/", "absent"])
def test_what_is_absent_has_no_bindings(api, host):
    for kind, *rest in [("queues", "gone", "bindings"), ("bindings", "e", "amq.topic", "q", "gone"),
                        ("bindings", "e", "gone", "e", "gone"), ("exchanges", "gone", "bindings", "source"),
                        ("exchanges", "gone", "bindings", "destination")]:
        assert api.get(kind, host, *rest) == []
    assert api.request("GET", path("bindings", host, "e", "amq.topic", "q", "gone", "~")).status == 404


def test_an_outsider_cannot_tell_an_absent_queue_by_its_bindings(api):
    api.put("vhosts", "shop")
    outsider = api.add_user("outsider", "management", EVERYTHING)
    assert outsider.request("GET", path("queues", "shop", "gone", "bindings")).status == 401


def test_a_node_has_the_fields_that_rabbitmqadmin_requires(broker, api):
    (node,) = api.get("nodes")
    assert_has(node, {str: "name os_pid rates_mode", bool: "mem_alarm disk_free_alarm being_drained",
                      int: "uptime run_queue processors fd_total proc_total mem_limit disk_free_limit",
                      list: "enabled_plugins"})
    assert "rabbitmq_management" in node["enabled_plugins"]
    assert len(os.listdir(f"/proc/{broker.process.pid}/task")) == node["proc_used"] < node["proc_total"] < 2 ** 32


def test_a_node_s_memory_adds_up_and_follows_its_messages(broker, api):
    channel = broker.channel()
    channel.queue_declare("jobs")
    for _ in range(100):
        channel.basic_publish("", "jobs", bytes(1000))
    memory = api.get("nodes", api.get("overview")["node"], "memory")["memory"]
    assert_has(memory, {str: "strategy", int: """
        connection_readers connection_writers connection_channels connection_other queue_procs quorum_queue_procs
        stream_queue_procs stream_queue_replica_reader_procs stream_queue_coordinator_procs plugins metadata_store
        other_proc metrics mgmt_db mnesia quorum_ets metadata_store_ets other_ets binary msg_index code atom
        other_system allocated_unused reserved_unallocated"""})
    assert_has(memory["total"], {int: "rss allocated erlang"})
    assert sum(value for value in memory.values() if isinstance(value, int)) == memory["total"]["rss"]
    assert 100_000 <= memory["binary"] < 200_000


def test_a_feature_flag_has_the_fields_that_rabbitmqadmin_requires(api):
    flags = api.get("feature-flags")
    assert {flag["stability"] for flag in flags} == {"required"}
    for flag in flags:
        assert_has(flag, {str: "name state desc doc_url provided_by"})


def test_features_that_are_absent_list_nothing(api):
    for route in "federation-links", "shovels/%2F", "deprecated-features/used", "user-limits/guest":
        assert api.call("GET", f"/api/{route}") == []


def test_a_listener_is_found_by_any_of_its_names(api):
    def status(names):
        return api.request("GET", path("health", "checks", "protocol-listener", names)).status

    assert {status(name) for name in ("amqp0-9-1", "AMQP0.9.1", "amqp0_9_1,management", "http/prometheus")} == {200}
    assert {status(name) for name in ("amqp1.0", "amqps", "amqp0-9-1,https")} == {503}


def test_an_empty_default_queue_type_is_none(api):
    api.put("vhosts", "shop", description="", tags="", default_queue_type="", tracing=False)
    assert api.get("vhosts", "shop")["default_queue_type"] == "classic"
