"""A free port that stays a test's own while the program that listens on it restarts."""
import socket


class ReservedPort:
    """Bound but not listening: the kernel gives it to nobody else, and a server that sets SO_REUSEADDR can listen."""

    def __init__(self):
        self._socket = socket.socket()
        self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        # RabbitMQ wants its node's port free on every address, and some tests connect from 127.0.0.2 and others.
        self._socket.bind(("", 0))
        self.number = self._socket.getsockname()[1]

    def close(self):
        self._socket.close()
