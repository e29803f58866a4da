"""Limits, operator policies, topic permissions, events and the firehose answer as a real RabbitMQ's do.

The steps are in tenant_steps. Leveret follows RabbitMQ 4, so each test says where an older one is not the reference."""
import contextlib
import re

import pytest

from rabbitmq_process import RabbitMq
from tenant_steps import events, limits, policies, topics
from tenant_steps.site import ACCEPTED, Site

# Otherwise a queue's policies take up to five seconds to show.
PROMPT_STATISTICS = ["collect_statistics_interval = 100", *(
    f"management.sample_retention_policies.{kind} = 1" for kind in ("global.minute", "basic.minute", "detailed.10"))]
ABSENT = "nothing"


@pytest.fixture(scope="module")
def rabbitmq(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rabbitmq")
    with contextlib.closing(RabbitMq(folder, ["rabbitmq_event_exchange"], PROMPT_STATISTICS)) as rabbitmq:
        yield rabbitmq


def as_version_4_words_it(observation):
    """Version 4 begins a refusal with the permission that is lacking."""
    if not isinstance(observation, tuple) or observation[0] != 403:
        return observation
    code, text, method = observation
    return code, text.replace("- access", "- write access" if method == (60, 40) else "- read access"), method


@pytest.fixture
def compare(rabbitmq, broker):
    """Runs `steps` on both brokers, requires the same observations, and returns them.

    `in_version_4` stands in for an older RabbitMQ's observations, and is checked against a newer one's. `instead` is
    what Leveret must do where RabbitMQ has a fault or the manual states a difference. Each maps a step to an
    observation, or to a function that makes one from RabbitMQ's."""
    def observe(server, steps, arguments):
        with contextlib.closing(Site(server, is_rabbitmq=server is rabbitmq)) as site:
            steps(site, *arguments)
            return site.seen

    def amended(seen, changes):
        return seen | {step: change(seen[step]) if callable(change) else change for step, change in changes.items()}

    def compare(steps, *arguments, in_version_4={}, instead={}):
        expected, actual = (observe(server, steps, arguments) for server in (rabbitmq, broker))
        if rabbitmq.version < (4,):
            expected = {step: as_version_4_words_it(observation) for step, observation in expected.items()}
        else:
            assert amended(expected, in_version_4) == expected
        expected = amended(amended(expected, in_version_4), instead)
        if steps.__module__ == events.__name__:
            events.keep_shared(expected, actual)
        differences = [f"{step}\n  RabbitMQ: {expected.get(step, ABSENT)}\n  Leveret:  {actual.get(step, ABSENT)}"
                       for step in expected | actual if expected.get(step, ABSENT) != actual.get(step, ABSENT)]
        if differences:
            pytest.fail("\n".join(differences), pytrace=False)
        return actual

    return compare


def with_headers(**headers):
    return lambda seen: seen | headers


def test_the_routes_for_a_hosts_limits(compare):
    seen = compare(limits.host_routes, in_version_4={"delete for an absent owner": 404})
    assert seen["all"] == [{"vhost": "shop", "value": {"max-queues": 7, "max-connections": 0}}]


def test_the_routes_for_a_users_limits(compare):
    seen = compare(limits.user_routes, in_version_4={"delete for an absent owner": 404})
    assert seen["all"] == [{"user": "ann", "value": {"max-channels": 7, "max-connections": 0}}]


def test_definitions_carry_limits_operator_policies_and_topic_permissions(compare):
    def without_hosts(parameters):
        return [{name: value for name, value in entry.items() if name != "vhost"} for entry in parameters]

    seen = compare(limits.definitions, in_version_4={"exported by host": without_hosts})
    assert (len(seen["exported parameters"]), seen["import"], seen["import past max-queues"]) == (2, 204, 400)


def test_max_queues(compare):
    seen = compare(limits.queues)
    assert (seen["third"][0], seen["after a delete"]) == (406, ACCEPTED)


@pytest.mark.parametrize("steps", [limits.host_connections, limits.user_connections])
def test_max_connections(compare, steps):
    seen = compare(steps)
    assert (seen["third"][0], seen["after a close"]) == (530, ACCEPTED)


def test_max_channels(compare):
    def naming_the_user(refusal):
        """RabbitMQ 4.2 puts its node's name where the user's belongs, and no version names the method."""
        code, text, _ = refusal
        return code, re.sub("user '.*'", "user 'ann'", text), (20, 10)

    seen = compare(limits.channels, instead=dict.fromkeys(["third", "at a limit of 0"], naming_the_user))
    assert (seen["third"][0], seen["after a close"]) == (530, ACCEPTED)


def test_the_routes_for_operator_policies(compare):
    newer = [{"definition": {"overflow": "reject-publish"}}, {"definition": {"target-group-size": 3}},
             {"definition": {"queue-version": 2}}, {"apply-to": "quorum_queues"}]
    seen = compare(policies.routes, in_version_4={f"set with {change}": 201 for change in newer},
                   instead={"set with {'definition': 5}": 400})  # RabbitMQ fails with 500.
    assert (seen["set"], seen["set by a policymaker"]) == (201, 401)


@pytest.mark.parametrize("seed", [1, 2])
def test_operator_policies_merge_with_policies_and_arguments(compare, rabbitmq, seed):
    queues = compare(policies.random_merges, seed, rabbitmq.version >= (4,)).values()
    assert any(queue["policy"] and queue["operator_policy"] for queue in queues)
    assert any(queue["refused"] for queue in queues) and len({len(queue["kept"]) for queue in queues}) > 3


def test_an_operator_policy_changes_a_queue_that_exists(compare):
    assert compare(policies.changes_to_a_live_queue)["trimmed at once"] == [b"m4", b"m5"]


def test_the_lowest_delivery_limit_applies(compare):
    assert list(compare(policies.quorum_delivery_limits).values()) == [(2, "delivery_limit")] * 3


def test_the_routes_for_topic_permissions(compare):
    assert [grant["exchange"] for grant in compare(topics.routes)["topic-permissions"]] == ["amq.topic", "later"]


def test_topic_permissions_guard_publishing_and_binding(compare):
    refusal = "ACCESS_REFUSED - write access to topic 'bob.b' in exchange 'news' in vhost 'shop' refused for user 'ann'"
    seen = compare(topics.refusals, in_version_4=dict.fromkeys(["CC bob.b", "BCC bob.b"], (403, refusal, (60, 40))))
    assert seen["routed"] == ["ann.direct", "bob.indirect"]


@pytest.mark.parametrize("seed", [1, 2])
def test_random_patterns_allow_the_same_keys(compare, seed):
    outcomes = list(compare(topics.random_patterns, seed).values())
    assert 0.2 < outcomes.count(ACCEPTED) / len(outcomes) < 0.8


def test_events_of_users_and_permissions(compare):
    # RabbitMQ announces nothing when a user is changed with a hash, which would leave a gap in the audit log.
    seen = compare(events.accounts, instead={"set an empty hash": ["user.password.cleared", "user.tags.set"]})
    assert seen["permit: permission.created"].items() >= {"read": "^a", "user_who_performed_action": "guest"}.items()


def test_events_of_hosts_and_their_limits(compare):
    classic, in_lab = with_headers(default_queue_type="classic"), with_headers(vhost="lab")
    seen = compare(events.hosts, in_version_4={
        "add a host: vhost.created": classic, "describe a host: vhost.updated": classic,
        "limit a host: vhost.limits.set": in_lab},
        instead={"delete a host: vhost.down": with_headers(user_who_performed_action="guest")})
    assert seen["limit a host: vhost.limits.set"]["max-queues"] == 3


def test_events_of_policies_and_parameters(compare):
    seen = compare(events.policies, in_version_4={"delete a global parameter": ["parameter.cleared"]})
    assert seen["set policies"] == ["policy.set", "queue.policy.updated"]


def test_events_of_clients_and_what_they_declare(compare):
    classic = with_headers(type="rabbit_classic_queue")
    seen = compare(events.clients,
                   in_version_4={"declare a queue: queue.created": classic, "delete a queue: queue.deleted": classic},
                   # RabbitMQ 4.2 loses the binding's event, which 3.10 sends.
                   instead={"delete a bound exchange": ["binding.deleted", "exchange.deleted"],
                            "fail to log in": ["user.authentication.failure"],
                            "disconnect: queue.deleted": with_headers(user_who_performed_action="ann")})
    assert (seen["consume: consumer.created"]["prefetch_count"], seen["declare them again"]) == (7, [])


def test_the_firehose(compare):
    # RabbitMQ lists the queue although there is none.
    seen = compare(events.firehose, instead={"a publish to an absent queue": with_headers(routed_queues=[])})
    assert [seen[step]["key"] for step in ("a publish", "a get")] == ["publish.amq.topic", "deliver.q"]
