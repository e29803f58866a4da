"""Two connections of one name: a client reset its socket while it was blocked, and came back from the same port."""
import contextlib
import socket
import struct

import pytest
from pika import spec

from broker_process import FREE_PORTS
from frame_client import FrameClient
from http_api import EVERYTHING, Api, path
from reserved_port import ReservedPort


def connect(broker, user, port):
    stream = socket.socket()
    stream.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    stream.bind(("127.0.0.1", port))
    stream.connect(("127.0.0.1", broker.port))
    client = FrameClient(stream)
    assert isinstance(client.log_in("PLAIN", f"\0{user}\0{user}"), spec.Connection.OpenOk)
    client.ask(spec.Channel.Open(), 1)
    return client


@pytest.fixture
def api(start_broker, tmp_path):
    api = Api(start_broker("--data-dir", tmp_path, "--disk-free-limit", 10**18, *FREE_PORTS))
    for user in ("old", "new"):
        api.add_user(user, "management", EVERYTHING)
    return api


@pytest.fixture
def port():
    with contextlib.closing(ReservedPort()) as reserved:
        yield reserved.number


@pytest.fixture
def newer(api, port):
    older = connect(api.broker, "old", port)
    older.ask(spec.Queue.Declare(queue="jobs"), 1)
    older.ask(spec.Basic.Consume(queue="jobs"), 1)
    older.publish(1)
    assert isinstance(older.receive(), spec.Connection.Blocked)
    older.stream.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    older.stream.close()
    client = connect(api.broker, "new", port)
    client.name = f"127.0.0.1:{port} -> 127.0.0.1:{api.broker.port}"
    yield client
    client.stream.close()


def users(api, listing="connections"):
    return [entry["user"] for entry in api.get(listing)]


def test_both_are_listed(api, newer):
    assert users(api) == users(api, "channels") == ["old", "new"]
    assert {connection["name"] for connection in api.get("connections")} == {newer.name}


@pytest.mark.parametrize("deleted", [("users", "new"), ("vhosts", "/")], ids=["user", "virtual host"])
def test_the_newer_outlasts_the_older_and_is_closed_by_a_deletion(api, newer, deleted):
    # The broker finds that the older is gone when it writes to cancel its consumer.
    api.delete("queues", "/", "jobs")
    while "old" in users(api):
        pass
    assert users(api) == ["new"]
    api.delete(*deleted)
    assert newer.receive().reply_code == 320


def test_the_name_finds_the_newest_that_the_caller_may_see(api, newer):
    for caller, owner in [(api, "new"), (Api(api.broker, "new", "new"), "new"), (Api(api.broker, "old", "old"), "old")]:
        assert caller.get("connections", newer.name)["user"] == owner
        assert caller.get("channels", f"{newer.name} (1)")["user"] == owner
    assert api.add_user("other", "management").request("GET", path("connections", newer.name)).status == 401


@pytest.mark.parametrize("caller, left", [("guest", []), ("old", ["new"]), ("new", ["old"])])
def test_closing_by_name_closes_those_that_the_caller_may_close(api, newer, caller, left):
    Api(api.broker, caller, caller).delete("connections", newer.name)
    assert users(api) == left
