"""Publishes and gets messages with their properties as bytes. Client libraries change the types of headers."""
import collections
import socket
import struct

import pika.frame
from pika import spec

from frame_client import FrameClient

RawMessage = collections.namedtuple("RawMessage", "exchange routing_key properties body")


def short(text):
    return bytes([len(text)]) + text


def long(text):
    return struct.pack(">I", len(text)) + text


def as_bytes(name):
    return name.encode() if isinstance(name, str) else name


def only_headers(fields):
    return b"\x20\x00" + long(fields)


EVERY_FIELD_TYPE = b"".join(short(name) + value for name, value in {
    b"boolean": b"t\x01", b"int8": b"b\xfe", b"uint8": b"B\xfe", b"int16": b"s\xff\xfe", b"uint16": b"u\xff\xfe",
    b"int32": b"I\xff\xff\xff\xfe", b"uint32": b"i\xff\xff\xff\xfe", b"int64": b"l\x80" + bytes(7),
    b"float": b"f" + struct.pack(">f", 0.1), b"double": b"d" + struct.pack(">d", 0.1), b"decimal": b"D\x02\0\0\x01\x3a",
    b"time": b"T" + struct.pack(">Q", 1_700_000_000), b"text": b"S" + long(b"not UTF-8: \xff\0"),
    b"bytes": b"x" + long(b"\0\xfe"), b"void": b"V", b"array": b"A" + long(b"b\x01S" + long(b"a") + b"V"),
    b"table": b"F" + long(short(b"z") + b"s\0\x01" + short(b"a") + b"F" + long(b"")), b"\xff": b"t\0",
}.items())


def every_property(user=b"guest"):
    return b"".join([b"\xff\xfc", short(b"image/png"), short(b"gzip"), long(EVERY_FIELD_TYPE), b"\x02\x03",
                     short(b"\xff\0"), short(b"answers"), short(b"600000"), short(b"id"), struct.pack(">Q", 7),
                     short(b"photo"), short(user), short(b"camera"), short(b"cluster")])


class RawClient(FrameClient):
    def __init__(self, broker):
        super().__init__(socket.create_connection(("127.0.0.1", broker.port)))
        self.log_in("PLAIN", "\0guest\0guest")
        self.ask(spec.Channel.Open(), 1)
        self.ask(spec.Confirm.Select(), 1)

    def put(self, exchange, routing_key, properties, body):
        """The body must fit a frame."""
        self.send(spec.Basic.Publish(exchange=exchange, routing_key=routing_key), 1)
        header = struct.pack(">HHQ", 60, 0, len(body)) + properties
        self.stream.sendall(b"\x02\0\x01" + long(header) + b"\xce" + (body and pika.frame.Body(1, body).marshal()))
        assert isinstance(self.receive(), spec.Basic.Ack)

    def take_all(self, queue):
        messages = []
        while isinstance(got := self.ask(spec.Basic.Get(queue=queue, no_ack=True), 1), spec.Basic.GetOk):
            header, body = self._payload(), b""
            while len(body) < struct.unpack_from(">Q", header, 4)[0]:
                body += self._payload()
            messages.append(RawMessage(as_bytes(got.exchange), as_bytes(got.routing_key), header[12:], body))
        return messages

    def _payload(self):
        while len(self.unread) < 7 or len(self.unread) < (end := 7 + struct.unpack_from(">I", self.unread, 3)[0]) + 1:
            more = self.stream.recv(65536)
            assert more, "the broker hung up"
            self.unread += more
        payload, self.unread = self.unread[7:end], self.unread[end + 1:]
        return payload
