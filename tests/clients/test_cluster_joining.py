"""Which data may found a cluster or join one, and how data leaves one."""
import concurrent.futures
import itertools
import json
import random
import shutil
import subprocess

import pytest

import test_stored_data
from broker_process import FREE_PORTS, clean_environment, persistent
from cluster_checks import files_in, store, stored, switch_over, wait_for_set
from cluster_process import in_sync
from http_api import EVERYTHING, Api
from waiting import wait_until


def assert_refused(cluster, data, cause):
    before, members = files_in(data), cluster.keys()["in-sync"]["value"]
    settings = cluster.settings("stranger") | {"--data-dir": data, "--cluster-port": 0,
                                               "--cluster-advertise": "127.0.0.1"}
    result = subprocess.run([cluster.program, *FREE_PORTS, *map(str, itertools.chain(*settings.items()))],
                            capture_output=True, text=True, env=clean_environment(), timeout=50)
    assert result.returncode == 1 and cause in result.stderr, result.stderr
    assert files_in(data) == before
    assert cluster.keys()["in-sync"]["value"] == members and "nodes/stranger" not in cluster.keys()


def test_nodes_that_start_together_found_one_cluster(start_cluster):
    cluster = start_cluster(nodes="")
    cluster.etcd.kill()
    for name in "abc":
        cluster.add(name)
    cluster.etcd.start()
    store(cluster.wait_until_in_sync(), b"first")
    assert [stored(node) for node in cluster.nodes] == [[b"first"]] * 3


def test_a_standalone_brokers_directory_founds_a_cluster_whole(start_cluster, start_broker):
    cluster = start_cluster(nodes="")
    alone = start_broker("--data-dir", cluster.folder / "a", *FREE_PORTS)
    store(alone, b"old")
    Api(alone).add_user("clerk", "management", EVERYTHING)
    definitions = Api(alone).get("definitions")
    assert alone.stop() == 0

    for name in "abc":
        cluster.add(name)
        cluster.leader()
    cluster.wait_until_in_sync()
    successor = cluster.fail_over()
    assert stored(successor) == [b"old"]
    for kind in "users", "permissions", "queues":
        assert successor.api.get("definitions")[kind] == definitions[kind]


@pytest.mark.parametrize("sample", sorted(test_stored_data.SAMPLES.glob("*.tar.gz")), ids=lambda path: path.name)
def test_everything_in_a_stored_sample_reaches_the_other_nodes(start_cluster, tmp_path, sample):
    def found_and_fail_over(_, data, *ports):
        cluster = start_cluster("--mqtt-port", 0, nodes="")
        data.rename(cluster.folder / "a")
        for name in "abc":
            cluster.add(name)
            cluster.leader()
        cluster.wait_until_in_sync()
        return cluster.fail_over()

    test_stored_data.test_everything_in_a_stored_sample_is_found(found_and_fail_over, tmp_path, sample)


def test_a_new_node_copies_tens_of_megabytes_while_the_leader_serves(start_cluster):
    cluster = start_cluster(nodes="ab")
    leader = cluster.leader()
    bulk = [random.Random(number).randbytes(100_000) for number in range(400)]
    store(leader, *bulk, queue="bulk")
    store(leader)
    channel, meanwhile = leader.channel(), []
    with concurrent.futures.ThreadPoolExecutor() as pool:
        joining = pool.submit(lambda: (cluster.add("c"), cluster.wait_until_in_sync()))
        while not joining.done():
            meanwhile.append(b"%d" % len(meanwhile))
            channel.basic_publish("", "jobs", meanwhile[-1], persistent())
        joining.result()
    switch_over(cluster, cluster["c"])
    assert stored(cluster["c"]) == meanwhile
    assert stored(cluster["c"], "bulk") == bulk


def test_a_node_that_was_away_catches_up_on_what_was_added_and_removed(cluster):
    away = cluster.followers()[0]
    store(away, b"consumed", b"kept")
    store(away, b"deleted", queue="doomed")
    assert away.stop() == 0
    channel = cluster.leader().channel()
    channel.basic_get("jobs", auto_ack=True)
    channel.queue_delete("doomed")
    cluster.leader().api.put("vhosts", "shop")
    store(cluster.leader(), b"added")
    away.start()
    cluster.wait_until_in_sync()
    switch_over(cluster, away)
    assert stored(away) == [b"kept", b"added"]
    assert away.api.get("queues", columns="name") == [{"name": "jobs"}]
    assert away.api.get("vhosts", "shop")["name"] == "shop"


def test_a_whole_cluster_stops_and_starts_again(cluster):
    store(cluster["a"], b"kept")
    assert [node.stop() for node in [*cluster.followers(), cluster.leader()]] == [0, 0, 0]
    for node in reversed(cluster.nodes):
        node.start()
    assert stored(cluster.wait_until_in_sync()) == [b"kept"]


def test_a_standalone_brokers_data_is_refused_and_left_as_it_is(start_cluster, broker, tmp_path):
    cluster = start_cluster(nodes="ab")
    store(broker, b"precious")
    assert broker.stop() == 0
    assert_refused(cluster, tmp_path / "data", "holds a standalone broker's data")

    (tmp_path / "old").mkdir()
    subprocess.run(["tar", "-xzf", test_stored_data.SAMPLES / "format-1.tar.gz", "-C", tmp_path / "old"], check=True)
    assert_refused(cluster, tmp_path / "old/data", "holds a standalone broker's data")


def test_clusters_share_an_etcd_but_not_their_data(start_cluster):
    east, west = start_cluster(nodes="ab", name="east"), start_cluster(nodes="ab", name="west")
    store(east["b"], b"east")
    store(west["b"], b"west")
    assert (stored(east["a"]), stored(west["a"])) == ([b"east"], [b"west"])
    west["b"].kill()
    assert_refused(east, west["b"].data, "holds another cluster's data")
    west["b"].start()
    west.wait_until_in_sync()


@pytest.mark.parametrize("role", ["leader", "follower"])
def test_a_nodes_directory_starts_alone_and_is_then_a_standalone_brokers(cluster, start_broker, role):
    store(cluster["a"], b"shared")
    node = cluster.leader() if role == "leader" else cluster.followers()[0]
    cluster.crash(node)
    alone = start_broker("--data-dir", node.data, *FREE_PORTS)
    store(alone, b"alone")
    assert stored(alone) == [b"shared", b"alone"]
    assert alone.stop() == 0

    wait_for_set(cluster.leader(), cluster.running())
    assert_refused(cluster, node.data, "holds a standalone broker's data")
    assert stored(cluster.leader()) == [b"shared"]


def test_a_backup_asked_of_a_follower_is_the_leaders_and_starts_alone(cluster, start_broker):
    follower = cluster.followers()[0]
    store(follower, b"before")
    follower.api.post("backups", path="monday")
    store(follower, b"after")
    assert stored(start_broker("--data-dir", cluster.leader().data / "backups/monday", *FREE_PORTS)) == [b"before"]


def test_a_node_restored_from_a_backup_is_not_taken_for_the_copy_that_it_was(cluster, tmp_path):
    leader = cluster.leader()
    store(leader, b"before")
    leader.api.post("backups", path="monday")
    shutil.move(leader.data / "backups/monday", tmp_path / "monday")
    store(leader, b"after")
    followers = cluster.followers()
    cluster.crash(*cluster.nodes)
    leader.wipe()
    shutil.move(tmp_path / "monday", leader.data)

    leader.start()
    wait_until(lambda: len(leader.status()["nodes"]) == 3, "the restored node has read etcd")
    assert "leader" not in cluster.keys() and leader.name not in in_sync(leader.status())
    for node in followers:
        node.start()
    assert cluster.wait_until_in_sync() is not leader
    switch_over(cluster, leader)
    assert stored(leader) == [b"before", b"after"]


def test_a_definitions_file_may_refer_to_what_the_node_has_stored(start_cluster, start_broker, tmp_path):
    cluster = start_cluster(nodes="")
    alone = start_broker("--data-dir", cluster.folder / "a", *FREE_PORTS)
    store(alone)
    assert alone.stop() == 0
    binding = {"vhost": "/", "source": "amq.direct", "destination": "jobs", "destination_type": "queue",
               "routing_key": "urgent"}
    (tmp_path / "definitions.json").write_text(json.dumps({"bindings": [binding]}))
    cluster.add("a", "--definitions", tmp_path / "definitions.json")
    cluster.leader()
    cluster.add("b")
    assert "urgent" in [each["routing_key"] for each in cluster.wait_until_in_sync().api.get("bindings")]
