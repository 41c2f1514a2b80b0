"""Changes a folder and the conversation's record together, or neither, across a crash and a full disk.

New contents are first written to a staging folder beside their places. From then on there are only renames, which need
no space and can be reversed. Saving the record is the moment at which the change takes effect.
"""

from __future__ import annotations

import contextlib
import os
import stat
from dataclasses import dataclass, replace
from pathlib import Path

from hermes_codex.changes.disk import EXECUTABLE, LINK, is_folder, parents
from hermes_codex.copies import _record
from hermes_codex.copies._blobs import Blobs
from hermes_codex.copies._edits import Clash, Delta, Entry, olds
from hermes_codex.copies._folder import Folder, remove
from hermes_codex.copies._record import Record
from hermes_codex.copies._results import naming
from hermes_codex.core import records
from hermes_codex.errors import StorageError
from hermes_codex.files import read_json, write_json
from hermes_codex.system import host

JOURNAL = "journal.json"


@dataclass(frozen=True)
class _Move:
    path: str
    replaces: bool  # a file is there now
    digest: str  # of the new content; empty for a deletion


@dataclass(frozen=True)
class _Journal:
    token: str
    root: str
    staging: str  # relative to the root, as are the rest
    spared: str  # the workspace, which stays even if it is left empty
    moves: list[_Move]
    new_folders: list[str]


def checked(root: Path, delta: Delta) -> Delta:
    """`delta` with the permissions that are on the disk. Raises Clash if anything else is where it would write."""
    if root.resolve() != root or not root.is_dir():
        raise StorageError(f"{root} is gone, or has become a link. Nothing was changed. Put it back, and ask again.")
    folder, going = Folder(root), olds(delta).keys()
    found = folder.entries(delta)
    blocked = {path for path, edit in delta.items() if not _is_alike(found.get(path), edit.old)}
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
        path: edit._replace(old=edit.old and replace(edit.old, permissions=found[path].permissions))
        for path, edit in delta.items()
    }


def apply(home: Path, record: Record, root: Path, workspace: Path, delta: Delta, blobs: Blobs) -> None:
    """Make a `checked` delta in `root`, and save `record`. If it raises, neither was done."""
    if not delta:
        _record.save(home, record)
        return
    journal = _plan(root, workspace, delta)
    record.transaction = journal.token
    try:
        write_json(home / JOURNAL, records.dump(journal))
        _stage(journal, delta, blobs)
        _set_aside(journal, delta)
        _put_in_place(journal)
        _record.save(home, record)
    except (OSError, Clash):
        if not _took_effect(home, journal):  # flushing the record can fail after it has replaced the last
            raise
    finally:
        recover(home)


def recover(home: Path) -> str:
    """Finish or reverse the change that was under way, if there was one. Returns a sentence on what was done."""
    try:
        journal = records.load(_Journal, read_json(home / JOURNAL))
    except FileNotFoundError:
        return ""
    is_done = _took_effect(home, journal)
    try:
        set_beside = [] if is_done else _reverse(journal)
    except OSError as error:
        raise StorageError(
            f"A change to {journal.root} is half made, and could not be reversed: {error}. The files that it replaced "
            f"are safe in {journal.staging} there. Remove the cause and ask again, which first reverses it."
        ) from error
    folder = Folder(Path(journal.root))
    if folder.is_real(journal.staging):
        remove(folder.at(journal.staging))
    deleted = (move.path for move in journal.moves if not move.digest)
    emptied = {above for path in deleted for above in parents(path)} - set(parents(f"{journal.spared}/"))
    for path in sorted(emptied if is_done else journal.new_folders, reverse=True):
        with contextlib.suppress(OSError):  # it holds something
            if folder.is_real(path):
                os.rmdir(folder.at(path))
    (home / JOURNAL).unlink()
    edited = f" These were edited since, so their earlier versions are beside them: {naming(set_beside)}."
    return f"An interrupted change to {journal.root} was {'finished' if is_done else 'reversed'}." + (
        edited if set_beside else ""
    )


def _took_effect(home: Path, journal: _Journal) -> bool:
    return _record.load(home).transaction == journal.token


def _is_alike(one: Entry | None, other: Entry | None) -> bool:
    """Whether both have the same content and kind. Some file systems make the executable bit up, so it is ignored."""
    return (one and (one.digest, one.mode == LINK)) == (other and (other.digest, other.mode == LINK))


def _plan(root: Path, workspace: Path, delta: Delta) -> _Journal:
    folder, token = Folder(root), os.urandom(8).hex()
    shared = set.intersection(*(set(parents(path)) for path in delta))
    nearest = max(filter(folder.is_real, shared), key=len)  # the likeliest to be on the same file system
    moves = [_Move(path, bool(old), new.digest if new else "") for path, (old, new) in sorted(delta.items())]
    needed = {above for move in moves if move.digest for above in parents(move.path)}
    staging = f"{nearest}/.hermes-codex-{token}".lstrip("/")
    spared = workspace.relative_to(root).as_posix()
    return _Journal(token, str(root), staging, spared, moves, sorted(one for one in needed if not folder.is_real(one)))


def _stage(journal: _Journal, delta: Delta, blobs: Blobs) -> None:
    folder = Folder(Path(journal.root))
    folder.make(journal.staging)
    folder.create(f"{journal.staging}/.gitignore", [b"*\n"])
    for number, move in enumerate(journal.moves):
        old, new = delta[move.path]
        name = f"{journal.staging}/new-{number}"
        if new and new.mode == LINK:
            os.symlink(os.fsdecode(b"".join(blobs.chunks(new.digest))).replace("/", os.sep), folder.at(name))
        elif new:
            inherits = old and old.mode != LINK
            folder.create(name, blobs.chunks(new.digest), 0o600 if inherits else _first_permissions(new) | 0o200)
            with open(folder.at(name), "ab") as file:
                host.sync_file(file.fileno())
            made = stat.S_IMODE(os.lstat(folder.at(name)).st_mode)
            wanted = _later_permissions(old, new) if old and inherits else made & _first_permissions(new)
            if wanted != made:
                os.chmod(folder.at(name), wanted)


def _first_permissions(new: Entry) -> int:
    """The permissions for a file that is not there yet. The umask narrows them."""
    usual = 0o777 if new.mode == EXECUTABLE else 0o666
    return usual & (new.permissions or usual)


def _later_permissions(old: Entry, new: Entry) -> int:
    """The permissions for a file that is replaced: its own, apart from a change of the executable bit."""
    if old.mode == new.mode:
        return old.permissions
    return old.permissions | (old.permissions & 0o444) >> 2 if new.mode == EXECUTABLE else old.permissions & 0o666


def _set_aside(journal: _Journal, delta: Delta) -> None:
    """Move the old files into the staging folder, and read each again there so as not to lose a last-moment edit."""
    folder = Folder(Path(journal.root))
    for number, move in enumerate(journal.moves):
        if move.replaces:
            aside = f"{journal.staging}/old-{number}"
            if not folder.file_status(move.path):
                raise Clash([move.path])
            host.replace(folder.at(move.path), folder.at(aside))
            if not _is_alike(folder.entry(aside), delta[move.path].old):
                raise Clash([move.path])


def _put_in_place(journal: _Journal) -> None:
    folder = Folder(Path(journal.root))
    for number, move in enumerate(journal.moves):
        if not move.digest:
            continue
        folder.make(move.path.rpartition("/")[0])
        if found := folder.status(move.path):
            if not is_folder(found) or any(folder.walk(move.path)):
                raise Clash([move.path])
            host.replace(folder.at(move.path), folder.at(f"{journal.staging}/folder-{number}"))
        host.replace(folder.at(f"{journal.staging}/new-{number}"), folder.at(move.path))


def _reverse(journal: _Journal) -> list[str]:
    """Put everything back. Returns the files that someone has edited meanwhile, which stay as they are."""
    folder, set_beside = Folder(Path(journal.root)), []
    if not folder.root.is_dir():
        raise FileNotFoundError("the folder is gone")
    present = folder.entries([move.path for move in journal.moves])
    for number, move in enumerate(journal.moves):
        is_placed = folder.is_real(journal.staging) and not folder.status(f"{journal.staging}/new-{number}")
        is_free = not move.replaces or folder.status(f"{journal.staging}/old-{number}")
        if is_placed and is_free and move.path in present and present[move.path].digest == move.digest:
            host.replace(folder.at(move.path), folder.at(f"{journal.staging}/new-{number}"))
    for path in filter(folder.is_real, reversed(journal.new_folders)):
        with contextlib.suppress(OSError):
            os.rmdir(folder.at(path))
    folder = Folder(folder.root)
    for kind in ("folder", "old"):
        for number, move in enumerate(journal.moves):
            if folder.status(aside := f"{journal.staging}/{kind}-{number}"):
                name = move.path
                if _is_taken(folder, name):
                    name = _beside(folder, name, journal.token)
                    set_beside.append(move.path)
                folder.make(name.rpartition("/")[0])
                host.replace(folder.at(aside), folder.at(name))
    return set_beside


def _is_taken(folder: Folder, path: str) -> bool:
    return bool(folder.status(path)) or any(folder.status(one) and not folder.is_real(one) for one in parents(path))


def _beside(folder: Folder, path: str, token: str) -> str:
    """A free name in the nearest folder above `path` that is still one."""
    nearest = max(filter(folder.is_real, parents(path)), key=len)
    name = path.removeprefix(nearest).lstrip("/").replace("/", "~")
    return f"{nearest}/{name}.before-{token[:6]}".lstrip("/")
