"""Sorts what a copy has that its base does not: what a keep takes, and what stays behind."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

from hermes_codex.changes.gaps import PAST_LIMIT, REBUILDABLE, UNREADABLE
from hermes_codex.changes.rebuildable import is_litter, is_output
from hermes_codex.changes.snapshot import Snapshot
from hermes_codex.changes.sorting import Sort, Sorted
from hermes_codex.copies.record import Copy
from hermes_codex.copies.staging import is_alike
from hermes_codex.worktree.disk import Folder
from hermes_codex.worktree.edits import Delta, Edit, Files, Version
from hermes_codex.worktree.git_dir import git_dir_at
from hermes_codex.worktree.ignoring import Repositories
from hermes_codex.worktree.paths import dot_git_of


@dataclass(frozen=True)
class CopyWork:
    """A copy's unkept work."""

    snapshot: Snapshot  # the copy as it is
    delta: Delta  # what a keep takes
    ignored: frozenset[str]  # those of its files that git ignores, which no diff shows and no commit takes
    staying: tuple[str, ...]  # ignored files that a keep leaves, since the checkout has others in their place
    output: tuple[str, ...]  # folders of build output
    unseen: tuple[str, ...]  # folders that could not be looked through
    repointed: Files = field(default_factory=dict)  # links as they are on the disk. `snapshot` has the checkout's

    def sort_of(self, path: str) -> Sort:
        return Sort.IGNORED if path in self.ignored else Sort.ORDINARY

    def of_sort(self, sort: Sort) -> Delta:
        return {path: edit for path, edit in self.delta.items() if self.sort_of(path) is sort}

    def from_disk(self, delta: Delta) -> Delta:
        """Return a change to the copy, with each repointed link on its old side as it really is on the disk."""
        return delta | {path: Edit(link, delta[path].new) for path, link in self.repointed.items() if path in delta}

    def without(self, paths: Collection[str]) -> CopyWork:
        delta = {path: edit for path, edit in self.delta.items() if path not in paths}
        return replace(self, delta=delta, ignored=self.ignored.difference(paths))


def work_in(root: Path, copy: Copy, base: Snapshot, now: Snapshot, delta: Delta) -> CopyWork:
    """Sort `delta`, which leads from the base to the copy as it is `now`."""
    delta = {path: edit for path, edit in delta.items() if not dot_git_of(path)}
    included = {path: delta.pop(path).new for path in copy.included if path in delta and not delta[path].old}
    slots = {path: slot for path in included if (slot := now.slot(path))}
    staying = {path for path, slot in slots.items() if slot.modified != copy.included[path]}
    sorts, checkout = Sorted(), Folder(Path(copy.checkout))
    # The copy's own `.git` speaks for all of it. One that the agent made further in is not the person's.
    repositories = Repositories(root, lambda folder: git_dir_at(folder) if folder == root else None)
    sorts.ask(root, repositories, [path for path, edit in delta.items() if not edit.old], None)
    new = {path for path, sort in sorts.sorts.items() if sort is not Sort.LOOSE}
    litter = set(filter(is_litter, new))
    staying |= {path for path in new - litter if _is_taken(checkout, path, delta[path].new)}
    delta = {path: edit for path, edit in delta.items() if path not in litter and path not in staying}
    return CopyWork(
        now,
        delta,
        frozenset(new.union(base.ignored) & delta.keys()),
        tuple(sorted(path for path in staying if not _has_the_same(checkout, path, included.get(path)))),
        tuple(sorted(f"{path}/" for path, why in now.gaps.items() if why == REBUILDABLE and is_output(path))),
        tuple(sorted(path or "." for path, why in now.gaps.items() if why in (UNREADABLE, PAST_LIMIT))),
    )


def _is_taken(checkout: Folder, path: str, entry: Version | None) -> bool:
    return checkout.is_blocked(path) or (bool(checkout.status(path)) and not _has_the_same(checkout, path, entry))


def _has_the_same(checkout: Folder, path: str, entry: Version | None) -> bool:
    found = checkout.file_status(path)
    return bool(found and entry and found.st_size == entry.size and is_alike(checkout.entry(path), entry))
