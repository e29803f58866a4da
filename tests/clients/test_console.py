"""The web console, in a real browser."""
import pika
import pytest

from broker_process import drain, persistent
from browser import Console, start_chromium
from http_api import EVERYTHING, Api

HOUR = 3_600_000
FIRST_COLUMN = "td:first-child"
HOSTILE = "<img src=x onerror=alert(1)>\"'&amp;/%2F#?é"


@pytest.fixture(scope="module")
def chromium():
    with start_chromium() as driver:
        yield driver


@pytest.fixture
def visitor(chromium, broker):
    """No test may leave an exception or a breach of the CSP in the browser's log."""
    console = Console(chromium, broker)
    yield console
    chromium.execute_script("sessionStorage.clear()")
    chromium.get("about:blank")
    console.requests()
    assert [entry for entry in console.complaints() if entry["source"] != "network"] == []


@pytest.fixture
def console(visitor):
    visitor.log_in()
    return visitor


@pytest.fixture
def channel(broker):
    return broker.channel()


def dead_letters_to(exchange, key):
    return {"x-dead-letter-exchange": exchange, "x-dead-letter-routing-key": key}


def declare_retry_loop(channel):
    channel.exchange_declare("orders", "topic")
    channel.queue_declare("work", arguments=dead_letters_to("", "wait"))
    channel.queue_declare("wait", arguments=dead_letters_to("orders", "order.again") | {"x-message-ttl": HOUR})
    channel.queue_bind("work", "orders", "order.*")


def park(channel, *bodies, source="shipping"):
    channel.queue_declare("parked")
    channel.queue_declare(source, arguments=dead_letters_to("", "parked"))
    for body in bodies:
        channel.basic_publish("", source, body)
        channel.basic_reject(channel.basic_get(source)[0].delivery_tag, requeue=False)
    assert channel.queue_declare("parked").method.message_count == len(bodies)


def test_logging_in_and_out(visitor):
    visitor.submit("Log in", user="guest", password="wrong")
    visitor.expect(".outcome.failed", "Wrong user or password.")
    visitor.expect("nav")
    visitor.log_in()
    visitor.driver.refresh()
    visitor.expect("h1", "Overview")
    visitor.press("Log out")
    visitor.driver.refresh()
    visitor.expect("button", "Log in")


def test_a_user_with_few_rights_is_told_why_and_shut_out_when_deleted(visitor, api, channel):
    park(channel, "secret")
    api.add_user("zoë", "management", EVERYTHING | {"read": ""})
    visitor.log_in("zoë", "zoë")
    visitor.expect_among(".facts dt", "Version")
    assert "Users" not in visitor.texts("nav a")
    visitor.go("queues", "/", "parked")
    visitor.expect_among(".none", "refused")
    assert visitor.texts("article, .trouble") == []
    api.delete("users", "zoë")
    visitor.go("queues")
    visitor.expect(".outcome.failed", "Your login is no longer valid.")
    visitor.expect("button", "Log in")


def test_every_page_loads_cleanly_from_the_broker_alone_and_fits_a_phone(console, channel):
    declare_retry_loop(channel)
    park(channel, "lost")
    channel.exchange_declare("prices", "x-lvc")
    channel.basic_publish("prices", "EURUSD", "1.09")
    console.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride",
                                   {"width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": False})
    try:
        for route, selector, text in [
                (["overview"], ".tiles div", "Queues4"), (["queues"], "td", "parked"),
                (["queues", "/", "parked"], "pre", "lost"), (["exchanges"], "td", "orders"),
                (["exchanges", "/", "orders"], "td", "order.*"), (["exchanges", "/", ""], "dd", "direct"),
                (["values"], "td", "prices"), (["values", "/", "prices"], "td", "1.09"),
                (["topology"], ".name", "work"), (["connections"], "td", "Pika"), (["users"], "td", "administrator")]:
            console.go(*route)
            console.expect_among(selector, text)
            assert console.texts(".trouble, .outcome") == [], route
            assert console.driver.execute_script("return document.documentElement.scrollWidth") <= 390, route
    finally:
        console.driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
    assert console.complaints() == []
    requests = console.requests()
    assert f"{console.origin}console/chart.min.js" in requests
    assert [url for url in requests if not url.startswith((console.origin, "data:"))] == []


def test_the_chart_follows_the_depth(console, channel):
    park(channel, "one", "two")
    depths = "return Object.values(Chart.instances)[1]?.data.datasets[0].data.map(({y}) => y) ?? []"
    console.go("queues", "/", "parked")
    console.wait(lambda: console.driver.execute_script(depths)[:1] == [2])
    channel.basic_publish("", "parked", "three")
    console.wait(lambda: console.driver.execute_script(depths)[-1] == 3)


def test_a_bad_address_an_absent_queue_and_a_stopped_broker(console, broker):
    console.go("queues", "/", "absent")
    console.expect(".trouble", "This does not exist.")
    assert console.texts("main button") == []
    console.driver.execute_script("location.hash = '#/queues/%'")
    console.expect("h1", "Overview")
    assert broker.stop() == 0
    console.go("queues")
    console.expect(".trouble", "The broker does not answer.")


def test_the_life_of_a_queue(console, api, channel):
    console.go("queues")
    console.submit("Add queue", name="jobs", settings="x-max-length: many")
    console.expect_among(".outcome.failed", "x-max-length")
    console.submit("Add queue", settings="x-max-length: 5")
    console.click("td a")
    console.expect("h1", "jobs")
    assert api.get("queues", "/", "jobs")["arguments"]["x-max-length"] == 5

    console.submit("Publish", text="hello\nworld", headers="attempt: 2", properties="content_type: text/plain")
    console.expect("article > pre", "hello\nworld")
    _, properties, body = channel.basic_get("jobs", auto_ack=True)
    assert (body, properties.headers, properties.content_type) == (b"hello\nworld", {"attempt": 2}, "text/plain")

    console.submit("Bind", other="amq.topic", key="a.#", settings="size: 3")
    console.expect(FIRST_COLUMN, "(default)", "amq.topic")
    assert api.publish("amq.topic", "a.b", "bound")
    console.press("Unbind", agree=True)
    console.expect(FIRST_COLUMN, "(default)")

    console.press("Purge", agree=False)
    console.press("Pause")
    console.expect(".heading .warning", "paused")
    assert api.get("queues", "/", "jobs", columns="state,messages") == {"state": "paused", "messages": 1}
    console.press("Resume")
    console.expect(".heading .warning")
    console.press("Purge", agree=True)
    console.expect_among(".outcome", "purged")
    assert drain(channel, "jobs") == []
    console.press("Delete", agree=True)
    console.expect("h1", "Queues")
    assert api.get("queues") == []


def test_the_life_of_an_exchange(console, api, channel):
    channel.queue_declare("jobs")
    console.go("exchanges")
    console.submit("Add exchange", name="events", type="topic")
    console.expect_among(FIRST_COLUMN, "events")
    console.go("exchanges", "/", "events")
    console.submit("Publish", key="a.b", text="early")
    console.expect(".outcome", "Published, but no queue got it.")
    console.submit("Bind", other="jobs", key="a.*")
    console.expect(FIRST_COLUMN, "queue jobs")
    console.submit("Publish", text="late")
    console.expect(".outcome", "Published.")
    assert drain(channel, "jobs") == [b"late"]
    console.press("Delete", agree=True)
    console.expect("h1", "Exchanges")
    assert api.get("exchanges", name="events") == []


def test_users_permissions_and_connections(console, api, broker):
    console.go("users")
    console.submit("Save user", name="ann", password="secret", tags="monitoring, policymaker")
    console.expect_among(".outcome", "saved")
    console.submit("Set permissions", user="ann", read="^logs")
    console.expect_among("td", "^logs")
    assert api.get("users", "ann")["tags"] == ["monitoring", "policymaker"]
    connection = broker.connect(credentials=pika.PlainCredentials("ann", "secret"))
    console.go("connections")
    console.press("Close", row="ann", agree=True)
    with pytest.raises(pika.exceptions.ConnectionClosedByBroker):
        while True:
            connection.process_data_events(None)
    console.go("users")
    console.press("Revoke", row="ann", agree=True)
    console.expect(FIRST_COLUMN, "ann", "guest", "guest")
    console.press("Delete", row="ann", agree=True)
    console.expect(FIRST_COLUMN, "guest", "guest")


def test_a_new_password_keeps_the_tags_and_the_login(console, broker):
    console.go("users")
    console.submit("Save user", name="guest", password="changed")
    console.expect(".outcome", "User guest is saved.")
    assert Api(broker, "guest", "changed").get("whoami")["tags"] == ["administrator"]
    console.go("exchanges")
    console.expect_among(FIRST_COLUMN, "amq.topic")


def test_new_tags_keep_the_password(console, api):
    ann = api.add_user("ann", "management, policymaker")
    console.go("users")
    for tags in ["monitoring"], []:
        before = api.get("users", "ann")
        console.press("Edit", row="ann")
        console.expect_values(name="ann", password="", tags=", ".join(before["tags"]))
        assert ann.get("whoami")["name"] == "ann"
        console.submit("Save user", tags="".join(tags))
        console.expect_values(name="")
        assert api.get("users", "ann") == before | {"tags": tags}
    console.submit("Save user", name="device")
    console.expect(".outcome", "User device is saved, without a password.")


def test_changing_one_permission_keeps_the_others(console, api):
    narrow = {"configure": "", "write": "^orders$", "read": "^jobs$"}
    api.add_user("ann", "", narrow)
    console.go("users")
    console.fill("Set permissions", user="ann")
    console.expect_values(**narrow)
    api.put("permissions", "/", "ann", **narrow | {"write": "^changed meanwhile$"})
    console.submit("Set permissions", read="^logs")
    console.expect_among(".outcome", "are set")
    assert api.get("permissions", "/", "ann") == {
        "user": "ann", "vhost": "/", "configure": "", "write": "^changed meanwhile$", "read": "^logs"}


def test_a_permission_is_edited_in_a_virtual_host_newer_than_the_login(console, api):
    api.put("vhosts", "shop")
    api.add_user("ann", "", {"configure": "a", "write": "b", "read": "c"}, host="shop")
    console.go("users")
    console.press("Edit", row="annshop")
    console.expect_values(user="ann", vhost="shop", configure="a", write="b", read="c")
    console.submit("Set permissions", write="")
    console.expect_among(".outcome", "are set")
    assert api.get("users", "ann", "permissions") == [
        {"user": "ann", "vhost": "shop", "configure": "a", "write": "", "read": "c"}]


@pytest.mark.parametrize("kind, label, setting", [("queues", "Add queue", {"x-max-length": 5}),
                                                  ("exchanges", "Add exchange", {"alternate-exchange": "spare"})])
def test_adding_what_exists_does_not_change_it(console, api, kind, label, setting):
    api.put(kind, "/", "jobs", durable=True, arguments=setting, **({"type": "direct"} if kind == "exchanges" else {}))
    console.go(kind)
    console.submit(label, name="jobs")
    console.expect_among(".outcome.failed", "inequivalent")
    assert api.get(kind, "/", "jobs")["arguments"].items() >= setting.items()


def test_long_lists_and_big_topologies(console, channel):
    names = [f"q{number:03}" for number in range(160)]
    for name in names:
        channel.queue_declare(name)
        channel.queue_bind(name, "amq.direct", name)
    channel.basic_publish("", "q077", "deepest")
    console.go("queues")
    console.press("Next")
    console.expect(FIRST_COLUMN, *names[50:100])
    console.press("Ready")
    console.expect("tr:first-child > td:first-child", "q077")
    console.filter("q15")
    console.wait(lambda: sorted(console.texts(FIRST_COLUMN)) == names[150:])

    console.go("topology")
    console.expect_among(".topology .none", "11 more are left out")
    (missing, *_) = set(names) - set(console.texts(".name"))
    console.filter(missing)
    console.expect_among(".name", missing)


def test_hostile_names_and_payloads_are_text(console, broker, api):
    channel = broker.connect(client_properties={"connection_name": HOSTILE}).channel()
    channel.confirm_delivery()
    channel.exchange_declare(HOSTILE, "x-lvc")
    channel.queue_declare(HOSTILE)
    channel.queue_bind(HOSTILE, HOSTILE, HOSTILE)
    channel.basic_publish(HOSTILE, HOSTILE, HOSTILE, persistent(headers={HOSTILE: HOSTILE, "x-death": [HOSTILE]}))
    channel.basic_publish("", HOSTILE, b"\xff\x00")
    api.add_user(HOSTILE, "management")
    for route, selector in [
            (["queues"], "td a"), (["exchanges"], "td a"), (["exchanges", "/", HOSTILE], "td.code"),
            (["values"], "td a"), (["values", "/", HOSTILE], "td:nth-child(2)"), (["connections"], "td"),
            (["users"], "td"), (["topology"], "a.queue:has(title)")]:
        console.go(*route)
        console.expect_among(selector, HOSTILE)
        assert console.texts("main img") == [], route
    console.click("a.queue")
    console.click("h2 a")
    console.expect("h1", HOSTILE)
    console.expect("article > pre", HOSTILE, "base64/wA=")
    console.press("Properties and headers")
    console.expect_among(".properties pre", f"{HOSTILE}: ")
    assert console.texts("main img") == []
    assert console.complaints() == []


def test_last_values_are_live_filtered_and_deleted(console, api, channel):
    channel.exchange_declare("prices", "x-lvc")
    for key, price in ("", "0"), ("eq.ACME", "10"), ("fx.EURUSD", "1.08"), ("fx.GBPUSD", "1.27"):
        channel.basic_publish("prices", key, price)
    console.go("values")
    console.click("td a")
    console.expect("td:nth-child(2)", "0", "10", "1.08", "1.27")
    console.press("Delete", agree=True)
    console.expect(FIRST_COLUMN, "eq.ACME", "fx.EURUSD", "fx.GBPUSD")
    console.filter("fx.*")
    console.expect(FIRST_COLUMN, "fx.EURUSD", "fx.GBPUSD")
    channel.basic_publish("prices", "fx.EURUSD", "1.09")
    console.expect("td:nth-child(2)", "1.09", "1.27")
    console.press("Delete", row="GBP", agree=True)
    console.expect(FIRST_COLUMN, "fx.EURUSD")
    console.filter("acm")
    console.expect(FIRST_COLUMN, "eq.ACME")
    console.press("Delete all", agree=True)
    console.expect(".outcome", "Deleted 2 values.")
    assert api.get("exchanges", "/", "prices", "values") == []


def test_only_a_real_retry_loop_is_marked(console, channel):
    declare_retry_loop(channel)
    # Its dead letters go back to the exchange that feeds it, but with a key that it is not bound to.
    channel.queue_declare("refunds", arguments=dead_letters_to("orders", "dead.refund"))
    channel.queue_bind("refunds", "orders", "refund.#")
    channel.basic_publish("", "wait", "again")
    console.go("topology")
    console.expect_among(".name", "refunds")
    assert sorted(console.texts("a.loop .name")) == ["orders", "wait", "work"]
    assert sorted(console.texts(".edge.loop text")) == ["after 1 h", "dead letters", "order.*"]
    assert "1 ready" in console.texts("a.loop text")


def test_parked_messages_are_read_and_sent_back(console, channel):
    park(channel, "first", "second", "third")
    console.go("topology")
    console.expect("a.parked text", "parked", "3 parked")
    console.click("a.parked")
    console.expect("article > pre", "first", "second", "third")
    assert console.texts("article .tag") == ["rejected in shipping × 1"] * 3
    assert console.texts(".outcome") == []
    console.click("article:nth-child(2) summary")
    console.click("article:nth-child(3) button")
    console.expect("article > pre", "first", "second")
    assert len(console.texts("details[open]")) == 1, "a refresh leaves open what the user has opened"
    assert drain(channel, "shipping") == [b"third"]
    console.submit("Move all", agree=True)
    console.expect(".outcome", "Moved 2 messages.")
    assert drain(channel, "shipping") == [b"first", b"second"]


def test_a_move_that_leaves_messages_says_so_and_why(console, channel):
    park(channel, "first", "second", "third")
    channel.queue_declare("small", arguments={"x-max-length": 1, "x-overflow": "reject-publish"})
    console.go("queues", "/", "parked")
    for moved in 1, 0:
        console.submit("Move all", destination="small", agree=True)
        console.expect_among(".outcome.failed", f". {moved} moved.")
        (outcome,) = console.texts(".outcome")
        assert outcome.startswith("2 messages not moved: queue 'small'") and "Moved" not in outcome
        console.expect("article > pre", "second", "third")


def test_waiting_retries_and_delays_are_shown_and_purged(console, api, channel):
    channel.queue_declare("jobs", arguments={"x-delayed-retry-type": "all", "x-delayed-retry-min": 3 * HOUR})
    channel.exchange_declare("later", "x-delayed-message", arguments={"x-delayed-type": "fanout"})
    channel.basic_publish("", "jobs", "failed")
    channel.basic_nack(channel.basic_get("jobs")[0].delivery_tag)
    channel.basic_publish("later", "", "delayed", persistent(headers={"x-delay": 3 * HOUR}))
    for kind, name, body in ("queues", "jobs", "failed"), ("exchanges", "later", "delayed"):
        console.go(kind, "/", name)
        console.expect("article > pre", body)
        assert "due in 3 h" in console.texts("article .tag")
        assert "in 3 h" in console.texts("dd")
        console.press("Discard all", agree=True)
        console.expect(".outcome", "Discarded 1 message.")
        console.expect("article")
        assert api.get(kind, "/", name)["messages_delayed"] == 0
