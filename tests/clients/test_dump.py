"""leveretctl dump and load."""
import contextlib
import json
import re
import signal
import stat

import pika
import pytest

from broker_process import drain, last_value, persistent
from leveretctl_process import Leveretctl
from raw_messages import EVERY_FIELD_TYPE, RawClient, RawMessage, every_property, long, only_headers, short
from serving import relaying
from tcp_proxy import Proxy
from waiting import STALL_PROOF_SECONDS, wait_until

CC = only_headers(short(b"CC") + b"A" + long(b"S" + long(b"audit")))


@pytest.fixture
def ctl(program, broker):
    ctl = Leveretctl(program, broker.uri)
    for queue in "jobs", "copy":
        ctl("declare", "queue", queue)
    ctl("declare", "binding", "amq.fanout", "jobs", "")
    return ctl


def test_a_queue_comes_back_byte_for_byte(ctl, api, broker, tmp_path):
    api.put("users", "guest", password="guest", tags="administrator,impersonator")
    ctl("declare", "queue", "audit")
    messages = [RawMessage(b"amq.fanout", b"\xff.\0", every_property(b"ann"), bytes(range(256))),
                RawMessage(b"amq.fanout", b"", only_headers(b""), b""),
                RawMessage(b"amq.fanout", "é".encode(), CC, 'text\r\n"\0é'.encode())]
    client = RawClient(broker)
    for message in messages:
        client.put(*message)
    file = tmp_path / "jobs.jsonl"
    assert ctl("dump", "queue", "jobs", file) == "dumped 3\n"
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert ctl("load", "queue", "copy", file) == "loaded 3\n"
    assert ctl.output("dump", "queue", "copy") == file.read_bytes()
    assert client.take_all("copy") == client.take_all("jobs") == messages
    assert client.take_all("audit") == []


def test_a_cache_comes_back_byte_for_byte(ctl, broker):
    for cache in "prices", "copy":
        ctl("declare", "exchange", cache, "--type", "x-lvc", "-a", "x-lvc-revisions=true")
    client = RawClient(broker)
    client.put("prices", b"\xff\xfe", only_headers(EVERY_FIELD_TYPE), bytes(range(256)))
    client.put("prices", b"", b"\0\0", b"")
    dump = ctl.output("dump", "cache", "prices")
    assert ctl("load", "cache", "copy", given=dump) == "loaded 2\n"
    assert sorted(ctl.output("dump", "cache", "copy").splitlines()) == sorted(dump.splitlines())
    assert last_value(broker.channel(), "copy", b"\xff\xfe") == bytes(range(256))


def test_a_long_queue_is_dumped_in_order_with_its_waiting_retries(ctl, broker):
    ctl("declare", "queue", "work", "-a", "x-delayed-retry-type=all", "-a", "x-delayed-retry-min=600000")
    bodies = [b"waiting", *(b"%d" % number * 20 for number in range(5000)), b"x" * 1_000_000]
    ctl("publish", "work", given=b"\n".join(bodies))
    channel = broker.channel()
    channel.basic_reject(channel.basic_get("work")[0].delivery_tag)
    channel.queue_declare("work", passive=True)
    ctl("load", "queue", "copy", "--no-impersonate", given=ctl.output("dump", "queue", "work"))
    assert drain(channel, "copy") == bodies[1:] + bodies[:1]


def test_nothing_is_loaded_if_a_message_would_change(ctl, broker):
    broker.channel().basic_publish("amq.fanout", "photo.new", "body", persistent())
    dump = ctl.output("dump", "queue", "jobs")
    assert "line 1: it would lose its exchange and routing key; give user 'guest'" \
        in ctl.failure("load", "queue", "copy", given=dump)
    ctl("load", "queue", "copy", "--no-impersonate", given=dump)
    assert [message["routing_key"] for message in ctl.json("peek", "copy")] == ["copy"]


def test_a_file_may_be_written_by_hand_on_windows(ctl, broker, tmp_path):
    lines = ['{"routing_key": "copy", "payload": "one"} ', "  ", "",
             '{"routing_key": "copy", "payload": "two", "properties": {"timestamp": 7, "headers": {"n": [1, 2]}}}']
    (tmp_path / "typed").write_text("\r\n".join(lines), encoding="utf-8-sig")
    ctl("load", "queue", "copy", tmp_path / "typed")
    assert [(message["payload"], message["properties"]) for message in ctl.json("peek", "copy")] \
        == [("one", {"delivery_mode": 2}), ("two", {"timestamp": 7, "headers": {"n": [1, 2]}})]
    assert "not UTF-8" in ctl.failure("load", "queue", "copy", given=lines[0].encode("utf-16"))


def test_a_bad_line_is_named_and_nothing_is_loaded(ctl):
    good = {"routing_key": "copy", "payload": "body"}
    for line, cause in [('{"routing_key": "copy", "payl', "not valid JSON"),
                        ("[]", "expected a JSON object"),
                        (json.dumps({"payload": "body"}), "routing_key: expected a string"),
                        (json.dumps(good | {"payload_encoding": "base64", "payload": "?"}), "payload: not base64"),
                        (json.dumps(good | {"raw_properties": "gAA="}), "raw_properties: cannot be decoded"),
                        (json.dumps(good | {"properties": {"priority": "high"}}), "properties: expected"),
                        (json.dumps(good | {"properties": {"user_id": "ann"}}), "it has another user's user_id")]:
        given = f"{json.dumps(good)}\n\n{line}\n".encode()
        assert ctl.failure("load", "queue", "copy", given=given).startswith(f"standard input, line 3: {cause}")
    assert ctl.json("peek", "copy") == []


def test_a_load_that_is_refused_says_how_far_it_got(ctl):
    ctl("declare", "queue", "small", "-a", "x-max-length=1", "-a", "x-overflow=reject-publish")
    given = b'{"routing_key": "small", "payload": "body"}\n' * 3
    assert ctl.failure("load", "queue", "small", given=given).startswith("stopped after 1 of 3 were confirmed")
    assert "not of type x-lvc" in ctl.failure("load", "cache", "amq.fanout", given=given)


def test_a_load_names_the_messages_that_later_and_smaller_ones_have_passed(ctl, broker):
    ctl("declare", "queue", "small", "-a", "x-max-length-bytes=900", "-a", "x-overflow=reject-publish")
    bodies = [str(number).zfill(1000 if number in (100, 102) else 3) for number in range(1, 201)]
    given = "".join(json.dumps({"routing_key": "small", "payload": body}) + "\n" for body in bodies)
    count, last, gaps = re.match(r"stopped after (\d+) of 200 were confirmed(?: \(the first (\d+), except (.*?)\))?:",
                                 ctl.failure("load", "queue", "small", given=given.encode())).groups("")
    named = [number for number in range(1, int(last or count) + 1) if str(number) not in gaps.split(", ")]
    assert [int(body) for body in drain(broker.channel(), "small")] == named and len(named) == int(count)


@contextlib.contextmanager
def relay_with_later_confirms(broker, confirms):
    """Gives the URI of a relay that sends `confirms` in place of all but the first, and passes no heartbeat on."""
    def changed(frame):
        if not isinstance(frame, pika.frame.Method):
            return []
        if isinstance(frame.method, pika.spec.Connection.Tune):
            frame.method.heartbeat = STALL_PROOF_SECONDS
        if isinstance(frame.method, pika.spec.Basic.Ack) and frame.method.delivery_tag > 1:
            return [pika.frame.Method(frame.channel_number, confirm) for confirm in unsent]
        return [frame]

    def answers(server):
        with server.makefile("rb") as frames:
            while header := frames.read(7):
                _, frame = pika.frame.decode_frame(header + frames.read(int.from_bytes(header[3:], "big") + 1))
                yield b"".join(each.marshal() for each in changed(frame))

    unsent = iter(confirms)
    with relaying(broker.port, answers=answers) as port:
        yield f"amqp://guest:guest@127.0.0.1:{port}"


# The first confirm widens the window to two, so the third message is under way when the second is refused.
@pytest.mark.parametrize("confirms, account", [
    ([pika.spec.Basic.Nack(2), pika.spec.Basic.Ack(3)], "2 of 3 were confirmed (the first 3, except 2)"),
    ([pika.spec.Basic.Nack(2)], "1 of 3 were confirmed"),
], ids=["the last is confirmed", "the broker falls silent"])
def test_a_refused_load_awaits_its_last_confirms_for_as_long_as_the_broker_is_heard(ctl, broker, confirms, account):
    given = b'{"routing_key": "jobs", "payload": "body"}\n' * 3
    with relay_with_later_confirms(broker, confirms) as uri:
        assert ctl.failure("--uri", uri, "load", "queue", "jobs", given=given).startswith(f"stopped after {account}:")


def test_a_dump_and_the_list_of_failed_jobs_tell_of_held_dead_letters(ctl):
    ctl("declare", "queue", "holding", "-a", "x-message-ttl=0", "-a", "x-dead-letter-exchange=absent",
        "-a", "x-dead-letter-strategy=at-least-once")
    ctl("publish", "holding", given=b"1\n2\n")
    assert b"2 messages are held as dead letters, and not in the dump" in ctl.run("dump", "queue", "holding").stderr
    assert b"'holding' also holds 2 dead letters" in ctl.run("failed").stderr


def test_joined_files_load_and_a_misspelt_property_does_not(ctl):
    file = '{"routing_key": "jobs", "payload": "body"}\r\n'.encode("utf-8-sig")
    assert ctl("load", "queue", "jobs", given=file * 2) == "loaded 2\n"
    misspelt = b'{"routing_key": "jobs", "payload": "body", "properties": {"deliverymode": 2}}'
    assert ctl.failure("load", "queue", "jobs", given=misspelt).endswith("no property 'deliverymode'")


def test_an_interrupted_load_names_its_line_and_an_interrupted_dump_leaves_no_file(ctl, api, broker, tmp_path):
    def depth():
        return api.get("queues", "/", "jobs")["messages"]

    def interrupt(option, scheme, port, has_begun, *arguments):
        """The proxy keeps the command from finishing before the signal."""
        with contextlib.closing(Proxy(port)) as proxy:
            proxy.stall_after(100_000)
            with ctl.running(option, f"{scheme}://guest:guest@127.0.0.1:{proxy.port}", *arguments) as process:
                wait_until(has_begun, "it has begun")
                process.send_signal(signal.SIGINT)
                proxy.heal()
                return process.communicate()[1]

    file, folder = tmp_path / "jobs", tmp_path / "dumps"
    file.write_text('{"routing_key": "jobs", "payload": "body"}\n' * 200_000)
    errors = interrupt("--uri", "amqp", broker.port, depth, "load", "queue", "jobs", file)
    assert f"line {depth() + 1}: interrupted" in errors

    ctl("load", "queue", "jobs", file)
    folder.mkdir()
    assert "interrupted" in interrupt("--api", "http", broker.http_port, lambda: any(folder.iterdir()),
                                      "dump", "queue", "jobs", folder / "jobs")
    assert not any(folder.iterdir())


def test_a_dump_that_fails_leaves_the_earlier_file(ctl, tmp_path):
    (tmp_path / "dumps").mkdir()
    file = tmp_path / "dumps/earlier"
    file.write_text("precious")
    assert "amq.fanout" in ctl.failure("dump", "cache", "amq.fanout", file)
    assert [(found, found.read_text()) for found in file.parent.iterdir()] == [(file, "precious")]
