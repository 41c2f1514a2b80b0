"""Tasks on disk: unfinished ones in `live/`, finished ones in `tasks/` with a row in the index.

A task's final record is saved in `live/` first. That is the commit; filing it away can be repeated after a crash.
The caller serialises changes.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from hermes_codex.base.errors import NotFound, StorageError
from hermes_codex.base.files import KEY_PATTERN, TEMPORARY_SUFFIX, Json, key_for
from hermes_codex.base.state_dir import StateDir
from hermes_codex.base.system import host
from hermes_codex.core.options import AGENTS, SANDBOXES
from hermes_codex.core.task import Direction, Task
from hermes_codex.store.index import Index, among, row_of
from hermes_codex.store.shelf import Damaged, Shelf, storing

_CANCELED = ".canceled"


class Gone(NotFound):
    """Raised for a task that once existed, so that whatever created it does not create it again."""


class DamagedTask(Gone):
    """Raised for a task that is gone because its record was damaged."""


@dataclass(frozen=True)
class Entry:
    """What is stored under a task's id: the task, a retry's pointer to the task that it joined, or why it is gone."""

    task: Task | None = None
    joined: str = ""
    gone: str = ""

    def __post_init__(self) -> None:
        if not (self.task or self.joined or self.gone):
            raise ValueError("it is empty")
        if self.task and self.task.direction is Direction.OUTBOUND and not self.task.is_final:
            options = self.task.options
            if options.agent not in AGENTS or options.sandbox not in SANDBOXES:
                raise ValueError("it names an agent or a sandbox that does not exist")


class TaskStore:
    """The records of all tasks, and the index of the finished ones."""

    def __init__(self, state: StateDir) -> None:
        self._state = state
        self._live = Shelf(state, "live", Entry, fan_out=False)
        self._finished = Shelf(state, "tasks", Entry)
        self._canceled: set[str] = set()  # by key
        self.index = Index(state.root / "index")
        if not self.index.pages() and next(self._finished.keys(), None):
            self.index.mark_stale()
        for folder in (self._live.folder, self.index.folder):  # half-written copies hold text that delete would miss
            for leftover in folder.glob(f"*{TEMPORARY_SUFFIX}"):
                leftover.unlink()

    def load_live(self) -> list[Task]:
        for marked in self._live.folder.glob(f"{KEY_PATTERN}{_CANCELED}"):
            self._canceled.add(marked.stem)
            if self._live.path(marked.stem).exists() or self._finished.path(marked.stem).exists():
                marked.unlink()  # a later version was saved
            else:
                host.replace(marked, self._live.path(marked.stem))
        entries = [self._read(self._live, key) for key in list(self._live.keys())]
        return sorted((entry.task for entry in entries if entry and entry.task), key=lambda task: task.arrival)

    def save_live(self, task: Task) -> None:
        self._live.put(key := key_for(task.id), Entry(task))
        if key in self._canceled and not task.is_final:
            self.mark_canceled(task.id)
        elif key in self._canceled:
            with storing(self._state):
                self._live.path(key).with_suffix(_CANCELED).unlink(missing_ok=True)
            self._canceled.discard(key)

    def mark_canceled(self, task_id: str) -> None:
        """Note that an unfinished task was canceled, by renaming its record, which works even on a full disk."""
        path = self._live.path(key_for(task_id))
        self._canceled.add(path.stem)
        with contextlib.suppress(OSError):  # then only this bridge knows
            host.replace(path, path.with_suffix(_CANCELED))

    def was_canceled(self, task_id: str) -> bool:
        return key_for(task_id) in self._canceled

    def save_finished(self, task: Task) -> None:
        self._finished.put(key_for(task.id), Entry(task))

    def revise(self, task: Task) -> None:
        """Save a new version of a finished task. The row comes last, so a crash leaves it showing the work to redo."""
        self.save_finished(task)
        with storing(self._state):
            self.index.replace(row_of(task))

    def save_alias(self, alias: str, task: Task) -> None:
        self._finished.put(key_for(alias), Entry(joined=task.id))

    def file_away(self, task: Task, *, again: bool) -> None:
        """Move a finished task from `live/` to `tasks/`, and add its row. With `again`, the row may be there."""
        with storing(self._state):
            if not (again and next(self.index.select([among("id", [task.id])]), None)):
                self.index.append(row_of(task))
        self._finished.take_from(self._live, key_for(task.id))

    def entry(self, task_id: str) -> Entry | None:
        return self._read(self._finished, key_for(task_id))

    def task_with_key(self, key: str) -> Task | None:
        entry = self._read(self._finished, key)
        return entry.task if entry else None

    def raw(self, task_id: str) -> bytes:
        """Return a finished task's record unparsed, so that a search can rule it out cheaply."""
        try:
            return self._finished.path(key_for(task_id)).read_bytes()
        except OSError:
            return b""

    def delete(self, task_ids: Sequence[str]) -> None:
        # Rows first: after a crash between the two, the task can still be found by id and deleted again.
        with storing(self._state):
            self.index.blank(task_ids)
            for task_id in task_ids:
                self._finished.put(key_for(task_id), Entry(gone="deleted"))
                for damaged_copy in self._state.damaged.glob(f"{key_for(task_id)}.*"):
                    damaged_copy.unlink()

    def evict(self, keep: int) -> int:
        """Forget the oldest finished tasks beyond `keep`, at most a page of them. Return how many."""
        excess = self.index.count() - keep
        if excess <= 0:
            return 0
        with storing(self._state):
            return self.index.drop_oldest(excess, self._forget)

    def add_finished(self, tasks: Iterable[Task]) -> None:
        """Store tasks from elsewhere. The next repair of the index puts them in their place in time."""
        for task in tasks:
            self.index.mark_stale()
            self.save_finished(task)

    def unlisted_rows(self) -> list[Json]:
        """Return rows for the records that the index lacks. This is slow, but safe while changes are made."""
        listed = {key_for(row["id"]) for page in self.index.pages() for row in self.index.all_rows(page)}
        tasks = (self.task_with_key(key) for key in list(self._finished.keys()) if key not in listed)
        return [row_of(task) for task in tasks if task]

    def repair_index(self, unlisted: Iterable[Json]) -> None:
        rows = {row["id"]: row for row in unlisted}
        rows |= {row["id"]: row for page in self.index.pages() for row in self.index.all_rows(page)}
        with storing(self._state):
            self.index.rewrite(rows.values())

    def _read(self, shelf: Shelf[Entry], key: str) -> Entry | None:
        try:
            return shelf.read(key)
        except Damaged:
            tombstone = Entry(gone="damaged")
            with contextlib.suppress(StorageError):
                self._finished.put(key, tombstone)
            return tombstone

    def _forget(self, task_id: str) -> None:
        task = self.task_with_key(key_for(task_id))
        for name in (*(task.aliases if task else ()), task_id):
            self._finished.remove(key_for(name))
