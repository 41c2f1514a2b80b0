"""Copies files into a new copy, with their times and permissions."""

from __future__ import annotations

import os
import shutil
import stat
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from hermes_codex.changes.limits import MB
from hermes_codex.copies import _limits
from hermes_codex.copies._folder import Folder
from hermes_codex.copies._store import Store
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


def fill(store: Store, source: Folder, target: Folder, files: Mapping[str, os.stat_result]) -> None:
    """Copy the files. Git packs them as they go by, which is far quicker than a loose object for each."""
    with store.start("fast-import", "--quiet", "--depth=0", piped=True) as packing:
        packing.send(_copying(source, target, files))
        packing.output()


def copy_file(source: Folder, target: Folder, path: str, found: os.stat_result, chunks: Iterable[bytes]) -> None:
    """With its time, since git's index and build tools know a file by that."""
    target.make(path.rpartition("/")[0])
    if stat.S_ISLNK(found.st_mode):
        os.symlink(os.readlink(source.at(path)), target.at(path))
        if os.utime in os.supports_follow_symlinks:
            os.utime(target.at(path), ns=(found.st_atime_ns, found.st_mtime_ns), follow_symlinks=False)
    else:
        target.create(path, chunks, found.st_mode & 0o777)
        os.utime(target.at(path), ns=(found.st_atime_ns, found.st_mtime_ns))


def _copying(source: Folder, target: Folder, files: Mapping[str, os.stat_result]) -> Iterator[bytes]:
    """Input for `git fast-import`. Links and large files are left to the first snapshot."""
    for path, found in files.items():
        try:
            if stat.S_ISREG(found.st_mode) and found.st_size <= _limits.CHUNK_BYTES:
                content = b"".join(source.chunks(path))
                copy_file(source, target, path, found, [content])
                yield b"blob\ndata %d\n%s\n" % (len(content), content)
            else:
                copy_file(source, target, path, found, source.chunks(path))
        except FileNotFoundError:
            if source.file_status(path):
                raise
            Path(target.at(path)).unlink(missing_ok=True)  # it was deleted a moment ago
