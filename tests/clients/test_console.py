"""The web console's login, overview and picker of virtual hosts, in a real browser."""
from broker_process import drain
from browser import FIRST_COLUMN
from console_scene import fill, hold, park

pytest_plugins = ["console_fixtures"]


def test_a_login_lasts_through_a_reload_until_logging_out(visitor):
    visitor.submit("Log in", user="guest", password="wrong")
    visitor.expect("form .error", "Wrong user or password.")
    visitor.submit("Log in", password="guest")
    visitor.expect(".account a", "guest")
    visitor.go("overview")
    visitor.reload()
    visitor.expect("h1", "Overview")
    visitor.press("Log out")
    visitor.reload()
    visitor.expect("button", "Log in")


def test_a_bad_address_and_an_absent_queue_say_so_and_offer_nothing(console):
    console.go("queues", "/", "absent")
    console.expect(".banner p", "It does not exist, or no longer does.")
    assert console.texts("main button") == []
    for address in "#/queues/%", "#/constructor":
        console.go("users")
        console.run("location.hash = arguments[0]", address)
        console.expect("h1", "No such page")
    console.expect(".banner p")


def test_the_overview_leads_to_the_queues_that_need_attention(console, broker, channel):
    fill(channel, "served", "one", "two")
    worker = hold(broker, "served", 1, "worker")
    for depth in range(1, 6):
        fill(channel, f"idle.{depth}", *["job"] * (depth + 1))
    park(channel, "lost")
    console.go("overview")
    console.expect("li a", *(f"idle.{depth}" for depth in range(5, 0, -1)), card="No consumer (6 queues)")
    console.expect("li", "parked parked1 message", card="Failed jobs")
    console.expect(".note", "None.", card="Old messages")
    console.expect_figures({"Queued": "23", "Queues": "8", "Consumers": "1", "Connections": "2"})
    console.follow("See all 6")
    console.expect(FIRST_COLUMN, "idle.5", "idle.4", "idle.3", "idle.2", "idle.1", "parked")
    console.driver.back()
    console.follow("parked", card="Failed jobs")
    console.expect("article > pre", "lost")
    assert worker.is_open


def test_the_overview_leads_to_the_queues_with_old_messages(console, channel):
    for name in "older", "empty", "newer":
        fill(channel, name, *([] if name == "empty" else ["job"]))
    # The broker would otherwise call a message old only after five minutes.
    console.run("""const send = fetch;
        window.fetch = (address, options) => send(address.replace("=old_messages", "$&&old_after=0"), options)""")
    console.go("overview")
    console.follow("older", card="Old messages (2 queues)")
    console.expect("h1", "older")


def test_a_chart_shows_what_happened_before_the_page_was_opened(visitor, api, channel):
    fill(channel, "jobs", "one", "two")

    def past_depths():
        queue = api.get("queues", "/", "jobs", lengths_age=600, lengths_incr=5)
        return [one["sample"] for one in queue["messages_ready_details"]["samples"][1:]]

    visitor.wait(past_depths, lambda depths: 2 in depths)
    channel.queue_purge("jobs")
    visitor.log_in()
    for route in ["overview"], ["queues", "/", "jobs"]:
        visitor.go(*route)
        visitor.wait(lambda: visitor.chart("Queued messages").get("Ready", []), lambda depths: 2 in depths)
        assert max(visitor.chart("Messages a second")["Published"]) > 0
    visitor.choose("span", "hour")
    visitor.wait(visitor.requests, lambda addresses: any("lengths_age=3600" in address for address in addresses))


def test_like_queues_of_two_virtual_hosts_are_told_apart_up_to_the_purge(console, broker, api, channel):
    api.put("vhosts", "shop")
    fill(channel, "orders.new", "stays")
    api.put("queues", "shop", "orders.new")
    api.publish("", "orders.new", "goes", host="shop")
    console.refresh()
    console.go("queues")
    console.expect("td:first-child small", "in /", "in shop")
    console.follow("orders.new", row="in shop")
    console.expect(".heading .kind", "Queue in virtual host shop")
    console.press("Purge")
    console.answer("Purge", "Purge queue “orders.new” in virtual host “shop”?", "discards 1 message")
    console.expect_done("Purged 1 message", "“shop”")
    assert api.get("queues", "shop", "orders.new")["messages"] == 0
    assert drain(channel, "orders.new") == [b"stays"]


def test_the_picker_offers_a_new_virtual_host_narrows_every_list_and_is_remembered(console, broker, api):
    api.put("vhosts", "shop")
    workers = []
    for host in "/", "shop":
        api.put("queues", host, "jobs")
        api.put("queues", host, "log", durable=True, arguments={"x-queue-type": "stream"})
        api.put("exchanges", host, "prices", type="x-lvc")
        api.put("policies", host, "cap", pattern="^jobs", definition={"max-length": 5})
        api.publish("", "jobs", "job", host=host)
        workers.append(hold(broker, "jobs", 1, "worker", host=host))
    console.refresh()
    console.pick_host("shop")
    for page in "queues streams exchanges values connections channels consumers policies permissions".split():
        console.go(page)
        console.expect_among("td small", "in shop")
        assert "in /" not in console.texts("td small"), page

    console.go("users")
    console.reload()
    console.click("nav a", "Overview")
    console.expect_values(**{"picked-vhost": "shop"})
    console.expect_figures({"Queues": "2", "Connections": "1"})
    console.pick_host("")
    console.expect_figures({"Queues": "4", "Connections": "2"})
