"""As `leveret-perf pipe`, but with pika, 64-byte bodies and 1,000 in flight."""
import argparse
import json
import time

import pika

WINDOW = 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--uri", required=True)
    parser.add_argument("--seconds", type=float, required=True)
    options = parser.parse_args()
    publisher, consumer = (pika.BlockingConnection(pika.URLParameters(options.uri)).channel() for _ in range(2))
    queue = consumer.queue_declare("", durable=True, auto_delete=True).method.queue
    deliveries = consumer.consume(queue, auto_ack=True)

    completed, started, processor_started = 0, time.monotonic(), time.process_time()
    while (seconds := time.monotonic() - started) < options.seconds or not completed:
        for _ in range(WINDOW):
            publisher.basic_publish("", queue, bytes(64))
        completed += len([next(deliveries) for _ in range(WINDOW)])
    cores = (time.process_time() - processor_started) / seconds
    print(json.dumps({"completed": completed, "rate": completed / seconds, "generator_cores": cores}))
    for channel in publisher, consumer:
        channel.connection.close()


if __name__ == "__main__":
    main()
