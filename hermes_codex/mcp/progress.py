"""Tells a client that a long call is still alive."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Iterator

from hermes_codex.base.text import duration
from hermes_codex.mcp.catalog import Call

PROGRESS_INTERVAL = 5.0


@contextlib.contextmanager
def showing_progress(call: Call, whom: str) -> Iterator[None]:
    began, done = time.monotonic(), threading.Event()

    def tick() -> None:
        while not done.wait(PROGRESS_INTERVAL):
            call.progress(f"Waiting for {whom}: {duration(time.monotonic() - began)}")

    call.progress(f"Asking {whom}")
    threading.Thread(target=tick, name="progress", daemon=True).start()
    try:
        yield
    finally:
        done.set()
