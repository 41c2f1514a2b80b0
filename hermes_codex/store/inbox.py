"""Records which results are uncollected. Each has an empty file, from the task's acceptance until its collection.

Each file is in the inbox of whoever is owed the result: a conversation, or a kind of MCP client.
"""

from __future__ import annotations

import contextlib
import os
import shutil
import time
from collections.abc import Callable

from hermes_codex.base.files import KEY_PATTERN, TEMPORARY_SUFFIX, changed_at, matching
from hermes_codex.base.locks import FileLock
from hermes_codex.base.state_dir import StateDir
from hermes_codex.base.system import host
from hermes_codex.core.task import Task
from hermes_codex.store.shelf import storing

EMPTY_FOR = 3_600.0  # how long an empty inbox stays
GONE_FOR = 30 * 86_400.0  # how long a client can still be told that its task no longer exists


class Box:
    """One inbox. The bridge and the MCP servers both use it."""

    def __init__(self, state: StateDir, key: str) -> None:
        self._state, self._folder = state, state.root / "inbox" / key

    def add(self, task_id: str) -> None:
        with storing(self._state):
            self._folder.mkdir(parents=True, exist_ok=True)
            (self._folder / task_id).touch()

    def make_durable(self, task_id: str) -> None:
        """Have an entry survive a power cut. Most are taken before that matters, so `add` does not wait for it."""
        if self.holds(task_id):
            with storing(self._state):
                host.sync_directory(self._folder)
                host.sync_directory(self._folder.parent)

    def holds(self, task_id: str) -> bool:
        return os.path.exists(self._folder / task_id)

    def task_ids(self) -> list[str]:
        """Return the tasks whose results have not been collected, oldest first."""
        paths = (path for path in matching(self._folder, "*") if path.suffix != TEMPORARY_SUFFIX)
        return [path.name for path in sorted(paths, key=changed_at)]

    def take(self, task_id: str) -> bool:
        """Mark a result as collected. Return False if it was not there, as when another call has just taken it."""
        if not self.holds(task_id):
            return False
        lock = FileLock(self._folder / ".lock")  # on Windows, two removals at the same moment can both succeed
        try:
            with contextlib.suppress(OSError):  # a full disk, or a holder that is stuck
                lock.acquire()
            (self._folder / task_id).unlink()
        except OSError as error:
            return not isinstance(error, FileNotFoundError)  # one that cannot be removed is better told twice
        finally:
            lock.release()
        return True


class Inboxes:
    def __init__(self, state: StateDir) -> None:
        self._state = state

    def named(self, key: str) -> Box:
        return Box(self._state, key)

    def of(self, task: Task) -> Box:
        """Return the inbox that holds a task until its result is collected."""
        return self.named(task.inbox or task.conversation)

    def tidy(self, exists: Callable[[str], bool]) -> None:
        """Remove the old entries of tasks that no longer exist, and the inboxes that have long been empty."""
        for folder in matching(self._state.root / "inbox", KEY_PATTERN):
            box, now = self.named(folder.name), time.time()
            for task_id in box.task_ids():
                if now - changed_at(folder / task_id) > GONE_FOR and not exists(task_id):
                    box.take(task_id)
            if not box.task_ids() and now - changed_at(folder) > EMPTY_FOR:
                shutil.rmtree(folder, ignore_errors=True)
