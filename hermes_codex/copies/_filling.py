"""Copies files into a new copy, with their times and permissions."""

from __future__ import annotations

import os
import shutil
import stat
from collections.abc import Mapping
from pathlib import Path

from hermes_codex.changes.limits import MB
from hermes_codex.copies import _limits
from hermes_codex.copies._folder import Folder
from hermes_codex.errors import InvalidParams, StorageError


def check_size(checkout: Path, files: Mapping[str, os.stat_result], home: Path) -> None:
    size = sum(found.st_size for found in files.values())
    if len(files) > _limits.COPIED_FILES or size > _limits.COPIED_BYTES:
        raise InvalidParams(
            f"A copy of {checkout} would take {len(files):,} files and {size // MB:,} MB, and the limit is "
            f"{_limits.COPIED_FILES:,} files and {_limits.COPIED_BYTES // MB:,} MB. Nothing was copied. "
            "Have git ignore what the agent does not need, or work in place with /isolate off."
        )
    if size > shutil.disk_usage(home).free:
        raise StorageError(
            f"A copy of {checkout} needs at least {size // MB:,} MB, which the disk of {home} does not have. "
            "Nothing was copied. Free some space, or work in place with /isolate off."
        )


def copy_file(source: Folder, target: Folder, path: str, found: os.stat_result) -> bool:
    """Copy it with its time, by which git's index and build tools know it. False if it has just been deleted."""
    target.make(path.rpartition("/")[0])
    name = target.at(path)
    try:
        if stat.S_ISLNK(found.st_mode):
            os.symlink(os.readlink(source.at(path)), name)
            if os.utime in os.supports_follow_symlinks:
                os.utime(name, ns=(found.st_atime_ns, found.st_mtime_ns), follow_symlinks=False)
        else:
            target.create(path, source.chunks(path), found.st_mode & 0o777)
            found = os.lstat(source.at(path))  # an edit since the listing must not get the old time
            os.utime(name, ns=(found.st_atime_ns, found.st_mtime_ns))
    except FileNotFoundError:
        if source.file_status(path):
            raise
        Path(name).unlink(missing_ok=True)
        return False
    return True
