"""The cluster's options, wherever they are given, and the refusal of bad values."""
import contextlib
import socket

import pytest

from broker_process import FREE_PORTS
from cluster_checks import entry_of, store
from cluster_process import SECRET
from http_api import Api
from refusal import refusal
from reserved_port import ReservedPort
from waiting import wait_until


@pytest.fixture
def required(tmp_path):
    """Options that are enough to start a node, with an etcd that never answers."""
    (tmp_path / "secret").write_text(SECRET)
    (tmp_path / "blank").write_text(" \n")
    with contextlib.closing(ReservedPort()) as port:
        yield {"--cluster-etcd": f"http://127.0.0.1:{port.number}", "--cluster-secret-file": "secret",
               "--cluster-port": 0, "--cluster-advertise": "127.0.0.1"}


def words(settings):
    return [word for setting in settings.items() if setting[1] is not None for word in setting]


@pytest.mark.parametrize("option, value", [
    ("--cluster-etcd", "ftp://127.0.0.1"), ("--cluster-etcd", "http://"), ("--cluster-etcd", "not a url"),
    ("--cluster-secret-file", None), ("--cluster-secret-file", "absent"), ("--cluster-secret-file", "blank"),
    ("--cluster-name", "a/b"), ("--cluster-node", "two words"), ("--cluster-node", "n" * 65),
    ("--cluster-port", 65536), ("--cluster-advertise", "127.0.0.1:port"), ("--cluster-advertise", "127.0.0.1:65536"),
    ("--cluster-min-copies", 0), ("--cluster-min-copies", "two"),
    ("--cluster-lease", 999), ("--cluster-lease", 600_001),
    ("--cluster-etcd-user", "broker"), ("--cluster-etcd-password-file", "secret"),
    ("--cluster-etcd-cert", "absent"), ("--cluster-etcd-key", "absent"), ("--cluster-etcd-ca", "absent"),
])
def test_a_bad_value_is_named_before_anything_is_written(program, tmp_path, required, option, value):
    for mode in [], ["--check-config"]:
        line = refusal(program, *words(required | {option: value}), *mode, cwd=tmp_path)
        assert option in line or str(value) in line
    assert not (tmp_path / "leveret-data").exists()


def test_a_cluster_port_that_is_taken_is_named(program, tmp_path, required):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert str(port) in refusal(program, *words(required | {"--cluster-port": port}), cwd=tmp_path)


def test_a_node_listens_and_stops_cleanly_without_ever_reaching_etcd(start_broker, tmp_path, required):
    node = Api(start_broker(*words(required), *FREE_PORTS, cwd=tmp_path), None)
    assert node.call("GET", "/health")["leader"] is None
    assert node.request("GET", "/health/ready").status == 503


def test_options_come_from_a_file_or_the_environment_and_the_port_may_be_picked(start_cluster, start_broker, tmp_path):
    cluster = start_cluster(nodes="a", name="shop")

    def settings(name):
        given = cluster.settings(name) | {"--cluster-port": 0, "--cluster-advertise": "127.0.0.1"}
        return {option.removeprefix("--"): str(value) for option, value in given.items()}

    (tmp_path / "leveret.conf").write_text("".join(f"{name} = {value}\n" for name, value in settings("b").items()))
    from_file = start_broker("--config", tmp_path / "leveret.conf", *FREE_PORTS)
    from_environment = start_broker(*FREE_PORTS, variables={
        "LEVERET_" + name.upper().replace("-", "_"): value for name, value in settings("rabbit@c-1.x_y").items()})
    from_file.name, from_environment.name = "b", "rabbit@c-1.x_y"
    for node in from_file, from_environment:
        wait_until(lambda: any(entry["name"] == node.name and entry["in_sync"]
                               for entry in cluster["a"].status()["nodes"]), f"{node.name} is in sync")
        assert f"cluster on {entry_of(node, cluster['a'].status())['address']}" in "".join(node.log)
    store(from_file, b"relayed")
    assert [node.stop() for node in (from_file, from_environment)] == [0, 0]
