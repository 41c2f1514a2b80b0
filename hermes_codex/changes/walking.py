"""Walks a folder and notes each file's status. It opens no file, and follows no link."""

from __future__ import annotations

import operator
import os
import re
import stat
import time
from array import array
from collections import deque
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from hermes_codex.changes.gaps import LEFT_OUT, PAST_LIMIT, REBUILDABLE, UNREADABLE
from hermes_codex.changes.rebuildable import Verdicts, has_marker, has_rebuildable_name
from hermes_codex.changes.snapshot import Content, Row, Slot, Snapshot
from hermes_codex.worktree import limits
from hermes_codex.worktree.disk import STAGING_PREFIX, Folder, is_folder, written_at
from hermes_codex.worktree.edits import unread_digest
from hermes_codex.worktree.limits import Deadline, Unmeasurable
from hermes_codex.worktree.paths import as_feed, folder_of, join, names_in

_IS_POSIX = os.name != "nt"  # on Windows, a listing has each file's status, but no inode
_STAMPED = operator.attrgetter("st_size", "st_mtime_ns", "st_ctime_ns", *(["st_ino"] if _IS_POSIX else []))
_AS_FOLDER = os.O_RDONLY | getattr(os, "O_DIRECTORY", 0) | getattr(os, "O_NOFOLLOW", 0)
_LOOSE_OBJECTS = re.compile(r"(^|/)\.git/(.*/)?objects/[0-9a-f]{2}$")  # their files never change
_NO_ROW = Row()
_FINE_TICK_NS, _COARSE_TICK_NS = 50 * 10**6, 2 * 10**9  # the second is FAT's, and serves where there is no `ctime`


@dataclass(frozen=True)
class WalkScope:
    """What a walk covers."""

    root: Path
    left_out: Collection[str] = ()  # files and folders that are never looked at
    entered: Collection[str] = ()  # folders that count though they could be rebuilt


@dataclass
class Walked:
    """A snapshot in which new and changed files have no digest yet."""

    snapshot: Snapshot
    to_read: dict[str, list[str]] = field(default_factory=dict)  # their names, by folder

    def note(self, folder: str, files: Mapping[str, os.stat_result], old: Row, empty: Row) -> Row:
        """Return the row of these files. Those that have not changed keep what `old` knows of them."""
        names = sorted(files)
        stamps = array("q", [hash(_STAMPED(files[name])) for name in names]).tobytes()
        if stamps == old.stamps and as_feed(names) == old.names:
            return Row(*empty[:3], *old[3:])
        known, slots = old.slots(), {}
        for name, found in files.items():
            slot, stamp = known.get(name), stamp_of(found)
            if not slot or slot.stamp != stamp:
                self.to_read.setdefault(folder, []).append(name)
                slot = slot if slot and slot.stamp == ~stamp else slot_of(found, unread_digest(stamp), Content.PUT_OFF)
            slots[name] = slot
        return empty.with_slots(slots)


def stamp_of(found: os.stat_result) -> int:
    """Return a number that changes whenever the file does."""
    return hash(_STAMPED(found))


def slot_of(found: os.stat_result, digest: bytes, content: Content) -> Slot:
    """Describe a file. One that could change again and keep its stamp gets the inverse, so that it is read again."""
    stamp = ~stamp_of(found) if _is_fresh(found) else stamp_of(found)
    return Slot(found.st_mode, found.st_size, digest, stamp, found.st_mtime_ns, written_at(found), content)


def walk(
    scope: WalkScope, previous: Snapshot, *, is_first: bool, should_stop: Callable[[], bool] = lambda: False
) -> Walked:
    """Walk all that cannot be rebuilt, shallow folders first, so that one huge tree costs only itself.

    Unless this `is_first` of a run's looks, each folder is entered or passed over as it was in `previous`.
    """
    return _Walk(scope, previous, is_first, should_stop).finish()


def walk_named(root: Path, paths: Iterable[str], previous: Snapshot) -> Walked:
    """Note exactly those of `paths` that are files."""
    folder, names_by_folder, walked = Folder(root), dict[str, list[str]](), Walked(Snapshot())
    for path in paths:
        above, _, name = path.rpartition("/")
        names_by_folder.setdefault(above, []).append(name)
    for above in filter(folder.is_real, names_by_folder):
        prefix, files = folder.at(join(above, "")), {}
        for name in names_by_folder[above]:
            try:
                found = os.lstat(prefix + name)
            except FileNotFoundError:
                continue
            if stat.S_ISREG(found.st_mode) or stat.S_ISLNK(found.st_mode):
                files[name] = found
        if files:
            walked.snapshot.rows[above] = walked.note(above, files, previous.rows.get(above, _NO_ROW), _NO_ROW)
    return walked


class _Walk:
    def __init__(self, scope: WalkScope, previous: Snapshot, is_first: bool, should_stop: Callable[[], bool]) -> None:
        self._scope, self._previous, self._is_first, self._should_stop = scope, previous, is_first, should_stop
        self._folder, self._left_out = Folder(scope.root), set(scope.left_out)
        self._walked = Walked(Snapshot(gaps=dict.fromkeys(scope.left_out, LEFT_OUT), taken=time.time()))
        self._rows, self._gaps = self._walked.snapshot.rows, self._walked.snapshot.gaps
        was_left_out = {path for path, reason in previous.gaps.items() if reason == LEFT_OUT}
        self._relisted = set(map(folder_of, was_left_out ^ self._left_out))
        self._prefix = self._folder.at("")
        self._settled_ns = int(previous.taken * 1e9) - _FINE_TICK_NS  # no later write can have kept an earlier time
        self._verdicts = Verdicts(scope.root, previous.verdicts)
        self._waiting, self._doubtful, self._approved = deque([""]), list[str](), set[str]()
        self._room, self._deadline = limits.WALKED_ENTRIES, Deadline(limits.WALK_SECONDS)

    def finish(self) -> Walked:
        while self._waiting:
            while self._waiting and self._room > 0 and self._deadline.left():
                if self._should_stop():
                    raise Unmeasurable("the look was given up")
                self._visit(self._waiting.popleft())
            self._gaps |= dict.fromkeys(self._waiting, PAST_LIMIT)
            rebuildable = self._verdicts.rebuildable_among(self._doubtful)
            self._gaps |= dict.fromkeys(rebuildable, REBUILDABLE)
            self._waiting, self._doubtful = deque(one for one in self._doubtful if one not in rebuildable), []
            self._approved.update(self._waiting)
        self._walked.snapshot.verdicts = self._verdicts.found if self._is_first else self._previous.verdicts
        return self._walked

    def _visit(self, path: str) -> None:
        old = self._previous.rows.get(path, _NO_ROW)
        is_open = self._is_first or old is _NO_ROW  # whether to enter it
        if is_open and not self._is_first and self._previous.gaps.get(path) == REBUILDABLE:
            self._gaps[path] = REBUILDABLE
            return
        if is_open and has_rebuildable_name(path) and self._puts_off(path):
            return
        try:
            is_as_it_was = _IS_POSIX and old.stamp and path not in self._relisted and self._is_unchanged(path, old)
            row = old if is_as_it_was else self._listed(path, old)
        except (FileNotFoundError, NotADirectoryError):
            return
        except OSError:
            self._gaps[path] = UNREADABLE
            return
        if is_open and has_marker(row.names) and self._puts_off(path):
            self._walked.to_read.pop(path, None)
            return
        self._rows[path] = row
        self._room -= len(row.contents) + 1
        if row.folders:
            self._waiting += (join(path, name) for name in names_in(row.folders))

    def _puts_off(self, path: str) -> bool:
        """Put a folder that might be rebuildable aside, so that git is asked about all such at once."""
        if not path or path in self._approved or path in self._scope.entered or "/.git/" in f"/{path}":
            return False
        self._doubtful.append(path)
        return True

    def _listed(self, path: str, old: Row) -> Row:
        own, files, folders = os.lstat(self._folder.at(path)), {}, []
        if path and not is_folder(own):
            raise NotADirectoryError(path)
        with os.scandir(self._folder.at(path)) as entries:
            for entry in entries:
                if join(path, entry.name) in self._left_out or entry.name.startswith(STAGING_PREFIX):
                    continue
                try:
                    found = entry.stat(follow_symlinks=False)
                except FileNotFoundError:
                    continue
                if is_folder(found):
                    folders.append(entry.name)
                elif stat.S_ISREG(found.st_mode) or stat.S_ISLNK(found.st_mode):
                    files[entry.name] = found
        # A disk that keeps only whole seconds may not keep a folder's time at all.
        stamp = stamp_of(own) if own.st_ctime_ns % 10**9 and not _is_fresh(own) else 0
        return self._walked.note(path, files, old, Row(stamp, own.st_ino % 2**64, as_feed(sorted(folders))))

    def _is_unchanged(self, path: str, old: Row) -> bool:
        """Check a folder against its row. Nearly all of a look's time is spent here.

        While the folder's own stamp holds, its names lead to the same files, so each file's `ctime` is enough.
        """
        if path[-3:-2] == "/" and _LOOSE_OBJECTS.search(path):
            return hash(_STAMPED(os.lstat(self._prefix + path))) == old.stamp
        descriptor, lstat = os.open(self._prefix + path, _AS_FOLDER), os.lstat
        try:
            if hash(_STAMPED(os.fstat(descriptor))) != old.stamp:
                return False
            times = [lstat(name, dir_fd=descriptor).st_ctime_ns for name in old.names.split(b"\0")[:-1]]
        except FileNotFoundError:
            return False
        finally:
            os.close(descriptor)
        return not times or (array("q", times).tobytes() == old.written and max(times) < self._settled_ns)


def _is_fresh(found: os.stat_result) -> bool:
    tick = _FINE_TICK_NS if _IS_POSIX and found.st_mtime_ns % 10**9 else _COARSE_TICK_NS
    return abs(time.time_ns() - found.st_mtime_ns) < tick
