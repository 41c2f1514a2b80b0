"""The folder beside the state directory, for all that a run must be able to read: the state directory is hidden.

    STATE-work/own/              the operator's
    STATE-work/guests/0/…/3/     one guest's

A guest's folder is a leaf of a tree. A few denials of branches then hide all other guests, even those yet to come.
"""

from __future__ import annotations

import contextlib
import os
import shutil
import threading
from pathlib import Path

from hermes_codex.base.errors import Conflict
from hermes_codex.base.files import key_for, matching, read_json, write_json
from hermes_codex.base.state_dir import StateDir
from hermes_codex.core.task import OPERATOR, Task

_BRANCHES, _DEPTH = 4, 6
MAX_GUESTS = _BRANCHES**_DEPTH
_NUMBERING = threading.Lock()


class WorkArea:
    """Gives each caller a folder of their own, and names what hides the others from them."""

    def __init__(self, state: StateDir) -> None:
        beside = state.root.with_name(f"{state.root.name}-work")
        is_usable = beside.is_dir() or not beside.parent.exists() or os.access(beside.parent, os.W_OK)
        self.root = beside if is_usable else Path.home() / f".hermes-codex-work-{key_for(str(state.root))[:8]}"
        self._numbers_file = state.root / "guests.json"

    def folder_of(self, owner: str) -> Path:
        """Return a caller's folder, which is made if need be."""
        folder = self.root.joinpath(*(["own"] if owner == OPERATOR else _steps_of(self._number_of(owner))))
        if not folder.is_dir():
            # On Windows, a folder for its owner alone would shut the sandbox out. It inherits the profile's rights.
            self.root.mkdir(0o777 if os.name == "nt" else 0o700, parents=True, exist_ok=True)
            (self.root / ".gitignore").write_text("*\n")  # it may lie inside a repository
            folder.mkdir(parents=True, exist_ok=True)
        return folder

    def shown_to(self, task: Task) -> Path:
        """Return the folder for what one task's commands need to read, such as its attachments."""
        return self.folder_of(task.owner) / "tasks" / key_for(task.id)[:16]

    def homes_of(self, owner: str) -> Path:
        """Return the folder for the homes of a caller's conversations."""
        return self.folder_of(owner) / "homes"

    def all_homes(self) -> list[Path]:
        """Return the homes of all callers' conversations."""
        return [*matching(self.root, "own/homes/*"), *matching(self.root, f"guests/{'*/' * _DEPTH}homes/*")]

    def clear(self, task: Task) -> None:
        """Remove the folders that were shown to a task, once the task has ended."""
        if task.started and not task.call:
            with contextlib.suppress(OSError, Conflict):
                shown = self.shown_to(task)
                for folder in (shown, logins_beside(shown)):
                    shutil.rmtree(folder, ignore_errors=True)

    def others_than(self, owner: str) -> list[Path]:
        """Return the folders that hold all that is not this caller's. Each exists, so that it can be denied."""
        place, others = self.folder_of(owner), []
        while place != self.root:
            names = ("own", "guests") if place.parent == self.root else map(str, range(_BRANCHES))
            others += [place.with_name(name) for name in names if name != place.name]
            place = place.parent
        for folder in others:
            folder.mkdir(exist_ok=True)
        return others

    def _number_of(self, guest: str) -> int:
        with _NUMBERING:
            numbers: dict[str, int] = {}
            with contextlib.suppress(FileNotFoundError, ValueError):
                numbers = read_json(self._numbers_file)
            if guest not in numbers:
                numbers[guest] = self._free_number(set(numbers.values()))
                write_json(self._numbers_file, numbers)
            return numbers[guest]

    def _free_number(self, taken: set[int]) -> int:
        """Return an unused guest number whose folder is empty, so that a lost list gives nobody another's files."""
        for number in range(MAX_GUESTS):
            if number not in taken and not matching(self.root.joinpath(*_steps_of(number)), "*"):
                return number
        raise Conflict(f"This bridge has had its limit of {MAX_GUESTS:,} guests. Ask its operator for a name in use.")


def _steps_of(number: int) -> list[str]:
    return ["guests", *(str(number // _BRANCHES**level % _BRANCHES) for level in range(_DEPTH))]


def logins_beside(shown: Path) -> Path:
    """Return the folder for a task's copy of a mirror's log-in, which runs that have no network cannot read."""
    return shown.parent.with_name("logins") / shown.name
