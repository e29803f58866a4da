"""A connection that hands over every method as it arrives. pika's own would hide or reorder some."""
import socket
import struct

import pika
from pika import frame, spec

SILENCE_SECONDS = 20
CLIENT_PROPERTIES = {
    # Not py-amqp, whose live consumers follow basic.qos on Leveret.
    "product": "leveret-differential",
    "capabilities": {"consumer_cancel_notify": True, "basic.nack": True, "publisher_confirms": True},
}


class Wire:
    def __init__(self, uri):
        where = pika.URLParameters(uri)
        self._socket = socket.create_connection((where.host, where.port), SILENCE_SECONDS)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._input = self._socket.makefile("rb")
        self._output = [frame.ProtocolHeader().marshal()]
        self.receive()
        login = f"\0{where.credentials.username}\0{where.credentials.password}"
        self.send(0, spec.Connection.StartOk(CLIENT_PROPERTIES, "PLAIN", login))
        tune = self.receive()[1]
        self.send(0, spec.Connection.TuneOk(tune.channel_max, tune.frame_max, heartbeat=0))
        self.send(0, spec.Connection.Open(where.virtual_host))
        if not isinstance(reply := self.receive()[1], spec.Connection.OpenOk):
            raise ConnectionError(reply)

    def send(self, channel, method, properties=None, body=b""):
        self._output.append(frame.Method(channel, method).marshal())
        if properties is not None:
            self._output.append(frame.Header(channel, len(body), properties).marshal())
        if body:
            self._output.append(frame.Body(channel, body).marshal())

    def flush(self):
        if self._output:
            self._socket.sendall(b"".join(self._output))
            self._output.clear()

    def receive(self):
        """Returns the channel, the method, and its properties and body if it has them."""
        self.flush()
        first = self._read_frame()
        if not spec.has_content(first.method.INDEX):
            return first.channel_number, first.method, None, None
        header, body = self._read_frame(), b""
        while len(body) < header.body_size:
            body += self._read_frame().fragment
        return first.channel_number, first.method, header.properties, body

    def close(self):
        self.flush()
        self._input.close()
        self._socket.close()

    def _read_frame(self):
        start = self._input.read(7)
        if len(start) < 7:
            raise ConnectionError("the broker closed the socket")
        return frame.decode_frame(start + self._input.read(struct.unpack(">I", start[3:])[0] + 1))[1]
