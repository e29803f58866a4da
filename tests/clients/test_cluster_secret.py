"""Nodes prove the secret to each other without sending it, and can encrypt what they send."""
import base64
import socket

import pytest

from cluster_checks import has_logged, store, stored, switch_over
from cluster_process import SECRET, in_sync
from waiting import wait_until

BODY = b"a message that is easy to find on the wire"
TLS = ["--cluster-tls"]


@pytest.mark.parametrize("arguments", [[], TLS], ids=["plain", "tls"])
def test_the_secret_is_never_sent_and_with_tls_nothing_is_readable(start_cluster, arguments):
    cluster, streams = start_cluster(*arguments, nodes="", proxied=True), []
    cluster.etcd.kill()
    for name in "ab":
        node = cluster.add(name)
        node.peer_proxy.streams = node.etcd_proxy.streams = streams
    cluster.etcd.start()
    cluster.wait_until_in_sync()
    (follower,) = cluster.followers()
    store(follower, BODY)
    switch_over(cluster, follower)
    assert stored(follower) == [BODY]

    assert any(BODY in stream for stream in streams) == (not arguments)
    secret = SECRET.encode()
    for place in [*streams, cluster.logs().encode(), *(entry["value"] for entry in cluster.keys().values())]:
        assert not any(form in place for form in (secret, secret.hex().encode(), base64.b64encode(secret)))


@pytest.mark.parametrize("ours, theirs, secret", [([], [], "another"), (TLS, TLS, "another"), (TLS, [], SECRET),
                                                  ([], TLS, SECRET)],
                         ids=["wrong secret", "wrong secret with tls", "lacks tls", "alone with tls"])
def test_a_node_that_does_not_match_gets_no_data_and_serves_nobody(start_cluster, tmp_path, ours, theirs, secret):
    cluster = start_cluster(nodes="")
    for name in "ab":
        cluster.add(name, *ours)
    leader = cluster.wait_until_in_sync()
    store(leader, BODY)
    (tmp_path / "other").write_text(secret.ljust(len(SECRET), "x"))
    stranger = cluster.add("c", "--cluster-secret-file", tmp_path / "other", *theirs)
    for node in stranger, leader:
        wait_until(lambda: has_logged(node, "secret" if ours == theirs else "--cluster-tls"), f"{node.name} says why")

    assert stranger.api.request("GET", "/health/ready").status == 503
    store(leader, BODY)
    assert in_sync(leader.status()) == {"a", "b"}
    assert stranger.stop() == 0
    assert not any(BODY in path.read_bytes() for path in stranger.data.rglob("*") if path.is_file())


def test_white_space_around_the_secret_is_ignored(start_cluster, tmp_path):
    cluster = start_cluster(nodes="a")
    (tmp_path / "spaced").write_text(f"  {SECRET}\r\n\n")
    cluster.add("b", "--cluster-secret-file", tmp_path / "spaced")
    cluster.wait_until_in_sync()


def test_a_client_on_the_cluster_port_is_closed_and_harms_nobody(start_cluster):
    cluster = start_cluster(nodes="ab")
    term = cluster["a"].status()["term"]
    for node in cluster.nodes:
        for greeting in b"AMQP\x00\x00\x09\x01", b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n", b"\xff" * 4096:
            with socket.create_connection(("127.0.0.1", node.cluster_port)) as stream:
                stream.sendall(greeting)
                try:
                    while stream.recv(4096):
                        pass
                except ConnectionResetError:
                    pass
    store(cluster["b"], BODY)
    assert cluster["a"].status()["term"] == term
