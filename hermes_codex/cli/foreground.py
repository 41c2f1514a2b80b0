"""Helpers for the commands that run until they are told to stop."""

from __future__ import annotations

import contextlib
import logging
import signal
import threading
from collections.abc import Iterator, Mapping

log = logging.getLogger(__name__)


@contextlib.contextmanager
def stopped_by_signals(stopping: threading.Event, *more_signals: str) -> Iterator[None]:
    names = ("SIGINT", "SIGTERM", "SIGBREAK", *more_signals)
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    # Set from another thread: a handler runs in the main one, which may hold the event's lock just then.
    before = [signal.signal(number, lambda *_: threading.Thread(target=stopping.set).start()) for number in numbers]
    try:
        yield
    finally:
        for number, handler in zip(numbers, before, strict=True):
            signal.signal(number, handler)


def wait_until(stopping: threading.Event) -> None:
    while not stopping.wait(0.5):  # Windows delivers Ctrl+C only between waits
        pass


def announce(headline: str, facts: Mapping[str, str], notices: list[str]) -> None:
    text = "\n".join([headline, *(f"  {name:<13}{value}" for name, value in facts.items() if value), *notices])
    log.info("%s", text)
    with contextlib.suppress(OSError):  # the output may be closed
        print(text)
