"""A client for the broker's HTTP API."""
import base64
import collections
import http.client
import json
import urllib.parse

EVERYTHING = {"configure": ".*", "write": ".*", "read": ".*"}


class Reply(collections.namedtuple("Reply", "status headers body")):
    @property
    def json(self):
        # Decoded first, since json.loads would let through bytes that are not UTF-8.
        return json.loads(self.body.decode()) if self.body else None

    @property
    def reason(self):
        return self.json["reason"]


def path(*segments, **query):
    """path("queues", "/", "jobs", columns="name") is /api/queues/%2F/jobs?columns=name."""
    text = "/".join(["/api", *(urllib.parse.quote(segment, safe="") for segment in segments)])
    return f"{text}?{urllib.parse.urlencode(query)}" if query else text


def authorization(user, password):
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


class Api:
    """Logs in as `user`, or not at all if that is None. Uses HTTPS if `tls` is an SSLContext."""

    def __init__(self, broker, user="guest", password="guest", tls=None, source="127.0.0.1"):
        self.broker, self.tls, self.source = broker, tls, source
        self.headers = {"Authorization": authorization(user, password)} if user else {}

    def connect(self):
        if self.tls:
            return http.client.HTTPSConnection("127.0.0.1", self.broker.https_port, context=self.tls)
        return http.client.HTTPConnection("127.0.0.1", self.broker.http_port, source_address=(self.source, 0))

    def request(self, method, target, body=None, headers=None, reads_body=True):
        """The reply, whatever its status. A dict or a list is sent as JSON."""
        connection = self.connect()
        try:
            connection.request(method, target, json.dumps(body).encode() if isinstance(body, (dict, list)) else body,
                               self.headers | (headers or {}))
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read() if reads_body else b"")
        finally:
            connection.close()

    def call(self, method, target, body=None):
        """The JSON of a reply that must be a success."""
        reply = self.request(method, target, body)
        assert 200 <= reply.status < 300, (method, target, reply.status, reply.body)
        return reply.json

    def get(self, *segments, **query):
        return self.call("GET", path(*segments, **query))

    def names(self, *segments, **query):
        return [item["name"] for item in self.get(*segments, **query)]

    def put(self, *segments, **fields):
        return self.call("PUT", path(*segments), fields)

    def post(self, *segments, **fields):
        return self.call("POST", path(*segments), fields)

    def delete(self, *segments, **query):
        return self.call("DELETE", path(*segments, **query))

    def publish(self, exchange, key, payload, host="/", **properties):
        """Whether it was routed."""
        return self.post("exchanges", host, exchange or "amq.default", "publish", routing_key=key, payload=payload,
                         payload_encoding="string", properties=properties)["routed"]

    def add_user(self, name, tags, permissions=None, host="/"):
        """An Api that logs in as the new user, whose password is its name."""
        self.put("users", name, password=name, tags=tags)
        if permissions:
            self.put("permissions", host, name, **permissions)
        return Api(self.broker, name, name, self.tls)
