"""Which queues count as parking or wait queues, in the shapes of retrying that people build."""
import signal

from broker_process import drain, persistent
from console_scene import HOUR, dead_letters_to, park, reject_first
from waiting import wait_until


def holders(api):
    return [(queue["name"], queue["state"], group["origin"], group["reason"])
            for queue in api.get("failed-jobs") for group in queue["groups"]]


def take(channel, queue):
    _, properties, body = wait_until(lambda: (got := channel.basic_get(queue, auto_ack=True))[0] and got, "a job")
    return body, properties


def await_ready(api, queue):
    wait_until(lambda: api.get("queues", "/", queue)["messages_ready"], f"{queue} has a message")


def retried_by_republishing(channel, **headers):
    """A job that its worker has acknowledged, sent through the queue "wait", and got again."""
    for name, arguments in {"work": {}, "wait": dead_letters_to("", "work"), "parked": {}}.items():
        channel.queue_declare(name, arguments=arguments)
    channel.basic_publish("", "work", "job")
    channel.basic_publish("", "wait", take(channel, "work")[0], persistent(expiration="1", headers=headers))
    return take(channel, "work")


def test_a_job_that_was_republished_to_wait_and_then_parked_goes_back_to_its_work_queue(broker, api):
    channel = broker.channel()
    channel.basic_publish("", "parked", *retried_by_republishing(channel))
    assert holders(api) == [("parked", "parked", "work", "retried")]
    assert api.post("queues", "/", "parked", "move", to_origin=True) == {"moved": 1, "not_moved": 0}
    assert holders(api) == []
    assert drain(channel, "work") == [b"job"]


def test_a_republished_job_is_waiting_in_its_wait_queue_and_nothing_once_it_is_back(broker, api):
    channel = broker.channel()
    body, properties = retried_by_republishing(channel, **{"x-failure-reason": "timeout"})
    channel.basic_publish("", "wait", body, persistent(headers=properties.headers, expiration=str(HOUR)))
    channel.basic_publish("", "wait", body, persistent(headers=properties.headers, expiration="1"))
    await_ready(api, "work")
    assert holders(api) == [("wait", "waiting", "work", "timeout")]
    assert api.names("queues", problem="no_consumer") == ["work"]


def test_a_job_in_the_first_of_two_wait_queues_is_waiting(broker, api):
    channel = broker.channel()
    channel.queue_declare("first", arguments=dead_letters_to("", "second") | {"x-message-ttl": HOUR})
    channel.queue_declare("second", arguments=dead_letters_to("", "shipping") | {"x-message-ttl": HOUR})
    park(channel, "job", **dead_letters_to("", "first"))
    assert holders(api) == [("first", "waiting", "shipping", "rejected")]


def test_another_subscribers_copy_of_a_retried_job_is_not_parked(broker, api):
    channel = broker.channel()
    channel.queue_declare("wait", arguments=dead_letters_to("amq.fanout", "") | {"x-message-ttl": 1})
    for name, arguments in {"work": dead_letters_to("", "wait"), "sibling": {}}.items():
        channel.queue_declare(name, arguments=arguments)
        channel.queue_bind(name, "amq.fanout")
    channel.basic_publish("", "work", "job")
    reject_first(channel, "work")
    await_ready(api, "sibling")
    assert holders(api) == []


def test_one_job_with_an_old_history_does_not_make_a_parking_queue(broker, api):
    channel = broker.channel()
    park(channel, "job")
    channel.queue_declare("next")
    channel.basic_publish("", "next", *take(channel, "parked"))
    for _ in range(5):
        channel.basic_publish("", "next", "fresh")
    assert holders(api) == []


def test_dead_letters_are_found_behind_other_messages(broker, api):
    channel = broker.channel()
    park(channel)
    for _ in range(30):
        channel.basic_publish("", "parked", "a test")
    park(channel, "job")
    assert holders(api) == [("parked", "parked", "shipping", "rejected")]


def test_a_subscriber_with_a_ttl_whose_workers_never_came_back_is_reported_with_its_expired_jobs(broker, api):
    channel = broker.channel()
    channel.queue_declare("late", durable=True)
    channel.queue_declare("pay", durable=True, arguments=dead_letters_to("", "late") | {"x-message-ttl": HOUR})
    channel.queue_bind("pay", "amq.topic", "#")
    channel.basic_publish("amq.topic", "pay", "expires", persistent(expiration="1"))
    channel.basic_publish("amq.topic", "pay", "stays", persistent())
    await_ready(api, "late")
    broker.restart(signal.SIGTERM)
    assert holders(api) == [("late", "parked", "pay", "expired")]
    assert api.names("queues", problem="no_consumer") == ["late", "pay"]


def test_a_search_passes_over_the_names_of_fields(broker, api):
    channel = broker.channel()
    park(channel, "a", reason="timed out")
    park(channel, "b")
    assert [job["payload"] for job in api.get("queues", "/", "parked", "failed-jobs", search="time")] == ["a"]


def test_dead_letters_that_no_queue_takes_are_a_problem(broker, api):
    channel = broker.channel()
    park(channel, "job", **dead_letters_to("", "absent"), **{"x-dead-letter-strategy": "at-least-once"})
    assert api.get("queues", problem="held_dead_letters", columns="name,messages_dlx") == [
        {"name": "shipping", "messages_dlx": 1}]
