"""Crashes the broker at random moments under load. --crash-rounds and --crash-seed make it longer or different."""
import concurrent.futures
import random
import signal
import time

import pytest

from crash_workloads import BrokenPromise, Jobs, LastValues, Orders, Retries, Topology


def work_until_the_crash(workload, connection, seed):
    try:
        workload.work(connection, random.Random(seed))
    except OSError:
        connection.collect()


def run_rounds(broker, crash, rounds, seed, workloads=(Orders, Retries, Jobs, LastValues, Topology)):
    print(f"--crash-seed {seed}")
    chance = random.Random(seed)
    workloads = [workload() for workload in workloads]
    with broker.connect_with_py_amqp() as connection:
        for workload in workloads:
            workload.declare(connection.channel())
    with concurrent.futures.ThreadPoolExecutor(len(workloads)) as pool:
        for _ in range(rounds):
            working = [pool.submit(work_until_the_crash, workload, broker.connect_with_py_amqp(), chance.random())
                       for workload in workloads]
            crash(broker, chance)
            for finished in working:
                finished.result()
            broker.start(FAULT_SEED=str(chance.getrandbits(32)))
            with broker.connect_with_py_amqp() as connection:
                for workload in workloads:
                    workload.check(connection)
    return workloads


def run_for_a_while(chance):
    time.sleep(chance.uniform(0.005, 0.1))


def kill(broker, chance):
    run_for_a_while(chance)
    broker.stop(signal.SIGKILL)


def cut_power(broker, chance):
    """Some cuts come while the disk is failing, and some after the broker has recovered from that."""
    run_for_a_while(chance)
    for command in chance.choice([[], [], ["fail-writes"], ["fail-syncs"], ["fail-writes", "heal"],
                                  ["fail-syncs", "heal"]]):
        broker.tell_disk(command)
        run_for_a_while(chance)
    broker.cut_power()


def cut_power_after_skipping_syncs(broker, chance):
    broker.tell_disk("skip-syncs")
    run_for_a_while(chance)
    broker.cut_power()


@pytest.fixture
def plan(request):
    return request.config.getoption("--crash-rounds"), request.config.getoption("--crash-seed")


def test_nothing_confirmed_is_lost_to_kill_9(broker, plan):
    orders, *_ = run_rounds(broker, kill, *plan)
    assert orders.ledger.confirmed


def test_nothing_confirmed_is_lost_to_a_power_cut_or_a_failing_disk(faulty_broker, plan):
    orders, *_ = run_rounds(faulty_broker, cut_power, *plan)
    assert orders.ledger.confirmed


@pytest.mark.parametrize("workload", [Orders, Retries, Jobs, LastValues, Topology])
def test_each_check_catches_a_broker_that_skips_its_syncs(faulty_broker, plan, workload):
    with pytest.raises(BrokenPromise):
        run_rounds(faulty_broker, cut_power_after_skipping_syncs, 200, plan[1], [workload])
