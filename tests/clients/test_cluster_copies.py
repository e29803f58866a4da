"""A confirm means that every in-sync copy has the message, whichever nodes are dead, slow or cut off."""
import concurrent.futures
import http.client

import pytest
from pika import spec

from broker_process import drain
from cluster_checks import RawPublisher, entry_of, has_logged, metrics, store, stored, switch_over, wait_for_set
from cluster_process import MEDIUM_LEASE, in_sync
from http_api import path
from tcp_proxy import Fault
from waiting import wait_until

each_disk_fault = pytest.mark.parametrize("fault", ["fail-writes", "fail-syncs"])


def wait_for_alarm(leader):
    wait_until(lambda: metrics(leader)["leveret_alarms_too_few_copies"] == 1, "the leader has too few copies")


def test_a_founder_blocks_publishers_until_a_second_node_is_in_sync(start_cluster):
    cluster = start_cluster(nodes="a")
    publisher = RawPublisher(cluster["a"])
    publisher.publish(b"early")
    assert "too few copies in sync" in publisher.receive().reason
    cluster.add("b")
    publisher.wait_for(spec.Basic.Ack)


def test_one_copy_is_enough_if_the_operator_says_so(start_cluster):
    cluster = start_cluster("--cluster-min-copies", 1, nodes="a")
    store(cluster["a"], b"alone")
    cluster.add("b")
    cluster.wait_until_in_sync()
    successor = cluster.fail_over()
    store(successor, b"alone again")
    assert stored(successor) == [b"alone", b"alone again"]


@pytest.mark.parametrize("min_copies", [2, 3])
def test_with_too_few_copies_publishers_are_blocked_and_consumers_go_on(start_cluster, min_copies):
    cluster = start_cluster("--cluster-min-copies", min_copies, nodes="")
    for name in "abc":
        cluster.add(name)
    leader = cluster.wait_until_in_sync()
    backlog = [b"%d" % number for number in range(50)]
    store(leader, *backlog)
    publisher, lost = RawPublisher(leader), cluster.followers()[:4 - min_copies]
    cluster.crash(*lost)
    wait_for_alarm(leader)
    publisher.publish(b"held")
    assert "too few copies in sync" in publisher.receive().reason
    assert "too few copies" in leader.status()["problem"]
    assert drain(leader.channel(), "jobs") == backlog

    for node in lost:
        node.start()
    assert isinstance(publisher.receive(), spec.Connection.Unblocked)
    publisher.wait_for(spec.Basic.Ack)
    cluster.wait_until_in_sync()
    assert (leader.status()["problem"], metrics(leader)["leveret_alarms_too_few_copies"]) == (None, 0)
    switch_over(cluster, lost[0])
    assert stored(lost[0]) == [b"held"]


def test_the_lone_survivor_of_three_serves_once_a_blank_node_has_copied_it(cluster):
    survivor = cluster.followers()[0]
    store(survivor, b"kept")
    cluster.crash(*cluster.others(survivor))
    cluster.add("d")
    store(cluster.wait_until_in_sync(), b"new")
    assert stored(cluster["d"]) == [b"kept", b"new"]


def test_a_stopped_follower_leaves_the_set_before_anything_is_confirmed_without_it(start_cluster):
    cluster = start_cluster(lease=MEDIUM_LEASE)
    leader, stopped = cluster.leader(), cluster.followers()[0]
    store(leader)
    publisher, members = RawPublisher(leader), cluster.keys()["in-sync"]["value"]
    stopped.pause()
    publisher.publish(b"first")
    publisher.wait_for(spec.Basic.Ack)
    assert cluster.keys()["in-sync"]["value"] != members and stopped.name not in in_sync(leader.status())

    bodies = [bytes([number]) * 100_000 for number in range(100)]
    store(leader, *bodies)
    assert entry_of(stopped, leader.status())["commit"] < entry_of(leader, leader.status())["commit"]
    stopped.resume()
    cluster.wait_until_in_sync()
    switch_over(cluster, stopped)
    assert stored(stopped) == [b"first", *bodies]


def test_a_stopped_follower_costs_the_leader_bounded_memory(start_cluster, program):
    if b"__asan_init" in program.read_bytes():
        pytest.skip("AddressSanitizer keeps freed memory")
    cluster = start_cluster(lease=MEDIUM_LEASE)
    leader, stopped = cluster.leader(), cluster.followers()[0]
    stopped.pause()
    resident = []
    for _ in range(2):
        for _ in range(16):
            store(leader, *[bytes(1 << 20)] * 12)
            leader.api.delete("queues", "/", "jobs", "contents")
        resident.append(metrics(leader)["rabbitmq_process_resident_memory_bytes"])
    assert resident[1] - resident[0] < 128 << 20
    stopped.resume()
    cluster.wait_until_in_sync()


@pytest.mark.parametrize("fault", Fault, ids=lambda fault: fault.name)
def test_a_leader_that_is_cut_off_answers_nothing_and_its_tail_is_undone(start_cluster, fault):
    cluster = start_cluster(lease=MEDIUM_LEASE, proxied=True)
    old = cluster.leader()
    store(old, b"before")
    old.channel().exchange_declare("leases", "x-lvc", durable=True, arguments={"x-lvc-revisions": True})
    publishes = [{}, {"delivery_mode": 1}, {"key": "unroutable"},
                 {"exchange": "leases", "headers": {"x-lvc-if-revision": 7}}]
    publishers = [RawPublisher(old) for _ in publishes]

    def read(*segments):
        try:
            return old.api.request("GET", path(*segments)).status
        except (OSError, http.client.HTTPException):
            return None

    cluster.partition(old, fault)
    for publisher, options in zip(publishers, publishes):
        publisher.publish(b"never confirmed", **options)
    with concurrent.futures.ThreadPoolExecutor() as pool:
        readings = pool.submit(read, "queues", "/", "jobs"), pool.submit(read, "exchanges", "/", "leases", "events")
        assert [publisher.answers_until_closed() for publisher in publishers] == [[]] * len(publishes)
        assert {reading.result() for reading in readings} <= {503, None}
    assert not old.ask("/health/leader")

    store(cluster.leader(other_than=old), b"after")
    cluster.heal()
    cluster.wait_until_in_sync()
    switch_over(cluster, old)
    assert stored(old) == [b"before", b"after"]


def test_a_leader_that_its_followers_cannot_reach_hands_over(start_cluster):
    cluster = start_cluster(lease=MEDIUM_LEASE, proxied=True)
    old = cluster.leader()
    store(old, b"before")
    old.peer_proxy.fail(Fault.BLACK_HOLE)
    cluster.leader(other_than=old)
    assert stored(cluster.wait_until_in_sync()) == [b"before"]


@each_disk_fault
def test_a_leader_whose_disk_fails_steps_down_and_follows_when_it_heals(start_cluster, fault):
    cluster = start_cluster(faulty=True)
    old = cluster.leader()
    store(old, b"before")
    publisher = RawPublisher(old)
    old.tell_disk(fault)
    publisher.publish(b"in doubt")
    assert publisher.answers_until_closed() == []
    successor = cluster.leader(other_than=old)
    store(successor, b"after")
    bodies = stored(successor)
    assert bodies in ([b"before", b"after"], [b"before", b"in doubt", b"after"])

    old.tell_disk("heal")
    cluster.wait_until_in_sync()
    switch_over(cluster, old)
    assert stored(old) == bodies


@each_disk_fault
def test_a_follower_whose_disk_fails_leaves_the_set_and_returns_when_it_heals(start_cluster, fault):
    cluster = start_cluster(faulty=True, lease=MEDIUM_LEASE)
    leader, failing = cluster.leader(), cluster.followers()[0]
    store(leader, b"before")
    failing.tell_disk(fault)
    store(leader, b"meanwhile")
    wait_for_set(leader, cluster.others(failing))

    failing.tell_disk("heal")
    cluster.wait_until_in_sync()
    failing.cut_power()
    failing.start()
    cluster.wait_until_in_sync()
    switch_over(cluster, failing)
    assert stored(failing) == [b"before", b"meanwhile"]


def test_a_confirmed_commit_that_one_disk_loses_as_if_torn_is_kept_by_the_others(cluster):
    bodies = [bytes([number]) * 1000 for number in range(5)]
    store(cluster["a"], *bodies)
    cluster.crash(*cluster.nodes)
    log = max((cluster["a"].data / "db").glob("*.log"))
    log.write_bytes(log.read_bytes().rstrip(b"\0")[:-100])
    cluster["a"].start()
    wait_until(lambda: has_logged(cluster["a"], "elected"), "the damaged node is elected")
    assert has_logged(cluster["a"], "torn")
    for name in "bc":
        cluster[name].start()
    assert stored(cluster.wait_until_in_sync()) == bodies
