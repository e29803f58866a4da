"""Virtual hosts, policies, definitions, backups and the audit trail, in the console."""
import json

from broker_process import FREE_PORTS, drain
from browser import FIRST_COLUMN
from console_scene import fill
from http_api import path

pytest_plugins = ["console_fixtures"]


def test_a_virtual_host_is_added_limited_and_deleted_only_by_its_name(console, api):
    console.go("vhosts")
    console.submit("Add virtual host", name="shop", description="For selling")
    console.expect_done("Added virtual host “shop”")
    api.put("queues", "shop", "jobs")
    console.follow("shop")
    console.expect_figures({"Description": "For selling", "Queues": "1"})
    console.submit("Set limit", limit="max-stored-bytes", value="lots")
    console.expect_error_beside("value", "Write a whole number")
    console.submit("Set limit", value="2 GiB")
    console.expect_done("at most 2 GiB")
    console.submit("Set limit", value="")
    console.answer("Cancel", "Lift the limit on stored bytes of “shop”?")
    console.submit("Set limit", limit="max-queues", value="5 GiB")
    console.expect_error_beside("value", "not a size")
    console.submit("Set limit", limit="max-queues", value="1")
    console.expect_column("At most", "no limit", "1", "2 GiB", "no limit")
    assert api.get("vhost-limits", "shop")[0]["value"] == {"max-queues": 1, "max-stored-bytes": 2 << 30}
    console.go("vhosts")
    console.expect_among("tr", "shop", "at its limit1 of 1")

    console.follow("shop")
    console.press("Delete")
    console.answer("Delete", "Delete virtual host “shop”?", "1 queue", name="shoe")
    console.expect_failed("Nothing was deleted")
    assert api.request("GET", path("vhosts", "shop")).status == 200
    console.press("Delete")
    console.answer("Delete", name="shop")
    console.expect("td:first-child a", "/")
    assert [host["name"] for host in api.get("vhosts")] == ["/"]


def test_tracing_starts_only_after_a_warning_and_keeps_the_hosts_description(console, api):
    def host():
        return {field: api.get("vhosts", "shop")[field] for field in ("tracing", "description")}

    api.put("vhosts", "shop", description="For selling")
    console.go("vhosts", "shop")
    console.press("Trace")
    console.expect_among("dialog[open]", "sees every message")
    assert not host()["tracing"]
    console.answer("Start tracing", "Trace virtual host “shop”?")
    console.expect_done("Tracing of “shop” is on")
    assert host() == {"tracing": True, "description": "For selling"}
    console.press("Stop tracing")
    console.expect_done("Tracing of “shop” is off")
    assert host() == {"tracing": False, "description": "For selling"}


def test_a_policy_shows_what_it_matches_before_it_is_saved(console, api, channel):
    for name in "orders.new", "orders.vip", "mail":
        fill(channel, name)
    api.put("policies", "/", "vip", pattern="vip", priority=9, definition={"max-length": 99})
    console.go("policies")
    console.fill("Save policy", name="cap", pattern="^orders", definition="max-length: 5")
    console.wait(lambda: sorted(console.texts(".matches tbody tr")),
                 ["orders.newqueueapplied", "orders.vipqueuenot appliedas “vip” comes first"].__eq__)
    console.submit("Save policy")
    console.expect_among("dialog .caution", "may discard")
    assert [policy["name"] for policy in api.get("policies")] == ["vip"]
    console.answer("Save", "Add policy “cap”", "1 queue and 0 exchanges")
    console.expect_done("Saved policy “cap”")
    assert api.get("queues", "/", "orders.new")["effective_policy_definition"] == {"max-length": 5}

    console.press("Edit", row="cap")
    console.expect_values(name="cap", pattern="^orders", definition="max-length: 5")
    console.fill("Save policy", pattern="^mail")
    console.expect_among(".matches tr", "orders.new", "loses it")
    console.press("Delete", row="cap")
    console.answer("Delete", "Delete policy “cap”", "1 queue")
    console.expect_done("Deleted policy “cap”")
    assert api.get("queues", "/", "orders.new")["policy"] is None


def test_an_operator_policy_is_saved_apart_from_the_others(console, api, channel):
    fill(channel, "jobs")
    console.go("policies")
    console.submit("Save operator policy", name="cap", pattern="^jobs", definition="max-length: 5")
    console.answer("Save", "Add operator policy “cap”", "1 queue")
    console.expect(FIRST_COLUMN + ":not(.matches *)", "cap", card="Operator policies")
    queue = api.get("queues", "/", "jobs")
    assert (queue["policy"], queue["operator_policy"]) == (None, "cap")


def test_exported_definitions_are_imported_only_after_a_dry_run(console, api, channel, tmp_path):
    fill(channel, "jobs", **{"x-max-length-bytes": 2**53 + 1})
    console.go("definitions")
    name, exported = console.download("Export", tmp_path / "downloads")
    assert json.loads(exported) == api.get("definitions")
    api.delete("queues", "/", "jobs")

    faulty = tmp_path / "faulty.json"
    binding = {"vhost": "/", "source": "amq.topic", "destination": "absent", "destination_type": "queue"}
    faulty.write_text(json.dumps(json.loads(exported) | {"bindings": [binding | {"routing_key": ""}]}))
    console.submit("Check", file=faulty)
    console.expect_error_beside("file", "It cannot be imported.", "absent")
    assert "Import" not in console.texts("button")

    console.submit("Check", file=tmp_path / "downloads" / name)
    console.expect_among(".findings p", "It can be imported", "queues (1)")
    assert api.get("queues") == []
    console.press("Import")
    console.answer("Import", "“definitions.json” into the whole broker")
    console.expect_done("Imported")
    assert api.get("definitions") == json.loads(exported)


def test_a_backup_is_made_listed_and_can_be_started_from(console, api, channel, start_broker):
    fill(channel, "jobs", "kept")
    console.go("backups")
    console.submit("Back up now", path="monday")
    outcome = console.expect_done("The backup is whole")
    console.expect_among(FIRST_COLUMN, "monday")
    console.submit("Back up now")
    console.expect_error_beside("path", "exists")
    (backup,) = api.get("backups")
    assert backup["path"] in outcome
    assert drain(start_broker("--data-dir", backup["path"], *FREE_PORTS).channel(), "jobs") == [b"kept"]


def test_the_audit_trail_says_who_did_what_the_latest_first(console, api):
    ann = api.add_user("ann", "management", {"configure": ".*", "write": "", "read": ".*"})
    for name in "old-jobs", "new-jobs":
        api.put("queues", "/", name, durable=True)
        ann.delete("queues", "/", name)
    console.go("audit")
    console.expect_among("tbody tr:first-child", "deleted", "ann", "new-jobs")
    console.filter("old-jobs")
    console.expect_among("tbody tr:first-child", "deleted", "ann", "127.0.0.1", "old-jobs")
    assert all("old-jobs" in row for row in console.texts("tbody tr"))


def test_deleting_a_policy_warns_of_the_limits_of_the_one_that_takes_over(console, api, channel):
    api.put("policies", "/", "high", pattern="jobs", priority=5, definition={"max-length": 1000})
    api.put("policies", "/", "low", pattern="jobs", definition={"max-length": 1})
    fill(channel, "jobs", "one", "two")
    console.go("policies")
    console.press("Delete", row="high")
    console.answer("Cancel", "“low” takes over 1 queue", "“low” (max-length: 1)", "may discard")
    assert drain(channel, "jobs") == [b"one", b"two"]


def test_an_import_that_would_leave_no_administrator_is_refused(console, tmp_path):
    file = tmp_path / "users.json"
    file.write_text(json.dumps({"users": [{"name": "guest", "password": "guest", "tags": "management"}]}))
    console.go("definitions")
    console.submit("Check", file=file)
    console.expect_error_beside("file", "no administrator")
    assert "Import" not in console.texts("button")
