"""The web console on a cluster's nodes, in a real browser."""
import pytest

from browser import Console, start_chromium

NAMES, ROLES, IN_SYNC = (f"td:nth-child({column})" for column in (1, 2, 3))
FACTS = ".facts div"


@pytest.fixture(scope="module")
def chromium():
    with start_chromium() as driver:
        yield driver


@pytest.fixture
def log_in(chromium):
    """No test may leave an exception or a breach of the CSP in the browser's log."""
    consoles = []

    def visit(node, *login):
        consoles.append(Console(chromium, node))
        consoles[-1].log_in(*login)
        return consoles[-1]

    yield visit
    chromium.execute_script("sessionStorage.clear()")
    chromium.get("about:blank")
    for console in consoles:
        console.requests()
        assert [entry for entry in console.complaints() if entry["source"] != "network"] == []


def refresh(console):
    """Saves waiting for the page's next turn."""
    console.driver.execute_script("dispatchEvent(new Event('stale'))")


def test_the_overview_follows_the_leader(cluster, log_in):
    console = log_in(cluster["c"])
    console.expect(NAMES, "a", "b", "c")
    console.expect(ROLES, "leader", "follower", "follower")
    console.expect(IN_SYNC, "yes", "yes", "yes")
    console.expect_among(FACTS, "Namea")
    assert {"Seen fromc", "Leadera", f"Term{cluster['a'].status()['term']}"} < set(console.texts(FACTS))
    assert console.complaints() == []

    cluster["a"].api.post("cluster", "switchover", to="b")
    cluster.wait_until_in_sync()
    cluster["a"].kill()
    cluster.wait_until_in_sync()
    refresh(console)
    console.expect(ROLES, "unreachable", "leader", "follower")
    console.expect(IN_SYNC, "no", "yes", "yes")
    console.expect_among(FACTS, "Nameb")
    console.expect(".trouble")
    assert not any("NaN" in fact for fact in console.texts(FACTS))


def test_too_few_copies_is_an_alarm(start_cluster, log_in):
    cluster = start_cluster(nodes="")
    cluster.add("a")
    console = log_in(cluster.leader())
    console.expect_among(".trouble", "There are alarms in effect: too few copies")
    console.expect_among(FACTS, "Problem")

    cluster.add("b")
    cluster.wait_until_in_sync()
    refresh(console)
    console.expect(".trouble")
    console.expect(IN_SYNC, "yes", "yes")


def test_logging_in_with_no_leader(cluster, log_in):
    cluster.crash(cluster["a"], cluster["b"])
    console = log_in(cluster["c"])
    console.expect_among(FACTS, "LeaderNone")
    console.expect_among(FACTS, "Problem")
    console.expect(NAMES, "a", "b", "c")
    console.expect_among(".trouble", "leader")

    console.go("queues")
    cluster["c"].api.post("cluster", "force-leader", node="c", confirm=True)
    refresh(console)
    console.expect_values(vhost="/")


def test_a_user_who_may_not_monitor_sees_no_cluster(cluster, log_in):
    cluster["a"].api.add_user("ann", "management")
    console = log_in(cluster["b"], "ann", "ann")
    console.expect_among(FACTS, "Version")
    console.expect("td")
    assert console.complaints() == []


def test_a_standalone_broker_is_not_asked_for_a_cluster(broker, log_in):
    console = log_in(broker)
    console.expect_among(FACTS, "Memory")
    assert "Cluster" not in console.texts("h2")
    assert not any("api/cluster" in address for address in console.requests())
    assert console.complaints() == []
