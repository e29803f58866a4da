"""Past samples of depths and counts, and the queues that need attention."""
from console_scene import HOUR, back_off, dead_letters_to
from http_api import EVERYTHING, path
from waiting import wait_until

MINUTE = {"lengths_age": 60, "lengths_incr": 5, "msg_rates_age": 60, "msg_rates_incr": 5}


def latest(figures, name):
    return figures[f"{name}_details"]["samples"][0]["sample"]


def test_samples_follow_each_object_and_add_up_over_the_hosts_that_a_user_sees(broker, api):
    api.put("vhosts", "shop")
    clerk = api.add_user("clerk", "management", EVERYTHING, "shop")
    for host, count in ("/", 3), ("shop", 4):
        api.put("queues", host, "jobs")
        api.post("bindings", host, "e", "amq.direct", "q", "jobs", routing_key="job")
        for key in ["job"] * count + ["nowhere"]:
            api.publish("amq.direct", key, "job", host)
    channel = broker.channel()
    channel.basic_ack(channel.basic_get("jobs")[0].delivery_tag)
    channel.basic_get("jobs")
    back_off(channel, "job")
    wait_until(lambda: latest(api.get("queues", "/", "emails", **MINUTE), "messages_delayed") == 1, "a sample is taken")

    queue = api.get("queues", "/", "jobs", **MINUTE)
    assert [latest(queue, name) for name in ("messages", "messages_ready", "messages_unacknowledged")] == [2, 1, 1]
    assert [latest(queue["message_stats"], name) for name in ("publish", "deliver_get", "ack")] == [3, 2, 1]
    assert latest(api.get("queues", "shop", **MINUTE)[0], "messages") == 4
    flow = api.get("exchanges", "shop", "amq.direct", **MINUTE)["message_stats"]
    assert (latest(flow, "publish_in"), latest(flow, "publish_out")) == (5, 4)
    assert [latest(host, "messages") for host in api.get("vhosts", **MINUTE)] == [3, 4]
    totals = [asker.get("overview", **MINUTE, **query)["queue_totals"]
              for asker, query in [(api, {}), (api, {"vhost": "/"}), (clerk, {}), (clerk, {"vhost": "/"})]]
    assert [(total["messages"], latest(total, "messages")) for total in totals] == [(7, 7), (3, 3), (4, 4), (0, 0)]

    details = queue["messages_details"]
    times, depths = ([sample[field] for sample in details["samples"]] for field in ("timestamp", "sample"))
    assert times == list(range(times[0], times[-1] - 1, -5000)) and times[0] % 5000 == 0
    assert abs(details["avg"] - sum(depths) / len(depths)) < 0.06
    assert abs(details["avg_rate"] - (depths[0] - depths[-1]) * 1000 / (times[0] - times[-1])) < 0.06

    api.delete("queues", "shop", "jobs")
    api.put("queues", "shop", "jobs")
    assert latest(api.get("queues", "shop", "jobs", **MINUTE), "messages") == 0


def test_samples_come_only_for_an_age_with_an_increment(api):
    api.put("queues", "/", "jobs")

    def sampled(**query):
        queue = api.get("queues", "/", "jobs", **query)
        return "samples" in queue["messages_details"], "samples" in queue["message_stats"]["publish_details"]

    assert sampled() == sampled(lengths_age=60) == sampled(msg_rates_incr=5) == (False, False)
    assert sampled(lengths_age=0, lengths_incr=1) == sampled(lengths_age=10**18, lengths_incr=10**18) == (True, False)
    assert sampled(msg_rates_age=60, msg_rates_incr=5) == (False, True)


def test_a_faulty_age_or_increment_is_refused(api):
    for kind in "overview", "vhosts", "queues", "exchanges":
        for name, value in ("lengths_incr", 0), ("lengths_age", -1), ("msg_rates_age", "soon"), ("msg_rates_incr", 1.5):
            reply = api.request("GET", path(kind, **MINUTE | {name: value}))
            assert reply.status == 400 and name in reply.reason


def test_a_queue_shows_its_problems_unless_it_is_empty_a_stream_or_a_wait_queue(broker, api):
    channel = broker.channel()
    channel.queue_declare("empty")
    for name, arguments in {"alone": {}, "stuck": {}, "stream": {"x-queue-type": "stream"},
                            "wait": dead_letters_to("", "stuck") | {"x-message-ttl": HOUR}}.items():
        channel.queue_declare(name, durable=True, arguments=arguments)
        for _ in range(2):
            channel.basic_publish("", name, "job")
    channel.basic_qos(prefetch_count=1)
    channel.basic_consume("stuck", lambda *_: None)

    assert api.names("queues", problem="no_consumer") == ["alone"]
    assert api.names("queues", problem="old_messages") == []
    assert api.names("queues", problem="old_messages", old_after=0) == ["alone", "stuck"]
    assert api.get("queues", "/", "alone", old_after=0)["problems"] == ["no_consumer", "old_messages"]
    assert api.request("GET", path("queues", problem="slow")).status == 400


def test_a_queue_that_keeps_filling_is_growing(broker, api):
    channel = broker.channel()
    for name in "filling", "steady":
        channel.queue_declare(name)
    channel.basic_publish("", "steady", "job")

    def publish_and_look():
        channel.basic_publish("", "filling", "job")
        return api.names("queues", problem="growing")

    assert wait_until(publish_and_look, "a queue is growing") == ["filling"]
