"""What a service manager and an operator's scripts rely on: notifications and --check-config."""
import json
import signal
import socket
import subprocess
import uuid

import pytest

from broker_process import FREE_PORTS, clean_environment
from database_files import snapshot
from http_api import EVERYTHING, Api
from refusal import refusal


@pytest.mark.parametrize("abstract", [False, True])
def test_the_service_manager_hears_of_the_start_a_reload_and_the_stop(start_broker, tmp_path, abstract):
    name = f"@leveret-{uuid.uuid4()}" if abstract else "notify"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(name.replace("@", "\0") if abstract else str(tmp_path / name))
        manager.settimeout(20)
        broker = start_broker(*FREE_PORTS, cwd=tmp_path,
                              variables={"NOTIFY_SOCKET": name if abstract else str(tmp_path / name)})
        assert manager.recv(100) == b"READY=1"
        assert broker.channel().is_open
        broker.process.send_signal(signal.SIGHUP)
        assert manager.recv(100).startswith(b"RELOADING=1\nMONOTONIC_USEC=")
        assert manager.recv(100) == b"READY=1"
        assert broker.stop() == 0
        assert manager.recv(100) == b"STOPPING=1"


@pytest.mark.parametrize("is_valid", [True, False])
def test_the_service_is_ready_only_once_a_reload_has_ended(start_broker, tmp_path, is_valid):
    definitions, count = tmp_path / "definitions.json", 5000
    definitions.write_text("{}")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(tmp_path / "notify"))
        manager.settimeout(50)
        broker = start_broker(*FREE_PORTS, "--definitions", definitions, cwd=tmp_path,
                              variables={"NOTIFY_SOCKET": str(tmp_path / "notify")})
        assert manager.recv(100) == b"READY=1"
        channel = broker.channel()
        queues = [{"name": str(number), "vhost": "/"} for number in range(count)]
        definitions.write_text(json.dumps({"queues": queues}) if is_valid else "{")
        broker.process.send_signal(signal.SIGHUP)
        assert manager.recv(100).startswith(b"RELOADING=1")
        assert manager.recv(100) == b"READY=1"
        if is_valid:
            channel.queue_declare(str(count - 1), passive=True)


def test_a_service_manager_that_is_not_there_stops_nothing(start_broker, tmp_path):
    broker = start_broker(*FREE_PORTS, cwd=tmp_path, variables={"NOTIFY_SOCKET": str(tmp_path / "absent")})
    assert broker.channel().is_open
    broker.stop()
    assert "cannot notify the service manager" in "".join(broker.log)


def test_only_a_new_data_directory_is_logged_as_new(broker):
    assert "a new data directory" in broker.log[0]
    broker.restart(signal.SIGTERM)
    assert "a new data directory" not in "".join(broker.log)


def check(program, *arguments):
    result = subprocess.run([program, "--check-config", *map(str, arguments)], env=clean_environment(),
                            capture_output=True, text=True, timeout=50)
    assert result.returncode == 0, result.stderr
    return result.stderr


def test_a_check_works_beside_the_running_broker(broker, program, tmp_path):
    (tmp_path / "definitions.json").write_text('{"queues": [{"name": "q", "vhost": "/", "durable": true}]}')
    assert "data exists" in check(program, "--data-dir", tmp_path / "data", "--amqp-port", broker.port, "--http-port",
                                  broker.http_port, "--definitions", tmp_path / "definitions.json")


def test_a_check_creates_nothing(program, tmp_path):
    assert "data would be new" in check(program, "--data-dir", tmp_path / "data")
    assert not list(tmp_path.iterdir())


def test_a_check_refuses_a_link_to_nowhere(program, tmp_path):
    (tmp_path / "data").symlink_to("absent")
    assert "cannot create data directory" in refusal(program, "--check-config", "--data-dir", "data", cwd=tmp_path)


@pytest.mark.parametrize("text, cause", [
    ("leveret 99", "format version 99"), ("other", "does not name"), ("leveret 1", "lost its db folder")])
def test_a_check_refuses_a_data_directory_that_a_start_would(program, tmp_path, text, cause):
    (tmp_path / "FORMAT").write_text(text)
    assert cause in refusal(program, "--check-config", "--data-dir", tmp_path, cwd=tmp_path)
    assert snapshot(tmp_path) == {"FORMAT": text.encode()}


def test_the_anonymous_user_may_be_the_default_a_defined_or_a_stored_one(broker, program, tmp_path):
    data = tmp_path / "data"
    (tmp_path / "definitions.json").write_text('{"users": [{"name": "ann", "password": "a"}]}')
    check(program, "--data-dir", tmp_path / "new", "--anonymous-user", "guest")
    check(program, "--data-dir", data, "--anonymous-user", "ann", "--definitions", tmp_path / "definitions.json")
    Api(broker).add_user("visitor", "", EVERYTHING)
    assert "not checked" not in check(program, "--data-dir", data, "--anonymous-user", "visitor")
    broker.stop(signal.SIGKILL)
    before = snapshot(data / "db")
    assert "not checked" not in check(program, "--data-dir", data, "--anonymous-user", "visitor")
    assert "no user 'ann'" in refusal(program, "--check-config", "--data-dir", data, "--anonymous-user", "ann",
                                      "--default-user", "ann", "--default-password", "a", cwd=tmp_path)
    assert snapshot(data / "db") == before


@pytest.mark.parametrize("arguments, text, cause", [
    (["--config", "file"], "colour = red", "file:1: unknown setting 'colour'"),
    (["--config", "file"], "repair = true", "file:1: unknown setting 'repair'"),
    (["--tls-cert", "file", "--tls-key", "file"], "no PEM", "certificate"),
    (["--definitions", "file"], "{", "file: "),
    (["--definitions", "file"], '{"queues": [{"name": "q", "vhost": "absent"}]}', "queues[0]"),
    (["--data-dir", "file"], "", "file is not a directory"),
    (["--data-dir", "file/data"], "", "cannot create data directory"),
    (["--data-dir", "/proc/leveret/data"], "", "cannot create data directory"),
    (["--anonymous-user", "visitor"], "", "no user 'visitor'"),
    (["--anonymous-user", "guest", "--definitions", "file"], '{"users": [{"name": "ann", "password": "a"}]}',
     "no user 'guest'"),
    (["--amqp-port", 5000, "--http-port", 5000], "", "--amqp-port and --http-port are both 5000"),
    (["--repair"], "", "excludes"),
])
def test_a_check_names_the_fault(program, tmp_path, arguments, text, cause):
    (tmp_path / "file").write_text(text)
    assert cause in refusal(program, "--check-config", *arguments, cwd=tmp_path)
