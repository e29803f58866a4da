"""leveretctl's commands for limits, operator policies, topic permissions and parameters."""
import json

import pytest

from leveretctl_process import Leveretctl


@pytest.fixture
def ctl(program, broker):
    return Leveretctl(program, broker.uri)


def test_a_vhost_limit_holds_until_it_is_deleted(ctl):
    ctl("declare", "vhost-limit", "max-queues", 1)
    ctl("declare", "queue", "first")
    assert "limit" in ctl.failure("declare", "queue", "second")
    assert ctl.rows("list", "vhost-limits") == [["/", '{"max-queues":1}']]
    ctl("delete", "vhost-limit", "max-queues")
    ctl("declare", "queue", "second")


def test_stored_bytes_are_given_as_a_size(ctl):
    for size, count in {"10GB": 10 << 30, "500 MiB": 500 << 20, "4k": 4096, "77": 77}.items():
        ctl("declare", "vhost-limit", "max-stored-bytes", size)
        assert ctl.json("list", "vhost-limits") == [{"vhost": "/", "value": {"max-stored-bytes": count}}]


def test_a_wrong_limit_is_named(ctl):
    for line, cause in {
        "vhost-limit max-stored-bytes 10XB": "'10XB' is not a size",
        "vhost-limit max-stored-bytes 1.5GB": "'1.5GB' is not a size",
        "vhost-limit max-stored-bytes 99999999TB": "'99999999TB' is not a size",
        "vhost-limit max-stored-bytes -1": "'-1' is not a size",
        "vhost-limit max-queues 1GB": "'1GB' is not a whole number",
        "vhost-limit max-channels 1": "max-queues",
        "user-limit guest max-queues 1": "max-channels",
    }.items():
        assert cause in ctl.failure("declare", *line.split(), status=2)
    assert ctl.json("list", "vhost-limits") == []


def test_a_failure_names_what_is_missing(ctl):
    for line, cause in {
        "declare vhost-limit max-queues 1 --vhost shop": "no vhost 'shop'",
        "declare user-limit ann max-channels 1": "no user 'ann'",
        "declare parameter shovel move {} --vhost shop": "no vhost 'shop'",
        "delete parameter shovel move": "no shovel parameter 'move' in vhost '/'",
        "delete global-parameter site": "no global parameter 'site'",
        "delete topic-permission guest prices": "no topic permission for 'guest' on exchange 'prices' in vhost '/'",
    }.items():
        assert ctl.failure(*line.split()) == cause


def test_a_user_limit_holds_until_it_is_deleted(ctl, broker):
    ctl("declare", "queue", "jobs")
    ctl("declare", "user-limit", "guest", "max-connections", 0)
    assert "limit" in ctl.failure("publish", "jobs", "job")
    assert ctl.rows("list", "user-limits") == [["guest", '{"max-connections":0}']]
    ctl("delete", "user-limit", "guest", "max-connections")
    ctl("publish", "jobs", "job")


def test_an_operator_policy_caps_a_queue(ctl):
    ctl("declare", "queue", "jobs", "-a", "x-max-length=5")
    ctl("declare", "operator-policy", "cap", "^jobs$", "max-length=1", "--priority", 2)
    ctl("publish", "jobs", given=b"1\n2\n")
    assert [message["payload"] for message in ctl.json("peek", "jobs")] == ["2"]
    assert ctl.rows("list", "operator-policies") == [["cap", "^jobs$", "queues", "2", '{"max-length":1}']]
    assert ctl.json("list", "policies") == []
    ctl("delete", "operator-policy", "cap")
    assert ctl.failure("delete", "operator-policy", "cap") == "no operator policy 'cap' in vhost '/'"


def test_a_topic_permission_keeps_the_pattern_that_is_left_out(ctl):
    ctl("declare", "topic-permission", "guest", "amq.topic", "--write", r"^{username}\.")
    ctl("declare", "topic-permission", "guest", "prices", "--read", "^fx")
    ctl("declare", "topic-permission", "guest", "amq.topic", "--read", "^a")
    assert sorted(ctl.rows("list", "topic-permissions")) == [["guest", "/", "amq.topic", r"^{username}\.", "^a"],
                                                             ["guest", "/", "prices", ".*", "^fx"]]
    ctl("publish", "-e", "amq.topic", "guest.news", "body")
    assert "refused" in ctl.failure("publish", "-e", "amq.topic", "ann.news", "body")
    assert "give --write" in ctl.failure("declare", "topic-permission", "guest", "prices", status=2)

    ctl("delete", "topic-permission", "guest", "amq.topic")
    assert [entry["exchange"] for entry in ctl.json("list", "topic-permissions")] == ["prices"]


def test_a_parameter_is_stored_whole_and_listed_without_its_passwords(ctl, api):
    shovel = {"src-uri": ["amqp://ann:s3cr@t@old:5672/shop", "amqps://old:5671?password=s3cret&verify=verify_peer"],
              "src-queue": "jobs", "dest-uri": "amqp://ann@new:5672", "dest-queue": "jobs"}
    ctl("declare", "parameter", "shovel", "move", "-", given=b"\xef\xbb\xbf" + json.dumps(shovel).encode() + b"\r\n")
    assert api.get("parameters", "shovel", "/", "move")["value"] == shovel
    assert ctl.json("list", "parameters")[0]["value"] == shovel | {
        "src-uri": ["amqp://ann:***@old:5672/shop", "amqps://old:5671?password=***&verify=verify_peer"]}
    assert "s3cr" not in ctl("list", "parameters")
    cause = ctl.failure("declare", "parameter", "shovel", "move", json.dumps(shovel)[:-1])
    assert "not valid JSON" in cause and "s3cr" not in cause
    ctl("delete", "parameter", "shovel", "move")
    assert ctl.json("list", "parameters") == []


def test_a_global_parameter_is_json_or_text(ctl):
    def stored():
        return {each["name"]: each["value"] for each in ctl.json("list", "global-parameters")}

    for given, value in {"north east": "north east", '{"rack": 7}': {"rack": 7}, "7": 7}.items():
        ctl("declare", "global-parameter", "site", given)
        assert stored()["site"] == value
    ctl("delete", "global-parameter", "site")
    assert "site" not in stored()
