"""Showing, discarding and retrying messages by their ids."""
import signal

import pytest

from broker_process import drain, persistent
from console_scene import HOUR, back_off, reject_first
from http_api import Api, path

KINDS = {"classic": {}, "priority": {"x-max-priority": 3}, "lifo": {"x-queue-order": "lifo"},
         "conflating": {"x-conflate": True}, "deduplicating": {"x-message-deduplication": True},
         "quorum": {"x-queue-type": "quorum"}}
BACKOFF = {"x-delayed-retry-type": "all", "x-delayed-retry-min": HOUR}


def fill(channel, arguments, bodies="abc"):
    channel.queue_declare("jobs", durable=True, arguments=arguments)
    channel.queue_bind("jobs", "amq.fanout")
    for priority, body in enumerate(bodies):
        headers = {"x-deduplication-header": body, "x-failure-reason": "broken"}
        channel.basic_publish("amq.fanout", body, body, persistent(priority=priority, headers=headers))


def ids(api, queue="jobs", place="peek", **query):
    return {message["payload"]: message["id"] for message in api.get("queues", "/", queue, place, **query)}


def act(api, action, chosen, queue="jobs"):
    return api.post("queues", "/", queue, action, ids=chosen)


@pytest.mark.parametrize("kind", KINDS)
def test_a_failed_job_in_any_kind_of_queue_is_found_and_stays_discarded_after_a_crash(broker, api, kind):
    fill(broker.channel(), KINDS[kind])
    found = ids(api, place="failed-jobs")
    assert found == ids(api) and api.get("failed-jobs")[0]["jobs"] == 3
    assert act(api, "discard", [found["b"], found["b"]]) == {"discarded": 1, "not_found": 1}
    broker.restart(signal.SIGKILL)
    assert sorted(drain(broker.channel(), "jobs")) == [b"a", b"c"]


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "conflating"])
def test_waiting_retries_in_any_kind_of_queue_are_hurried_and_discarded(broker, api, kind):
    channel = broker.channel()
    fill(channel, KINDS[kind] | BACKOFF)
    for _ in range(3):
        reject_first(channel, "jobs", requeue=True)
    channel.queue_declare("jobs", passive=True)
    waiting = ids(api, place="delayed")
    assert act(api, "retry", [waiting["b"]]) == {"retried": 1, "not_found": 0}
    assert act(api, "retry", [waiting["b"]]) == {"retried": 0, "not_found": 1}
    assert act(api, "discard", [waiting["a"]]) == {"discarded": 1, "not_found": 0}
    assert (list(ids(api)), list(ids(api, place="delayed"))) == (["b"], ["c"])
    broker.restart(signal.SIGKILL)
    assert (list(ids(api)), list(ids(api, place="delayed"))) == (["b"], ["c"])
    assert act(api, "discard", list(waiting.values())) == {"discarded": 2, "not_found": 1}
    assert api.get("queues", "/", "jobs")["messages"] == 0


@pytest.mark.parametrize("stop", [lambda broker: broker.cut_power(), lambda broker: broker.stop()],
                         ids=["power cut", "stop"])
def test_what_was_done_to_retries_on_many_pages_is_stored_before_the_answer(faulty_broker, stop):
    api, bodies = Api(faulty_broker), [f"{number:02}" for number in range(99)]
    back_off(faulty_broker.channel(), *bodies, queue="jobs")
    waiting = list(ids(api, place="delayed", count=99).values())
    assert act(api, "discard", waiting[:40])["discarded"] == 40
    assert act(api, "retry", waiting[40::2])["retried"] == 30
    stop(faulty_broker)
    faulty_broker.start()
    assert (list(ids(api, count=99)), list(ids(api, place="delayed", count=99))) == (bodies[40::2], bodies[41::2])


def test_a_hurried_retry_reaches_a_consumer_that_was_waiting(broker, api):
    channel = broker.channel()
    back_off(channel, "job", queue="jobs")
    channel.basic_consume("jobs", lambda *_: channel.stop_consuming(), auto_ack=True)
    act(api, "retry", [ids(api, place="delayed")["job"]])
    channel.start_consuming()
    assert api.get("queues", "/", "jobs")["messages"] == 0


def test_a_discarded_job_may_be_submitted_again(broker, api):
    channel = broker.channel()
    fill(channel, KINDS["deduplicating"] | BACKOFF, "ab")
    chosen = list(ids(api).values())
    reject_first(channel, "jobs", requeue=True)
    channel.queue_declare("jobs", passive=True)
    assert act(api, "discard", chosen)["discarded"] == 2
    fill(channel, KINDS["deduplicating"] | BACKOFF, "ab")
    assert drain(channel, "jobs") == [b"a", b"b"]


@pytest.mark.parametrize("kind", ["classic", "conflating"])
def test_an_id_never_names_a_delivered_message_or_a_later_one(broker, api, kind):
    channel = broker.channel()
    fill(channel, KINDS[kind])
    old = ids(api)
    tag = channel.basic_get("jobs")[0].delivery_tag
    assert act(api, "discard", [old["a"]]) == {"discarded": 0, "not_found": 1}
    channel.basic_ack(tag)
    channel.queue_purge("jobs")
    fill(channel, KINDS[kind], "def")
    assert act(api, "discard", list(old.values()))["discarded"] == 0
    assert drain(channel, "jobs") == [b"d", b"e", b"f"]
    broker.restart(signal.SIGTERM)
    fill(broker.channel(), KINDS[kind], "ghi")
    assert act(api, "discard", list(old.values()))["discarded"] == 0


def test_a_faulty_request_discards_nothing(broker, api):
    channel = broker.channel()
    fill(channel, {})
    good = ids(api)["a"]
    for action in "discard", "retry":
        for body in {}, {"ids": [good, "first"]}, {"ids": [good, 7]}, {"ids": [good] * 1001}:
            assert api.request("POST", path("queues", "/", "jobs", action), body).status == 400
    assert act(api, "discard", []) == {"discarded": 0, "not_found": 0}
    assert act(api, "retry", [good]) == {"retried": 0, "not_found": 1}
    channel.queue_declare("stream", durable=True, arguments={"x-queue-type": "stream"})
    channel.queue_declare("other")
    assert api.request("POST", path("queues", "/", "stream", "discard"), {"ids": [good]}).status == 400
    assert act(api, "discard", [good], "other")["discarded"] == 0
    assert len(ids(api)) == 3


def test_a_peek_shows_only_the_message_with_an_id_if_it_is_in_the_range(broker, api):
    fill(broker.channel(), {})
    last = ids(api)["c"]
    assert ids(api, id=last) == ids(api, id=last, offset=2, count=1) == {"c": last}
    assert ids(api, id=last, count=2) == {}


def test_the_id_of_a_conflated_message_does_not_name_the_one_that_replaced_it(broker, api):
    channel = broker.channel()
    channel.queue_declare("prices", arguments={"x-conflate": True})
    channel.basic_publish("", "prices", "old")
    (old,) = api.get("queues", "/", "prices", "peek")
    channel.basic_publish("", "prices", "new")
    assert api.post("queues", "/", "prices", "discard", ids=[old["id"]]) == {"discarded": 0, "not_found": 1}
    (new,) = api.get("queues", "/", "prices", "peek")
    assert api.post("queues", "/", "prices", "discard", ids=[new["id"]]) == {"discarded": 1, "not_found": 0}
