"""The regular expressions of permissions and policies."""
import signal

import pytest

from http_api import EVERYTHING, Api, path

# Each pattern, the names that it matches, and some that it does not. RabbitMQ 4.2.5 agrees on all of these.
AS_ON_RABBITMQ = [
    (r"^[a-zA-Z0-9-_]+$", ["a-b_9"], ["a.b"]),
    (r"^[\w-.]+$", ["a-b.c"], ["a/b", "a,b"]),
    (r"^[^\w-.]$", ["/"], ["-", ".", "a"]),
    (r"^[\w-\s]+$", ["a- b"], ["a.b"]),
    (r"^[\w-.-9]+$", ["a-/"], [","]),
    (r"^[[:alpha:]-.]+$", ["a-."], ["5"]),
    (r"^[\p{Lu}-.]+$", ["A-."], ["a"]),
    (r"^[]\d-z]+$", ["]5-z"], ["y"]),
    (r"^\Q[\w-.]\E$", [r"[\w-.]"], ["a"]),
    (r"^\[\w-.\]$", ["[a-b]"], ["a"]),
    (r"^[\<\B]\y(?P<n>a)(?P=n)$", ["<yaa", "Byaa"], ["yaa"]),
    (r"^(?!amq\.)(?i)Q", ["q"], ["aq"]),
    (r"(?<=a|bc)d", ["ad", "bcd"], ["cd"]),
    (r"(*UTF8)^.$", ["\u00e9"], ["ab"]),
    (r"^{user}-", ["{user}-a"], ["user-a"]),
]
# What these meant when Leveret matched with Boost.Regex.
AS_STORED_EARLIER = [
    (r"\<jobs\>", ["jobs", "a.jobs.b"], ["ajobs", "jobs2"]),
    (r"\`a.\'", ["ab"], ["aab", "`ab'"]),
    (r"^a{1, 2}$", ["aa"], ["aaa", "a{1, 2}"]),
    (r"^[[:d:]]\u\l$", ["5Aa"], ["5aA", "dul"]),
    (r"^\pl\P{alpha}$", ["a5"], ["A5", "ab"]),
    (r"^[[.hyphen.]]$", ["-"], ["h"]),
    (r"^(?<n>a)(?<n>b)$", ["ab"], ["aa"]),
    (r"^jobs.?$", ["jobs"], ["jobs\n", "jobs\r", "a\njobs"]),
]


@pytest.mark.parametrize("pattern, matched, others", AS_ON_RABBITMQ + AS_STORED_EARLIER,
                         ids=[case[0] for case in AS_ON_RABBITMQ + AS_STORED_EARLIER])
def test_a_stored_pattern_matches_the_right_names(broker, pattern, matched, others):
    api = Api(broker)
    clerk = api.add_user("clerk", "management", EVERYTHING | {"configure": pattern})
    api.post("definitions", policies=[{"name": "p", "pattern": pattern, "definition": {"max-length": 1}}],
             queues=[{"name": name} for name in matched + others])
    broker.restart(signal.SIGTERM)
    assert api.get("policies", "/", "p")["pattern"] == pattern
    assert {queue["name"] for queue in api.get("queues") if queue["policy"]} == set(matched)
    assert [name for name in matched + others
            if clerk.request("PUT", path("queues", "/", name), {"durable": True}).status == 204] == matched


def test_a_mistake_in_a_pattern_is_named(broker):
    for pattern, cause in [("(a", "missing closing parenthesis at offset 2"), ("*", "quantifier"), ("a\\", "at end"),
                           ("[z-a]", "range out of order"), (r"\x{zz}", "non-hex"), (r"[\w-.", "terminating ]"),
                           (r"\p", "malformed"), (r"\p{", "malformed")]:
        reply = Api(broker).request("PUT", path("policies", "/", "p"), {"pattern": pattern, "definition": {}})
        assert reply.status == 400 and cause in reply.reason, (pattern, reply)


@pytest.mark.parametrize("pattern, name", [
    (r"^(a+)+$|!", "a" * 200 + "!"), (r"(a+)+\d|!$", "aaaaaaaaaaaaaa." * 16 + "!"),
], ids=["at one place", "at many places"])
def test_a_pattern_that_backtracks_for_too_long_does_not_match(broker, pattern, name):
    api = Api(broker)
    api.put("policies", "/", "p", pattern=pattern, definition={"max-length": 1})
    for queue, policy in ("a!", "p"), (name, None):
        api.put("queues", "/", queue)
        assert api.get("queues", "/", queue)["policy"] == policy
    broker.wait_for_log("counts as no match")


@pytest.mark.parametrize("start", ["^", "", "^other$|"])
def test_a_long_name_may_spend_all_its_steps_at_one_place(broker, start):
    api = Api(broker)
    name = "a.b" + "c" * 250
    api.put("policies", "/", "p", pattern=start + r".*.*\.b", definition={"max-length": 1})
    api.put("queues", "/", name)
    assert api.get("queues", "/", name)["policy"] == "p"


def test_a_pattern_that_only_boost_reads_is_named_once(broker):
    for pattern in r"[\w-.]", r"[.-\w]", r"[.-\w]":
        Api(broker).put("policies", "/", "p", pattern=pattern, definition={"max-length": 1})
    broker.stop()
    (warning,) = [line for line in broker.log if "Boost.Regex" in line]
    assert r"warning: the pattern '[.-\w]' is not in PCRE's syntax" in warning
