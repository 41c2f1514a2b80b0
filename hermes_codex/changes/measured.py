"""Sums up what a run changed: the lines of its receipt, and the deltas that undo and commit need."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from hermes_codex.changes.authorship import Authorship
from hermes_codex.changes.contents import Contents
from hermes_codex.changes.describing import Describer
from hermes_codex.changes.gaps import (
    ONLY_LISTED,
    PATCHED_OUTPUT,
    REBUILDABLE,
    UNCOMPARED,
    Gaps,
    describe_gaps,
    gap_over,
)
from hermes_codex.changes.putting_back import begins_with
from hermes_codex.changes.rebuildable import is_litter
from hermes_codex.changes.snapshot import Snapshot
from hermes_codex.changes.sorting import Sort, Sorted, sort_changes
from hermes_codex.core.changes import Changes
from hermes_codex.core.sentences import say
from hermes_codex.worktree.edits import Delta, Edit, Version
from hermes_codex.worktree.git_dir import find_repository
from hermes_codex.worktree.git_process import find_git
from hermes_codex.worktree.limits import Unmeasurable
from hermes_codex.worktree.paths import dot_git_of, folder_of, naming, shown

_NAMED = 50  # a person must be able to find their own file among those that a formatter changed


@dataclass(frozen=True)
class Measured:
    """What one run changed. Each list of paths is sorted."""

    changes: Changes
    contents: Contents  # of every version in `layers`
    layers: tuple[tuple[Sort, Delta], ...] = ()  # the agent's edits, oldest first
    unsaved: tuple[str, ...] = ()  # changed, and past a limit, so no undo can take it back
    shared: tuple[str, ...] = ()  # somebody else changed these too, and the layers have only the agent's part
    mixed: tuple[str, ...] = ()  # somebody else wrote these last, perhaps over the agent's edit, so no layer has them
    vanished: tuple[str, ...] = ()  # it cannot be told who deleted these, so no layer has them
    doubtful: tuple[str, ...] = ()  # in the layers, though somebody else may have had a hand in them
    # Deleted while a check ran, each from the person's version to what the run left. Undo takes these for its layers'.
    lost: Delta = field(default_factory=dict)
    replaced: dict[str, list[Version]] = field(default_factory=dict)  # the versions that undo may not return
    in_check: tuple[str, ...] = ()  # those of `replaced` that changed while a check ran, and are not `lost`
    not_aside: tuple[str, ...] = ()  # those of `replaced` that could not be set aside
    removed_repositories: tuple[str, ...] = ()
    put_back: tuple[str, ...] = ()  # what the run planted for git to execute
    not_put_back: tuple[str, ...] = ()
    lacking: tuple[str, ...] = ()  # ignored files of the checkout's that a failed command in a copy seems to need

    @property
    def can_be_undone(self) -> bool:
        return bool(self.layers or self.lost)

    def authorship_notes(self) -> list[str]:
        """Return sentences on the files that are not, or may not be, the agent's work alone."""
        named = {
            "shared_files": self.shared,
            "mixed_files": self.mixed,
            "vanished_files": self.vanished,
            "doubtful_files": self.doubtful,
        }
        return [say(code, paths=naming(paths, _NAMED)) for code, paths in named.items() if paths]


def unmeasured(problem: Exception, contents: Contents) -> Measured:
    reason = (getattr(problem, "strerror", None) or str(problem)).encode("utf-8", "replace").decode()
    return Measured(Changes("none", [], 0, unchecked=say("gap_whole", why=reason)), contents)


def is_a_ref(path: str) -> bool:
    """Return True for a file of a `.git` that changes when someone commits, stashes or switches branches there."""
    name = path.removeprefix(dot_git_of(path))
    return name in ("", "/HEAD") or name.startswith(("/refs/heads/", "/refs/tags/", "/refs/stash", "/reftable/"))


@dataclass(frozen=True)
class Summing:
    """The two ends of one run."""

    root: Path
    within: str  # the workspace, to which the result's paths are relative
    before: Snapshot
    now: Snapshot
    contents: Contents
    scratch: Path

    def of(
        self, authorship: Authorship, put_back: Collection[str], patched: Collection[str], outside: Gaps
    ) -> Measured:
        """Sum up the agent's edits, but for the files that were `put_back`."""
        edits = {path: own for path, own in authorship.edits.items() if path not in put_back and self._is_within(path)}
        # A file that the agent made and somebody else deleted is no change.
        visible = {
            path: own for path, own in edits.items() if not dot_git_of(path) and (own[0].old or self.now.slot(path))
        }
        replaced = {path: authorship.replaced[path] for path in self._in_view(authorship.replaced)}
        ends = {path: Edit(own[0], self.now.entry(path)) for path, own in replaced.items() if is_litter(path)}
        replaced = {path: own for path, own in replaced.items() if path in edits or not self._is_noise(path, own)}
        ends |= {path: Edit(own[0].old, own[-1].new) for path, own in visible.items()}
        sorts = sort_changes(self.root, ends, self.before, self.before.delta_to(self.now), self.contents)
        litter = {path for path in ends if sorts.of(path) is Sort.IGNORED and is_litter(path)}
        visible = {path: own for path, own in visible.items() if path not in litter}
        lost = {path: [edit] for path, edit in authorship.lost.items() if self._is_within(path)}
        repositories = self._whole_repositories(edits | lost, authorship.others)
        lost = {path: lost[path] for path in self._in_view(lost) if path not in litter}
        sorts.sorts |= dict.fromkeys(repositories, Sort.GIT_OWN)
        unsaved = self._unsaved(visible | repositories) | self._unsaved(lost)
        saved = {path: own for path, own in (visible | repositories).items() if path not in unsaved}
        gaps = self._gaps(visible, sorts, patched)
        describer = Describer(self.contents, lambda path: sorts.of(self._outward(path)), self.scratch, self.root)
        changes = describer.describe(self._layers(visible), with_patch=self._has_git(sorts, visible))
        removed = {dot_git_of(path) for path, own in repositories.items() if not own[-1].new}
        doubtful = self._listed(authorship.doubtful & visible.keys())
        names = set(map(shown, doubtful))
        files = [replace(one, doubtful=True) if one.path in names else one for one in changes.files]
        return Measured(
            replace(changes, files=files, unchecked=describe_gaps(gaps | outside)),
            self.contents,
            tuple(self._by_sort(saved, sorts)),
            unsaved=self._listed({dot_git_of(path) or path for path in unsaved}),
            shared=self._listed((authorship.others & visible.keys()) - lost.keys()),
            mixed=self._listed(self._in_view(authorship.mixed)),
            vanished=self._listed(self._in_view(authorship.vanished)),
            doubtful=doubtful,
            lost={self._inward(path): own[0] for path, own in lost.items() if path not in unsaved},
            replaced={self._inward(path): versions for path, versions in replaced.items() if path not in litter},
            in_check=self._listed((authorship.in_check & replaced.keys()) - litter - lost.keys()),
            removed_repositories=tuple(folder_of(one) or "." for one in self._listed(removed)),
        )

    def _is_noise(self, path: str, versions: list[Version]) -> bool:
        """Return True for a new file that is litter, or that only grew, as a log does."""
        if self.before.slot(path):
            return False
        last = self.now.entry(path)
        return is_litter(path) or bool(last and all(begins_with(last, one, self.contents) for one in versions))

    def _is_within(self, path: str) -> bool:
        return not self.within or path.startswith(f"{self.within}/")

    def _in_view(self, paths: Collection[str]) -> list[str]:
        return [path for path in paths if not dot_git_of(path) and self._is_within(path)]

    def _inward(self, path: str) -> str:
        return path[len(self.within) + 1 :] if self.within else path

    def _outward(self, path: str) -> str:
        return f"{self.within}/{path}" if self.within else path

    def _listed(self, paths: Collection[str]) -> tuple[str, ...]:
        return tuple(sorted(map(self._inward, paths)))

    def _layers(self, edits: Mapping[str, list[Edit]]) -> list[Delta]:
        layers: list[Delta] = [{} for _ in range(max(map(len, edits.values()), default=0))]
        for path, own in sorted(edits.items()):
            for layer, edit in zip(layers, own, strict=False):
                layer[self._inward(path)] = edit
        return layers

    def _by_sort(self, edits: Mapping[str, list[Edit]], sorts: Sorted) -> Iterator[tuple[Sort, Delta]]:
        for layer, sort in itertools.product(self._layers(edits), Sort):
            if delta := {path: edit for path, edit in layer.items() if sorts.of(self._outward(path)) is sort}:
                yield sort, delta

    def _whole_repositories(self, edits: Mapping[str, list[Edit]], others: Collection[str]) -> dict[str, list[Edit]]:
        """Return the files of each `.git` that the run removed, and the refs of each that it made.

        Whatever else it did in a `.git`, such as a commit, is not a change to undo.
        """
        by_dot_git: dict[str, dict[str, list[Edit]]] = {}
        for path, own in edits.items():
            if dot_git := dot_git_of(path):
                by_dot_git.setdefault(dot_git, {})[path] = own
        found, in_use = (
            dict[str, list[Edit]](),
            {dot_git_of(path) for path in others if dot_git_of(path) and is_a_ref(path)},
        )
        for dot_git, files in by_dot_git.items():
            had, has = self.before.has_repository_at(dot_git), self.now.has_repository_at(dot_git)
            head = f"{dot_git}/HEAD"
            is_the_runs = any(not own[-1].new for path, own in files.items() if path in (dot_git, head))
            if had and not has and (is_the_runs or self.now.slot(head)):
                last = {path: own[-1] for path, own in files.items()}
                found |= {path: [Edit(*(one and self.contents.by_digest(one) for one in last[path]))] for path in last}
            elif has and not had and dot_git not in in_use:
                found |= {
                    path: [Edit(None, own[-1].new)] for path, own in files.items() if is_a_ref(path) and own[-1].new
                }
        return found

    def _unsaved(self, edits: Mapping[str, list[Edit]]) -> set[str]:
        """Return the files with a version that is not saved, and those that may be where such a one was moved."""
        entries = ((path, entry) for path, own in edits.items() for edit in own for entry in edit if entry)
        unsaved = {path for path, entry in entries if self.contents.size_of(entry.digest) is None}
        sizes = {old.size for path in unsaved if (old := edits[path][0].old) and not edits[path][-1].new}
        return unsaved | {path for path, own in edits.items() if (new := own[-1].new) and new.size in sizes - {0}}

    def _gaps(self, edits: Mapping[str, list[Edit]], sorts: Sorted, patched: Collection[str]) -> Gaps:
        gaps = self.before.gaps | self.now.gaps
        gaps |= {path: PATCHED_OUTPUT for path in patched if gap_over(path, gaps) == REBUILDABLE}
        gaps |= dict.fromkeys(sorts.unread, ONLY_LISTED) if self._has_git(sorts, ()) else {}
        for path, own in edits.items():
            old, new = own[0].old, own[-1].new
            if old and new and old.size == new.size and not (old.is_read and new.is_read):
                gaps[path] = UNCOMPARED
        above = {"": reason} if (reason := gap_over(f"{self.within}/", gaps)) else {}
        return {self._inward(path): why for path, why in gaps.items() if self._is_within(path)} | above

    def _has_git(self, sorts: Sorted, changed: Collection[str]) -> bool:
        """Return True if git is there, and some repository speaks for the workspace or lies in it."""
        with contextlib.suppress(Unmeasurable):
            if self.now.git_dirs or self.before.git_dirs:
                return bool(find_git(self.root))
            is_ignored = bool(changed) and all(sorts.of(path) is Sort.LOOSE for path in changed)
            return bool(not is_ignored and find_repository(self.root) and find_git(self.root))
        return False
