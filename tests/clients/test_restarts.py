import signal

import amqp
import pika
import pytest

from broker_process import drain, last_value, persistent

either_way = pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])


@either_way
def test_topology_and_confirmed_messages_survive(broker, how):
    channel = broker.channel()
    channel.exchange_declare("events", "topic", durable=True)
    channel.queue_declare("kept", durable=True)
    channel.queue_declare("lost")
    channel.queue_bind("kept", "events", "order.#")
    bodies = [b"%d" % number for number in range(100)] + [bytes(300_000)]
    channel.basic_publish("events", "order.new", b"transient")
    for body in bodies:
        channel.basic_publish("events", "order.new", body, persistent())
    assert channel.basic_get("kept")[2] == b"transient"
    assert channel.basic_get("kept")[2] == b"0"

    broker.restart(how)
    channel = broker.channel()
    channel.basic_publish("events", "order.paid", b"after")
    assert channel.basic_get("kept", auto_ack=True)[0].redelivered
    assert drain(channel, "kept") == bodies[1:] + [b"after"]
    with pytest.raises(pika.exceptions.ChannelClosedByBroker, match="404"):
        channel.queue_declare("lost", passive=True)


@either_way
def test_last_values_survive_only_in_a_durable_exchange(broker, how):
    def declare():
        channel = broker.channel()
        channel.exchange_declare("kept", "x-lvc", durable=True)
        channel.exchange_declare("lost", "x-lvc")
        return channel

    channel = declare()
    for exchange in ("kept", "lost"):
        for value in (b"old", b"new"):
            channel.basic_publish(exchange, "k", value)
    broker.restart(how)
    channel = declare()
    assert last_value(channel, "kept", "k") == b"new"
    assert last_value(channel, "lost", "k") is None


@either_way
def test_a_waiting_retry_survives(broker, how):
    channel = broker.channel()
    channel.queue_declare("work", durable=True)
    channel.queue_declare("wait", durable=True,
                          arguments={"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "work"})
    channel.basic_publish("", "wait", b"tomorrow", persistent(expiration="86400000"))
    channel.basic_publish("", "wait", b"soon", persistent(expiration="500"))
    broker.restart(how)
    channel = broker.channel()
    _, properties, body = next(channel.consume("work"))
    assert (body, properties.headers["x-death"][0]["count"]) == (b"soon", 1)
    assert drain(channel, "wait") == [b"tomorrow"]


def test_what_a_clean_stop_stores_it_confirms(broker):
    confirmed = [0]
    connection = broker.connect_with_py_amqp()
    channel = connection.channel()
    channel.queue_declare("q", durable=True, auto_delete=False)
    channel.confirm_select()
    channel.events["basic_ack"].add(lambda tag, multiple: confirmed.append(tag))
    for _ in range(1000):
        channel.basic_publish(amqp.Message(b"m", delivery_mode=2), routing_key="q")
    broker.process.terminate()
    with pytest.raises(amqp.ConnectionForced):
        while True:
            connection.drain_events()
    connection.collect()
    # A second signal would kill a broker that is already exiting.
    assert broker.wait() == 0, "".join(broker.log)
    broker.start()
    assert broker.channel().queue_declare("q", passive=True).method.message_count == confirmed[-1]
