"""An AMQP client that sends one frame at a time over a socket of the test's own making."""
import pika.frame
from pika import spec

PROTOCOL_HEADER = b"AMQP\x00\x00\x09\x01"


class FrameClient:
    """`greeting` is the broker's connection.start."""

    def __init__(self, stream, header=PROTOCOL_HEADER):
        self.stream, self.unread = stream, b""
        stream.sendall(header)
        self.greeting = self.receive()

    def send(self, method, channel=0):
        self.stream.sendall(pika.frame.Method(channel, method).marshal())

    def receive(self):
        while True:
            size, frame = pika.frame.decode_frame(self.unread)
            if frame:
                self.unread = self.unread[size:]
                return frame.method
            more = self.stream.recv(65536)
            assert more, "the broker hung up"
            self.unread += more

    def ask(self, method, channel=0):
        self.send(method, channel)
        return self.receive()

    def log_in(self, mechanism, response=""):
        """Returns connection.open-ok for "/", or the connection.close that refused the client."""
        capabilities = {"authentication_failure_close": True, "connection.blocked": True,
                        "consumer_cancel_notify": True}
        reply = self.ask(spec.Connection.StartOk({"capabilities": capabilities}, mechanism, response))
        if isinstance(reply, spec.Connection.Close):
            return reply
        self.send(spec.Connection.TuneOk(reply.channel_max, reply.frame_max, 0))
        return self.ask(spec.Connection.Open("/"))

    def publish(self, channel):
        self.send(spec.Basic.Publish(exchange="", routing_key=""), channel)
        self.stream.sendall(pika.frame.Header(channel, 0, spec.BasicProperties()).marshal())
