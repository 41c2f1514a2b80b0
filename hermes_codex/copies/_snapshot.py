"""Lists the files of a working tree that git does not ignore, and makes a tree of them as they are on the disk."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Collection, Iterable
from pathlib import Path

from hermes_codex.changes.git_freeze import find_repository
from hermes_codex.changes.limits import Unmeasurable
from hermes_codex.copies._edits import is_under
from hermes_codex.copies._folder import Folder
from hermes_codex.copies._origin import Origin
from hermes_codex.copies._store import Job, Store, as_feed, names_in

_UNTRACKED = ("ls-files", "-z", "-o", "--exclude-standard")


def first_listing(origin: Origin, job: Job, left_out: Collection[str]) -> dict[str, os.stat_result]:
    """Every file that is tracked or not ignored, with those of submodules and nested repositories."""
    store, index = origin.reader()
    folder, files = Folder(origin.root), {}
    for path in _without(left_out, names_in(store.run(*_UNTRACKED, "-c", work=origin.root, index=index))):
        path = path.removesuffix("/")
        if found := folder.file_status(path):
            files[path] = found
        elif _is_repository(folder, path):
            inner_left_out = [one.removeprefix(f"{path}/") for one in left_out if one.startswith(f"{path}/")]
            with contextlib.suppress(Unmeasurable):  # a broken one is copied as an empty folder would be
                inner = first_listing(Origin(origin.root / path, job, origin.untrusted), job, inner_left_out)
                files |= {f"{path}/{name}": found for name, found in inner.items()}
    return files


def tracked_though_ignored(origin: Origin) -> list[str]:
    """Files such as those added with `git add -f`. A snapshot finds a new one only if it is told."""
    store, index = origin.reader()
    return names_in(store.run("ls-files", "-z", "-c", "-i", "--exclude-standard", work=origin.root, index=index))


def snapshot(store: Store, root: Path, index: Path, left_out: Collection[str], also: Iterable[str] = ()) -> str:
    """Bring `index` up to date with `root`. Returns its tree, or "" if nothing had changed.

    Its files, and `also`, count even if they are ignored now. `git add` would do this too, but it runs programs that
    a nested repository names.
    """
    folder = Folder(root)
    with (
        store.start("diff-files", "-z", "--name-only", "--ignore-submodules=all", work=root, index=index) as changed,
        store.start(*_UNTRACKED, work=root, index=index) as new,
    ):
        tracked, untracked = names_in(changed.output()), [*names_in(new.output()), *also]
    if not (tracked or untracked):
        return ""
    present = _files_among(store, folder, _without(left_out, tracked + untracked), left_out)
    if gone := set(_without(left_out, tracked)) - present:
        store.run("update-index", "-z", "--force-remove", "--stdin", work=root, index=index, feed=as_feed(gone))
    adding = ("update-index", "-z", "--add", "--remove", "--replace", "--stdin")
    store.run(*adding, work=root, index=index, feed=as_feed(sorted(present)))
    return store.write_tree(index)


def _files_among(store: Store, folder: Folder, paths: Iterable[str], left_out: Collection[str]) -> set[str]:
    """Those of `paths` that are files, and the files of those that are repositories, whose `.git` is not read."""
    files = set()
    for path in (one.removesuffix("/") for one in paths):
        if folder.file_status(path):
            files.add(path)
        elif _is_repository(folder, path):
            inner = (f"{path}/{name}" for name in names_in(store.run(*_UNTRACKED, work=folder.root / path)))
            files |= _files_among(store, folder, _without(left_out, inner), left_out)
    return files


def _is_repository(folder: Folder, path: str) -> bool:
    found = folder.is_real(path) and find_repository(folder.root / path)
    return bool(found and found[0] == folder.root / path)


def _without(left_out: Collection[str], paths: Iterable[str]) -> Iterable[str]:
    places = set(left_out)
    return [path for path in paths if not is_under(path, places)] if places else paths
