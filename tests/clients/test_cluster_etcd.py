"""The ways of reaching etcd, and doing without it."""
import contextlib

import pytest

from cluster_checks import metrics, store, stored
from cluster_process import MEDIUM_LEASE
from etcd_process import Etcd, encoded
from reserved_port import ReservedPort
from tcp_proxy import Fault, Proxy
from test_tls import among_certificates, certificates, client_context  # noqa: F401
from waiting import wait_until

PASSWORD = "the password for etcd"
CLIENT_CERTIFICATE = ["--cluster-etcd-cert", "client.pem", "--cluster-etcd-key", "client.key"]


def wait_for_complaint(node, *words):
    """Any one of the words will do, since OpenSSL's and etcd's vary with their versions."""
    wait_until(lambda: any("etcd" in line and word in line.lower() for line in node.log for word in words),
               f"{node.name} logs one of {words}")
    assert node.api.request("GET", "/health/ready").status == 503


@pytest.fixture
def tls_etcd(tmp_path):
    arguments = ["--cert-file", "server.pem", "--key-file", "server.key", "--trusted-ca-file", "ca.pem",
                 "--client-cert-auth"]
    with contextlib.closing(Etcd(tmp_path / "tls-etcd", arguments, client_context("client"))) as etcd:
        yield etcd


@pytest.fixture
def login(etcd, tmp_path):
    """The options for a user who may touch only the cluster's own keys."""
    permission = {"permType": "READWRITE", "key": encoded("/leveret/leveret/"),
                  "range_end": encoded("/leveret/leveret0")}
    calls = [("role/add", {"name": "root"}), ("role/add", {"name": "broker"}),
             ("role/grant", {"name": "broker", "perm": permission})]
    for user in "root", "broker":
        calls += [("user/add", {"name": user, "password": PASSWORD}), ("user/grant", {"user": user, "role": user})]
    for method, fields in [*calls, ("enable", {})]:
        assert "error" not in etcd.call(f"auth/{method}", **fields)
    (tmp_path / "password").write_text(PASSWORD + "\n")
    return ["--cluster-etcd-user", "broker", "--cluster-etcd-password-file", tmp_path / "password"]


def test_etcd_is_reached_over_tls_with_a_client_certificate(tls_etcd, start_cluster):
    cluster = start_cluster("--cluster-etcd-ca", "ca.pem", *CLIENT_CERTIFICATE, etcd=tls_etcd)
    store(cluster["a"], b"kept")
    assert stored(cluster.fail_over()) == [b"kept"]


@pytest.mark.parametrize("arguments, host", [
    (["--cluster-etcd-ca", "stranger.pem", *CLIENT_CERTIFICATE], "127.0.0.1"),
    (["--cluster-etcd-ca", "ca.pem", *CLIENT_CERTIFICATE], "localhost"),
    (["--cluster-etcd-ca", "ca.pem"], "127.0.0.1"),
], ids=["another authority", "another name", "no client certificate"])
def test_a_certificate_that_does_not_fit_keeps_a_node_from_etcd(tls_etcd, start_cluster, arguments, host):
    cluster = start_cluster("--cluster-etcd", f"https://{host}:{tls_etcd.port}", *arguments, nodes="", etcd=tls_etcd)
    wait_for_complaint(cluster.add("a"), "certificate", "tls", "ssl")
    assert cluster.keys() == {}


def test_a_node_logs_in_to_etcd_and_again_when_a_restart_ends_its_token(start_cluster, login):
    cluster = start_cluster(*login)
    store(cluster["a"], b"kept")
    cluster.etcd.kill()
    cluster.etcd.start()
    assert cluster.leader().stop() == 0
    assert stored(cluster.wait_until_in_sync()) == [b"kept"]
    assert PASSWORD not in cluster.logs()


def test_a_wrong_password_for_etcd_is_reported_and_not_logged(start_cluster, login, tmp_path):
    (tmp_path / "password").write_text("a mistyped one")
    cluster = start_cluster(*login, nodes="")
    wait_for_complaint(cluster.add("a"), "authentication failed")
    assert "mistyped" not in cluster.logs()


@pytest.mark.parametrize("fault", Fault, ids=lambda fault: fault.name)
def test_nodes_move_on_from_an_etcd_address_that_fails(start_cluster, etcd, fault):
    with (contextlib.closing(ReservedPort()) as dead, contextlib.closing(Proxy(etcd.port)) as failing):
        urls = ",".join(f"http://127.0.0.1:{port}" for port in (dead.number, failing.port, etcd.port))
        cluster = start_cluster("--cluster-etcd", urls, lease=MEDIUM_LEASE)
        store(cluster["a"], b"kept")
        failing.fail(fault)
        cluster.crash(cluster.leader())
        assert stored(cluster.wait_until_in_sync()) == [b"kept"]


def test_a_leader_that_hears_its_whole_set_serves_without_etcd(start_cluster):
    cluster = start_cluster(lease=MEDIUM_LEASE)
    cluster.etcd.kill()
    for node in cluster.nodes:
        wait_until(lambda: metrics(node)["leveret_cluster_etcd_reachable"] == 0, "the node misses etcd")
        store(node, node.name.encode())
    assert "etcd" in cluster.leader().status()["problem"]
    assert cluster.leader().api.request("POST", "/api/cluster/switchover").status == 503

    cluster.etcd.start()
    for node in cluster.nodes:
        wait_until(lambda: metrics(node)["leveret_cluster_etcd_reachable"] == 1, "the node reaches etcd")
    assert stored(cluster.wait_until_in_sync()) == [b"a", b"b", b"c"]


def test_messages_cause_no_writes_to_etcd(cluster):
    before = cluster.keys()
    store(cluster["b"], *[b"message"] * 100)
    assert cluster.keys() == before
    assert set(before) - {"successor"} == {"id", "leader", "in-sync", "nodes/a", "nodes/b", "nodes/c"}
