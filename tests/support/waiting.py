"""Tests wait on conditions, never for a fixed time."""

import time

PATIENCE = 30


def until(condition, what="", patience=PATIENCE):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + patience
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what or condition}"
        time.sleep(0.01)
    return value
