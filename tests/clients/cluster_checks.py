"""What several files of cluster tests do to a cluster, or ask of it."""
import contextlib

import pika.frame
from pika import spec

from broker_process import persistent
from cluster_process import in_sync, names
from raw_messages import RawClient
from test_metrics import samples, scrape
from waiting import wait_until


def store(node, *bodies, queue="jobs"):
    """Returns once the bodies are confirmed in a durable queue."""
    with node.connect() as connection:
        channel = connection.channel()
        channel.confirm_delivery()
        channel.queue_declare(queue, durable=True)
        for body in bodies:
            channel.basic_publish("", queue, body, persistent())


def stored(node, queue="jobs"):
    """The bodies in a queue, which is left as it was."""
    with node.connect() as connection:
        channel = connection.channel()
        return list(iter(lambda: channel.basic_get(queue)[2], None))


def switch_over(cluster, node):
    assert node.api.post("cluster", "switchover", to=node.name)["leader"] == node.name
    assert cluster.wait_until_in_sync() is node


def wait_for_set(leader, nodes):
    wait_until(lambda: in_sync(leader.status()) == names(nodes), f"the in-sync set is {nodes}")


def entry_of(node, status):
    (entry,) = (entry for entry in status["nodes"] if entry["name"] == node.name)
    return entry


def metrics(node):
    return samples(scrape(node.api))


def has_logged(node, text):
    return any(text in line for line in node.log)


def files_in(folder):
    return {path: (path.stat().st_mtime_ns, path.read_bytes()) for path in folder.rglob("*") if path.is_file()}


class RawPublisher(RawClient):
    """Publishes with confirms and does not wait, so that a test can read whatever the broker says next."""

    def publish(self, body, exchange="", key="jobs", delivery_mode=2, headers=None):
        properties = spec.BasicProperties(delivery_mode=delivery_mode, headers=headers)
        frames = [pika.frame.Method(1, spec.Basic.Publish(exchange=exchange, routing_key=key)),
                  pika.frame.Header(1, len(body), properties), pika.frame.Body(1, body)]
        self.stream.sendall(b"".join(frame.marshal() for frame in frames))

    def wait_for(self, kind):
        while not isinstance(method := self.receive(), kind):
            pass
        return method

    def answers_until_closed(self):
        """The acks and nacks that come before the connection ends."""
        answers = []
        # FrameClient asserts that the broker has not hung up.
        with self.stream, contextlib.suppress(AssertionError, ConnectionError):
            while not isinstance(method := self.receive(), spec.Connection.Close):
                if isinstance(method, (spec.Basic.Ack, spec.Basic.Nack)):
                    answers.append(method)
        return answers
