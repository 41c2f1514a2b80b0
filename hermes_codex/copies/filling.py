"""Writes files into a new copy, with their times and permissions."""

from __future__ import annotations

import os
import shutil
import stat
from pathlib import Path

from hermes_codex.base.errors import InvalidParams, StorageError
from hermes_codex.changes.snapshot import Content, Row, Slot, Snapshot
from hermes_codex.changes.walking import slot_of
from hermes_codex.copies import limits
from hermes_codex.copies.redirecting import link_target, retargeted
from hermes_codex.core.sentences import say
from hermes_codex.worktree.blobs import Source, read
from hermes_codex.worktree.disk import Folder
from hermes_codex.worktree.limits import MB, Unmeasurable
from hermes_codex.worktree.paths import folder_of, join


def check_size(checkout: Path, files: int, size: int) -> None:
    """Raise InvalidParams if a copy of that many files and bytes is past the limit."""
    if files > limits.COPIED_FILES or size > limits.COPIED_BYTES:
        raise InvalidParams(
            say(
                "copy_too_large",
                root=checkout,
                files=f"{files:,}",
                size=f"{size // MB:,}",
                most_files=f"{limits.COPIED_FILES:,}",
                most_size=f"{limits.COPIED_BYTES // MB:,}",
            )
        )


def check_room(checkout: Path, size: int, home: Path) -> None:
    """Raise StorageError if the disk of `home` cannot take that many bytes."""
    if size > shutil.disk_usage(home).free:
        raise StorageError(say("no_room_for_copy", root=checkout, size=f"{size // MB:,}", folder=home))


def fill(root: Path, files: Snapshot, source: Source) -> Snapshot:
    """Write a snapshot's files into an empty folder, and return the snapshot that a look at that would give."""
    target, rows = Folder(root), {}
    for folder, row in files.rows.items():
        target.make(folder)
        slots = {name: _write(target, join(folder, name), slot, source) for name, slot in row.slots().items()}
        rows[folder] = Row().with_slots(slots)
    return Snapshot(rows)


def _write(target: Folder, path: str, slot: Slot, source: Source) -> Slot:
    """Write one file with its time, by which git's index and build tools know it."""
    if slot.content != Content.SAVED:
        raise Unmeasurable(f"{path} could not be read")
    name, times = target.at(path), (slot.modified, slot.modified)
    if stat.S_ISLNK(slot.mode):
        os.symlink(os.fsdecode(read(source, slot.digest.hex())).replace("/", os.sep), name)
        if os.utime in os.supports_follow_symlinks:
            os.utime(name, ns=times, follow_symlinks=False)
    else:
        target.create(path, source.chunks(slot.digest.hex()), slot.mode & 0o777)
        os.utime(name, ns=times)
    return Slot(*slot[:3], *slot_of(os.lstat(name), slot.digest, Content.SAVED)[3:])


def copy_file(source: Folder, target: Folder, path: str, found: os.stat_result) -> bool:
    """Copy one file with its time, or a link with its meaning. Returns False if it has just been deleted."""
    target.make(folder_of(path))
    name = target.at(path)
    try:
        if stat.S_ISLNK(found.st_mode):
            os.symlink(retargeted(link_target(source.at(path)), path, source.root, target.root), name)
            if os.utime in os.supports_follow_symlinks:
                os.utime(name, ns=(found.st_atime_ns, found.st_mtime_ns), follow_symlinks=False)
        else:
            with source.opened(path) as (found, chunks):
                target.create(path, chunks, found.st_mode & 0o777)
            os.utime(name, ns=(found.st_atime_ns, found.st_mtime_ns))
    except FileNotFoundError:
        if source.file_status(path):
            raise
        Path(name).unlink(missing_ok=True)
        return False
    return True
