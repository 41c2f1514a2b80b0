"""The chores that nobody waits for. Each can be repeated, so recovery after a fault is just the next round."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from hermes_codex.base.errors import BridgeError

ROUND = 1.0
log = logging.getLogger(__name__)


@dataclass
class Chore:
    """A job that is done again and again, and when it is next due."""

    action: Callable[[], object]
    interval: float = 0.0  # 0 is every round
    due: float = 0.0
    last_problem: str = ""


class Housekeeping:
    """The thread that does the chores, a round each second."""

    def __init__(self, chores: list[Chore]) -> None:
        self._chores = chores
        self._closing = threading.Event()
        self._woken = threading.Event()
        self._thread = threading.Thread(target=self._main, name="housekeeping", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        self._closing.set()
        self.wake()
        if self._thread.is_alive():
            self._thread.join(5)

    def wake(self) -> None:
        """Have the next round come at once."""
        self._woken.set()

    def keep_doing(self, action: Callable[[], object]) -> None:
        """Do a chore now, and first in every round from now on."""
        chore = Chore(action)
        _attempt(chore)
        self._chores = [chore, *self._chores]

    def _main(self) -> None:
        while not self._closing.is_set():
            try:
                self._do_a_round()
            except MemoryError:  # even in reporting a chore's failure
                time.sleep(ROUND)

    def _do_a_round(self) -> None:
        for chore in self._chores:
            if time.monotonic() >= chore.due:
                chore.due = time.monotonic() + chore.interval
                _attempt(chore)
        self._woken.wait(ROUND)
        self._woken.clear()


def _attempt(chore: Chore) -> None:
    try:
        chore.action()
        chore.last_problem = ""
    except Exception as error:
        if str(error) != chore.last_problem:  # once, not every second
            is_expected = isinstance(error, (BridgeError, OSError))
            log.warning("Housekeeping will try again. %s", error, exc_info=not is_expected)
        chore.last_problem = str(error)
