"""aio-pika's robust connections, confirms, transactions and RPC pattern."""
import asyncio
import contextlib
import functools
import signal

import aio_pika
import aio_pika.patterns
import pytest

from reserved_port import ReservedPort


@pytest.fixture
def broker(start_broker, tmp_path):
    """Keeps its AMQP port when it restarts."""
    with contextlib.closing(ReservedPort()) as port:
        yield start_broker("--data-dir", tmp_path / "data", "--amqp-port", port.number, "--http-port", 0)


def in_event_loop(test):
    @functools.wraps(test)
    def run(**fixtures):
        asyncio.run(test(**fixtures))
    return run


def persistent(body):
    return aio_pika.Message(body, delivery_mode=aio_pika.DeliveryMode.PERSISTENT)


async def drain(queue):
    bodies = []
    while (message := await queue.get(no_ack=True, fail=False)) is not None:
        bodies.append(message.body)
    return bodies


@in_event_loop
async def test_concurrent_publishes_are_each_confirmed_refused_or_returned(broker):
    async with await aio_pika.connect_robust(broker.uri) as connection:
        channel = await connection.channel(publisher_confirms=True, on_return_raises=True)
        queue = await channel.declare_queue("jobs", durable=True,
                                            arguments={"x-max-length": 100, "x-overflow": "reject-publish"})
        publish = channel.default_exchange.publish
        bodies = [b"%d" % number for number in range(100)]
        await asyncio.gather(*(publish(persistent(body), "jobs") for body in bodies))

        with pytest.raises(aio_pika.exceptions.DeliveryError) as refused:
            await publish(persistent(b"one too many"), "jobs")
        assert refused.value.frame.name == "Basic.Nack"
        with pytest.raises(aio_pika.exceptions.DeliveryError) as returned:
            await publish(persistent(b"lost"), "nowhere")
        assert returned.value.frame.reply_text == "NO_ROUTE"
        assert await drain(queue) == bodies


@in_event_loop
async def test_a_transaction_publishes_all_or_nothing(broker):
    async with await aio_pika.connect_robust(broker.uri) as connection:
        channel = await connection.channel(publisher_confirms=False)
        queue = await channel.declare_queue("ledger", durable=True)
        with pytest.raises(LookupError):
            async with channel.transaction():
                await channel.default_exchange.publish(persistent(b"abandoned"), "ledger")
                raise LookupError
        async with channel.transaction():
            await channel.default_exchange.publish(persistent(b"debit"), "ledger")
            await channel.default_exchange.publish(persistent(b"credit"), "ledger")
            assert await drain(queue) == []
        assert await drain(queue) == [b"debit", b"credit"]


@in_event_loop
async def test_rpc_brings_back_results_errors_and_expiry(broker):
    async def divide(*, left, right):
        return left / right

    async with await aio_pika.connect_robust(broker.uri) as server, await aio_pika.connect_robust(broker.uri) as client:
        service = await aio_pika.patterns.RPC.create(await server.channel())
        await service.register("divide", divide, auto_delete=True)
        rpc = await aio_pika.patterns.RPC.create(await client.channel())

        assert await asyncio.gather(*(rpc.proxy.divide(left=12, right=n) for n in (1, 2, 3))) == [12, 6, 4]
        with pytest.raises(ZeroDivisionError):
            await rpc.proxy.divide(left=1, right=0)
        with pytest.raises(aio_pika.exceptions.MessageProcessError):
            await rpc.proxy.unknown()

        # The caller learns of expiry from its own request, dead-lettered through a headers exchange.
        await service.channel.declare_queue("unserved", arguments={"x-dead-letter-exchange": rpc.DLX_NAME})
        with pytest.raises(asyncio.TimeoutError, match="Message timed-out"):
            await rpc.call("unserved", expiration=0.05)


@in_event_loop
async def test_a_robust_consumer_carries_on_after_a_restart(broker):
    async with await aio_pika.connect_robust(f"{broker.uri}/?reconnect_interval=0.1") as connection:
        reconnected, deliveries = asyncio.Event(), asyncio.Queue()
        connection.reconnect_callbacks.add(lambda *_: reconnected.set())
        channel = await connection.channel()
        exchange = await channel.declare_exchange("transient", "topic")
        queue = await channel.declare_queue("jobs", durable=True)
        await queue.bind(exchange, "job.*")
        await queue.consume(deliveries.put)
        await exchange.publish(persistent(b"before"), "job.1")
        assert (await deliveries.get()).body == b"before"

        await asyncio.to_thread(broker.restart, signal.SIGTERM)
        await reconnected.wait()

        await exchange.publish(persistent(b"after"), "job.2")
        again, fresh = await deliveries.get(), await deliveries.get()
        assert (again.body, again.redelivered, fresh.body) == (b"before", True, b"after")
