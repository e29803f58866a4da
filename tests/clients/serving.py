"""Runs a socket server of a test's own making."""
import contextlib
import socket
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


def chunks(source):
    while chunk := source.recv(1 << 20):
        yield chunk


def relaying(target_port, requests=chunks, answers=chunks):
    """As serving(), for a relay. `requests` and `answers` each read one end's socket, and yield what to pass on."""
    def carry(pieces, destination):
        with contextlib.suppress(OSError):
            for piece in pieces:
                destination.sendall(piece)
            destination.shutdown(socket.SHUT_WR)

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", target_port)) as server:
                answering = threading.Thread(target=carry, args=(answers(server), self.request), daemon=True)
                answering.start()
                carry(requests(self.request), server)
                answering.join()

    return serving(Relay)
