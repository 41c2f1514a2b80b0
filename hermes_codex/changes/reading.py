"""Reads the files that a walk found new or changed, and saves their contents."""

from __future__ import annotations

import errno
import hashlib
import os
import re
import shutil
import stat
from collections.abc import Callable, Container
from dataclasses import dataclass
from pathlib import Path

from hermes_codex.changes.contents import Contents
from hermes_codex.changes.snapshot import ENTRY, Content, Row, Slot, Snapshot
from hermes_codex.changes.walking import Walked, slot_of
from hermes_codex.worktree import limits
from hermes_codex.worktree.disk import Folder, blob_digest
from hermes_codex.worktree.limits import Allowance, Deadline, Unmeasurable
from hermes_codex.worktree.paths import join

# Git and Git LFS name these by their content, and never write to them again.
_OBJECT = re.compile(r"(?:^|/)\.git/(?:.*/)?objects/((?:[0-9a-f]{2}/){1,2}[0-9a-f]{38,}|pack/pack-[0-9a-f]{40,}\.\w+)$")
_UNCOUNTED_BYTES = 16 * limits.MB


@dataclass(frozen=True)
class ReadingPlan:
    """What one look reads."""

    allowance: Allowance
    catches_up: bool = False  # it also tries the unchanged files that earlier looks could not save
    puts_off: bool = False  # what it leaves unread is for the next look of the same run
    always: Container[str] = ()  # files that it reads whatever their size
    should_stop: Callable[[], bool] = lambda: False


def read_files(root: Path, walked: Walked, plan: ReadingPlan, contents: Contents | None) -> int:
    """Give the walk's files their digests, and save them in `contents` if given. Returns the bytes read.

    Git's own folders come first and large files last, so a limit costs only the largest.
    """
    snapshot, wanted = walked.snapshot, [Content.PUT_OFF, *([Content.UNSAVED] if plan.catches_up else [])]
    folders = {name for one in bytes(wanted) for name, row in snapshot.rows.items() if one in row.contents}
    reader, large = _Reader(root, plan, contents, snapshot), []
    for folder in sorted(folders | walked.to_read.keys(), key=lambda name: ("/.git/" not in f"/{name}/", name)):
        slots, changed = snapshot.rows[folder].slots(), set(walked.to_read.get(folder, ()))
        for name, slot in slots.items():
            if name in changed or slot.content in wanted:
                if slot.size > limits.PACKED_BYTES:
                    large.append((slot.size, folder, name))
                else:
                    slots[name] = reader.read(join(folder, name), slot)
        snapshot.rows[folder] = snapshot.rows[folder].with_slots(slots)
    read_large: dict[str, dict[str, Slot]] = {}
    for _, folder, name in sorted(large):
        slots = read_large[folder] = read_large.get(folder) or snapshot.rows[folder].slots()
        slots[name] = reader.read(join(folder, name), slots[name])
    snapshot.rows |= {folder: snapshot.rows[folder].with_slots(slots) for folder, slots in read_large.items()}
    return reader.bytes_read


class _Reader:
    def __init__(self, root: Path, plan: ReadingPlan, contents: Contents | None, snapshot: Snapshot) -> None:
        self.bytes_read = 0
        self._folder, self._plan, self._contents = Folder(root), plan, contents
        self._deadline = Deadline(plan.allowance.seconds)
        self._rows = list(snapshot.rows.values())
        self._room: float | None = None

    def read(self, path: str, slot: Slot) -> Slot:
        try:
            if self._plan.allowance is not limits.NOTHING and (linked := self._link(path, slot)):
                return linked
            if path in self._plan.always or self._fits(slot.size):
                return self._read(path, slot)
        except (OSError, Unmeasurable) as error:  # it is unreadable, it has just changed, or the disk is full
            is_needed = path in self._plan.always or self._plan.allowance is limits.EVERYTHING
            if is_needed and getattr(error, "errno", 0) in (errno.ENOSPC, errno.EDQUOT):
                raise
        if slot.content == Content.PUT_OFF and not self._plan.puts_off:
            return slot._replace(content=Content.UNSAVED)
        return slot

    def _fits(self, size: int) -> bool:
        if size > self._plan.allowance.file_bytes or not self._deadline.left() or self._plan.should_stop():
            return False
        if self.bytes_read + size <= min(_UNCOUNTED_BYTES, self._plan.allowance.total_bytes):
            return True  # without adding up all that is saved, which takes longer than most looks
        if self._room is None:
            self._room = self._plan.allowance.total_bytes - (_saved_bytes(self._rows) if self._plan.catches_up else 0)
            if self._contents and self._plan.allowance is not limits.EVERYTHING:
                self._room = min(self._room, shutil.disk_usage(self._contents.large.root.parent).free / 2)
        return self.bytes_read + size <= self._room

    def _link(self, path: str, slot: Slot) -> Slot | None:
        if not (self._contents and ".git/" in path and stat.S_ISREG(slot.mode) and (found := _OBJECT.search(path))):
            return None
        name = hashlib.sha1(f"{found[1]} {slot.size}".encode(), usedforsecurity=False)
        if not self._contents.large.link(name.hexdigest(), self._folder.at(path)):
            return None
        return slot_of(os.lstat(self._folder.at(path)), name.digest(), Content.LINKED)  # linking changed its stamp

    def _read(self, path: str, slot: Slot) -> Slot:
        store = self._contents.add if self._contents else blob_digest
        if stat.S_ISLNK(slot.mode):
            found, target = os.lstat(self._folder.at(path)), self._folder.link_target(path)
            digest = store(len(target), [target])
        else:
            with self._folder.opened(path) as (found, chunks):
                digest = store(found.st_size, chunks)
        self.bytes_read += found.st_size
        return slot_of(found, bytes.fromhex(digest), Content.SAVED if self._contents else Content.UNSAVED)


def _saved_bytes(rows: list[Row]) -> int:
    files = (zip(ENTRY.iter_unpack(row.entries), row.contents, strict=True) for row in rows)
    return sum(entry[1] for pairs in files for entry, content in pairs if content == Content.SAVED)
