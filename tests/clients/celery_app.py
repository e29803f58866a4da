"""The application that test_celery.py runs in a worker, and calls."""
import os
import time

import celery
import kombu


def make_app(uri):
    app = celery.Celery(broker=uri, backend="rpc://", set_as_current=False)
    app.conf.broker_transport_options = {"confirm_publish": True}
    app.conf.task_queues = [kombu.Queue("celery"),
                            kombu.Queue("quorum", routing_key="quorum", queue_arguments={"x-queue-type": "quorum"})]
    return app


app = make_app(os.environ.get("BROKER_URI"))


@app.task(name="add")
def add(left, right):
    return left + right


@app.task(name="now")
def now():
    return time.time()


@app.task(name="flaky", bind=True)
def flaky(task, failures):
    if task.request.retries < failures:
        # Celery takes up to two seconds over even the shortest countdown.
        raise task.retry(exc=ValueError("not yet"), countdown=0, max_retries=3)
    return task.request.retries
