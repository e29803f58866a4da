"""leveretctl migrate, from a real RabbitMQ. Its package lacks x-lvc, so for last values a Leveret stands in."""
import collections
import contextlib
import json
import signal

import pika
import pytest

from broker_process import FREE_PORTS, drain, last_value, persistent
from http_api import EVERYTHING, Api
from leveretctl_process import Leveretctl, next_complaint
from raw_messages import RawClient, every_property
from tcp_proxy import Fault, Proxy
from waiting import STALL_PROOF_DURATION, wait_until

QUORUM = {"x-queue-type": "quorum"}
pytestmark = pytest.mark.timeout(120)


@pytest.fixture
def ctl(program, broker, api):
    api.put("users", "guest", password="guest", tags="administrator,impersonator")
    return Leveretctl(program, broker.uri)


def channel_in(broker, vhost, **options):
    channel = broker.connect(virtual_host=vhost, **options).channel()
    channel.confirm_delivery()
    return channel


def fill(ctl, source, vhost, queue, count, *options, arguments=None, **declaration):
    """Returns the bodies."""
    channel = channel_in(source, vhost)
    channel.queue_declare(queue, durable=True, arguments=arguments, **declaration)
    channel.connection.close()
    bodies = [f"{queue} {' '.join(options)} {number}".encode() for number in range(count)]
    ctl("publish", queue, "--uri", source.uri, "--vhost", vhost, *options, given=b"\n".join(bodies))
    return bodies


def ready(broker, vhost, queue):
    with broker.connect(virtual_host=vhost) as connection:
        return connection.channel().queue_declare(queue, passive=True).method.message_count


def migrate(ctl, source, *options, status=0):
    """The report, with its counts by the name of each queue or cache."""
    result = ctl.run("migrate", "--json", "--from", f"http://guest:guest@127.0.0.1:{source.http_port}", *options)
    assert result.returncode == status, (result.stdout, result.stderr)
    report = json.loads(result.stdout)
    return report | {"counts": {row["name"]: row for row in report["counts"]}}


@contextlib.contextmanager
def migrating(ctl, source, target, *options):
    """The messages pass through this process, so that they cannot all move while the test is stalled."""
    with contextlib.closing(Proxy(target.port)) as proxy:
        with ctl.running("migrate", "--from", source.http_uri, "--uri", f"amqp://127.0.0.1:{proxy.port}",
                         "--api", f"http://127.0.0.1:{target.http_port}", *options) as process:
            yield process


def test_every_message_arrives_though_migrate_is_killed_partway(ctl, api, broker, rabbitmq):
    Api(rabbitmq).put("vhosts", "shop")
    Api(rabbitmq).put("permissions", "shop", "guest", **EVERYTHING)
    priorities = {"x-max-priority": 9}
    sent = {("/", "classic"): fill(ctl, rabbitmq, "/", "classic", 500),
            ("/", "quorum"): fill(ctl, rabbitmq, "/", "quorum", 3000, arguments=QUORUM | {"x-delivery-limit": 2}),
            ("shop", "classic"): fill(ctl, rabbitmq, "shop", "classic", 200, "--transient"),
            ("shop", "urgent"): fill(ctl, rabbitmq, "shop", "urgent", 100, "--priority", "1", arguments=priorities)}
    sent["shop", "urgent"][:0] = fill(ctl, rabbitmq, "shop", "urgent", 100, "--priority", "7", arguments=priorities)

    # Jobs that have failed once come back from "wait" throughout the migration, on whichever broker they are.
    fill(ctl, rabbitmq, "shop", "jobs", 0,
         arguments={"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "wait"})
    fill(ctl, rabbitmq, "shop", "wait", 0,
         arguments={"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "jobs", "x-message-ttl": 3000})
    worker, jobs = channel_in(rabbitmq, "shop"), [b"job %d" % number for number in range(200)]
    for job in jobs:
        worker.basic_publish("", "jobs", job, persistent())
    for delivery in [worker.basic_get("jobs")[0] for _ in jobs]:
        worker.basic_reject(delivery.delivery_tag, requeue=False)
    worker.connection.close()

    with migrating(ctl, rabbitmq, broker, "--prefetch", 20) as first:
        wait_until(lambda: api.request("GET", "/api/queues/%2F/quorum").json.get("messages"), "messages arrive")
        first.kill()
    assert ready(rabbitmq, "/", "quorum") > 0
    assert all(row["complete"] for row in migrate(ctl, rabbitmq)["counts"].values())

    for (vhost, queue), bodies in sent.items():
        arrived = drain(channel_in(broker, vhost), queue)
        assert set(arrived) == set(bodies) and len(arrived) <= len(bodies) + 20, queue
        assert queue == "quorum" or arrived == bodies
        assert ready(rabbitmq, vhost, queue) == 0
    assert api.get("queues", "/", "quorum")["type"] == "quorum"

    wait_until(lambda: ready(broker, "shop", "jobs") == len(jobs), "every retry has come back")
    deaths = collections.Counter()
    for job in api.get("queues", "shop", "jobs", "peek", count=1000):
        deaths.update((job["payload"], death["reason"]) for death in job["properties"]["headers"]["x-death"])
    assert deaths == {(job.decode(), reason): 1 for job in jobs for reason in ("rejected", "expired")}


def test_a_message_keeps_its_address_and_properties_and_goes_to_no_other_queue(ctl, broker, rabbitmq):
    Api(rabbitmq).put("users", "guest", password="guest", tags="administrator,impersonator")
    channel = rabbitmq.channel()
    for queue in "jobs", "twin", "audit":
        channel.queue_declare(queue, durable=True)
        channel.queue_bind(queue, "amq.direct", "audit" if queue == "audit" else "photo.new")
    RawClient(rabbitmq).put("amq.direct", "photo.new", every_property(b"ann"), bytes(range(256)))
    channel.basic_publish("amq.direct", "photo.new", "copied", persistent(headers={"CC": ["audit"]}))
    as_rabbitmq_gives_them = RawClient(rabbitmq).take_all("twin")
    migrate(ctl, rabbitmq)
    assert RawClient(broker).take_all("jobs") == as_rabbitmq_gives_them
    assert [message[:2] for message in as_rabbitmq_gives_them] == [(b"amq.direct", b"photo.new")] * 2
    assert (drain(broker.channel(), "audit"), drain(broker.channel(), "twin")) == ([b"copied"], [])


def test_a_dry_run_reports_and_changes_nothing(ctl, api, rabbitmq):
    fill(ctl, rabbitmq, "/", "jobs", 3, arguments=QUORUM)
    Api(rabbitmq).put("policies", "/", "lazy", pattern="^$", definition={"queue-mode": "lazy"})
    owner = rabbitmq.channel()
    owner.queue_declare("private", exclusive=True)
    before = api.get("definitions")
    report = migrate(ctl, rabbitmq, "--dry-run")
    assert [(name, row["left"]) for name, row in report["counts"].items()] == [("jobs", 3)]
    for expected in "one copy", "their connections: 'private'", "policies['lazy' in '/'].definition.queue-mode":
        assert any(expected in difference for difference in report["differences"]), report
    assert (api.get("definitions"), ready(rabbitmq, "/", "jobs")) == (before, 3)


def test_every_obstacle_is_named_before_anything_changes(ctl, api, rabbitmq):
    api.put("users", "guest", password="guest", tags="administrator")
    ctl("declare", "queue", "jobs", "-a", "x-max-length=5")
    fill(ctl, rabbitmq, "/", "jobs", 3)
    Api(rabbitmq).put("vhosts", "secret")
    Api(rabbitmq).put("permissions", "secret", "guest", **EVERYTHING)
    fill(ctl, rabbitmq, "secret", "plans", 1)
    Api(rabbitmq).delete("permissions", "secret", "guest")
    tag, vhost, queue = migrate(ctl, rabbitmq, status=1)["obstacles"]
    assert "impersonator tag" in tag and "vhost 'secret'" in vhost and queue.startswith("queues['jobs' in '/']")
    assert ([vhost["name"] for vhost in api.get("vhosts")], ready(rabbitmq, "/", "jobs")) == (["/"], 3)

    ctl("delete", "queue", "jobs")
    assert migrate(ctl, rabbitmq, "--vhost", "/", "--no-impersonate")["counts"]["jobs"]["moved"] == 3
    assert [vhost["name"] for vhost in api.get("vhosts")] == ["/"]


def test_users_come_over_and_the_operator_is_not_locked_out(ctl, api, broker, rabbitmq):
    nothing = dict.fromkeys(EVERYTHING, "^$")
    Api(rabbitmq).add_user("ann", "", EVERYTHING)
    Api(rabbitmq).add_user("admin", "", nothing)
    fill(ctl, rabbitmq, "/", "jobs", 1)
    api.put("users", "admin", password="other", tags="administrator,impersonator")
    for moved in 1, 0:
        report = migrate(ctl, rabbitmq, "--uri", f"amqp://admin:other@127.0.0.1:{broker.port}")
        assert report["counts"]["jobs"]["moved"] == moved
    assert len(drain(channel_in(broker, "/", credentials=pika.PlainCredentials("ann", "ann")), "jobs")) == 1


def test_what_cannot_move_stays_and_is_reported(ctl, broker, rabbitmq):
    bodies = fill(ctl, rabbitmq, "/", "bounded", 5, arguments={"x-max-length": 5}, auto_delete=True)
    fill(ctl, broker, "/", "bounded", 2, "--transient", arguments={"x-max-length": 5}, auto_delete=True)
    fill(ctl, rabbitmq, "/", "busy", 1)
    worker = rabbitmq.channel()
    next(worker.consume("busy"))
    counts = migrate(ctl, rabbitmq, status=1)["counts"]
    assert [counts["bounded"][name] for name in ("moved", "left", "note")] == [3, 2, "it is at its length limit here"]
    assert any(cause in counts["busy"]["note"] for cause in ("has consumers", "holds 1"))

    worker.connection.close()
    arrived = drain(broker.channel(), "bounded")
    assert migrate(ctl, rabbitmq)["counts"]["busy"]["moved"] == 1
    assert arrived[2:] + drain(broker.channel(), "bounded") == bodies


def test_a_message_that_a_client_holds_is_reported(ctl, rabbitmq):
    fill(ctl, rabbitmq, "/", "jobs", 3)
    worker = rabbitmq.channel()
    worker.basic_get("jobs")
    wait_until(lambda: Api(rabbitmq).get("queues", "/", "jobs").get("messages_unacknowledged"), "the API shows it")
    jobs = migrate(ctl, rabbitmq, "--timeout", STALL_PROOF_DURATION, status=1)["counts"]["jobs"]
    assert (jobs["moved"], jobs["note"]) == (2, "a client there holds 1 unacknowledged")
    worker.connection.close()
    assert migrate(ctl, rabbitmq)["counts"]["jobs"]["moved"] == 1


def test_a_stream_is_copied_once(ctl, api, rabbitmq):
    stream = {"x-queue-type": "stream"}
    bodies = fill(ctl, rabbitmq, "/", "log", 1500, arguments=stream)
    assert migrate(ctl, rabbitmq)["counts"]["log"]["moved"] == 1500
    bodies += fill(ctl, rabbitmq, "/", "log", 5, "--transient", arguments=stream)
    assert migrate(ctl, rabbitmq)["counts"]["log"]["moved"] == 5
    assert [(message["properties"]["headers"]["x-original-stream-offset"], message["payload"].encode())
            for message in api.get("queues", "/", "log", "peek", count=2000)] == list(enumerate(bodies))


def test_a_stop_by_signal_repeats_nothing(ctl, api, broker, rabbitmq):
    bodies = fill(ctl, rabbitmq, "/", "jobs", 3000, arguments=QUORUM | {"x-delivery-limit": 0})
    with migrating(ctl, rabbitmq, broker, "--prefetch", 10) as first:
        wait_until(lambda: api.request("GET", "/api/queues/%2F/jobs").json.get("messages"), "messages arrive")
        first.send_signal(signal.SIGINT)
        assert "interrupted" in first.communicate()[1]
    assert migrate(ctl, rabbitmq)["counts"]["jobs"]["moved"] > 0
    assert drain(broker.channel(), "jobs") == bodies


def test_a_shovel_outlasts_an_outage_without_using_up_a_delivery_limit(ctl, rabbitmq):
    fill(ctl, rabbitmq, "/", "jobs", 0, arguments=QUORUM | {"x-delivery-limit": 0})
    fill(ctl, rabbitmq, "/", "done", 0)
    channel = rabbitmq.channel()
    with contextlib.closing(Proxy(rabbitmq.port)) as proxy:
        with ctl.running("shovel", "--from", rabbitmq.uri, "--from-queue", "jobs",
                         "--to", f"amqp://127.0.0.1:{proxy.port}", "--to-queue", "done") as shovel:
            wait_until(lambda: channel.queue_declare("jobs", passive=True).method.consumer_count, "the shovel runs")
            proxy.fail(Fault.CUT)
            assert "trying again" in next_complaint(shovel)
            bodies = fill(ctl, rabbitmq, "/", "jobs", 50, arguments=QUORUM | {"x-delivery-limit": 0})
            wait_until(lambda: ready(rabbitmq, "/", "jobs") == 0, "the shovel holds them")
            proxy.heal()
            wait_until(lambda: ready(rabbitmq, "/", "done") == 50, "all have moved")
    assert drain(channel, "done") == bodies


def test_a_shovel_leaves_an_auto_delete_queue_in_place(ctl, broker, rabbitmq):
    fill(ctl, rabbitmq, "/", "jobs", 3, auto_delete=True)
    fill(ctl, broker, "/", "jobs", 0)
    output = ctl("shovel", "--from", rabbitmq.uri, "--from-queue", "jobs", "--to-queue", "jobs", "--backlog")
    assert output == "moved 3\n"
    assert ready(rabbitmq, "/", "jobs") == 0


class TestLastValues:
    @pytest.fixture
    def old(self, start_broker, tmp_path):
        old = start_broker("--data-dir", tmp_path / "old", *FREE_PORTS)
        self.channel = old.channel()
        self.channel.exchange_declare("prices", "x-lvc", durable=True)
        for key in "bound", "listed", "unknown":
            self.channel.basic_publish("prices", key, f"old {key}")
        self.channel.queue_bind(self.channel.queue_declare("", exclusive=True).method.queue, "prices", "bound")
        return old

    def test_they_come_for_keys_that_are_bound_or_listed(self, ctl, api, old, tmp_path):
        (tmp_path / "keys").write_text(" listed \r\n\r\nabsent", encoding="utf-8-sig")
        assert migrate(ctl, old, "--keys", tmp_path / "keys")["counts"]["prices"]["moved"] == 2
        assert {value["key"]: value["payload"] for value in api.get("exchanges", "/", "prices", "values")} \
            == {"bound": "old bound", "listed": "old listed"}

    def test_a_second_run_keeps_a_newer_value(self, ctl, broker, old):
        migrate(ctl, old)
        ctl("lvc", "set", "prices", "bound", "newer")
        assert migrate(ctl, old)["counts"]["prices"]["note"] == "kept 1 that had a value here already"
        assert last_value(broker.channel(), "prices", "bound") == b"newer"


class TestFromLeveret:
    @pytest.fixture
    def old(self, start_broker, tmp_path):
        old = start_broker("--data-dir", tmp_path / "old", *FREE_PORTS)
        Api(old).put("vhosts", "shop")
        return old

    def test_a_queue_whose_name_cannot_be_used_is_not_called_complete(self, ctl, old):
        Api(old).put("queues", "/", "orders\r")
        Api(old).put("queues", "/", b"bad\xff")
        counts = migrate(ctl, old, status=1)["counts"]
        assert "line break" in counts["orders\r"]["note"] and "not UTF-8" in counts["bad\ufffd"]["note"]

    def test_a_virtual_host_in_the_address_is_not_passed_over(self, ctl, broker, old):
        source = "--from", f"amqp://127.0.0.1:{old.port}/shop"
        assert "--from names vhost 'shop'" in ctl.failure("migrate", *source)
        ctl("migrate", *source, "--vhost", "shop")
        target = "--uri", f"amqp://127.0.0.1:{broker.port}/shop"
        assert "--uri names vhost 'shop'" in ctl.failure("migrate", "--from", old.uri, *target)

    def test_an_export_of_one_virtual_host_needs_its_name(self, ctl, broker, old, tmp_path):
        bodies = fill(ctl, old, "shop", "jobs", 3)
        file = tmp_path / "shop.json"
        ctl("--uri", old.uri, "--vhost", "shop", "definitions", "export", file)
        assert "give it in --vhost" in migrate(ctl, old, "--definitions", file, status=1)["obstacles"][0]
        migrate(ctl, old, "--definitions", file, "--vhost", "shop")
        assert drain(channel_in(broker, "shop"), "jobs") == bodies


def test_a_broker_is_not_migrated_to_itself(ctl, broker):
    assert ctl.failure("migrate", "--from", broker.uri) == "--from and --uri are the same broker"
