"""Reads, walks and removes a folder that an agent can write to, without following a link or a junction."""

from __future__ import annotations

import contextlib
import hashlib
import os
import stat
import sys
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from hermes_codex.base.system import host
from hermes_codex.worktree.edits import EXECUTABLE, LINK, PLAIN, Version
from hermes_codex.worktree.limits import CHUNK_BYTES
from hermes_codex.worktree.paths import folder_of, parents

STAGING_PREFIX = ".hermes-codex-staging-"  # of the folder in which a verb prepares its files
_BINARY = getattr(os, "O_BINARY", 0)
# A file can turn into a FIFO or a link between the look and the read.
_CAREFULLY = getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_NOFOLLOW", 0)
_JUNCTION = 0xA0000003  # Windows presents these links as folders


class Folder:
    """A folder, with paths relative to it and forward slashes. It caches which are real, so use one for one look."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._prefix = os.path.join(_unlimited(root), "")
        self._real = {"": True}

    def at(self, path: str) -> str:
        """Return the absolute name by which the system knows `path`."""
        return self._prefix + path.replace("/", os.sep)

    def status(self, path: str) -> os.stat_result | None:
        """Return what `lstat` says, or None if nothing is there or the way to it leads through a link."""
        try:
            return os.lstat(self.at(path)) if self.is_real(path.rpartition("/")[0]) else None
        except (FileNotFoundError, NotADirectoryError):
            return None

    def is_real(self, folder: str) -> bool:
        """Return True for a folder with no link on the way to it."""
        if folder not in self._real:
            found = self.status(folder)
            self._real[folder] = bool(found and is_folder(found))
        return self._real[folder]

    def is_blocked(self, path: str) -> bool:
        """Return True if a file or a link is where `path` needs a folder."""
        return any(self.status(folder) and not self.is_real(folder) for folder in parents(path))

    def file_status(self, path: str) -> os.stat_result | None:
        """Return the status of a regular file or a symbolic link, or else None."""
        found = self.status(path)
        return found if found and (stat.S_ISREG(found.st_mode) or stat.S_ISLNK(found.st_mode)) else None

    def entry(self, path: str) -> Version | None:
        found = self.file_status(path)
        if not found:
            return None
        if stat.S_ISLNK(found.st_mode):
            target = self.link_target(path)
            return Version(LINK, blob_digest(len(target), [target]), 0, len(target))
        with self.opened(path) as (found, chunks):
            digest = blob_digest(found.st_size, chunks)
        return Version(git_mode(found.st_mode), digest, found.st_mode & 0o777, found.st_size)

    def entries(self, paths: Collection[str]) -> dict[str, Version]:
        """Read the files among `paths`. Where names ignore case, only the exact spelling finds a file."""
        spellings = Counter(path.casefold() for path in paths)
        found = {path: entry for path in paths if (entry := self.entry(path))}
        return {path: one for path, one in found.items() if spellings[path.casefold()] == 1 or self._spells(path)}

    def link_target(self, path: str) -> bytes:
        return os.fsencode(os.readlink(self.at(path)).replace(os.sep, "/"))

    @contextlib.contextmanager
    def opened(self, path: str) -> Iterator[tuple[os.stat_result, Iterator[bytes]]]:
        """Give a regular file's status, and its content up to the size that this shows."""
        descriptor = os.open(name := self.at(path), os.O_RDONLY | _BINARY | _CAREFULLY)
        try:
            found = os.fstat(descriptor) if os.name != "nt" else os.lstat(name)  # its times differ there
            if not stat.S_ISREG(found.st_mode):
                raise FileNotFoundError(f"{name} is no longer a file")
            yield found, _read_up_to(descriptor, found.st_size)
        finally:
            os.close(descriptor)

    def chunks(self, path: str) -> Iterator[bytes]:
        """Yield a regular file's content."""
        with self.opened(path) as (_, chunks):
            yield from chunks

    def content(self, path: str) -> Iterable[bytes]:
        """Return a file's content, or a link's target."""
        return [self.link_target(path)] if os.path.islink(self.at(path)) else self.chunks(path)

    def create(
        self, path: str, chunks: Iterable[bytes], permissions: int = 0o666, *, durable: bool = False
    ) -> os.stat_result:
        """Write a file where there is nothing yet, and return its status."""
        descriptor = os.open(self.at(path), os.O_WRONLY | os.O_CREAT | os.O_EXCL | _BINARY, permissions)
        try:
            for chunk in chunks:
                while chunk := chunk[os.write(descriptor, chunk) :]:
                    pass
            if durable:
                host.sync_file(descriptor)
            return os.fstat(descriptor)
        finally:
            os.close(descriptor)

    def prune(self, folder: str) -> None:
        """Remove `folder` and the folders in it, as far as they hold no file."""
        if self.is_real(folder):
            for name in os.listdir(self.at(folder)):
                self.prune(f"{folder}/{name}")
            with contextlib.suppress(OSError):
                os.rmdir(self.at(folder))
                self._real[folder] = False

    def remove_file(self, path: str) -> None:
        """Remove a file or a link, if `path` is one, and the folders above it that this leaves empty."""
        if not self.file_status(path):
            return
        remove(self.at(path))
        folder = folder_of(path)
        with contextlib.suppress(OSError):
            while folder and self.is_real(folder):
                os.rmdir(self.at(folder))
                self._real[folder], folder = False, folder_of(folder)

    def make(self, folder: str) -> None:
        """Make a folder and those above it. Raises FileExistsError if a link or a file is in the way."""
        if not self.is_real(folder):
            self.make(folder_of(folder))
            os.mkdir(self.at(folder))
            self._real[folder] = True

    def walk(self, folder: str = "", skipped: Collection[str] = ()) -> Iterator[tuple[str, os.DirEntry[str]]]:
        """Yield everything below `folder` that is not a folder itself."""
        waiting = [folder]
        while waiting:
            folder = waiting.pop()
            with os.scandir(self.at(folder)) as entries:
                for entry in entries:
                    path = f"{folder}/{entry.name}" if folder else entry.name
                    if path in skipped:
                        continue
                    if is_folder_entry(entry):
                        waiting.append(path)
                    else:
                        yield path, entry

    def _spells(self, path: str) -> bool:
        steps = zip(parents(path), path.split("/"), strict=True)
        return all(name in os.listdir(self.at(folder)) for folder, name in steps)


def blob_hash(size: int) -> hashlib._Hash:
    """Begin git's name for a content of that size."""
    return hashlib.sha1(b"blob %d\0" % size, usedforsecurity=False)


def blob_digest(size: int, chunks: Iterable[bytes]) -> str:
    """Return git's name for a content, which need not fit in memory."""
    digest = blob_hash(size)
    for chunk in chunks:
        digest.update(chunk)
    return digest.hexdigest()


def git_mode(mode: int) -> int:
    if stat.S_ISLNK(mode):
        return LINK
    return EXECUTABLE if os.name != "nt" and mode & stat.S_IXUSR else PLAIN


def written_at(found: os.stat_result) -> int:
    """Return when a file was last written, renamed or given another mode. Windows knows only of the first."""
    return found.st_ctime_ns if os.name != "nt" else max(found.st_mtime_ns, found.st_ctime_ns)


def is_folder(found: os.stat_result) -> bool:
    """Return True if `lstat` found a folder, and not a link to one."""
    return stat.S_ISDIR(found.st_mode) and getattr(found, "st_reparse_tag", 0) != _JUNCTION


def is_folder_entry(entry: os.DirEntry[str]) -> bool:
    """Return True if an entry of a listing is a folder, and not a link to one. It needs no system call."""
    return entry.is_dir(follow_symlinks=False) and (os.name != "nt" or is_folder(entry.stat(follow_symlinks=False)))


def size_of(folder: Path, skipped: Collection[str] = ()) -> int:
    """Return the bytes of a folder's files, as far as they can be seen."""
    total = 0
    with contextlib.suppress(OSError):
        for _, entry in Folder(folder).walk(skipped=skipped):
            total += entry.stat(follow_symlinks=False).st_size
    return total


def remove(place: Path | str) -> bool:
    """Remove a file or a folder, however deep or read-only. False if some of it stays, such as an open file."""
    folders, waiting = [], [_unlimited(place)]
    while waiting:
        name = waiting.pop()
        with contextlib.suppress(OSError):
            found = os.lstat(name)
            if is_folder(found):
                folders.append(name)
                if found.st_mode & stat.S_IRWXU != stat.S_IRWXU:
                    os.chmod(name, stat.S_IRWXU)
                waiting += (os.path.join(name, inner) for inner in os.listdir(name))
                continue
            if os.name == "nt" and stat.S_ISREG(found.st_mode) and not found.st_mode & stat.S_IWUSR:
                os.chmod(name, stat.S_IWUSR)
            os.unlink(name)  # of a junction, this removes the junction alone
    for name in reversed(folders):
        with contextlib.suppress(OSError):
            os.rmdir(name)
    return not os.path.lexists(_unlimited(place))


def link_folder(target: str, name: str) -> None:
    """Make a link to a folder. On Windows it is a junction, which needs no privilege."""
    if sys.platform == "win32":
        import _winapi

        _winapi.CreateJunction(target, name)
    else:
        os.symlink(target, name)


def _unlimited(place: Path | str) -> str:
    """Return an absolute path in the form that Windows takes past 260 characters."""
    name = os.fspath(place)
    if os.name != "nt" or name.startswith("\\\\?\\"):
        return name
    return f"\\\\?\\UNC{name[1:]}" if name.startswith("\\\\") else f"\\\\?\\{name}"


def _read_up_to(descriptor: int, size: int) -> Iterator[bytes]:
    while size > 0 and (chunk := os.read(descriptor, min(size, CHUNK_BYTES))):
        size -= len(chunk)
        yield chunk
