"""What a run changed."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

Kind = Literal["added", "changed", "deleted", "renamed"]
Method = Literal["git", "listing", "none"]


@dataclass(frozen=True)
class FileChange:
    """One file that was added, changed, deleted or renamed."""

    path: str  # relative to the workspace, with forward slashes, always valid UTF-8
    kind: Kind
    added: int | None  # lines; None when binary or unknown
    removed: int | None
    old_path: str = ""  # where a renamed file was
    binary: bool = False
    ignored: bool = False  # by git, so no diff has its contents
    doubtful: bool = False  # it counts as the agent's change, though a person may have had a hand in it


@dataclass(frozen=True)
class Changes:
    """The files that changed in a workspace, and how that was found out."""

    method: Method
    files: list[FileChange]  # sorted by path, and capped
    total: int  # how many files changed, counting those past the cap
    diff: str = ""  # unified and capped; only the "git" method makes one
    unchecked: str = ""  # what could not be checked, worded to follow "Not checked: "
