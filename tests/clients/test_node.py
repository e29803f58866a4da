"""Runs the programs in node/, each of which asserts for itself and prints a last line."""
import subprocess

import pytest

from broker_process import ROOT


@pytest.mark.parametrize("name", ["amqplib.js", "minionpool.js"])
def test_node_program(broker, name):
    output = subprocess.check_output(["node", ROOT / "tests/clients/node" / name, str(broker.port)], text=True,
                                     timeout=60)
    assert output.splitlines()[-1] == "passed"
