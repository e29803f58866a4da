"""Who may use each route. The routes are read from the broker's own table, so a new one is tried too."""
import collections
import re
import urllib.parse

import pika
import pytest

from broker_process import FREE_PORTS, ROOT
from http_api import EVERYTHING, Api, authorization, path

Route = collections.namedtuple("Route", "method path tag")
TABLE = (ROOT / "server/http/routes.cpp").read_text()
# Without a token, a feed needs the same tag as most routes.
ROUTES = [Route(method.upper(), pattern, tag.replace("feed", "management"))
          for method, pattern, tag in re.findall(r'\{Verb::([a-z]+)_?,\s*"([^"]+)",\s*(\w+),', TABLE)]
GUARDED = [route for route in ROUTES if route.tag != "anyone"]
CHANGING = [route for route in ROUTES if route.method not in ("GET", "OPTIONS")]
IN_A_HOST = [route for route in GUARDED if "{vhost}" in route.path]

NOTHING = {"configure": "", "write": "", "read": ""}
# Any permissions in a virtual host let a user see what it holds, though not its messages.
DESCRIPTIONS = re.compile(r"/api/(queues|exchanges)/\{vhost\}(/\{\w+\}(/bindings.*)?)?"
                          r"|/api/(bindings|consumers|policies|operator-policies|vhost-limits|aliveness-test)/.*"
                          r"|/api/vhosts/\{vhost\}/(connections|channels)|/api/topology/.*")
NAMES = {"vhost": "shop", "queue": "jobs", "exchange": "prices", "source": "orders", "key": "gold", "policy": "cap",
         "user": "clerk", "properties": "gold", "count": "1", "unit": "days", "port": "1", "protocols": "amqp",
         "name": "kept", "component": "federation-upstream", "limit": "max-connections"}
# Enough for any route to act on, were it to let the user in.
BODY = {"type": "x-lvc", "durable": True, "routing_key": "gold", "payload": "2", "ackmode": "ack_requeue_false",
        "destination": "spare", "pattern": "^$", "definition": {"max-length": 9}, "tags": "", "password": "new",
        "path": "copy", "vhosts": [{"name": "added"}], "value": 99, "exchange": "prices", "ids": ["0.1.0"],
        "patterns": ["gold"]} | EVERYTHING
# The password is guest's own, so that the administrator can still log in afterwards.
OTHER_BODIES = {"/api/tokens": {"vhost": "shop", "exchange": "prices", "pattern": "gold", "ttl": 1000},
                "/api/whoami/password": {"password": "guest"}}


def furnish(api):
    api.put("vhosts", "shop")
    api.add_user("clerk", "", NOTHING, "shop")
    api.put("policies", "shop", "cap", pattern="^$", definition={"max-length": 5})
    api.put("operator-policies", "shop", "kept", pattern="^$", definition={"max-length": 5})
    api.put("parameters", "federation-upstream", "shop", "kept", value={})
    api.put("global-parameters", "kept", value={})
    api.put("topic-permissions", "shop", "clerk", exchange="prices", write="", read="")
    api.put("exchanges", "shop", "orders", type="direct", durable=True)
    api.put("exchanges", "shop", "prices", type="x-lvc", durable=True)
    api.put("exchanges", "shop", "later", type="x-delayed-message", arguments={"x-delayed-type": "direct"})
    api.post("bindings", "shop", "e", "orders", "e", "prices", routing_key="gold")
    for queue in "jobs", "spare":
        api.put("queues", "shop", queue, durable=True)
    api.post("bindings", "shop", "e", "orders", "q", "jobs", routing_key="gold")
    assert api.publish("orders", "gold", "1", "shop")


def state(api):
    return (api.get("definitions"), api.get("queues", columns="name,messages,state"), api.get("connections"),
            api.get("exchanges", "shop", "prices", "values", columns="key,revision"))


@pytest.fixture
def admin(broker):
    """Nothing that it has set up may change in the test."""
    api = Api(broker)
    furnish(api)
    for tag in "management", "monitoring", "policymaker":
        api.add_user(tag, tag, EVERYTHING, "shop")
    api.add_user("untagged", "impersonator", EVERYTHING, "shop")
    api.add_user("outsider", "policymaker", EVERYTHING, "/")
    api.add_user("onlooker", "management", NOTHING, "shop")
    before = state(api)
    yield api
    assert state(api) == before


def attempt(api, route, headers=None):
    names = NAMES | ({"exchange": "later"} if route.path.endswith("/delayed") else {})
    target = re.sub(r"\{(\w+)\}", lambda part: names.get(part[1], "absent"), route.path)
    if route.method == "GET" and route.path.endswith("/events"):
        # The stream itself would never end.
        return api.request("HEAD", target + "?pattern=gold", None, headers)
    body = OTHER_BODIES.get(route.path, BODY)
    if route.method == "POST" and route.path.endswith("/events"):
        return api.request("POST", target, body, headers, reads_body=False)
    return api.request(route.method, target, body if route.method in ("PUT", "POST") else None, headers)


def not_refused(api, routes, status=401, headers=None):
    assert routes
    return {route: got for route in routes if (got := attempt(api, route, headers).status) != status}


def test_every_route_in_the_table_is_understood():
    assert len(ROUTES) == TABLE.count("{Verb::") > 100
    assert {route.tag for route in GUARDED} == {"management", "monitoring", "policymaker", "administrator"}


def test_only_the_console_health_totals_and_steps_before_a_login_are_open_to_anyone():
    assert {route[:2] for route in ROUTES if route.tag == "anyone"} == {
        ("GET", "/"), ("GET", "/console/{file}"), ("GET", "/console/{folder}/{file}"), ("GET", "/health"),
        ("GET", "/health/ready"), ("GET", "/health/leader"), ("GET", "/metrics"), ("GET", "/mqtt"),
        ("OPTIONS", "/api/exchanges/{vhost}/{exchange}/events")}


def test_every_route_wants_a_login(broker, admin):
    assert not_refused(Api(broker, None), GUARDED) == {}
    assert Api(broker, None).request("GET", "/api/overview").headers["WWW-Authenticate"].startswith("Basic ")


@pytest.mark.parametrize("header", [
    authorization("guest", "wrong"), authorization("guest", ""), authorization("nobody", "guest"), "Basic !",
    authorization("guest", "guest").replace("Basic", "Bearer"),
], ids=["password", "empty password", "user", "not base64", "scheme"])
def test_every_route_refuses_a_wrong_login(broker, admin, header):
    # Each comes from an address of its own, since repeated failures from one are slowed.
    for number, route in enumerate(GUARDED, 2):
        assert attempt(Api(broker, None, source=f"127.0.0.{number}"), route, {"Authorization": header}).status == 401


@pytest.mark.parametrize("user, allowed", [
    ("untagged", []), ("management", ["management"]), ("monitoring", ["management", "monitoring"]),
    ("policymaker", ["management", "policymaker"]),
])
def test_every_route_refuses_too_low_a_tag(broker, admin, user, allowed):
    assert not_refused(Api(broker, user, user), [route for route in GUARDED if route.tag not in allowed]) == {}


def test_accounts_definitions_backups_and_the_audit_log_are_for_administrators():
    kept = [route for route in ROUTES if re.match("/api/(users|permissions|definitions|backups|audit)", route.path)]
    kept += [route for route in CHANGING if route.path.startswith("/api/vhosts")]
    assert {route.tag for route in kept} == {"administrator"}
    assert {route.tag for route in CHANGING if route.path.startswith("/api/policies")} == {"policymaker"}


def test_every_route_into_a_virtual_host_refuses_an_outsider(broker, admin):
    assert not_refused(Api(broker, "outsider", "outsider"), IN_A_HOST) == {}


def test_every_route_to_messages_or_changes_needs_a_permission(broker, admin):
    routes = [route for route in IN_A_HOST if route.method != "GET" or not DESCRIPTIONS.fullmatch(route.path)]
    # It tells no more than the bindings do.
    routes = [route for route in routes if not route.path.endswith("/explain")]
    # This list is not refused, but leaves out the queues that the user may not read.
    routes = [route for route in routes if route.path != "/api/failed-jobs/{vhost}"]
    assert not_refused(Api(broker, "onlooker", "onlooker"), routes) == {}


def test_every_route_serves_an_administrator(broker):
    api = Api(broker)
    statuses = {}
    for route in GUARDED:
        if route.method != "GET" or not statuses or list(statuses)[-1].method != "GET":
            furnish(api)
        statuses[route] = attempt(api, route).status
    # These name a connection, a node, a port or a cluster that there is not.
    absent = {route for route in GUARDED if re.search(r"\{(connection|channel|node|port)\}|/cluster(/|$)", route.path)}
    assert {statuses[route] for route in absent} == {404, 503}
    assert {route: status for route, status in statuses.items() if status >= 300 and route not in absent} == {}


@pytest.mark.parametrize("route, rights", [
    ("PUT /api/queues/{vhost}/{queue}", ["configure"]),
    ("DELETE /api/exchanges/{vhost}/{exchange}", ["configure"]),
    ("POST /api/queues/{vhost}/{queue}/pause", ["configure"]),
    ("POST /api/exchanges/{vhost}/{exchange}/publish", ["write"]),
    ("DELETE /api/exchanges/{vhost}/{exchange}/values", ["write"]),
    ("GET /api/exchanges/{vhost}/{exchange}/values", ["read"]),
    ("GET /api/exchanges/{vhost}/{exchange}/events", ["read"]),
    ("POST /api/exchanges/{vhost}/{exchange}/events", ["read"]),
    ("POST /api/tokens", ["read"]),
    ("PUT /api/exchanges/{vhost}/{exchange}/values/{key}", ["write"]),
    ("GET /api/exchanges/{vhost}/{exchange}/values/{key}/history", ["read"]),
    ("GET /api/queues/{vhost}/{queue}/peek", ["read"]),
    ("POST /api/queues/{vhost}/{queue}/get", ["read"]),
    ("GET /api/queues/{vhost}/{queue}/failed-jobs", ["read"]),
    ("POST /api/queues/{vhost}/{queue}/discard", ["read"]),
    ("POST /api/queues/{vhost}/{queue}/retry", ["read"]),
    ("DELETE /api/queues/{vhost}/{queue}/contents", ["read"]),
    ("POST /api/queues/{vhost}/{queue}/move", ["read", "write"]),
    ("POST /api/bindings/{vhost}/e/{source}/q/{queue}", ["read", "write"]),
])
def test_a_route_needs_just_its_own_permissions(broker, route, rights):
    api, route = Api(broker), Route(*route.split(), "management")
    furnish(api)
    for right in rights:
        assert attempt(api.add_user("user", "management", EVERYTHING | {right: ""}, "shop"), route).status == 401
    just_enough = NOTHING | dict.fromkeys(rights, ".*")
    assert attempt(api.add_user("user", "management", just_enough, "shop"), route).status < 300


def test_an_administrator_needs_permissions_to_read_messages(broker):
    furnish(Api(broker))
    chief = Api(broker).add_user("chief", "administrator")
    assert chief.get("queues", "shop", "jobs")["messages"] == 1
    assert chief.request("GET", path("queues", "shop", "jobs", "peek")).status == 401


def test_lists_leave_out_other_virtual_hosts(broker, admin):
    outsider = Api(broker, "outsider", "outsider")
    assert [outsider.get(kind) for kind in ("queues", "bindings", "policies")] == [[], [], []]
    assert {exchange["vhost"] for exchange in outsider.get("exchanges")} == {"/"}
    assert [host["name"] for host in outsider.get("vhosts")] == ["/"]
    assert outsider.get("overview")["queue_totals"]["messages"] == 0
    assert Api(broker, "monitoring", "monitoring").get("overview")["queue_totals"]["messages"] == 1


def test_a_connection_is_for_its_user_monitors_to_see_and_administrators_to_close(broker):
    admin = Api(broker)
    owner, other = (admin.add_user(name, "management", EVERYTHING) for name in ("owner", "other"))
    monitor = admin.add_user("monitor", "monitoring")
    channel = broker.connect(credentials=pika.PlainCredentials("owner", "owner")).channel()
    (name,) = [connection["name"] for connection in owner.get("connections")]
    assert (other.get("connections"), other.get("channels")) == ([], [])
    for target in path("connections", name), path("connections", name, "channels"), path("channels", f"{name} (1)"):
        assert [api.request("GET", target).status for api in (owner, monitor, other)] == [200, 200, 401]
    assert [api.request("DELETE", path("connections", name)).status for api in (other, monitor)] == [401, 401]
    channel.basic_qos()

    assert admin.request("DELETE", path("connections", name), headers={"X-Reason": "upgrade"}).status == 204
    with pytest.raises(pika.exceptions.ConnectionClosedByBroker, match="320.*upgrade"):
        channel.basic_qos()


def test_a_login_is_checked_again_once_the_body_has_come(broker):
    admin = Api(broker)
    slow = admin.add_user("slow", "management", EVERYTHING)
    connection = slow.connect()
    connection.request("PUT", path("queues", "/", "late"), None,
                       slow.headers | {"Content-Length": "2", "Expect": "100-continue"})
    assert connection.sock.recv(100).startswith(b"HTTP/1.1 100")
    admin.delete("users", "slow")
    connection.send(b"{}")
    assert connection.getresponse().status == 401
    assert admin.get("queues") == []


@pytest.mark.parametrize("headers", [
    {"Sec-Fetch-Site": "cross-site"}, {"Sec-Fetch-Site": "same-site"}, {"Origin": "http://other.example"},
    {"Origin": "http://127.0.0.1:1"}, {"Origin": "null"},
], ids=lambda headers: urllib.parse.quote(*headers.values(), safe=""))
def test_a_page_on_another_site_changes_nothing(admin, headers):
    assert not_refused(admin, CHANGING, 403, headers) == {}


def test_another_site_is_given_no_leave_to_read_or_frame(admin):
    origin = {"Origin": "http://other.example", "Access-Control-Request-Method": "PUT"}
    for method, target in ("OPTIONS", path("vhosts", "shop")), ("GET", "/api/overview"), ("GET", "/"):
        headers = admin.request(method, target, headers=origin).headers
        assert not [name for name in headers if name.lower().startswith("access-control")]
        assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]


def test_the_brokers_own_page_may_make_changes(broker):
    origin = {"Origin": f"http://127.0.0.1:{broker.http_port}"}
    for name, headers in ("old", origin), ("new", origin | {"Sec-Fetch-Site": "same-origin"}):
        assert Api(broker).request("PUT", path("queues", "/", name), {}, headers).status == 201


def test_a_site_whose_name_leads_to_loopback_cannot_act_as_guest(start_broker, tmp_path):
    headers = {"Host": "other.example", "Origin": "http://other.example", "Sec-Fetch-Site": "same-origin"}
    for options, status in ([], 401), (["--allow-remote-guest"], 201):
        broker = start_broker("--data-dir", tmp_path / str(status), *FREE_PORTS, *options)
        assert Api(broker).request("PUT", path("queues", "/", "jobs"), {}, headers).status == status
        for host, admitted in ("other.example", bool(options)), ("localhost:15672", True), ("[::1]:15672", True):
            assert Api(broker).request("GET", "/api/users", headers={"Host": host}).status == (200 if admitted else 401)
