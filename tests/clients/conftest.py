import contextlib

import pytest

from broker_process import EVERY_BROKERS_VARIABLES, FREE_PORTS, ROOT, Broker
from cluster_process import Cluster
from etcd_process import Etcd
from http_api import Api
from rabbitmq_process import RabbitMq


def pytest_addoption(parser):
    parser.addoption("--broker", default=ROOT / "build/bin/leveret", help="the broker program to test")
    parser.addoption("--io-threads", help="give every broker this many I/O threads")
    parser.addoption("--crash-rounds", type=int, default=20, help="crashes in each crash test")
    parser.addoption("--crash-seed", type=int, default=1, help="seed of the crash tests")
    parser.addoption("--cluster-rounds", type=int, default=2, help="rounds of each fault in the cluster's campaign")
    parser.addoption("--cluster-seed", type=int, default=1, help="seed of the cluster's campaign")


def pytest_configure(config):
    if count := config.getoption("--io-threads"):
        EVERY_BROKERS_VARIABLES["LEVERET_IO_THREADS"] = count


def pytest_collection_modifyitems(config, items):
    for item in items:
        if item.path.name == "test_crashes.py":
            item.add_marker(pytest.mark.timeout(60 + 3 * config.getoption("--crash-rounds")))
        elif item.path.name == "test_cluster_faults.py":
            item.add_marker(pytest.mark.timeout(120 + 90 * config.getoption("--cluster-rounds")))


@pytest.fixture
def program(request):
    return request.config.invocation_params.dir / request.config.getoption("--broker")


@pytest.fixture
def start_broker(program):
    """Each broker that a test leaves running must then stop cleanly, which is where sanitizers report."""
    brokers = []

    def start(*arguments, faulty=False, **options):
        brokers.append(Broker(program.with_name("leveret-faulty") if faulty else program, arguments, **options))
        return brokers[-1]

    yield start
    statuses = [(broker.stop(), broker) for broker in brokers if not broker.process.stderr.closed]
    for status, broker in statuses:
        assert status == 0, "".join(broker.log)


@pytest.fixture
def broker(start_broker, tmp_path):
    return start_broker("--data-dir", tmp_path / "data", *FREE_PORTS)


@pytest.fixture
def faulty_broker(start_broker, tmp_path):
    return start_broker("--data-dir", tmp_path / "data", *FREE_PORTS, faulty=True)


@pytest.fixture
def etcd(tmp_path):
    with contextlib.closing(Etcd(tmp_path / "etcd")) as etcd:
        yield etcd


@pytest.fixture(scope="module")
def shared_rabbitmq(tmp_path_factory):
    with contextlib.closing(RabbitMq(tmp_path_factory.mktemp("rabbitmq"))) as rabbitmq:
        yield rabbitmq


@pytest.fixture
def rabbitmq(shared_rabbitmq):
    """A real RabbitMQ that is as good as new. The tests of one file share its process."""
    yield shared_rabbitmq
    shared_rabbitmq.reset()


@pytest.fixture
def start_cluster(program, etcd, tmp_path):
    """Starts a node for each letter of `nodes`, and waits until all are in sync. The first founds the cluster."""
    with contextlib.ExitStack() as clusters:
        def start(*arguments, nodes="abc", faulty=False, name="leveret", etcd=etcd, **options):
            cluster = Cluster(program, tmp_path / name, etcd, arguments, name=name, **options)
            clusters.callback(cluster.close)
            for node in nodes:
                cluster.add(node, faulty=faulty)
                cluster.leader()
            if nodes:
                cluster.wait_until_in_sync()
            return cluster

        yield start


@pytest.fixture
def cluster(start_cluster):
    """The nodes a, b and c, in sync."""
    return start_cluster()


@pytest.fixture
def api(broker):
    return Api(broker)
