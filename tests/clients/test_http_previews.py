"""A policy's preview tells what saving it would do, and changes nothing."""
import pytest

from broker_process import persistent
from http_api import Api, path

CAP = {"max-length": 1}


def policies_in_force(api, field):
    return {(kind, item["name"]): item.get(field) for kind in ("queue", "exchange") for item in api.get(f"{kind}s")}


@pytest.mark.parametrize("kind, field", [("policies", "policy"), ("operator-policies", "operator_policy")])
def test_a_preview_foretells_what_saving_does(api, kind, field):
    for name, queue_type in ("a.classic", "classic"), ("a.quorum", "quorum"), ("a.stream", "stream"), ("b", "classic"):
        api.put("queues", "/", name, durable=True, arguments={"x-queue-type": queue_type})
    api.put("exchanges", "/", "a.exchange", type="direct")
    api.put(kind, "/", "rival", pattern="classic", definition=CAP, priority=5)
    for draft in ({"pattern": r"^a\."}, {"pattern": r"^a\.", "priority": 9}, {"pattern": "^b"}, {"pattern": ""},
                  {"pattern": "", "priority": 5}, {"pattern": "", "apply-to": "quorum_queues"}):
        before, saved = policies_in_force(api, field), api.get(kind)
        preview = api.post(kind, "/", "draft", "preview", definition=CAP, **draft)
        assert api.get(kind) == saved
        foretold = {(item["kind"], item["name"]): item for item in preview}
        assert all(item["policy_before"] == before[key] for key, item in foretold.items())
        api.put(kind, "/", "draft", definition=CAP, **draft)
        assert policies_in_force(api, field) == before | {key: item["policy_after"] for key, item in foretold.items()}
    assert [item["name"] for item in preview if item["matches"]] == ["a.quorum"]


@pytest.mark.parametrize("kind", ["policies", "operator-policies"])
def test_a_preview_refuses_what_saving_refuses(api, kind):
    for fault in ({"pattern": "("}, {"pattern": None}, {"apply-to": "topics"}, {"priority": "high"},
                  {"definition": {"colour": "red"}}, {"definition": {"max-length": "long"}},
                  {"definition": {"max-length": -1}}, {"apply-to": "exchanges"}):
        body = {"pattern": "", "definition": CAP} | fault
        previewed = api.request("POST", path(kind, "/", "draft", "preview"), body)
        saved = api.request("PUT", path(kind, "/", "draft"), body)
        assert (previewed.status == 400) == (saved.status == 400), (fault, previewed.body, saved.body)


def test_requests_that_change_nothing_are_answered_while_the_disk_fails(faulty_broker):
    api = Api(faulty_broker)
    api.put("queues", "/", "jobs", durable=True)
    faulty_broker.tell_disk("fail-syncs")
    faulty_broker.channel(confirms=False).basic_publish("", "jobs", "job", persistent())
    faulty_broker.wait_for_log("publishers are blocked")
    for kind in "policies", "operator-policies":
        assert api.post(kind, "/", "cap", "preview", pattern="jobs", definition=CAP)[0]["policy_after"] == "cap"
    assert api.post("exchanges", "/", "amq.default", "explain", routing_key="jobs")["queues"][0]["name"] == "jobs"
    assert api.call("POST", path("definitions", dry_run="true"), {"vhosts": [{"name": "shop"}]}) == {"warnings": []}
    faulty_broker.tell_disk("heal")
    api.put("queues", "/", "later", durable=True)
