"""The routes that the console uses, asked of a follower before and after a switchover."""
from console_scene import back_off, park
from event_stream import EventStream, declare_cache, set_value
from http_api import Api


def test_a_follower_relays_the_consoles_routes_and_their_changes_outlast_a_switchover(cluster):
    leader = cluster.leader()
    follower, successor = cluster.followers()
    api, channel = follower.api, follower.channel()
    park(channel, "kept", "discarded")
    back_off(channel, "waits", "hurried")
    channel.connection.close()

    def jobs(queue, place):
        return {job["payload"]: job["id"] for job in api.get("queues", "/", queue, place)}

    parked = jobs("parked", "failed-jobs")
    assert api.post("queues", "/", "parked", "discard", ids=[parked["discarded"]])["discarded"] == 1
    assert api.post("queues", "/", "emails", "retry", ids=[jobs("emails", "delayed")["hurried"]])["retried"] == 1
    assert api.get("audit", name="queue.")[0]["event"] == "queue.retried"
    api.add_user("ann", "management").put("whoami", "password", password="new")
    declare_cache(api)
    stream = EventStream(api, patterns=["gold"])
    stream.snapshot()
    set_value(api, "gold", "1")
    assert next(stream).brief == ("value", "gold", "1")

    for target in successor, leader:
        api.post("cluster", "switchover", to=target.name)
        assert cluster.wait_until_in_sync() is target
        assert jobs("parked", "failed-jobs") == {"kept": parked["kept"]}
        assert (list(jobs("emails", "peek")), list(jobs("emails", "delayed"))) == (["hurried"], ["waits"])
        assert api.names("failed-jobs") == ["emails", "parked"]
        depths = api.get("overview", lengths_age=60, lengths_incr=5)["queue_totals"]["messages_details"]
        assert depths["samples"][0]["sample"] == 3
        assert Api(follower, "ann", "new").get("whoami", "vhosts") == []
    assert list(stream) == []
