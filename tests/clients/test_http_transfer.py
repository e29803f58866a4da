"""Taking a broker's contents elsewhere: definitions, backups and rabbitmqadmin."""
import itertools
import json
import signal
import subprocess
import sys
import threading

import pytest

from broker_process import FREE_PORTS, clean_environment, drain, last_value, persistent
from definitions_file import PASSWORDS, export, log_in
from http_api import Api, path
from unpacked import unpacked

SECTIONS = ["users", "vhosts", "permissions", "topic_permissions", "parameters", "global_parameters", "policies",
            "queues", "exchanges", "bindings"]


def full_export():
    """With every section and field that RabbitMQ 4 writes."""
    document = export()
    metadata = {"description": "Sales", "tags": ["live"], "default_queue_type": "quorum"}
    document["vhosts"] = [{"name": "shop", "description": "Sales", "tags": ["live"], "metadata": metadata}]
    document["users"][1]["limits"] = {"max-connections": 5}
    document["policies"][0]["definition"]["queue-version"] = 2
    document["topic_permissions"] = [
        {"user": "worker", "vhost": "shop", "exchange": "orders", "write": "^a", "read": ""}]
    document["parameters"] = [{"vhost": "shop", "component": "shovel", "name": "out", "value": {"src-queue": "jobs"}}]
    document["global_parameters"] = [{"name": "cluster_tags", "value": []}]
    queue, exchange, binding = (document[section][0] for section in ("queues", "exchanges", "bindings"))
    queue["arguments"] = {"x-queue-type": "quorum"}
    document["queues"].append(queue | {"name": "passing", "durable": False, "auto_delete": True, "arguments": {
        "x-queue-type": "classic", "x-message-ttl": 2 ** 40, "x-dead-letter-exchange": ""}})
    document["exchanges"] += [exchange | {"name": "prices", "type": "x-lvc", "internal": True},
                              exchange | {"name": "sorter", "type": "headers", "durable": False,
                                          "arguments": {"alternate-exchange": "orders"}}]
    document["queues"].append(queue | {"name": "log", "arguments": {"x-queue-type": "stream", "x-max-age": "7D"}})
    document["exchanges"] += [exchange | {"name": kind, "type": kind}
                              for kind in ("x-modulus-hash", "x-random", "x-recent-history")]
    document["bindings"] += [
        binding | {"destination": "prices", "destination_type": "exchange"},
        binding | {"source": "amq.topic", "routing_key": "caf\u00e9.#"},
        binding | {"source": "sorter", "destination": "passing", "routing_key": "", "arguments": {
            "x-match": "any", "whole": 2.0, "part": 0.25, "yes": True, "nested": {"list": [1, "two"]}}}]
    return document


def contents(document):
    """As text, in which 2.0 is not 2, and true is not 1."""
    return {section: sorted(json.dumps(entry, sort_keys=True) for entry in document[section]) for section in SECTIONS}


@pytest.fixture
def start(start_broker, tmp_path):
    return lambda folder, *options: start_broker("--data-dir", tmp_path / folder, *FREE_PORTS, *options)


def take_over(broker, document):
    """Imports it, and leaves nothing else."""
    Api(broker).call("POST", "/api/definitions", document)
    admin = Api(broker, "admin", PASSWORDS["admin"])
    admin.delete("vhosts", "/")
    admin.delete("users", "guest")
    return admin


def test_an_export_goes_in_and_out_without_loss(start):
    exported = take_over(start("first"), full_export()).get("definitions")
    assert contents(exported) == contents(full_export())
    assert contents(take_over(start("second"), exported).get("definitions")) == contents(full_export())


def test_all_that_is_durable_is_exported_after_a_crash(broker):
    document = full_export()
    for entry in document["queues"] + document["exchanges"]:
        entry["durable"] = True
    admin = take_over(broker, document)
    broker.restart(signal.SIGKILL)
    assert contents(admin.get("definitions")) == contents(document)
    log_in(broker, "admin").basic_publish("orders", "order.new", "1")
    assert drain(log_in(broker, "worker"), "jobs") == [b"1"]


def test_one_virtual_host_is_copied_to_another(broker):
    admin = take_over(broker, full_export())
    original = admin.get("definitions", "shop")
    assert "users" not in original and "vhost" not in original["queues"][0]
    admin.put("vhosts", "copy")
    admin.call("POST", path("definitions", "copy"), original)
    copy = admin.get("definitions", "copy")
    for section in "parameters", "policies", "queues", "exchanges", "bindings":
        assert copy[section] == original[section] != []


def test_an_export_leaves_out_what_belongs_to_a_connection(broker):
    channel = broker.channel()
    for name, exclusive in ("private", True), ("", False):
        channel.queue_bind(channel.queue_declare(name, exclusive=exclusive).method.queue, "amq.fanout")
    exported = Api(broker).get("definitions")
    assert (exported["queues"], exported["exchanges"], exported["bindings"]) == ([], [], [])


def test_an_export_imports_again_with_the_deepest_arguments_and_keys_of_any_bytes(broker):
    api, channel, arguments = Api(broker), broker.channel(), {}
    for _ in range(99):
        arguments = {"a": arguments}
    channel.queue_declare("q", durable=True, arguments=arguments)
    for key in b"caf\xe9", b"\xff" * 255, "\\udc80 \U00010080":
        channel.queue_bind("q", "amq.direct", key)
    target = path("definitions", escape_bytes="true")
    exported = api.request("GET", target).json
    channel.queue_delete("q")
    assert api.request("POST", target, exported).status == 204
    again = api.request("GET", target).json
    assert (len(again["bindings"]), again) == (3, exported)


def test_a_faulty_import_changes_nothing_and_a_good_one_can_give_warnings(broker):
    api = Api(broker)
    before = api.get("definitions")
    document = full_export()
    document["bindings"][-1]["destination"] = "absent"
    for body, cause in [(document, "bindings[3]: no queue 'absent'"), ([], "expected an object"),
                        (b'{"global_parameters": [{"name": "n", "value": 1e999}]}', "too large")]:
        reply = api.request("POST", "/api/definitions", body)
        assert reply.status == 400 and cause in reply.reason, reply
    assert api.get("definitions") == before
    warnings = api.call("POST", path("definitions", warnings="true"), full_export())["warnings"]
    assert "parameters: not used by Leveret" in warnings


class Load(threading.Thread):
    """Commits each number to two queues and a cache at once."""

    def __init__(self, broker):
        super().__init__()
        self.committed, self.is_under_way, self.should_stop = 0, threading.Event(), threading.Event()
        self.channel = broker.channel(confirms=False)
        self.channel.exchange_declare("latest", "x-lvc", durable=True)
        for queue in "left", "right":
            self.channel.queue_declare(queue, durable=True)
        self.channel.tx_select()

    def run(self):
        for number in itertools.takewhile(lambda _: not self.should_stop.is_set(), itertools.count(1)):
            for exchange, key in ("", "left"), ("latest", "number"), ("", "right"):
                self.channel.basic_publish(exchange, key, str(number).ljust(2000), persistent())
            self.channel.tx_commit()
            self.committed = number
            if number == 50:
                self.is_under_way.set()


def test_a_backup_taken_under_load_starts_as_a_data_directory(start, tmp_path):
    broker = start("data", "--backup-dir", tmp_path / "backups")
    load = Load(broker)
    load.start()
    try:
        load.is_under_way.wait()
        backups = [(load.committed, Api(broker).post("backups", path=f"nightly/{name}")["path"]) for name in "abc"]
    finally:
        load.should_stop.set()
        load.join()

    for committed, folder in backups:
        assert folder.startswith(str(tmp_path / "backups/nightly"))
        channel = start(folder).channel()
        left, right = ([int(body) for body in drain(channel, queue)] for queue in ("left", "right"))
        assert left == right == list(range(1, len(left) + 1))
        assert int(last_value(channel, "latest", "number")) == len(left) >= committed
        channel.connection.close()
    # The copies may share files with the original, which using them must not have harmed.
    broker.restart(signal.SIGTERM)
    assert [int(body) for body in drain(broker.channel(), "left")] == list(range(1, load.committed + 1))


def test_a_backup_stays_within_its_folder_and_replaces_nothing(broker, tmp_path):
    api, folder, outside = Api(broker), tmp_path / "data/backups", tmp_path / "outside"
    assert api.post("backups", path="first") == {"path": str(folder / "first")}
    outside.mkdir()
    (folder / "link").symlink_to(outside)
    (folder / "dangling").symlink_to(outside / "new")
    (folder / "trap.partial").symlink_to(outside / "new")
    for asked in ["", ".", "..", "../new", "a/../../new", "../backups-2/new", str(outside / "new"), "link/new",
                  "absent/../link/new", "dangling", "dangling/new", "trap", "first", "first/", "new\0", "n" * 5000]:
        assert api.request("POST", "/api/backups", {"path": asked}).status in (400, 500), asked
        assert list(outside.iterdir()) == [], asked
    assert sorted(entry.name for entry in folder.parent.iterdir()) == ["FORMAT", "backups", "db"]
    assert api.post("backups", path=f"{folder}/second/") == {"path": str(folder / "second")}
    broker.restart(signal.SIGTERM)


def rabbitmqadmin(broker, *arguments):
    command = [sys.executable, unpacked("rabbitmqadmin"), "--host=127.0.0.1", f"--port={broker.http_port}"]
    result = subprocess.run([*command, *map(str, arguments)], capture_output=True, text=True,
                            env=clean_environment({"HOME": "/nonexistent"}))
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_rabbitmqadmin_declares_publishes_lists_gets_exports_and_imports(start, tmp_path):
    first, second = start("first"), start("second")
    for declaration in ["exchange name=orders type=topic", 'queue name=jobs arguments={"x-max-length":9}',
                        "binding source=orders destination=jobs routing_key=order.*",
                        "user name=clerk password=secret tags=monitoring",
                        'policy name=ttl pattern=^jobs$ definition={"message-ttl":600000}']:
        assert "declared" in rabbitmqadmin(first, "declare", *declaration.split())
    for address in ["exchange=orders", "routing_key=order.new"], ["routing_key=jobs"]:
        assert rabbitmqadmin(first, "publish", *address, "payload=hello") == "Message published\n"
    assert rabbitmqadmin(first, "--format=tsv", "list", "queues") == "name\tmessages\njobs\t2\n"
    assert "orders\tjobs\torder.*\n" in rabbitmqadmin(first, "--format=tsv", "list", "bindings")
    assert "| orders " in rabbitmqadmin(first, "list", "exchanges")
    assert "rabbitmq_version" in rabbitmqadmin(first, "show", "overview")
    assert "| hello " in rabbitmqadmin(first, "get", "queue=jobs", "ackmode=ack_requeue_false")
    assert drain(first.channel(), "jobs") == [b"hello"]

    rabbitmqadmin(first, "export", tmp_path / "export.json")
    rabbitmqadmin(second, "import", tmp_path / "export.json")
    assert contents(Api(second).get("definitions")) == contents(Api(first).get("definitions"))
    rabbitmqadmin(second, "delete", "queue", "name=jobs")
    assert Api(second).get("queues") == []
