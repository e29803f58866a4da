"""Which messages count as failed jobs, and how they are listed."""
import pika
import pytest

from broker_process import persistent
from console_scene import HOUR, back_off, dead_letters_to, park, park_after_retries, reject_first
from http_api import EVERYTHING, path
from waiting import wait_until


def groups(api, **query):
    return [(queue["name"], queue["state"], group["origin"], group["reason"], group["jobs"])
            for queue in api.get("failed-jobs", **query) for group in queue["groups"]]


def jobs(api, queue="parked", **query):
    return api.get("queues", "/", queue, "failed-jobs", **query)


def payloads(api, **query):
    return [job["payload"] for job in jobs(api, **query)]


def failures(api, queue="parked", **query):
    return [tuple(job["failure"][field] for field in ("origin", "reason", "attempts"))
            for job in jobs(api, queue, **query)]


def test_parked_jobs_are_counted_by_origin_and_reason_the_most_first(broker, api):
    channel = broker.channel()
    park(channel, "a")
    park(channel, "b", "c", source="billing", reason="no card")
    channel.basic_publish("", "parked", "never failed")
    assert api.get("failed-jobs") == api.get("failed-jobs", "/") == [{
        "vhost": "/", "name": "parked", "state": "parked", "messages": 4, "scanned": 4, "jobs": 3,
        "groups": [{"origin": "billing", "reason": "no card", "jobs": 2},
                   {"origin": "shipping", "reason": "rejected", "jobs": 1}]}]
    assert jobs(api) == api.get("queues", "/", "parked", "peek", count=3)
    assert api.request("GET", path("failed-jobs", "absent")).status == 404


def test_jobs_are_narrowed_by_origin_reason_text_and_scan(broker, api):
    channel = broker.channel()
    park(channel, "Ann", "x" * 70_000 + "ann")
    park(channel, "Bob", source="billing", reason="No card")
    assert payloads(api, origin="billing") == payloads(api, reason="No card") == payloads(api, search="CARD") == ["Bob"]
    assert payloads(api, search="ann") == payloads(api, scan=1) == ["Ann"]
    assert payloads(api, reason="No") == []
    assert (len(jobs(api)[1]["payload"]), jobs(api)[1]["payload_bytes"]) == (64 << 10, 70_003)
    assert payloads(api, truncate=1) == ["A", "x", "B"]
    assert groups(api, search="bob") == [("parked", "parked", "billing", "No card", 1)]
    assert api.get("failed-jobs", search="nowhere") == []
    assert api.get("failed-jobs", search="nowhere", scan=2, columns="scanned,jobs") == [{"scanned": 2, "jobs": 0}]


def test_a_job_that_a_worker_parked_has_the_queue_where_it_was_worked_on(broker, api):
    park_after_retries(broker.channel(), "job")
    assert groups(api) == [("given-up", "parked", "work", "rejected", 1)]
    assert failures(api, "given-up") == [("work", "rejected", 2)]


def test_a_reason_in_a_header_is_enough_and_is_cut_between_characters(broker, api):
    channel = broker.channel()
    channel.queue_declare("parked")
    for headers in {"x-exception-message": "timeout"}, {"x-failure-reason": "a" + "é" * 200}, {"x-failure-reason": ""}:
        channel.basic_publish("", "parked", "job", persistent(headers=headers))
    assert failures(api) == [(None, "timeout", 0), (None, "a" + "é" * 99, 0)]
    assert api.get("failed-jobs")[0]["jobs"] == 2


@pytest.mark.parametrize("arguments, state", [
    (dead_letters_to("", "shipping") | {"x-message-ttl": HOUR}, "waiting"),
    (dead_letters_to("", "elsewhere") | {"x-message-ttl": HOUR}, "parked"),
    (dead_letters_to("", "shipping"), "parked"),
])
def test_a_job_is_waiting_only_if_it_will_expire_back_to_its_origin(broker, api, arguments, state):
    channel = broker.channel()
    channel.queue_declare("elsewhere")
    channel.queue_declare("next", arguments=arguments)
    park(channel, "job", **dead_letters_to("", "next"))
    assert groups(api) == [("next", state, "shipping", "rejected", 1)]


def test_an_expired_message_has_failed_only_if_its_origin_has_had_a_consumer(broker, api):
    channel = broker.channel()
    for source, target in ("delay", "due"), ("work", "late"):
        channel.queue_declare(target)
        channel.queue_declare(source, arguments=dead_letters_to("", target))
    channel.basic_publish("", "work", "done")
    channel.basic_get("work", auto_ack=True)
    for source in "delay", "work":
        channel.basic_publish("", source, "job", pika.BasicProperties(expiration="1"))
    wait_until(lambda: all(api.get("queues", "/", name)["messages"] for name in ("due", "late")), "both have expired")
    assert groups(api) == [("late", "parked", "work", "expired", 1)]
    assert [job["failure"]["reason"] for job in api.get("queues", "/", "due", "peek")] == ["expired"]


def test_a_job_that_is_back_in_its_origin_has_not_failed(broker, api):
    channel = broker.channel()
    channel.queue_declare("wait", arguments=dead_letters_to("", "shipping") | {"x-message-ttl": 1})
    park(channel, "job", **dead_letters_to("", "wait"))
    wait_until(lambda: api.get("queues", "/", "shipping")["messages_ready"], "the job is back")
    assert api.get("failed-jobs") == jobs(api, "shipping") == []


def test_a_queue_with_a_consumer_is_listed_if_it_has_dead_letters_or_is_paused(broker, api):
    channel = broker.channel()
    park_after_retries(channel, "a", "b")
    park(channel, "a", "b")
    channel.basic_qos(prefetch_count=1)
    for name in "given-up", "parked":
        channel.basic_consume(name, lambda *_: None)
    assert groups(api) == [("parked", "parked", "shipping", "rejected", 1)]
    api.post("queues", "/", "given-up", "pause")
    assert api.names("failed-jobs") == ["given-up", "parked"]


@pytest.mark.parametrize("arrival", ["dead letter", "move"])
def test_a_queue_that_had_no_failure_is_read_again_when_one_takes_a_messages_place(broker, api, arrival):
    channel = broker.channel()
    channel.queue_declare("next")
    channel.basic_publish("", "next", "fresh")
    assert groups(api) == []
    channel.basic_get("next", auto_ack=True)
    park(channel, "job", **dead_letters_to("", "next" if arrival == "dead letter" else "parked"))
    api.post("queues", "/", "parked", "move", destination="next")
    assert groups(api) == [("next", "parked", "shipping", "rejected", 1)]


def test_a_queue_that_had_no_failure_is_read_again_when_one_is_requeued_in_a_messages_place(broker, api):
    channel = broker.channel()
    park(channel, "job")
    channel.basic_publish("", "parked", "fresh")
    tag = channel.basic_get("parked")[0].delivery_tag
    assert groups(api) == []
    channel.basic_get("parked", auto_ack=True)
    channel.basic_reject(tag)
    channel.queue_declare("parked", passive=True)
    assert groups(api) == [("parked", "parked", "shipping", "rejected", 1)]


def test_retries_that_wait_for_their_backoff_are_listed_apart(broker, api):
    back_off(broker.channel(), "a", "b")
    assert groups(api) == [("emails", "backing_off", "emails", "requeued", 2)]
    assert failures(api, "emails", delayed="true") == [("emails", "requeued", 1)] * 2
    assert jobs(api, "emails", delayed="true") == api.get("queues", "/", "emails", "delayed")
    assert jobs(api, "emails") == []


def test_a_job_at_its_delivery_limit_shows_every_attempt(broker, api):
    channel = broker.channel()
    park(channel, **{"x-queue-type": "quorum", "x-delivery-limit": 2})
    channel.basic_publish("", "shipping", "job")
    for _ in range(3):
        reject_first(channel, "shipping", requeue=True)
    assert wait_until(lambda: failures(api), "the job is parked") == [("shipping", "delivery_limit", 3)]


def test_a_malformed_history_of_deaths_is_read_as_far_as_it_goes(broker, api):
    channel = broker.channel()
    park(channel)
    rejected = {"reason": "rejected", "queue": "work"}
    for deaths in ("text", 7, [], [7], [{}], [{"reason": 7}], [{"reason": "rejected", "queue": 7}],
                   [None, rejected | {"count": -1}], [rejected | {"count": "many", "routing-keys": 7}]):
        channel.basic_publish("", "parked", "job", persistent(headers={"x-death": deaths}))
    assert failures(api) == [(None, "rejected", 0), ("work", "rejected", 0), ("work", "rejected", 0)]
    park(channel, "job")
    assert api.get("failed-jobs", columns="messages,jobs") == [{"messages": 10, "jobs": 4}]


def test_jobs_past_the_fiftieth_group_are_still_counted(broker, api):
    channel = broker.channel()
    channel.queue_declare("parked")
    for number in range(300):
        channel.basic_publish("", "parked", "job", persistent(headers={"x-failure-reason": f"error {number}"}))
    (queue,) = api.get("failed-jobs")
    assert (queue["jobs"], len(queue["groups"])) == (300, 50)
    assert jobs(api, page=3, page_size=140)["items"][-1]["failure"]["reason"] == "error 299"


def test_a_queues_jobs_cannot_be_sorted(broker, api):
    park(broker.channel(), "job")
    for query in {"sort": "id"}, {"sort_reverse": "true"}:
        assert api.request("GET", path("queues", "/", "parked", "failed-jobs", **query)).status == 400


def test_a_user_is_shown_only_the_queues_that_they_may_read(broker, api):
    channel = broker.channel()
    park(channel, "job")
    back_off(channel, "job")
    assert api.add_user("ann", "management", EVERYTHING | {"read": "^emails$"}).names("failed-jobs") == ["emails"]
    assert api.add_user("chief", "administrator").get("failed-jobs") == []


def test_the_list_leaves_out_the_queues_whose_jobs_cannot_be_listed(broker, api):
    channel = broker.channel()
    channel.queue_declare("private", exclusive=True)
    channel.queue_declare("stream", durable=True, arguments={"x-queue-type": "stream"})
    for name in "private", "stream":
        channel.basic_publish("", name, "job", persistent(headers={"x-failure-reason": "secret"}))
        assert api.request("GET", path("queues", "/", name, "failed-jobs")).status == 400
    assert api.get("failed-jobs") == []
