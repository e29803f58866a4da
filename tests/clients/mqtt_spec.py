"""What the test_mqtt_spec files share. docs/mqtt-conformance.md describes them."""
import itertools

import pytest

import mqtt_wire as wire
from broker_process import FREE_PORTS, Broker
from mqtt_wire import CONNACK, DISCONNECT, PUBLISH, Client, Stream, Will

MALFORMED, PROTOCOL_ERROR = 0x81, 0x82
# The specification leaves open which of the two many mistakes are.
INVALID = MALFORMED, PROTOCOL_ERROR
numbers = itertools.count(1)


def covers(v3=None, v5=None):
    """Runs a test under each version that is given, and records the statements that it checks, such as "3.1.2-4"."""
    statements = {version: ids.split() for version, ids in ((3, v3), (5, v5)) if ids is not None}

    def decorate(test):
        test.statements = statements
        return pytest.mark.parametrize("version", statements, ids="v{}".format)(test)

    return decorate


def cases(**named):
    """Runs a test with each value as its `case`."""
    return pytest.mark.parametrize("case", named.values(), ids=named.keys())


def payloads(messages):
    return [message.payload.decode() for message in messages]


class Scenario:
    """One test's clients. Its `topic`, the topics below that, and its client identifiers are its own."""

    def __init__(self, broker, version):
        self.broker, self.version, self.topic = broker, version, f"topic{next(numbers)}"
        self._clients, self._publisher = [], None

    def new_id(self):
        return f"client{next(numbers)}"

    def open(self, stream=None):
        self._clients.append(Client(stream or Stream(self.broker.mqtt_port), self.version))
        return self._clients[-1]

    def connect(self, client_id=None, **fields):
        return self.open().connect(self.new_id() if client_id is None else client_id, **fields)

    def persistent(self, client_id=None, **fields):
        return self.connect(client_id, **{"clean": False, "session_expiry": 600} | fields)

    def resume(self, client, **fields):
        client.close()
        resumed = self.persistent(client.client_id, **fields)
        assert resumed.connack.session_present, resumed.connack
        return resumed

    def subscribe(self, client, topic_filter=None, options=2, **properties):
        granted = client.subscribe(topic_filter or self.topic, options, **properties)
        assert granted == options & 3, granted
        return client

    def subscriber(self, topic_filter=None, options=2, **properties):
        return self.subscribe(self.connect(), topic_filter, options, **properties)

    def publish(self, payload, qos=1, topic=None, **fields):
        """Returns once the broker has routed the message."""
        self._publisher = self._publisher or self.connect()
        if answer := self._publisher.publish(topic or self.topic, payload, qos, **fields):
            assert answer.reason < 0x80, answer
        else:
            self._publisher.ping()

    def received(self, client, acknowledge=True):
        """Every message that is on its way to a client. A marker, which joins the same queue, shows where they end."""
        marker = f"marker{next(numbers)}"
        self.subscribe(client, marker, 1)
        self.publish("", topic=marker)
        messages = []
        while (message := client.expect(PUBLISH)).topic != marker:
            messages.append(message)
            if acknowledge:
                client.acknowledge(message)
        client.acknowledge(message)
        client.ping()
        return messages

    def retained(self, topic_filter=None):
        return self.received(self.subscriber(topic_filter))

    def let_pass(self, seconds):
        """Waits by the broker's own clock, for a will with that delay. Needs version 5."""
        topic = f"timer{next(numbers)}"
        watcher = self.subscriber(topic)
        self.persistent(will=Will(topic, properties={"will_delay": seconds})).close()
        watcher.message()

    def assert_closed(self, client, *reasons):
        """A version 5 client must first be told one of the reasons."""
        last = [(packet.kind, packet.reason) for packet in client.until_closed()]
        assert last in ([[(DISCONNECT, reason)] for reason in reasons] if self.version == 5 else [[]]), last

    def assert_closes(self, data, *reasons):
        client = self.connect()
        client.send(data)
        self.assert_closed(client, *reasons)

    def assert_bad_filter(self, topic_filter):
        """Version 5 may refuse the one filter instead of closing the connection."""
        client = self.connect()
        client.send(wire.subscribe(self.version, [(topic_filter, 0)]))
        if self.version == 3:
            self.assert_closed(client)
        elif (answer := client.receive()).reasons != [0x8F]:
            client.unread.append(answer)
            self.assert_closed(client, *INVALID, 0x8F)

    def refusal(self, data):
        """Opens a connection with `data`. Returns the code in CONNACK, or None if the broker closes without one."""
        client = self.open()
        client.send(data)
        packets = client.until_closed()
        assert [packet.kind for packet in packets] in ([], [CONNACK]), packets
        return packets[0].reason if packets else None

    def assert_bad_connect(self, data, *reasons):
        """Version 3 has no code for a bad packet, and version 5 need not send one."""
        code = self.refusal(data)
        assert code is None or (self.version == 5 and code in (*INVALID, *reasons)), code

    def connect_packet(self, **fields):
        return wire.connect(self.version, self.new_id(), **fields)

    def close(self):
        for client in self._clients:
            client.close()


@pytest.fixture(scope="module")
def shared_broker(request, tmp_path_factory):
    program = request.config.invocation_params.dir / request.config.getoption("--broker")
    broker = Broker(program, ["--data-dir", tmp_path_factory.mktemp("mqtt"), "--mqtt-port", 0, *FREE_PORTS])
    yield broker
    assert broker.stop() == 0, "".join(broker.log)


@pytest.fixture
def mqtt(shared_broker, version):
    scenario = Scenario(shared_broker, version)
    yield scenario
    scenario.close()


# Each test file binds these to the same names, which is how pytest finds them.
FIXTURES = mqtt, shared_broker
