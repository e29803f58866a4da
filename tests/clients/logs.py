"""Reads back the whole of a stream, or of a key's history."""


def read_stream(channel, name):
    """The bodies by offset."""
    count, bodies = channel.queue_declare(name, passive=True).method.message_count, {}
    channel.basic_qos(prefetch_count=1000)
    deliveries = channel.consume(name, arguments={"x-stream-offset": "first"})
    while len(bodies) < count:
        delivery, properties, body = next(deliveries)
        bodies[properties.headers["x-stream-offset"]] = body
        channel.basic_ack(delivery.delivery_tag)
    channel.cancel()
    return bodies


def changes_of(channel, exchange, key, arguments):
    """What a binding with these arguments is sent: bodies, "deleted" and "reset"."""
    queue, changes = channel.queue_declare("", exclusive=True).method.queue, []
    channel.queue_bind(queue, exchange, key, arguments | {"x-lvc-snapshot": "only"})
    while (message := channel.basic_get(queue, auto_ack=True))[0]:
        _, properties, body = message
        kinds = [kind for header, kind in (("x-lvc-reset", "reset"), ("x-lvc-op", "deleted"))
                 if header in properties.headers]
        changes.append(kinds[0] if kinds else body)
    return changes
