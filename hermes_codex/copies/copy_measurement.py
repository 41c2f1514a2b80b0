"""Measures a run in a private copy, where nobody else works."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

from hermes_codex.changes.measure import Measurement
from hermes_codex.changes.putting_back import write_version
from hermes_codex.changes.reading import ReadingPlan, read_files
from hermes_codex.changes.snapshot import Snapshot
from hermes_codex.changes.walking import walk
from hermes_codex.copies.private_copy import PrivateCopy
from hermes_codex.worktree.disk import Folder, remove
from hermes_codex.worktree.limits import PROBLEMS, SAVING
from hermes_codex.worktree.paths import dot_git_of, inside


class CopyMeasurement(Measurement):
    """A measurement that takes back what a check leaves behind."""

    def __init__(self, scratch: Path, private: PrivateCopy) -> None:
        super().__init__(scratch, private.vault, private.scope(), inside(private.root, private.workspace) or "")
        self._copy = private.copy

    def _settle_check(self, marker: Path) -> None:
        root, before = self._scope.root, Snapshot.load(marker)
        walked = walk(self._scope, before, is_first=False)
        read_files(root, walked, ReadingPlan(SAVING), None)
        delta = before.delta_to(walked.snapshot)
        for dot_git in set(map(dot_git_of, delta)) - {"", ".git"}:
            if not (dot_git in before.rows or before.slot(dot_git)):
                remove(Folder(root).at(dot_git))
        for path in sorted((one for one in delta if not dot_git_of(one)), key=lambda one: bool(delta[one].old)):
            with contextlib.suppress(*PROBLEMS):  # it then shows as a change
                self._restore(Folder(root), path, before)
        for folder in sorted(walked.snapshot.rows.keys() - before.rows.keys() - before.gaps.keys()):
            if not dot_git_of(folder):
                Folder(root).prune(folder)

    def _restore(self, folder: Folder, path: str, before: Snapshot) -> None:
        if not (slot := before.slot(path)):
            remove(folder.at(path))
            return
        write_version(folder, path, slot.entry(), self._vault.contents)
        if path in self._copy.included and not os.path.islink(folder.at(path)):
            os.utime(folder.at(path), ns=(slot.modified, slot.modified))  # its time shows that the agent left it alone
