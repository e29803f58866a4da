"""Options, start-up errors, signals and the health check."""
import functools
import os
import re
import select
import signal
import urllib.error
import urllib.request

import pika
import pytest

from broker_process import FREE_PORTS
from refusal import refusal


@pytest.fixture
def failure(program, tmp_path):
    return functools.partial(refusal, program, cwd=tmp_path)


def test_the_default_data_directory_is_logged(start_broker, tmp_path):
    broker = start_broker(*FREE_PORTS, cwd=tmp_path)
    assert f"keeps its data in {tmp_path}/leveret-data" in broker.log[0]
    assert f"AMQP on 127.0.0.1:{broker.port}" in broker.log[1]


def test_flags_win_over_variables_and_those_over_the_file(start_broker, tmp_path):
    config = tmp_path / "leveret.conf"
    config.write_text("data-dir = from-file\nbind = 127.0.0.2\namqp-port = 1\nhttp-port = 0\n")
    variables = {"LEVERET_CONFIG": str(config), "LEVERET_DATA_DIR": "from-variable", "LEVERET_AMQP_PORT": "2"}
    broker = start_broker("--amqp-port", 0, variables=variables, cwd=tmp_path)
    assert (tmp_path / "from-variable").is_dir()
    assert broker.port > 2 and "on 127.0.0.2:" in broker.log[1]


def test_a_file_works_as_people_type_it(start_broker, tmp_path):
    config = tmp_path / "leveret.conf"
    config.write_bytes(b'\xef\xbb\xbf# Ports\r\n\r\n  AMQP_Port=0  # any\r\nhttp-port\t= "0"\r\ndata-dir = my data#1')
    start_broker("--config", config, cwd=tmp_path)
    assert (tmp_path / "my data#1").is_dir()


@pytest.mark.parametrize("text, cause", [
    ("\ncolour = red", "leveret.conf:2: unknown setting 'colour'"),
    ("amqp-port 5672", "leveret.conf:1: expected 'name = value'"),
    ("amqps-port = many", "'many' is not a port number"),
    ("bind = a\nbind = b", "leveret.conf:2: 'bind' is set twice"),
    ("data-dir =", "needs a value"),
    ("data-dir =\u00a0data", "no-break space"),
    ("data-dir = 'open", "closing quote"),
])
def test_a_bad_file_is_refused_with_its_line(failure, tmp_path, text, cause):
    (tmp_path / "leveret.conf").write_text(text)
    assert cause in failure("--config", "leveret.conf")


@pytest.mark.parametrize("arguments, cause", [
    (["--colour"], "--colour"),
    (["--amqp-port", "70000"], "'70000' is not a port number"),
    (["--max-message-size", "huge"], "--max-message-size: 'huge' is not a size"),
    (["--config", "absent.conf"], "absent.conf: No such file"),
    (["--data-dir", "/dev/null/data", *FREE_PORTS], "cannot create data directory /dev/null/data"),
])
def test_a_bad_option_is_named(failure, arguments, cause):
    assert cause in failure(*arguments)


def test_a_port_in_use_is_named(broker, failure):
    assert f"127.0.0.1:{broker.port}: Address already in use" in failure("--amqp-port", broker.port)


def test_a_locked_data_directory_is_named(broker, failure, tmp_path):
    assert "data is locked" in failure("--data-dir", tmp_path / "data", *FREE_PORTS)


def test_an_unwritable_data_directory_is_named(failure):
    assert "data directory /proc" in failure("--data-dir", f"/proc/{os.getpid()}", *FREE_PORTS)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_closes_connections_with_320(broker, how):
    connection = broker.connect()
    broker.process.send_signal(how)
    with pytest.raises(pika.exceptions.ConnectionClosedByBroker) as closed:
        while True:
            connection.process_data_events(None)
    assert closed.value.reply_code == 320
    assert broker.process.wait() == 0


def test_a_signal_during_the_first_commit_stops_the_broker(start_broker, tmp_path):
    for attempt in range(10):
        assert start_broker("--data-dir", tmp_path / str(attempt), *FREE_PORTS).stop() == 0


@pytest.mark.parametrize("size", ["1KiB", "01024", "1.0 kb"])
def test_the_message_size_limit_can_be_set(start_broker, tmp_path, size):
    channel = start_broker("--max-message-size", size, *FREE_PORTS, cwd=tmp_path).channel()
    channel.basic_publish("", "q", bytes(1024))
    with pytest.raises(pika.exceptions.ChannelClosedByBroker, match="larger than configured max size 1024"):
        channel.basic_publish("", "q", bytes(1025))


def test_the_health_check_needs_no_login_and_the_api_does(broker):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    assert opener.open(f"http://127.0.0.1:{broker.http_port}/health").read() == b'{"status":"ok"}'
    with pytest.raises(urllib.error.HTTPError, match="401"):
        opener.open(f"http://127.0.0.1:{broker.http_port}/api/overview")


def test_a_name_cannot_forge_a_log_line(broker):
    with pytest.raises(pika.exceptions.ChannelClosedByBroker):
        broker.channel().basic_get("x\nforged")
    broker.wait_for_log(r"no queue 'x\\x0aforged'")


def test_a_name_cannot_steer_a_terminal_or_spoil_the_logs_encoding(broker):
    channel = broker.channel()
    with pytest.raises(pika.exceptions.ChannelClosedByBroker):
        channel.basic_publish("é\x9b2J".encode() + b"\x9b\xc3x", "", "")
    broker.wait_for_log(re.escape(r"no exchange 'é\xc2\x9b2J\x9b\xc3x'"))


def test_a_client_that_asks_to_close_is_the_first_to_hang_up(broker):
    connection = broker.connect_with_py_amqp()
    with connection.sock.dup() as same_socket:
        connection.collect = lambda: None  # Or it would shut the socket down.
        connection.close()
        broker.channel()  # By its end, the broker has had turns in which to hang up.
        assert select.select([same_socket], [], [], 0)[0] == []
