"""Runs a socket server of a test's own making."""
import contextlib
import socketserver
import threading


@contextlib.contextmanager
def serving(handler):
    """Yields a free port on loopback. Each connection to it gets a `handler` on a thread of its own."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()
