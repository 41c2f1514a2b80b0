"""A folder's files at one moment: their names, their digests, and what shows whether they have changed since.

It is stored by folder, in columns of bytes, so that a folder in which nothing changed costs one comparison.
"""

from __future__ import annotations

import enum
import functools
import json
import stat
import struct
import zlib
from array import array
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from hermes_codex.base.files import write_atomic
from hermes_codex.base.system import host
from hermes_codex.changes.gaps import LEFT_OUT, Gaps, gap_over
from hermes_codex.worktree.disk import git_mode
from hermes_codex.worktree.edits import Delta, Files, Version, between
from hermes_codex.worktree.limits import Unmeasurable
from hermes_codex.worktree.paths import as_feed, folder_of, join, name_of, names_in, parents

SUFFIX = ".snapshot"
ENTRY = struct.Struct("<HQ20s")  # the mode with its permissions, the size and the digest
_NUMBER_BYTES = 8
_ROW, _CHECKSUM = struct.Struct("<qQIII"), struct.Struct("<I")


class Content(enum.IntEnum):
    """What is known of a file's content."""

    SAVED = 0
    LINKED = 1  # one of git's objects, which is saved by a hard link, under a name that is not its digest
    UNSAVED = 2  # a later task may find room for it
    PUT_OFF = 3  # the next look that may read it does so


class Slot(NamedTuple):
    """One file of a row, unpacked."""

    mode: int
    size: int
    digest: bytes
    stamp: int = 0
    modified: int = 0  # in nanoseconds, like the next
    written: int = 0  # when it last changed in any way
    content: int = Content.SAVED

    def entry(self) -> Version:
        return _version(self.mode, self.size, self.digest)


class Row(NamedTuple):
    """One folder. Its last five columns have an item for each of `names`."""

    stamp: int = 0  # 0 unless it vouches for the names
    inode: int = 0
    folders: bytes = b""
    names: bytes = b""
    entries: bytes = b""
    stamps: bytes = b""
    modified: bytes = b""
    written: bytes = b""
    contents: bytes = b""

    def slots(self) -> dict[str, Slot]:
        if not self.names:
            return {}
        numbers = (array("q", column) for column in (self.stamps, self.modified, self.written))
        columns = *zip(*ENTRY.iter_unpack(self.entries), strict=True), *numbers, self.contents
        return dict(zip(names_in(self.names), map(Slot, *columns), strict=True))

    def with_slots(self, slots: Mapping[str, Slot]) -> Row:
        if not slots:
            return Row(*self[:3])
        names = sorted(slots)
        modes, sizes, digests, stamps, modified, written, contents = zip(*map(slots.__getitem__, names), strict=True)
        numbers = [array("q", column).tobytes() for column in (stamps, modified, written)]
        entries = b"".join(map(ENTRY.pack, modes, sizes, digests))
        return Row(*self[:3], as_feed(names), entries, numbers[0], numbers[1], numbers[2], bytes(contents))

    def has(self, name: str) -> bool:
        return b"\0" + as_feed([name]) in b"\0" + self.names

    def has_folder(self, name: str) -> bool:
        return b"\0" + as_feed([name]) in b"\0" + self.folders

    def is_git_dir(self) -> bool:
        """Return True if git would take this folder for a repository's own, whatever its name."""
        if not self.has("HEAD"):
            return False
        return self.has("commondir") or all(self.has_folder(one) or self.has(one) for one in ("objects", "refs"))


_NO_ROW = Row()


@dataclass
class Snapshot:
    """The files below one folder."""

    rows: dict[str, Row] = field(default_factory=dict)  # by folder
    gaps: Gaps = field(default_factory=dict)
    taken: float = 0.0  # when the look began
    # For each folder that might be rebuildable: a stamp of the ignore rules, and whether they ignore it.
    verdicts: dict[str, list[int]] = field(default_factory=dict)
    ignored: list[str] = field(default_factory=list)  # in a copy's base, the files that git ignores
    _unpacked: dict[str, dict[str, Slot]] = field(default_factory=dict, init=False, compare=False, repr=False)

    def slot(self, path: str) -> Slot | None:
        folder = folder_of(path)
        if folder not in self._unpacked:
            self._unpacked[folder] = self.rows.get(folder, _NO_ROW).slots()
        return self._unpacked[folder].get(name_of(path))

    def entry(self, path: str) -> Version | None:
        return slot.entry() if (slot := self.slot(path)) else None

    def files(self, paths: Iterable[str]) -> Files:
        return {path: entry for path in paths if (entry := self.entry(path))}

    def paths(self, below: str = "") -> Iterator[str]:
        for folder, row in self.rows.items():
            if not below or f"{folder}/".startswith(f"{below}/"):
                yield from (join(folder, name) for name in names_in(row.names))

    def links(self) -> Iterator[str]:
        """Yield the paths of the symbolic links."""
        for folder, row in self.rows.items():
            if any(stat.S_ISLNK(mode) for mode, _, _ in ENTRY.iter_unpack(row.entries)):
                yield from (join(folder, name) for name, slot in row.slots().items() if stat.S_ISLNK(slot.mode))

    @functools.cached_property
    def git_dirs(self) -> set[str]:
        return {folder for folder, row in self.rows.items() if b"HEAD\0" in row.names and row.is_git_dir()}

    def has_repository_at(self, dot_git: str) -> bool:
        return self.rows.get(dot_git, _NO_ROW).is_git_dir() or self.rows.get(folder_of(dot_git), _NO_ROW).has(".git")

    def folders_with_files(self) -> set[str]:
        return {above for folder, row in self.rows.items() if row.names for above in parents(f"{folder}/")}

    def size(self) -> tuple[int, int]:
        """Return the number of files and their bytes."""
        entries = b"".join(row.entries for row in self.rows.values())
        return len(entries) // ENTRY.size, sum(size for _, size, _ in ENTRY.iter_unpack(entries))

    def delta_to(self, other: Snapshot) -> Delta:
        """Return what differs in `other`, leaving out what either could not see."""
        delta, gaps = Delta(), self.gaps | other.gaps
        for folder in self.rows.keys() | other.rows.keys():
            old, new = self.rows.get(folder, _NO_ROW), other.rows.get(folder, _NO_ROW)
            if old is not new and (old.entries != new.entries or old.names != new.names):
                delta |= {} if gap_over(join(folder, ""), gaps) else _delta_in(folder, old, new)
        return {path: delta[path] for path in sorted(delta) if gaps.get(path) != LEFT_OUT}

    def with_files(self, files: Mapping[str, Version | None]) -> Snapshot:
        """Return a snapshot in which these paths have these versions, or none."""
        changed: dict[str, dict[str, Slot]] = {}
        for path, entry in files.items():
            if (folder := folder_of(path)) not in changed:
                changed[folder] = self.rows.get(folder, _NO_ROW).slots()
            if entry:
                mode = entry.mode & ~0o777 | entry.permissions if entry.permissions else entry.mode
                mode = mode if git_mode(mode) == entry.mode else entry.mode
                changed[folder][name_of(path)] = Slot(mode, entry.size, bytes.fromhex(entry.digest))
            else:
                changed[folder].pop(name_of(path), None)
        rows = {name: self.rows.get(name, _NO_ROW)._replace(stamp=0).with_slots(one) for name, one in changed.items()}
        return replace(self, rows=self.rows | rows)

    def save(self, path: Path, *, durable: bool = False) -> None:
        head = {"gaps": self.gaps, "taken": self.taken, "verdicts": self.verdicts, "ignored": self.ignored}
        parts = [json.dumps(head | {"folders": list(self.rows)}).encode(), b"\n"]  # ASCII carries any name
        for row in self.rows.values():
            parts += _ROW.pack(row.stamp, row.inode, len(row.folders), len(row.names), len(row.contents)), *row[2:]
        body = b"".join(parts)
        write_atomic(path, body + _CHECKSUM.pack(zlib.crc32(body)), durable=durable)

    @classmethod
    def load(cls, path: Path) -> Snapshot:
        """Read a saved one. Raises FileNotFoundError, or Unmeasurable if it is damaged."""
        data, end = host.read_bytes(path), -_CHECKSUM.size
        if len(data) <= _CHECKSUM.size or data[end:] != _CHECKSUM.pack(zlib.crc32(memoryview(data)[:end])):
            raise Unmeasurable("the record of its earlier state is damaged")
        at = data.index(b"\n") + 1
        head, rows = json.loads(data[:at]), {}
        for folder in head.pop("folders"):
            stamp, inode, folders, names, count = _ROW.unpack_from(data, at)
            at, numbers = at + _ROW.size, count * _NUMBER_BYTES
            sizes = folders, names, count * ENTRY.size, numbers, numbers, numbers, count
            rows[folder] = Row(stamp, inode, *[data[at : (at := at + size)] for size in sizes])
        return cls(rows, **head)


def _delta_in(folder: str, *rows: Row) -> Delta:
    """Return what differs between two rows of one folder. Only those files are unpacked."""
    old, new = (set(zip(names_in(row.names), ENTRY.iter_unpack(row.entries), strict=True)) for row in rows)
    return between(*({join(folder, name): _version(*entry) for name, entry in side} for side in (old - new, new - old)))


def _version(mode: int, size: int, digest: bytes) -> Version:
    return Version(git_mode(mode), digest.hex(), 0 if stat.S_ISLNK(mode) else mode & 0o777, size)
