"""What the verbs return and raise."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from hermes_codex.base.errors import Conflict, InvalidParams
from hermes_codex.core.changes import Changes
from hermes_codex.worktree.paths import shown


class NoRepository(InvalidParams):
    """The workspace is in no repository that can be copied, or there is no git."""


class Outdated(Conflict):
    """The changes are no longer those that the person was shown, so nothing was touched."""


class MergeConflict(Conflict):
    """Two sets of changes do not fit together, so nothing was touched. `paths` are all the files concerned."""

    def __init__(self, message: str, paths: Collection[str]) -> None:
        super().__init__(message)
        self.paths = sorted(map(shown, paths))


@dataclass(frozen=True)
class Place:
    """The folders in which an isolated task runs, with notes for its agent."""

    folder: Path  # the copy of the workspace
    root: Path  # the top of the copy, which the run must be allowed to read
    checkout: Path  # the top of the person's working tree
    notes: tuple[str, ...] = ()  # for the agent's prompt


@dataclass(frozen=True)
class Joined:
    """The result of bringing other conversations' work into a copy."""

    conflicts: tuple[str, ...]  # the files that the agent must resolve
    notes: tuple[str, ...]  # for the sender


@dataclass(frozen=True)
class Outcome:
    """What a verb showed or did."""

    changes: Changes  # only `diff` gives renames, line counts and a patch
    root: Path  # the folder of the person's to which the paths are relative
    of: str  # whose changes they are: "copy", "keep", "task", or for a commit "conversation"
    task: str = ""  # the name that `save` was given, if they are a task's
    notes: tuple[str, ...] = ()  # whole sentences for the reply
    branch: str = ""
    commits: tuple[tuple[Path, str], ...] = ()  # each repository that got one, and the commit's id
    path: str = ""  # the part to which a diff was limited
    mark: str = ""  # for a diff, that of the situation which it shows


@dataclass(frozen=True)
class Listed:
    """One conversation's entry in the list of copies: what it stores, and what is unkept."""

    key: str
    folder: Path | None  # the top of its copy, if it has one
    checkout: Path | None
    used: float  # when, in seconds since the epoch
    size: int = 0  # in bytes, of the copy
    saved_size: int = 0  # of what undo and restore need, discarded copies included
    unkept: tuple[str, ...] = ()  # the files that a keep would take
    ignored: tuple[str, ...] = ()  # the files and folders that the agent made and a keep would not take
    held: str = ""  # any other reason why the copy will not go by itself
    cautions: tuple[str, ...] = ()  # for a receipt: open conflicts, or with nothing unkept, what stays behind
    conflicts: tuple[str, ...] = ()  # the files that still have markers
    met_conflict: bool = False  # at its last keep
    pieces: frozenset[str] = frozenset()  # the ids of the work that other copies may hold too
