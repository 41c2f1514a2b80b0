"""Compares an area that is still where it was with its record."""

from __future__ import annotations

import contextlib
import tempfile
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from hermes_codex.changes import limits
from hermes_codex.changes.area import Area
from hermes_codex.changes.baseline import Baseline
from hermes_codex.changes.compare import Difference, find_differences
from hermes_codex.changes.disk import Disk, Version
from hermes_codex.changes.git_freeze import freeze_empty
from hermes_codex.changes.limits import PROBLEMS, Deadline, Unmeasurable
from hermes_codex.changes.report import Findings
from hermes_codex.changes.repository import IGNORE_FILE, Repository
from hermes_codex.changes.survey import NESTED, ONLY_LISTED, Survey, gap_over, repositories_among


@dataclass(frozen=True)
class Compared:
    """The outcome, with what is needed to judge the repositories that have appeared in the area."""

    area: Area
    before: Baseline
    findings: Findings
    new_repositories: list[str]  # relative to the workspace
    old_rules: Mapping[str, bytes]  # the ignore files that the run edited
    has_diff: bool


def compare_in_place(area: Area, before: Baseline, hints: Collection[str], lost_inodes: Collection[int]) -> Compared:
    """What differs in the area, apart from the repositories inside it.

    `hints` are the files that the agent says it patched, relative to the workspace. `lost_inodes` are those of the
    repositories that left their places, and may have moved to one that git ignores.
    """
    deadline = Deadline(limits.STEP_SECONDS)
    repository = area.thaw(before, deadline)
    survey = area.survey(repository) if repository else area.listing()
    if repository and lost_inodes:
        ignored = area.ignored_repositories(repository, survey)
        survey.gaps |= {path: NESTED for path in ignored if area.at(area.outward(path)).inode() in lost_inodes}
    old = _known_before(before, survey)
    if repository:
        old |= repository.originals({path: one for path, one in survey.indexed.items() if path not in before.files})
        disk, allowance = repository.disk(), limits.IN_GIT
    else:
        gone = {path for path in old.keys() - survey.paths if not gap_over(path, survey.gaps)}
        disk, allowance = Disk(area.folder, gone=gone), limits.IN_LISTING
    differences, gaps = find_differences(disk, old, before.started_ns, allowance, deadline)
    gaps = survey.gaps | before.gaps | gaps
    hinted = set(area.inward(hints))
    findings = Findings(area.path, area.keyed_outward(gaps), set(map(area.outward, hinted & old.keys())))
    old_rules = _edited_rules(differences)
    has_diff = True
    if repository:
        findings.origin = "stayed"
        uncovered = _uncovered(repository, differences, before, old_rules)
        unexplained = [path for path in hinted - old.keys() if not gap_over(path, gaps)]
        findings.ignored = set(map(area.outward, uncovered | ignored_hints(repository, unexplained)))
        findings.describe(_outward(area, [one for one in differences if one.path not in uncovered]), repository)
    elif not area.path and (before.inner or (repositories_among(survey.gaps) and area.has_git())):
        _describe_loose_files(area, findings, differences, deadline)
    else:
        has_diff = False
        findings.describe(_outward(area, differences), None)
        if area.path:
            findings.gaps.setdefault(area.path, ONLY_LISTED)
    new = [area.outward(path) for path in repositories_among(survey.gaps) if not gap_over(path, before.gaps)]
    return Compared(area, before, findings, new, old_rules, has_diff)


def ignored_hints(repository: Repository, paths: Collection[str]) -> set[str]:
    """Those of `paths` that git ignores, or may ignore."""
    try:
        return repository.ignored(paths)
    except Unmeasurable:  # git refuses some paths, such as one in an empty submodule; that must not cost the receipt
        return set(paths)


def _known_before(before: Baseline, survey: Survey) -> dict[str, Version | None]:
    """The recorded files, and as absent the new ones, unless they lie where the record could not see."""
    new = (path for path in survey.paths if before.gaps.get(path) == NESTED or not gap_over(path, before.gaps))
    return dict.fromkeys(new) | before.files


def _edited_rules(differences: Sequence[Difference]) -> dict[str, bytes]:
    return {path: (old and old.content) or b"" for path, old, _ in differences if is_ignore_file(path)}


def is_ignore_file(path: str) -> bool:
    return path.rpartition("/")[2] == IGNORE_FILE


def _uncovered(
    repository: Repository, differences: Sequence[Difference], before: Baseline, old_rules: Mapping[str, bytes]
) -> set[str]:
    """Files that only seem new, because the run edited the rules that ignored them."""
    if not old_rules:
        return set()
    new = [path for path, old, _ in differences if not old and path not in before.files]
    return repository.ignored_before(new, old_rules)


def _outward(area: Area, differences: Sequence[Difference]) -> list[Difference]:
    return [one._replace(path=area.outward(one.path)) for one in differences]


def _describe_loose_files(
    area: Area, findings: Findings, differences: Sequence[Difference], deadline: Deadline
) -> None:
    """Files beside repositories join their diff. Hidden ones stay out: no ignore rule guards a `.env` here."""
    findings.describe([one for one in differences if "/." in f"/{one.path}"], None)
    if visible := [one for one in differences if "/." not in f"/{one.path}"]:
        with contextlib.ExitStack() as stack:
            repository = None
            with contextlib.suppress(*PROBLEMS):
                scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=area.records)))
                repository = Repository(freeze_empty(scratch), scratch, scratch, deadline, area.untrusted)
            findings.describe(visible, repository)
