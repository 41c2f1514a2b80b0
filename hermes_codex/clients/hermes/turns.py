"""Makes calls on one context take turns, across processes, because Hermes gives an answer to whoever is waiting.

In STATE/turns, a context has a lock and a record. The record is marked open before the send and closed after a
clean end, so a cancel, a time-out, a killed server and a damaged record all lead to a fresh conversation in Hermes.
"""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from hermes_codex.base.files import Json, key_for, read_json
from hermes_codex.base.locks import FileLock, is_held
from hermes_codex.base.state_dir import StateDir
from hermes_codex.clients.hermes.exchange import CallEnding, CallOutcome, Question
from hermes_codex.clients.hermes.in_place import overwrite
from hermes_codex.core.sentences import say

PAUSE = 0.25  # Hermes can lose a message that follows its reply within some 50 ms; the rest is for a busy machine
KEEP_PLAIN = 3600.0  # a record that only times the pause
KEEP_MAPPED = 90 * 86400.0  # one that leads to a moved conversation or a session, from its last use
_RETRY = 0.02
_GUARD_PATIENCE = 5.0
MOVED = say("conversation_moved")
ISOLATED = say("conversation_isolated")


class ContextTurn:
    """The right to send one message, into `conversation` on a gateway or into `session` on the command line."""

    def __init__(self, context: str, before: Json, save: Callable[[Json], None], lock: FileLock | None) -> None:
        moved = bool(before.get("open"))
        self._before = before
        self._save = save
        self._lock = lock
        self._moved_to = f"{context[:47]}-{os.urandom(8).hex()}" if moved else str(before.get("moved_to", ""))
        self.id = os.urandom(8).hex()
        self.conversation = self._moved_to or context
        self.session = "" if moved else str(before.get("session", ""))
        self.notice = (MOVED if lock else ISOLATED) if moved else ""

    def end(self, outcome: CallOutcome) -> None:
        with contextlib.suppress(OSError):  # the record stays open, which is the safe way to be wrong
            if outcome.ending is CallEnding.UNSENT:
                self._save(self._before)
            elif outcome.ending is CallEnding.CLEAN:
                self._save(_closed(self._moved_to, outcome))

    def close(self) -> None:
        if self._lock:
            self._lock.release()


class Turns:
    def __init__(self, state: StateDir, warn: Callable[[str], None]) -> None:
        self._state = state
        self._folder = state.root / "turns"
        self._warn = warn

    def take(self, hermes: str, context: str, question: Question) -> ContextTurn | None:
        """Wait for the turn on a context. Return None if the call is cancelled, or the wait is too long."""
        path = self._path(hermes, context)
        lock = FileLock(path.with_suffix(".lock"))
        try:
            if self._acquire(lock, question):
                before = _read(path)
                # The bounds hold even if the clock has been set since.
                if question.wait(min(max(before.get("ended_at", 0) + PAUSE - time.time(), 0), PAUSE)):
                    turn = ContextTurn(context, before, lambda record: overwrite(path, record), lock)
                    overwrite(path, {"open": turn.conversation, "turn": turn.id})
                    return turn
            lock.release()
        except OSError as error:
            lock.release()
            self._warn(f"Cannot take turns in {self._folder} ({error}). This call gets a conversation of its own.")
            return ContextTurn(context, {"open": True}, lambda _: None, None)
        return None

    def end_late(self, hermes: str, context: str, turn_id: str, outcome: CallOutcome) -> None:
        """Close the turn of a call that ended cleanly after its time-out, unless the context has moved on."""
        path = self._path(hermes, context)
        lock = FileLock(path.with_suffix(".lock"))
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            stack.callback(lock.release)
            with self._guard():
                is_ours = outcome.ending is CallEnding.CLEAN and lock.acquire(_RETRY)
            if is_ours and (record := _read(path)).get("turn") == turn_id:
                overwrite(path, _closed(record["open"] if record["open"] != context else "", outcome))

    def in_use(self) -> set[object]:
        """Return the conversations that a living call is waiting on right now."""
        return {_read(lock.with_suffix(".json")).get("open") for lock in self._folder.glob("*.lock") if is_held(lock)}

    def prune(self) -> None:
        """Forget the contexts that have been idle for long enough."""
        for lock in self._folder.glob("*.lock"):
            path = lock.with_suffix(".json")
            with contextlib.suppress(OSError):
                if _is_stale(path):
                    with self._guard():
                        if not is_held(lock) and _is_stale(path):
                            path.unlink(missing_ok=True)
                            lock.unlink()

    def _path(self, hermes: str, context: str) -> Path:
        return self._folder / f"{key_for(hermes, context)}.json"

    def _acquire(self, lock: FileLock, question: Question) -> bool:
        if not self._folder.is_dir():
            self._state.create()
            self._folder.mkdir(exist_ok=True)
        while True:
            with self._guard():
                if lock.acquire(patience=0):
                    return True
            if not question.wait_to_send(_RETRY):
                return False

    @contextlib.contextmanager
    def _guard(self) -> Iterator[None]:
        """Hold the lock for taking or removing a context's lock, so that nobody locks a file that was just removed."""
        guard = FileLock(self._folder / "guard")
        if not guard.acquire(_GUARD_PATIENCE):
            raise TimeoutError("another server holds the folder's lock")
        try:
            yield
        finally:
            guard.release()


def _closed(moved_to: str, outcome: CallOutcome) -> Json:
    return {"ended_at": time.time(), "moved_to": moved_to, "session": outcome.session}


def _read(path: Path) -> Json:
    try:
        record = read_json(path)
    except FileNotFoundError:
        return {}
    except ValueError:
        return {"open": True}
    return record if isinstance(record.get("ended_at", 0), (int, float)) else {"open": True}


def _is_stale(path: Path) -> bool:
    if not path.exists():
        return True
    age = time.time() - path.stat().st_mtime
    return age > KEEP_MAPPED or (age > KEEP_PLAIN and not any(map(_read(path).get, ("open", "moved_to", "session"))))
