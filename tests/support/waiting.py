"""Tests wait on conditions, never for a fixed time."""

import os
import time

PATIENCE = 30


def leeway(seconds):
    """For a limit of the product that a test runs into, but only after a first step. On Windows that step is slow."""
    return seconds * (5 if os.name == "nt" else 1)


def until(condition, what="", patience=PATIENCE):
    """Return the first true value of `condition()`."""
    began = time.monotonic()
    while not (value := condition()):
        waited = time.monotonic() - began
        assert waited < patience, f"gave up waiting for {what or condition}"
        time.sleep(min(0.01 + waited / 10, 0.05))  # looking takes the processor from what is awaited
    return value
