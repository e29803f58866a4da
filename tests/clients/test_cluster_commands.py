"""An operator moves the leadership, removes a node, or forces a leader."""
import pika
import pytest

from cluster_checks import entry_of, has_logged, store, stored, switch_over, wait_for_set
from cluster_process import MEDIUM_LEASE, in_sync, names
from waiting import wait_until

FORCE = "/api/cluster/force-leader"


def force(node):
    """A node that has just started is refused until it has read etcd."""
    def attempt():
        reply = node.api.request("POST", FORCE, {"node": node.name, "confirm": True})
        assert reply.status in (200, 409, 503), reply.body
        return reply.status == 200 and reply.json

    assert wait_until(attempt, f"{node.name} is forced to lead")["leader"] == node.name


def test_a_switchover_can_be_asked_of_any_node_for_any_node(cluster):
    bodies = []
    for asked, target in "ab", "cc", "ba":
        term, channel = cluster[asked].status()["term"], cluster[asked].channel()
        bodies.append(target.encode())
        store(cluster[asked], bodies[-1])
        status = cluster[asked].api.post("cluster", "switchover", to=target)
        assert status["leader"] == target and status["term"] > term
        assert cluster[target].ask("/health/leader")
        with pytest.raises(pika.exceptions.AMQPConnectionError):
            channel.queue_declare("jobs", passive=True)
        assert stored(cluster.wait_until_in_sync()) == bodies


def test_a_switchover_without_a_name_picks_a_node_that_is_in_sync(cluster):
    leader = cluster.leader()
    gone, follower = cluster.followers()
    gone.kill()
    wait_for_set(leader, [leader, follower])
    assert leader.api.call("POST", "/api/cluster/switchover")["leader"] == follower.name


def test_a_switchover_that_is_needless_or_impossible_changes_nothing(cluster):
    leader = cluster.leader()
    gone, follower = cluster.followers()
    gone.kill()
    wait_for_set(leader, [leader, follower])
    term, channel = leader.status()["term"], leader.channel()
    for node in leader, follower:
        wait_for_set(node, [leader, follower])
        for target, expected in (leader.name, 200), (gone.name, 409), ("absent", 404), (7, 400):
            assert node.api.request("POST", "/api/cluster/switchover", {"to": target}).status == expected
    assert leader.api.request("POST", "/api/cluster/switchover", {"node": follower.name}).status == 400
    assert leader.status()["term"] == term
    channel.queue_declare("jobs")


def test_sigterm_hands_over_so_that_nodes_can_be_restarted_in_turn(start_cluster):
    # No lease of ten minutes lapses within a test.
    cluster, bodies = start_cluster(lease=600_000), []
    for _ in cluster.nodes:
        leader = cluster.leader()
        bodies.append(b"%d" % len(bodies))
        store(leader, bodies[-1])
        assert leader.stop() == 0
        assert any(node.ask("/health/leader") for node in cluster.running())
        leader.start()
        assert stored(cluster.wait_until_in_sync()) == bodies


def test_a_node_is_replaced_by_adding_one_and_removing_the_old(start_cluster):
    cluster = start_cluster(nodes="ab")
    leader, (old,) = cluster.leader(), cluster.followers()
    store(leader, b"kept")

    def removal(name):
        return leader.api.request("DELETE", f"/api/cluster/nodes/{name}")

    assert [removal(name).status for name in (leader.name, old.name, "absent")] == [409, 409, 404]
    assert old.stop() == 0
    needed = removal(old.name)
    assert (needed.status, needed.json["error"]) == (409, "conflict")

    new = cluster.add("c")
    cluster.wait_until_in_sync()
    assert {entry["name"] for entry in new.api.delete("cluster", "nodes", old.name)["nodes"]} == names([leader, new])
    assert f"nodes/{old.name}" not in cluster.keys()
    wait_until(lambda: len(leader.api.get("nodes")) == 2, "the leader has forgotten the node")
    switch_over(cluster, new)
    assert stored(new) == [b"kept"]


def test_force_leader_is_refused_while_there_is_a_leader(cluster):
    leader, follower = cluster.leader(), cluster.followers()[0]
    for name, expected in (follower.name, 409), ("absent", 404):
        assert follower.api.request("POST", FORCE, {"node": name, "confirm": True}).status == expected
    assert cluster.leader() is leader


def test_a_stale_node_leads_only_when_forced_and_the_others_then_follow_it(cluster):
    stale = cluster.followers()[0]
    others = cluster.others(stale)
    store(stale, b"everywhere")
    stale.kill()
    wait_for_set(cluster.leader(), others)
    store(cluster.leader(), b"lost")
    cluster.crash(*others)
    stale.start()
    wait_until(lambda: in_sync(stale.status()) == names(others), "the node has read etcd")

    before = cluster.keys()
    warning = stale.api.post("cluster", "force-leader", node=stale.name, dry_run=True)["warning"]
    unconfirmed = stale.api.request("POST", FORCE, {"node": stale.name})
    assert "lost" in warning and unconfirmed.status == 400 and warning in unconfirmed.reason
    assert "leader" not in cluster.keys() and cluster.keys()["in-sync"] == before["in-sync"]

    force(stale)
    assert stored(stale) == [b"everywhere"]
    for node in others:
        node.start()
    assert cluster.wait_until_in_sync() is stale
    store(stale, b"new")
    for node in others:
        switch_over(cluster, node)
        assert stored(node) == [b"everywhere", b"new"]


def test_the_lone_survivor_of_three_can_be_forced_to_serve(cluster):
    survivor = cluster.followers()[0]
    store(survivor, b"kept")
    cluster.crash(*cluster.others(survivor))
    wait_until(lambda: survivor.ask("/health")["role"] == "candidate", "the survivor is elected")
    assert not survivor.ask("/health/ready")
    force(survivor)
    assert stored(survivor) == [b"kept"]


@pytest.mark.parametrize("were_running", [True, False], ids=["running", "stopped"])
def test_after_etcd_loses_its_data_nodes_wait_to_be_forced(start_cluster, were_running):
    cluster = start_cluster(lease=MEDIUM_LEASE)
    store(cluster["a"], b"kept")
    if not were_running:
        cluster.crash(*cluster.nodes)
    cluster.etcd.lose_data()
    for node in cluster.nodes:
        if not were_running:
            node.start()
        wait_until(lambda: "force-leader" in (node.status()["problem"] or ""), f"{node.name} asks for force-leader")
    assert "leader" not in cluster.keys()

    force(cluster["b"])
    store(cluster.wait_until_in_sync(), b"new")
    assert stored(cluster.fail_over()) == [b"kept", b"new"]


def test_a_blank_node_founds_nothing_after_etcd_loses_its_data(start_cluster):
    cluster = start_cluster(lease=MEDIUM_LEASE)
    store(cluster["a"], b"kept")
    cluster["c"].kill()
    cluster["c"].wipe()
    cluster.etcd.lose_data()
    wait_until(lambda: "nodes/a" in cluster.keys(), "a node with data has registered")
    cluster["c"].start()
    wait_until(lambda: has_logged(cluster["c"], "force-leader"), "the blank node has waited for a lease")
    assert "id" not in cluster.keys()
    force(cluster["a"])
    assert stored(cluster.wait_until_in_sync(cluster.nodes)) == [b"kept"]


def test_a_backup_is_restored_as_a_cluster_of_another_name(cluster, start_cluster):
    store(cluster["a"], b"kept")
    cluster["a"].api.post("backups", path="monday")
    restored = start_cluster(nodes="", name="restored")
    (cluster.leader().data / "backups/monday").rename(restored.folder / "a")
    restored.add("a")
    wait_until(lambda: "nodes/a" in restored.keys(), "the node has registered")
    force(restored["a"])
    restored.add("b")
    store(restored.wait_until_in_sync(), b"new")
    assert stored(restored["b"]) == [b"kept", b"new"]


def test_a_dead_leader_is_shown_with_the_last_commit_that_it_reported(cluster):
    old = cluster.leader()
    store(old, b"first")
    commit = entry_of(old, old.status())["commit"]
    for node in cluster.followers():
        wait_until(lambda: entry_of(old, node.status())["commit"] >= commit, f"{node.name} has the report")
    assert entry_of(old, cluster.fail_over().status())["commit"] >= commit > 0
