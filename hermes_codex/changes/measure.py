"""Record a workspace before a run, and say afterwards what changed. Neither step raises."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from hermes_codex.changes import baseline, limits
from hermes_codex.changes.baseline import Baseline
from hermes_codex.changes.compare import Difference, describe, find_differences
from hermes_codex.changes.disk import Disk, Version, shown
from hermes_codex.changes.git_diff import diff_with_git, finish_patch
from hermes_codex.changes.git_freeze import Frozen, check_intact, find_repository, freeze
from hermes_codex.changes.limits import Deadline, Unmeasurable
from hermes_codex.changes.listing import list_folder
from hermes_codex.changes.repository import IGNORE_FILE, Repository
from hermes_codex.changes.survey import GIT_OWN, IGNORED, OUTSIDE, Gaps, Survey, describe_gaps, gap_over
from hermes_codex.core.changes import Changes, FileChange, Method
from hermes_codex.system import host

# ValueError: a path that the system rejects. RuntimeError: no thread to be had, or folders nested a thousand deep.
_PROBLEMS = (Unmeasurable, OSError, ValueError, RuntimeError)


def record_before(workspace: Path, scratch: Path) -> None:
    """Call it just before the run starts. Calling it again replaces the record."""
    started_ns = time.time_ns()
    with contextlib.suppress(*_PROBLEMS):  # a missing record is reported after the run
        workspace, scratch = workspace.resolve(), scratch.resolve()
        host.make_private_directory(scratch)
        baseline.forget(scratch)
        try:
            recorded = _record_repository(workspace, scratch, started_ns)
        except _PROBLEMS:
            recorded = None
        baseline.save(scratch, recorded or _record_listing(workspace, scratch, started_ns))


def measure_changes(workspace: Path, scratch: Path, hints: Sequence[str] = ()) -> Changes:
    """What differs from the record. `hints` are the absolute paths that the agent says it patched."""
    try:
        workspace, scratch = workspace.resolve(), scratch.resolve()
        before = baseline.load(scratch)
        if not workspace.is_dir():
            raise Unmeasurable("the folder is gone")
        if before.repository:
            return _measure_repository(workspace, scratch, before, Frozen(**before.repository), hints)
        return _measure_listing(workspace, scratch, before, hints)
    except _PROBLEMS as problem:
        return Changes("none", [], 0, unchecked=f"the whole workspace ({_reason(problem)})")


def _record_repository(workspace: Path, scratch: Path, started_ns: int) -> Baseline | None:
    found = find_repository(workspace)
    if not found:
        return None
    deadline = Deadline(limits.STEP_SECONDS)
    repository = Repository(freeze(*found, scratch, deadline), workspace, scratch, deadline)
    if repository.ignores_workspace():
        return None
    survey = _survey(repository, workspace, with_unwatched=True)
    files = baseline.capture(repository.disk(), survey, limits.IN_GIT, deadline)
    return Baseline(started_ns, files, survey.gaps, vars(repository.frozen))


def _record_listing(workspace: Path, scratch: Path, started_ns: int) -> Baseline:
    survey = list_folder(workspace, _inside(workspace, scratch))
    files = baseline.capture(Disk(workspace), survey, limits.IN_LISTING, Deadline(limits.STEP_SECONDS))
    return Baseline(started_ns, files, survey.gaps)


def _measure_repository(
    workspace: Path, scratch: Path, before: Baseline, frozen: Frozen, hints: Sequence[str]
) -> Changes:
    check_intact(frozen, scratch)
    deadline = Deadline(limits.STEP_SECONDS)
    repository = Repository(frozen, workspace, scratch, deadline)
    survey = _survey(repository, workspace, with_unwatched=False)
    old = _known_before(before, survey)
    old |= repository.originals({path: version for path, version in survey.indexed.items() if path not in before.files})
    disk = repository.disk()
    differences, gaps = find_differences(disk, old, before.started_ns, limits.IN_GIT, deadline)
    report = _Report(disk, before.started_ns, before.gaps | survey.gaps | gaps)
    uncovered = _uncovered(repository, differences, before)
    report.add_unrecorded(uncovered | _ignored_hints(repository, report.add_hints(workspace, hints, old)), IGNORED)
    differences = [difference for difference in differences if difference.path not in uncovered]
    try:
        files, patch = diff_with_git(repository, [difference for difference in differences if difference.is_loaded()])
        differences = [difference for difference in differences if not difference.is_loaded()]
    except _PROBLEMS:
        files, patch = [], b""
    report.files += describe(differences, Deadline(limits.WALK_SECONDS))
    diff = finish_patch(patch, report.files)
    report.files += files
    return report.finish("git", diff)


def _measure_listing(workspace: Path, scratch: Path, before: Baseline, hints: Sequence[str]) -> Changes:
    survey = list_folder(workspace, _inside(workspace, scratch))
    old = _known_before(before, survey)
    disk = Disk(workspace, gone={path for path in old.keys() - survey.paths if not gap_over(path, survey.gaps)})
    differences, gaps = find_differences(disk, old, before.started_ns, limits.IN_LISTING, Deadline(limits.STEP_SECONDS))
    report = _Report(disk, before.started_ns, before.gaps | survey.gaps | gaps)
    report.add_hints(workspace, hints, old)
    report.files += describe(differences, Deadline(limits.WALK_SECONDS))
    return report.finish("listing")


def _survey(repository: Repository, workspace: Path, *, with_unwatched: bool) -> Survey:
    survey = repository.survey(with_unwatched=with_unwatched)
    if own := _inside(workspace, repository.scratch):
        survey.paths = {path for path in survey.paths if not path.startswith(f"{own}/")}
    if len(survey.paths) > limits.WATCHED_FILES:
        raise Unmeasurable(f"more than {limits.WATCHED_FILES:,} files are uncommitted")
    return survey


def _known_before(before: Baseline, survey: Survey) -> dict[str, Version | None]:
    """The recorded files, and as absent the new ones, unless they lie where the record could not see."""
    return {path: None for path in survey.paths if not gap_over(path, before.gaps)} | before.files


def _uncovered(repository: Repository, differences: Sequence[Difference], before: Baseline) -> set[str]:
    """Files that only seem new, because the run edited the rules that ignored them."""
    old_rules = {
        path: (old and old.content) or b"" for path, old, _ in differences if path.rpartition("/")[2] == IGNORE_FILE
    }
    if not old_rules:
        return set()
    new = [path for path, old, _ in differences if not old and path not in before.files]
    return repository.ignored_before(new, old_rules)


def _ignored_hints(repository: Repository, paths: Collection[str]) -> set[str]:
    try:
        return repository.ignored(paths)
    except Unmeasurable:  # git refuses some paths, such as one in an empty submodule; that must not cost the receipt
        return set(paths)


@dataclass
class _Report:
    disk: Disk
    started_ns: int
    gaps: Gaps
    files: list[FileChange] = field(default_factory=list)

    def add_hints(self, workspace: Path, hints: Sequence[str], compared: Collection[str]) -> list[str]:
        """Account for patched files that were not compared. Returns those for which no reason is known."""
        unexplained = []
        for hint in {os.path.realpath(workspace / hint) for hint in hints if _is_path(hint)}:
            path = _inside(workspace, Path(hint))
            if path is None:
                self.gaps[hint] = OUTSIDE
            elif path not in compared:
                reason = GIT_OWN if ".git" in path.split("/") else gap_over(path, self.gaps)
                if reason:
                    self.add_unrecorded([path], reason)
                else:
                    unexplained.append(path)
        return unexplained

    def add_unrecorded(self, paths: Collection[str], reason: str) -> None:
        """With no earlier state to compare, a file counts as changed if it was written during the run."""
        for path in paths:
            if not gap_over(path, self.gaps):
                self.gaps[path] = reason
            with contextlib.suppress(OSError):
                version = self.disk.look(path)
                if version and version.written_since(self.started_ns):
                    self.files.append(FileChange(shown(path), "changed", None, None))

    def finish(self, method: Method, diff: str = "") -> Changes:
        files = sorted(self.files, key=lambda file: file.path)
        return Changes(method, files[: limits.REPORTED_FILES], len(files), diff, "; ".join(describe_gaps(self.gaps)))


def _inside(workspace: Path, path: Path) -> str | None:
    return path.relative_to(workspace).as_posix() if path.is_relative_to(workspace) else None


def _is_path(text: str) -> bool:
    try:
        return b"\0" not in os.fsencode(text)
    except UnicodeError:
        return False


def _reason(problem: Exception) -> str:
    text = getattr(problem, "strerror", None) or str(problem)
    return text.encode("utf-8", "replace").decode()
