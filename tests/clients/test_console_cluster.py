"""The web console on a cluster's nodes, in a real browser."""
from axe import serious_violations
from browser import PHONE_WIDTH
from console_scene import fill

pytest_plugins = ["console_fixtures"]


def test_a_switchover_changes_the_leader_and_a_dead_node_is_forgotten(cluster, visit):
    fill(cluster["a"].channel(), "jobs", "kept")
    console = visit(cluster["c"])
    console.log_in()
    console.click("nav a", "Cluster")
    console.expect_column("Node", "a", "b", "c")
    console.expect_column("Role", "leader", "follower", "follower")
    console.expect_column("Lag", "0 B", "0 B", "0 B")
    console.expect_figures({"Seen from": "c", "Leader": "a", "Term": str(cluster["a"].status()["term"])})
    with console.on_a_phone():
        assert console.run("return document.documentElement.scrollWidth") <= PHONE_WIDTH

    console.press("Make leader", row="bfollower")
    console.answer("Switch over", "Make “b” the leader", "“a” hands over")
    console.expect_done("The leader is “b”")
    assert cluster.leader() is cluster["b"]
    cluster.wait_until_in_sync()
    cluster["a"].kill()
    cluster.wait_until_in_sync()
    console.refresh()
    console.expect_column("Role", "unreachable", "leader", "follower")
    console.expect_column("In sync", "no", "yes", "yes")
    violations = serious_violations(console)
    console.press("Forget")
    console.answer("Forget", "node “a”")
    console.expect_column("Node", "b", "c")
    assert [node["name"] for node in cluster["b"].status()["nodes"]] == ["b", "c"]

    console.go("overview")
    console.expect_figures({"Leader": "b", "Name": "b", "Queued": "1"})
    console.expect(".banner p")
    assert not any("NaN" in fact for fact in console.texts("dd"))
    assert violations == []


def test_too_few_copies_is_an_alarm(start_cluster, visit):
    cluster = start_cluster(nodes="")
    cluster.add("a")
    console = visit(cluster.leader())
    console.log_in()
    console.go("overview")
    console.expect_among(".banner p", "Alarm: too few copies")
    console.expect_among("dt", "Problem")

    cluster.add("b")
    cluster.wait_until_in_sync()
    console.refresh()
    console.expect(".banner p")
    console.expect_column("In sync", "yes", "yes")


def test_a_login_with_no_leader_shows_the_nodes_and_goes_on_once_there_is_one(cluster, visit):
    cluster.crash(cluster["a"], cluster["b"])
    console = visit(cluster["c"])
    console.log_in()
    console.go("cluster")
    console.expect_figures({"Leader": "None"})
    console.expect_among("dt", "Problem")
    console.expect_column("Node", "a", "b", "c")
    console.expect_among(".banner p", "leader")
    assert "Make leader" not in console.texts("button")

    console.go("queues")
    cluster["c"].api.post("cluster", "force-leader", node="c", confirm=True)
    console.fill("Add queue")
    console.expect_values(vhost="/")


def test_only_an_administrator_steers_the_cluster_and_only_one_who_monitors_sees_it(cluster, visit):
    for tag in "management", "monitoring":
        cluster["a"].api.add_user(tag, tag)
    console = visit(cluster["b"])
    console.log_in("management")
    console.go("overview")
    console.refresh()
    console.expect_among("dt", "Version")
    assert "Cluster" not in console.texts("h2, nav a")
    console.expect(".banner p")

    console.press("Log out")
    console.log_in("monitoring")
    console.go("cluster")
    console.expect_column("Role", "leader", "follower", "follower")
    assert console.texts("main button") == []
