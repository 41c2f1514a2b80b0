"""Reads one file for somebody outside, from a folder in which an agent may be swapping links at that moment."""

from __future__ import annotations

import contextlib
import os
import stat
import sys
from pathlib import Path

from hermes_codex.worktree.disk import Folder


class TooLarge(OSError):
    """Raised for a file that is over the limit."""


def read_without_links(path: Path, limit: int) -> bytes:
    """Return the bytes of the plain file at an absolute path. Raises OSError if any part of that path is a link."""
    with open(_open(path), "rb") as file:
        found = os.fstat(file.fileno())
        if not stat.S_ISREG(found.st_mode):
            raise OSError(0, "it is not a plain file")
        if found.st_nlink > 1:
            raise OSError(0, "it is a hard link, whose other name may be anywhere")
        if found.st_size > limit:
            raise TooLarge
        return file.read(found.st_size)


def _open(path: Path) -> int:
    if sys.platform != "win32":
        # Each step starts from the open folder before it, so no name is looked up twice.
        descriptor = os.open(path.anchor, os.O_RDONLY)
        for depth, name in enumerate(path.parts[1:], 2):
            on_the_way = os.O_DIRECTORY | getattr(os, "O_PATH", 0) if depth < len(path.parts) else 0
            try:
                inner = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | on_the_way, dir_fd=descriptor)
            finally:
                os.close(descriptor)
            descriptor = inner
        return descriptor
    return _open_and_compare(path)


def _open_and_compare(path: Path) -> int:
    """Open a file on Windows. No folder above an open file can be renamed there, so one look afterwards is enough."""
    folder, name = Folder(Path(path.anchor)), "/".join(path.parts[1:])
    with contextlib.ExitStack() as on_failure:
        descriptor = os.open(folder.at(name), os.O_RDONLY | getattr(os, "O_BINARY", 0))
        on_failure.callback(os.close, descriptor)
        found = folder.file_status(name)
        if not (found and os.path.samestat(found, os.fstat(descriptor))):
            raise OSError(0, "the way to it leads through a link")
        on_failure.pop_all()
    return descriptor
