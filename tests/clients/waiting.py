"""Waits for a condition that nothing announces."""
import time

PATIENCE_SECONDS = 45


def wait_until(condition, what):
    """Returns the first true value of `condition`. The limit is below pytest's, so that a failure names `what`."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.02)
    return value
