"""Decides which files really differ, and describes them without git."""

from __future__ import annotations

import io
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from hermes_codex.changes import limits
from hermes_codex.changes.disk import Disk, Version, shown
from hermes_codex.changes.limits import Allowance, Budget, Deadline
from hermes_codex.changes.survey import UNCOMPARED, UNREADABLE, Gaps
from hermes_codex.core.changes import FileChange, Kind

_SNIFFED_BYTES = 8000  # as in git: a NUL this early means binary


class Difference(NamedTuple):
    path: str
    old: Version | None
    new: Version | None

    def is_loaded(self) -> bool:
        return all(side is None or side.content is not None for side in (self.old, self.new))


def find_differences(
    disk: Disk, before: Mapping[str, Version | None], started_ns: int, allowance: Allowance, deadline: Deadline
) -> tuple[list[Difference], Gaps]:
    differences: list[Difference] = []
    gaps: Gaps = {}
    kept = Budget(allowance)
    hashed = Budget(Allowance(len(before), limits.HASHED_FILE_BYTES, limits.HASHED_BYTES))
    comparable_sizes = {old.size for old in before.values() if old and old.digest}
    for path, old in sorted(before.items()):
        deadline.check()
        try:
            new = disk.look(path)
        except OSError:
            gaps[path] = UNREADABLE
            continue
        if _is_untouched(old, new, started_ns):
            continue
        if new and (kept.fits(new.size) or (new.size in comparable_sizes and hashed.take(new.size))):
            new = disk.read(path, new)
        if old and new and _is_same(old, new):
            continue
        if new and new.content is not None and not kept.take(new.size):
            new = new._replace(content=None)
        differences.append(Difference(path, old, new))
        if old and new and old[:2] == new[:2] and (old.content is None or not new.digest):
            gaps[path] = UNCOMPARED
    return differences, gaps


def describe(differences: Iterable[Difference], deadline: Deadline) -> list[FileChange]:
    """Only a file that moved unedited is seen as renamed. Past the deadline, edits get no line counts."""
    remaining = {difference.path: difference for difference in differences}
    renames = []
    for old_path, path, version in list(_moves(remaining.values())):
        del remaining[old_path], remaining[path]
        lines = None if _is_binary(version) else 0
        renames.append(FileChange(shown(path), "renamed", lines, lines, shown(old_path), _is_binary(version)))
    return renames + [_describe(difference, deadline) for difference in remaining.values()]


def _is_untouched(old: Version | None, new: Version | None, started_ns: int) -> bool:
    if not (old and new):
        return old is new
    return old.looks_like(new) and not (old.digest and old.written_since(started_ns - limits.CLOCK_TICK_NS))


def _is_same(old: Version, new: Version) -> bool:
    if old.digest and new.digest:
        return (old.mode, old.digest) == (new.mode, new.digest)
    return old.looks_like(new)


def _moves(differences: Iterable[Difference]) -> Iterator[tuple[str, str, Version]]:
    def identities(version: Version) -> list[object]:
        if not version.size:
            return []
        return [key for key in (version.digest, version.inode and (version.inode, *version[1:3])) if key]

    gone: dict[object, list[str]] = {}
    arrived = []
    for path, old, new in differences:
        if old and not new:
            for key in identities(old):
                gone.setdefault(key, []).append(path)
        elif new and not old:
            arrived.append((path, new))
    taken = set()
    for path, new in arrived:
        for key in identities(new):
            sources = gone.get(key, [])
            while sources and sources[-1] in taken:
                sources.pop()
            if sources:
                taken.add(sources[-1])
                yield sources[-1], path, new
                break


def _describe(difference: Difference, deadline: Deadline) -> FileChange:
    path, old, new = difference
    kind: Kind = "changed" if old and new else "added" if new else "deleted"
    binary = _is_binary(old) or _is_binary(new)
    if binary or not difference.is_loaded() or not deadline.left():
        return FileChange(shown(path), kind, None, None, binary=binary)
    return FileChange(shown(path), kind, *_count_lines(_lines(old), _lines(new)))


def _is_binary(version: Version | None) -> bool:
    return bool(version and version.content and b"\0" in version.content[:_SNIFFED_BYTES])


def _lines(version: Version | None) -> list[bytes]:
    return io.BytesIO(version.content).readlines() if version and version.content else []


def _count_lines(old: list[bytes], new: list[bytes]) -> tuple[int | None, int | None]:
    """Lines added and removed."""
    for _ in ("the common end", "the common start"):
        while old and new and old[-1] == new[-1]:
            old.pop()
            new.pop()
        old.reverse()
        new.reverse()
    if min(len(old), len(new)) > limits.COUNTED_LINES:
        return None, None
    import difflib  # git counts for most workspaces, and the idle bridge's memory counts

    common = sum(block.size for block in difflib.SequenceMatcher(None, old, new).get_matching_blocks())
    return len(new) - common, len(old) - common
