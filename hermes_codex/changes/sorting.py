"""Sorts changed files by what may be shown of them, and by whether a commit may take them."""

from __future__ import annotations

import contextlib
import enum
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from hermes_codex.changes.snapshot import Snapshot
from hermes_codex.worktree import git_dir
from hermes_codex.worktree.blobs import Source, read
from hermes_codex.worktree.edits import Delta
from hermes_codex.worktree.ignoring import IGNORE_FILE, EarlierFile, Repositories
from hermes_codex.worktree.limits import PROBLEMS
from hermes_codex.worktree.paths import inside, join, name_of


class Sort(str, enum.Enum):
    """What a changed file is to git."""

    ORDINARY = ""
    IGNORED = "ignored"
    LOOSE = "loose"  # no repository speaks for it
    UNKNOWN = "unknown"  # git could not be asked
    GIT_OWN = "git"  # part of a `.git` that came or went whole

    def may_show(self, path: str) -> bool:
        """Return True if a diff may have its contents. Outside a repository, no ignore rule guards a `.env`."""
        return self is Sort.ORDINARY or (self is Sort.LOOSE and "/." not in f"/{path}")


@dataclass
class Sorted:
    """The sort of each file that is not ordinary."""

    sorts: dict[str, Sort] = field(default_factory=dict)
    unread: set[str] = field(default_factory=set)  # the repositories that git could not be asked about

    def of(self, path: str) -> Sort:
        return self.sorts.get(path, Sort.ORDINARY)

    def ask(self, root: Path, repositories: Repositories, paths: Collection[str], earlier: EarlierFile | None) -> None:
        """Add what their repositories say of these paths. A file that is ignored at either moment stays so."""
        for repository, own in repositories.grouped(paths).items():
            found = dict.fromkeys(own, Sort.LOOSE)
            try:
                if repository and (ignored := repository.ignored(own, earlier)) is not None:
                    found = dict.fromkeys(ignored - repository.tracked(ignored, earlier), Sort.IGNORED)
            except PROBLEMS:
                found = dict.fromkeys(own, Sort.UNKNOWN)
                self.unread.add((repository and inside(root, repository.top)) or "")
            self.sorts |= {path: sort for path, sort in found.items() if self.of(path) is not Sort.IGNORED}


def sort_changes(root: Path, changed: Delta, before: Snapshot, everything: Delta, contents: Source) -> Sorted:
    """Sort the files of `changed`, which is part of `everything` that differs from `before`."""
    result = Sorted()
    result.ask(root, Repositories(root), [path for path in changed if _is_there(path, before, everything)], None)
    have_rules_changed = any(name_of(path) in (IGNORE_FILE, "exclude", "HEAD", "index") for path in everything)

    def earlier(file: Path) -> bytes | None:
        edit = everything.get(inside(root, file) or "")
        with contextlib.suppress(*PROBLEMS):
            return None if not edit else read(contents, edit.old.digest) if edit.old else b""
        return None

    def earlier_git_dir(folder: Path) -> Path | None:
        if before.has_repository_at(join(inside(root, folder) or "", ".git")):
            return git_dir.git_dir_at(folder) or folder / ".git"
        return None

    is_gone = {path: not _is_there(path, before, everything) for path in changed}
    old = [path for path in changed if is_gone[path] or (have_rules_changed and before.slot(path))]
    then = Sorted()
    then.ask(root, Repositories(root, earlier_git_dir), old, earlier)
    result.unread |= then.unread
    result.sorts |= {path: sort for path, sort in then.sorts.items() if sort is not Sort.LOOSE or is_gone[path]}
    # A secret that was renamed is still one.
    lost = [edit.old for path, edit in changed.items() if is_gone[path] and result.of(path) is Sort.IGNORED]
    secrets = {entry.digest for entry in lost if entry and entry.size}
    result.sorts |= {path: Sort.IGNORED for path, (_, new) in changed.items() if new and new.digest in secrets}
    return result


def _is_there(path: str, before: Snapshot, everything: Delta) -> bool:
    return bool(everything[path].new if path in everything else before.slot(path))
