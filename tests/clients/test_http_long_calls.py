"""Calls that wait or pause while the broker changes, or whose answer is larger than memory should be."""
import contextlib
import re
import signal
import socket

import pytest

from http_api import path


@contextlib.contextmanager
def unread_call(api, method, target, body=""):
    """Yields the socket of a request whose answer has begun, and is read no further."""
    with socket.socket() as stream:
        stream.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        stream.connect(("127.0.0.1", api.broker.http_port))
        stream.sendall(f"{method} {target} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n"
                       f"Authorization: {api.headers['Authorization']}\r\n"
                       f"Content-Length: {len(body)}\r\n\r\n{body}".encode())
        assert stream.recv(12, socket.MSG_WAITALL) == b"HTTP/1.1 200"
        yield stream


def fill(broker, count, size, host="/"):
    channel = broker.connect(virtual_host=host).channel()
    channel.queue_declare("q")
    for _ in range(count):
        channel.basic_publish("", "q", b"x" * size)
    channel.queue_declare("q", passive=True)
    channel.connection.close()


@pytest.mark.parametrize("reads_on", [True, False], ids=["to its end", "until it hangs up"])
def test_a_get_outlives_its_virtual_host(broker, api, reads_on):
    api.put("vhosts", "brief")
    fill(broker, 600, 50_000, "brief")
    with unread_call(api, "POST", path("queues", "brief", "q", "get"),
                     '{"count": 600, "ackmode": "ack_requeue_false"}') as stream:
        api.delete("vhosts", "brief")
        if reads_on:
            assert stream.makefile("rb").read().endswith(b"]\r\n0\r\n\r\n")
    assert api.names("vhosts") == ["/"]


def test_a_get_of_large_messages_takes_only_what_its_client_has_room_for(broker, api):
    fill(broker, 200, 270_000)
    with unread_call(api, "POST", path("queues", "/", "q", "get"),
                     '{"count": 200, "ackmode": "ack_requeue_true"}') as stream:
        first_chunk = re.search(rb"\r\n\r\n([0-9a-f]+)\r\n", stream.recv(1000, socket.MSG_WAITALL))
        assert int(first_chunk[1], 16) < 2 * 270_000


def test_a_call_that_waits_for_a_deletion_does_not_bring_back_its_deleted_user(broker, api):
    old = api.add_user("old", "administrator")
    api.put("vhosts", "large")
    api.post("definitions", "large", queues=[{"name": str(number)} for number in range(10_000)])
    with contextlib.closing(api.connect()) as deleting, contextlib.closing(old.connect()) as waiting:
        deleting.request("DELETE", path("vhosts", "large"), headers=api.headers)
        api.get("whoami")
        waiting.request("PUT", path("vhosts", "new"), headers=old.headers)
        api.get("whoami")
        api.delete("users", "old")
        assert waiting.getresponse().status in (201, 401)
    broker.restart(signal.SIGTERM)
    assert api.names("users") == ["guest"]


def test_a_head_request_counts_every_part_of_a_long_answer(broker, api):
    fill(broker, 100, 20_000)
    target = path("queues", "/", "q", "peek", count=100)
    length = int(api.request("HEAD", target).headers["Content-Length"])
    assert 100 * 20_000 < length < 100 * 21_000


def test_a_costly_expression_purges_no_value(api):
    api.put("exchanges", "/", "cache", type="x-lvc")
    for key in "first", "word." * 40 + "!.":
        api.put("exchanges", "/", "cache", "values", key, payload="1")
    target = path("exchanges", "/", "cache", "values", use_regex="true", name=r"^(\w+\.?)+$")
    assert api.request("DELETE", target).status == 400
    assert len(api.get("exchanges", "/", "cache", "values")) == 2


def test_a_costly_search_is_refused_and_logs_no_message(broker, api):
    api.put("queues", "/", "parked")
    api.publish("", "parked", "secret " + "word " * 40 + "!;", headers={"x-failure-reason": "failed"})
    reply = api.request("GET", path("queues", "/", "parked", "failed-jobs", use_regex="true", search=r"(\w+\s?)+[:;]"))
    assert reply.status == 400 and "too costly" in reply.reason
    broker.stop()
    assert "secret" not in "".join(broker.log)
