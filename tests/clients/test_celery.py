"""A real Celery worker with one slot, running the tasks in celery_app.py."""
import os
import signal
import subprocess
import sys
import time

import pytest

from broker_process import ROOT
from celery_app import make_app

WORKER = "worker@test"

pytestmark = pytest.mark.filterwarnings("ignore:SelectableGroups dict interface is deprecated")


@pytest.fixture
def app(broker):
    # Without mingle, which spends a second listening for other workers.
    command = [sys.executable, "-m", "celery", "--app", "celery_app", "worker", "--concurrency", "1",
               "--hostname", WORKER, "--without-mingle"]
    environment = os.environ | {"BROKER_URI": broker.uri}
    with subprocess.Popen(command, cwd=ROOT / "tests/clients", env=environment, start_new_session=True) as worker:
        try:
            with make_app(broker.uri) as app:
                assert app.send_task("add", (1, 2)).get() == 3
                yield app
                app.backend.result_consumer.stop()
        finally:
            os.killpg(worker.pid, signal.SIGKILL)


def inspect(app):
    """With a destination, a call returns on the reply instead of waiting out its timeout."""
    return app.control.inspect([WORKER], timeout=60)


def test_a_task_retries_until_it_succeeds_or_gives_up(app):
    assert app.send_task("flaky", (2,)).get() == 2
    with pytest.raises(ValueError, match="not yet"):
        app.send_task("flaky", (4,)).get()


def test_waiting_countdowns_hold_up_no_other_task(app):
    waiting = {app.send_task("now", countdown=3600).id for _ in range(20)}
    assert app.send_task("add", (20, 22)).get() == 42
    assert {entry["request"]["id"] for entry in inspect(app).scheduled()[WORKER]} == waiting

    due = time.time() + 0.2
    assert app.send_task("now", countdown=0.2).get() >= due


def test_a_worker_answers_inspection(app):
    assert inspect(app).ping() == {WORKER: {"ok": "pong"}}
    assert inspect(app).registered() == {WORKER: ["add", "flaky", "now"]}
    assert {queue["name"] for queue in inspect(app).active_queues()[WORKER]} == {"celery", "quorum"}


def test_a_quorum_queue_carries_tasks_and_their_retries(app):
    assert app.send_task("flaky", (2,), queue="quorum").get() == 2
