"""leveretctl against a cluster of real nodes."""
import os
import pty
import re

from cluster_process import in_sync
from leveretctl_process import Leveretctl
from waiting import wait_until


def over_http(program, node, login="guest:guest"):
    return Leveretctl(program, f"http://{login}@127.0.0.1:{node.http_port}")


def answer_on_a_terminal(ctl, answer, *arguments):
    """Returns the exit status, and what the terminal showed."""
    ours, theirs = pty.openpty()
    with open(ours, "r+b", buffering=0) as terminal, open(theirs, "r+b", buffering=0) as device:
        terminal.write(answer)
        status = ctl.run(*arguments, stdin=device, stdout=device, stderr=device).returncode
        device.write(b"\0")
        shown = b""
        while not shown.endswith(b"\0"):
            shown += os.read(ours, 4096)
    return status, shown.decode()


def test_a_follower_shows_the_cluster_and_its_leader(program, cluster):
    ctl = Leveretctl(program, cluster["b"].uri)
    facts, nodes = ctl("cluster", "status").split("\n\n")
    assert re.fullmatch(r"Cluster +leveret, as b sees it\nLeader +a\nTerm +\d+\nMin copies +2", facts)
    heading, *rows = (line.split() for line in nodes.splitlines())
    assert heading == ["NAME", "ROLE", "IN_SYNC", "COMMIT", "COMMIT_TIME", "LAG_BYTES", "ADDRESS"]
    assert [row[:3] for row in rows] == [["a", "leader", "true"], ["b", "follower", "true"], ["c", "follower", "true"]]
    assert [row[-1] for row in rows] == [node.address for node in cluster.nodes]
    assert ctl.json("cluster", "status").items() >= {"node": "b", "leader": "a", "problem": None}.items()
    assert re.search(r"^Cluster +leveret, led by a\nHealth +ok$", ctl("status"), re.MULTILINE)

    ctl("declare", "queue", "jobs")
    ctl("publish", "jobs", "resize photo")
    assert [queue["messages"] for queue in over_http(program, cluster["b"]).json("list", "queues")] == [1]
    assert ctl("consume", "jobs", "--count", 1) == "resize photo\n"

    cluster["a"].api.add_user("ann", "monitoring")
    ann = over_http(program, cluster["b"], "ann:ann")
    assert ann.json("cluster", "status")["leader"] == "a"
    assert ann.failure("cluster", "switchover") == "user 'ann' needs the administrator tag"


def test_switching_over_and_removing_a_node(program, cluster):
    ctl = Leveretctl(program, cluster["a"].uri)
    assert ctl("cluster", "switchover", "b") == "b is the leader\n"
    assert cluster.wait_until_in_sync() is cluster["b"]
    successor = ctl.json("cluster", "switchover")["leader"]
    assert successor in ("a", "c")
    assert cluster.wait_until_in_sync() is cluster[successor]

    for command in "switchover", "remove", "force-leader":
        assert "'nobody'" in ctl.failure("cluster", command, "nobody")
        assert "must not be empty" in ctl.failure("cluster", command, "", status=2)
    assert "running" in ctl.failure("cluster", "remove", "b")
    assert cluster["b"].stop() == 0
    cluster.wait_until_in_sync()
    assert ctl("cluster", "remove", "b") == ""
    assert [node["name"] for node in ctl.json("cluster", "status")["nodes"]] == ["a", "c"]


def test_both_statuses_fail_with_too_few_copies(program, start_cluster):
    cluster = start_cluster(nodes="")
    cluster.add("a")
    ctl = Leveretctl(program, cluster.leader().uri)
    assert "too few copies" in ctl.failure("status")
    assert "too few copies" in ctl.failure("cluster", "status").lower()
    assert b"leader" in ctl.run("cluster", "status").stdout


def lone_survivor(cluster):
    cluster.crash(cluster["a"], cluster["b"])
    wait_until(lambda: cluster["c"].status()["leader"] is None, "c has lost its leader")
    return cluster["c"]


def test_with_no_leader_it_asks_for_the_http_address_and_then_works(program, cluster):
    survivor = lone_survivor(cluster)
    ctl = Leveretctl(program, survivor.uri)
    assert "its cluster has no leader; give --api http://HOST:PORT" in ctl.failure("cluster", "status")

    ctl.environment["LEVERET_API"] = f"http://127.0.0.1:{survivor.http_port}"
    result = ctl.run("cluster", "status")
    assert result.returncode == 1
    assert re.search(rb"^Leader +none$", result.stdout, re.MULTILINE)
    assert "leader" in ctl.failure("status")

    assert ctl.json("cluster", "force-leader", "c", "--yes")["leader"] == "c"
    assert cluster.leader() is survivor


def test_forcing_a_leader_warns_and_needs_a_yes(program, cluster):
    survivor = lone_survivor(cluster)
    ctl, command = over_http(program, survivor), ("cluster", "force-leader", "c")
    piped = ctl.run(*command, given=b"yes\n")
    warning, refusal = piped.stderr.decode().splitlines()[-2:]
    assert (piped.returncode, piped.stdout) == (1, b"")
    assert "lost" in warning and "give --yes" in refusal

    end_of_input = b"\x04"
    for answer in b"no\n", b"\n", end_of_input:
        status, shown = answer_on_a_terminal(ctl, answer, *command)
        assert status == 1
        assert re.search(r"lost.*Make c the leader\?.*nothing was changed", shown, re.DOTALL)
    assert survivor.status()["leader"] is None

    status, shown = answer_on_a_terminal(ctl, b"yes\n", *command)
    assert status == 0 and "c is the leader" in shown
    assert in_sync(survivor.status()) == {"c"}


def test_a_standalone_broker_has_no_cluster(program, broker):
    ctl = Leveretctl(program, broker.uri)
    assert "Cluster" not in ctl("status")
    for command in ["status"], ["switchover"], ["remove", "a"], ["force-leader", "a", "--yes"]:
        assert "cluster" in ctl.failure("cluster", *command)
