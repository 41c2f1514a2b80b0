"""Record a workspace before a run, and say afterwards what changed. Neither step raises."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Collection, Iterable, Sequence
from functools import partial
from pathlib import Path

from hermes_codex.changes import baseline
from hermes_codex.changes.area import Area
from hermes_codex.changes.baseline import Baseline
from hermes_codex.changes.crowd import Crowd
from hermes_codex.changes.disk import Disk, inside
from hermes_codex.changes.in_place import Compared, compare_in_place
from hermes_codex.changes.limits import PROBLEMS, Unmeasurable
from hermes_codex.changes.moved import compare_new, compare_removed
from hermes_codex.changes.recording import record_workspace
from hermes_codex.changes.report import Findings, Report, Witness
from hermes_codex.changes.survey import OUTSIDE, UNMEASURED, Gaps
from hermes_codex.core.changes import Changes
from hermes_codex.system import host


def record_before(workspace: Path, scratch: Path, left_out: Sequence[Path] = ()) -> None:
    """Call it just before the run starts. Calling it again replaces the record."""
    started_ns = time.time_ns()
    with contextlib.suppress(*PROBLEMS):  # a missing record is reported after the run
        workspace, scratch = workspace.resolve(), scratch.resolve()
        host.make_private_directory(scratch)
        baseline.forget(scratch)
        record_workspace(Area(workspace, scratch, workspace, left_out=tuple(left_out)), started_ns)


def measure_changes(
    workspace: Path,
    scratch: Path,
    hints: Sequence[str] = (),
    witness: Witness | None = None,
    left_out: Sequence[Path] = (),
) -> Changes:
    """What differs from the record. `hints` are the absolute paths that the agent says it patched."""
    try:
        workspace, scratch = workspace.resolve(), scratch.resolve()
        before = baseline.load(scratch)
        if not workspace.is_dir():
            raise Unmeasurable("the folder is gone")
        patched, outside = _sort_hints(workspace, hints)
        top = Area(workspace, scratch, workspace, left_out=tuple(left_out)).distrusting(before)
        return _Measurement(top, before, patched, witness).take(outside)
    except PROBLEMS as problem:
        return Changes("none", [], 0, unchecked=f"the whole workspace ({_reason(problem)})")


class _Measurement:
    """Compares the workspace's own files, then the repositories that are there now, and last those that went."""

    def __init__(self, top: Area, before: Baseline, hints: Collection[str], witness: Witness | None) -> None:
        self._top = top
        self._before = before
        self._hints = hints
        self._report = Report(Disk(top.workspace), before.started_ns, witness)
        self._crowd = Crowd()
        self._gone = {path: inode for path, inode in before.inner.items() if not top.at(path).exists()}
        self._lost_inodes = set(self._gone.values()) - {0}

    def take(self, more_gaps: Gaps) -> Changes:
        for path in sorted(self._before.inner.keys() - self._gone.keys()):
            self._crowd.add(path, partial(self._stayed, self._top.at(path)))
        try:
            compared = compare_in_place(self._top, self._before, self._hints, self._lost_inodes)
        except PROBLEMS:
            if not self._before.inner:
                raise
            has_diff = True
            self._report.add(Findings("", self._before.gaps | {"": UNMEASURED}))
        else:
            has_diff = compared.has_diff
            self._report.add(compared.findings)
            self._add_new(compared, compared.new_repositories)
        self._crowd.finish()
        for path in sorted(self._gone):
            self._crowd.add(path, partial(self._went, self._top.at(path)))
        self._crowd.finish()
        return self._report.finish("git" if has_diff else "listing", more_gaps | self._crowd.missed, self._hints)

    def _stayed(self, area: Area) -> None:
        compared = compare_in_place(area, baseline.load(area.scratch), self._hints, self._lost_inodes)
        self._report.add(compared.findings, [area.path])
        self._add_new(compared, compared.new_repositories)

    def _add_new(self, outer: Compared, paths: Iterable[str]) -> None:
        for path in paths:
            self._crowd.add(path, partial(self._came, self._top.at(path), outer))

    def _came(self, area: Area, outer: Compared) -> None:
        if not area.exists():
            raise Unmeasurable("it is not a folder")
        source = self._claim_source(area)
        findings, nested = compare_new(area, outer, source, self._hints)
        self._report.add(findings, [area.path, (source or area).path])
        self._add_new(outer, nested)

    def _claim_source(self, area: Area) -> Area | None:
        """The recorded repository that moved here, if any."""
        inode = area.inode()
        for path, recorded in self._before.inner.items():
            if inode and recorded == inode and self._gone.pop(path, 0):
                return self._top.at(path)
        return None

    def _went(self, area: Area) -> None:
        self._report.add(compare_removed(area, self._before.started_ns), [area.path])


def _sort_hints(workspace: Path, hints: Sequence[str]) -> tuple[set[str], Gaps]:
    """The patched files in the workspace, relative to it, and as gaps those outside."""
    resolved = {os.path.realpath(workspace / hint) for hint in hints if _is_path(hint)}
    places = {hint: inside(workspace, Path(hint)) for hint in resolved}
    return set(filter(None, places.values())), {hint: OUTSIDE for hint, path in places.items() if path is None}


def _is_path(text: str) -> bool:
    try:
        return b"\0" not in os.fsencode(text)
    except UnicodeError:
        return False


def _reason(problem: Exception) -> str:
    text = getattr(problem, "strerror", None) or str(problem)
    return text.encode("utf-8", "replace").decode()
