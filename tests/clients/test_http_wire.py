"""HTTP itself: limits, framing, HTTPS, and names that are not polite."""
import re
import socket
import ssl
import subprocess

import pika
import pytest

from broker_process import FREE_PORTS
from http_api import Api, authorization, path
from refusal import refusal

LOGIN = f"Authorization: {authorization('guest', 'guest')}\r\n"
PUT = f"PUT /api/queues/%2F/jobs HTTP/1.1\r\n{LOGIN}"


def converse(broker, text):
    """All that the broker says before it closes the connection."""
    with socket.create_connection(("127.0.0.1", broker.http_port)) as connection:
        connection.sendall(text.encode())
        return connection.makefile("rb").read().decode()


def statuses(answer):
    return [int(status) for status in re.findall(r"HTTP/1\.\d (\d+)", answer)]


def test_a_header_may_be_16_kib(broker):
    api = Api(broker)
    assert api.request("GET", "/api/whoami", headers={"Padding": "x" * 16000}).status == 200
    for target, headers in [("/api/whoami", {"Padding": "x" * 17000}), ("/api/whoami", {"Padding": "x" * 200000}),
                            ("/api/whoami", {f"Padding-{number}": "x" * 200 for number in range(90)}),
                            (path("whoami", padding="x" * 17000), {})]:
        reply = api.request("GET", target, headers=headers)
        assert reply.status == 431 and "16384 bytes" in reply.reason


def test_a_body_may_be_1_mib(broker):
    api, target = Api(broker), path("queues", "/", "jobs")
    too_long = b"{}".ljust((1 << 20) + 1)
    for body in too_long, iter([too_long[:1000], too_long[1000:]]):
        reply = api.request("PUT", target, body)
        assert reply.status == 413 and "1048576 bytes" in reply.reason
    assert api.request("PUT", target, too_long[:-1]).status == 201
    assert api.request("PUT", target, iter([b"{", b"}"])).status == 204
    assert "deeper than the limit of 32" in api.request("PUT", target, b'{"a":' + b"[" * 100000).reason


def test_a_publish_or_an_import_may_be_64_mib(start_broker, tmp_path):
    broker = start_broker("--data-dir", tmp_path, *FREE_PORTS, "--max-message-size", "2MiB")
    api, publish = Api(broker), path("exchanges", "/", "amq.topic", "publish")
    assert api.request("POST", "/api/definitions", b"{}".ljust(2 << 20)).status == 204
    assert api.request("POST", publish, {"routing_key": "", "payload": "x" * (2 << 20)}).status == 200
    assert "max size" in api.request("POST", publish, {"routing_key": "", "payload": "x" * ((2 << 20) + 1)}).reason
    for target in publish, "/api/definitions":
        answer = converse(broker, f"POST {target} HTTP/1.1\r\n{LOGIN}Content-Length: {(64 << 20) + 1}\r\n\r\n")
        assert statuses(answer) == [413] and "67108864 bytes" in answer


def test_no_body_is_awaited_without_a_login(broker):
    for line, status in ("POST /api/definitions", 401), ("GET /metrics", 413):
        answer = converse(broker, f"{line} HTTP/1.1\r\nContent-Length: 100\r\nExpect: 100-continue\r\n\r\n")
        assert statuses(answer) == [status]


def test_what_is_not_http_is_refused(broker):
    for text in ["AMQP\0\0\x09\x01\r\n\r\n", "GET / HTTP/9.9\r\n\r\n", f"{PUT}Content-Length: -1\r\n\r\n",
                 f"{PUT}Content-Length: 2\r\nContent-Length: 3\r\n\r\n{{}} ",
                 f"{PUT}Content-Length: 2\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
                 f"{PUT}Transfer-Encoding: chunked\r\n\r\nzz\r\n"]:
        assert statuses(converse(broker, text)) == [400], text
    assert Api(broker).get("queues") == []


def test_requests_sent_together_are_answered_in_order(broker):
    answer = converse(broker, f"{PUT}Content-Length: 2\r\n\r\n{{}}HEAD /api/queues HTTP/1.1\r\n{LOGIN}\r\n"
                              f"GET /absent HTTP/1.1\r\n\r\nGET /api/queues?columns=name HTTP/1.0\r\n{LOGIN}\r\n")
    assert statuses(answer) == [201, 200, 404, 200]
    assert answer.count("jobs") == 1 and answer.endswith('[{"name":"jobs"}]')


def test_a_client_that_stalls_holds_up_neither_others_nor_a_stop(broker):
    with socket.create_connection(("127.0.0.1", broker.http_port)) as stalled:
        stalled.sendall(f"{PUT}Content-Length: 2\r\n\r\n{{".encode())
        assert Api(broker).get("queues") == []
        assert broker.stop() == 0


@pytest.mark.parametrize("name", ['"},{"name":"forged', "<script>alert(1)</script>", "back\\slash\t\0\x1b\x7f",
                                  "../%2F?a=b#c+d", "\u2028\U0001f407"], ids=ascii)
def test_a_name_stays_text(broker, name):
    api = Api(broker)
    api.put("vhosts", name)
    api.put("queues", name, name, arguments={name: name})
    api.publish("", name, name, name, headers={name: name})
    reply = api.request("GET", "/api/queues")
    assert (reply.headers["Content-Type"], reply.headers["X-Content-Type-Options"]) == ("application/json", "nosniff")
    assert [(queue["vhost"], queue["name"], queue["arguments"][name]) for queue in reply.json] == [(name, name, name)]
    (message,) = api.get("queues", name, name, "peek")
    assert (message["routing_key"], message["payload"], message["properties"]["headers"]) == (name, name, {name: name})
    assert [queue["name"] for queue in api.get("definitions")["queues"]] == [name]


def test_bytes_that_are_not_utf8_are_replaced_in_json(broker):
    api = Api(broker)
    api.put("queues", "/", b"bad\xff")
    api.post("bindings", "/", "e", "amq.fanout", "q", b"bad\xff")
    properties = pika.BasicProperties(headers={b"k\xff": b"v\xff"}, type=b"\xff")
    broker.channel().basic_publish("amq.fanout", "", "", properties)
    assert api.get("queues", columns="name") == [{"name": "bad\ufffd"}]
    assert api.get("queues", "/", b"bad\xff", "peek")[0]["properties"] == {
        "headers": {"k\ufffd": "v\ufffd"}, "type": "\ufffd"}


def test_a_name_cannot_add_a_response_header(broker):
    api, name = Api(broker), "a\r\nForged: yes"
    api.put("queues", "/", name)
    reply = api.request("POST", path("bindings", "/", "e", "amq.topic", "q", name), {"routing_key": name})
    assert (reply.status, reply.headers["Forged"]) == (201, None)


@pytest.fixture
def start_https(start_broker, tmp_path):
    """Gives the broker, and a context that trusts it."""
    subprocess.run("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -keyout key.pem -out cert.pem "
                   "-days 30 -subj /CN=server -addext subjectAltName=IP:127.0.0.1".split(),
                   cwd=tmp_path, check=True, capture_output=True)
    options = [*FREE_PORTS, *"--amqps-port 0 --https-port 0 --tls-cert cert.pem --tls-key key.pem".split()]
    return lambda *more: (start_broker(*options, *more, cwd=tmp_path),
                          ssl.create_default_context(cafile=tmp_path / "cert.pem"))


def test_https_serves_the_api_with_the_amqps_certificate(start_https):
    broker, tls = start_https()
    api, payload = Api(broker, tls=tls), "x" * 300000
    api.put("queues", "/", "jobs")
    for client in api, Api(broker):
        assert client.publish("", "jobs", payload)
    assert [message["payload"] for message in api.get("queues", "/", "jobs", "peek")] == [payload] * 2
    assert Api(broker, None, tls=tls).request("GET", "/api/overview").status == 401
    assert {listener["protocol"]: listener["port"] for listener in api.get("overview")["listeners"]} == {
        "amqp": broker.port, "amqp/ssl": broker.tls_port, "http": broker.http_port, "https": broker.https_port}
    assert [api.request("GET", f"/api/health/checks/certificate-expiration/{weeks}/weeks").status
            for weeks in (4, 5)] == [200, 503]


def connect_strictly(broker, tls):
    """Returns a stream that raises an error if it ends without close_notify."""
    tls.options &= ~ssl.OP_IGNORE_UNEXPECTED_EOF
    plain = socket.create_connection(("127.0.0.1", broker.https_port))
    return tls.wrap_socket(plain, server_hostname="127.0.0.1", suppress_ragged_eofs=False)


@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3], ids=["1.2", "1.3"])
def test_https_closes_with_close_notify(start_https, version):
    broker, tls = start_https()
    tls.maximum_version = version
    for request, status in [(f"GET /api/whoami HTTP/1.1\r\n{LOGIN}Connection: close\r\n\r\n", 200),
                            (f"GET /api/exchanges HTTP/1.0\r\n{LOGIN}\r\n", 200), ("nonsense\r\n\r\n", 400),
                            (f"{PUT}Content-Length: 2000000\r\n\r\n{' ' * 100000}", 413)]:
        with connect_strictly(broker, tls) as stream:
            stream.sendall(request.encode())
            assert statuses(stream.makefile("rb").read().decode()) == [status]
    with connect_strictly(broker, tls) as stream:
        # The client closes first, and this waits for the broker's answer.
        assert stream.unwrap().recv(1) == b""


def test_tls_only_leaves_just_the_health_check_on_http(start_https):
    broker, tls = start_https("--tls-only")
    for target, plain in ("/health", 200), ("/", 403), ("/metrics", 403), ("/api/overview", 403):
        assert [api.request("GET", target).status for api in (Api(broker), Api(broker, tls=tls))] == [plain, 200]


def test_https_can_require_a_client_certificate(start_https, tmp_path):
    broker, tls = start_https("--tls-ca", "cert.pem", "--tls-require-client-cert")
    with pytest.raises((ssl.SSLError, ConnectionError)):
        Api(broker, tls=tls).get("whoami")
    tls.load_cert_chain(tmp_path / "cert.pem", tmp_path / "key.pem")
    assert Api(broker, tls=tls).get("whoami")["name"] == "guest"


def test_https_needs_a_certificate(program, tmp_path):
    assert "--tls-cert" in refusal(program, "--https-port", 0, cwd=tmp_path)
