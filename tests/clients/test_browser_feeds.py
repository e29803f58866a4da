"""The docs' price board and MQTT.js in a real browser, on pages from another site than the broker."""
import contextlib
import functools
import http.server
import os
import re
import shutil
import subprocess
import threading

import pytest

from broker_process import ROOT, clean_environment
from browser import start_chromium
from event_stream import declare_cache, make_token, set_value, values
from http_api import EVERYTHING, Api
from mqtt_devices import device, heard, retain, subscriber
from reserved_port import ReservedPort
from waiting import wait_until

MARKUP = "<img src=x onerror=document.title='run'>"


class QuietHandler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@contextlib.contextmanager
def serving(folder):
    """Gives the site's origin."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(QuietHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture(scope="module")
def chromium():
    with start_chromium() as driver:
        yield driver


@pytest.fixture
def site(tmp_path):
    with serving(tmp_path) as origin:
        yield origin


@pytest.fixture
def broker(start_broker, site, chromium, tmp_path):
    """Keeps its HTTP port when it restarts. The page is the docs' own, but for that port."""
    with contextlib.closing(ReservedPort()) as port:
        page = (ROOT / "docs/how-to/price-board.html").read_text()
        assert page.count("127.0.0.1:15672") == 1
        (tmp_path / "price-board.html").write_text(page.replace("127.0.0.1:15672", f"127.0.0.1:{port.number}"))
        shutil.copy(ROOT / "tests/clients/node/node_modules/mqtt/dist/mqtt.min.js", tmp_path)
        (tmp_path / "mqtt.html").write_text('<!doctype html><script src="mqtt.min.js"></script>')
        yield start_broker("--data-dir", tmp_path / "data", "--amqp-port", 0, "--mqtt-port", 0,
                           "--http-port", port.number, "--cors-origin", site)
        chromium.get("about:blank")
        assert [entry for entry in chromium.get_log("browser") if entry["source"] == "javascript"
                and "CORS" not in entry["message"]] == []


def expect_board(chromium, state, *rows):
    def shown():
        return chromium.execute_script("""return [document.getElementById("state").textContent,
            ...[...document.querySelectorAll("tr")].map((row) => [...row.cells].map((cell) => cell.textContent))]""")

    try:
        wait_until(lambda: shown() == [state, *map(list, rows)], "the board is as expected")
    except AssertionError as error:
        raise AssertionError(f"the board shows {shown()}") from error


def test_the_board_shows_prices_as_text_and_follows_them(chromium, broker, api, site, program):
    declare_cache(api)
    for key, price in ("eq.BOLT.bid", "7"), ("eq.ACME.bid", "10"), ("eq.ACME.ask", "11"):
        set_value(api, key, price)
    command = re.search(r"^```sh page\n(.*)", (ROOT / "docs/how-to/price-board.md").read_text(), re.MULTILINE)[1]
    environment = clean_environment({"LEVERET_URI": broker.uri, "PATH": f"{program.parent}:{os.environ['PATH']}"})
    address = subprocess.check_output(command, shell=True, env=environment, text=True)
    assert address.partition("#token=")[2].strip()
    chromium.get(address.strip().replace("http://127.0.0.1:8000", site))
    expect_board(chromium, "Live", ("eq.ACME.bid", "10"), ("eq.BOLT.bid", "7"))

    set_value(api, "eq.ACME.bid", "12")
    set_value(api, "eq.<b>.bid", MARKUP)
    api.delete("exchanges", "/", "prices", "values", "eq.BOLT.bid")
    expect_board(chromium, "Live", ("eq.<b>.bid", MARKUP), ("eq.ACME.bid", "12"))


@pytest.mark.parametrize("revisions", [True, False], ids=["with revisions", "without"])
def test_the_board_resumes_by_itself_after_a_restart(chromium, broker, api, site, start_broker, tmp_path, revisions):
    declare_cache(api, revisions=revisions)
    for key in "abc":
        set_value(api, key, "1")
    chromium.get(f"{site}/price-board.html#token={make_token(api)}")
    expect_board(chromium, "Live", ("a", "1"), ("b", "1"), ("c", "1"))
    chromium.execute_script("window.firstRow = document.querySelector('tr')")
    assert broker.stop() == 0
    expect_board(chromium, "Reconnecting", ("a", "1"), ("b", "1"), ("c", "1"))

    # The changes are made on another port, where the page cannot see them happen.
    hidden = start_broker("--data-dir", tmp_path / "data", "--amqp-port", 0, "--http-port", 0)
    set_value(Api(hidden), "b", "2")
    Api(hidden).delete("exchanges", "/", "prices", "values", "c")
    assert hidden.stop() == 0
    broker.start()
    expect_board(chromium, "Live", ("a", "1"), ("b", "2"))
    assert chromium.execute_script("return firstRow.isConnected") == revisions


def test_the_board_is_refused_on_another_site_and_once_its_token_has_ended(chromium, broker, api, site, tmp_path):
    declare_cache(api)
    set_value(api, "a", "1")
    token = make_token(api.add_user("app", "management", EVERYTHING))
    with serving(tmp_path) as stranger:
        chromium.get(f"{stranger}/price-board.html#token={token}")
        expect_board(chromium, "Refused")
    chromium.get(f"{site}/price-board.html#token={token}")
    expect_board(chromium, "Live", ("a", "1"))
    api.delete("users", "app")
    expect_board(chromium, "Refused", ("a", "1"))


def connect_mqtt_js(chromium, origin, broker, level):
    """Whether it connected. The page's `heard` collects the messages."""
    chromium.get(f"{origin}/mqtt.html")
    return chromium.execute_async_script("""const [url, protocolVersion, done] = arguments;
        window.heard = [];
        window.client = mqtt.connect(url, {protocolVersion, username: "guest", password: "guest", reconnectPeriod: 0,
                                           will: {topic: "status", payload: "gone"}});
        client.on("message", (topic, payload, {retain}) => heard.push([topic, payload.toString(), retain]));
        client.on("connect", () => done(true)).on("close", () => done(false)).on("error", () => done(false));""",
                                         f"ws://127.0.0.1:{broker.http_port}/mqtt", level)


@pytest.mark.parametrize("level", [4, 5], ids=["3.1.1", "5"])
def test_mqtt_js_subscribes_publishes_and_leaves_its_will(chromium, broker, api, site, level):
    writer, reader, large = device(broker), subscriber(broker, "status"), "x" * 200_000
    retain(writer, "prices/EUR", "1.08")
    assert connect_mqtt_js(chromium, site, broker, level)
    chromium.execute_async_script("""const [large, done] = arguments;
        client.subscribeAsync("prices/+", {qos: 2})
            .then(() => client.publishAsync("prices/GBP", large, {qos: 2, retain: true})).then(() => done());""", large)
    wait_until(lambda: chromium.execute_script("return heard.length") == 2, "the page has both messages")
    assert chromium.execute_script("return heard") == [["prices/EUR", "1.08", True], ["prices/GBP", large, False]]
    assert values(api, "amq.mqtt") == {"prices.EUR": "1.08", "prices.GBP": large}
    chromium.execute_script("client.end(true)")
    assert heard(reader) == ("status", "gone")


def test_mqtt_js_cannot_connect_from_another_site(chromium, broker, tmp_path):
    with serving(tmp_path) as stranger:
        assert not connect_mqtt_js(chromium, stranger, broker, 5)
