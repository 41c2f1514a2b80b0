"""Makes a throwaway copy of a conversation's folder, with some files as they were before the conversation."""

from __future__ import annotations

import contextlib
import posixpath
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from hermes_codex.changes.gaps import REBUILDABLE
from hermes_codex.changes.putting_back import write_version
from hermes_codex.copies import agents_git, limits
from hermes_codex.copies.earlier import EarlierVersion
from hermes_codex.copies.editable import write_startup
from hermes_codex.copies.filling import check_room, check_size, copy_file
from hermes_codex.copies.holdings import Holdings
from hermes_codex.copies.origin import GitOrigin
from hermes_codex.copies.packages import is_packages, mirror
from hermes_codex.copies.present import PresentFiles
from hermes_codex.copies.private_copy import PrivateCopy
from hermes_codex.worktree.disk import Folder, remove, size_of
from hermes_codex.worktree.git_dir import git_dir_at
from hermes_codex.worktree.limits import PROBLEMS, Unmeasurable
from hermes_codex.worktree.paths import inside, is_under, join, name_of, parents

_NEEDED_OUTPUT = ("dist", "vendor", "Pods")  # unlike other build output, these are used as they are, and can be moved


@dataclass(frozen=True)
class ScratchCopy:
    """The folders of a throwaway copy."""

    root: Path
    folder: Path  # the copy of the workspace
    checkout: Path  # the person's folder for which `root` stands
    read_only: tuple[Path, ...]  # where its links to installed packages lead


def make(
    holdings: Holdings,
    present: PresentFiles,
    workspace: Path,
    private: PrivateCopy | None,
    put_back: Mapping[str, EarlierVersion],
) -> ScratchCopy:
    """Copy the `present` files, which are the `private` copy's if there is one. It replaces an earlier scratch copy."""
    holdings.choose_work_folder()
    if not holdings.remove_scratch_copy():
        raise Unmeasurable(f"{holdings.scratch_copy_folder} could not be removed")
    checkout = private.checkout if private else present.root
    root, within = holdings.scratch_copy_folder / (checkout.name or "root"), inside(checkout, workspace) or ""
    originals = tuple(dict.fromkeys([present.root, checkout]))
    try:
        root.mkdir(parents=True)
        _fill(present, Folder(root), private)
        _put_back(root, {posixpath.normpath(join(within, path)): one for path, one in put_back.items()})
        Folder(root).make(within)
        write_startup(root, originals, present.ordinary.union(private.base.paths() if private else ()))
        if git_dir_at(checkout):
            with contextlib.suppress(*PROBLEMS):  # few checks need it
                agents_git.write(GitOrigin(checkout, holdings.job), root)
    except BaseException:
        holdings.remove_scratch_copy()
        raise
    return ScratchCopy(root, root / within, checkout, originals)


def _fill(present: PresentFiles, target: Folder, private: PrivateCopy | None) -> None:
    source, gaps = Folder(present.root), present.snapshot.gaps
    rebuildable = {path for path, why in gaps.items() if why == REBUILDABLE}
    ignored = present.ignored() if private else _small_ones(present)
    paths = {*present.ordinary, *ignored, *_needed_output(source, rebuildable)}
    files = {path: found for path in paths if (found := source.file_status(path))}
    check_size(source.root, len(files), size := sum(found.st_size for found in files.values()))
    check_room(source.root, size, target.root)
    for path, found in files.items():
        copy_file(source, target, path, found)
    for path in rebuildable.union(private.copy.packages if private else ()):
        if is_packages(source, path):
            mirror(source, target, path)


def _small_ones(present: PresentFiles) -> list[str]:
    """Return the ignored files that a scratch copy has room for, the smallest first."""
    sizes = sorted((slot.size, path) for path in present.ignored() if (slot := present.snapshot.slot(path)))
    room = limits.SCRATCH_EXTRA_BYTES
    return [path for size, path in sizes if (room := room - size) >= 0]


def _needed_output(source: Folder, rebuildable: set[str]) -> list[str]:
    folders = (one for one in rebuildable if name_of(one) in _NEEDED_OUTPUT or one.endswith(".egg-info"))
    fitting = (one for one in folders if size_of(source.root / one) <= limits.SCRATCH_EXTRA_BYTES)
    return [path for folder in fitting for path, _ in source.walk(folder)]


def _put_back(root: Path, versions: Mapping[str, EarlierVersion]) -> None:
    for path in versions:
        if is_under(path, [".."]) or posixpath.isabs(path):
            raise Unmeasurable(f"{path} is outside the folder")
        Folder(root).remove_file(path)
    for path, version in versions.items():
        if version.entry:
            folder = Folder(root)
            for place in (*parents(path), path):  # the conversation may have put a file or a folder in its way
                if folder.status(place) and (place == path or not folder.is_real(place)):
                    remove(folder.at(place))
            write_version(Folder(root), path, version.entry, version.source)
