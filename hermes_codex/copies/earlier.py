"""Finds each file that a conversation has changed, with its version from before that."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from hermes_codex.changes.measured import Measured
from hermes_codex.copies.holdings import Holdings
from hermes_codex.copies.private_copy import PrivateCopy
from hermes_codex.worktree.blobs import Source, read
from hermes_codex.worktree.disk import Folder
from hermes_codex.worktree.edits import Delta, Version
from hermes_codex.worktree.paths import dot_git_of, inside


@dataclass(frozen=True)
class EarlierVersion:
    """A file as it was before the conversation first changed it."""

    entry: Version | None  # None if the conversation added it
    source: Source

    def read(self) -> bytes | None:
        """Return its bytes, or None if it was added. Raises Unmeasurable if they are no longer stored."""
        return read(self.source, self.entry.digest) if self.entry else None


def earlier_versions(
    holdings: Holdings, top: Path, workspace: Path, private: PrivateCopy | None, under_way: Measured | None
) -> dict[str, EarlierVersion]:
    """Return the changed files below `top` that still differ, by their paths relative to `workspace`."""
    first: dict[str, EarlierVersion] = {}
    for root, delta, source in _deltas(holdings, workspace, private, under_way):
        for name, edit in delta.items():
            if (path := inside(top, root / name)) and not dot_git_of(path):
                first.setdefault(path, EarlierVersion(edit.old, source))
    present = Folder(private.root if private else top).entries(first)
    changed = (path for path in sorted(first) if present.get(path) != first[path].entry)
    return {Path(os.path.relpath(top / path, workspace)).as_posix(): first[path] for path in changed}


def _deltas(
    holdings: Holdings, workspace: Path, private: PrivateCopy | None, under_way: Measured | None
) -> Iterator[tuple[Path, Delta, Source]]:
    """Yield the conversation's changes, oldest first, each with the person's folder to which it is relative."""
    holdings.load_history()
    yield from ((Path(part.root), holdings.delta(part.delta), holdings.blobs) for part in holdings.record.live_parts())
    if private:
        yield private.checkout, private.work(saving=True).delta, private.vault.contents
    elif under_way:
        yield from ((workspace, delta, under_way.contents) for _, delta in under_way.layers)
