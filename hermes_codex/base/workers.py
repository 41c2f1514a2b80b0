"""Threads whose start cannot hang. `threading.Thread.start` waits for ever for one that dies for lack of memory."""

from __future__ import annotations

import _thread
import logging
import threading
from collections.abc import Callable

_START_PATIENCE = 2.0

log = logging.getLogger(__name__)


class Worker:
    """A daemon thread that starts on creation. If that raises RuntimeError or MemoryError, the work never runs."""

    def __init__(self, work: Callable[[], object]) -> None:
        self._work = work
        self._claim, self._has_begun, self._has_ended = threading.Lock(), threading.Event(), threading.Lock()
        self._has_ended.acquire()
        _thread.start_new_thread(self._run, ())
        if not self._has_begun.wait(_START_PATIENCE) and self._claim.acquire(blocking=False):
            raise RuntimeError("a thread died as it started")

    def is_alive(self) -> bool:
        return self._has_ended.locked()

    def join(self, timeout: float) -> None:
        if self._has_ended.acquire(timeout=timeout):
            self._has_ended.release()

    def _run(self) -> None:
        try:
            if self._claim.acquire(blocking=False):
                self._has_begun.set()
                self._work()
        except Exception:
            log.exception("A thread failed")
        finally:
            self._has_ended.release()
