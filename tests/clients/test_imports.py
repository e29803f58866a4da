"""What holds for definitions however they come in, and what may happen while a large document is imported."""
import concurrent.futures
import json
import signal

import pytest

from broker_process import FREE_PORTS, drain
from definitions_file import PASSWORDS, RELOAD_OUTCOME, export, user, write
from http_api import EVERYTHING, Api, path
from refusal import refusal


def complaint(api, document, **query):
    reply = api.request("POST", path("definitions", **query), document)
    assert reply.status == 400, reply
    return reply.reason


def test_every_error_is_reported_at_once_and_once_only(api, program, tmp_path):
    document = export()
    document["users"][1]["password_hash"] = "c2hvcnQ="
    document["permissions"][0] |= {"configure": "(", "read": 5}
    document["policies"][0]["definition"] = {"max-length": -1}
    document["exchanges"][0]["type"] = "odd"
    document["queues"] = [document["queues"][0] | {"durable": "yes"}, "spare", {}]
    document["bindings"].append(document["bindings"][0] | {"destination": "absent"})
    reason = complaint(api, document)
    assert [error.partition(":")[0] for error in reason.split("; ")] == [
        "users[1].password_hash", "permissions[0].configure", "permissions[0].read", "queues[1]", "queues[0].durable",
        "queues[2].name", "policies[0]", "exchanges[0]", "bindings[1]"]
    assert complaint(api, document, dry_run="true") == reason
    write(tmp_path, document)
    assert refusal(program, "--definitions", "definitions.json", cwd=tmp_path).endswith(f"definitions.json: {reason}")


def test_errors_and_warnings_are_bounded(api):
    errors = complaint(api, {"queues": [{"name": "q", "vhost": "absent"}] * 250}).split("; ")
    assert errors[99:] == ["queues[99]: no vhost 'absent'", "and 150 more"]
    warnings = api.call("POST", path("definitions", warnings="true"), {
        "queues": [{"name": "amq.gen"}] * 250,
        "parameters": [{"component": "federation-upstream", "vhost": "/", "name": "far", "value": {}}]})["warnings"]
    assert warnings[100:] == ["parameters: not used by Leveret", "and 150 more warnings"]


def test_a_put_names_each_of_its_errors(api):
    assert api.request("PUT", path("permissions", "/", "guest"), {"configure": 1, "write": ""}).reason == (
        "configure: expected a string; read: missing")


def test_a_dry_run_answers_as_the_import_does_and_changes_nothing(api):
    document = export() | {"parameters": [{"name": "out", "vhost": "shop"}]}
    before = api.get("definitions")
    rehearsed = api.request("POST", path("definitions", dry_run="true"), document)
    for misspelt in "dry_run=1", "dry_run=True", "dry_run":
        assert api.request("POST", f"/api/definitions?{misspelt}", document).reason == "dry_run: expected true or false"
    api.call("POST", path("definitions", "/", dry_run="true"), document)
    assert api.get("definitions") == before
    real = api.request("POST", path("definitions", dry_run="false", warnings="true"), document)
    assert (rehearsed.status, rehearsed.json) == (real.status, real.json) == (
        200, {"warnings": ["parameters: not used by Leveret"]})
    assert api.get("queues", columns="name") == [{"name": "jobs"}]


def test_a_whole_number_may_be_written_as_a_real_one(broker, api):
    api.post("definitions", queues=[{"name": "imported", "arguments": {"x-message-ttl": 5000.0}}], policies=[
        {"name": "p", "pattern": "", "priority": 2.0, "definition": {"max-length": 7.0}}])
    api.call("PUT", path("queues", "/", "put"), b'{"durable": true, "arguments": {"x-message-ttl": 5e3}}')
    for name in "imported", "put":
        assert api.get("queues", "/", name)["effective_settings"] == {"message_ttl": 5000, "max_length": 7}
        broker.channel().queue_declare(name, durable=True, arguments={"x-message-ttl": 5000})
    assert api.get("policies", "/", "p")["priority"] == 2
    for number in 0.5, 1e300:
        assert "expected integer" in complaint(api, {"queues": [{"name": "q", "arguments": {"x-expires": number}}]})


def test_the_api_reads_text_as_a_file_is_read(api):
    api.call("POST", "/api/definitions", json.dumps(export()).encode("utf-8-sig"))
    api.call("PUT", path("queues", "shop", "spare"), "{}".encode("utf-8-sig"))
    assert api.get("queues", columns="name") == [{"name": "jobs"}, {"name": "spare"}]
    assert complaint(api, json.dumps(export()).encode("utf-16")) == "not UTF-8 text"


def test_the_importer_gets_permissions_in_new_virtual_hosts_only(broker, api):
    api.put("vhosts", "old")
    api.delete("permissions", "old", "guest")
    narrow = {"user": "guest", "vhost": "narrow", "configure": "", "write": "", "read": "^a"}
    api.post("definitions", vhosts=[{"name": name} for name in ("new", "old", "narrow")], permissions=[narrow])
    broker.restart(signal.SIGKILL)
    assert sorted(api.get("permissions"), key=lambda entry: entry["vhost"]) == [
        EVERYTHING | {"user": "guest", "vhost": "/"}, narrow, EVERYTHING | {"user": "guest", "vhost": "new"}]


@pytest.mark.parametrize("is_named", [True, False], ids=["named", "as RabbitMQ 3.0 exports it"])
def test_an_md5_hash_works_and_draws_a_warning(broker, api, is_named):
    account = user("admin", "md5", "administrator")
    if not is_named:
        del account["hashing_algorithm"]
    answer = api.call("POST", path("definitions", warnings="true"), {"rabbit_version": "3.0.4", "users": [account]})
    assert answer["warnings"] == ["users[0].password_hash: MD5 is weak; set a new password for user 'admin'"]
    api.call("PUT", path("users", "second"), account)
    broker.wait_for_log("MD5 is weak.*'second'")
    broker.restart(signal.SIGKILL)
    for name in "admin", "second":
        assert Api(broker, name, PASSWORDS["admin"]).get("users", name)["hashing_algorithm"].endswith("_md5")
        assert Api(broker, name, "wrong").request("GET", "/api/whoami").status == 401


def test_what_a_new_policy_trims_reaches_the_dead_letter_queues_of_the_same_document(broker, api):
    channel = broker.channel()
    channel.queue_declare("jobs")
    for body in "12":
        channel.basic_publish("", "jobs", body)
    definition = {"max-length": 1, "dead-letter-exchange": "dead"}
    # The numbered queues spread the import over many slices.
    api.post("definitions", policies=[{"name": "p", "pattern": "jobs", "definition": definition}],
             exchanges=[{"name": "dead", "type": "fanout"}],
             queues=[{"name": str(name)} for name in [*range(1000), "a", "b"]],
             bindings=[{"source": "dead", "destination": name, "destination_type": "queue"} for name in "ab"])
    while api.get("queues", "/", "jobs")["messages"] > 1:
        pass
    assert [drain(channel, name) for name in ("jobs", "a", "b")] == [[b"2"], [b"1"], [b"1"]]


class StalledImport:
    """A document far larger than the write backlog, on its way into a broker whose disk takes nothing."""
    NAMES = [f"{number:04}".ljust(250, "q") for number in range(5000)]
    DOCUMENT = {"queues": [{"name": name, "vhost": "shop"} for name in NAMES],
                "bindings": [{"source": "amq.fanout", "vhost": "shop", "destination": NAMES[0],
                              "destination_type": "queue"}]}

    def __init__(self, broker, folder, pool, way):
        self.broker, self.api, self.pool = broker, Api(broker), pool
        self.api.put("vhosts", "shop")
        broker.tell_disk("fail-writes")
        self.reply = None
        if way == "http":
            self.reply = pool.submit(self.api.request, "POST", "/api/definitions", self.DOCUMENT)
        else:
            write(folder, self.DOCUMENT)
            broker.process.send_signal(signal.SIGHUP)
        broker.wait_for_log("publishers are blocked until a write succeeds")
        self.await_status(path("queues", "shop", self.NAMES[0]), 200)
        assert self.api.request("GET", path("queues", "shop", self.NAMES[-1])).status == 404

    def await_status(self, target, status):
        while self.api.request("GET", target).status != status:
            pass

    def change(self, method, target):
        """The change shows at once, though its answer waits for the disk."""
        self.pool.submit(self.api.request, method, target)
        self.await_status(target, 200 if method == "PUT" else 404)

    def finish(self):
        """What went wrong, if anything."""
        self.broker.tell_disk("heal")
        if self.reply:
            return self.reply.result().reason if self.reply.result().status != 204 else ""
        outcome = self.broker.wait_for_log(RELOAD_OUTCOME)[0]
        return "" if outcome.startswith("reloaded") else outcome.partition("definitions.json: ")[2]


@pytest.fixture
def stall(start_broker, tmp_path):
    write(tmp_path, {})
    broker = start_broker("--definitions", "definitions.json", *FREE_PORTS, cwd=tmp_path, faulty=True)
    with concurrent.futures.ThreadPoolExecutor() as pool:
        yield lambda way: StalledImport(broker, tmp_path, pool, way)
        if broker.process.poll() is None:
            broker.tell_disk("heal")


both_ways = pytest.mark.parametrize("way", ["http", "sighup"])
INCOMPLETE = "the broker changed during the import, which left out only these: "


@both_ways
def test_a_large_import_waits_for_the_disk_while_others_are_served(stall, way):
    stalled = stall(way)
    assert stalled.finish() == ""
    assert [queue["name"] for queue in stalled.api.get("queues", columns="name")] == stalled.NAMES


@both_ways
def test_what_conflicts_with_a_change_made_meanwhile_is_left_out_and_named(stall, way):
    stalled = stall(way)
    stalled.change("PUT", path("queues", "shop", stalled.NAMES[-2]))
    stalled.change("DELETE", path("queues", "shop", stalled.NAMES[0]))
    conflict, missing = stalled.finish().split("; ")
    assert conflict.startswith(INCOMPLETE + "queues[4998]: inequivalent arg 'durable'")
    assert missing.startswith("bindings[0]: no queue")
    assert [stalled.api.get("queues", "shop", name)["durable"] for name in stalled.NAMES[-2:]] == [False, True]


@both_ways
def test_a_virtual_host_may_be_deleted_during_an_import_into_it(stall, way):
    stalled = stall(way)
    stalled.change("DELETE", path("vhosts", "shop"))
    outcome = stalled.finish()
    assert outcome.startswith(INCOMPLETE) and outcome.count("no vhost 'shop'") == 100
    assert stalled.api.get("queues") == []


def test_a_sighup_during_a_reload_reads_the_file_again_afterwards(stall, tmp_path):
    stalled = stall("sighup")
    write(tmp_path, {"queues": [{"name": "later"}]})
    stalled.broker.process.send_signal(signal.SIGHUP)
    assert [stalled.finish(), stalled.finish()] == ["", ""]
    assert stalled.api.get("overview")["object_totals"]["queues"] == len(stalled.NAMES) + 1


@both_ways
def test_the_broker_stops_cleanly_during_an_import(stall, way):
    stalled = stall(way)
    stalled.broker.tell_disk("slow 1000000")
    stalled.broker.wait_for_log("writing works again")
    stalled.broker.restart(signal.SIGTERM)
    stalled.api.call("POST", "/api/definitions", stalled.DOCUMENT)
    assert stalled.api.get("overview")["object_totals"]["queues"] == len(stalled.NAMES)
