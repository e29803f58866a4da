"""A plugin for the console's tests, so that all of their files share one Chromium."""
import fcntl
import socket
import struct

import pytest

from browser import Console, start_chromium

SIOCGIFADDR = 0x8915


@pytest.fixture(scope="session")
def own_addresses():
    """This machine's IPv4 addresses, but for loopback."""
    addresses = []
    with socket.socket() as probe:
        for _, interface in socket.if_nameindex():
            try:
                answer = fcntl.ioctl(probe, SIOCGIFADDR, struct.pack("40s", interface.encode()))
            except OSError:
                continue
            addresses.append(socket.inet_ntoa(answer[20:24]))
    return [address for address in addresses if not address.startswith("127.")]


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
