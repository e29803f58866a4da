"""The first user, logins, permissions, and keeping secrets out of the log."""
import json

import pika
import pytest

from broker_process import FREE_PORTS, drain
from definitions_file import PASSWORDS, export, log_in, write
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
