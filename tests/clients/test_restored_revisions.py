"""A broker that starts on a backup hands out no revision again."""
import shutil
import signal
import subprocess

import pika
import pytest

from broker_process import FREE_PORTS, persistent
from http_api import Api
from test_stored_data import SAMPLES


def update(broker, **headers):
    """Returns the new revision."""
    broker.channel().basic_publish("leases", "a", b"value", persistent(headers=headers))
    return Api(broker).get("exchanges", "/", "leases", "values", "a")["revision"]


def restore_twice(start_broker, backup, revisions):
    for copy in "first", "second":
        shutil.copytree(backup, backup.with_name(copy))
        broker = start_broker("--data-dir", backup.with_name(copy), *FREE_PORTS)
        for _ in range(2):
            revisions.append(update(broker))
            for stale in revisions[:-1]:
                with pytest.raises(pika.exceptions.NackError):
                    update(broker, **{"x-lvc-if-revision": stale})
            broker.restart(signal.SIGKILL)
    assert revisions == sorted(set(revisions)) and revisions[-1] < 2 ** 53


def test_revisions_go_on_rising_on_a_backup(broker, start_broker, tmp_path):
    broker.channel().exchange_declare("leases", "x-lvc", durable=True, arguments={"x-lvc-revisions": True})
    revisions = [update(broker)]
    Api(broker).post("backups", path="monday")
    for how in signal.SIGKILL, signal.SIGTERM:
        broker.restart(how)
        revisions.append(update(broker))
    restore_twice(start_broker, tmp_path / "data/backups/monday", revisions)


def test_revisions_go_on_rising_on_data_of_format_1(start_broker, tmp_path):
    subprocess.run(["tar", "-xzf", SAMPLES / "format-1.tar.gz", "-C", tmp_path], check=True)
    # Each crash of the broker that wrote it skipped 2**36 revisions.
    restore_twice(start_broker, tmp_path / "data", [100 * 2 ** 36])
