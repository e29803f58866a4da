"""The protocol headers that older clients open with."""
import socket
import subprocess

import pytest
from pika import spec

from broker_process import ROOT
from frame_client import PROTOCOL_HEADER, FrameClient


@pytest.mark.parametrize("header, version", [((0, 0, 9, 1), (0, 9)), ((1, 1, 0, 9), (0, 9)),
                                             ((1, 1, 8, 0), (8, 0)), ((1, 1, 9, 1), (8, 0))])
def test_a_header_chooses_its_version(broker, header, version):
    with socket.create_connection(("127.0.0.1", broker.port)) as stream:
        client = FrameClient(stream, b"AMQP" + bytes(header))
        assert (client.greeting.version_major, client.greeting.version_minor) == version
        assert isinstance(client.log_in("PLAIN", "\0guest\0guest"), spec.Connection.OpenOk)


@pytest.mark.parametrize("header", [(0, 1, 0, 0), (3, 1, 0, 0), (1, 1, 0, 10)])
def test_another_version_is_told_ours(broker, header):
    with socket.create_connection(("127.0.0.1", broker.port)) as stream:
        stream.sendall(b"AMQP" + bytes(header))
        assert stream.recv(9, socket.MSG_WAITALL) == PROTOCOL_HEADER


def test_perls_anyevent_rabbitmq_receives_a_last_value(broker):
    script = ROOT / "tests/clients/perl/anyevent.pl"
    assert subprocess.check_output(["/usr/bin/perl", script, str(broker.port)], timeout=50) == b"two pounds\n"
