"""Python's amqplib.client_0_8, which speaks AMQP 0-8."""
import pytest

# Debian 13 has no such package.
amqp = pytest.importorskip("amqplib.client_0_8")


@pytest.fixture
def channel(broker):
    connection = amqp.Connection(f"127.0.0.1:{broker.port}", userid="guest", password="guest")
    channel = connection.channel()
    yield channel
    channel.close()
    connection.close()


def test_a_last_value_is_received(channel):
    channel.access_request("/data", active=True, write=True, read=True)
    channel.exchange_declare("lvc", type="x-lvc")
    channel.basic_publish(amqp.Message("value"), exchange="lvc", routing_key="rabbit")
    channel.queue_declare("q")
    channel.queue_bind("q", "lvc", "rabbit")
    message = channel.basic_get("q")
    assert (message.body, message.application_headers) == ("value", {"x-lvc-replay": "true"})


def test_a_consumer_can_read_a_dead_letter(channel):
    channel.queue_declare("dead")
    channel.queue_declare("q", arguments={"x-message-ttl": 0, "x-dead-letter-exchange": "",
                                          "x-dead-letter-routing-key": "dead"})
    received = []
    channel.basic_consume("dead", callback=received.append)
    channel.basic_publish(amqp.Message("late"), routing_key="q")
    channel.wait()
    assert received[0].application_headers["x-death"]["0"]["count"] == 1


def test_a_refused_login_is_understood(broker):
    with pytest.raises(amqp.AMQPConnectionException, match="ACCESS_REFUSED"):
        amqp.Connection(f"127.0.0.1:{broker.port}", userid="guest", password="wrong")
