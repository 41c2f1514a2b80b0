"""Records which chat asked for which task. Whether its result is still owed is kept in the bridge's inbox."""

from __future__ import annotations

import contextlib
import logging
import os
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from hermes_codex.base.errors import StorageError
from hermes_codex.base.state_dir import StateDir
from hermes_codex.plugin.host import TERMINAL
from hermes_codex.plugin.names import ASKS_FOLDER
from hermes_codex.store.shelf import Shelf

log = logging.getLogger(__name__)


@dataclass(eq=False)
class Ask:
    """One call that a chat made. It is saved before the call, since Hermes may die without learning of the task."""

    chat: str
    context_id: str
    since: float
    until: float  # a task that is made later is not this call's
    sent: tuple[str, ...] = ()  # the fingerprint of its message, if that could make a task
    task_id: str = ""
    inbox: str = ""
    told: tuple[str, ...] = ()  # the keys of the news, short of the end, that the chat has had
    showings: int = 0  # turns that were given its present news, and did not complete
    profile: str = ""  # the folder of the Hermes profile
    key: str = field(default_factory=lambda: os.urandom(16).hex())


class Asks:
    """One process's asks. A gateway's are also on disk; a terminal's end with it, as its window does."""

    def __init__(self, state: StateDir, profile: Path) -> None:
        self._state, self._profile = state, str(profile)
        self._lock = threading.Lock()
        self._open: dict[str, Ask] = {}

    def all(self) -> list[Ask]:
        """Oldest first."""
        with self._lock:
            return sorted(self._open.values(), key=lambda ask: ask.since)

    def for_task(self, task_id: str) -> Ask | None:
        return next((ask for ask in self.all() if ask.task_id == task_id), None)

    def add(self, ask: Ask) -> Ask:
        ask.profile = self._profile
        with self._lock:
            self._open[ask.key] = ask
        self.save(ask)
        return ask

    def save(self, ask: Ask) -> None:
        """Store a change to an ask, unless it has been dropped."""
        with self._lock, _best_effort():
            if ask.key in self._open and ask.chat != TERMINAL:
                self._shelf().put(ask.key, ask)

    def drop(self, ask: Ask) -> None:
        with self._lock, _best_effort():
            if self._open.pop(ask.key, None) and ask.chat != TERMINAL:
                self._shelf().remove(ask.key)

    def stored(self) -> list[Ask]:
        """This profile's asks on disk."""
        with _best_effort():
            if (self._state.root / ASKS_FOLDER).is_dir():
                shelf = self._shelf()
                return [ask for key in list(shelf.keys()) if (ask := shelf.get(key)) and ask.profile == self._profile]
        return []

    def restore(self) -> None:
        """Take up what an earlier gateway left."""
        with self._lock:
            self._open = {ask.key: ask for ask in self.stored()} | self._open

    def _shelf(self) -> Shelf[Ask]:
        return Shelf(self._state, ASKS_FOLDER, Ask, fan_out=False)  # raises if the state directory has been purged


@contextlib.contextmanager
def _best_effort() -> Iterator[None]:
    """A failing disk costs only what a restart would need, so it must not fail the chat's call."""
    try:
        yield
    except (StorageError, OSError) as error:
        log.warning("The record of which chat asked for a task will not survive a restart: %s", error)
