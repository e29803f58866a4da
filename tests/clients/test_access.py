"""The first user, logins, permissions, and keeping secrets out of the log."""
import base64
import hashlib
import json
import re
import socket

import pika
import pytest
from pika import spec

from broker_process import FREE_PORTS, ROOT, drain
from definitions_file import PASSWORDS, export, log_in, write
from frame_client import FrameClient
from http_api import EVERYTHING, Api
from refusal import refusal

SECRET = PASSWORDS["admin"]
HASH = export()["users"][0]["password_hash"]


@pytest.fixture
def start(start_broker, tmp_path):
    write(tmp_path, export())
    return lambda *arguments: start_broker(*arguments, *FREE_PORTS, cwd=tmp_path)


def assert_refused(broker, name, password):
    with pytest.raises(pika.exceptions.ProbableAuthenticationError, match="ACCESS_REFUSED"):
        log_in(broker, name, password, "/")


def assert_keeps_secrets(log):
    for secret in [*PASSWORDS.values(), *(user["password_hash"] for user in export()["users"])]:
        assert secret[:10] not in log and secret[-10:] not in log


def test_the_default_user_is_made_on_the_first_start_only(start):
    broker = start("--default-user", "ada", "--default-password", "first")
    log_in(broker, "ada", "first", "/").queue_declare("jobs", durable=True)
    assert_refused(broker, "guest", "guest")
    assert broker.stop() == 0

    for name in ("ada", "bob"):
        broker = start("--default-user", name, "--default-password", "second")
        assert "--default-password change nothing" in broker.log[0]
        assert_refused(broker, name, "second")
        assert drain(log_in(broker, "ada", "first", "/"), "jobs") == []
        assert broker.stop() == 0


def test_imported_users_replace_guest_and_keep_to_their_permissions(start):
    broker = start("--definitions", "definitions.json")
    assert_refused(broker, "guest", "guest")
    with pytest.raises(pika.exceptions.ProbableAccessDeniedError, match="access to vhost '/' refused"):
        log_in(broker, "worker", host="/")

    log_in(broker, "admin").queue_declare("private")
    assert drain(log_in(broker, "worker"), "jobs") == []
    for right, action in [("configure", lambda channel: channel.queue_delete("jobs")),
                          ("write", lambda channel: channel.basic_publish("orders", "order.new", b"")),
                          ("read", lambda channel: channel.basic_get("private"))]:
        with pytest.raises(pika.exceptions.ChannelClosedByBroker, match=f"ACCESS_REFUSED - {right} access"):
            action(log_in(broker, "worker"))


def try_login(broker, mechanism, response=""):
    """Returns the mechanisms that were offered, and 200 or the code of the refusal."""
    with socket.create_connection(("127.0.0.1", broker.port)) as stream:
        client = FrameClient(stream)
        reply = client.log_in(mechanism, response)
        return client.greeting.mechanisms, 200 if isinstance(reply, spec.Connection.OpenOk) else reply.reply_code


def hash_of_nothing(algorithm):
    return {"password_hash": base64.b64encode(b"salt" + hashlib.new(algorithm, b"salt").digest()).decode(),
            "hashing_algorithm": f"rabbit_password_hashing_{algorithm}"}


@pytest.mark.parametrize("secret", [{"password": ""}, hash_of_nothing("sha256"), hash_of_nothing("sha512"), {}],
                         ids=["empty", "sha256", "sha512", "none"])
def test_an_empty_password_never_logs_in(broker, secret):
    Api(broker).put("users", "device", tags="administrator", **secret)
    Api(broker).put("permissions", "/", "device", **EVERYTHING)
    assert Api(broker, "device", "").request("GET", "/api/whoami").status == 401
    for mechanism, response in [("PLAIN", "\0device\0"), ("AMQPLAIN", "\5LOGINS\0\0\0\6device"),
                                ("AMQPLAIN", "\5LOGINS\0\0\0\6device\10PASSWORDS\0\0\0\0")]:
        assert try_login(broker, mechanism, response)[1] == 403
        broker.wait_for_log("empty password for user 'device'")


def test_no_login_without_a_password_works_by_default(broker):
    assert try_login(broker, "ANONYMOUS") == (b"PLAIN AMQPLAIN", 503)
    assert try_login(broker, "EXTERNAL", "guest") == (b"PLAIN AMQPLAIN", 403)


def test_anonymous_logs_in_as_the_named_user_while_there_is_one(start):
    broker = start("--anonymous-user", "visitor")
    api = Api(broker)
    assert try_login(broker, "ANONYMOUS") == (b"PLAIN AMQPLAIN ANONYMOUS", 403)
    broker.wait_for_log("no user 'visitor'")
    api.put("users", "visitor", tags="management")
    assert try_login(broker, "ANONYMOUS")[1] == 530
    api.put("permissions", "/", "visitor", **EVERYTHING)
    assert Api(broker, None).request("GET", "/api/whoami").status == 401
    with socket.create_connection(("127.0.0.1", broker.port)) as stream:
        client = FrameClient(stream)
        client.log_in("ANONYMOUS", "guest")
        assert api.get("connections", columns="user,auth_mechanism") == [
            {"user": "visitor", "auth_mechanism": "ANONYMOUS"}]
        api.delete("users", "visitor")
        assert client.receive().reply_code == 320


@pytest.mark.parametrize("method, body", [("PUT", {"password": "forgotten", "tags": ""}), ("DELETE", None)])
def test_the_documented_way_back_in_for_a_locked_out_operator(start, tmp_path, method, body):
    broker = start("--default-user", "admin", "--default-password", "first")
    log_in(broker, "admin", "first", "/").queue_declare("jobs", durable=True)
    Api(broker, "admin", "first").call(method, "/api/users/admin", body)
    assert broker.stop() == 0

    (rescue,) = re.findall(r"^```json\n(.*?)^```", (ROOT / "docs/access.md").read_text(), re.DOTALL | re.MULTILINE)
    (tmp_path / "rescue.json").write_text(rescue)
    for arguments in ["--definitions", "rescue.json"], []:
        broker = start(*arguments)
        api = Api(broker, "admin", json.loads(rescue)["users"][0]["password"])
        assert api.get("users", columns="name,tags") == [{"name": "admin", "tags": ["administrator"]}]
        assert api.get("queues", columns="name") == [{"name": "jobs"}]
        assert broker.stop() == 0


def test_failed_logins_log_no_secret(start):
    broker = start("--definitions", "definitions.json", "--default-user", "ada", "--default-password", SECRET)
    for name, password, cause in [("worker", SECRET, "wrong password for user 'worker'"),
                                  ("admin", HASH, "wrong password for user 'admin'"),
                                  (SECRET, "admin", "no such user")]:
        assert_refused(broker, name, password)
        broker.wait_for_log(cause)
    assert broker.stop() == 0
    assert_keeps_secrets("".join(broker.log))


@pytest.mark.parametrize("user", [
    json.dumps({"name": "admin", "password_hash": HASH + "!"}),
    json.dumps({"name": "admin", "password_hash": SECRET}),
    json.dumps({"name": "admin", "password_hash": HASH, "hashing_algorithm": HASH}),
    json.dumps({"name": "admin", "password": [SECRET]}),
    json.dumps(f"admin:{SECRET}"),
    f'{{"name": "admin", "password": {SECRET}}}',
], ids=["bad hash", "password as hash", "hash as algorithm", "wrong type", "no object", "no quotes"])
def test_an_invalid_user_logs_no_secret(program, tmp_path, user):
    (tmp_path / "definitions.json").write_text(f'{{"users": [{user}]}}')
    line = refusal(program, "--definitions", "definitions.json", cwd=tmp_path)
    assert "users[0]" in line or "line 1, column" in line
    assert_keeps_secrets(line)


@pytest.mark.parametrize("arguments, cause", [
    (["--default-pasword", SECRET], "unknown option --default-pasword"),
    ([f"--default-pasword={SECRET}"], "unknown option --default-pasword"),
    (["--default-password", "two", SECRET], "belongs to no option"),
    ([f"-p{SECRET}"], "belongs to no option"),
    ([f"--default-password {SECRET}"], "needs '=' before its value"),
    ([f"--default-password{SECRET}"], "needs '=' before its value"),
    (["--bind", f"--default-password={SECRET}"], "--bind: needs a value"),
    (["--default-password", ""], "--default-password: needs a value"),
    (["--default-password="], "--default-password: needs a value"),
    (["--default-password=", "--allow-remote-guest"], "--default-password: needs a value"),
    (["--default-user", "ada"], "needs --default-password"),
    (["--tls-only=2"], "expected true or false"),
])
def test_a_mistyped_option_logs_no_secret(program, tmp_path, arguments, cause):
    line = refusal(program, *arguments, cwd=tmp_path)
    assert cause in line
    assert_keeps_secrets(line)


@pytest.mark.parametrize("text", [f"default-pasword = {SECRET}", f"default-password {SECRET}=",
                                  f"default-password: {SECRET}", f"default-password = '{SECRET}", f"{SECRET}=="])
def test_a_mistyped_setting_logs_no_secret(program, tmp_path, text):
    (tmp_path / "leveret.conf").write_text(text)
    line = refusal(program, "--config", "leveret.conf", cwd=tmp_path)
    assert "leveret.conf:1: " in line
    assert_keeps_secrets(line)
