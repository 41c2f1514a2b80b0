"""Puts back what `planted` found, and sets versions of files aside where a person can read them."""

from __future__ import annotations

import contextlib
import itertools
import os
import shutil
import stat
from collections.abc import Mapping, Sequence
from pathlib import Path

from hermes_codex.base.files import key_for
from hermes_codex.base.system import host
from hermes_codex.changes.planted import Findings
from hermes_codex.worktree.blobs import Source, read
from hermes_codex.worktree.disk import STAGING_PREFIX, Folder, blob_digest, is_folder, remove, size_of
from hermes_codex.worktree.edits import LINK, Edit, Version
from hermes_codex.worktree.limits import ASIDE_BYTES, PROBLEMS, SAVING, WATCHING, Deadline, Unmeasurable
from hermes_codex.worktree.paths import folder_of, join

EARLIER = "earlier"  # the part of a run's folder that `set_aside` writes


def put_back(root: Path, found: Findings, source: Source, aside: Path) -> list[str]:
    """Carry the findings out, as far as they are not yet. Returns the files that could not be given their old version.

    It needs no journal, and so works on a full disk: a planted file goes even if the old one cannot be written.
    """
    failed = []
    for path, edit in sorted(found.delta.items(), key=lambda item: bool(item[1].new)):
        try:
            _put_back_one(Folder(root), path, edit, source, aside)
        except PROBLEMS:
            failed.append(path)
    for dot_git in found.whole:
        with contextlib.suppress(OSError):
            settle_git_dir(Folder(root), dot_git)
    return failed


def set_aside(versions: Mapping[str, Sequence[Version]], source: Source, aside: Path) -> set[str]:
    """Write each file's versions below `aside`, in folders numbered from 1. Returns the files for which that failed."""
    room, deadline, failed = _room_for(aside) if versions else 0, Deadline(SAVING.seconds), set()
    numbered = [(n, path, one) for path, own in versions.items() for n, one in enumerate(_distinct(own, source), 1)]
    for number, path, entry in sorted(numbered, key=lambda one: (one[0], one[2].size)):
        try:
            if entry.size > room or not deadline.left():
                raise Unmeasurable("there is no room or no time")
            (folder := aside / EARLIER / str(number)).mkdir(host.PRIVATE_MODE, parents=True, exist_ok=True)
            write_version(Folder(folder), path, entry, source)
            room -= entry.size
        except PROBLEMS:
            failed.add(path)
    return failed


def _distinct(versions: Sequence[Version], source: Source) -> list[Version]:
    """Return the first version, and each later one unless it came before or the next merely adds to it, as in a log."""
    pairs = itertools.pairwise(versions[1:])
    between = [one for one, later in pairs if not begins_with(later, one, source)]
    return list(dict.fromkeys([*versions[:1], *between, *versions[-1:]]))


def begins_with(whole: Version, start: Version, source: Source) -> bool:
    """Return True if `whole` is known to be `start` with something added to its end."""
    if start.size <= whole.size <= WATCHING.file_bytes and LINK not in (whole.mode, start.mode):
        with contextlib.suppress(*PROBLEMS):
            return blob_digest(start.size, [read(source, whole.digest)[: start.size]]) == start.digest
    return False


def _room_for(aside: Path) -> float:
    """Return how many bytes may go there. Half of the free space stays, since the task's own record comes next."""
    free = shutil.disk_usage(next(folder for folder in aside.parents if folder.exists())).free
    return min(ASIDE_BYTES - size_of(aside.parent), free / 2)


def settle_git_dir(folder: Folder, dot_git: str) -> None:
    """Give a `.git` that has come back the empty folders that git needs, or remove those of one that has gone."""
    if folder.file_status(f"{dot_git}/HEAD"):
        heads = [path for path, _ in folder.walk(dot_git, skipped={f"{dot_git}/objects"}) if path.endswith("/config")]
        for own in (one for one in map(folder_of, heads) if folder.file_status(f"{one}/HEAD")):
            for name in (f"{own}/objects", f"{own}/refs"):
                if not folder.status(name):
                    folder.make(name)
    else:
        folder.prune(dot_git)


def _put_back_one(folder: Folder, path: str, edit: Edit, source: Source, aside: Path) -> None:
    present = folder.entry(path)
    if present == edit.new or (present and edit.old and edit.old.is_read and present != edit.old):
        return  # it is done, or a person has written it since
    if edit.new and source.size_of(edit.new.digest) is None:
        raise Unmeasurable("its earlier version was not saved")
    if present and present.mode != LINK:
        with contextlib.suppress(OSError):
            (aside / path).parent.mkdir(host.PRIVATE_MODE, parents=True, exist_ok=True)
            shutil.copyfile(folder.at(path), aside / path)
    if (above := folder.status(folder_of(path))) and not above.st_mode & stat.S_IWUSR:  # the run locked its folder
        os.chmod(folder.at(folder_of(path)), above.st_mode | stat.S_IRWXU)
    if not edit.new:
        if not remove(folder.at(path)):
            raise PermissionError(path)
        return
    try:
        write_version(folder, path, edit.new, source)
    except PROBLEMS:
        if present:  # git reads no file of this name
            host.replace(folder.at(path), folder.at(f"{path}.planted"))
        raise


def write_version(folder: Folder, path: str, entry: Version, source: Source) -> None:
    """Give a file this version, in one step."""
    folder.make(folder_of(path))
    if (found := folder.status(path)) and is_folder(found):
        folder.prune(path)
    spare = join(folder_of(path), STAGING_PREFIX + key_for(os.fsencode(path).hex())[:8])
    remove(folder.at(spare))  # an attempt that was killed has left it
    try:
        if entry.mode == LINK:
            os.symlink(os.fsdecode(read(source, entry.digest)), folder.at(spare))
        else:
            folder.create(spare, source.chunks(entry.digest), durable=True)
            os.chmod(folder.at(spare), entry.permissions or entry.mode & 0o777)
        host.replace(folder.at(spare), folder.at(path))
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(folder.at(spare))
