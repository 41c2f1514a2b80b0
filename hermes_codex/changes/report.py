"""What was found in each area, and the one account that is made of them all. Paths are relative to the workspace."""

from __future__ import annotations

import contextlib
import heapq
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from hermes_codex.changes import limits
from hermes_codex.changes.compare import Difference, describe
from hermes_codex.changes.disk import Disk, shown
from hermes_codex.changes.git_diff import diff_with_git, finish_patch
from hermes_codex.changes.limits import PROBLEMS, Deadline
from hermes_codex.changes.patches import shortened
from hermes_codex.changes.repository import Repository
from hermes_codex.changes.survey import GIT_OWN, IGNORED, NESTED, Gaps, describe_gaps, gap_over
from hermes_codex.core.changes import Changes, FileChange, Method

# What an area is: files that no repository speaks for, or a repository that stayed, is new, or left its place.
Origin = Literal["loose", "stayed", "new", "left"]


@dataclass
class Findings:
    """The changes in one area."""

    path: str
    gaps: Gaps
    compared_hints: set[str] = field(default_factory=set)
    ignored: set[str] = field(default_factory=set)  # perhaps written, with no earlier state to compare
    in_patch: list[FileChange] = field(default_factory=list)
    left_out: list[FileChange] = field(default_factory=list)
    patch: bytes = b""
    differences: list[Difference] = field(default_factory=list)  # with their contents, until the report has them
    origin: Origin = "loose"

    def describe(self, differences: Sequence[Difference], repository: Repository | None) -> None:
        """Add the differences, with a patch for those whose contents are known if there is a `repository`."""
        self.differences += differences
        if repository:
            with contextlib.suppress(*PROBLEMS):
                self.in_patch, self.patch = diff_with_git(repository, [one for one in differences if one.is_loaded()])
                differences = [one for one in differences if not one.is_loaded()]
        self.left_out += describe(differences, Deadline(limits.WALK_SECONDS))


Witness = Callable[[Findings, int], None]  # is shown each area's findings, and when the record was made


class Report:
    """Gathers findings from any thread. Where a limit bites, the area with the most changes gives way."""

    def __init__(self, disk: Disk, started_ns: int, witness: Witness | None = None) -> None:
        self._disk = disk
        self._witness = witness
        self._started_ns = started_ns
        self._found: list[Findings] = []
        self._settled: set[str] = set()
        self._lock = threading.Lock()

    def add(self, findings: Findings, repositories: Iterable[str] = ()) -> None:
        """`repositories` are those that the findings speak for, which the area around them left out."""
        with self._lock:
            if self._witness:
                self._witness(findings, self._started_ns)
            findings.differences = []
            self._settled.update(repositories)
            self._found.append(findings)
            room = limits.DIFF_BYTES
            for one in sorted(self._found, key=_patch_size):
                if room < 0:
                    one.patch = shortened(one.patch, limits.DIFF_BYTES // len(self._found))  # to bound memory
                room -= len(one.patch)

    def finish(self, method: Method, more_gaps: Gaps, hints: Iterable[str]) -> Changes:
        found = sorted(self._found, key=lambda one: one.path)
        gaps = self._gaps(more_gaps)
        unrecorded = {path: IGNORED for one in found for path in one.ignored}
        for path in set(hints).difference(*(one.compared_hints for one in found)):
            if reason := GIT_OWN if ".git" in path.split("/") else gap_over(path, gaps):
                unrecorded[path] = reason
        gaps |= {path: reason for path, reason in unrecorded.items() if not gap_over(path, gaps)}
        written = [FileChange(shown(path), "changed", None, None) for path in unrecorded if self._was_written(path)]
        groups = [written, *(one.in_patch + one.left_out for one in found)]
        diff = _joined_patch(found, written) if method == "git" else ""
        return Changes(method, _fair_share(groups), sum(map(len, groups)), diff, "; ".join(describe_gaps(gaps)))

    def _gaps(self, more: Gaps) -> Gaps:
        pairs = [*(pair for one in self._found for pair in one.gaps.items()), *more.items()]
        unsettled = {path: reason for path, reason in pairs if reason == NESTED and path not in self._settled}
        return unsettled | {path: reason for path, reason in pairs if reason != NESTED}

    def _was_written(self, path: str) -> bool:
        """With no earlier state to compare, a file counts as changed if it was written during the run."""
        with contextlib.suppress(OSError):
            version = self._disk.look(path)
            return bool(version and version.written_since(self._started_ns))
        return False


def _patch_size(findings: Findings) -> int:
    return len(findings.patch)


def _joined_patch(found: Sequence[Findings], written: Sequence[FileChange]) -> str:
    left_out = sorted([*written, *(file for one in found for file in one.left_out)], key=lambda file: file.path)
    if sum(map(_patch_size, found)) > limits.DIFF_BYTES:
        found = sorted(found, key=_patch_size)
    return finish_patch(b"".join(one.patch for one in found), left_out)


def _fair_share(groups: Iterable[list[FileChange]]) -> list[FileChange]:
    """The files to list, sorted by path. They are taken from each group in turn, and unedited renames last."""

    def order(file: FileChange) -> tuple[bool, str]:
        return file.kind == "renamed" and not (file.added or file.removed), file.path

    turns = (turn for group in groups for turn in enumerate(sorted(group, key=order)))
    chosen = heapq.nsmallest(limits.REPORTED_FILES, turns, key=lambda turn: turn[0])
    return sorted((file for _, file in chosen), key=lambda file: file.path)
