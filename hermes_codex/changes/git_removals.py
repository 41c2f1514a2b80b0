"""Tells the files that a person's git command removed during a check from those that the check deleted.

A branch switch, a pull or `git mv` also takes a file out of the index, which a sandboxed check cannot write.
"""

from __future__ import annotations

import contextlib
from collections.abc import Collection, Iterable
from pathlib import Path

from hermes_codex.base.files import key_for, read_json, write_json
from hermes_codex.worktree.git_dir import git_dir_at, small_file
from hermes_codex.worktree.ignoring import Repositories
from hermes_codex.worktree.limits import INDEX_BYTES, PROBLEMS


class GitRemovals:
    """Finds those of one run. All that it knows is in `scratch`. If it cannot tell, a file counts as the check's."""

    def __init__(self, scratch: Path, root: Path) -> None:
        self._scratch, self._root, self._noted = scratch, root, scratch / "removed-by-git.json"

    def begin(self, tops: Iterable[Path]) -> None:
        """Save the index of each of these repositories, just before a check."""
        for index in (own / "index" for own in map(git_dir_at, tops) if own):
            with contextlib.suppress(*PROBLEMS):
                self._saved(index).write_bytes(small_file(index, INDEX_BYTES))

    def note_among(self, deleted: Collection[str]) -> None:
        """Note those of the files that went during the check which have left their index since `begin`."""
        with contextlib.suppress(*PROBLEMS):
            found = set[str]()
            for repository, own in Repositories(self._root).grouped(deleted).items():
                if repository:
                    had = repository.tracked(own, lambda index: small_file(self._saved(index), INDEX_BYTES))
                    found |= had - repository.tracked(had)
            if found:
                write_json(self._noted, {"paths": sorted(found | self.noted())}, durable=False)

    def noted(self) -> set[str]:
        with contextlib.suppress(FileNotFoundError, ValueError):
            return set(read_json(self._noted)["paths"])
        return set()

    def _saved(self, index: Path) -> Path:
        return self._scratch / f"{key_for(ascii(index))}.index"
