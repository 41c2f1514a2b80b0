"""Keeps what is needed to put one folder back as it was: its last snapshot, and the contents of its files.

latest.snapshot      the last look, from which the next knows what it need not read
index, *.pack        the contents, and in large/ those with files of their own
pins/KEY             names a folder whose own snapshots need these contents: a run's, or a private copy's
"""

from __future__ import annotations

import contextlib
import os
import stat
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from hermes_codex.base.files import KEY_PATTERN, key_for, matching, write_atomic
from hermes_codex.base.locks import FileLock
from hermes_codex.base.state_dir import StateDir
from hermes_codex.base.system import host
from hermes_codex.changes.contents import Contents
from hermes_codex.changes.reading import ReadingPlan, read_files
from hermes_codex.changes.snapshot import ENTRY, SUFFIX, Content, Snapshot
from hermes_codex.changes.walking import Walked
from hermes_codex.worktree import limits
from hermes_codex.worktree.blobs import Source
from hermes_codex.worktree.disk import remove
from hermes_codex.worktree.limits import PROBLEMS, Unmeasurable

LATEST = "latest"
IN_PROGRESS = "sightings"  # a pinned folder with this file is a run's, and no content goes while that lasts
_PATIENCE = 600.0
_SWEPT_EVERY_BYTES = 4 * limits.MB


class Vault:
    """One folder's snapshots and saved contents. What its own contents lack is read from `fallbacks`."""

    def __init__(self, folder: Path, fallbacks: Sequence[Source] = ()) -> None:
        self.folder, self.contents = folder, Contents(folder, fallbacks)
        self._read, self._pinned = set[tuple[Path, int]](), set[bytes]()  # pinned snapshots, and their entries

    @classmethod
    def of(cls, state: StateDir, workspace: Path) -> Vault:
        """Return the vault of one of the person's folders, which all conversations share."""
        return cls(vaults_in(state) / key_for(os.fsencode(workspace).hex()))

    @contextlib.contextmanager
    def locked(self, patience: float = _PATIENCE) -> Iterator[None]:
        """Hold the right to write here, against other threads and processes."""
        self.folder.parent.mkdir(host.PRIVATE_MODE, parents=True, exist_ok=True)
        lock = FileLock(self.folder.with_name(f"{self.folder.name}.lock"))
        if not lock.acquire(patience):
            raise Unmeasurable("another look at the folder is taking too long")
        try:
            self.folder.mkdir(host.PRIVATE_MODE, exist_ok=True)
            yield
        finally:
            lock.release()

    def path_of(self, name: str = LATEST) -> Path:
        return self.folder / f"{name}{SUFFIX}"

    def last(self, name: str = LATEST) -> Snapshot:
        """Return the last snapshot of that name, or an empty one. It is only a shortcut, so its loss does no harm."""
        with contextlib.suppress(*PROBLEMS):
            return Snapshot.load(self.path_of(name))
        return Snapshot()

    def save_files(self, root: Path, walked: Walked, plan: ReadingPlan) -> int:
        """Read and save what a walk found, and return the bytes read. Hold the lock."""
        with self.contents.adding():
            return read_files(root, walked, plan, self.contents)

    def remember(self, snapshot: Snapshot, previous: Snapshot, name: str = LATEST) -> None:
        """Store a snapshot for the next look, unless that would learn nothing from it. Hold the lock."""
        is_same = (snapshot.rows, snapshot.gaps, snapshot.verdicts) == (previous.rows, previous.gaps, previous.verdicts)
        if is_same and self.path_of(name).exists():
            os.utime(self.path_of(name))
        else:
            self.path_of(name).unlink(missing_ok=True)  # ext4 would flush a file that replaces another
            snapshot.save(self.path_of(name))

    def pin(self, holder: Path) -> None:
        """Keep the contents that the snapshots in `holder` name, for as long as that folder exists. Hold the lock."""
        way = os.path.relpath(holder, self.folder)  # so that the state directory can be moved
        if not (pin := self.folder / "pins" / key_for(way)).exists():
            pin.parent.mkdir(host.PRIVATE_MODE, exist_ok=True)
            write_atomic(pin, os.fsencode(way), durable=not (holder / IN_PROGRESS).exists())

    def holders(self) -> dict[Path, Path]:
        """Return each pin, and the folder that it names."""
        pins = matching(self.folder, f"pins/{KEY_PATTERN}")
        return {pin: self.folder / os.fsdecode(pin.read_bytes()) for pin in pins}

    def read_pinned(self) -> None:
        """Read what the pinned folders need. Done first without the lock, it keeps `sweep` from holding up a task."""
        for holder in self.holders().values():
            for path in (*matching(holder, f"*{SUFFIX}"), *matching(holder, f"vault/*{SUFFIX}")):
                with contextlib.suppress(FileNotFoundError):
                    if (version := (path, path.stat().st_mtime_ns)) not in self._read:
                        self._pinned.update(row.entries for row in Snapshot.load(path).rows.values())
                        self._read.add(version)

    def is_pinned(self) -> bool:
        """Return True if some pinned folder still exists, and drop the pins of the others. Hold the lock."""
        for pin, holder in self.holders().items():
            if not holder.exists():
                pin.unlink()
        return bool(self.holders())

    def sweep(self, *, thorough: bool = False) -> None:
        """Remove the contents that no snapshot needs. Hold the lock."""
        if self.is_pinned() and any((holder / IN_PROGRESS).exists() for holder in self.holders().values()):
            return
        self.read_pinned()
        columns = set(self._pinned)
        for path in matching(self.folder, f"*{SUFFIX}"):
            if self._is_whole(snapshot := self.last(path.stem)):
                columns.update(row.entries for row in snapshot.rows.values())
            else:  # so that the next look saves everything again
                path.unlink()
        self.contents.sweep(
            {digest for column in columns for *_, digest in ENTRY.iter_unpack(column)}, thorough=thorough
        )
        write_atomic(self.folder / "swept", b"%d" % self.contents.bytes_used(), durable=False)

    def has_grown(self) -> bool:
        """Return True once enough has been added since the last sweep to be worth another."""
        swept = 0
        with contextlib.suppress(OSError, ValueError):
            swept = int((self.folder / "swept").read_bytes())
        return self.contents.bytes_used() > 1.25 * swept + _SWEPT_EVERY_BYTES

    def used_at(self) -> float:
        try:
            return max((path.stat().st_mtime for path in matching(self.folder, f"*{SUFFIX}")), default=0.0)
        except FileNotFoundError:  # a look is replacing it just now
            return time.time()

    def _is_whole(self, snapshot: Snapshot) -> bool:
        slots = (slot for row in snapshot.rows.values() for slot in row.slots().values())
        saved = (slot for slot in slots if slot.content in (Content.SAVED, Content.LINKED) and stat.S_ISREG(slot.mode))
        return all(self.contents.size_of(slot.digest.hex()) == slot.size for slot in saved)


def vaults_in(state: StateDir) -> Path:
    return state.copies / "vaults"


def put_back_in(state: StateDir) -> Path:
    """Return the folder that holds, by run, what runs planted for git, and the versions that undo may not return."""
    return state.copies / "put-back"


def tidy_vaults(state: StateDir, now: float) -> None:
    """Sweep each vault. One that is old, or the least used when all are too large, keeps only what is pinned."""
    room, folders = limits.VAULTS_BYTES, matching(vaults_in(state), KEY_PATTERN)
    for vault in map(Vault, sorted(folders, key=lambda folder: -Vault(folder).used_at())):
        with contextlib.suppress(*PROBLEMS):
            vault.read_pinned()
        with contextlib.suppress(*PROBLEMS), vault.locked(patience=0):
            size = vault.contents.bytes_used()
            is_expired = size > room or now - vault.used_at() > limits.VAULT_SECONDS
            room -= 0 if is_expired else size
            for path in matching(vault.folder, f"*{SUFFIX}") if is_expired else []:  # first: they vouch for the rest
                path.unlink()
            if is_expired and not vault.is_pinned():
                remove(vault.folder)
            else:
                vault.sweep(thorough=is_expired)
    for folder in matching(put_back_in(state), KEY_PATTERN):
        with contextlib.suppress(OSError):
            if now - folder.stat().st_mtime > limits.VAULT_SECONDS:
                remove(folder)
