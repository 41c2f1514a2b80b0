"""Tells the files that a person's git command removed during a check from those that the check deleted.

A branch switch, a pull or `git mv` also takes a file out of the index, and a stash adds to its log. A sandboxed check
can write neither.
"""

from __future__ import annotations

import contextlib
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from hermes_codex.base.files import key_for, read_json, write_json
from hermes_codex.worktree.git_dir import common_dir, git_dir_at, small_file
from hermes_codex.worktree.ignoring import Repositories
from hermes_codex.worktree.limits import INDEX_BYTES, PROBLEMS


class GitRemovals:
    """Finds the files that git removed during one run's checks. All that it knows is in `scratch`."""

    def __init__(self, scratch: Path, root: Path) -> None:
        self._scratch, self._root, self._noted = scratch, root, scratch / "removed-by-git.json"

    def begin(self, tops: Iterable[Path]) -> None:
        """Save the index and the log of stashes of each of these repositories, just before a check."""
        for own in filter(None, map(git_dir_at, tops)):
            with contextlib.suppress(*PROBLEMS):
                for file in (own / "index", _stash_log(own)):
                    self._saved(file).write_bytes(small_file(file, INDEX_BYTES))

    def note_among(self, deleted: Collection[str]) -> None:
        """Note which of the files that went since `begin` git removed. If it cannot be told, none counts."""
        with contextlib.suppress(*PROBLEMS):
            found = set[str]()
            for repository, own in Repositories(self._root).grouped(deleted).items():
                if repository:
                    had = repository.tracked(own, lambda index: small_file(self._saved(index), INDEX_BYTES))
                    found |= had - repository.tracked(had)
                    log = _stash_log(repository.git_dir)
                    for stash in _stashes_in(log) - _stashes_in(self._saved(log)):
                        found |= repository.stashed(own, stash)
            if found:
                write_json(self._noted, {"paths": sorted(found | self.noted())}, durable=False)

    def noted(self) -> set[str]:
        with contextlib.suppress(FileNotFoundError, ValueError):
            return set(read_json(self._noted)["paths"])
        return set()

    def _saved(self, file: Path) -> Path:
        return self._scratch / f"{key_for(ascii(file))}.git"


def _stash_log(git_dir: Path) -> Path:
    return common_dir(git_dir) / "logs/refs/stash"


def _stashes_in(log: Path) -> set[str]:
    return {one.decode() for one in re.findall(rb"(?m)^[0-9a-f]+ ([0-9a-f]+) ", small_file(log))}
