"""Looks at a workspace's files without following a link or opening anything but a regular file."""

from __future__ import annotations

import hashlib
import os
import stat
from collections.abc import Container, Iterator
from pathlib import Path
from typing import NamedTuple

PLAIN, EXECUTABLE, LINK = 0o100644, 0o100755, 0o120000  # git's modes
# A file can turn into a FIFO or a link between the look and the read.
CAREFULLY = getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_NOFOLLOW", 0)
_JUNCTION = 0xA0000003  # Windows presents these links as folders


class Version(NamedTuple):
    """One file at one moment. The times and the inode are 0 when it comes from git's index."""

    mode: int
    size: int
    modified: int = 0
    touched: int = 0
    inode: int = 0
    digest: str = ""  # git's name for the content; empty if it was not read
    content: bytes | None = None
    permissions: int = 0  # 0 if they are not known

    def looks_like(self, other: Version) -> bool:
        return self[:5] == other[:5]

    def written_since(self, moment_ns: int) -> bool:
        return max(self.modified, self.touched) >= moment_ns


class Disk:
    """Paths are relative, with forward slashes. Make a new one for each side of a run: it remembers folders."""

    def __init__(
        self, root: Path, *, algorithm: str = "sha1", executable_bit: bool = os.name != "nt", gone: Container[str] = ()
    ) -> None:
        self._algorithm = algorithm
        self._gone = gone  # where names ignore case, a file still answers to its old spelling
        self._root = os.path.join(root, "")
        self._executable_bit = executable_bit
        self._folders = {"": True}

    def look(self, path: str) -> Version | None:
        """None if no file or link is there. Raises OSError if that cannot be told."""
        try:
            if path in self._gone or not all(map(self._is_folder, parents(path))):
                return None
            found = os.lstat(self._root + path)
        except (FileNotFoundError, NotADirectoryError):
            return None
        if stat.S_ISLNK(found.st_mode):
            mode = LINK
        elif stat.S_ISREG(found.st_mode):
            mode = EXECUTABLE if self._executable_bit and found.st_mode & stat.S_IXUSR else PLAIN
        else:
            return None
        times = found.st_mtime_ns, found.st_ctime_ns
        return Version(mode, found.st_size, *times, found.st_ino, permissions=found.st_mode & 0o777)

    def read(self, path: str, version: Version) -> Version:
        """`version` with its content and digest, or as it was if the file cannot be read whole."""
        try:
            if version.mode == LINK:
                content = os.fsencode(os.readlink(self._root + path))
            else:
                with open(self._root + path, "rb", opener=lambda name, flags: os.open(name, flags | CAREFULLY)) as file:
                    content = file.read(version.size + 1) or b""
                if len(content) != version.size:
                    return version
        except OSError:
            return version
        return version._replace(content=content, digest=digest_of(content, self._algorithm))

    def _is_folder(self, path: str) -> bool:
        if path not in self._folders:
            self._folders[path] = is_folder(os.lstat(self._root + path))
        return self._folders[path]


def digest_of(content: bytes, algorithm: str, kind: bytes = b"blob") -> str:
    digest = hashlib.new(algorithm, b"%s %d\0" % (kind, len(content)), usedforsecurity=False)
    digest.update(content)
    return digest.hexdigest()


def is_folder(found: os.stat_result) -> bool:
    """True if `lstat` found a folder, and not a link to one."""
    return stat.S_ISDIR(found.st_mode) and getattr(found, "st_reparse_tag", 0) != _JUNCTION


def is_folder_entry(entry: os.DirEntry[str]) -> bool:
    """The same for an entry of a listing, which needs no system call."""
    return entry.is_dir(follow_symlinks=False) and (os.name != "nt" or is_folder(entry.stat(follow_symlinks=False)))


def is_empty(folder: str | Path) -> bool:
    """True if `folder` is missing or known to hold nothing."""
    try:
        with os.scandir(folder) as entries:
            return next(entries, None) is None
    except OSError as problem:
        return isinstance(problem, FileNotFoundError)


def inside(folder: Path, path: Path) -> str | None:
    """`path` relative to `folder`, or None if it lies elsewhere."""
    return path.relative_to(folder).as_posix() if path.is_relative_to(folder) else None


def parents(path: str) -> Iterator[str]:
    """The folders above `path`, outermost first, starting with "" for the root."""
    yield ""
    end = path.find("/")
    while end != -1:
        yield path[:end]
        end = path.find("/", end + 1)


def shown(path: str) -> str:
    """`path` as valid UTF-8, with any other byte spelled out."""
    return os.fsencode(path).decode("utf-8", "backslashreplace")
