"""Measures a repository that the run made, removed or moved. A move is the other two at once."""

from __future__ import annotations

import contextlib
import tempfile
from collections.abc import Collection, Iterable
from pathlib import Path

from hermes_codex.changes import baseline, limits
from hermes_codex.changes.area import Area
from hermes_codex.changes.compare import find_differences
from hermes_codex.changes.disk import Disk, Version
from hermes_codex.changes.in_place import Compared, ignored_hints, is_ignore_file
from hermes_codex.changes.limits import PROBLEMS, Deadline
from hermes_codex.changes.report import Findings
from hermes_codex.changes.repository import Repository
from hermes_codex.changes.survey import NESTED, ONLY_LISTED, Survey, gap_over, repositories_among


def compare_removed(area: Area, started_ns: int) -> Findings:
    """Every recorded file of a repository whose folder is gone, as deleted."""
    deadline = Deadline(limits.STEP_SECONDS)
    findings = Findings(area.path, {}, origin="left")
    old, repository = _recorded_files(area, findings, deadline, None)
    differences, _ = find_differences(Disk(area.workspace, gone=old), old, started_ns, limits.IN_GIT, deadline)
    findings.describe(differences, repository)
    return findings


def compare_new(area: Area, outer: Compared, source: Area | None, hints: Collection[str]) -> tuple[Findings, list[str]]:
    """The files of a repository that has appeared in `outer`, perhaps from `source`, and the repositories in it."""
    deadline = Deadline(limits.STEP_SECONDS)
    with tempfile.TemporaryDirectory(dir=area.records) as scratch:
        repository, survey = _all_files(area, Path(scratch), deadline)
        findings = Findings(area.path, area.keyed_outward(survey.gaps), origin="left" if source else "new")
        new = _unknown_to(outer, map(area.outward, survey.paths))
        gone: dict[str, Version | None] = {}
        if source:
            gone, _ = _recorded_files(source, findings, deadline, repository)
        else:
            findings.ignored = _ignored_by(outer, new, deadline)
        old = dict.fromkeys(new - findings.ignored) | gone
        findings.compared_hints = old.keys() & hints
        if repository:
            unexplained = [
                path for path in area.inward(_unknown_to(outer, hints) - new) if not gap_over(path, survey.gaps)
            ]
            findings.ignored.update(map(area.outward, ignored_hints(repository, unexplained)))
        else:
            findings.gaps.setdefault(area.path, ONLY_LISTED)
        disk = repository.disk(area.workspace, gone) if repository else Disk(area.workspace, gone=gone)
        differences, gaps = find_differences(disk, old, outer.before.started_ns, limits.IN_GIT, deadline)
        findings.gaps |= gaps
        findings.describe(differences, repository)
    nested = map(area.outward, filter(None, repositories_among(survey.gaps)))
    return findings, sorted(_unknown_to(outer, nested))


def _all_files(area: Area, scratch: Path, deadline: Deadline) -> tuple[Repository | None, Survey]:
    with contextlib.suppress(*PROBLEMS):
        if repository := area.freeze(scratch, deadline):
            survey = area.survey(repository, with_tracked=True)
            survey.gaps |= dict.fromkeys(area.ignored_repositories(repository, survey), NESTED)
            return repository, survey
    return None, area.listing()


def _recorded_files(
    area: Area, findings: Findings, deadline: Deadline, moved_to: Repository | None
) -> tuple[dict[str, Version | None], Repository | None]:
    """All that a repository held before the run. Adds to the findings what its record could not see."""
    before = baseline.load(area.scratch)
    findings.gaps |= area.keyed_outward(before.gaps)
    files = dict(before.files)
    repository = area.thaw(before, deadline, without_files=True)
    if repository:
        clean = {path: version for path, version in repository.tracked().items() if path not in before.files}
        files |= repository.originals(clean, moved_to)
    return area.keyed_outward(files), repository


def _unknown_to(outer: Compared, paths: Iterable[str]) -> set[str]:
    """Those of `paths` that the outer area's record lacks, though it could see their place."""
    files, gaps = outer.before.files, outer.before.gaps
    return {
        outer.area.outward(path) for path in outer.area.inward(paths) if not (path in files or gap_over(path, gaps))
    }


def _ignored_by(outer: Compared, paths: Collection[str], deadline: Deadline) -> set[str]:
    """Those of `paths` that may have been there before the run, hidden by the outer repository's ignore rules."""
    repository = outer.area.thaw(outer.before, deadline)
    if not repository:
        return set()
    own = outer.area.inward(paths)
    rules = {**dict.fromkeys(filter(is_ignore_file, own), b""), **outer.old_rules}
    return set(map(outer.area.outward, repository.ignored_before(own, rules)))
