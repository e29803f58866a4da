"""Runs `leveretctl work`, with jobs that tell the test what they see and do as it says."""
import contextlib
import http.server
import json
import queue
import re
import signal
import socket
import sys
import threading

import pytest

from leveretctl_process import Leveretctl

# Reports on a socket, and exits with the status that it is sent back.
JOB = """
import json, os, socket, sys
link = socket.create_connection(("127.0.0.1", int(sys.argv[1]))).makefile("rw")
seen = {name[8:].lower(): value for name, value in os.environ.items() if name.startswith("LEVERET_")}
print(json.dumps(seen | {"input": sys.stdin.read(), "arguments": sys.argv[2:]}), file=link, flush=True)
sys.exit(int(link.readline() or 1))
"""


class Job(dict):
    def __init__(self, connection):
        self.connection = connection
        super().__init__(json.loads(connection.makefile().readline()))

    def exit(self, status=0):
        with self.connection:
            self.connection.sendall(b"%d\n" % status)
        return self


class Jobs:
    def __init__(self, listener):
        self.listener = listener
        self.command = ["--", sys.executable, "-IS", "-c", JOB, listener.getsockname()[1]]

    def next(self):
        return Job(self.listener.accept()[0])


class Endpoint(http.server.BaseHTTPRequestHandler):
    """Answers with the statuses in the server's `answers`, where None hangs up and 0 never answers."""
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.put((self.client_address, self.headers, body))
        status = self.server.answers.pop(0) if self.server.answers else 200
        if status == 0:
            self.rfile.read()
        if not status:
            self.close_connection = True
            return
        self.send_response(status)
        self.send_header("Content-Length", str(len(self.server.answer_body)))
        self.end_headers()
        self.wfile.write(self.server.answer_body)

    def log_message(self, *arguments):
        pass


@contextlib.contextmanager
def serving(handler, tls=None):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.requests, server.answers, server.answer_body = queue.Queue(), [], b""
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}/hook"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def wait_for_log(worker, pattern):
    for line in worker.stderr:
        if re.search(pattern, line):
            return line
    raise AssertionError(f"the worker ended without logging {pattern!r}")


def stop(worker):
    """What it says it has done."""
    worker.send_signal(signal.SIGTERM)
    totals = wait_for_log(worker, "stopped: ").split("stopped: ")[1].strip()
    assert worker.wait() == 0
    return totals


@pytest.fixture
def ctl(program, broker):
    tool = Leveretctl(program, broker.uri)
    tool.environment["no_proxy"] = "*"
    tool("declare", "queue", "parked")
    tool("declare", "queue", "jobs", "-a", "x-dead-letter-exchange=", "-a", "x-dead-letter-routing-key=parked")
    return tool


@pytest.fixture
def work(ctl):
    with contextlib.ExitStack() as workers:
        yield lambda *arguments: workers.enter_context(ctl.running("work", *arguments))


@pytest.fixture
def jobs():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield Jobs(listener)


@pytest.fixture
def endpoint():
    with serving(Endpoint) as server:
        yield server
