"""A cache's history, conditional writes over HTTP, policies, replies and resuming, on the real program."""
import shutil
import signal

import pika
import pytest

from broker_process import FREE_PORTS, persistent
from http_api import Api, path
from replay_clients import put, snapshot
from test_metrics import samples, scrape
from waiting import wait_until

DIRECT = "amq.rabbitmq.reply-to"
GOLD = path("exchanges", "/", "prices", "values", "gold")


@pytest.fixture
def channel(broker):
    """The cache "prices" keeps three changes of each key, and "plain" has neither a history nor revisions."""
    channel = broker.channel()
    channel.exchange_declare("prices", "x-lvc", durable=True, arguments={"x-lvc-match": "topic", "x-lvc-history": 3})
    channel.exchange_declare("plain", "x-lvc", durable=True, arguments={"x-lvc-match": "topic"})
    return channel


def history(api, key, cache="prices", **query):
    return [None if change["deleted"] else change["payload"]
            for change in api.get("exchanges", "/", cache, "values", key, "history", **query)]


def write(api, payload, headers=None, target=GOLD, **fields):
    return api.request("PUT", target, {"payload": payload} | fields, headers)


def keys(api, cache):
    return sorted(value["key"] for value in api.get("exchanges", "/", cache, "values"))


def ask(channel, key, body, reply_to=DIRECT, **headers):
    """Returns the answer's headers and body."""
    answers = []
    tag = channel.basic_consume(reply_to, lambda *delivery: answers.append(delivery[2:]), auto_ack=True)
    named = {"x-lvc-" + name.replace("_", "-"): value for name, value in headers.items()}
    channel.basic_publish("prices", key, body,
                          persistent(reply_to=reply_to, correlation_id="7", headers={"x-lvc-reply": True} | named))
    while not answers:
        channel.connection.process_data_events(time_limit=None)
    channel.basic_cancel(tag)
    ((properties, answer),) = answers
    assert properties.correlation_id == "7"
    return properties.headers, answer


def test_a_history_is_the_last_changes_oldest_first_and_outlives_a_crash(broker, api, channel):
    for body in b"1", b"2", None, b"4":
        put(channel, "prices", "gold", body)
    changes = api.call("GET", GOLD + "/history")
    revisions = [change["revision"] for change in changes]
    assert revisions == sorted(set(revisions)) and revisions[-1] == api.call("GET", GOLD)["revision"]
    assert [history(api, "gold", count=count) for count in (0, 1, 2, 9)] == [[], ["4"], [None, "4"], ["2", None, "4"]]

    broker.restart(signal.SIGKILL)
    assert api.call("GET", GOLD + "/history") == changes
    assert snapshot(broker.channel(), "prices", history=3).changes == [("gold", b"2"), ("gold", None), ("gold", b"4")]


def test_a_deleted_key_has_a_history_and_an_unknown_one_has_none(api, channel):
    for cache in "prices", "plain":
        put(channel, cache, "a/b", b"1")
        put(channel, cache, "a/b", b"2")
    api.delete("exchanges", "/", "prices", "values", "a/b")
    assert (history(api, "a/b"), history(api, "a/b", "plain")) == (["1", "2", None], ["2"])
    for cache, key, query, status in [("prices", "absent", {}, 404), ("absent", "a/b", {}, 404),
                                      ("amq.topic", "a/b", {}, 400), ("prices", "a/b", {"count": "few"}, 400)]:
        assert api.request("GET", path("exchanges", "/", cache, "values", key, "history", **query)).status == status


def test_a_put_answers_the_revision_reaches_subscribers_and_is_synced(faulty_broker):
    api, channel = Api(faulty_broker), faulty_broker.channel()
    channel.exchange_declare("prices", "x-lvc", durable=True, arguments={"x-lvc-revisions": True})
    channel.queue_declare("watcher")
    channel.queue_bind("watcher", "prices", "gold")
    created = write(api, "1")
    replaced = write(api, "Mg==", payload_encoding="base64", properties={"content_type": "text/plain"})
    assert (created.status, replaced.status) == (201, 200)
    for reply, body in (created, b"1"), (replaced, b"2"):
        _, properties, delivered = channel.basic_get("watcher")
        revision = properties.headers["x-lvc-revision"]
        assert (reply.json, reply.headers["ETag"], delivered) == (
            {"key": "gold", "revision": revision}, f'"{revision}"', body)

    last = write(api, "3", properties={"delivery_mode": 2})
    faulty_broker.cut_power()
    faulty_broker.start()
    shown = api.request("GET", GOLD)
    assert (shown.json["payload"], shown.headers["ETag"]) == ("3", last.headers["ETag"])


def test_a_put_happens_only_if_its_condition_holds(api, channel):
    assert [write(api, "no", {"If-Match": tag}).status for tag in ("*", '"1"')] == [412, 412]
    stale = write(api, "1", {"If-None-Match": "*"}).headers["ETag"]
    current = write(api, "2", {"If-Match": stale})
    revision = current.json["revision"]
    for condition in {"If-Match": stale}, {"If-Match": "0"}, {"If-None-Match": "*"}, {"If-None-Match": f'"{revision}"'}:
        refused = write(api, "no", condition)
        assert (refused.status, refused.reason) == (412, f"the key is at revision {revision}")
    assert write(api, "no", {"If-Match": "yesterday"}).status == 400
    assert write(api, "3", {"If-Match": f"{stale}, {revision}"}).status == 200
    assert history(api, "gold") == ["1", "2", "3"]


def test_a_delete_happens_only_if_its_condition_holds(api, channel):
    stale, current = (write(api, payload).headers["ETag"] for payload in "12")
    assert [api.request("DELETE", GOLD, headers={"If-Match": tag}).status for tag in (stale, current, current)] == [
        412, 204, 412]
    assert write(api, "3", {"If-Match": "0"}).status == 201
    assert history(api, "gold") == ["2", None, "3"]


def test_a_put_can_increment_and_a_bad_one_changes_nothing(api, channel):
    increment = {"headers": {"x-lvc-op": "increment"}}
    assert [write(api, amount, properties=increment).status for amount in ("5", "-2", "many")] == [201, 200, 400]
    assert api.request("PUT", GOLD, {}).status == 400
    for cache, key, status in ("prices", "k" * 256, 400), ("amq.topic", "gold", 400), ("absent", "gold", 404):
        assert write(api, "1", target=path("exchanges", "/", cache, "values", key)).status == status
    assert (keys(api, "prices"), history(api, "gold")) == (["gold"], ["5", "3"])


def test_a_policy_changes_a_live_cache_and_keeps_its_values(broker, api, channel):
    for key in "abc":
        put(channel, "plain", key, b"1")
    definition = {"lvc-history": 2, "lvc-max-keys": 2, "lvc-max-bytes": 10 ** 6, "lvc-ttl": 3_600_000}
    api.put("policies", "/", "bounded", pattern="^plain$", definition=definition, **{"apply-to": "exchanges"})
    wait_until(lambda: keys(api, "plain") == ["b", "c"], "the oldest key is evicted")
    for body in b"2", b"3":
        put(channel, "plain", "c", body)
    broker.restart(signal.SIGKILL)
    assert api.get("exchanges", "/", "plain")["effective_policy_definition"] == definition
    assert history(api, "c", "plain") == ["2", "3"]
    assert api.get("exchanges", "/", "plain", "values", "b")["expires_at"] is not None

    api.delete("policies", "/", "bounded")
    assert history(api, "c", "plain") == ["3"]
    assert api.get("exchanges", "/", "plain", "values", "b")["expires_at"] is None


def test_a_ttl_policy_expires_values_that_are_already_there(api, channel):
    put(channel, "plain", "gold", b"1")
    api.put("policies", "/", "brief", pattern="^plain$", definition={"lvc-ttl": 1})
    wait_until(lambda: api.get("exchanges", "/", "plain")["cached_keys"] == 0, "the value expires")


def test_a_policy_moves_with_the_definitions_and_the_smaller_limit_counts(api, channel, start_broker, tmp_path):
    api.put("policies", "/", "long", pattern="^(prices|plain)$", definition={"lvc-history": 4})
    other = start_broker("--data-dir", tmp_path / "other", *FREE_PORTS)
    Api(other).call("POST", "/api/definitions", api.get("definitions"))
    assert Api(other).get("definitions")["policies"] == api.get("definitions")["policies"]
    channel = other.channel()
    for cache, expected in ("prices", "345"), ("plain", "2345"):
        for body in "12345":
            put(channel, cache, "gold", body)
        assert history(Api(other), "gold", cache) == list(expected)
    assert [line for line in other.log if "not used" in line] == []


def test_a_bad_policy_is_refused_by_the_api_and_by_an_import(api):
    for key, value in ("lvc-history", 0), ("lvc-history", 1001), ("lvc-ttl", -1), ("lvc-max-keys", "many"):
        policy = {"vhost": "/", "name": "bad", "pattern": "", "definition": {key: value}}
        for reply in (api.request("PUT", path("policies", "/", "bad"), policy),
                      api.request("POST", "/api/definitions", {"policies": [policy]})):
            assert reply.status == 400 and key in reply.reason
    assert api.get("policies") == []


def test_a_direct_reply_tells_what_became_of_a_write(broker, api, channel):
    channel = broker.channel(confirms=False)
    headers, total = ask(channel, "gold", b"5", op="increment")
    revision = api.call("GET", GOLD)["revision"]
    assert (headers, total) == ({"x-lvc-result": "applied", "x-lvc-revision": revision}, b"5")
    assert ask(channel, "gold", b"9", if_revision=0) == ({"x-lvc-result": "conflict", "x-lvc-revision": revision}, b"")
    assert ask(channel, "absent", b"", op="delete") == ({"x-lvc-result": "unchanged", "x-lvc-revision": 0}, b"")
    headers, _ = ask(channel, "gold", b"%d" % (2 ** 63 - 1), op="increment")
    assert (headers["x-lvc-result"], headers["x-lvc-revision"]) == ("refused", revision) and headers["x-lvc-error"]
    assert ask(channel, "gold", b"2", op="increment")[1] == b"7"


@pytest.mark.parametrize("may_write, reply_to, is_answered", [
    ("prices", DIRECT, True), ("prices|answers", "answers", True), (r"prices|amq\.default", "answers", True),
    ("prices", "answers", False),
])
def test_a_reply_goes_only_where_the_user_could_publish(broker, api, channel, may_write, reply_to, is_answered):
    channel.queue_declare("answers")
    user = api.add_user("user", "management", {"configure": "", "write": f"^({may_write})$", "read": ".*"})
    limited = broker.connect(credentials=pika.PlainCredentials("user", "user")).channel()
    if is_answered:
        assert ask(limited, "gold", b"1", reply_to)[0]["x-lvc-result"] == "applied"
        return
    asking = {"reply_to": reply_to, "headers": {"x-lvc-reply": True}}
    with pytest.raises(pika.exceptions.ChannelClosedByBroker, match="403.*a reply to 'answers' needs write access"):
        limited.basic_publish("prices", "gold", b"1", persistent(**asking))
        limited.basic_qos()
    assert write(user, "1", properties=asking).status == 401
    assert (keys(api, "prices"), api.get("queues", "/", "answers")["messages"]) == ([], 0)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM], ids=lambda how: how.name)
def test_a_resume_after_a_restart_has_only_what_changed(broker, api, channel, how):
    for key in "gold", "lead", "tin":
        put(channel, "prices", key, b"1")
    revision = snapshot(channel, "prices").revision
    put(channel, "prices", "lead", None)
    broker.restart(how)
    put(broker.channel(), "prices", "tin", b"2")
    resumed = snapshot(broker.channel(), "prices", since=revision)
    assert resumed[:2] == (False, [("lead", None), ("tin", b"2")])

    # A marker's revision that a crash finds unsynced rightly gets a reset, and this answer waits for the sync.
    broker.channel().queue_declare("synced", durable=True)
    broker.restart(how)
    assert snapshot(broker.channel(), "prices", since=resumed.revision)[:2] == (False, [])
    assert snapshot(broker.channel(), "prices", since=revision)[:2] == resumed[:2]


def test_a_resume_is_reset_only_if_a_restore_undid_what_it_had_seen(api, channel, start_broker, tmp_path):
    put(channel, "prices", "gold", b"1")
    kept = snapshot(channel, "prices").revision
    api.post("backups", path="monday")
    put(channel, "prices", "lead", b"lost")
    undone = snapshot(channel, "prices").revision

    shutil.copytree(tmp_path / "data/backups/monday", tmp_path / "restored")
    restored = start_broker("--data-dir", tmp_path / "restored", *FREE_PORTS)
    put(restored.channel(), "prices", "tin", b"2")
    for _ in range(2):
        channel = restored.channel()
        reset = snapshot(channel, "prices", since=undone)
        assert reset[:2] == (True, [("gold", b"1"), ("tin", b"2")])
        assert snapshot(channel, "prices", since=reset.revision)[:2] == (False, [])
        assert snapshot(channel, "prices", since=kept)[:2] == (False, [("tin", b"2")])
        restored.restart(signal.SIGKILL)


def test_the_api_and_metrics_show_what_history_and_deletes_cost(api, channel):
    for body in b"1", b"2", None:
        put(channel, "prices", "gold", body)
    shown, found = api.get("exchanges", "/", "prices"), samples(scrape(api, "/metrics/per-object"))
    assert (shown["cached_keys"], shown["remembered_deletes"]) == (0, 1) and shown["history_stored_bytes"] > 0
    for name in "remembered_deletes", "history_stored_bytes":
        assert found[f'leveret_{name}{{vhost="/",exchange="prices"}}'] == shown[name]
        assert found[f'leveret_{name}{{vhost="/",exchange="plain"}}'] == 0


def test_a_put_that_a_full_queue_refuses_is_still_reported_as_stored(broker):
    api, channel = Api(broker), broker.channel()
    channel.exchange_declare("counts", "x-lvc", durable=True)
    channel.queue_declare("full", arguments={"x-max-length": 0, "x-overflow": "reject-publish"})
    channel.queue_bind("full", "counts", "key")
    api.put("exchanges", "/", "counts", "values", "key", payload="1")
    assert api.get("exchanges", "/", "counts", "values", "key")["payload"] == "1"


def test_a_pattern_bound_to_a_cache_that_matches_exactly_logs_a_hint(broker, channel):
    channel.exchange_declare("exact", "x-lvc")
    channel.queue_bind(channel.queue_declare("", exclusive=True).method.queue, "exact", "fx.*")
    broker.wait_for_log(r"exchange 'exact'.* 'fx\.\*' is one key.*x-lvc-match=topic")
