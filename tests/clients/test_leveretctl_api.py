"""leveretctl and an HTTP API that is silent, slow, failing or old."""
import http.server
import json
import signal

import pytest

from leveretctl_process import Leveretctl
from waiting import STALL_PROOF_DURATION
from workers import serving


class Api(http.server.BaseHTTPRequestHandler):
    """Answers with the status and document that the server's `answer` gives for the request."""

    def respond(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, document = self.server.answer(self, body)
        self.send_response(status)
        self.end_headers()
        if document is not None:
            self.wfile.write(json.dumps(document).encode())

    do_GET = do_POST = respond

    def log_message(self, *arguments):
        pass


@pytest.fixture
def api():
    with serving(Api) as server:
        yield server


@pytest.fixture
def ctl(program, api):
    return Leveretctl(program, f"http://127.0.0.1:{api.server_port}")


def test_a_frozen_broker_times_out(program, broker):
    ctl = Leveretctl(program, f"http://127.0.0.1:{broker.http_port}")
    broker.process.send_signal(signal.SIGSTOP)
    try:
        assert "silent for 0.1 s; see" in ctl.failure("list", "queues", "--api-timeout", "100ms")
        assert "may yet do what was asked" in ctl.failure("backup", "monday", "--api-timeout", "100ms")
    finally:
        broker.process.send_signal(signal.SIGCONT)


def test_a_backup_outlasts_the_timeout_while_the_broker_is_alive(ctl, api):
    def answer(request, body):
        if request.path == "/health":
            api.requests.put(request.path)
        else:
            for _ in range(2):
                api.requests.get()
        return 200, {"path": "/backups/monday"}

    api.answer = answer
    assert ctl("backup", "monday", "--api-timeout", STALL_PROOF_DURATION) == "/backups/monday\n"


def test_a_move_that_breaks_off_says_how_far_it_got(ctl, api):
    answers = [(200, {"messages_ready": 30_000}), (200, {"moved": 20_000, "not_moved": 0}), (503, {"reason": "gone"})]
    api.answer = lambda request, body: answers.pop(0)
    assert ctl.failure("move", "jobs", "other") == "the move broke off after at least 20000 had moved: gone"


def test_a_dry_run_is_not_sent_to_a_broker_that_would_import_it(ctl, api):
    def answer(request, body):
        api.requests.put(body)
        return 204, None

    api.answer = answer
    assert "has no dry run" in ctl.failure("definitions", "import", "--dry-run", "-", given=b'{"vhosts": []}')
    assert list(api.requests.queue) == [b"{}"]
