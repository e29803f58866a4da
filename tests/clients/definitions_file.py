"""A small definitions file, shaped like RabbitMQ's exports."""
import base64
import hashlib
import json

import pika

PASSWORDS = {"admin": "thistle-down", "worker": "sorrel-l\u00e9af"}
RELOAD_OUTCOME = r"reloaded the definitions.* entries|error: definitions.json.*"


def user(name, algorithm, tags):
    salt = b"\x00\xffs4"
    digest = hashlib.new(algorithm, salt + PASSWORDS[name].encode()).digest()
    return {"name": name, "password_hash": base64.b64encode(salt + digest).decode(),
            "hashing_algorithm": f"rabbit_password_hashing_{algorithm}", "tags": tags, "limits": {}}


def export():
    entity = {"vhost": "shop", "durable": True, "auto_delete": False, "arguments": {}}
    return {
        "rabbit_version": "4.2.5",
        "users": [user("admin", "sha256", ["administrator"]), user("worker", "sha512", [])],
        "vhosts": [{"name": "shop", "metadata": {"description": "", "tags": [], "default_queue_type": "classic"}}],
        "permissions": [{"user": "admin", "vhost": "shop", "configure": ".*", "write": ".*", "read": ".*"},
                        {"user": "worker", "vhost": "shop", "configure": "", "write": "", "read": "^jobs$"}],
        "topic_permissions": [],
        "policies": [{"vhost": "shop", "name": "cap", "pattern": "^jobs$", "apply-to": "queues",
                      "definition": {"max-length": 3}, "priority": 0}],
        "queues": [entity | {"name": "jobs"}],
        "exchanges": [entity | {"name": "orders", "type": "topic", "internal": False}],
        "bindings": [{"source": "orders", "vhost": "shop", "destination": "jobs", "destination_type": "queue",
                      "routing_key": "order.*", "arguments": {}}],
    }


def write(folder, document):
    (folder / "definitions.json").write_text(json.dumps(document, indent=1))


def log_in(broker, name, password=None, host="shop"):
    """A channel with confirms."""
    credentials = pika.PlainCredentials(name, password or PASSWORDS[name])
    channel = broker.connect(credentials=credentials, virtual_host=host).channel()
    channel.confirm_delivery()
    return channel
