"""The folders that are recorded and measured by themselves: the workspace, and each repository inside it."""

from __future__ import annotations

import contextlib
import hashlib
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from hermes_codex.changes import limits
from hermes_codex.changes.baseline import Baseline
from hermes_codex.changes.disk import inside
from hermes_codex.changes.git_freeze import Frozen, check_intact, find_repository, freeze
from hermes_codex.changes.git_process import find_git
from hermes_codex.changes.limits import Deadline, Unmeasurable
from hermes_codex.changes.listing import list_folder, search_for_repositories
from hermes_codex.changes.repository import Repository
from hermes_codex.changes.survey import Survey, gap_over, repositories_among

_Value = TypeVar("_Value")


@dataclass(frozen=True)
class Area:
    """One such folder. Its surveys and its record have paths relative to it."""

    workspace: Path
    records: Path  # the run's scratch folder
    untrusted: Path  # no program is run from here: the workspace, or the repository around it
    path: str = ""  # relative to the workspace
    left_out: tuple[Path, ...] = ()  # folders that are never measured

    @property
    def folder(self) -> Path:
        return self.workspace / self.path if self.path else self.workspace

    @property
    def scratch(self) -> Path:
        """Where its record is kept."""
        return self.records / hashlib.sha256(os.fsencode(self.path)).hexdigest()[:16] if self.path else self.records

    def at(self, path: str) -> Area:
        """The area at `path` in the same workspace."""
        return replace(self, path=path)

    def distrusting(self, before: Baseline) -> Area:
        """The workspace's area, with no program to be run from the repository that its record names."""
        return replace(self, untrusted=Path(before.repository["root"])) if before.repository else self

    def outward(self, path: str) -> str:
        """One of its paths, made relative to the workspace."""
        return f"{self.path}/{path}" if self.path and path else self.path or path

    def keyed_outward(self, by_path: Mapping[str, _Value]) -> dict[str, _Value]:
        return {self.outward(path): value for path, value in by_path.items()}

    def inward(self, paths: Iterable[str]) -> list[str]:
        """Those of the workspace's `paths` that lie in it, made relative to it."""
        prefix = self.path and f"{self.path}/"
        return [path.removeprefix(prefix) for path in paths if path.startswith(prefix)]

    def exists(self) -> bool:
        """True if its folder is still there, with no link on the way."""
        return os.path.isdir(self.folder) and Path(os.path.realpath(self.folder)) == self.folder

    def inode(self) -> int:
        """The number that its folder keeps when it is renamed, or 0 if there is none."""
        with contextlib.suppress(OSError):
            return self.folder.stat().st_ino
        return 0

    def has_git(self) -> bool:
        with contextlib.suppress(Unmeasurable):
            return bool(find_git(self.untrusted))
        return False

    def freeze(self, scratch: Path, deadline: Deadline) -> Repository | None:
        """Its repository as it is now, or None if git has nothing to say about it."""
        found = find_repository(self.folder)
        if not found or (self.path and found[0] != self.folder):
            return None
        untrusted = found[0] if self.untrusted.is_relative_to(found[0]) else self.untrusted
        repository = Repository(freeze(*found, scratch, deadline, untrusted), self.folder, scratch, deadline, untrusted)
        return None if repository.ignores_workspace() else repository

    def thaw(self, before: Baseline, deadline: Deadline, *, without_files: bool = False) -> Repository | None:
        """Its repository as recorded, or None if it was listed. `without_files` serves when its folder is gone."""
        if not before.repository:
            return None
        frozen, folder = Frozen(**before.repository), self.folder
        check_intact(frozen, self.scratch)
        if without_files:
            frozen, folder = replace(frozen, root=str(self.scratch)), self.scratch
        return Repository(frozen, folder, self.scratch, deadline, self.untrusted)

    def survey(self, repository: Repository, *, with_unwatched: bool = False, with_tracked: bool = False) -> Survey:
        """The files that may differ from the repository's index, or all of them `with_tracked`."""
        survey = repository.survey(with_unwatched=with_unwatched)
        if with_tracked:
            survey.paths.update(repository.tracked())
        if own := tuple(f"{path}/" for path in self._skipped()):
            survey.paths = {path for path in survey.paths if not path.startswith(own)}
            survey.gaps = {path: why for path, why in survey.gaps.items() if not f"{path}/".startswith(own)}
        if len(survey.paths) > limits.WATCHED_FILES:
            raise Unmeasurable(f"more than {limits.WATCHED_FILES:,} files are uncommitted")
        return survey

    def ignored_repositories(self, repository: Repository, survey: Survey) -> set[str]:
        """The repositories near its top that it ignores, as one that gathers others does. Git never names them."""
        found = search_for_repositories(self.folder, [""], self._skipped(), levels=2)
        with contextlib.suppress(Unmeasurable):
            return repository.ignored(path for path in found if not gap_over(path, survey.gaps))
        return set()

    def listing(self) -> Survey:
        """The files that are in no repository of their own, or all of them if there is no git."""
        own = self._skipped()
        survey = list_folder(self.folder, own, around_repositories=True)
        return list_folder(self.folder, own) if repositories_among(survey.gaps) and not self.has_git() else survey

    def _skipped(self) -> set[str]:
        return {path for place in (self.records, *self.left_out) if (path := inside(self.folder, place))}
