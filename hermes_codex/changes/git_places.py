"""Finds a workspace's repositories, and the places from which git takes programs to run."""

from __future__ import annotations

import contextlib
import os
import re
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from hermes_codex.changes.rebuildable import has_rebuildable_name
from hermes_codex.worktree import git_dir, limits
from hermes_codex.worktree.disk import is_folder_entry
from hermes_codex.worktree.git_settings import Setting, settings_in
from hermes_codex.worktree.ignoring import Repository
from hermes_codex.worktree.limits import PROBLEMS
from hermes_codex.worktree.paths import inside, is_under, resolved

_LEADS_ELSEWHERE = re.compile(rb"hookspath|\[\s*include", re.IGNORECASE)
_SUBMODULE = re.compile(rb"^\s*path\s*=\s*\"?(.+?)\"?\s*$", re.MULTILINE)
_INCLUDE_DEPTH = 10  # git's own limit


@dataclass
class GitPlaces:
    """The places in a workspace, outside any `.git`, from which git takes programs. They need not exist."""

    hooks: list[str] = field(default_factory=list)  # folders that hold no tracked file
    settings: list[str] = field(default_factory=list)  # files that a repository's settings include, and the user's own

    def cover(self, path: str) -> bool:
        return path in self.settings or is_under(path, self.hooks)


def paths_to_guard(workspace: Path) -> list[Path]:
    """List what a run must not write, since git would execute it later. Only paths that exist in `workspace` are given.

    Those of the shallowest repository come first: its `.git`, the git directory to which that leads, its hooks folder
    if that is elsewhere and untracked, and the files that its settings include. No process is started unless some
    settings name such a folder or file. Inside a repository, only its submodules are looked for.
    """
    workspace, found = resolved(workspace), dict[Path, None]()
    for top in repositories_in(workspace)[0]:
        places, own = git_places(workspace, [top]), git_dir.git_dir_at(top) or top / ".git"
        paths = [top / ".git", git_dir.common_dir(own), *(workspace / one for one in places.hooks + places.settings)]
        found |= dict.fromkeys(map(resolved, paths))
    there = {path for path in found if path.is_relative_to(workspace) and path != workspace and path.exists()}
    return [path for path in found if path in there and there.isdisjoint(path.parents)]


def repositories_in(workspace: Path) -> tuple[list[Path], bool]:
    """Return the tops of the repository around `workspace` and of those in it, and whether the search was complete."""
    around = git_dir.find_repository(workspace)
    tops, room = [around[0]] if around and around[0] != workspace else [], limits.SEARCHED_FOLDERS
    waiting = deque([workspace])
    while waiting and (room := room - 1) >= 0:
        if git_dir.git_dir_at(folder := waiting.popleft()):
            tops.append(folder)
            named = (
                folder / os.fsdecode(path) for path in _SUBMODULE.findall(git_dir.small_file(folder / ".gitmodules"))
            )
            waiting += (path for path in named if resolved(path) == path and folder in path.parents)
        else:
            with contextlib.suppress(OSError), os.scandir(folder) as entries:
                names = [one.name for one in entries if is_folder_entry(one) and not has_rebuildable_name(one.name)]
                waiting += (folder / name for name in sorted(names) if name != ".git")
    return tops, not waiting


def git_places(workspace: Path, tops: Iterable[Path]) -> GitPlaces:
    """Return the places in `workspace` that the settings of these repositories, or the user's own, name."""
    usual = os.path.join(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "git/config")
    files = [Path(os.path.expanduser(name)) for name in ("~/.gitconfig", usual)]
    personal = [setting for file in files[:] for setting in _pointers(file, workspace, files)]
    hooks = set()
    for top in tops:
        if own := git_dir.git_dir_at(top):
            common = git_dir.common_dir(own) if os.path.exists(own / "commondir") else own
            named = [*personal, *_pointers(common / "config", workspace, files)]
            named += _pointers(own / "config.worktree", workspace, files)
            folders = [top / os.path.expanduser(value) for name, value in named if name == "core.hookspath" and value]
            folders += [common / "hooks"] if os.path.islink(common / "hooks") else []
            hooks |= _untracked(Repository(workspace, top, own), _spellings(workspace, folders))
    return GitPlaces(sorted(hooks), sorted(_spellings(workspace, files)))


def _pointers(file: Path, workspace: Path, included: list[Path], depth: int = 0) -> Iterator[Setting]:
    """Yield a file's settings if they may name other places. Adds the files that it includes, under any condition."""
    text = git_dir.small_file(file)
    if depth < _INCLUDE_DEPTH and _LEADS_ELSEWHERE.search(text):
        with contextlib.suppress(*PROBLEMS):
            for name, value in settings_in(text, workspace):
                yield name, value
                if re.fullmatch(r"include(if\..*)?\.path", name) and value:
                    included.append(other := file.parent / os.path.expanduser(value))
                    yield from _pointers(other, workspace, included, depth + 1)


def _spellings(workspace: Path, paths: Iterable[Path]) -> set[str]:
    """Return those that lie in the workspace, both as they are named and where their links lead."""
    both = (one for path in paths for one in (Path(os.path.normpath(path)), resolved(path)))
    return {place for one in both if (place := inside(workspace, one))}


def _untracked(repository: Repository, folders: set[str]) -> set[str]:
    own = {one for one in folders if repository.top in (repository.root / one).parents}
    with contextlib.suppress(*PROBLEMS):
        return folders - repository.tracked(own)
    return folders
