"""The console for users with few rights, over HTTPS, and from another address than loopback."""
import ssl
import subprocess

import pytest

from broker_process import FREE_PORTS, drain
from browser import FIRST_COLUMN
from console_scene import fill, furnish, park
from event_stream import declare_cache, set_value
from http_api import EVERYTHING, Api

pytest_plugins = ["console_fixtures"]

NOTHING = {"configure": "", "write": "", "read": ""}


def offers(console, *route):
    """A page's folded forms, and its buttons that do more than change the view. It must load without a refusal."""
    console.go(*route)
    console.refresh()
    console.expect(".banner p")
    return set(console.texts("main button:not([data-repeats]), main details:has(form) > summary"))


def test_a_user_with_no_rights_is_offered_nothing_that_would_be_refused(visitor, broker, api):
    with furnish(broker, api):
        api.add_user("zoë", "management", NOTHING)
        visitor.log_in("zoë")
        assert not {"Users", "Permissions", "Definitions", "Backups", "Audit trail"} & set(visitor.texts("nav a"))
        lists = "overview topology failed queues streams exchanges values connections channels consumers mqtt vhosts"
        for route in [*([page] for page in lists.split()), ["policies"], ["vhosts", "/"], ["exchanges", "/", "orders"],
                      ["values", "/", "prices"], ["users"], ["queues", "/", "emails"], ["queues", "/", "parked"]]:
            assert offers(visitor, *route) == set(), route
        visitor.expect_among(".note", "You do not have the right to read this queue.")
        assert visitor.texts("article") == []


def test_a_topic_permission_hides_only_an_exchanges_delayed_messages(visitor, api):
    api.put("exchanges", "/", "later", type="x-delayed-message", arguments={"x-delayed-type": "topic"})
    api.publish("later", "bob.lead", "secret", headers={"x-delay": 600_000})
    api.add_user("ann", "management", EVERYTHING)
    api.put("topic-permissions", "/", "ann", exchange="later", write="^ann", read="^ann")
    visitor.log_in("ann")
    assert "Publish" in " ".join(offers(visitor, "exchanges", "/", "later"))
    visitor.expect_among(".note", "may use only some keys")


def test_the_buttons_follow_the_rights_to_each_name(visitor, api, channel):
    park(channel, "lost")
    fill(channel, "mine", "job")
    declare_cache(api)
    set_value(api, "gold", "1900")
    api.add_user("ann", "management", {"configure": "^mine", "write": "", "read": "^(parked|prices)$"})
    visitor.log_in("ann")
    assert offers(visitor, "queues", "/", "mine") == {"Pause", "Delete"}
    assert offers(visitor, "queues", "/", "parked") == {"Purge", "Open", "Discard"}
    assert offers(visitor, "values", "/", "prices") == set()
    visitor.expect_column("Value", "1900")
    assert offers(visitor, "values", "/", "prices", "gold") == {"Download"}
    visitor.go("queues")
    visitor.submit("Add queue", name="theirs")
    visitor.expect_error_beside("name", "theirs", "refused")

    api.put("permissions", "/", "ann", configure="", write=r"^amq\.default$", read="^parked$")
    visitor.refresh()
    assert offers(visitor, "failed") == {"Open", "Send back", "Move", "Discard"}
    visitor.press("Send back")
    visitor.expect_done("Moved 1 message")
    assert drain(channel, "shipping") == [b"lost"]


def test_one_who_monitors_sees_others_connections_but_cannot_close_them(visitor, broker, api):
    api.add_user("ann", "monitoring", EVERYTHING)
    with broker.connect(client_properties={"connection_name": "worker"}):
        visitor.log_in("ann")
        assert offers(visitor, "policies") == offers(visitor, "connections") == set()
        visitor.follow("worker")
        visitor.expect("h1", "worker")
        assert visitor.texts(".heading button") == []


def test_a_user_without_a_tag_is_told_why_and_a_deleted_one_is_logged_out(visitor, api):
    api.add_user("device", "", EVERYTHING)
    api.add_user("ann", "management", EVERYTHING)
    visitor.submit("Log in", user="device", password="device")
    visitor.expect_among("form .error", "no tag that allows the console")
    visitor.log_in("ann")
    api.delete("users", "ann")
    visitor.go("queues")
    visitor.expect_failed("Your login is no longer valid.")
    visitor.expect("main button", "Log in")


def test_the_console_works_over_https_alone(start_broker, visit, shared_chromium, tmp_path):
    certificate, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    subprocess.run([*"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=leveret".split(),
                    "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate],
                   check=True, capture_output=True)
    broker = start_broker("--data-dir", tmp_path / "data", *FREE_PORTS, "--amqps-port", 0, "--https-port", 0,
                          "--tls-cert", certificate, "--tls-key", key, "--tls-only")
    api = Api(broker, tls=ssl.create_default_context(cafile=certificate))
    declare_cache(api)
    assert visit(broker).texts("form") == []

    shared_chromium.execute_cdp_cmd("Security.setIgnoreCertificateErrors", {"ignore": True})
    try:
        console = visit(broker, f"https://127.0.0.1:{broker.https_port}/")
        console.log_in()
        console.go("values", "/", "prices")
        console.submit("Publish", routing_key="gold", payload="1900")
        console.expect_done("is kept")
        console.wait(lambda: console.refresh() or console.texts(".toolbar .tag") == ["live"])
        set_value(api, "gold", "1901")
        console.expect_column("Value", "1901")
        assert all(address.startswith(console.origin) for address in console.requests())
    finally:
        shared_chromium.execute_cdp_cmd("Security.setIgnoreCertificateErrors", {"ignore": False})


def test_guest_is_told_why_not_from_another_address_where_others_can_work(broker, api, own_addresses, visit):
    if not own_addresses:
        pytest.skip("this machine has no address but loopback")
    api.add_user("ann", "management", EVERYTHING)
    broker.command += ["--bind", own_addresses[0]]
    assert broker.stop() == 0
    broker.start()
    console = visit(broker, f"http://{own_addresses[0]}:{broker.http_port}/")
    console.submit("Log in", user="guest", password="guest")
    console.expect("form .error", "This user may log in only from the broker's own machine.")

    # A browser withholds some of its features from a page that is neither local nor HTTPS.
    assert not console.run("return isSecureContext")
    console.log_in("ann")
    console.go("queues")
    console.submit("Add queue", name="jobs")
    console.expect(FIRST_COLUMN, "jobs")
