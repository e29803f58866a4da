"""What every node says about its cluster: /api/cluster, /health, /metrics and /api/nodes."""
import subprocess

import pika
import pytest

from cluster_checks import entry_of, metrics, store, wait_for_set
from http_api import Api
from test_metrics import scrape
from unpacked import unpacked
from waiting import wait_until


def health_statuses(node):
    return [Api(node, None).request("GET", f"/health{check}").status for check in ("", "/ready", "/leader")]


def test_every_node_describes_the_same_cluster(cluster):
    leader = cluster.leader()
    store(leader, b"one")
    commit = entry_of(leader, leader.status())["commit"]
    for node in cluster.nodes:
        wait_until(lambda: all(entry["commit"] >= commit > 0 and entry["lag_bytes"] == 0
                               for entry in node.status()["nodes"]), "every node is shown to have the commit")
        status = node.status()
        entries = status.pop("nodes")
        assert status == {"name": "leveret", "node": node.name, "leader": leader.name, "min_copies": 2, "problem": None,
                          "term": int(cluster.keys()["leader"]["create_revision"])}
        assert [(entry["name"], entry["role"], entry["in_sync"], entry["address"]) for entry in entries] == [
            (each.name, "leader" if each is leader else "follower", True, each.address) for each in cluster.nodes]
        assert all(entry["commit_time"] > 1_600_000_000_000 for entry in entries)


def test_health_gives_the_role(cluster):
    leader = cluster.leader()
    for node in cluster.nodes:
        role = "leader" if node is leader else "follower"
        assert Api(node, None).call("GET", "/health") == {"status": "ok", "role": role, "leader": leader.name}
        assert health_statuses(node) == [200, 200, 200 if node is leader else 503]


def test_a_standalone_broker_has_no_cluster(broker):
    api = Api(broker)
    assert api.call("GET", "/health") == {"status": "ok"}
    assert health_statuses(broker) == [200, 200, 200]
    reply = api.request("GET", "/api/cluster")
    assert reply.status == 404 and "cluster" in reply.reason
    assert not api.get("overview").get("clustered")
    assert "leveret_cluster" not in scrape(api)


def test_each_node_checks_logins_against_its_own_copy_of_the_users(cluster):
    cluster["a"].api.add_user("watcher", "monitoring")
    cluster["a"].api.add_user("clerk", "management")
    for node in cluster.nodes:
        watcher = Api(node, "watcher", "watcher")
        assert watcher.get("cluster")["node"] == node.name
        for api in Api(node, None), Api(node, "watcher", "wrong"), Api(node, "clerk", "clerk"):
            assert api.request("GET", "/api/cluster").status in (401, 403)
        for method, target in ("POST", "switchover"), ("POST", "force-leader"), ("DELETE", "nodes/c"):
            assert watcher.request(method, f"/api/cluster/{target}", {}).status in (401, 403)
    cluster["a"].api.delete("users", "watcher")
    for node in cluster.nodes:
        assert Api(node, "watcher", "watcher").request("GET", "/api/cluster").status == 401


def test_a_node_with_no_leader_says_so_and_turns_clients_away(cluster):
    survivor = cluster.followers()[0]
    cluster.crash(*cluster.others(survivor))
    # For a moment after it is elected, the survivor names no problem.
    status = wait_until(lambda: (seen := survivor.status())["leader"] is None and seen["problem"] and seen,
                        "the survivor misses the leader, and says so")
    assert [entry["name"] for entry in status["nodes"]] == ["a", "b", "c"]
    assert "leader" not in [entry["role"] for entry in status["nodes"]]
    assert survivor.ask("/health")["leader"] is None
    assert health_statuses(survivor) == [200, 503, 503]
    assert metrics(survivor)["leveret_cluster_has_leader"] == 0

    assert survivor.api.get("whoami")["name"] == "guest"
    assert survivor.api.request("GET", "/").status == 200
    assert survivor.api.request("GET", "/api/queues").status == 503
    with pytest.raises(pika.exceptions.AMQPConnectionError):
        survivor.connect()


def test_metrics_show_the_cluster_on_every_node(cluster):
    leader = cluster.leader()
    gone, follower = cluster.followers()
    gone.kill()
    for node in leader, follower:
        wait_for_set(node, [leader, follower])
        expected = {"leveret_cluster_leader": node is leader, "leveret_cluster_has_leader": 1,
                    "leveret_cluster_term": leader.status()["term"], "leveret_cluster_min_copies": 2,
                    "leveret_cluster_in_sync_copies": 2, "leveret_cluster_etcd_reachable": 1,
                    "leveret_alarms_too_few_copies": 0}
        expected |= {f'leveret_cluster_node_in_sync{{node="{each.name}"}}': each is not gone for each in cluster.nodes}
        found = metrics(node)
        assert {series: found[series] for series in expected} == expected
        for series in "commit", "lag_bytes":
            assert f'leveret_cluster_node_{series}{{node="{follower.name}"}}' in found
        assert ("rabbitmq_queues" in found) == (node is leader)
        result = subprocess.run([unpacked("promtool"), "check", "metrics"], input=scrape(node.api).encode(),
                                capture_output=True)
        assert (result.returncode, result.stdout + result.stderr) == (0, b"")


def test_the_list_of_nodes_shows_one_that_is_down(start_cluster):
    cluster = start_cluster(name="shop")
    leader = cluster.leader()
    gone, follower = cluster.followers()
    gone.kill()
    wait_for_set(leader, [leader, follower])
    store(leader, bytes(10_000))

    entries = {entry["name"]: entry for entry in follower.api.get("nodes")}
    assert {name: (entry["role"], entry["running"], entry["in_sync"]) for name, entry in entries.items()} == {
        leader.name: ("leader", True, True), follower.name: ("follower", True, True),
        gone.name: ("unreachable", False, False)}
    assert entries[gone.name]["commit"] < entries[leader.name]["commit"]
    assert entries[gone.name]["lag_bytes"] >= 10_000
    assert [name for name, entry in entries.items() if "mem_used" in entry] == [leader.name]
    assert entries[leader.name]["too_few_copies_alarm"] is False
    overview = follower.api.get("overview")
    assert (overview["node"], overview["cluster_name"], overview["clustered"]) == (leader.name, "shop", True)
