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

from hermes_codex.changes.disk import CAREFULLY, EXECUTABLE, LINK, PLAIN, inside, is_folder, is_folder_entry, parents
from hermes_codex.copies._edits import Entry
from hermes_codex.copies._limits import CHUNK_BYTES

_BINARY = getattr(os, "O_BINARY", 0)


class Folder:
    """A folder, with paths relative to it and forward slashes. It caches which are real, so use one for one look."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._prefix = os.path.join(_unlimited(root), "")
        self._real = {"": True}

    def at(self, path: str) -> str:
        """The name to give to the system."""
        return self._prefix + path.replace("/", os.sep)

    def status(self, path: str) -> os.stat_result | None:
        """None if nothing is there, or if the way to it leads through a link."""
        try:
            return os.lstat(self.at(path)) if self.is_real(path.rpartition("/")[0]) else None
        except (FileNotFoundError, NotADirectoryError):
            return None

    def is_real(self, folder: str) -> bool:
        """True for a folder with no link on the way to it."""
        if folder not in self._real:
            found = self.status(folder)
            self._real[folder] = bool(found and is_folder(found))
        return self._real[folder]

    def file_status(self, path: str) -> os.stat_result | None:
        """None unless a regular file or a symbolic link is there."""
        found = self.status(path)
        return found if found and (stat.S_ISREG(found.st_mode) or stat.S_ISLNK(found.st_mode)) else None

    def entry(self, path: str) -> Entry | None:
        found = self.file_status(path)
        if not found:
            return None
        if stat.S_ISLNK(found.st_mode):
            target = self.link_target(path)
            return Entry(LINK, blob_digest(len(target), [target]))
        mode = EXECUTABLE if os.name != "nt" and found.st_mode & stat.S_IXUSR else PLAIN
        return Entry(mode, blob_digest(found.st_size, self.chunks(path)), found.st_mode & 0o777)

    def entries(self, paths: Collection[str]) -> dict[str, Entry]:
        """The files among `paths`. Where names ignore case, a file counts only for the path that spells it exactly."""
        spellings = Counter(path.casefold() for path in paths)
        found = {path: entry for path in paths if (entry := self.entry(path))}
        return {path: one for path, one in found.items() if spellings[path.casefold()] == 1 or self._spells(path)}

    def link_target(self, path: str) -> bytes:
        return os.fsencode(os.readlink(self.at(path)).replace(os.sep, "/"))

    def chunks(self, path: str) -> Iterator[bytes]:
        """A regular file's content."""
        descriptor = os.open(self.at(path), os.O_RDONLY | _BINARY | CAREFULLY)
        try:
            while chunk := os.read(descriptor, CHUNK_BYTES):
                yield chunk
        finally:
            os.close(descriptor)

    def content(self, path: str) -> Iterable[bytes]:
        """A file's content, or a link's target."""
        return [self.link_target(path)] if os.path.islink(self.at(path)) else self.chunks(path)

    def create(self, path: str, chunks: Iterable[bytes], permissions: int = 0o666) -> None:
        """Write a file where there is nothing yet."""
        descriptor = os.open(self.at(path), os.O_WRONLY | os.O_CREAT | os.O_EXCL | _BINARY, permissions)
        try:
            for chunk in chunks:
                while chunk := chunk[os.write(descriptor, chunk) :]:
                    pass
        finally:
            os.close(descriptor)

    def make(self, folder: str) -> None:
        """Make a folder and those above it. Raises FileExistsError if a link or a file is in the way."""
        if not self.is_real(folder):
            self.make(folder.rpartition("/")[0])
            os.mkdir(self.at(folder))
            self._real[folder] = True

    def walk(self, folder: str = "", skipped: Collection[str] = ()) -> Iterator[tuple[str, os.DirEntry[str]]]:
        """Everything below `folder` that is not a folder itself."""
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


def blob_digest(size: int, chunks: Iterable[bytes]) -> str:
    """Git's name for a content, which need not fit in memory."""
    digest = hashlib.sha1(b"blob %d\0" % size, usedforsecurity=False)
    for chunk in chunks:
        digest.update(chunk)
    return digest.hexdigest()


def places_in(folder: Path, paths: Iterable[Path]) -> list[str]:
    """Those of `paths` that lie below `folder`, relative to it."""
    return sorted({place for path in paths if (place := inside(folder, path.resolve())) and place != "."})


def size_of(folder: Path) -> int:
    """The bytes of its files, as far as they can be seen."""
    total = 0
    with contextlib.suppress(OSError):
        for _, entry in Folder(folder).walk():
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
    """An absolute path in the form that Windows takes past 260 characters."""
    name = os.fspath(place)
    if os.name != "nt" or name.startswith("\\\\?\\"):
        return name
    return f"\\\\?\\UNC{name[1:]}" if name.startswith("\\\\") else f"\\\\?\\{name}"
