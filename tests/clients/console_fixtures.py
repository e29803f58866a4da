"""A plugin for the console's tests, so that all of their files share one Chromium."""
import pytest

from browser import Console, start_chromium
from own_addresses import find_own_addresses


@pytest.fixture(scope="session")
def own_addresses():
    return find_own_addresses()


@pytest.fixture(scope="session")
def shared_chromium(own_addresses):
    with start_chromium(*own_addresses) as driver:
        yield driver


@pytest.fixture
def visit(shared_chromium):
    """Opens a broker's console. No test may leave an exception or a breach of the CSP in the browser's log."""
    def open_console(broker, origin=None):
        return Console(shared_chromium, origin or f"http://127.0.0.1:{broker.http_port}/")

    yield open_console
    # A later broker may get the same port, and so the same storage.
    shared_chromium.execute_script("if (origin !== 'null') { sessionStorage.clear(); localStorage.clear(); }")
    shared_chromium.get("about:blank")
    # The browser also logs each refused request, and its advice on password forms.
    assert [entry for entry in shared_chromium.get_log("browser")
            if entry["source"] not in ("network", "recommendation")] == []


@pytest.fixture
def visitor(broker, visit):
    """At the login form."""
    return visit(broker)


@pytest.fixture
def console(visitor):
    """Logged in as guest."""
    visitor.log_in()
    return visitor


@pytest.fixture
def channel(broker):
    return broker.channel()
