"""MQTT 3.1.1 and 5 over a bare socket, for tests that must choose every byte. `version` is 3 or 5.

The builders send whatever they are given. The parser is strict, so every test also checks the form of what it receives.
"""
import base64
import contextlib
import dataclasses
import hashlib
import os
import socket
import struct

(CONNECT, CONNACK, PUBLISH, PUBACK, PUBREC, PUBREL, PUBCOMP, SUBSCRIBE, SUBACK, UNSUBSCRIBE, UNSUBACK, PINGREQ,
 PINGRESP, DISCONNECT, AUTH) = range(1, 16)
PATIENCE_SECONDS = 20


def u8(number):
    return bytes([number])


def u16(number):
    return struct.pack(">H", number)


def u32(number):
    return struct.pack(">I", number)


def varint(number):
    return u8(number) if number < 128 else u8(number & 127 | 128) + varint(number >> 7)


def as_bytes(value):
    return value.encode() if isinstance(value, str) else value


def binary(value):
    return u16(len(as_bytes(value))) + as_bytes(value)


def text(value):
    return binary(value)


def pair(name_and_value):
    return b"".join(map(text, name_and_value))


ANSWERS = {CONNACK, PUBACK, PUBREC, PUBREL, PUBCOMP, SUBACK, UNSUBACK, DISCONNECT}
# The identifier, the type, and the packets in which a server may send it.
PROPERTIES = {
    "payload_format": (1, u8, {PUBLISH}), "message_expiry": (2, u32, {PUBLISH}), "content_type": (3, text, {PUBLISH}),
    "response_topic": (8, text, {PUBLISH}), "correlation_data": (9, binary, {PUBLISH}),
    "subscription_id": (11, varint, {PUBLISH}), "session_expiry": (17, u32, {CONNACK}),
    "assigned_client_id": (18, text, {CONNACK}), "server_keep_alive": (19, u16, {CONNACK}),
    "authentication_method": (21, text, {CONNACK}), "authentication_data": (22, binary, {CONNACK}),
    "request_problem_information": (23, u8, set()), "will_delay": (24, u32, set()),
    "request_response_information": (25, u8, set()), "response_information": (26, text, {CONNACK}),
    "server_reference": (28, text, {CONNACK, DISCONNECT}), "reason_string": (31, text, ANSWERS),
    "receive_maximum": (33, u16, {CONNACK}), "topic_alias_maximum": (34, u16, {CONNACK}),
    "topic_alias": (35, u16, {PUBLISH}), "maximum_qos": (36, u8, {CONNACK}), "retain_available": (37, u8, {CONNACK}),
    "user_property": (38, pair, ANSWERS | {PUBLISH}), "maximum_packet_size": (39, u32, {CONNACK}),
    "wildcards_available": (40, u8, {CONNACK}), "subscription_ids_available": (41, u8, {CONNACK}),
    "shared_available": (42, u8, {CONNACK}),
}
PROPERTY_NAMES = {identifier: name for name, (identifier, _, _) in PROPERTIES.items()}
REASONS = {
    3: {CONNACK: bytes(range(6)), SUBACK: b"\0\1\2\x80"},
    5: {kind: bytes.fromhex(codes) for kind, codes in {
        CONNACK: "00 80 81 82 83 84 85 86 87 88 89 8a 8c 90 95 97 99 9a 9b 9c 9d 9f",
        PUBACK: "00 10 80 83 87 90 91 97 99", PUBREC: "00 10 80 83 87 90 91 97 99", PUBREL: "00 92", PUBCOMP: "00 92",
        SUBACK: "00 01 02 80 83 87 8f 91 97 9e a1 a2", UNSUBACK: "00 11 80 83 87 8f 91",
        DISCONNECT: "00 80 81 82 83 87 89 8b 8c 8d 8e 8f 90 93 94 95 96 97 98 99 9a 9b 9c 9d 9e 9f a0 a1 a2"}.items()},
}


def property_block(version, properties):
    """A list is a property that is repeated. `raw` holds bytes that go in as they are."""
    if version != 5:
        return b""
    block = b""
    for name, values in properties.items():
        for value in values if isinstance(values, list) else [values]:
            block += value if name == "raw" else u8(PROPERTIES[name][0]) + PROPERTIES[name][1](value)
    return varint(len(block)) + block


def packet(kind, body=b"", flags=None):
    if flags is None:
        flags = 2 if kind in (PUBREL, SUBSCRIBE, UNSUBSCRIBE) else 0
    return u8(kind << 4 | flags) + varint(len(body)) + body


@dataclasses.dataclass
class Will:
    topic: str
    payload: bytes = b"gone"
    qos: int = 0
    retain: bool = False
    properties: dict = dataclasses.field(default_factory=dict)


def connect(version, client_id, clean=True, keep_alive=0, will=None, user="guest", password="guest", protocol="MQTT",
            level=None, flip_flags=0, trailer=b"", **properties):
    flags, payload = clean << 1, text(client_id)
    if will:
        flags |= 4 | will.qos << 3 | will.retain << 5
        payload += property_block(version, will.properties) + text(will.topic) + binary(will.payload)
    for flag, field in ((128, user), (64, password)):
        if field is not None:
            flags |= flag
            payload += binary(field)
    header = text(protocol) + u8({3: 4, 5: 5}[version] if level is None else level) + u8(flags ^ flip_flags)
    return packet(CONNECT, header + u16(keep_alive) + property_block(version, properties) + payload + trailer)


def publish(version, topic, payload=b"", qos=0, retain=False, dup=False, packet_id=1, **properties):
    body = text(topic) + (u16(packet_id) if qos else b"") + property_block(version, properties) + as_bytes(payload)
    return packet(PUBLISH, body, dup << 3 | qos << 1 | retain)


def ack(kind, packet_id, reason=None, **properties):
    """PUBACK, PUBREC, PUBREL or PUBCOMP. Only version 5 has a reason."""
    return packet(kind, u16(packet_id) + (b"" if reason is None else u8(reason) + property_block(5, properties)))


def options(qos=0, no_local=False, retain_as_published=False, retain_handling=0):
    return qos | no_local << 2 | retain_as_published << 3 | retain_handling << 4


def subscribe(version, filters, packet_id=1, **properties):
    """`filters` holds pairs of a filter and its options."""
    entries = b"".join(text(topic_filter) + u8(its_options) for topic_filter, its_options in filters)
    return packet(SUBSCRIBE, u16(packet_id) + property_block(version, properties) + entries)


def unsubscribe(version, filters, packet_id=1, **properties):
    return packet(UNSUBSCRIBE, u16(packet_id) + property_block(version, properties) + b"".join(map(text, filters)))


def disconnect(reason=None, **properties):
    return packet(DISCONNECT, b"" if reason is None else u8(reason) + property_block(5, properties))


@dataclasses.dataclass
class Packet:
    kind: int
    size: int
    packet_id: int = 0
    reason: int = 0
    reasons: list = dataclasses.field(default_factory=list)
    session_present: bool = False
    topic: str = ""
    payload: bytes = b""
    qos: int = 0
    retain: bool = False
    dup: bool = False
    properties: dict = dataclasses.field(default_factory=dict)


def read_varint(take):
    number = 0
    for shift in range(0, 28, 7):
        byte = take(1)[0]
        number |= (byte & 127) << shift
        if byte < 128:
            assert byte or not shift, "a variable byte integer is longer than it need be"
            return number
    raise AssertionError("a variable byte integer has over four bytes")


class Fields:
    def __init__(self, data):
        self.rest = data

    def take(self, count):
        assert count <= len(self.rest), "a field runs past the end of its packet"
        taken, self.rest = self.rest[:count], self.rest[count:]
        return taken

    def read(self, form):
        if form is varint:
            return read_varint(self.take)
        if form is binary:
            return self.take(self.read(u16))
        if form is text:
            value = self.read(binary).decode()
            assert "\0" not in value
            return value
        if form is pair:
            return self.read(text), self.read(text)
        return int.from_bytes(self.take(len(form(0))), "big")

    def read_properties(self, kind):
        block, properties = Fields(self.take(self.read(varint))), {}
        while block.rest:
            name = PROPERTY_NAMES[block.read(varint)]
            _, form, kinds = PROPERTIES[name]
            assert kind in kinds, f"{name} in a packet of type {kind}"
            if name in ("user_property", "subscription_id"):
                properties.setdefault(name, []).append(block.read(form))
            else:
                assert name not in properties, f"{name} twice"
                properties[name] = block.read(form)
        return properties


def parse(version, first_byte, body):
    kind, flags, fields = first_byte >> 4, first_byte & 15, Fields(body)
    result = Packet(kind, 1 + len(varint(len(body))) + len(body))
    assert kind in ANSWERS | {PUBLISH, PINGRESP} and (version, kind) != (3, DISCONNECT), f"a packet of type {kind}"
    if kind == PUBLISH:
        result.dup, result.qos, result.retain = bool(flags & 8), flags >> 1 & 3, bool(flags & 1)
        result.topic = fields.read(text)
        assert result.qos < 3 and (result.qos or not result.dup), result
        assert result.topic and not set(result.topic) & set("+#"), result
    else:
        assert flags == (2 if kind == PUBREL else 0), f"flags {flags} in a packet of type {kind}"
    if result.qos or kind in ANSWERS - {CONNACK, DISCONNECT}:
        result.packet_id = fields.read(u16)
        assert result.packet_id, result
    if kind == CONNACK:
        acknowledge_flags, result.reason = fields.take(2)
        assert acknowledge_flags <= (0 if result.reason else 1), result
        result.session_present = bool(acknowledge_flags)
    has_short_forms = kind in (PUBACK, PUBREC, PUBREL, PUBCOMP, DISCONNECT)
    if version == 5 and has_short_forms and fields.rest:
        result.reason = fields.read(u8)
    if version == 5 and kind != PINGRESP and (fields.rest or not has_short_forms):
        result.properties = fields.read_properties(kind)
    if kind == PUBLISH:
        result.payload = fields.rest
    elif kind == SUBACK or (version, kind) == (5, UNSUBACK):
        result.reasons = list(fields.rest)
    else:
        assert not fields.rest, f"{fields.rest!r} after {result}"
    assert set(result.reasons or [result.reason]) <= set(REASONS[version].get(kind, b"\0")), result
    return result


class Stream:
    """TCP, or TLS if it is given an ssl.SSLContext. Reading past the end raises EOFError."""

    def __init__(self, port, tls=None):
        self.socket = socket.create_connection(("127.0.0.1", port), PATIENCE_SECONDS)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_hostname="localhost")
        self._file = self.socket.makefile("rb")

    def write(self, data):
        self.socket.sendall(data)

    def read(self, count):
        try:
            data = self._file.read(count)
        except ConnectionResetError:
            raise EOFError("the broker reset the connection") from None
        if len(data) < count:
            raise EOFError("the broker closed the connection")
        return data

    def read_to_end(self):
        data = b""
        with contextlib.suppress(EOFError):
            while True:
                data += self.read(1)
        return data

    def close(self):
        self._file.close()
        self.socket.close()


class WebSocket:
    """Used like a Stream. `status` and `headers`, with names in lower case, are the answer to the handshake."""
    CONTINUATION, TEXT, BINARY, CLOSE, PING, PONG = 0, 1, 2, 8, 9, 10

    def __init__(self, port, tls=None, path="/mqtt", protocols="mqtt", **headers):
        self.stream, self.pongs, self._unread = Stream(port, tls), [], b""
        key = base64.b64encode(os.urandom(16)).decode()
        headers = {"Host": f"127.0.0.1:{port}", "Upgrade": "websocket", "Connection": "Upgrade",
                   "Sec-WebSocket-Version": 13, "Sec-WebSocket-Key": key, "Sec-WebSocket-Protocol": protocols} | headers
        lines = [f"{name}: {value}" for name, value in headers.items() if value is not None]
        self.stream.write("\r\n".join([f"GET {path} HTTP/1.1", *lines, "", ""]).encode())
        head = b""
        while not head.endswith(b"\r\n\r\n"):
            head += self.stream.read(1)
        status_line, *lines = head.decode().strip().split("\r\n")
        self.status = int(status_line.split()[1])
        self.headers = {name.lower(): value.strip() for name, value in (line.split(":", 1) for line in lines)}
        digest = hashlib.sha1(f"{key}258EAFA5-E914-47DA-95CA-C5AB0DC85B11".encode()).digest()
        assert self.status != 101 or self.headers["sec-websocket-accept"] == base64.b64encode(digest).decode()

    def write(self, data, opcode=BINARY, final=True):
        if len(data) < 126:
            length = u8(128 | len(data))
        elif len(data) < 65536:
            length = u8(128 | 126) + u16(len(data))
        else:
            length = u8(128 | 127) + struct.pack(">Q", len(data))
        mask = os.urandom(4)
        self.stream.write(u8(final << 7 | opcode) + length + mask + bytes(b ^ mask[i % 4] for i, b in enumerate(data)))

    def read(self, count):
        while len(self._unread) < count:
            first_byte, length = self.stream.read(2)
            assert not first_byte & 0x70 and length < 128, "a frame is masked or has a reserved bit"
            if length >= 126:
                length = int.from_bytes(self.stream.read(2 if length == 126 else 8), "big")
            opcode, data = first_byte & 15, self.stream.read(length)
            if opcode == self.CLOSE:
                raise EOFError("the broker closed the WebSocket")
            if opcode == self.PING:
                self.write(data, self.PONG)
            elif opcode == self.PONG:
                self.pongs.append(data)
            else:
                assert opcode in (self.BINARY, self.CONTINUATION), f"a frame with opcode {opcode}"
                self._unread += data
        data, self._unread = self._unread[:count], self._unread[count:]
        return data

    def close(self):
        self.stream.close()


class Client:
    """Client(Stream(broker.mqtt_port), 5).connect("id"). It acknowledges nothing unless it is told to.

    Packets that arrive while it waits for another kind are kept, in order, in `unread`.
    """

    def __init__(self, stream, version):
        self.stream, self.version, self.unread, self._last_packet_id = stream, version, [], 0

    def send(self, *packets):
        self.stream.write(b"".join(packets))

    def _read_packet(self):
        first_byte = self.stream.read(1)[0]
        return parse(self.version, first_byte, self.stream.read(read_varint(self.stream.read)))

    def receive(self):
        return self.unread.pop(0) if self.unread else self._read_packet()

    def expect(self, kind, packet_id=None):
        """The next packet of this kind."""
        while not (found := [index for index, one in enumerate(self.unread) if one.kind == kind]):
            self.unread.append(self._read_packet())
            assert kind == DISCONNECT or self.unread[-1].kind != DISCONNECT, self.unread
        received = self.unread.pop(found[0])
        assert packet_id in (None, received.packet_id), received
        return received

    def next_packet_id(self):
        self._last_packet_id = self._last_packet_id % 65535 + 1
        return self._last_packet_id

    def connect(self, client_id, **fields):
        """Requires success, leaves the answer in `connack`, and returns the client."""
        self.client_id = client_id
        self.send(connect(self.version, client_id, **fields))
        self.connack = self.receive()
        assert (self.connack.kind, self.connack.reason) == (CONNACK, 0), self.connack
        return self

    def publish(self, topic, payload=b"", qos=0, **fields):
        """Goes through the whole exchange, and returns the PUBACK or PUBREC."""
        packet_id = self.next_packet_id()
        self.send(publish(self.version, topic, payload, qos, packet_id=packet_id, **fields))
        answer = self.expect(PUBACK if qos == 1 else PUBREC, packet_id) if qos else None
        if qos == 2 and answer.reason < 0x80:
            self.send(ack(PUBREL, packet_id))
            assert self.expect(PUBCOMP, packet_id).reason == 0
        return answer

    def subscribe(self, topic_filter, its_options=0, **properties):
        """Returns the QoS granted or the reason for refusal. A QoS alone is a valid `its_options`."""
        packet_id = self.next_packet_id()
        self.send(subscribe(self.version, [(topic_filter, its_options)], packet_id, **properties))
        (reason,) = self.expect(SUBACK, packet_id).reasons
        return reason

    def unsubscribe(self, *filters):
        packet_id = self.next_packet_id()
        self.send(unsubscribe(self.version, filters, packet_id))
        return self.expect(UNSUBACK, packet_id).reasons

    def acknowledge(self, message):
        if message.qos:
            self.send(ack(PUBACK if message.qos == 1 else PUBREC, message.packet_id))
        if message.qos == 2:
            self.expect(PUBREL, message.packet_id)
            self.send(ack(PUBCOMP, message.packet_id))

    def message(self):
        """The next PUBLISH, acknowledged."""
        message = self.expect(PUBLISH)
        self.acknowledge(message)
        return message

    def ping(self):
        self.send(packet(PINGREQ))
        self.expect(PINGRESP)

    def until_closed(self):
        """Waits for the broker to close the connection, and returns the packets that were not yet read."""
        try:
            while True:
                self.unread.append(self._read_packet())
        except EOFError:
            self.close()
        packets, self.unread = self.unread, []
        assert DISCONNECT not in [one.kind for one in packets[:-1]], packets
        return packets

    def disconnect(self, reason=None, **properties):
        self.send(disconnect(reason, **properties))
        return self.until_closed()

    def close(self):
        """Drops the connection without a DISCONNECT."""
        self.stream.close()
