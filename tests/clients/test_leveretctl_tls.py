"""leveretctl over TLS: whom it trusts, its own certificate, and the cause that it gives for each failure."""
import shutil
import ssl
import subprocess

import pytest

from broker_process import FREE_PORTS
from leveretctl_process import Leveretctl
from workers import Endpoint, serving, wait_for_log

TRUST = ["--tls-ca", "ca.pem"]

each_scheme = pytest.mark.parametrize("scheme", ["amqps", "https"])


def identity(name):
    return ["--tls-cert", f"{name}.pem", "--tls-key", f"{name}.key"]


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")

    def openssl(arguments):
        subprocess.run(["openssl", *arguments.split()], cwd=folder, check=True, capture_output=True)

    def issue(name, options=""):
        openssl(f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -keyout {name}.key -out {name}.pem "
                f"-subj /CN={name} {options}")

    issue("ca")
    issue("stranger")
    for name, host in [("server", "IP:127.0.0.1"), ("ann", "DNS:ann"), ("expired", "IP:127.0.0.1")]:
        issue(name, f"-CA ca.pem -CAkey ca.key -addext subjectAltName={host} -addext basicConstraints=CA:false")
    openssl("req -new -key expired.key -subj /CN=expired -addext subjectAltName=IP:127.0.0.1 -out expired.csr")
    openssl("x509 -req -in expired.csr -copy_extensions copy -CA ca.pem -CAkey ca.key -days 0 -out expired.pem")
    openssl("pkey -in ann.key -aes256 -passout pass:secret -out encrypted.key")
    (folder / "system").mkdir()
    shutil.copy(folder / "ca.pem", folder / "system/ca.pem")
    openssl("rehash system")
    shutil.copy(folder / "ca.pem", folder / "system/ca-certificates.crt")
    return folder


@pytest.fixture(autouse=True)
def among_certificates(certificates, monkeypatch):
    monkeypatch.chdir(certificates)


@pytest.fixture
def start(start_broker, tmp_path):
    return lambda name, *arguments: start_broker("--data-dir", tmp_path / "data", *FREE_PORTS, "--amqps-port", 0,
                                                 "--https-port", 0, *identity(name), *arguments)


@pytest.fixture
def reach(program):
    def leveretctl(broker, scheme, login="guest:guest@"):
        port = {"amqps": broker.tls_port, "https": broker.https_port, "amqp": broker.port}[scheme]
        return Leveretctl(program, f"{scheme}://{login}127.0.0.1:{port}")

    return leveretctl


def trusting_ca_as_the_system(ctl):
    """The system's folder is replaced for that process alone, in a mount namespace."""
    if subprocess.run(["unshare", "-rm", "true"]).returncode != 0:
        pytest.skip("this user may not make a mount namespace")
    ctl.launcher = ["unshare", "-rm", "sh", "-c", 'mount --bind system /etc/ssl/certs && exec "$@"', "sh"]
    for name in "SSL_CERT_FILE", "SSL_CERT_DIR":
        ctl.environment.pop(name, None)
    return ctl


def server_context():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("server.pem", "server.key")
    return context


@each_scheme
def test_the_given_authorities_replace_the_systems(start, reach, scheme):
    ctl = trusting_ca_as_the_system(reach(start("server"), scheme))
    assert ctl.json("status")["healthy"]
    assert "not trusted" in ctl.failure("status", "--tls-ca", "stranger.pem")


def test_the_given_authorities_replace_the_systems_for_a_workers_url(broker, reach):
    ctl = trusting_ca_as_the_system(reach(broker, "amqp"))
    ctl.environment["no_proxy"] = "*"
    ctl("declare", "queue", "jobs")
    ctl("publish", "jobs", "job")
    with serving(Endpoint, server_context()) as endpoint:
        work = ["work", "jobs", "--http", endpoint.url]
        with ctl.running(*work, "--http-ca", "stranger.pem") as worker:
            wait_for_log(worker, "to be retried .*: its certificate is not trusted")
        assert endpoint.requests.empty()
        for options in [], ["--tls-ca", "stranger.pem"], ["--http-ca", "ca.pem"]:
            ctl("publish", "jobs", "job")
            with ctl.running(*work, *options):
                assert endpoint.requests.get()[2] == b"job"
    assert "cannot read absent.pem" in ctl.failure(*work, "--http-ca", "absent.pem")


@each_scheme
@pytest.mark.parametrize("server, authority, cause", [
    ("server", "stranger", "its certificate is not trusted (unable to get local issuer certificate)"),
    ("ann", "ca", "its certificate is for another host"),
    ("expired", "ca", "its certificate has expired")])
def test_a_fault_in_the_brokers_certificate_is_named(start, reach, scheme, server, authority, cause):
    assert reach(start(server), scheme).failure("status", "--tls-ca", f"{authority}.pem").endswith(": " + cause)


@each_scheme
def test_a_plain_port_is_named(program, broker, scheme):
    for port in broker.port, broker.http_port:
        assert "does not answer in TLS" in Leveretctl(program, f"{scheme}://127.0.0.1:{port}").failure("status")


@each_scheme
def test_a_file_that_is_of_no_use_is_named(start, reach, scheme):
    ctl = reach(start("server"), scheme)
    for options, cause in [
            (["--tls-ca", "absent.pem"], "cannot read absent.pem: No such file or directory"),
            (["--tls-ca", "ca.key"], "ca.key holds no PEM certificate"),
            (["--tls-cert", "absent.pem", "--tls-key", "ann.key"], "cannot read absent.pem: No such file or directory"),
            (["--tls-cert", "ann.pem", "--tls-key", "absent.key"], "cannot read absent.key: No such file or directory"),
            (["--tls-cert", "ann.key"], "ann.key holds no usable PEM certificate"),
            (["--tls-cert", "ann.pem"], "ann.pem holds no unencrypted PEM key"),
            (["--tls-cert", "ann.pem", "--tls-key", "encrypted.key"], "encrypted.key holds no unencrypted PEM key"),
            (["--tls-cert", "ann.pem", "--tls-key", "ca.key"], "ca.key is not the key of ann.pem")]:
        assert ctl.failure("status", *options).endswith(": " + cause)
    assert "requires --tls-cert" in ctl.failure("status", "--tls-key", "ann.key", status=2)


@each_scheme
def test_a_client_certificate_is_shown_and_its_refusal_named(start, reach, scheme, tmp_path):
    ctl = reach(start("server", *TRUST, "--tls-require-client-cert"), scheme)
    for command in ["status"], ["work", "jobs", "--print"]:
        assert "it requires a client certificate" in ctl.failure(*command, *TRUST)
        assert "does not trust the client certificate" in ctl.failure(*command, *TRUST, *identity("stranger"))
        assert "client certificate has expired" in ctl.failure(*command, *TRUST, *identity("expired"))

    ctl("declare", "queue", "jobs", *TRUST, *identity("ann"))
    both = tmp_path / "both.pem"
    both.write_bytes(subprocess.check_output(["cat", "ann.pem", "ann.key"]))
    ctl("publish", "jobs", "job", *TRUST, "--tls-cert", both)
    assert ctl("consume", "jobs", "-n", 1, *TRUST, *identity("ann")) == "job\n"


@each_scheme
def test_a_missing_client_certificate_is_named_on_tls_1_2(program, scheme):
    context = server_context()
    context.maximum_version, context.verify_mode = ssl.TLSVersion.TLSv1_2, ssl.CERT_REQUIRED
    with serving(Endpoint, context) as server:
        ctl = Leveretctl(program, f"{scheme}://127.0.0.1:{server.server_port}")
        assert "it requires a client certificate" in ctl.failure("status", *TRUST)


def test_a_certificate_is_the_login_when_there_is_no_password(start, reach):
    broker = start("server", *TRUST)
    guest, ann = reach(broker, "amqp"), reach(broker, "amqps", login="")
    guest("declare", "queue", "jobs")
    guest("declare", "user", "ann", "--password", "secret")
    guest("declare", "permission", "ann")
    with ann.running("work", "jobs", "--print", *TRUST, *identity("ann")) as worker:
        wait_for_log(worker, "consuming")
        assert "ann" in [connection["user"] for connection in guest.json("list", "connections")]
    assert "no user has its common name" in ann.failure("publish", "jobs", "job", *TRUST, *identity("server"))


def test_the_api_needs_a_password_beside_a_certificate(start, reach):
    ctl = reach(start("server", *TRUST), "https", login="ann@")
    assert "needs a user and password" in ctl.failure("status", *TRUST, *identity("ann"))


def test_a_broker_that_asks_for_no_certificate_needs_a_password(start, reach):
    ctl = reach(start("server"), "amqps", login="")
    assert "no login by certificate" in ctl.failure("publish", "jobs", "job", *TRUST, *identity("ann"))
