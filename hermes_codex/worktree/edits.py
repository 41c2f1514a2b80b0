"""Files and changes to them, as plain values. Paths are relative, with forward slashes."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from hermes_codex.core.changes import Changes, FileChange, Kind
from hermes_codex.worktree import limits
from hermes_codex.worktree.paths import parents, shown

PLAIN, EXECUTABLE, LINK, SUBMODULE = 0o100644, 0o100755, 0o120000, 0o160000  # git's modes
_UNREAD = bytes(12)


@dataclass(frozen=True)
class Version:
    """One version of a file."""

    mode: int  # git's
    digest: str  # git's name for the content, or what `unread_digest` gave
    permissions: int = field(default=0, compare=False)  # 0 if they are not known, like the size
    size: int = field(default=0, compare=False)

    @property
    def is_read(self) -> bool:
        return not self.digest.startswith(_UNREAD.hex())


class Edit(NamedTuple):
    """A file before and after. None is no file."""

    old: Version | None
    new: Version | None


Files = dict[str, Version]
Delta = dict[str, Edit]
Merge = Callable[[Files, Files, Files], Files]  # base, ours, theirs; raises Clash


class Clash(Exception):
    """Raised when changes to `paths` do not fit what is there. Each verb words that in its own way."""

    def __init__(self, paths: Iterable[str]) -> None:
        self.paths = sorted(paths)


def between(old: Mapping[str, Version], new: Mapping[str, Version]) -> Delta:
    edits = ((path, Edit(old.get(path), new.get(path))) for path in sorted(old.keys() | new.keys()))
    return {path: edit for path, edit in edits if edit.old != edit.new}


def inverse(delta: Delta) -> Delta:
    return {path: Edit(new, old) for path, (old, new) in delta.items()}


def olds(delta: Delta) -> Files:
    return {path: edit.old for path, edit in delta.items() if edit.old}


def news(delta: Delta) -> Files:
    return {path: edit.new for path, edit in delta.items() if edit.new}


def laid_over(files: Files, delta: Delta) -> Files:
    """Return `files` with the new side of `delta` in place of the paths that it changes."""
    return {path: entry for path, entry in files.items() if path not in delta} | news(delta)


def digests(*sides: Files) -> set[str]:
    return {entry.digest for files in sides for entry in files.values()}


def unread_digest(stamp: int) -> bytes:
    """Return what stands in for the digest of a file that was not read. It changes when the file does."""
    return _UNREAD + stamp.to_bytes(8, "big", signed=True)


def overlapping(files: Mapping[str, Version]) -> set[str]:
    """Return the files that are also the folder of another."""
    return {folder for path in files for folder in parents(path) if folder in files}


def fused(deltas: Iterable[Delta]) -> list[Delta]:
    """Return the same changes in fewer deltas. One joins the last if it goes on from exactly what that left."""
    layers: list[Delta] = [{}]
    for delta in deltas:
        last = layers[-1]
        old = {path: entry for path, entry in olds(delta).items() if path not in last} | olds(last)
        new = laid_over(news(last), delta)
        continues = all(last[path].new == delta[path].old for path in last.keys() & delta.keys())
        if continues and not overlapping(old) and not overlapping(new):
            layers[-1] = between(old, new)
        else:
            layers.append(delta)
    return [layer for layer in layers if layer]


def replay(files: Files, layers: Iterable[Delta], merge: Merge) -> Files:
    """Return `files` with each delta applied in turn, three-way. Raises Clash."""
    for delta in layers:
        ours = {path: files[path] for path in delta if path in files}
        is_plain = all(ours.get(path) == edit.old for path, edit in delta.items()) or ours == news(delta)
        merged = news(delta) if is_plain else merge(olds(delta), ours, news(delta))
        files = {path: entry for path, entry in files.items() if path not in delta} | merged
    if both := overlapping(files):
        raise Clash(both)
    return files


def as_file_change(path: str, edit: Edit, *, ignored: bool) -> FileChange:
    kind: Kind = "changed" if edit.old and edit.new else "added" if edit.new else "deleted"
    return FileChange(shown(path), kind, None, None, ignored=ignored)


def as_changes(delta: Delta, ignored: Container[str] = ()) -> Changes:
    """Return the files of a delta, without line counts."""
    listed = sorted(delta)[: limits.REPORTED_FILES]
    return Changes("git", [as_file_change(path, delta[path], ignored=path in ignored) for path in listed], len(delta))
