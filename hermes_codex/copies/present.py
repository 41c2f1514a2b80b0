"""Lists the files that a conversation's folder has now, and gives a digest of them."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from hermes_codex.base.state_dir import StateDir
from hermes_codex.changes.gaps import PAST_LIMIT, UNREADABLE
from hermes_codex.changes.rebuildable import is_litter
from hermes_codex.changes.snapshot import Snapshot
from hermes_codex.changes.sorting import Sort
from hermes_codex.changes.vault import Vault
from hermes_codex.changes.walking import WalkScope, walk
from hermes_codex.copies.checkout_files import LISTED
from hermes_codex.copies.private_copy import PrivateCopy
from hermes_codex.worktree.disk import Folder
from hermes_codex.worktree.ignoring import Repositories
from hermes_codex.worktree.limits import Unmeasurable
from hermes_codex.worktree.paths import dot_git_of, is_under, join, places_in

_DIGEST_CHARACTERS = 16


@dataclass(frozen=True)
class PresentFiles:
    """The files below `root`, apart from git's own and those that can be rebuilt."""

    root: Path
    snapshot: Snapshot
    ordinary: set[str]  # those that git does not ignore
    unread: Collection[str] = ()  # those whose digest in the snapshot may be out of date

    def ignored(self) -> set[str]:
        return _without_gits_own(self.snapshot.paths()) - self.ordinary

    def fingerprint(self, within: str = "") -> str:
        """Return a digest of the ordinary files in the folder `within`. Raises Unmeasurable if some were not seen."""
        unseen = (path for path, why in self.snapshot.gaps.items() if why in (UNREADABLE, PAST_LIMIT))
        if any(is_under(path, [within]) or is_under(within, [path]) for path in unseen):
            raise Unmeasurable("some of its files could not be seen")
        folder, digest, prefix = Folder(self.root), hashlib.sha256(), join(within, "")
        for path in sorted(one for one in self.ordinary if one.startswith(prefix) and not is_byte_code(one)):
            entry = self.snapshot.entry(path)
            if entry and (path in self.unread or not entry.is_read):
                entry = folder.entry(path)
            if entry:
                digest.update(os.fsencode(f"{path.removeprefix(prefix)}\0{entry.mode} {entry.digest}\0"))
        return digest.hexdigest()[:_DIGEST_CHARACTERS]


def files_in_copy(private: PrivateCopy) -> PresentFiles:
    """Return the files of a private copy."""
    work, base = private.work(saving=False), private.base
    ordinary = set(base.paths()).difference(base.ignored).union(work.of_sort(Sort.ORDINARY))
    return PresentFiles(private.root, work.snapshot, set(filter(work.snapshot.slot, ordinary)))


def files_in_place(state: StateDir, root: Path, hidden: Iterable[Path]) -> PresentFiles:
    """Return the files of one of the person's folders. It reads none of them."""
    if not root.is_dir():
        raise Unmeasurable(f"{root} is no longer a folder")
    vault = Vault.of(state, root)
    last = vault.last() if vault.path_of().exists() else vault.last(LISTED)
    walked = walk(WalkScope(root, places_in(root, hidden)), last, is_first=True)
    ordinary = _without_gits_own(walked.snapshot.paths())
    for repository, own in Repositories(root).grouped(ordinary).items():
        ignored = repository.ignored(set(own) - repository.tracked(own)) if repository else None
        ordinary -= {path for path in own if is_litter(path)} if ignored is None else ignored
    unread = {join(folder, name) for folder, names in walked.to_read.items() for name in names}
    return PresentFiles(root, walked.snapshot, ordinary, unread)


def _without_gits_own(paths: Iterable[str]) -> set[str]:
    return {path for path in paths if not dot_git_of(path)}


def is_byte_code(path: str) -> bool:
    """Return True for what any run of Python rewrites, even in a repository that forgot to ignore it."""
    return path.endswith(".pyc") and "/__pycache__/" in f"/{path}"
