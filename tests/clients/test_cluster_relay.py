"""A follower relays clients on every listener to the leader, which sees them as they are."""
import contextlib
import http.client
import pathlib
import random
import socket
import ssl

import pika
import pytest
from pika import spec

from broker_process import drain, persistent
from cluster_checks import store, stored
from frame_client import FrameClient
from http_api import EVERYTHING, Api, authorization, path
from own_addresses import find_own_addresses
from test_tls import SERVER, among_certificates, certificates, client_context, round_trip, tls_channel  # noqa: F401
from waiting import wait_until


@pytest.fixture
def cluster(start_cluster):
    return start_cluster(*SERVER, "--https-port", 0, "--tls-ca", "ca.pem", nodes="ab")


@pytest.fixture
def follower(cluster):
    return cluster.followers()[0]


@pytest.fixture
def outside_address():
    """One of this machine's own that is not loopback. It is only ever the source of a connection to loopback."""
    addresses = find_own_addresses()
    if not addresses:
        pytest.skip("this machine has only loopback addresses")
    return addresses[0]


def stream_from(source, port, tls):
    plain = socket.create_connection(("127.0.0.1", port), source_address=(source, 0))
    return client_context().wrap_socket(plain, server_hostname="127.0.0.1") if tls else plain


def amqp_stream(node, source, tls):
    return stream_from(source, node.tls_port if tls else node.port, tls)


def http_status(node, source, tls, user, headers=None):
    connection = http.client.HTTPConnection("127.0.0.1")
    with stream_from(source, node.https_port if tls else node.http_port, tls) as connection.sock:
        connection.request("GET", "/api/queues", None, {"Authorization": authorization(user, user)} | (headers or {}))
        return connection.getresponse().status


def test_bodies_of_any_size_cross_a_relay_intact(follower):
    bodies = [random.Random(size).randbytes(size) for size in (0, 1, 16384, 6_000_001, 2)]
    store(follower)
    for channel in follower.connect().channel(), tls_channel(follower):
        channel.confirm_delivery()
        for body in bodies:
            channel.basic_publish("", "jobs", body, persistent())
        assert drain(channel, "jobs") == bodies


def test_the_api_works_through_a_relay(cluster, follower):
    store(follower)
    large = "x" * 2_000_000
    for api in follower.api, Api(follower, tls=client_context()):
        assert api.publish("", "jobs", large)
        assert api.get("overview")["node"] == cluster.leader().name
        reply = api.request("GET", path("queues", "/", "absent"))
        assert (reply.status, reply.headers["Connection"]) == (404, "close")
    assert stored(cluster.leader()) == [large.encode()] * 2
    assert Api(follower, "guest", "wrong").request("GET", "/api/queues").status == 401


def test_one_http_connection_may_ask_the_follower_and_then_the_leader(follower):
    connection = follower.api.connect()
    for target, text in ("/health", b"follower"), ("/api/overview", b"object_totals"), ("/health", b"follower"):
        connection.request("GET", target, headers=follower.api.headers)
        assert text in connection.getresponse().read()
    connection.close()


def test_the_leader_sees_a_relayed_clients_own_address(cluster, follower):
    leader = cluster.leader()
    for source, tls in ("127.0.0.2", False), ("127.0.0.3", True):
        with amqp_stream(follower, source, tls) as stream:
            client = FrameClient(stream)
            assert isinstance(client.log_in("PLAIN", "\0guest\0guest"), spec.Connection.OpenOk)
            assert leader.api.get("connections", columns="peer_host,peer_port,ssl") == [
                {"peer_host": source, "peer_port": stream.getsockname()[1], "ssl": tls}]
            assert client.greeting.server_properties["http_port"] == follower.http_port
        wait_until(lambda: leader.api.get("connections") == [], "the leader sees that the client has gone")


def test_guest_stays_loopback_only_through_a_relay(follower, outside_address):
    follower.api.add_user("clerk", "management", EVERYTHING)
    for tls in False, True:
        for source, user, is_admitted in [("127.0.0.2", "guest", True), (outside_address, "guest", False),
                                          (outside_address, "clerk", True)]:
            with amqp_stream(follower, source, tls) as stream:
                reply = FrameClient(stream).log_in("PLAIN", f"\0{user}\0{user}")
            assert isinstance(reply, spec.Connection.OpenOk) == is_admitted, (source, user, tls)
            assert http_status(follower, source, tls, user) == (200 if is_admitted else 401), (source, user, tls)
    assert http_status(follower, outside_address, False, "guest", {"X-Forwarded-For": "127.0.0.1"}) == 401


def test_a_client_certificate_logs_in_through_a_relay(follower):
    follower.api.put("users", "zoë", password="", tags="")
    follower.api.put("permissions", "/", "zoë", **EVERYTHING)
    external = pika.credentials.ExternalCredentials()
    channel = tls_channel(follower, external, identity="accented")
    assert round_trip(channel)
    assert follower.api.get("connections", columns="user,auth_mechanism") == [
        {"user": "zoë", "auth_mechanism": "EXTERNAL"}]
    for tls in False, True:
        with amqp_stream(follower, "127.0.0.1", tls) as stream:
            assert FrameClient(stream).log_in("EXTERNAL", "zoë").reply_code == 403
    with pytest.raises((ssl.SSLError, ConnectionError, pika.exceptions.AMQPConnectionError)):
        tls_channel(follower, external, identity="forged")


def test_a_relayed_client_is_told_why_it_is_closed(follower):
    with amqp_stream(follower, "127.0.0.1", tls=False) as stream:
        client = FrameClient(stream)
        client.log_in("PLAIN", "\0guest\0guest")
        (connection,) = follower.api.get("connections")
        follower.api.delete("connections", connection["name"])
        assert client.receive().reply_code == 320


def test_a_dead_followers_clients_give_back_what_they_held(start_cluster):
    cluster = start_cluster()
    leader, follower = cluster.leader(), cluster.followers()[0]
    store(leader, b"held")
    channel = follower.channel()
    channel.queue_declare("private", exclusive=True)
    assert channel.basic_get("jobs")[2] == b"held"
    follower.kill()
    wait_until(lambda: leader.api.get("queues", columns="name,messages_ready") == [
        {"name": "jobs", "messages_ready": 1}], "the leader has closed the client")


def test_a_relay_ends_with_its_leader_though_its_client_reads_nothing(cluster, follower):
    def open_files():
        names = set()
        for descriptor in pathlib.Path(f"/proc/{follower.process.pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                names.add(descriptor.readlink().name)
        return names

    leader = cluster.leader()
    store(leader, *[bytes(1_000_000)] * 30)
    with amqp_stream(follower, "127.0.0.1", tls=False) as stream:
        client = FrameClient(stream)
        client.log_in("PLAIN", "\0guest\0guest")
        client.ask(spec.Channel.Open(), 1)
        client.ask(spec.Basic.Consume(queue="jobs"), 1)
        sockets = [line.split() for line in pathlib.Path("/proc/net/tcp").read_text().splitlines()]
        ends = [f"0100007F:{port:04X}" for port in (follower.port, stream.getsockname()[1])]
        (name,) = [f"socket:[{fields[9]}]" for fields in sockets if fields[1:3] == ends]
        assert name in open_files()
        wait_until(lambda: leader.api.get("queues", "/", "jobs")["messages_unacknowledged"] > 2, "the relay is full")
        leader.kill()
        wait_until(lambda: name not in open_files(), "the follower has closed the client's socket")


def test_a_client_that_comes_during_an_election_is_held_for_the_new_leader(start_cluster):
    cluster = start_cluster()
    leader, follower = cluster.leader(), cluster.followers()[0]
    channel, lease = follower.channel(), cluster.keys()["leader"]["lease"]
    leader.kill()
    with pytest.raises(pika.exceptions.AMQPConnectionError):
        channel.queue_declare("jobs")
    wait_until(lambda: not follower.ask("/health/ready"), "the follower misses the leader")
    with amqp_stream(follower, "127.0.0.1", tls=False) as stream:
        cluster.etcd.call("lease/revoke", ID=lease)
        assert isinstance(FrameClient(stream).log_in("PLAIN", "\0guest\0guest"), spec.Connection.OpenOk)
