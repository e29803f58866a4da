"""Steps that the tests of damage and of repairs share."""
import signal
import subprocess

from broker_process import clean_environment, drain, persistent
from database_files import files, snapshot
from http_api import Api
from refusal import refusal

BODIES = [b"<%03d>" % number + b"x" * 2000 for number in range(60)]
LARGE = b"<large>" + b"y" * 300_000


def unpack(sample, data):
    subprocess.run(["tar", "-xzf", sample, "--no-same-owner", "-C", data.parent], check=True)


def fill(broker, bodies=BODIES, name="q"):
    channel = broker.channel()
    channel.queue_declare(name, durable=True)
    for body in bodies:
        channel.basic_publish("", name, body, persistent())
    return channel


def crash(broker, data):
    """Returns the log."""
    broker.stop(signal.SIGKILL)
    return files(data, "*.log")[-1]


def repair(broker, data):
    """Returns what it logged."""
    result = subprocess.run([broker.command[0], "--repair", "--data-dir", data], env=clean_environment(),
                            capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stderr


def refuse_and_repair(broker, data, named):
    before = snapshot(data / "db")
    line = refusal(broker.command[0], "--data-dir", data, cwd=data)
    assert named.name in line and "--repair" in line
    assert snapshot(data / "db") == before
    report = repair(broker, data)
    assert named.name in report
    assert snapshot(data / "before-repair-1/db") == before
    assert "found no damage" in repair(broker, data)
    broker.start()
    return report


def drain_exactly(broker, name="q", host="/"):
    """The bodies in a queue, whose counts must match them."""
    counted = Api(broker).get("queues", host, name)
    bodies = drain(broker.connect(virtual_host=host).channel(), name)
    assert (counted["messages"], counted["message_bytes"]) == (len(bodies), sum(map(len, bodies)))
    return bodies
