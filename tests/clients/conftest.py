import pytest

from broker_process import FREE_PORTS, ROOT, Broker


def pytest_addoption(parser):
    parser.addoption("--broker", default=ROOT / "build/bin/leveret", help="the broker program to test")
    parser.addoption("--crash-rounds", type=int, default=20, help="crashes in each crash test")
    parser.addoption("--crash-seed", type=int, default=1, help="seed of the crash tests")


def pytest_collection_modifyitems(config, items):
    for item in items:
        if item.path.name == "test_crashes.py":
            item.add_marker(pytest.mark.timeout(60 + 3 * config.getoption("--crash-rounds")))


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
