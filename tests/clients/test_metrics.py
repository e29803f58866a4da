"""/metrics and /metrics/per-object."""
import subprocess

import pytest

from broker_process import ROOT, persistent
from http_api import Api, path
from unpacked import unpacked

HOSTILE = b'a"} 1\nforged{b="\\\xff'
ESCAPED = r'a\"} 1\nforged{b=\"\\' + "\ufffdFF"


def scrape(api, target="/metrics"):
    reply = api.request("GET", target)
    assert reply.status == 200 and reply.headers["Content-Type"].startswith("text/plain; version=0.0.4")
    return reply.body.decode()


def samples(text):
    pairs = [line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#")]
    assert len(pairs) == len(dict(pairs)), "a series is repeated"
    return {series: float(value) for series, value in pairs}


@pytest.fixture
def api(broker):
    """Of a broker in which a little of everything has happened."""
    api, channel = Api(broker), broker.channel()
    api.put("queues", "/", HOSTILE)
    api.put("exchanges", "/", HOSTILE, type="x-lvc")
    channel.exchange_declare("prices", "x-lvc", durable=True)
    channel.queue_declare("parked")
    channel.queue_declare("short", arguments={"x-max-length": 1})
    channel.queue_declare("jobs", durable=True,
                          arguments={"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "parked"})
    for key in "gold", "tin", "gold":
        channel.basic_publish("prices", key, "123")
    for queue in ["jobs"] * 4 + ["short"] * 3 + ["absent"]:
        channel.basic_publish("", queue, "12345", persistent())
    channel.basic_ack(channel.basic_get("jobs")[0].delivery_tag)
    channel.basic_reject(channel.basic_get("jobs")[0].delivery_tag, requeue=False)
    channel.basic_get("jobs")
    yield api
    channel.connection.close()


@pytest.mark.parametrize("target", ["/metrics", "/metrics/per-object"])
def test_promtool_finds_no_fault(api, target):
    result = subprocess.run([unpacked("promtool"), "check", "metrics"], input=scrape(api, target).encode(),
                            capture_output=True)
    assert (result.returncode, result.stdout + result.stderr) == (0, b"")


def test_totals_need_no_login_and_name_nothing(broker, api):
    text = scrape(Api(broker, None))
    assert [name for name in ("prices", "jobs", "forged", "guest") if name in text] == []
    expected = {
        "rabbitmq_connections": 1, "rabbitmq_channels": 1, "rabbitmq_queues": 4, "rabbitmq_queue_messages": 4,
        "rabbitmq_queue_messages_ready": 3, "rabbitmq_queue_messages_unacked": 1, "rabbitmq_queue_messages_bytes": 20,
        'rabbitmq_global_messages_received_total{protocol="amqp091"}': 11,
        'rabbitmq_global_messages_delivered_total{protocol="amqp091"}': 3,
        'rabbitmq_global_messages_acknowledged_total{protocol="amqp091"}': 1,
        "leveret_cached_keys": 2, "leveret_cached_bytes": 6,
        "leveret_remembered_deletes": 0, "leveret_history_stored_bytes": 0, "leveret_stream_stored_bytes": 0,
        'leveret_dead_letters_total{reason="rejected"}': 1, 'leveret_dead_letters_total{reason="maxlen"}': 0,
        'leveret_dropped_messages_total{reason="maxlen"}': 2, 'leveret_dropped_messages_total{reason="unroutable"}': 1,
        'rabbitmq_global_publishers{protocol="amqp091"}': 1, "rabbitmq_queues_declared_total": 4,
        'rabbitmq_global_messages_received_confirm_total{protocol="amqp091"}': 11,
        'rabbitmq_global_messages_routed_total{protocol="amqp091"}': 8, "leveret_cache_updates_total": 3,
        'rabbitmq_message_size_bytes_bucket{protocol="amqp091",le="100"}': 11,
        'rabbitmq_message_size_bytes_sum{protocol="amqp091"}': 49,
    }
    found = samples(text)
    assert {series: found[series] for series in expected} == expected


def test_each_object_has_its_own_series_whatever_its_name(api):
    found = samples(scrape(api, "/metrics/per-object"))
    assert found['rabbitmq_queue_messages{vhost="/",queue="jobs"}'] == 2
    assert found['leveret_cached_keys{vhost="/",exchange="prices"}'] == 2
    assert found[f'rabbitmq_queue_messages{{vhost="/",queue="{ESCAPED}"}}'] == 0
    assert found[f'leveret_cached_keys{{vhost="/",exchange="{ESCAPED}"}}'] == 0
    assert all(series.startswith(("rabbitmq_", "leveret_")) for series in found)


def test_names_that_differ_only_in_invalid_bytes_have_different_series(broker):
    api = Api(broker)
    for name in b"q\xfe", b"q\xff", "q\ufffdFF":
        api.put("queues", "/", name)
    found = samples(scrape(api, "/metrics/per-object"))
    for shown in "q\ufffdFE", "q\ufffdFF", "q\ufffd\ufffdFF":
        assert found[f'rabbitmq_queue_messages{{vhost="/",queue="{shown}"}}'] == 0


def test_losses_rates_and_use_are_told_apart_by_object(api):
    api.put("vhost-limits", "/", "max-cached-keys", value=2)
    for key, headers in ("gold", {"x-lvc-if-revision": 0}), ("new", {}):
        body = {"payload": "", "properties": {"headers": headers}}
        assert api.request("PUT", path("exchanges", "/", "prices", "values", key), body).status == 400
    expected = {
        'leveret_queue_dropped_messages_total{vhost="/",queue="short",reason="maxlen"}': 2,
        'leveret_queue_dead_letters_total{vhost="/",queue="jobs",reason="rejected"}': 1,
        'rabbitmq_queue_messages_published_total{vhost="/",queue="jobs"}': 4,
        'leveret_queue_messages_delivered_total{vhost="/",queue="jobs"}': 3,
        'leveret_cache_conflicts_total{vhost="/",exchange="prices"}': 1,
        f'leveret_queue_oldest_message_age_seconds{{vhost="/",queue="{ESCAPED}"}}': 0,
        'leveret_vhost_used{vhost="/",limit="max-stored-bytes"}': 4 * 105 + 2 * 103,
        'leveret_vhost_limit{vhost="/",limit="max-cached-keys"}': 2,
        'leveret_limit_refusals_total{limit="max-cached-keys"}': 1,
    }
    found = samples(scrape(api, "/metrics/per-object"))
    assert {series: found[series] for series in expected} == expected
    assert found['leveret_queue_oldest_message_age_seconds{vhost="/",queue="jobs"}'] > 0


def test_a_write_that_a_cache_kept_is_never_counted_as_unroutable(broker):
    channel = broker.channel(confirms=False)
    channel.exchange_declare("prices", "x-lvc")
    channel.basic_publish("prices", "gold", "1", mandatory=True)
    channel.basic_publish("prices", "gold", "", persistent(headers={"x-lvc-op": "delete"}))
    channel.close()
    assert {count for series, count in samples(scrape(Api(broker))).items() if "unroutable" in series} == {0}


def test_commits_are_timed(api):
    found = samples(scrape(api))
    buckets = [count for series, count in found.items() if series.startswith("leveret_commit_duration_seconds_bucket")]
    assert buckets == sorted(buckets)
    assert buckets[-1] == found["leveret_commit_duration_seconds_count"] >= 4
    assert found["leveret_commit_duration_seconds_sum"] > 0


def test_no_counter_falls_when_a_virtual_host_goes(broker):
    api = Api(broker)
    api.put("queues", "/", "jobs")
    api.publish("", "jobs", "")
    api.post("queues", "/", "jobs", "get", ackmode="ack_requeue_false")
    before = {series: count for series, count in samples(scrape(api)).items() if "_total" in series}
    assert api.request("DELETE", path("vhosts", "/")).status == 204
    assert samples(scrape(api)).items() >= (before | {"rabbitmq_queues_deleted_total": 1, "rabbitmq_queues": 0}).items()


def test_the_manual_names_every_metric(broker):
    manual = (ROOT / "docs/metrics.md").read_text()
    names = [line.split()[2] for line in scrape(Api(broker), "/metrics/per-object").splitlines()
             if line.startswith("# TYPE")]
    assert names and [name for name in names if f"`{name}`" not in manual] == []
