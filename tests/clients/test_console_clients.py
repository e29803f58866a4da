"""The console's pages for connections, channels, consumers and MQTT clients."""
from broker_process import drain
from browser import FIRST_COLUMN
from console_scene import closing_words, fill, hold
from http_api import EVERYTHING
from mqtt_devices import WITH_MQTT, close_reason, device, subscriber

pytest_plugins = ["console_fixtures"]

CLIENTS = "td:first-child a"


def test_who_holds_messages_is_found_by_name_or_user_and_closed_with_a_reason(console, broker, api, channel):
    api.add_user("ann", "", EVERYTHING)
    fill(channel, "jobs", *"abcde")
    light, heavy = hold(broker, "jobs", 1, "mailer"), hold(broker, "jobs", 4, "Billing worker", user="ann")
    console.go("connections")
    console.press("Unacked")
    console.expect_column("Unacked", "4", "1", "0")
    for text, found in ("billing", "Billing worker"), ("mailer", "mailer"), ("ann", "Billing worker"):
        console.filter(text)
        console.expect(CLIENTS, found)
    console.follow("Billing worker")
    console.expect("h1", "Billing worker")
    console.expect_figures({"Unacknowledged": "4", "User": "ann"})
    console.expect(CLIENTS, "jobs", card="Consumers")
    console.press("Close")
    console.answer("Close connection", "“Billing worker”", "holds 4 unacknowledged", reason="stuck, says Zoë")
    assert "stuck, says Zoë" in closing_words(heavy)
    console.expect("h1", "Connections")
    console.wait(lambda: api.get("queues", "/", "jobs")["messages_ready"] == 4)
    assert drain(channel, "jobs") == [b"b", b"c", b"d", b"e"]
    light.basic_ack(1)


def test_closing_a_connection_warns_of_the_queues_that_go_with_it(console, broker, channel):
    for name in "own", "shared":
        channel.queue_declare(name, auto_delete=True)
        channel.basic_publish("", name, "job")
    closed, other = hold(broker, "own", 1, "mailer"), hold(broker, "shared", 1, "biller")
    closed.basic_consume("shared", print)
    console.go("connections")
    console.press("Close", row="mailer")
    console.expect("dialog .caution", "The auto-delete queue “own” is deleted too, with 1 message.")
    other.basic_ack(1)


def test_a_users_connections_are_only_theirs(console, broker, api, channel):
    fill(channel, "jobs", *"abc")
    for user in "app", "app-billing":
        api.add_user(user, "", EVERYTHING)
    workers = [hold(broker, "jobs", 1, name, user=user)
               for name, user in [("own", "app"), ("biller", "app-billing"), ("webapp", "guest")]]
    console.go("users", "app")
    console.follow("Their connections")
    console.expect(CLIENTS, "own")
    console.follow("Show all")
    console.expect_among(CLIENTS, "webapp")
    assert all(worker.is_open for worker in workers)


def test_channels_and_consumers_name_their_client_and_lead_to_its_connection(console, broker, channel):
    fill(channel, "jobs", *"abc")
    fill(channel, "mail", "a")
    workers = hold(broker, "mail", 1, "mailer"), hold(broker, "jobs", 3, "biller")
    for page in "channels", "consumers":
        console.go(page)
        console.press("Unacked")
        console.expect_among("tbody tr:first-child", "biller")
        console.filter("mailer")
        console.expect_column("Unacked", "1")
        console.follow("mailer")
        console.expect("h1", "mailer")
    console.go("queues", "/", "jobs")
    console.expect_column("Prefetch", "3")
    console.follow("biller")
    console.expect_column("Unacked", "3", card="Channels")
    assert all(worker.is_open for worker in workers)


def test_mqtt_clients_are_listed_with_their_sessions_and_closed(start_broker, visit, tmp_path):
    broker = start_broker("--data-dir", tmp_path / "data", *WITH_MQTT)
    sensor, lamp = device(broker, "sensor"), subscriber(broker, "lights/#", "lamp", persistent=True)
    console = visit(broker)
    console.log_in()
    with broker.connect():
        console.go("mqtt")
        console.wait(lambda: sorted(console.texts(CLIENTS, "Connected")), ["lamp", "sensor"].__eq__)
    console.expect_among("tr", "lamp", "connected", "persistent", card="Sessions")
    console.press("Close", row="lamp")
    console.answer("Close connection", "“lamp”")
    assert close_reason(lamp) >= 0x80
    sensor.publish("lights/hall", b"on", 1)
    console.refresh()
    console.expect(CLIENTS, "sensor", card="Connected")
    console.expect_among("tr", "lamp", "away", card="Sessions")
    console.follow("lamp")
    console.expect("article > pre", "on")


def test_the_mqtt_page_says_when_mqtt_is_off(console):
    console.go("mqtt")
    console.expect_among(".note", "MQTT is off")
    console.expect(FIRST_COLUMN)
