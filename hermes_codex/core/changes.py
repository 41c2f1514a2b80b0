"""What a run changed."""

from __future__ import annotations

import heapq
from collections.abc import Iterable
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


def fair_share(files: Iterable[FileChange], most: int) -> list[FileChange]:
    """Choose the files to list, from each top folder in turn. Ignored files and unedited renames come last."""

    def order(file: FileChange) -> tuple[bool, str]:
        return file.ignored or (file.kind == "renamed" and not (file.added or file.removed)), file.path

    groups: dict[str, list[FileChange]] = {}
    for file in files:
        groups.setdefault(file.path.partition("/")[0] if "/" in file.path else "", []).append(file)
    turns = (turn for name in sorted(groups) for turn in enumerate(sorted(groups[name], key=order)))
    chosen = heapq.nsmallest(most, turns, key=lambda turn: turn[0])
    return sorted((file for _, file in chosen), key=lambda file: file.path)
