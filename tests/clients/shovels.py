"""Two brokers, and leveretctl set to shovel from one to the other."""
import signal

import pytest

from broker_process import FREE_PORTS
from leveretctl_process import Leveretctl


@pytest.fixture
def far(start_broker, tmp_path):
    return start_broker("--data-dir", tmp_path / "far", *FREE_PORTS)


@pytest.fixture
def ctl(program, broker, far):
    """Shovels from `broker` to `far`."""
    ctl = Leveretctl(program, broker.uri)
    ctl.environment["LEVERET_TO"] = far.uri
    return ctl


def stop(process):
    process.send_signal(signal.SIGTERM)
    printed, errors = process.communicate()
    assert process.returncode == 0, errors
    return printed
