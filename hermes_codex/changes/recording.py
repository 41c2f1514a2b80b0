"""Records a workspace before a run: its own files, then each repository inside it."""

from __future__ import annotations

import contextlib
from dataclasses import replace
from functools import partial

from hermes_codex.changes import baseline, limits
from hermes_codex.changes.area import Area
from hermes_codex.changes.baseline import Baseline
from hermes_codex.changes.crowd import Crowd
from hermes_codex.changes.disk import Disk
from hermes_codex.changes.limits import PROBLEMS, Allowance, Deadline, Unmeasurable
from hermes_codex.changes.survey import NESTED, Gaps, repositories_among


def record_workspace(top: Area, started_ns: int) -> None:
    """The workspace's own record is saved last, and names the others."""
    before = _record(top, started_ns, crowded=False)
    if repositories_among(before.gaps):
        before = _with_repositories(top.distrusting(before), before)
    baseline.save(top.scratch, before)


def _with_repositories(top: Area, before: Baseline) -> Baseline:
    crowd = Crowd()
    inodes: dict[str, int] = {}
    kept: list[int] = []

    def add_repositories(area: Area, gaps: Gaps) -> None:
        for path in map(area.outward, filter(None, repositories_among(gaps))):
            crowd.add(path, partial(record, top.at(path)))

    def record(area: Area) -> None:
        if not area.exists():
            raise Unmeasurable("it is not a folder")
        area.scratch.mkdir(exist_ok=True)
        recorded = _record(area, before.started_ns, crowded=sum(kept) >= limits.KEPT_BYTES)
        baseline.save(area.scratch, recorded)
        kept.append(sum(len(version.content or b"") for version in recorded.files.values() if version))
        inodes[area.path] = area.inode()
        add_repositories(area, recorded.gaps)

    add_repositories(top, before.gaps)
    crowd.finish()
    return replace(before, gaps=before.gaps | crowd.missed, inner=inodes)


def _record(area: Area, started_ns: int, *, crowded: bool) -> Baseline:
    with contextlib.suppress(*PROBLEMS):
        if recorded := _record_repository(area, started_ns, limits.IN_CROWD if crowded else limits.IN_GIT):
            return recorded
    survey, allowance = area.listing(), limits.IN_CROWD if crowded else limits.IN_LISTING
    files = baseline.capture(Disk(area.folder), survey, allowance, Deadline(limits.STEP_SECONDS))
    return Baseline(started_ns, files, survey.gaps)


def _record_repository(area: Area, started_ns: int, allowance: Allowance) -> Baseline | None:
    deadline = Deadline(limits.STEP_SECONDS)
    repository = area.freeze(area.scratch, deadline)
    if not repository:
        return None
    survey = area.survey(repository, with_unwatched=True)
    survey.gaps |= dict.fromkeys(area.ignored_repositories(repository, survey), NESTED)
    files = baseline.capture(repository.disk(), survey, allowance, deadline)
    return Baseline(started_ns, files, survey.gaps, vars(repository.frozen))
