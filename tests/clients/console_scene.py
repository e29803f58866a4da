"""A small shop's broker, with something for every page of the console to show."""
import json

import pika

from broker_process import persistent

HOUR = 3_600_000


def dead_letters_to(exchange, key):
    return {"x-dead-letter-exchange": exchange, "x-dead-letter-routing-key": key}


def reject_first(channel, queue, reason=None, requeue=False):
    tag = channel.basic_get(queue)[0].delivery_tag
    if reason:
        headers = {"requeue": requeue, "x-failure-reason": reason}
        channel.basic_publish("amq.leveret.reject", str(tag), b"", pika.BasicProperties(headers=headers))
    else:
        channel.basic_reject(tag, requeue=requeue)


def park(channel, *bodies, source="shipping", reason=None, **arguments):
    """Has `source` dead-letter each body to the queue "parked"."""
    channel.queue_declare("parked", durable=True)
    channel.queue_declare(source, durable=True, arguments=dead_letters_to("", "parked") | arguments)
    for body in bodies:
        channel.basic_publish("", source, body, persistent())
        reject_first(channel, source, reason)
    channel.queue_declare("parked", passive=True)


def park_after_retries(channel, *bodies, work="work", wait="wait", parked="given-up"):
    """As a worker does that retries twice through a wait queue, and then publishes the job to a third queue."""
    channel.queue_declare(parked, durable=True)
    channel.queue_declare(work, durable=True, arguments=dead_letters_to("", wait))
    channel.queue_declare(wait, durable=True, arguments=dead_letters_to("", work) | {"x-message-ttl": 1})
    for body in bodies:
        channel.basic_publish("", work, body, persistent())
    left = len(bodies)
    for delivery, properties, body in channel.consume(work):
        if (properties.headers or {}).get("x-death", [{"count": 0}])[0]["count"] < 2:
            channel.basic_reject(delivery.delivery_tag, requeue=False)
            continue
        channel.basic_publish("", parked, body, properties)
        channel.basic_ack(delivery.delivery_tag)
        left -= 1
        if left == 0:
            channel.cancel()


def back_off(channel, *bodies, queue="emails"):
    """Leaves each body waiting an hour for its retry."""
    channel.queue_declare(queue, durable=True, arguments={"x-delayed-retry-type": "all", "x-delayed-retry-min": HOUR})
    for body in bodies:
        channel.basic_publish("", queue, body, persistent())
        reject_first(channel, queue, requeue=True)
    channel.queue_declare(queue, passive=True)


def order(number):
    return json.dumps({"order": number, "total": number % 90 + 9.5, "address": None})


def furnish(broker, api):
    """Returns the connection of the shop's worker, which holds two messages until it is closed."""
    channel = broker.channel()
    channel.exchange_declare("orders", "topic", durable=True)
    channel.exchange_declare("retry", "direct", durable=True)
    channel.queue_declare("billing", durable=True, arguments=dead_letters_to("retry", "billing"))
    channel.queue_declare("billing.wait", durable=True,
                          arguments=dead_letters_to("", "billing") | {"x-message-ttl": HOUR})
    channel.queue_bind("billing.wait", "retry", "billing")
    for number in range(1030, 1033):
        channel.basic_publish("", "billing", order(number), persistent())
        reject_first(channel, "billing")
    park(channel, *map(order, range(1040, 1043)), reason="no such address")
    park(channel, order(1043), reason="the carrier timed out")
    back_off(channel, "Welcome, Ann", "Your order has left")
    channel.queue_declare("ledger", durable=True, arguments={"x-queue-type": "stream", "x-max-age": "7D"})
    for queue, key in ("billing", "order.placed"), ("shipping", "order.paid"), ("ledger", "#"), ("emails", "order.*"):
        channel.queue_bind(queue, "orders", key)
    for number in range(1, 7):
        channel.queue_declare(f"warehouse.{number}", durable=True)
        channel.queue_bind(f"warehouse.{number}", "orders", "stock.#")
    channel.basic_publish("orders", "stock.low", "bolts", persistent())

    channel.exchange_declare("prices", "x-lvc", durable=True, arguments={"x-lvc-match": "topic", "x-lvc-history": 20})
    for bid in 1.07, 1.08, 1.06, 1.09:
        quote = json.dumps({"bid": bid, "ask": round(bid + 0.01, 2), "venue": "LDN"})
        channel.basic_publish("prices", "fx.EURUSD", quote, persistent(content_type="application/json"))
    for key, value in ("fx.GBPUSD", "1.27"), ("fx.USDJPY", "151.3"), ("logo", bytes(range(256))):
        channel.basic_publish("prices", key, value, persistent())
    channel.queue_declare("price-board", durable=True)
    channel.queue_bind("price-board", "prices", "fx.*")
    channel.connection.close()

    api.put("vhosts", "staging", description="For trying things out")
    api.put("vhost-limits", "staging", "max-queues", value=100)
    api.put("policies", "/", "cap-stock", pattern=r"^warehouse\.", definition={"max-length": 10000})
    api.add_user("ann", "monitoring", {"configure": "", "write": "^orders$", "read": ".*"})
    api.put("topic-permissions", "/", "ann", exchange="orders", write=r"^order\.", read=".*")
    api.post("backups", path="monday")

    worker = broker.connect(client_properties={"connection_name": "price-board-web"}, heartbeat=0)
    consuming = worker.channel()
    consuming.basic_qos(prefetch_count=2)
    consuming.basic_consume("price-board", lambda *_: None, consumer_tag="board")
    return worker


def fill(channel, queue, *bodies, **arguments):
    channel.queue_declare(queue, durable=True, arguments=arguments)
    for body in bodies:
        channel.basic_publish("", queue, body, persistent())


def hold(broker, queue, count, name, user="guest", host="/"):
    """Returns the channel of a client that has been sent `count` messages, and acknowledges none."""
    connection = broker.connect(client_properties={"connection_name": name}, heartbeat=0, virtual_host=host,
                                credentials=pika.PlainCredentials(user, user))
    channel = connection.channel()
    channel.basic_qos(prefetch_count=count)
    deliveries = channel.consume(queue)
    for _ in range(count):
        next(deliveries)
    return channel


def closing_words(channel):
    """Waits until the broker closes the channel's connection, and returns what the client is told."""
    try:
        while True:
            channel.connection.process_data_events(None)
    except pika.exceptions.ConnectionClosedByBroker as closing:
        return closing.reply_text
