"""The clients that watch a failover."""
import contextlib
import itertools
import threading
import time
from collections.abc import Iterator

import pika
from pika.adapters.utils.connection_workflow import AMQPConnectorException

from .cluster import wait_for

QUEUE = "probe"


def connect(uri: str) -> pika.BlockingConnection:
    return pika.BlockingConnection(pika.URLParameters(uri + "?heartbeat=0"))


def message_count(uri: str, queue: str) -> int:
    with connect(uri) as connection:
        return int(connection.channel().queue_declare(queue, passive=True).method.message_count)


@contextlib.contextmanager
def idle_client(uri: str) -> Iterator[None]:
    """Never answers connection.close, since pika reads only when it is called."""
    connection = connect(uri)
    yield
    with contextlib.suppress(pika.exceptions.AMQPError):
        connection.close()


class Probe:
    """Publishes one persistent message at a time. When its connection ends, it tries each address in turn."""

    def __init__(self, uris: list[str]) -> None:
        self._uris = uris
        self._confirm_times: list[float] = []
        self._first_confirm_times: list[float] = []  # Of each connection.
        self._is_done = False
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self) -> "Probe":
        with connect(self._uris[0]) as connection:
            channel = connection.channel()
            channel.queue_delete(QUEUE)
            channel.queue_declare(QUEUE, durable=True)
        self._thread.start()
        self.await_confirm()
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        self._is_done = True
        if failure is None:
            wait_for("the last confirm", lambda: not self._thread.is_alive())

    @property
    def confirmed(self) -> int:
        return len(self._confirm_times)

    def await_confirm(self) -> None:
        before = self.confirmed
        wait_for("a confirm", lambda: self.confirmed > before)

    def seconds_to_recover(self, since: float) -> float:
        """Waits for a confirm on a new connection."""
        def recovery_time() -> float | None:
            return next((moment for moment in self._first_confirm_times if moment > since), None)

        return wait_for("a confirm on a new connection", recovery_time) - since

    def longest_pause(self, since: float) -> float:
        """The most seconds between two confirms, up to the next one."""
        self.await_confirm()
        return max(later - earlier for earlier, later in itertools.pairwise(self._confirm_times) if later > since)

    def _run(self) -> None:
        for uri in itertools.cycle(self._uris):
            with contextlib.suppress(pika.exceptions.AMQPError, AMQPConnectorException):
                self._publish_to(uri)
            if self._is_done:
                return
            time.sleep(0.01)

    def _publish_to(self, uri: str) -> None:
        with connect(uri) as connection:
            channel = connection.channel()
            channel.confirm_delivery()
            before = self.confirmed
            while not self._is_done:
                channel.basic_publish("", QUEUE, bytes(64), pika.BasicProperties(delivery_mode=2), mandatory=True)
                now = time.monotonic()
                if self.confirmed == before:
                    self._first_confirm_times.append(now)
                self._confirm_times.append(now)
                time.sleep(0.002)  # Leaves the processor to the nodes.
