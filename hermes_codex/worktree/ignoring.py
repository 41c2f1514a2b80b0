"""Asks git which files it ignores, tracks or has stashed. No such question can make it run a program."""

from __future__ import annotations

import contextlib
import functools
import os
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from hermes_codex.worktree import git_dir, limits
from hermes_codex.worktree.git_process import GitProcess, find_git, private_variables
from hermes_codex.worktree.limits import Deadline
from hermes_codex.worktree.paths import as_feed, folder_of, inside, join, names_in, parents

IGNORE_FILE = ".gitignore"
_PLAIN_INDEXES = (b"DIRC\0\0\0\2", b"DIRC\0\0\0\3")  # these spell each path out
EarlierFile = Callable[[Path], bytes | None]  # a file as it was, or None if it is as it is now


@dataclass(frozen=True)
class Repository:
    """A repository around or inside the folder `root`, to which the paths that it is asked about are relative."""

    root: Path
    top: Path
    git_dir: Path

    @property
    def exclude_file(self) -> Path:
        return _common_of(self.git_dir) / "info/exclude"

    def ignored(self, paths: Collection[str], earlier: EarlierFile | None = None) -> set[str] | None:
        """Return those of `paths` that its rules ignore, or None if they ignore all of `root`.

        With `earlier`, the rules are those of an earlier moment, and neither the paths nor the repository need exist.
        """
        by_name = {self._from_top(path): path for path in paths}
        probe = [self._from_top("any new file")] if self.root != self.top and self.root.is_relative_to(self.top) else []
        with self._as_it_was([*by_name, *probe], earlier) as (work, own):
            command = [*self._git(), "-C", str(work), f"--git-dir={own}", f"--work-tree={work}"]
            command += ["-c", "core.fsmonitor=", "-c", "core.bare=false", "check-ignore", "--no-index", "-z", "--stdin"]
            feed = as_feed(f"./{name}" for name in (*by_name, *probe))
            with GitProcess(command, {}, None, Deadline(limits.GIT_SECONDS), feed=feed) as check:
                found = {name[2:] for name in names_in(check.output(good=(0, 1)))}
        return None if found.intersection(probe) else {by_name[name] for name in found}

    def tracked(self, places: Collection[str], earlier: EarlierFile | None = None) -> set[str]:
        """Return those of these files and folders that its index has, or has something in."""
        if not places:
            return set()
        index = earlier(self.git_dir / "index") if earlier else None
        if index is None:
            index = git_dir.small_file(self.git_dir / "index", limits.INDEX_BYTES)
        by_name = {self._from_top(place): place for place in places}
        is_searchable = index.startswith(_PLAIN_INDEXES) and not any(self.git_dir.glob("sharedindex.*"))
        if not index or (is_searchable and not _may_name_any(index, by_name)):
            return set()
        names = set(self._list(index))
        names |= {folder for above in set(map(folder_of, names)) for folder in parents(f"{above}/")}
        return {place for name, place in by_name.items() if name in names}

    def stashed(self, paths: Collection[str], stash: str) -> set[str]:
        """Return those of `paths` that the stash with this id holds as untracked files."""
        with (
            self._private(git_dir.borrowing(_common_of(self.git_dir))) as private,
            self._start(private, "ls-tree", "-r", "-z", "--name-only", f"{stash}^3") as listing,
        ):
            names = set(names_in(listing.output(good=(0, 128))))  # a stash without any has no third parent
        return {path for path in paths if self._from_top(path) in names}

    def _from_top(self, path: str) -> str:
        above, below = self._ways
        return join(above, path).removesuffix("/") if above else path.removeprefix(below)

    @functools.cached_property
    def _ways(self) -> tuple[str, str]:
        """Return the way from its top down to `root`, and the way from `root` down to its top. One is empty."""
        below = inside(self.root, self.top)
        return inside(self.top, self.root) or "", f"{below}/" if below else ""

    def _git(self) -> list[str]:
        return [find_git(self.top if self.root.is_relative_to(self.top) else self.root), "--no-pager"]

    def _list(self, index: bytes) -> list[str]:
        with self._private({}) as private:
            git_dir.copy_indexes(self.git_dir, private)
            (private / "index").write_bytes(index)
            sparse = ["-c", "core.sparseCheckout=true", "-c", "core.sparseCheckoutCone=true", "-c", "index.sparse=true"]
            is_sparse = index.rfind(b"sdir\0\0\0\0", -64) >= 0
            arguments = [*sparse, "ls-files", "-z", "--sparse"] if is_sparse else ["ls-files", "-z"]
            with self._start(private, *arguments) as listing:
                return names_in(listing.output())

    @contextlib.contextmanager
    def _private(self, files: Mapping[str, bytes]) -> Iterator[Path]:
        """Give a git directory that has `files`, and none of the repository's settings."""
        with tempfile.TemporaryDirectory() as scratch:
            private, common = Path(scratch, "git"), _common_of(self.git_dir)
            algorithm = "sha256" if b"sha256" in git_dir.small_file(common / "config") else "sha1"
            git_dir.write_git_dir(private, git_dir.git_config(algorithm, {}), files)
            yield private

    def _start(self, private: Path, *arguments: str) -> GitProcess:
        command = [*self._git(), "-C", str(private.parent), *arguments]
        return GitProcess(command, private_variables(private, private.parent), None, Deadline(limits.GIT_SECONDS))

    @contextlib.contextmanager
    def _as_it_was(self, names: Iterable[str], earlier: EarlierFile | None) -> Iterator[tuple[Path, Path]]:
        """Give a working tree and a git directory that have the rules over these paths."""
        if not earlier:
            yield self.top, self.git_dir
            return
        with tempfile.TemporaryDirectory() as scratch:
            work, own = Path(scratch, "work"), self.git_dir
            work.mkdir()
            for name in {join(folder, IGNORE_FILE) for path in names for folder in parents(path)}:
                rules = earlier(self.top / name)
                if rules := git_dir.small_file(self.top / name) if rules is None else rules:
                    (work / name).parent.mkdir(parents=True, exist_ok=True)
                    (work / name).write_bytes(rules)
            if (exclude := earlier(self.exclude_file)) is not None or not (own / "HEAD").exists():
                git_dir.write_git_dir(own := Path(scratch, "git"), b"", {"info/exclude": exclude or b""})
            yield work, own


def _any_git_dir_at(folder: Path) -> Path | None:
    """Return a folder's git directory, even a broken one: its rules may be all that keeps a secret out of a diff."""
    own = folder / ".git"
    return git_dir.git_dir_at(folder) or (own if git_dir.small_file(own) or os.path.isdir(own / "objects") else None)


class Repositories:
    """Finds the innermost repository of each path below one folder."""

    def __init__(self, root: Path, git_dir_at: Callable[[Path], Path | None] = _any_git_dir_at) -> None:
        self._root, self._git_dir_at = root, git_dir_at
        self._known: dict[str, Repository | None] = {}

    def around(self, folder: str) -> Repository | None:
        if folder not in self._known:
            if own := self._git_dir_at(self._root / folder):
                self._known[folder] = Repository(self._root, self._root / folder, own)
            elif folder:
                self._known[folder] = self.around(folder_of(folder))
            else:
                found = git_dir.find_repository(self._root.parent)
                self._known[folder] = Repository(self._root, *found) if found else None
        return self._known[folder]

    def grouped(self, paths: Iterable[str]) -> dict[Repository | None, list[str]]:
        by_folder: dict[str, list[str]] = {}
        for path in paths:
            by_folder.setdefault(folder_of(path), []).append(path)
        groups: dict[Repository | None, list[str]] = {}
        for folder, own in by_folder.items():
            groups.setdefault(self.around(folder), []).extend(own)
        return groups


def _common_of(own: Path) -> Path:
    return git_dir.common_dir(own) if os.path.exists(own / "commondir") else own


def _may_name_any(index: bytes, names: Collection[str]) -> bool:
    """Return False if a search of the index shows that it has none of these. Many share their last part."""
    may_have = functools.cache(lambda part: os.fsencode(part) in index)
    likely = [name for name in names if may_have(name.rpartition("/")[2])] if len(names) < 2_000 else list(names)
    return len(likely) > 200 or any(may_have(f"{name}/") or may_have(f"{name}\0") for name in likely)
