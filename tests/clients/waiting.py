"""Waits for a condition that nothing announces."""
import time

PATIENCE_SECONDS = 45
# For a time limit that a test waits out, and that must not run out earlier because a busy machine stalls a process.
STALL_PROOF_SECONDS = 5
STALL_PROOF_DURATION = f"{STALL_PROOF_SECONDS}s"


def wait_until(condition, what):
    """Returns the first true value of `condition`. The limit is below pytest's, so that a failure names `what`."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.02)
    return value
