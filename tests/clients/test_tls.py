"""AMQPS: protocol versions, client certificates, reloading and start-up errors."""
import os
import random
import shutil
import signal
import socket
import ssl
import subprocess

import amqp
import pika
import pytest

from broker_process import FREE_PORTS, drain, persistent
from frame_client import PROTOCOL_HEADER, FrameClient
from http_api import EVERYTHING, Api
from refusal import refusal

SERVER = ["--amqps-port", 0, "--tls-cert", "server.pem", "--tls-key", "server.key"]

each_version = pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3], ids=["1.2", "1.3"])


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")

    def openssl(arguments):
        subprocess.run(["openssl", *arguments.split()], cwd=folder, check=True, capture_output=True)

    def issue(name, issuer=None, authority="false", subject=None):
        signer = f"-CA {issuer}.pem -CAkey {issuer}.key" if issuer else ""
        openssl(f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -keyout {name}.key -out {name}.pem "
                f"-utf8 -subj {subject or '/CN=' + name} {signer} -addext subjectAltName=IP:127.0.0.1 "
                f"-addext basicConstraints=CA:{authority}")

    issue("ca", authority="true")
    issue("intermediate", "ca", authority="true")
    issue("server", "ca")
    issue("renewed", "intermediate")
    issue("client", "ca")
    issue("stranger")
    issue("forged", subject="/CN=client")
    issue("nameless", "ca", subject="/O=client")
    issue("two-names", "ca", subject="/CN=client/CN=other")
    issue("accented", "ca", subject="/O=shop/CN=zoë")
    # The openssl command cannot be given a zero byte, so one is patched into a certificate that is then signed again.
    issue("zero-byte", "ca", subject="/CN=client?x")
    patched = ssl.PEM_cert_to_DER_cert((folder / "zero-byte.pem").read_text()).replace(b"client?x", b"client\0x")
    (folder / "patched.der").write_bytes(patched)
    openssl("x509 -in patched.der -x509toreq -key zero-byte.key -out patched.csr")
    openssl("req -in patched.csr -CA ca.pem -CAkey ca.key -out zero-byte.pem")
    with open(folder / "renewed.pem", "a") as chain:
        chain.write((folder / "intermediate.pem").read_text())
    openssl("pkey -in server.key -aes256 -passout pass:secret -out encrypted.key")
    openssl("genpkey -algorithm ed25519 -out other-kind.key")
    return folder


@pytest.fixture(autouse=True)
def among_certificates(certificates, tmp_path, monkeypatch):
    shutil.copytree(certificates, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def start(start_broker):
    return lambda *arguments: start_broker(*FREE_PORTS, *SERVER, *arguments)


def client_context(identity=None, version=None):
    context = ssl.create_default_context(cafile="ca.pem")
    if identity:
        context.load_cert_chain(f"{identity}.pem", f"{identity}.key")
    if version:
        context.minimum_version = context.maximum_version = version
        # Or the client would refuse an old version before the broker could.
        context.set_ciphers("DEFAULT:@SECLEVEL=0")
    return context


def tls_stream(broker, **options):
    plain = socket.create_connection(("127.0.0.1", broker.tls_port))
    return client_context(**options).wrap_socket(plain, server_hostname="127.0.0.1")


def tls_channel(broker, credentials=pika.ConnectionParameters.DEFAULT_CREDENTIALS, **options):
    tls = pika.SSLOptions(client_context(**options), "127.0.0.1")
    parameters = pika.ConnectionParameters("127.0.0.1", broker.tls_port, credentials=credentials, ssl_options=tls)
    return pika.BlockingConnection(parameters).channel()


def round_trip(channel, body=b"hello"):
    name = channel.queue_declare("", exclusive=True).method.queue
    channel.basic_publish("", name, body)
    return drain(channel, name) == [body]


def greet(broker, **options):
    """The broker's common name. Under TLS 1.3 a client learns that it was refused only when it reads."""
    with tls_stream(broker, **options) as stream:
        stream.sendall(PROTOCOL_HEADER)
        assert stream.recv(1) == b"\x01"
        return stream.getpeercert()["subject"][0][0][1]


@each_version
def test_bodies_of_any_size_cross_intact(start, version):
    broker = start()
    channel = tls_channel(broker, version=version)
    channel.confirm_delivery()
    channel.queue_declare("files", durable=True)
    bodies = [random.Random(size).randbytes(size) for size in (0, 1, 16384, 6_000_001, 2)]
    for reader in (channel, broker.channel()):
        for body in bodies:
            channel.basic_publish("", "files", body, persistent())
        assert drain(reader, "files") == bodies


@pytest.mark.filterwarnings("ignore:ssl.TLSVersion.TLSv1_1 is deprecated")
def test_tls_1_1_is_refused(start):
    broker = start()
    with pytest.raises(ssl.SSLError, match="ALERT_PROTOCOL_VERSION"):
        greet(broker, version=ssl.TLSVersion.TLSv1_1)
    broker.wait_for_log("TLS failed: unsupported protocol")


@each_version
def test_an_optional_client_certificate_is_checked_if_shown(start, version):
    broker = start("--tls-ca", "ca.pem")
    with pytest.raises((ssl.SSLError, ConnectionError)):
        greet(broker, identity="stranger", version=version)
    broker.wait_for_log("TLS failed: certificate verify failed")
    assert round_trip(tls_channel(broker, version=version))
    assert round_trip(tls_channel(broker, identity="client", version=version))


@each_version
def test_a_client_certificate_can_be_required(start, version):
    broker = start("--tls-ca", "ca.pem", "--tls-require-client-cert")
    for identity, cause in [(None, "peer did not return a certificate"), ("stranger", "certificate verify failed")]:
        with pytest.raises((ssl.SSLError, ConnectionError)):
            greet(broker, identity=identity, version=version)
        broker.wait_for_log(f"TLS failed: {cause}")
    assert round_trip(tls_channel(broker, identity="client", version=version))


def test_the_systems_authorities_are_not_trusted(start_broker, tmp_path):
    (tmp_path / "system").mkdir()
    shutil.copy("stranger.pem", "system")
    subprocess.run(["openssl", "rehash", "system"], check=True)
    system = {"SSL_CERT_DIR": "system", "SSL_CERT_FILE": "stranger.pem"}
    subprocess.run(["openssl", "verify", "stranger.pem"], env=os.environ | system, check=True)
    broker = start_broker(*FREE_PORTS, *SERVER, "--https-port", 0, "--tls-ca", "ca.pem", variables=system)
    with pytest.raises((ssl.SSLError, ConnectionError)):
        greet(broker, identity="stranger")
    broker.wait_for_log("TLS failed: certificate verify failed")
    with pytest.raises((ssl.SSLError, ConnectionError)):
        Api(broker, tls=client_context("stranger")).get("whoami")
    assert Api(broker, tls=client_context("client")).get("whoami")["name"] == "guest"


def add_certificate_user(broker, name):
    api = Api(broker)
    api.put("users", name, password="", tags="")
    api.put("permissions", "/", name, **EVERYTHING)
    return api


@each_version
@pytest.mark.parametrize("identity, name", [("client", "client"), ("accented", "zoë"), ("two-names", "client,other")])
def test_external_logs_in_as_the_common_name(start, version, identity, name):
    broker = start("--tls-ca", "ca.pem")
    api = add_certificate_user(broker, name)
    channel = tls_channel(broker, pika.credentials.ExternalCredentials(), identity=identity, version=version)
    assert round_trip(channel)
    assert api.get("connections", columns="user,auth_mechanism") == [{"user": name, "auth_mechanism": "EXTERNAL"}]
    api.put("permissions", "/", name, **EVERYTHING | {"configure": ""})
    with pytest.raises(pika.exceptions.ChannelClosedByBroker, match="ACCESS_REFUSED"):
        channel.queue_declare("jobs")


@pytest.mark.parametrize("arguments, identity, cause", [
    (["--tls-ca", "ca.pem"], None, "no verified certificate"),
    (["--tls-ca", "ca.pem"], "nameless", "no verified certificate with a common name"),
    (["--tls-ca", "ca.pem"], "two-names", "no user 'client,other'"),
    (["--tls-ca", "ca.pem"], "zero-byte", r"no user 'client\\x00x'"),
    ([], "forged", "no verified certificate"),
    ([], "client", "no verified certificate"),
])
def test_external_needs_a_verified_certificate_that_names_a_user(start, arguments, identity, cause):
    broker = start(*arguments)
    add_certificate_user(broker, "client")
    with tls_stream(broker, identity=identity) as stream:
        client = FrameClient(stream)
        assert client.greeting.mechanisms == b"PLAIN AMQPLAIN"
        assert client.log_in("EXTERNAL", "client").reply_code == 403
    broker.wait_for_log(cause)


def test_a_forged_certificate_does_not_reach_the_login(start):
    broker = start("--tls-ca", "ca.pem")
    add_certificate_user(broker, "client")
    with pytest.raises((ssl.SSLError, ConnectionError)):
        greet(broker, identity="forged")
    broker.wait_for_log("TLS failed: certificate verify failed")


def test_py_amqp_keeps_to_its_password_when_its_certificate_names_no_user(start):
    broker = start("--tls-ca", "ca.pem")
    tls = {"ca_certs": "ca.pem", "certfile": "client.pem", "keyfile": "client.key", "cert_reqs": ssl.CERT_REQUIRED}
    with amqp.Connection(f"127.0.0.1:{broker.tls_port}", ssl=tls):
        assert Api(broker).get("connections", columns="user") == [{"user": "guest"}]


def test_tls_only_leaves_the_plain_port_alone(start):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        broker = start("--tls-only", "--amqp-port", taken.getsockname()[1])
    assert broker.port is None
    assert round_trip(tls_channel(broker))


def test_sighup_renews_the_certificate_for_new_connections(start):
    broker = start()
    old = tls_channel(broker)
    assert greet(broker) == "server"
    shutil.copy("renewed.pem", "server.pem")
    shutil.copy("renewed.key", "server.key")
    broker.process.send_signal(signal.SIGHUP)
    broker.wait_for_log("reloaded the certificate")
    assert greet(broker) == "renewed"
    assert round_trip(old)


@pytest.mark.parametrize("replacement", ["/dev/null", "renewed.pem"], ids=["empty", "without its key"])
def test_a_broken_renewal_keeps_the_old_certificate(start, replacement):
    broker = start()
    shutil.copyfile(replacement, "server.pem")
    broker.process.send_signal(signal.SIGHUP)
    broker.wait_for_log("cannot use server.*; keeping the certificate in use")
    assert greet(broker) == "server"


def test_plain_amqp_on_the_tls_port_harms_nobody(start):
    broker = start()
    bystander = tls_channel(broker)
    with pytest.raises(pika.exceptions.AMQPConnectionError):
        pika.BlockingConnection(pika.ConnectionParameters("127.0.0.1", broker.tls_port))
    broker.wait_for_log("TLS failed")
    assert round_trip(bystander) and round_trip(tls_channel(broker))


@pytest.mark.parametrize("arguments, cause", [
    ([*SERVER, "--tls-cert", "absent.pem"], "cannot use absent.pem as a PEM certificate chain: No such file"),
    ([*SERVER, "--tls-cert", "server.key"], "cannot use server.key as a PEM certificate chain"),
    ([*SERVER, "--tls-key", "absent.key"], "absent.key as the certificate's unencrypted PEM key: No such file"),
    ([*SERVER, "--tls-key", "client.key"], "client.key as the certificate's unencrypted PEM key: key values mismatch"),
    ([*SERVER, "--tls-key", "other-kind.key"], "cannot use other-kind.key as the certificate's key"),
    ([*SERVER, "--tls-key", "encrypted.key"], "cannot use encrypted.key as the certificate's unencrypted PEM key"),
    ([*SERVER, "--tls-ca", "absent.pem"], "cannot use absent.pem as PEM certificates of authorities: No such file"),
    ([*SERVER, "--tls-require-client-cert"], "--tls-require-client-cert needs --tls-ca"),
    (["--tls-cert", "server.pem"], "--tls-cert and --tls-key go together"),
    (["--tls-only"], "need --tls-cert and --tls-key"),
])
def test_a_bad_file_or_option_is_named(program, tmp_path, arguments, cause):
    assert cause in refusal(program, *arguments, cwd=tmp_path)
    assert not (tmp_path / "leveret-data").exists()
