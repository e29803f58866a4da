"""A move loses nothing, and says what it did."""
import json
import signal
import socket

import pytest

from broker_process import drain, persistent
from http_api import path


def dead_letters_to(queue):
    return {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": queue}


def move(api, queue, **fields):
    return api.post("queues", "/", queue, "move", **fields)


@pytest.mark.parametrize("arguments, moved, reason", [
    ({"x-max-length": 3}, 3, "is full"),
    ({"x-max-length-bytes": 4}, 2, "is full"),
    ({"x-max-length": 3, "x-overflow": "reject-publish-dlx"} | dead_letters_to("from"), 3, "is full"),
    ({"x-message-ttl": 0}, 0, "would expire it at once"),
    ({"x-conflate": True}, 1, "has a message with its key, which it would replace"),
])
def test_what_the_destination_would_lose_stays_where_it_is(broker, api, arguments, moved, reason):
    bodies = [b"%02d" % number for number in range(13)]
    channel = broker.channel()
    channel.queue_declare("from")
    channel.queue_declare("to", arguments=arguments)
    for body in bodies:
        channel.basic_publish("", "from", body)
    assert move(api, "from", destination="to") == {
        "moved": moved, "not_moved": 13 - moved, "reason": f"queue 'to' {reason}"}
    assert (drain(channel, "to"), drain(channel, "from")) == (bodies[:moved], bodies[moved:])


def test_a_job_parked_from_the_classic_loop_goes_back_to_the_queue_where_it_was_worked_on(broker, api):
    channel = broker.channel()
    channel.queue_declare("parked")
    channel.queue_declare("work", arguments=dead_letters_to("wait"))
    channel.queue_declare("wait", arguments=dead_letters_to("work") | {"x-message-ttl": 1})
    channel.basic_publish("", "work", "job")
    deliveries = channel.consume("work")
    channel.basic_reject(next(deliveries)[0].delivery_tag, requeue=False)
    delivery, properties, body = next(deliveries)
    channel.basic_publish("", "parked", body, properties)
    channel.basic_ack(delivery.delivery_tag)
    channel.cancel()
    channel.queue_delete("wait")

    assert move(api, "parked", to_origin=True) == {"moved": 1, "not_moved": 0}
    delivery, _, body = channel.basic_get("work")
    assert (delivery.routing_key, body) == ("work", b"job")


def test_a_conflating_queue_is_moved_and_peeked_at_from_an_offset(broker, api):
    keys = [str(number) for number in range(3000)]
    channel = broker.channel(confirms=False)
    channel.queue_declare("from", arguments={"x-conflate": True})
    channel.queue_declare("to")
    channel.queue_bind("from", "amq.fanout")
    for key in keys:
        channel.basic_publish("amq.fanout", key, key)
    channel.queue_declare("from", passive=True)
    peeked = api.get("queues", "/", "from", "peek", offset=2500, count=1000)
    assert [message["payload"] for message in peeked] == keys[2500:]
    assert move(api, "from", destination="to", offset=2100) == {"moved": 900, "not_moved": 0}
    assert [message["payload"] for message in api.get("queues", "/", "to", "peek", count=1000)] == keys[2100:]


def test_a_large_payload_passes_whole_through_a_publish_a_move_and_a_get(broker, api):
    payload = "".join(f"{number}\u00e9" for number in range(400_000))
    for queue in "from", "to":
        api.put("queues", "/", queue, durable=True)
    assert api.publish("", "from", payload, delivery_mode=2)
    broker.restart(signal.SIGKILL)
    assert move(api, "from", destination="to")["moved"] == 1
    assert api.get("queues", "/", "to", "peek", truncate=3)[0]["payload"] == "0\u00e9"
    assert api.post("queues", "/", "to", "get", ackmode="ack_requeue_false")[0]["payload"] == payload


def test_discarding_delayed_messages_takes_write_permission(broker, api):
    channel = broker.channel()
    channel.exchange_declare("later", "x-delayed-message", arguments={"x-delayed-type": "fanout"})
    channel.basic_publish("later", "", "job", persistent(headers={"x-delay": 3_600_000}))
    reader = api.add_user("reader", ["management"], {"configure": "", "write": "", "read": ".*"})
    writer = api.add_user("writer", ["management"], {"configure": "", "write": ".*", "read": ""})
    assert reader.request("DELETE", path("exchanges", "/", "later", "delayed")).status == 401
    assert len(reader.get("exchanges", "/", "later", "delayed")) == 1
    assert writer.delete("exchanges", "/", "later", "delayed") == {"deleted": 1}


def test_a_move_stops_when_its_caller_hangs_up(broker, api):
    channel = broker.channel(confirms=False)
    for queue in "from", "to":
        channel.queue_declare(queue)
    for _ in range(30_000):
        channel.basic_publish("", "from", "job")
    channel.queue_declare("from", passive=True)

    body = json.dumps({"destination": "to"})
    with socket.create_connection(("127.0.0.1", broker.http_port)) as caller:
        # The broker is stopped meanwhile, so that it finds the request and the hang-up together.
        broker.process.send_signal(signal.SIGSTOP)
        caller.sendall(f"POST {path('queues', '/', 'from', 'move')} HTTP/1.1\r\nContent-Length: {len(body)}\r\n"
                       f"Authorization: {api.headers['Authorization']}\r\n\r\n{body}".encode())
        caller.shutdown(socket.SHUT_WR)
        broker.process.send_signal(signal.SIGCONT)
        outcome = json.loads(caller.makefile().read().partition("\n\n")[2])
    assert (outcome["reason"], outcome["moved"] + outcome["not_moved"]) == ("the caller has gone", 30_000)
    assert api.get("queues", "/", "from")["messages"] == outcome["not_moved"]
