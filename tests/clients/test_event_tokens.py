"""Tokens for events, and which other sites' pages may use the broker."""
import signal
import time

import pytest

import mqtt_wire as wire
from broker_process import FREE_PORTS
from event_stream import EventStream, applied, declare_cache, make_token, set_value, with_token
from http_api import EVERYTHING, Api, authorization, path
from leveretctl_process import Leveretctl
from mqtt_devices import WITH_MQTT

APP, SHOP, STRANGER = "https://app.example.com", "http://shop.example.com:8080", "https://stranger.example.com"
EVENTS = path("exchanges", "/", "prices", "events")
YEAR = 365 * 24 * 3_600_000
REQUEST = {"vhost": "/", "exchange": "prices", "pattern": "eq.#", "ttl": 60_000}


@pytest.fixture
def start(start_broker, tmp_path):
    def start(*arguments):
        broker = start_broker("--data-dir", tmp_path / "data", *WITH_MQTT, *arguments)
        declare_cache(Api(broker))
        return broker

    return start


@pytest.fixture
def broker(start):
    return start("--log-level", "debug", "--cors-origin", f"{APP},{SHOP}")


@pytest.fixture
def ann(api):
    return api.add_user("ann", "management", {"configure": "", "write": "", "read": "^prices$"})


def now():
    return time.time_ns() // 1_000_000


def test_a_token_reads_its_pattern_by_default(broker, api, ann):
    for key in "eq.ACME", "fx.EUR":
        set_value(api, key, "1")
    before, answer, after = now(), ann.post("tokens", **REQUEST), now()
    assert before - 1000 <= answer["expires_at"] - 60_000 <= after + 1000
    stream = with_token(broker, answer["token"])
    events = stream.snapshot()
    assert (applied(events), events[-1].data["key"]) == ({"eq.ACME": "1"}, "eq.#")
    for key in "fx.EUR", "eq.ACME":
        set_value(api, key, "2")
    assert next(stream).brief == ("value", "eq.ACME", "2")
    assert api.get("connections", columns="user") == [{"user": "ann"}]


@pytest.mark.parametrize("granted, narrower, wider", [
    ("eq.#", ["eq", "eq.#", "eq.*.bid", "eq.#.bid", "eq.A"], ["#", "*.A", "fx.#", "eq2.A", "#.eq", ""]),
    ("eq.*.bid", ["eq.*.bid", "eq.A.bid"], ["eq.#.bid", "eq.*.*", "eq.bid", "eq.A.bid.#", "eq.A.B.bid"]),
    ("eq.*.#", ["eq.A.#", "eq.*.bid.#", "eq.A"], ["eq.#", "eq.#.#", "eq"]),
    ("#.bid", ["bid", "*.bid", "eq.#.bid"], ["#", "bid.#", "eq.*"]),
    ("eq.A", ["eq.A"], ["eq.*", "eq.A.#", "eq.a"]),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_token_is_good_for_narrower_patterns_only(broker, api, granted, narrower, wider):
    token = make_token(api, granted)
    statuses = {pattern: with_token(broker, token, pattern=pattern).status for pattern in narrower + wider}
    assert statuses == dict.fromkeys(narrower, 200) | dict.fromkeys(wider, 401)


def test_a_token_is_good_for_nothing_else(broker, api):
    api.put("vhosts", "shop")
    declare_cache(api, host="shop")
    declare_cache(api, "costs")
    set_value(api, "a", "1")
    token, nobody = make_token(api), Api(broker, None)
    for options in {"exchange": "costs"}, {"exchange": "absent"}, {"host": "shop"}, {"host": "absent"}:
        assert with_token(broker, token, **options).status == 401, options
    for method, route in [("GET", ["whoami"]), ("POST", ["tokens"]), ("DELETE", ["exchanges", "/", "prices"]),
                          ("GET", ["exchanges", "/", "prices", "values"]), ("GET", ["queues", "/", "events"])]:
        assert nobody.request(method, path(*route, token=token), REQUEST).status == 401, route
    assert EventStream(Api(broker, "guest", token)).status == 401


def test_a_changed_or_foreign_token_is_refused_without_a_prompt_for_a_password(broker, api, start_broker, tmp_path):
    token, other = make_token(api, "eq.#"), start_broker("--data-dir", tmp_path / "other", *FREE_PORTS)
    declare_cache(Api(other))
    # The last character of a part in base64 may hold bits that mean nothing.
    changed = [token[:index] + ("B" if token[index] == "A" else "A") + token[index + 1:]
               for index in range(len(token) - 1) if token[index + 1] != "."]
    for wrong in [*changed, token[:-2], token + "AAAA", token[:len(token) // 2], ".", "é", make_token(Api(other))]:
        refused = with_token(broker, wrong)
        assert (refused.status, refused.headers["WWW-Authenticate"]) == (401, None), wrong
    assert with_token(broker, token).status == 200


def test_a_token_and_its_stream_end_on_time(broker, api):
    # The stream must open within this time, even on a busy machine.
    answer = api.post("tokens", **REQUEST | {"ttl": 5000})
    stream = with_token(broker, answer["token"])
    stream.snapshot()
    assert list(stream) == []
    assert now() >= answer["expires_at"] - 50
    assert with_token(broker, answer["token"]).status == 401


@pytest.mark.parametrize("loss", ["permission", "all permissions", "topic permission", "user"])
def test_a_token_and_its_stream_end_when_its_maker_loses_the_right(broker, api, ann, loss):
    token = make_token(ann, "eq.#")
    stream, bystander = with_token(broker, token), with_token(broker, make_token(api))
    stream.snapshot()
    bystander.snapshot()
    if loss == "permission":
        api.put("permissions", "/", "ann", **EVERYTHING | {"read": "^costs$"})
    elif loss == "topic permission":
        api.put("topic-permissions", "/", "ann", exchange="prices", write="", read=r"^fx\.")
    else:
        api.delete(*(("users", "ann") if loss == "user" else ("permissions", "/", "ann")))
    set_value(api, "eq.ACME", "secret")
    assert list(stream) == []
    assert with_token(broker, token).status == 401
    assert next(bystander).brief == ("value", "eq.ACME", "secret")


def test_a_token_outlasts_a_new_password_and_a_kill_but_not_its_user(broker, api, ann):
    token = make_token(ann)
    stream = with_token(broker, token)
    stream.snapshot()
    api.put("users", "ann", password="another", tags="management")
    set_value(api, "a", "1")
    assert next(stream).brief == ("value", "a", "1")
    broker.restart(signal.SIGKILL)
    assert with_token(broker, token).status == 200

    api.delete("users", "ann")
    renewed = make_token(api.add_user("ann", "management", EVERYTHING))
    for _ in range(2):
        assert (with_token(broker, token).status, with_token(broker, renewed).status) == (401, 200)
        broker.restart(signal.SIGKILL)


def test_a_token_is_made_only_for_what_its_maker_may_read(broker, api, ann):
    declare_cache(api, "costs")
    api.put("topic-permissions", "/", "ann", exchange="prices", write="", read=r"^eq\.")
    for maker, change, status in [
        (Api(broker, None), {}, 401), (ann, {"exchange": "costs"}, 401), (ann, {"pattern": "#"}, 401),
        (api, {"exchange": "absent"}, 404), (api, {"exchange": "amq.topic"}, 400), (api, {"pattern": "x" * 256}, 400),
        (api, {"ttl": 0}, 400), (api, {"ttl": -1}, 400), (api, {"ttl": "soon"}, 400), (api, {"ttl": 2 * YEAR}, 400),
        (api, {"ttl": None}, 400), (api, {"exchange": None}, 400),
    ]:
        body = {name: value for name, value in (REQUEST | change).items() if value is not None}
        assert maker.request("POST", "/api/tokens", body).status == status, change
    assert with_token(broker, make_token(ann, "eq.#", ttl=YEAR)).status == 200


def test_a_token_is_in_no_log_or_listing(broker, api):
    token = make_token(api, "eq.#")
    stream, nobody = with_token(broker, token), Api(broker, None)
    stream.snapshot()
    for options in {"pattern": "#"}, {"exchange": "absent"}, {"since": "soon"}, {"headers": {"Origin": STRANGER}}:
        assert with_token(broker, token, **options).status >= 400
    for target in f"/api/whoami?token={token}", f"/absent?token={token}", f"{EVENTS}?token={token}&pattern=%zz":
        assert nobody.request("GET", target).status >= 400
    assert with_token(broker, token + "AAAA").status == 401
    shown = [api.request("GET", path(route)).body.decode()
             for route in ("connections", "queues", "bindings", "consumers", "definitions")]
    assert broker.stop() == 0
    assert token[-20:] not in "".join(shown + broker.log)


def test_leveretctl_makes_a_token(broker, api, program):
    ctl = Leveretctl(program, broker.uri)
    token = ctl("token", "prices", "eq.#", "--ttl", "1h").removesuffix("\n")
    assert [with_token(broker, token, pattern=pattern).status for pattern in ("eq.A", "#")] == [200, 401]
    before, answer = now(), ctl.json("token", "prices", "eq.#", "--ttl", "2h")
    assert before - 1000 <= answer["expires_at"] - 7_200_000 <= now() + 1000
    assert "absent" in ctl.failure("token", "absent", "#", "--ttl", "1h")


def from_site(origin):
    return {"Origin": origin, "Sec-Fetch-Site": "cross-site"}


class TestOtherSites:
    def test_only_the_named_sites_read_events_and_open_the_websocket(self, broker, api):
        token = make_token(api)
        for origin in APP, SHOP:
            stream = with_token(broker, token, headers=from_site(origin))
            assert (stream.status, stream.headers["Access-Control-Allow-Origin"]) == (200, origin)
            assert "Origin" in stream.headers["Vary"] and "Access-Control-Allow-Credentials" not in stream.headers
            assert wire.WebSocket(broker.http_port, Origin=origin).status == 101
        for origin in STRANGER, "null", "http://app.example.com", f"{APP}.example.net", f"{APP}:8443":
            stream = with_token(broker, token, headers=from_site(origin))
            assert (stream.status, stream.headers["Access-Control-Allow-Origin"]) == (403, None), origin
            assert wire.WebSocket(broker.http_port, Origin=origin).status == 403, origin

    @pytest.mark.parametrize("arguments, admitted", [
        ([], []), (["--cors-origin", APP, "--cors-origin", SHOP], [APP, SHOP]),
        (["--cors-origin", "*"], [APP, SHOP, STRANGER])], ids=["none", "repeated", "any"])
    def test_the_forms_of_the_option(self, start, arguments, admitted):
        broker = start(*arguments)
        token, own = make_token(Api(broker)), f"http://127.0.0.1:{broker.http_port}"
        for origin in APP, SHOP, STRANGER:
            expected = (200, 101) if origin in admitted else (403, 403)
            assert (with_token(broker, token, headers=from_site(origin)).status,
                    wire.WebSocket(broker.http_port, Origin=origin).status) == expected, origin
        assert EventStream(Api(broker), headers={"Origin": own, "Sec-Fetch-Site": "same-origin"}).status == 200
        assert wire.WebSocket(broker.http_port, Origin=own).status == 101

    def test_a_preflight_allows_resuming_and_no_login(self, broker, api):
        def preflight(target, origin):
            return Api(broker, None).request("OPTIONS", target, headers=from_site(origin) | {
                "Access-Control-Request-Method": "GET", "Access-Control-Request-Headers": "last-event-id"})

        reply = preflight(f"{EVENTS}?token={make_token(api)}", APP)
        assert reply.status in (200, 204) and reply.headers["Access-Control-Allow-Origin"] == APP
        assert "last-event-id" in reply.headers["Access-Control-Allow-Headers"].lower()
        assert "Access-Control-Allow-Credentials" not in reply.headers
        for target, origin in (EVENTS, STRANGER), ("/api/tokens", APP), ("/api/queues", APP):
            reply = preflight(target, origin)
            assert reply.status >= 400 and "Access-Control-Allow-Origin" not in reply.headers, target

    def test_a_page_can_see_that_its_token_is_refused(self, broker):
        refused = with_token(broker, "wrong", headers=from_site(APP))
        assert (refused.status, refused.headers["Access-Control-Allow-Origin"]) == (401, APP)

    def test_a_remembered_login_and_the_rest_of_the_api_stay_same_origin(self, broker, api):
        # Without this header, a browser gives a page no answer to a request that has a remembered login.
        assert "Access-Control-Allow-Credentials" not in EventStream(api, headers=from_site(APP)).headers
        assert EventStream(api, headers=from_site(STRANGER)).status == 403
        assert api.request("POST", "/api/tokens", REQUEST, from_site(APP)).status == 403
        listing = api.request("GET", path("exchanges", "/", "prices", "values"), headers=from_site(APP))
        assert "Access-Control-Allow-Origin" not in listing.headers

        socket = wire.WebSocket(broker.http_port, Origin=APP, Authorization=authorization("guest", "guest"))
        client = wire.Client(socket, 5)
        client.send(wire.connect(5, "page", user=None, password=None))
        assert client.receive().reason in (0x86, 0x87)
