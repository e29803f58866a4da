"""The series that RabbitMQ's Grafana dashboard, RabbitMQ-Overview, asks for in its version for RabbitMQ 4.1."""
import pytest

from http_api import Api
from scraping import scrape_series

MESSAGE_COUNTERS = """received received_confirm routed confirmed unroutable_dropped unroutable_returned delivered
    delivered_consume_auto_ack delivered_consume_manual_ack delivered_get_auto_ack delivered_get_manual_ack get_empty
    redelivered acknowledged""".split()
OF_EACH_NODE = """identity_info build_info erlang_uptime_seconds resident_memory_limit_bytes
    process_resident_memory_bytes disk_space_available_bytes""".split()
OF_THE_BROKER = """queue_messages_ready queue_messages_unacked global_publishers global_consumers
    message_size_bytes_bucket message_size_bytes_sum message_size_bytes_count
    queues queues_declared_total queues_created_total queues_deleted_total
    channels channels_opened_total channels_closed_total
    connections connections_opened_total connections_closed_total""".split()
QUERIED = {*(f"rabbitmq_{name}" for name in OF_EACH_NODE + OF_THE_BROKER),
           *(f"rabbitmq_global_messages_{name}_total" for name in MESSAGE_COUNTERS)}
PATHS = ["/metrics", "/metrics/per-object"]

# A panel adds or subtracts the two of a pair, and Prometheus matches only series that have equal labels.
COMBINED = [("resident_memory_limit_bytes", "process_resident_memory_bytes"),
            ("global_messages_received_confirm_total", "global_messages_confirmed_total"),
            ("global_messages_delivered_consume_auto_ack_total", "global_messages_delivered_consume_manual_ack_total")]


@pytest.fixture(params=PATHS)
def series(api, request):
    api.put("queues", "/", "jobs")
    return scrape_series(api, request.param)


def test_every_panel_has_its_series(series):
    assert QUERIED - set(series) == set()
    for first, second in COMBINED:
        assert series[f"rabbitmq_{first}"] == series[f"rabbitmq_{second}"]


def test_the_sizes_have_the_buckets_that_the_panel_selects(series):
    bounds = ["100", "1000", "10000", "100000", "1000000", "10000000", "50000000", "100000000", "+Inf"]
    assert [labels["le"] for labels in series["rabbitmq_message_size_bytes_bucket"]] == bounds


def test_the_panels_can_join_on_one_identity_and_one_build(series):
    (identity,), (build,) = series["rabbitmq_identity_info"], series["rabbitmq_build_info"]
    assert identity["rabbitmq_node"] and identity["rabbitmq_cluster"] and build["rabbitmq_version"]


def test_the_dashboard_can_choose_between_the_paths(api):
    identities = [scrape_series(api, target)["rabbitmq_identity_info"][0] for target in PATHS]
    assert [identity["rabbitmq_endpoint"] for identity in identities] == ["aggregated", "per-object"]


@pytest.mark.parametrize("target", PATHS)
def test_a_cluster_shows_as_its_nodes_and_counts_nothing_twice(cluster, target):
    leader, *followers = [scrape_series(Api(node), target) for node in (cluster.leader(), *cluster.followers())]
    identities = [node["rabbitmq_identity_info"][0] for node in (leader, *followers)]
    assert len({identity["rabbitmq_node"] for identity in identities}) == 3
    assert len({identity["rabbitmq_cluster"] for identity in identities}) == 1
    assert "rabbitmq_queues" in leader
    for follower in followers:
        assert QUERIED & set(follower) == {f"rabbitmq_{name}" for name in OF_EACH_NODE}
