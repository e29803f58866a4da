"""mosquitto_pub and mosquitto_sub, paho-mqtt and MQTT.js work unchanged, over each transport that they have."""
import contextlib
import queue
import re
import subprocess

import paho.mqtt.client as paho
import pytest
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from broker_process import ROOT
from event_stream import values
from mqtt_devices import WITH_MQTT
from test_tls import SERVER, add_certificate_user, among_certificates, certificates, client_context  # noqa: F401
from waiting import PATIENCE_SECONDS

GUEST = ["-u", "guest", "-P", "guest"]

pytestmark = pytest.mark.filterwarnings("ignore:Callback API version 1 is deprecated")
each_scheme = pytest.mark.parametrize("scheme", ["mqtt", "mqtts", "ws", "wss"])
each_paho_version = pytest.mark.parametrize("version", [paho.MQTTv311, paho.MQTTv5], ids=["3.1.1", "5"])


@pytest.fixture
def broker(start_broker):
    return start_broker(*WITH_MQTT, *SERVER, "--mqtts-port", 0, "--https-port", 0, "--tls-ca", "ca.pem")


def port_of(broker, scheme):
    return {"mqtt": broker.mqtt_port, "mqtts": broker.mqtts_port, "ws": broker.http_port,
            "wss": broker.https_port}[scheme]


def mosquitto(program, broker, scheme, *arguments):
    tls = ["--cafile", "ca.pem"] if scheme == "mqtts" else []
    return [f"mosquitto_{program}", "-h", "127.0.0.1", "-p", *map(str, [port_of(broker, scheme), *tls, *arguments])]


def output(command, **options):
    return subprocess.check_output(command, text=True, timeout=PATIENCE_SECONDS, **options)


@pytest.mark.parametrize("scheme", ["mqtt", "mqtts"])
@pytest.mark.parametrize("version", ["mqttv31", "mqttv311", "mqttv5"])
def test_mosquitto_gets_the_retained_message_and_then_each_qos(broker, scheme, version):
    def command(program, *arguments):
        return mosquitto(program, broker, scheme, *GUEST, "-V", version, *arguments)

    output(command("pub", "-q", 1, "-r", "-t", "prices/EUR", "-m", "1.08"))
    listen = command("sub", "-q", 2, "-t", "prices/#", "-F", "%t %p %q %r", "-C", 4, "-W", PATIENCE_SECONDS)
    with subprocess.Popen(listen, stdout=subprocess.PIPE, text=True) as listener:
        assert listener.stdout.readline() == "prices/EUR 1.08 1 1\n"
        for qos in 0, 1, 2:
            output(command("pub", "-q", qos, "-t", "prices/GBP", "-m", "1.27"))
            assert listener.stdout.readline() == f"prices/GBP 1.27 {qos} 0\n"
    assert listener.returncode == 0


@pytest.mark.parametrize("version", ["mqttv311", "mqttv5"])
def test_mosquitto_collects_what_came_while_it_was_away(broker, version):
    listen = mosquitto("sub", broker, "mqtt", *GUEST, "-V", version, "-c", "-i", "sleeper", "-q", 1, "-t", "orders")
    output([*listen, "-E"])
    orders = "".join(f"{number}\n" for number in range(100))
    output(mosquitto("pub", broker, "mqtt", *GUEST, "-V", version, "-q", 2, "-t", "orders", "-l"), input=orders)
    assert output([*listen, "-C", "100"]) == orders


def test_mosquitto_signs_in_by_certificate(broker):
    api = add_certificate_user(broker, "client")
    publish = mosquitto("pub", broker, "mqtts", "-q", 1, "-r", "-t", "door", "-m", "open")
    refused = subprocess.run(publish, capture_output=True, text=True)
    assert refused.returncode != 0 and "Connection Refused" in refused.stderr
    output([*publish, "--cert", "client.pem", "--key", "client.key"])
    assert values(api, "amq.mqtt") == {"door": "open"}


def test_the_example_in_the_docs(broker, api):
    example = re.search(r"^```sh\n(.*?)^```", (ROOT / "docs/mqtt.md").read_text(), re.DOTALL | re.MULTILINE)[1]
    _, publish, listen, read = example.splitlines()
    listen, printed = listen.split(" # ")
    address = f"-h 127.0.0.1 -p {broker.mqtt_port}"
    assert output(f"{publish} {address} && {listen} {address} -C 1", shell=True) == printed + "\n"
    assert api.call("GET", read.partition(":15672")[2])["payload"] == printed.split()[1]


class Paho:
    """Turns the callbacks into queues. Their first version is the one that both 1.6 and 2.x have."""

    def __init__(self, broker, scheme, version, client_id, identity=None, password="guest", persistent=False):
        options, session = {}, {}
        if hasattr(paho, "CallbackAPIVersion"):
            options["callback_api_version"] = paho.CallbackAPIVersion.VERSION1
        if version == paho.MQTTv5:
            session = {"clean_start": not persistent, "properties": Properties(PacketTypes.CONNECT)}
            session["properties"].SessionExpiryInterval = 60 if persistent else 0
        else:
            options["clean_session"] = not persistent
        self.client = paho.Client(client_id=client_id, protocol=version, reconnect_on_failure=False,
                                  transport="websockets" if scheme.startswith("ws") else "tcp", **options)
        self.answers, self.messages = queue.Queue(), queue.Queue()
        self.client.on_connect = lambda client, _, flags, code, *rest: self.answers.put((flags, code))
        self.client.on_subscribe = lambda client, _, packet_id, granted, *rest: self.answers.put(granted)
        self.client.on_message = lambda client, _, message: self.messages.put(message)
        if scheme in ("mqtts", "wss"):
            self.client.tls_set_context(client_context(identity))
        if not identity:
            self.client.username_pw_set("guest", password)
        self.client.connect("127.0.0.1", port_of(broker, scheme), **session)
        self.client.loop_start()
        flags, self.code = self.answers.get(timeout=PATIENCE_SECONDS)
        self.session_present = bool(flags["session present"])

    def subscribe(self, topic_filter, qos):
        self.client.subscribe(topic_filter, qos)
        assert list(self.answers.get(timeout=PATIENCE_SECONDS)) == [qos]

    def publish(self, *arguments, **options):
        self.client.publish(*arguments, **options).wait_for_publish()

    def message(self):
        return self.messages.get(timeout=PATIENCE_SECONDS)

    def brief(self):
        message = self.message()
        return message.topic, message.payload, message.qos, bool(message.retain)

    def close(self):
        self.client.disconnect()
        self.client.loop_stop()


@pytest.fixture
def connect(broker):
    with contextlib.ExitStack() as clients:
        def start(*arguments, **options):
            return clients.enter_context(contextlib.closing(Paho(broker, *arguments, **options)))

        yield start


@each_scheme
@each_paho_version
def test_paho_gets_retained_live_and_missed_messages(connect, scheme, version):
    writer, reader = connect(scheme, version, "writer"), connect(scheme, version, "reader", persistent=True)
    writer.publish("prices/EUR", "1.08", 1, retain=True)
    reader.subscribe("prices/+", 2)
    assert reader.brief() == ("prices/EUR", b"1.08", 1, True)
    for qos in 0, 1, 2:
        payload = bytes(range(256)) * 300 * qos
        writer.publish("prices/GBP", payload, qos)
        assert reader.brief() == ("prices/GBP", payload, qos, False)

    # The answer shows that the broker has read every acknowledgement before it.
    reader.subscribe("orders", 1)
    reader.close()
    writer.publish("orders", "tea", 1)
    reader = connect(scheme, version, "reader", persistent=True)
    assert reader.session_present
    assert reader.brief() == ("orders", b"tea", 1, False)


@pytest.mark.parametrize("scheme", ["mqtts", "wss"])
@each_paho_version
def test_paho_signs_in_by_certificate(broker, connect, scheme, version):
    api = add_certificate_user(broker, "zoë")
    assert connect(scheme, version, "known", identity="accented").code == 0
    assert api.get("connections", columns="user,ssl") == [{"user": "zoë", "ssl": True}]
    assert connect(scheme, version, "unknown", identity="client").code != 0


@each_paho_version
def test_paho_is_told_of_a_wrong_password(connect, version):
    assert connect("mqtt", version, "device", password="wrong").code == (0x86 if version == paho.MQTTv5 else 4)


def test_paho_asks_and_is_answered(connect):
    asker, helper = connect("ws", paho.MQTTv5, "asker"), connect("mqtt", paho.MQTTv5, "helper")
    asker.subscribe("answers/v1.0", 1)
    helper.subscribe("$share/helpers/asks", 1)
    properties = Properties(PacketTypes.PUBLISH)
    properties.ResponseTopic, properties.CorrelationData = "answers/v1.0", b"\0\xff"
    properties.UserProperty = [("b", "1"), ("a", "2"), ("b", "3")]
    asker.publish("asks", "time?", 1, properties=properties)
    asked = helper.message().properties
    assert asked.UserProperty == properties.UserProperty
    helper.publish(asked.ResponseTopic, "noon", 1, properties=asked)
    answer = asker.message()
    assert (answer.payload, answer.properties.CorrelationData) == (b"noon", b"\0\xff")


def run_mqtt_js(broker, scheme, *arguments):
    url = f"{scheme}://127.0.0.1:{port_of(broker, scheme)}/mqtt"
    return output(["node", ROOT / "tests/clients/node/mqttjs.js", url, *arguments]).splitlines()[-1]


@each_scheme
@pytest.mark.parametrize("level", ["4", "5"], ids=["3.1.1", "5"])
def test_mqtt_js(broker, scheme, level):
    assert run_mqtt_js(broker, scheme, level) == "passed"


@pytest.mark.parametrize("scheme", ["mqtts", "wss"])
def test_mqtt_js_signs_in_by_certificate(broker, scheme):
    add_certificate_user(broker, "client")
    assert run_mqtt_js(broker, scheme, "5", "client") == "passed"
