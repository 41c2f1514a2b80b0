"""Changes a folder and the conversation's record together, or neither, across a crash and a full disk.

New contents and the next record are written first. From then on there are only renames, which need no space and can be
reversed. The rename of the record is the moment at which the change takes effect.
"""

from __future__ import annotations

import contextlib
import os
from dataclasses import dataclass, replace
from pathlib import Path

from hermes_codex.base.errors import StorageError
from hermes_codex.base.files import read_json, write_json
from hermes_codex.base.system import host
from hermes_codex.changes.putting_back import settle_git_dir
from hermes_codex.copies.git_at_work import refuse_during_operation
from hermes_codex.copies.record import RECORD, Record, load_record, save_record
from hermes_codex.copies.staging import Move, Staging, is_alike
from hermes_codex.core import records
from hermes_codex.core.sentences import say
from hermes_codex.worktree.blobs import Source
from hermes_codex.worktree.disk import STAGING_PREFIX, Folder, is_folder, remove
from hermes_codex.worktree.edits import Clash, Delta, Edit, Version, olds
from hermes_codex.worktree.paths import dot_git_of, join, parents

JOURNAL, _NEXT_RECORD = "journal.json", "record.next"


@dataclass(frozen=True)
class _Journal:
    token: str
    root: str
    staging: str  # relative to the root, as are the rest
    spared: str  # the workspace, which stays even if it is left empty
    moves: list[Move]
    new_folders: list[str]

    def opened(self) -> Staging:
        return Staging(Path(self.root), self.staging, self.moves)


@dataclass(frozen=True)
class Settled:
    """How a change ended."""

    root: Path
    is_done: bool
    # Files that somebody edited after they were changed and before that was reversed, with what the change had made
    # of each. The version from before the change is beside it, under the name that is given.
    entangled: dict[str, tuple[Version | None, str]]


def checked(root: Path, delta: Delta) -> Delta:
    """Return `delta` with the permissions on the disk. Raises Clash if anything else is where it would write."""
    if root.resolve() != root or not root.is_dir():
        raise StorageError(say("root_gone", root=root))
    folder, going = Folder(root), olds(delta).keys()
    found = folder.entries(delta)
    blocked = {path for path, edit in delta.items() if not is_alike(found.get(path), edit.old)}
    for path in delta.keys() - going:
        for place in filter(None, (*parents(path), path)):
            status = folder.status(place)
            if status and is_folder(status):
                blocked |= {inner for inner, _ in folder.walk(path)} - going if place == path else set()
            elif status and place not in going and not (place == path and folder.file_status(path)):
                blocked.add(place)
    if blocked:
        raise Clash(blocked)
    return {
        path: Edit(old and replace(old, permissions=found[path].permissions), new) for path, (old, new) in delta.items()
    }


def apply(home: Path, record: Record, root: Path, workspace: Path, delta: Delta, source: Source, is_copy: bool) -> None:
    """Make a `checked` delta in `root`, and save `record`. Call `settle` afterwards, whether or not it raises."""
    journal = _plan(root, workspace, delta)
    write_json(home / JOURNAL, records.dump(journal))
    journal.opened().fill(delta, source)
    save_record(home / _NEXT_RECORD, replace(record, transaction=journal.token))
    if not is_copy:
        refuse_during_operation(root, delta)
    _carry_out(home, journal)


def settle(home: Path, source: Source, *, after_crash: bool) -> Settled | None:
    """Finish or reverse the change that was under way, if there was one."""
    try:
        journal = records.load(_Journal, read_json(home / JOURNAL))
    except FileNotFoundError:
        return None
    staging, is_staged, entangled = journal.opened(), (home / _NEXT_RECORD).exists(), {}
    try:
        if is_staged:
            staging.recover_names(source)
        # A person who has edited a changed file has seen the change, and it is easier to finish than to disentangle.
        if after_crash and is_staged and staging.has_been_edited():
            with contextlib.suppress(Clash, OSError):
                _carry_out(home, journal)
        if not (is_done := load_record(home).transaction == journal.token):
            entangled = staging.reverse(journal.new_folders, journal.token)
    except OSError as error:
        raise StorageError(say("half_made", root=journal.root, why=error, folder=journal.staging)) from error
    remove(home / _NEXT_RECORD)
    _clear_up(journal, is_done=is_done)
    (home / JOURNAL).unlink()
    return Settled(Path(journal.root), is_done, entangled)


def _plan(root: Path, workspace: Path, delta: Delta) -> _Journal:
    folder, token = Folder(root), os.urandom(8).hex()
    shared = set.intersection(*(set(parents(path)) for path in delta))
    nearest = max((one for one in shared if folder.is_real(one) and not dot_git_of(one)), key=len)  # on the same disk
    ordered = sorted(delta.items(), key=lambda item: (bool(item[1].new), item[0]))  # deletions make room first
    moves = [
        Move(path, bool(old), new.digest if new else "", old, new.mode if new else 0) for path, (old, new) in ordered
    ]
    needed = {above for move in moves if move.digest for above in parents(move.path)}
    new_folders = sorted(one for one in needed if not folder.is_real(one))
    spared = workspace.relative_to(root).as_posix()
    return _Journal(token, str(root), join(nearest, STAGING_PREFIX + token), spared, moves, new_folders)


def _carry_out(home: Path, journal: _Journal) -> None:
    journal.opened().place()
    host.replace(home / _NEXT_RECORD, home / RECORD)
    with contextlib.suppress(OSError):  # it has taken effect all the same
        host.sync_directory(home)


def _clear_up(journal: _Journal, *, is_done: bool) -> None:
    """Remove the staging folder, and the folders that are left empty."""
    folder = Folder(Path(journal.root))
    if folder.is_real(journal.staging):
        remove(folder.at(journal.staging))
    for dot_git in {dot_git_of(move.path) for move in journal.moves} - {""}:
        with contextlib.suppress(OSError):
            settle_git_dir(Folder(folder.root), dot_git)
    deleted = (move.path for move in journal.moves if not move.digest)
    emptied = {above for path in deleted for above in parents(path)} - set(parents(f"{journal.spared}/"))
    for path in sorted(emptied if is_done else journal.new_folders, reverse=True):
        with contextlib.suppress(OSError):  # it holds something
            if folder.is_real(path) and not dot_git_of(path):
                os.rmdir(folder.at(path))
