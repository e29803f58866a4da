"""leveretctl shovel, from queues and exchanges, between two Leverets."""
import contextlib
import json

import pytest

from broker_process import drain, last_value, persistent
from http_api import Api
from leveretctl_process import next_complaint
from raw_messages import RawClient, every_property
from shovels import ctl, far, stop
from tcp_proxy import Fault, Proxy
from waiting import STALL_PROOF_DURATION, wait_until

__all__ = ["ctl", "far"]

JOBS = "--from-queue", "jobs", "--to-queue", "jobs"


def declare(broker, queue="jobs", arguments=None, **options):
    broker.channel().queue_declare(queue, durable=True, arguments=arguments, **options)


def numbered(count, start=0):
    return [str(number).encode() for number in range(start, start + count)]


def fill(ctl, bodies, queue="jobs"):
    ctl("publish", queue, given=b"\n".join(bodies))


def depth(broker, queue="jobs"):
    return Api(broker).get("queues", "/", queue)["messages"]


def test_a_backlog_moves_in_order(ctl, broker, far):
    declare(broker)
    declare(far)
    bodies = [*numbered(3000), b"x" * 300_000]
    fill(ctl, bodies)
    assert ctl("shovel", *JOBS, "--backlog") == "moved 3001\n"
    assert (depth(broker), drain(far.channel(), "jobs")) == (0, bodies)
    assert ctl.json("shovel", *JOBS, "--backlog") == {"moved": 0}


def test_an_end_that_names_no_virtual_host_takes_the_chosen_one(ctl, broker, far):
    for end in broker, far:
        Api(end).put("vhosts", "shop")
        for vhost in "/", "shop":
            Api(end).put("queues", vhost, "jobs")
    ctl("publish", "jobs", "at the root")
    ctl("publish", "jobs", "in the shop", "--vhost", "shop")
    ctl("--vhost", "shop", "shovel", *JOBS, "--backlog", "--from", f"amqp://127.0.0.1:{broker.port}",
        "--to", f"amqp://127.0.0.1:{far.port}")
    assert drain(far.connect(virtual_host="shop").channel(), "jobs") == [b"in the shop"]
    assert (depth(broker), depth(far)) == (1, 0)


def test_a_file_of_shovels_takes_no_broker_from_the_command_line(ctl, broker):
    assert "leave out --from and --to" in ctl.failure("shovel", "--definitions", "-", "--to", broker.uri, status=2)


def test_every_property_and_field_type_is_kept(ctl, broker, far):
    declare(broker)
    declare(far)
    sent = [(every_property(), bytes(range(256))), (b"\0\0", b"")]
    for properties, body in sent:
        RawClient(broker).put("", "jobs", properties, body)
    ctl("shovel", *JOBS, "--backlog")
    assert [message[2:] for message in RawClient(far).take_all("jobs")] == sent


def test_messages_that_come_after_the_start_of_a_backlog_are_not_touched(ctl, broker, far):
    declare(broker, arguments={"x-queue-type": "quorum"})
    declare(far, arguments={"x-max-length": 5, "x-overflow": "reject-publish"})
    fill(ctl, numbered(10))
    with ctl.running("shovel", *JOBS, "--backlog", "--prefetch", 3) as shovel:
        assert "refuses a message" in shovel.stderr.readline()
        fill(ctl, numbered(10, start=10))
        arrived, channel = [], far.channel()
        wait_until(lambda: arrived.extend(drain(channel, "jobs")) or len(arrived) == 10, "the backlog has arrived")
        assert shovel.communicate()[0] == "moved 10\n"
    assert sorted(arrived) == numbered(10)
    assert [message["attempts"] for message in ctl.json("peek", "jobs", "-n", 99)] == [0] * 10


def test_refused_messages_stay_in_the_source(ctl, broker, far):
    declare(broker)
    declare(far, arguments={"x-max-length": 4, "x-overflow": "reject-publish"})
    fill(ctl, numbered(10))
    result = ctl.run("shovel", *JOBS, "--backlog", "--timeout", STALL_PROOF_DURATION)
    assert (result.returncode, result.stdout) == (1, b"moved 4\n")
    assert b"refuses a message" in result.stderr.splitlines()[-1]
    assert drain(far.channel(), "jobs") + drain(broker.channel(), "jobs") == numbered(10)


def test_it_does_not_give_up_on_a_message_that_the_source_would_drop(ctl, broker, far):
    declare(broker, arguments={"x-queue-type": "quorum"})
    declare(far, arguments={"x-max-length": 1, "x-overflow": "reject-publish"})
    far.channel().basic_publish("", "jobs", "in the way")
    fill(ctl, [b"last chance"])
    channel = broker.channel()
    for _ in range(20):
        channel.basic_reject(channel.basic_get("jobs")[0].delivery_tag)
    with ctl.running("shovel", *JOBS, "--backlog", "--timeout", STALL_PROOF_DURATION) as shovel:
        assert any("not giving up" in line for line in shovel.stderr)
        assert far.channel().basic_get("jobs", auto_ack=True)[2] == b"in the way"
        assert (shovel.wait(), drain(far.channel(), "jobs")) == (0, [b"last chance"])


def test_an_unroutable_message_is_not_moved_unless_it_may_be_dropped(ctl, broker, far):
    declare(broker)
    declare(far)
    far.channel().queue_bind("jobs", "amq.direct", "known")
    broker.channel().queue_bind("jobs", "amq.fanout")
    for key in "known", "stray":
        broker.channel().basic_publish("amq.fanout", key, "same body")
    shovel = "shovel", "--from-queue", "jobs", "--to-exchange", "amq.direct", "--backlog"
    assert "takes a message with the key 'stray'" in ctl.failure(*shovel, "--timeout", STALL_PROOF_DURATION)
    assert (depth(broker), depth(far)) == (1, 1)
    assert ctl(*shovel, "--drop-unroutable") == "moved 1\n"
    assert (depth(broker), depth(far)) == (0, 1)


@pytest.mark.parametrize("destination", [("--to-queue", "jobs"), ("--to-exchange", "")])
def test_cc_does_not_fan_a_message_out_again(ctl, broker, far, destination):
    for queue in "jobs", "audit":
        declare(broker, queue)
        declare(far, queue)
    broker.channel().basic_publish("", "jobs", "body", persistent(headers={"CC": ["audit"], "BCC": ["audit"]}))
    ctl("shovel", "--from-queue", "jobs", *destination, "--backlog")
    assert far.channel().basic_get("jobs")[1].headers == {"x-original-cc": ["audit"]}
    assert depth(far, "audit") == 0


def test_another_users_id_needs_the_impersonator_tag(ctl, broker, far):
    declare(broker)
    declare(far)
    Api(broker).put("users", "guest", password="guest", tags="administrator,impersonator")
    for user in None, "ann", "bob":
        broker.channel().basic_publish("", "jobs", str(user), persistent(user_id=user))
    assert "user_id 'ann'; give user 'guest'" in ctl.failure("shovel", *JOBS, "--backlog")
    assert (depth(broker), drain(far.channel(), "jobs")) == (2, [b"None"])

    Api(far).put("users", "guest", password="guest", tags="administrator,impersonator")
    ctl("shovel", *JOBS, "--backlog")
    broker.channel().basic_publish("", "jobs", "body", persistent(user_id="eve"))
    ctl("shovel", *JOBS, "--backlog", "--no-impersonate")
    channel = far.channel()
    assert [channel.basic_get("jobs")[1].user_id for _ in range(3)] == ["ann", "bob", None]


def test_an_auto_delete_queue_is_not_deleted(ctl, broker, far):
    declare(broker, auto_delete=True)
    declare(far, arguments={"x-max-length": 2, "x-overflow": "reject-publish"})
    fill(ctl, numbered(5))
    ctl.failure("shovel", *JOBS, "--backlog", "--timeout", STALL_PROOF_DURATION)
    assert (depth(far), depth(broker)) == (2, 3)


@pytest.mark.parametrize("end", ["FROM", "TO"])
def test_it_reconnects_and_loses_nothing(ctl, broker, far, end):
    declare(broker)
    declare(far)
    with contextlib.closing(Proxy((broker if end == "FROM" else far).port)) as proxy:
        ctl.environment[f"LEVERET_{end}"] = f"amqp://127.0.0.1:{proxy.port}"
        with ctl.running("shovel", *JOBS, "--prefetch", 10) as shovel:
            fill(ctl, numbered(1000))
            wait_until(lambda: depth(far) > 0, "messages move")
            proxy.fail(Fault.CUT)
            assert "trying again" in next_complaint(shovel)
            fill(ctl, numbered(100, start=1000))
            proxy.heal()
            wait_until(lambda: depth(broker) == 0, "all have moved")
            stop(shovel)
    arrived = drain(far.channel(), "jobs")
    assert list(dict.fromkeys(arrived)) == numbered(1100)
    assert len(arrived) <= 1110


def test_nothing_is_acknowledged_before_its_confirm(ctl, broker, far):
    declare(broker)
    declare(far)
    with contextlib.closing(Proxy(far.port)) as proxy:
        with ctl.running("shovel", *JOBS, "--to", f"amqp://127.0.0.1:{proxy.port}") as shovel:
            wait_until(lambda: Api(broker).get("consumers"), "the shovel runs")
            proxy.fail(Fault.BLACK_HOLE)
            fill(ctl, numbered(50))
            wait_until(lambda: Api(broker).get("queues", "/", "jobs")["messages_ready"] == 0, "it has taken them")
            shovel.kill()
        wait_until(lambda: not Api(broker).get("consumers"), "the shovel has gone")
    assert drain(broker.channel(), "jobs") == numbered(50)


def test_an_exchange_is_read_through_a_queue_that_is_deleted_at_the_end(ctl, broker, far):
    far.channel().exchange_declare("prices", "x-lvc")
    with ctl.running("shovel", "--from-exchange", "amq.topic", "--key", "fx.*", "--to-cache", "prices") as shovel:
        wait_until(lambda: Api(broker).get("consumers"), "the shovel runs")
        for key in "eq.ACME", "fx.EUR":
            broker.channel().basic_publish("amq.topic", key, "1.09")
        channel = far.channel()
        wait_until(lambda: last_value(channel, "prices", "fx.EUR") == b"1.09", "the value has arrived")
        assert stop(shovel) == "moved 1\n"
    assert ctl.json("list", "queues") == []


def test_a_stream_is_copied_from_an_offset(ctl, broker, far):
    declare(broker, arguments={"x-queue-type": "stream"})
    declare(far)
    assert ctl("shovel", *JOBS, "--offset", "first", "--backlog") == "moved 0\n"
    fill(ctl, numbered(20))
    assert ctl("shovel", *JOBS, "--offset", 5, "--backlog") == "moved 15\n"
    assert drain(far.channel(), "jobs") == numbered(15, start=5)


@pytest.mark.parametrize("auto_delete, options", [(False, []), (False, ["--consume"]), (True, [])])
def test_an_offset_takes_nothing_from_a_queue_that_is_not_a_stream(ctl, broker, far, auto_delete, options):
    declare(broker, auto_delete=auto_delete)
    declare(far)
    fill(ctl, numbered(20))
    assert ctl.failure("shovel", *JOBS, "--offset", "first", "--backlog", *options) == "queue 'jobs' is not a stream"
    assert depth(broker) == 20


def test_a_silent_stream_is_not_taken_for_an_empty_one(ctl, broker, far):
    declare(broker, arguments={"x-queue-type": "stream"})
    declare(far)
    fill(ctl, numbered(20))
    ctl("pause", "jobs")
    assert "has messages, but has given none" in ctl.failure("shovel", *JOBS, "--offset", "first", "--backlog")


def test_it_waits_for_room_in_a_full_virtual_host(ctl, broker, far):
    Api(far).put("users", "guest", password="guest", tags="administrator,impersonator")
    Api(far).put("vhost-limits", "/", "max-stored-bytes", value=0)
    declare(broker)
    declare(far)
    broker.channel().queue_bind("jobs", "amq.direct", "photo")
    broker.channel().basic_publish("amq.direct", "photo", "resize")
    with ctl.running("shovel", *JOBS, "--backlog") as shovel:
        assert next_complaint(shovel).endswith("is reached; trying again\n")
        Api(far).delete("vhost-limits", "/", "max-stored-bytes")
        assert shovel.communicate()[0] == "moved 1\n"
    assert far.channel().basic_get("jobs")[0].routing_key == "photo"


def test_a_conflating_queue_is_not_sent_messages_without_their_keys(ctl, broker, far):
    declare(broker)
    declare(far, arguments={"x-conflate": True})
    fill(ctl, numbered(20))
    assert "would replace each other" in ctl.failure("shovel", *JOBS, "--backlog")
    assert depth(broker) == 20


def test_a_backlog_is_counted_again_after_a_reconnection(ctl, broker, far):
    declare(broker)
    declare(far, arguments={"x-max-length": 10, "x-overflow": "reject-publish"})
    fill(ctl, numbered(30))
    channel = far.channel()
    with contextlib.closing(Proxy(broker.port)) as proxy:
        source = f"amqp://127.0.0.1:{proxy.port}"
        with ctl.running("shovel", *JOBS, "--from", source, "--backlog", "--prefetch", 10) as shovel:
            assert "refuses a message" in shovel.stderr.readline()
            proxy.fail(Fault.CUT)
            # These stand in for messages whose acknowledgements were lost.
            fill(ctl, numbered(25, start=30))
            proxy.heal()
            wait_until(lambda: channel.queue_purge("jobs") and shovel.poll() is not None, "the shovel has ended")
            assert shovel.returncode == 0
    assert depth(broker) == 0


def test_a_mistake_is_named_and_nothing_is_taken(ctl, broker, far):
    declare(broker, arguments={"x-queue-type": "quorum"})
    fill(ctl, [b"body"])
    assert f"no queue 'jobs' in vhost '/' at 127.0.0.1:{far.port}" in ctl.failure("shovel", *JOBS)
    assert "no exchange 'none'" in ctl.failure("shovel", "--from-queue", "jobs", "--to-exchange", "none")
    assert "not of type x-lvc" in ctl.failure("shovel", "--from-queue", "jobs", "--to-cache", "amq.topic")
    assert "are the same" in ctl.failure("shovel", *JOBS, "--to", broker.uri, status=2)
    assert "give --to-queue" in ctl.failure("shovel", "--from-queue", "jobs", status=2)
    assert "secret" not in ctl.failure("shovel", *JOBS, "--to", far.uri.replace(":guest@", ":secret@"))
    assert [message["attempts"] for message in ctl.json("peek", "jobs")] == [0]


def definitions(**shovels):
    return json.dumps({"parameters": [{"component": "shovel", "vhost": "/", "name": name, "value": value}
                                      for name, value in shovels.items()]}).encode()


def test_the_shovels_in_a_definitions_file_run(ctl, broker, far):
    for queue in "jobs", "mail":
        declare(broker, queue)
        fill(ctl, numbered(5), queue)
    declare(far, "outbox")
    far.channel().queue_bind("outbox", "amq.direct", "out")
    file = definitions(
        jobs={"src-uri": "amqp://", "src-queue": "jobs", "src-delete-after": "queue-length", "ack-mode": "no-ack",
              "dest-uri": [far.uri], "dest-queue": "new", "dest-queue-args": {"x-queue-type": "quorum"}},
        mail={"src-uri": broker.uri, "src-queue": "mail", "delete-after": 2, "dest-uri": far.uri,
              "dest-exchange": "amq.direct", "dest-exchange-key": "out", "dest-add-forward-headers": True,
              "dest-publish-properties": {"app_id": "relay"}})
    assert ctl.rows("shovel", "--definitions", "-", given=file) == [["jobs", "5"], ["mail", "2"]]
    assert Api(far).get("queues", "/", "new")["type"] == "quorum"
    assert (drain(far.channel(), "new"), depth(broker, "mail")) == (numbered(5), 3)
    properties = far.channel().basic_get("outbox")[1]
    assert (properties.app_id, properties.delivery_mode) == ("relay", 2)
    assert properties.headers["x-shovelled"][0]["shovel-name"] == "mail"


def test_a_wrong_login_names_its_broker_and_no_part_of_its_password(ctl, far):
    def failure(password):
        uri = far.uri.replace(":guest@", f":{password}@")
        return ctl.run("shovel", "--from-queue", "jobs", "--to", uri, "--to-queue", "jobs").stderr.decode()

    assert f"127.0.0.1:{far.port}: ACCESS_REFUSED" in failure("wrong")
    assert "percent-encoded" in failure("se@127.0.0.1")


def test_a_faulty_shovel_in_a_file_is_named(ctl, far):
    good = {"src-uri": "amqp://", "src-queue": "jobs", "dest-uri": far.uri, "dest-queue": "jobs"}
    for change, cause in [({"src-protocol": "amqp10"}, "src-protocol: expected amqp091, not amqp10"),
                          ({"dest-uri": None}, "dest-uri: expected a URI, or a list of them"),
                          ({"dest-uri": "http://example.com"}, "dest-uri: expected an amqp:// or amqps:// URI"),
                          ({"src-exchange": "events"}, "src-queue: expected either this or src-exchange"),
                          ({"dest-uri": "amqp://"}, "the source and the destination are the same")]:
        assert ctl.failure("shovel", "--definitions", "-", given=definitions(out=good | change)) \
            == f"shovel 'out': {cause}"
    assert "no shovel 'in'" in ctl.failure("shovel", "--definitions", "-", "--name", "in", given=definitions(out=good))
    assert "not valid JSON" in ctl.failure("shovel", "--definitions", "-", given=b"{")
