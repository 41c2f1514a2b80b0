"""Measures a run in a private copy, where nobody else works."""

from __future__ import annotations

import contextlib
import os
from dataclasses import replace
from pathlib import Path

from hermes_codex.base.files import read_json, write_json
from hermes_codex.changes.activity import RunActivity
from hermes_codex.changes.measure import Measurement
from hermes_codex.changes.measured import Measured
from hermes_codex.changes.putting_back import write_version
from hermes_codex.changes.reading import ReadingPlan, read_files
from hermes_codex.changes.snapshot import Snapshot
from hermes_codex.changes.walking import walk
from hermes_codex.copies.lacking import lacking_in
from hermes_codex.copies.private_copy import PrivateCopy
from hermes_codex.worktree.disk import Folder, remove
from hermes_codex.worktree.edits import LINK
from hermes_codex.worktree.limits import PROBLEMS, SAVING
from hermes_codex.worktree.paths import dot_git_of, inside


class CopyMeasurement(Measurement):
    """A measurement that takes back what a check leaves behind, and notices the files that the copy lacks."""

    def __init__(self, scratch: Path, private: PrivateCopy) -> None:
        super().__init__(scratch, private.vault, private.scope(), inside(private.root, private.workspace) or "")
        self._copy, self._taken_back = private.copy, scratch / "taken-back.json"

    def finish(self, activity: RunActivity, aside: Path) -> Measured:
        lacking = lacking_in(self._copy, self._scope.root, activity.failures)
        return replace(super().finish(activity, aside), lacking=tuple(lacking))

    def taken_back(self) -> list[str]:
        with contextlib.suppress(FileNotFoundError):
            return list(read_json(self._taken_back)["paths"])
        return []

    def _prepare_check(self, now: Snapshot) -> None:
        remove(self._taken_back)

    def _settle_check(self, marker: Path) -> bool:
        root, before = self._scope.root, Snapshot.load(marker)
        walked = walk(self._scope, before, is_first=False)
        read_files(root, walked, ReadingPlan(SAVING), None)
        delta = before.delta_to(walked.snapshot)
        rewritten = (path for path, edit in delta.items() if edit.old and not dot_git_of(path))
        if paths := {os.path.relpath(path, self._within or ".").replace(os.sep, "/") for path in rewritten}:
            write_json(self._taken_back, {"paths": sorted(paths.union(self.taken_back()))}, durable=False)
        for dot_git in set(map(dot_git_of, delta)) - {"", ".git"}:
            if not (dot_git in before.rows or before.slot(dot_git)):
                remove(Folder(root).at(dot_git))
        for path in sorted((one for one in delta if not dot_git_of(one)), key=lambda one: bool(delta[one].old)):
            with contextlib.suppress(*PROBLEMS):  # it then shows as a change
                if earlier := delta[path].old:
                    write_version(Folder(root), path, earlier, self._vault.contents)
                else:
                    remove(Folder(root).at(path))
        for folder in sorted(walked.snapshot.rows.keys() - before.rows.keys() - before.gaps.keys()):
            if not dot_git_of(folder):
                Folder(root).prune(folder)
        self._restore_times(before, walked.snapshot)
        return False

    def _restore_times(self, before: Snapshot, after: Snapshot) -> None:
        """Give the included files their earlier times, which show that the agent has left them alone."""
        copy = Folder(self._scope.root)
        for path in self._copy.included:
            old, new = before.slot(path), after.slot(path)
            if old and not (new and new.modified == old.modified) and old.entry().mode != LINK:
                with contextlib.suppress(OSError):
                    if copy.entry(path) == old.entry():
                        os.utime(copy.at(path), ns=(old.modified, old.modified))
