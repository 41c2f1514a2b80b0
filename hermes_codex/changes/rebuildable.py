"""Says what can be rebuilt, and so is neither measured nor saved: installed packages, caches and build output.

In a repository, a name is not enough. Git must also ignore the folder, and track nothing in it.
"""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path

from hermes_codex.worktree.ignoring import IGNORE_FILE, Repositories, Repository
from hermes_codex.worktree.limits import PROBLEMS
from hermes_codex.worktree.paths import name_of

_CACHES = frozenset(
    """node_modules bower_components __pycache__ __pypackages__ .pytest_cache .mypy_cache .ruff_cache .hypothesis
    .tox .nox .eggs .cache .npm .pnpm-store .parcel-cache .turbo .nyc_output .gradle .dart_tool""".split()  # noqa: SIM905
)
_OUTPUT = frozenset(
    """build _build .build dist target obj coverage htmlcov vendor Pods DerivedData .next .nuxt .svelte-kit .angular
    .stack-work zig-out .zig-cache""".split()  # noqa: SIM905
)
_NAMES = _CACHES | _OUTPUT
_LITTER = re.compile(r".*\.(py[co]|o|class|tsbuildinfo|sw[op])|\.DS_Store|Thumbs\.db|\.coverage|\.eslintcache")


def has_rebuildable_name(folder: str) -> bool:
    name = name_of(folder)
    return name in _NAMES or name.endswith(".egg-info")


def has_marker(names: bytes) -> bool:
    """Return True if these names, each followed by a NUL, have a file which says that its folder can be rebuilt."""
    names = b"\0" + names
    return b"\0pyvenv.cfg\0" in names or b"\0CACHEDIR.TAG\0" in names


def is_output(folder: str) -> bool:
    """Return True for a rebuildable folder in which someone may have put a file that matters."""
    return name_of(folder) in _OUTPUT


def is_litter(path: str) -> bool:
    """Return True for a file that a tool leaves behind. It counts only if git ignores it."""
    return bool(_LITTER.fullmatch(name_of(path)))


class Verdicts:
    """Decides which of the likely folders can be rebuilt. Git is asked again only when ignore rules change."""

    def __init__(self, root: Path, known: Mapping[str, list[int]]) -> None:
        self.found: dict[str, list[int]] = {}
        self._root, self._known = root, known
        self._repositories = Repositories(root)
        self._stamp_of = functools.cache(_stamp_of)

    def rebuildable_among(self, folders: Collection[str]) -> set[str]:
        rebuildable = set()
        for repository, own in self._repositories.grouped(folders).items():
            try:
                ignored = self._ignored(repository, own) if repository else None
                if repository and ignored is not None:
                    rebuildable |= ignored - repository.tracked(ignored)
                    continue
            except PROBLEMS:
                pass
            rebuildable |= {folder for folder in own if not is_output(folder)}
        return rebuildable

    def _ignored(self, repository: Repository, folders: list[str]) -> set[str] | None:
        """Return the ignored ones, or None if the repository ignores the whole workspace."""
        stamps = {folder: self._rules_stamp(repository, folder) for folder in folders}
        self.found |= {one: known for one in folders if (known := self._known.get(one)) and known[0] == stamps[one]}
        if unknown := [folder for folder in folders if folder not in self.found]:
            ignored = repository.ignored([f"{folder}/any new file" for folder in unknown])
            if ignored is None:
                return None
            self.found |= {one: [stamps[one], f"{one}/any new file" in ignored] for one in unknown}
        return {folder for folder in folders if self.found[folder][1]}

    def _rules_stamp(self, repository: Repository, folder: str) -> int:
        place = self._root / folder
        folders = (one for one in (place, *place.parents) if one.is_relative_to(repository.top))
        files = (repository.exclude_file, *(one / IGNORE_FILE for one in folders))
        return hash(tuple(map(self._stamp_of, files)))


def _stamp_of(path: Path) -> tuple[int, ...]:
    try:
        found = os.lstat(path)
    except OSError:
        return ()
    return found.st_size, found.st_mtime_ns, found.st_ctime_ns
