"""Breaks one cluster again and again under load. --cluster-rounds and --cluster-seed make it longer or different.

The seed fixes the order of the faults and their details, but not the timing. pytest's -s shows each round as it ends.
"""
import random
import time

import pytest

from broker_process import persistent
from cluster_process import SHORT_LEASE, in_sync
from cluster_workloads import CONNECTION_ERRORS, Client, Counter, CounterHistory, Orders, Retries, Value, connected
from crash_workloads import BrokenPromise, body_of
from tcp_proxy import Fault
from waiting import wait_until


class Campaign:
    def __init__(self, cluster, seed, workloads=(Orders, Retries, Counter)):
        print(f"--cluster-seed {seed}")
        self.cluster, self.chance, self.clients = cluster, random.Random(seed), []
        self.workloads = [workload() for workload in workloads]
        for workload in self.workloads:
            self._on_the_leader(workload.declare)

    def run(self, faults):
        for number, fault in enumerate(faults, 1):
            started = time.monotonic()
            print(f"round {number} of {len(faults)}: {fault.__name__}", end="", flush=True)
            self.run_round(fault)
            print(f", {time.monotonic() - started:.1f} s")

    def run_round(self, fault):
        self.clients = [Client(task, node, random.Random(self.chance.random()))
                        for workload in self.workloads for task in workload.tasks for node in self.cluster.nodes]
        try:
            for client in self.clients:
                client.start()
            self.wait_for_answers(self.cluster.nodes)
            self.run_for_up_to(0.1)
            fault(self, self.cluster.leader())
            self.cluster.wait_until_in_sync(self.cluster.nodes)
            self.wait_for_answers(self.cluster.nodes)
        finally:
            for client in self.clients:
                client.is_stopped = True
        self._wait_for_each(self.clients, lambda client: not client.is_alive(), "ends")
        for workload in self.workloads:
            self._on_the_leader(workload.check)

    def run_for_up_to(self, seconds):
        time.sleep(self.chance.uniform(0, seconds))

    def choose(self, *choices):
        choice = self.chance.choice(choices)
        print(f", {getattr(choice, 'name', choice)}", end="", flush=True)
        return choice

    def choose_victim(self, leader):
        index = self.chance.randrange(len(self.cluster.nodes) - 1)
        is_leader = self.choose("leader", "leader", "follower") == "leader"
        return leader if is_leader else self.cluster.others(leader)[index]

    def wait_for_answers(self, nodes):
        before = {client: client.answers for client in self.clients if client.node in nodes}
        self._wait_for_each(before, lambda client: client.answers > before[client], "is answered")

    def go_on_without(self, node):
        self.cluster.leader(other_than=node)
        self.wait_for_answers(self.cluster.others(node))

    def _wait_for_each(self, clients, condition, what):
        def holds(client):
            result = condition(client)
            for other in self.clients:
                if other.failure:
                    raise other.failure
            return result

        for client in clients:
            wait_until(lambda: holds(client), f"{client.name} {what}")

    def _on_the_leader(self, action):
        """Waits until earlier clients' publishes can no longer arrive, and starts again after an unplanned election."""
        def attempt():
            leader = self.cluster.leader()
            if leader.ask("/api/connections") != []:
                return False
            try:
                with connected(leader) as connection:
                    action(connection)
                return True
            except CONNECTION_ERRORS:
                return False

        wait_until(attempt, f"{action.__qualname__} has run")


def kill_the_leader(campaign, leader):
    leader.kill()
    if campaign.choose("back later", "back later", "back at once") == "back later":
        campaign.go_on_without(leader)
    leader.start()


def pause_the_leader(campaign, leader):
    leader.pause()
    campaign.go_on_without(leader)
    leader.resume()


def wipe_a_disk(campaign, leader):
    victim = campaign.choose_victim(leader)
    victim.kill()
    victim.wipe()
    if campaign.choose("back later", "back at once") == "back later":
        campaign.go_on_without(victim)
    victim.start()


def partition(campaign, leader, **sides):
    victim = campaign.choose_victim(leader)
    campaign.cluster.partition(victim, campaign.choose(*Fault), **sides)
    campaign.go_on_without(victim)
    # A follower that has lost only etcd holds nobody up, so its fault would otherwise end at once.
    campaign.run_for_up_to(0.2 if victim is leader else 1.5)
    campaign.cluster.heal()


def partition_from_peers(campaign, leader):
    partition(campaign, leader, from_etcd=False)


def partition_from_etcd(campaign, leader):
    partition(campaign, leader, from_peers=False)


def partition_from_both(campaign, leader):
    partition(campaign, leader)


def restart_etcd(campaign, leader):
    campaign.cluster.etcd.kill()
    campaign.run_for_up_to(1.5)
    if campaign.choose("alone", "alone", "with the leader") == "with the leader":
        leader.kill()
        leader.start()
    campaign.cluster.etcd.start()


def cut_all_power(campaign, leader):
    """The leader's disk is lost as well, so only what the followers synced is left."""
    cluster = campaign.cluster
    for node in [*cluster.others(leader), leader]:
        node.cut_power()
    leader.wipe()
    for node in cluster.nodes:
        node.start()


def force_a_stale_leader(campaign, leader):
    """Loses confirmed commits, as force-leader warns that it may."""
    cluster = campaign.cluster
    stale = cluster.others(leader)[0]
    stale.kill()
    wait_until(lambda: stale.name not in in_sync(cluster.leader().status()), "the follower has left the set")
    for _ in range(5):
        campaign.wait_for_answers(cluster.running())
    lost = cluster.running()
    cluster.crash(*lost)
    stale.start()
    order = {"node": stale.name, "confirm": True}
    wait_until(lambda: stale.api.request("POST", "/api/cluster/force-leader", order).status == 200, "it is forced")
    for node in lost:
        node.wipe()
        node.start()


FAULTS = [kill_the_leader, pause_the_leader, wipe_a_disk, partition_from_peers, partition_from_etcd,
          partition_from_both, restart_etcd]


@pytest.fixture
def rounds(request):
    return request.config.getoption("--cluster-rounds")


@pytest.fixture
def seed(request):
    return request.config.getoption("--cluster-seed")


def test_every_promise_holds_through_every_fault(start_cluster, rounds, seed):
    campaign = Campaign(start_cluster(lease=SHORT_LEASE, proxied=True), seed)
    campaign.run(campaign.chance.sample(FAULTS * rounds, len(FAULTS) * rounds))


def test_what_is_confirmed_is_synced_on_the_followers(start_cluster, rounds, seed):
    Campaign(start_cluster(lease=SHORT_LEASE, faulty=True), seed).run([cut_all_power] * rounds)


@pytest.mark.parametrize("workload, promise", [(Orders, "confirmed messages are still in orders"),
                                               (Retries, "confirmed messages are still in the retry loop"),
                                               (Counter, "never steps back|take the same number")])
def test_each_check_catches_a_cluster_that_loses_commits(start_cluster, seed, workload, promise):
    campaign = Campaign(start_cluster(lease=SHORT_LEASE), seed, [workload])
    with pytest.raises(BrokenPromise, match=promise):
        campaign.run([force_a_stale_leader] * 5)


@pytest.mark.parametrize("copies, promise", [([1, 1], "twice"), ([1, 2], "has come back")])
def test_the_retry_loops_check_catches_a_message_too_many(broker, copies, promise):
    retries = Retries()
    retries.ledger.confirmed.add(retries.ledger.next_number())
    with connected(broker) as connection:
        retries.declare(connection)
        for queue, number in zip(["work", "wait"], copies):
            broker.channel().basic_publish("", queue, body_of(number), persistent())
        with pytest.raises(BrokenPromise, match=promise):
            retries.check(connection)


@pytest.mark.parametrize("breach, promise", [
    (lambda history: history.saw(70, Value(5, writer=2)), "revision 70 has one value"),
    (lambda history: history.incremented(Value(5, writer=2), floor_before=4), "take the same number"),
    (lambda history: history.incremented(Value(3, writer=2), history.floor), "never steps back"),
    (lambda history: history.read(Value(4, writer=2), history.floor), "never steps back"),
], ids=["reused revision", "two winners", "stale increment", "stale read"])
def test_the_counters_check_catches_each_breach(breach, promise):
    history = CounterHistory()
    history.incremented(Value(5, writer=1), floor_before=4)
    history.saw(70, Value(5, writer=1))
    with pytest.raises(BrokenPromise, match=promise):
        breach(history)
