"""What holds on every page of the console."""
import pytest

from axe import serious_violations
from broker_process import persistent
from browser import PHONE_WIDTH
from console_scene import back_off, fill, hold, park
from event_stream import declare_cache
from http_api import EVERYTHING
from mqtt_devices import WITH_MQTT, subscriber

pytest_plugins = ["console_fixtures"]
# Each test goes through some thirty pages.
pytestmark = pytest.mark.timeout(240)

HOSTILE = "<img src=x onerror=alert(1)>\"'&amp;/%2F?é"
LONG = "W" * 200


@pytest.fixture
def broker(start_broker, tmp_path):
    return start_broker("--data-dir", tmp_path / "data", *WITH_MQTT)


@pytest.fixture
def tour(console, broker, api):
    """Gives `name` to one object of each kind, and then opens each page in turn and yields its route."""
    def pages(name):
        api.put("vhosts", name, description=name)
        api.add_user(name, "management", EVERYTHING | {"configure": name})
        api.put("topic-permissions", "/", name, exchange=name, write=".*", read=".*")
        api.put("policies", "/", name, pattern=name, definition={"dead-letter-routing-key": name + "."}, priority=-1)
        backup = name.replace("/", "")
        api.post("backups", path=backup)
        declare_cache(api, name, history=5)
        channel = broker.channel()
        park(channel, name, name, source=name, reason=name)
        back_off(channel, name, queue=f"{name}.later")
        fill(channel, f"{name}.log", name, **{"x-queue-type": "stream"})
        channel.queue_bind(name, name, name)
        for value in "1", "2", name:
            channel.basic_publish(name, name, value, persistent(headers={name: name, "x-death": [name]}))
        clients = hold(broker, name, 1, name, user=name), subscriber(broker, "#", name)
        (connection,) = [one["name"] for one in api.get("connections", user=name)]
        console.refresh()
        assert "Cluster" not in console.texts("nav a")
        lists = [link.split("/")[1] for link in console.run("return shown('nav a').map((link) => link.hash)")]
        for route in [*([page] for page in lists), ["account"], ["queues", "/", name], ["queues", "/", "parked"],
                      ["queues", "/", f"{name}.later"], ["exchanges", "/", name], ["values", "/", name],
                      ["values", "/", name, name], ["connections", connection], ["vhosts", name], ["users", name]]:
            console.go(*route)
            console.refresh()
            if route != ["definitions"]:
                console.expect_among("main", backup if route == ["backups"] else name)
            console.expect(".banner p, .outcome p")
            console.run("for (const folded of document.querySelectorAll('details')) folded.open = true")
            yield [part[:20] for part in route]
        assert clients[0].is_open

    return pages


def assert_none(faults_by_page):
    lines = [f"{page}: {fault}" for page, faults in faults_by_page.items() for fault in faults]
    assert not lines, "\n".join(lines)


def test_names_and_payloads_stay_text_and_nothing_loads_from_elsewhere(console, tour):
    for route in tour(HOSTILE):
        assert console.run("return document.querySelectorAll('img:not(.brand img), [onerror]').length") == 0, route
    requests = console.requests()
    assert f"{console.origin}console/chart.min.js" in requests
    assert [address for address in requests if not address.startswith(console.origin)] == []
    assert not any("api/cluster" in address for address in requests)


def test_every_page_fits_a_phone_with_long_names_and_its_actions_in_view(console, tour):
    def out_of_view():
        return console.run("""const width = document.documentElement.clientWidth;
            const isOutside = ({left, right}) => left < 0 || right > width + 1;
            return [...(document.documentElement.scrollWidth > width ? ["the page"] : []),
                ...shown("button, input, select, textarea, summary, dialog")
                    .filter((element) => isOutside(element.getBoundingClientRect()))
                    .map((element) => element.outerHTML.slice(0, 100))]""")

    with console.on_a_phone():
        assert console.run("return innerWidth") == PHONE_WIDTH
        assert_none({"/".join(route): out_of_view() for route in tour(LONG)})
        console.press("Delete")
        console.expect_among("dialog", LONG)
        assert out_of_view() == []


def test_axe_finds_nothing_serious_on_any_page_light_or_dark(console, tour):
    assert_none({"/".join(route): serious_violations(console) for route in tour("orders")})


def test_axe_finds_nothing_serious_in_the_login_a_dialog_an_error_or_an_outage(visitor, broker, channel):
    park(channel, "lost", **{"x-message-ttl": 60_000})
    visitor.submit("Log in", user="guest", password="wrong")
    visitor.expect_among(".error", "Wrong")
    found = {"login": serious_violations(visitor)}
    visitor.log_in()
    visitor.go("failed")
    for label, shown, leaving in ("Send back", ".caution", "Cancel"), ("Open", ".payload", "Close"):
        visitor.press(label)
        visitor.expect_among(f"dialog {shown}")
        found[label] = serious_violations(visitor)
        visitor.press(leaving)
    visitor.press("Move")
    visitor.answer("Move", destination="absent")
    visitor.expect_failed()
    found["error"] = serious_violations(visitor)
    assert broker.stop() == 0
    visitor.refresh()
    visitor.expect_among(".banner p", "does not answer")
    found["outage"] = serious_violations(visitor)
    assert_none(found)
