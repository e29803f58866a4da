"""The queues that TaskBunny declares for a job queue, used as it uses them."""
import time

from broker_process import drain, persistent


def declare_layout(channel, name):
    back_to_work = {"x-dead-letter-exchange": "", "x-dead-letter-routing-key": name}
    channel.queue_declare(name, durable=True)
    channel.queue_declare(f"{name}.rejected", durable=True)
    channel.queue_declare(f"{name}.retry", durable=True, arguments=back_to_work)
    channel.queue_declare(f"{name}.scheduled", durable=True, arguments=back_to_work)


def test_jobs_with_mixed_delays_each_come_at_their_own_deadline(broker):
    channel = broker.channel()
    declare_layout(channel, "Q")
    due = {}
    for queue, delay in [("Q.scheduled", 300_000), ("Q.retry", 300_001), ("Q.scheduled", 400), ("Q.retry", 200),
                         ("Q.scheduled", 50)]:
        due[delay] = time.monotonic() + delay / 1000
        channel.basic_publish("", queue, str(delay), persistent(expiration=str(delay)))

    deliveries = channel.consume("Q", auto_ack=True)
    arrived = {int(next(deliveries)[2]): time.monotonic() for _ in range(3)}
    assert set(arrived) == {50, 200, 400}
    assert all(when >= due[delay] for delay, when in arrived.items())
    assert drain(channel, "Q.scheduled") + drain(channel, "Q.retry") == [b"300000", b"300001"]


def test_a_failing_job_is_retried_and_then_parked(broker):
    channel = broker.channel()
    declare_layout(channel, "Q")
    channel.basic_publish("", "Q", b"0", persistent())
    for delivery, _, body in channel.consume("Q"):
        failures = int(body) + 1
        if failures < 3:
            channel.basic_publish("", "Q.retry", str(failures), persistent(expiration="20"))
        else:
            channel.basic_publish("", "Q.rejected", str(failures), persistent())
        channel.basic_ack(delivery.delivery_tag)
        if failures == 3:
            break
    assert drain(channel, "Q.rejected") == [b"3"]
