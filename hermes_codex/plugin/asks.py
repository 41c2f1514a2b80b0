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
class ChatAsk:
    """One call that a chat made. It is saved before the call, since Hermes may die without learning of the task."""

    chat: str
    context_id: str
    since: float
    until: float  # a task that is made later is not this call's
    message_id: str = ""
    task_id: str = ""
    inbox: str = ""
    told: tuple[str, ...] = ()  # the keys of the news, short of the end, that the chat has had
    showings: int = 0  # turns that were given its present news, and did not complete
    profile: str = ""  # the folder of the Hermes profile
    is_unseen: bool = False  # its latest news was posted, and the chat's model has yet to see that
    is_over: bool = False  # its end was posted, so it is kept only for the model
    key: str = field(default_factory=lambda: os.urandom(16).hex())


class Asks:
    """One process's asks. A gateway's are also on disk; a terminal's end with it, as its window does."""

    def __init__(self, state: StateDir, profile: Path) -> None:
        self._state, self._profile = state, str(profile)
        self._lock = threading.Lock()
        self._open: dict[str, ChatAsk] = {}

    def all(self) -> list[ChatAsk]:
        """Return the asks whose ends have not been told, oldest first."""
        return [ask for ask in self._oldest_first() if not ask.is_over]

    def unseen(self) -> list[ChatAsk]:
        """Return the asks with posted news that their chat's model has not seen, oldest first."""
        return [ask for ask in self._oldest_first() if ask.is_unseen]

    def for_task(self, task_id: str) -> ChatAsk | None:
        return next((ask for ask in self.all() if ask.task_id == task_id), None)

    def add(self, ask: ChatAsk) -> ChatAsk:
        ask.profile = self._profile
        with self._lock:
            self._open[ask.key] = ask
        self.save(ask)
        return ask

    def save(self, ask: ChatAsk) -> None:
        """Store a change to an ask, unless it has been dropped."""
        with self._lock, _best_effort():
            if ask.key in self._open and ask.chat != TERMINAL:
                self._shelf().put(ask.key, ask)

    def drop(self, ask: ChatAsk) -> None:
        with self._lock, _best_effort():
            if self._open.pop(ask.key, None) and ask.chat != TERMINAL:
                self._shelf().remove(ask.key)

    def stored(self) -> list[ChatAsk]:
        """Return this profile's asks on disk, apart from those that are in memory."""
        with _best_effort():
            if (self._state.root / ASKS_FOLDER).is_dir():
                shelf = self._shelf()
                found = map(shelf.get, set(shelf.keys()) - self._open.keys())
                return [ask for ask in found if ask and ask.profile == self._profile]
        return []

    def restore(self) -> None:
        """Take up what an earlier gateway left, or a cron job in a process of its own."""
        with self._lock:
            self._open = {ask.key: ask for ask in self.stored()} | self._open

    def _oldest_first(self) -> list[ChatAsk]:
        with self._lock:
            return sorted(self._open.values(), key=lambda ask: ask.since)

    def _shelf(self) -> Shelf[ChatAsk]:
        return Shelf(self._state, ASKS_FOLDER, ChatAsk, fan_out=False)  # raises if the state directory has been purged


@contextlib.contextmanager
def _best_effort() -> Iterator[None]:
    """Log a failure of the disk, and go on: it costs only what a restart would need."""
    try:
        yield
    except (StorageError, OSError) as error:
        log.warning("The record of which chat asked for a task will not survive a restart: %s", error)
