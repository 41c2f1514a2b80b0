"""Keeps the conversations' own homes: one for each, for as long as it is of use, and not too many.

homes/KEY/use.json   the last tasks that used it, when, and its size once that has been measured
homes/KEY/own/       all that its runs may write there
"""

from __future__ import annotations

import contextlib
import os
import threading
import time
from dataclasses import dataclass, replace
from pathlib import Path

from hermes_codex.base.errors import StorageError
from hermes_codex.base.files import key_for, read_json, write_json
from hermes_codex.base.state_dir import StateDir
from hermes_codex.bridge.copying.custody import key_of
from hermes_codex.bridge.ledger import Ledger
from hermes_codex.core import records
from hermes_codex.core.task import Task
from hermes_codex.core.workstream import DAY
from hermes_codex.store.work_area import WorkArea

MAX_IDLE, MAX_HOMES, MAX_BYTES = 7 * DAY, 50, 10 * 2**30
_TASKS_NOTED = 3
_USE, _GOING = "use.json", ".going"
_CHANGING, _TIDYING = threading.Lock(), threading.Lock()


@dataclass(frozen=True)
class _Use:
    tasks: tuple[str, ...] = ()
    at: float = 0.0
    size: int | None = None


class Homes:
    """Gives each conversation a folder for its home. All generations of a workstream have the same."""

    def __init__(self, state: StateDir, ledger: Ledger) -> None:
        self._area, self._ledger = WorkArea(state), ledger

    def folder_for(self, task: Task) -> Path:
        """Return the folder of this task's conversation, which then stays until the task has ended."""
        place = self._place(task.owner, task.context_id)
        with _CHANGING:
            earlier = _use_of(place).tasks
            if not any(self._ledger.find([one]) for one in reversed(earlier)):
                _set_aside(place)  # a deleted conversation may have had this name
            place.mkdir(parents=True, exist_ok=True)
            own = [one.id for one in self._ledger.find([task.id])]  # a hook's run is stored nowhere
            tasks = (*(one for one in earlier if one != task.id), *own)[-_TASKS_NOTED:]
            write_json(place / _USE, records.dump(_Use(tasks, time.time())), durable=False)
        return place / "own"

    def drop(self, owner: str, context_id: str) -> None:
        """Have a conversation's next task start with a new home."""
        with _CHANGING:
            _set_aside(self._place(owner, context_id))
        self.tidy_soon()

    def tidy_soon(self) -> None:
        """Tidy in a thread of its own, since one home can hold a great many files."""
        if not _TIDYING.locked() and self._area.all_homes():
            threading.Thread(target=self.tidy, name="homes", daemon=True).start()

    def tidy(self) -> None:
        """Remove the homes of conversations that are gone or long idle, and the least recent past the limits."""
        with _TIDYING, contextlib.suppress(OSError, StorageError):  # the next round tries again
            uses = {place: _use_of(place) for place in self._area.all_homes() if place.suffix != _GOING}
            kept = size = 0
            for place, use in sorted(uses.items(), key=lambda item: -item[1].at):
                tasks = self._ledger.find(use.tasks)
                if not all(task.is_final for task in tasks):
                    continue
                is_wanted = bool(tasks) and time.time() - use.at < MAX_IDLE and kept < MAX_HOMES
                own_size = _size_of(place) if is_wanted and use.size is None else use.size or 0
                is_wanted = is_wanted and size + own_size <= MAX_BYTES
                kept, size = (kept + 1, size + own_size) if is_wanted else (kept, size)
                _settle(place, use, replace(use, size=own_size) if is_wanted else None)
            for place in (one for one in self._area.all_homes() if one.suffix == _GOING):
                from hermes_codex.worktree.disk import remove  # not at once: the idle bridge's memory counts

                remove(place)

    def _place(self, owner: str, context_id: str) -> Path:
        return self._area.homes_of(owner) / key_for(key_of(owner, context_id))[:16]


def _settle(place: Path, seen: _Use, wanted: _Use | None) -> None:
    """Store what was found of a home, or with None give it up, unless a task has taken it meanwhile."""
    with _CHANGING, contextlib.suppress(OSError):
        if wanted != seen == _use_of(place):
            if wanted:
                write_json(place / _USE, records.dump(wanted), durable=False)
            else:
                _set_aside(place)


def _use_of(place: Path) -> _Use:
    with contextlib.suppress(OSError, ValueError):
        return records.load(_Use, read_json(place / _USE))
    return _Use()


def _set_aside(place: Path) -> None:
    with contextlib.suppress(OSError):
        place.rename(place.with_name(os.urandom(8).hex() + _GOING))


def _size_of(place: Path) -> int:
    size, waiting = 0, [str(place)]
    while waiting:
        with contextlib.suppress(OSError), os.scandir(waiting.pop()) as entries:
            for entry in entries:
                size += entry.stat(follow_symlinks=False).st_size
                waiting += [entry.path] if entry.is_dir(follow_symlinks=False) else []
    return size
