"""leveretctl: its command line, how it reaches a broker, and the commands that manage one."""
import json
import re
import stat
import subprocess

import pika
import pytest

from broker_process import FREE_PORTS, drain, last_value
from leveretctl_process import Leveretctl


@pytest.fixture
def ctl(program, broker):
    return Leveretctl(program, broker.uri)


def test_every_command_has_help(ctl):
    def explore(*command):
        text = ctl(*command, "--help")
        assert f"Usage: {' '.join(['leveretctl', *command])} " in text
        names = re.findall(r"^  ([a-z][a-z-]*)", text.partition("Subcommands:")[2], re.MULTILINE)
        return [command] + [found for name in names for found in explore(*command, name)]

    assert {("status",), ("declare", "queue"), ("lvc", "watch"), ("cluster", "force-leader")} < set(explore())


def test_a_wrong_command_line_exits_with_2_and_points_to_help(ctl):
    for line, cause in [
        ("definitions", "expected one of export, import; see leveretctl definitions --help"),
        ("definitions exprot", "expected one of export, import, not 'exprot'; see leveretctl definitions --help"),
        ("list queues extra", "'extra' is not expected here; see leveretctl list queues --help"),
        ("publish --priority x -- jobs -y", "--priority"),
        ("consume", "QUEUE is required"),
        ("consume jobs -n -1", "'-1' is not a whole number"),
        ("consume jobs --timeout soon", "'soon' is not a duration"),
        ("publish jobs body -H colour", "expected NAME=VALUE, not 'colour'"),
        ("publish jobs ++", "'++' needs -- before it"),
        ("declare policy p . max-length=1 --priority 0x1", "'0x1' is not a whole number"),
        ("move jobs", "give a DESTINATION, or --to-origin; see leveretctl move --help"),
        ("lvc delete prices", "give a KEY, or --pattern"),
        ("token", "EXCHANGE is required"),
        ("token prices --ttl 0", "it must be more than 0"),
    ]:
        assert cause in ctl.failure(*line.split(), status=2)


def test_an_empty_name_is_refused(ctl):
    assert "must not be empty" in ctl.failure("delete", "queue", "", status=2)
    assert "must not be empty" in ctl.failure("list", "queues", "--vhost", "", status=2)


def test_no_error_repeats_a_password(ctl, broker):
    uri = broker.uri.replace(":guest@", ":secret@")
    assert ctl.failure("status", "--uri", uri) == "wrong user or password for 'guest'"
    assert "secret" not in ctl.failure("publish", "jobs", "body", "--uri", uri)
    assert "secret" not in ctl.failure("status", "--uri", uri + "#")
    assert "secret" not in ctl.failure("status", f"--url={uri}", status=2)


def test_a_failure_names_what_is_missing(ctl):
    ctl("declare", "exchange", "prices", "--type", "x-lvc")
    for line, cause in {
        "delete queue jobs": "no queue 'jobs' in vhost '/'",
        "purge jobs": "no queue 'jobs' in vhost '/'",
        "consume jobs": "NOT_FOUND - no queue 'jobs' in vhost '/'",
        "delete policy short": "no policy 'short' in vhost '/'",
        "delete user ann": "no user 'ann'",
        "declare permission ann": "no such user, or no such vhost",
        "list queues --vhost shop": "no vhost 'shop'",
        "declare queue jobs --vhost shop": "no vhost 'shop'",
        "lvc get prices EURUSD": "no value for 'EURUSD' in exchange 'prices'",
    }.items():
        assert ctl.failure(*line.split()) == cause


def test_either_address_leads_to_the_other(ctl, broker):
    http = f"http://127.0.0.1:{broker.http_port}"
    ctl("declare", "queue", "jobs", "--api", http)
    ctl("publish", "jobs", "body", "--uri", http)
    assert drain(broker.channel(), "jobs") == [b"body"]


@pytest.mark.parametrize("name, stranger", [("IP:127.0.0.1", "localhost"), ("DNS:localhost", "127.0.0.1")])
def test_tls_needs_a_trusted_certificate_for_the_host(program, start_broker, tmp_path, name, stranger):
    certificate, key = tmp_path / "server.pem", tmp_path / "server.key"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc",
                    "-keyout", key, "-out", certificate, "-subj", "/CN=server", "-addext", f"subjectAltName={name}"],
                   check=True, capture_output=True)
    broker = start_broker("--data-dir", tmp_path / "data", *FREE_PORTS, "--amqps-port", 0, "--https-port", 0,
                          "--tls-cert", certificate, "--tls-key", key, "--tls-only")
    host, trust = name.partition(":")[2], ["--tls-ca", certificate]
    ctl = Leveretctl(program, f"amqps://{host}:{broker.tls_port}")
    ctl("declare", "queue", "jobs", *trust)
    ctl("publish", "jobs", "x" * 100_000, *trust)
    assert ctl("consume", "jobs", "-n", 1, *trust) == "x" * 100_000 + "\n"

    assert "not trusted" in ctl.failure("publish", "jobs", "body")
    assert "another host" in ctl.failure("publish", "jobs", "body", *trust,
                                         "--uri", f"amqps://{stranger}:{broker.tls_port}")
    assert "certificate" in ctl.failure("status", "--uri", f"https://{host}:{broker.https_port}")
    assert "certificate" in ctl.failure("status", *trust, "--uri", f"https://{stranger}:{broker.https_port}")


def test_status_gives_totals(ctl):
    ctl("declare", "queue", "jobs")
    ctl("publish", "jobs", given=b"a\nb\n")
    assert "2 in all: 2 ready, 0 unacknowledged" in ctl("status")
    assert ctl.json("status")["healthy"] is True


def test_status_fails_during_an_alarm(program, start_broker, tmp_path):
    broker = start_broker("--data-dir", tmp_path / "data", *FREE_PORTS, "--disk-free-limit", "900000TiB")
    result = Leveretctl(program, broker.uri).run("status", "--json")
    assert (result.returncode, json.loads(result.stdout)["healthy"]) == (1, False)
    assert b"alarm" in result.stderr


@pytest.mark.parametrize("name", ["a/b %2F?#é", "..", "-x", "list"])
def test_any_name_can_be_declared_used_and_deleted(ctl, name):
    ctl("declare", "queue", "--", name)
    ctl("publish", "--", name, name)
    assert [(queue["name"], queue["messages"]) for queue in ctl.json("list", "queues")] == [(name, 1)]
    assert ctl.json("peek", "--", name)[0]["payload"] == name
    ctl("delete", "queue", "--", name)
    assert ctl.json("list", "queues") == []


def test_a_table_escapes_control_characters(ctl):
    ctl("declare", "queue", "red\x1b[31m\nline")
    assert ctl("list", "queues", "--columns", "name,durable") == "NAME               DURABLE\n" \
                                                                 "red\\x1b[31m\\nline  true\n"


def test_topology_is_declared_listed_and_deleted(ctl):
    ctl("declare", "exchange", "events", "--type", "topic")
    ctl("declare", "queue", "jobs", "--type", "quorum", "-a", "x-message-ttl=600000")
    ctl("declare", "binding", "events", "jobs", "photo.*", "-a", "note=7")
    ctl("declare", "policy", "short", "^jobs$", "max-length=5", "--priority", "010")
    assert ctl.json("list", "queues")[0]["arguments"] == {"x-queue-type": "quorum", "x-message-ttl": 600000}
    assert ["events", "queue", "jobs", "photo.*", '{"note":7}'] in ctl.rows("list", "bindings")
    assert ctl.rows("list", "policies") == [["short", "^jobs$", "all", "10", '{"max-length":5}']]

    ctl("publish", "-e", "events", "photo.new", "body", "--mandatory")
    assert "not empty" in ctl.failure("delete", "queue", "jobs", "--if-empty")
    assert "in use" in ctl.failure("delete", "exchange", "events", "--if-unused")
    assert "no binding" in ctl.failure("delete", "binding", "events", "jobs", "photo.*")
    ctl("delete", "binding", "events", "jobs", "photo.*", "-a", "note=7")
    ctl("delete", "exchange", "events", "--if-unused")
    ctl("delete", "policy", "short")
    assert ctl.json("list", "policies") == []
    assert ["events"] not in ctl.rows("list", "exchanges", "--columns", "name")


def test_a_user_has_only_the_rights_given(ctl, broker):
    ctl("declare", "vhost", "shop")
    ctl("declare", "user", "ann", "--password", "-", given=b"p@ss\n")
    ctl("declare", "permission", "ann", "--vhost", "shop", "--configure", "^ann")
    ann = ["--uri", f"amqp://ann:p%40ss@127.0.0.1:{broker.port}/shop"]
    assert ctl.failure("status", *ann) == "user 'ann' needs the management tag"

    ctl("declare", "user", "ann", "--password", "p@ss", "--tags", "management")
    ctl("declare", "queue", "ann.jobs", *ann)
    assert "refused" in ctl.failure("declare", "queue", "jobs", *ann)
    assert ctl.failure("list", "users", *ann) == "user 'ann' needs the administrator tag"
    assert ctl.rows("list", "queues", "--all-vhosts", "--columns", "vhost,name") == [["shop", "ann.jobs"]]

    ctl("delete", "permission", "ann", "--vhost", "shop")
    assert "refused" in ctl.failure("publish", "ann.jobs", "body", *ann)
    ctl("delete", "user", "ann")
    ctl("delete", "vhost", "shop")
    assert ctl.rows("list", "users") == [["guest", "administrator"]]
    assert [vhost["name"] for vhost in ctl.json("list", "vhosts")] == ["/"]


def test_a_new_password_leaves_the_tags(ctl, broker):
    ctl("declare", "user", "guest", "--password", "new")
    assert ctl.rows("list", "users", "--uri", broker.uri.replace(":guest@", ":new@")) == [["guest", "administrator"]]


def test_a_password_file_may_have_a_byte_order_mark_and_a_mistyped_tag_is_warned_of(ctl, broker):
    result = ctl.run("declare", "user", "ann", "--password", "-", "--tags", "management, Administrator",
                     given=b"\xef\xbb\xbfsecret\r\n")
    assert result.stderr.count(b"grants nothing") == 1 and b"'Administrator'" in result.stderr
    assert ctl.json("--uri", f"http://ann:secret@127.0.0.1:{broker.http_port}", "list", "vhosts") == []


def test_an_address_may_have_stray_spaces_and_a_wrong_one_is_explained(ctl, broker):
    ctl("declare", "queue", "jobs")
    assert ctl.rows("--uri", f" {broker.uri}\r", "list", "queues", "--columns", "name, messages") == [["jobs", "0"]]
    assert "leave /api off" in ctl.failure("--uri", f"http://127.0.0.1:{broker.http_port}/api/", "list", "queues")
    assert "does not speak HTTP" in ctl.failure("--uri", f"http://127.0.0.1:{broker.port}", "list", "queues")


def test_changing_one_right_leaves_the_others(ctl):
    ctl("declare", "permission", "guest", "--configure", "^a", "--write", "")
    ctl("declare", "permission", "guest", "--read", "^b")
    (granted,) = ctl.json("list", "permissions")
    assert (granted["configure"], granted["write"], granted["read"]) == ("^a", "", "^b")


def test_a_connection_is_listed_and_closed(ctl, broker):
    connection = broker.connect()
    ctl("delete", "connection", next(row["name"] for row in ctl.json("list", "connections") if row["user"] == "guest"))
    with pytest.raises(pika.exceptions.ConnectionClosedByBroker):
        connection.channel()


def test_channels_are_listed(ctl, broker):
    channel = broker.channel()
    channel.basic_qos(prefetch_count=7)
    channel.basic_consume(channel.queue_declare("").method.queue, print)
    assert [row[-6:] for row in ctl.rows("list", "channels")] == [["guest", "/", "1", "7", "0", "0"]]


def test_definitions_move_to_another_broker(program, ctl, start_broker, tmp_path):
    ctl("declare", "queue", "jobs", "-a", "x-max-length=5")
    ctl("declare", "user", "ann", "--password", "secret")
    file = tmp_path / "definitions.json"
    ctl("definitions", "export", file)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600

    other = Leveretctl(program, start_broker("--data-dir", tmp_path / "other", *FREE_PORTS).uri)
    assert "not valid JSON" in other.failure("definitions", "import", "-", given=b"{")
    other("definitions", "import", file)
    assert other.json("definitions", "export") == json.loads(file.read_text())


@pytest.mark.parametrize("scope", [[], ["--vhost", "/"]])
def test_a_dry_run_reports_every_error_and_changes_nothing(ctl, scope):
    def file(*names):
        return json.dumps({"queues": [{"name": name, "vhost": "/", "durable": True} for name in names]}).encode()

    dry_run = ["definitions", "import", "--dry-run", "-", *scope]
    ctl(*dry_run, given=file("jobs"))
    result = ctl.run(*dry_run, given=file(1, "jobs", 2))
    assert (result.returncode, re.findall(rb"queues\[(\d)]", result.stderr)) == (1, [b"0", b"2"])
    assert ctl.json("list", "queues") == []


def test_a_backup_starts_as_a_data_directory(ctl, start_broker, tmp_path):
    ctl("declare", "queue", "jobs")
    ctl("publish", "jobs", "kept")
    ctl("declare", "exchange", "prices", "--type", "x-lvc")
    ctl("lvc", "set", "prices", "EURUSD", "1.09")
    folder = ctl("backup", "monday").rstrip("\n")
    assert "exists already" in ctl.failure("backup", "monday")
    assert "not within the backup folder" in ctl.failure("backup", tmp_path / "elsewhere")

    channel = start_broker("--data-dir", folder, *FREE_PORTS).channel()
    assert (drain(channel, "jobs"), last_value(channel, "prices", "EURUSD")) == ([b"kept"], b"1.09")
