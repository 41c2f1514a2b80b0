"""The folder in which a change's files are prepared, and the renames that put them in place or take them back.

    new-N    the new version of file N, until it is in place
    old-N    the version that it replaced
    back-N   the new version, once it has been taken back

A person may save a file at any moment. So each file is read again once it has left its place, where no save reaches it.
"""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from hermes_codex.base.system import host
from hermes_codex.copies import exchanging
from hermes_codex.worktree.blobs import Source, read
from hermes_codex.worktree.disk import Folder, is_folder, remove
from hermes_codex.worktree.edits import EXECUTABLE, LINK, PLAIN, Clash, Delta, Version
from hermes_codex.worktree.limits import Unmeasurable
from hermes_codex.worktree.paths import folder_of, join, parents


@dataclass(frozen=True)
class Move:
    """One file of a change. A journal of release 1.1 has only the first three fields."""

    path: str
    replaces: bool  # a file is there now
    digest: str  # of the new content; empty for a deletion
    old: Version | None = None
    mode: int = 0

    def is_new(self, entry: Version | None) -> bool:
        """Return True if `entry` is what the move puts there."""
        if not (entry and self.digest):
            return not (entry or self.digest)
        is_only_a_mode = bool(self.old and self.old.digest == self.digest)
        return entry.digest == self.digest and not (is_only_a_mode and entry.mode != self.mode)


class Staging:
    """One change's staging folder, whose `name` is relative to `root`."""

    def __init__(self, root: Path, name: str, moves: Sequence[Move]) -> None:
        self._folder, self._name, self._moves = Folder(root), name, moves
        self._mark = f"{name}/.gitignore"

    def fill(self, delta: Delta, source: Source) -> None:
        self._folder.make(self._name)
        self._folder.create(self._mark, [b"*\n"])
        for move, new, _ in self._each():
            if entry := delta[move.path].new:
                self._write(new, entry, move.old, source)

    def place(self) -> None:
        """Make each move that is not made yet. Raises Clash if a file is not what it was."""
        self._folder = folder = Folder(self._folder.root)
        for move, new, old in self._each():
            if move.replaces and not folder.status(old):
                if not folder.file_status(move.path):
                    raise Clash([move.path])
                if move.digest:
                    exchanging.replace_keeping(folder.at(move.path), folder.at(new), folder.at(old))
                else:
                    host.replace(folder.at(move.path), folder.at(old))
            elif folder.status(new):
                self._add(move, new)
        self._folder = folder = Folder(folder.root)
        present = folder.entries([move.path for move in self._moves])
        for move, _, old in self._each():
            is_taken_back = is_alike(present.get(move.path), move.old) and not move.is_new(present.get(move.path))
            if is_taken_back or (move.replaces and not is_alike(folder.entry(old), move.old)):  # as by `git stash`
                raise Clash([move.path])

    def recover_names(self, source: Source) -> None:
        """Give each file the name that says what it is, after `place` was interrupted or the folder was removed."""
        folder = self._folder
        if not folder.status(self._mark):
            self._refill(source)
        for move, new, old in self._each():
            if not folder.status(new):
                continue
            if self._is_same_file(move.path, old if move.replaces else new):
                os.unlink(folder.at(old if move.replaces else new))
            elif move.replaces and not folder.status(old) and not move.is_new(folder.entry(new)):
                host.replace(folder.at(new), folder.at(old))

    def has_been_edited(self) -> bool:
        """Return True if a file that is in place is now neither its new version nor its old one."""
        placed = [move for move, new, old in self._each() if self._is_placed(move, new, old)]
        present = self._folder.entries([move.path for move in placed])
        return any(
            not (one.is_new(present.get(one.path)) or is_alike(present.get(one.path), one.old)) for one in placed
        )

    def reverse(self, new_folders: Sequence[str], token: str) -> dict[str, tuple[Version | None, str]]:
        """Put everything back. A file that has been edited meanwhile stays, and gets its old version beside it."""
        self._folder = folder = Folder(self._folder.root)
        if not folder.root.is_dir():
            raise FileNotFoundError("the folder is gone")
        if not folder.is_real(self._name):
            return {}
        entangled = self._take_back_new_versions()
        for path in filter(folder.is_real, reversed(new_folders)):
            with contextlib.suppress(OSError):
                os.rmdir(folder.at(path))
        self._folder = folder = Folder(folder.root)
        for kind in ("folder", "old"):
            for number, move in enumerate(self._moves):
                aside = f"{self._name}/{kind}-{number}"
                if folder.status(aside) and (beside := self._bring_back(move, aside, token)):
                    entangled[move.path] = Version(move.mode or PLAIN, move.digest) if move.digest else None, beside
        return entangled

    def _each(self) -> Iterator[tuple[Move, str, str]]:
        return ((move, f"{self._name}/new-{n}", f"{self._name}/old-{n}") for n, move in enumerate(self._moves))

    def _is_placed(self, move: Move, new: str, old: str) -> bool:
        return not self._folder.status(new) and bool(not move.replaces or self._folder.status(old))

    def _is_same_file(self, one: str, other: str) -> bool:
        first, second = self._folder.status(one), self._folder.status(other)
        return bool(first and second and first.st_ino and os.path.samestat(first, second))

    def _add(self, move: Move, new: str) -> None:
        folder = self._folder
        try:
            folder.make(folder_of(move.path))
            if (found := folder.status(move.path)) and is_folder(found) and not any(folder.walk(move.path)):
                host.replace(folder.at(move.path), folder.at(_as(new, "folder")))
            exchanging.add(folder.at(move.path), folder.at(new))
        except FileExistsError:
            raise Clash([move.path]) from None

    def _take_back_new_versions(self) -> dict[str, tuple[Version | None, str]]:
        folder, entangled = self._folder, dict[str, tuple[Version | None, str]]()
        present = folder.entries([move.path for move in self._moves])
        for move, new, old in self._each():
            back = _as(new, "back")
            if not (move.digest and move.path in present and self._is_placed(move, new, old)):
                continue
            if not move.is_new(present[move.path]):
                entangled |= {} if move.replaces or folder.status(back) else {move.path: (None, "")}
            elif move.replaces:
                remove(folder.at(back))
                exchanging.replace_keeping(folder.at(move.path), folder.at(old), folder.at(back))
            else:
                host.replace(folder.at(move.path), folder.at(back))
            if folder.status(back) and not move.is_new(folder.entry(back)) and not folder.status(old):
                host.replace(folder.at(back), folder.at(old))  # it was saved just now, so it must come back too
        return entangled

    def _bring_back(self, move: Move, aside: str, token: str) -> str:
        """Move an old version back, and return the name that it got if its own was taken."""
        folder, found = self._folder, self._folder.entry(aside)
        if not (folder.is_blocked(move.path) or folder.status(move.path)):
            folder.make(folder_of(move.path))
            with contextlib.suppress(FileExistsError):
                if found:
                    exchanging.add(folder.at(move.path), folder.at(aside))
                else:  # it is a folder
                    os.rename(folder.at(aside), folder.at(move.path))
                return ""
        if not found or move.is_new(found) or is_alike(found, folder.entry(move.path)):
            return ""
        nearest = max(filter(folder.is_real, parents(move.path)), key=len)
        beside = join(nearest, f"{move.path.removeprefix(nearest).lstrip('/').replace('/', '~')}.before-{token[:6]}")
        host.replace(folder.at(aside), folder.at(beside))
        return beside

    def _refill(self, source: Source) -> None:
        """Write the old versions again, which a `git clean -x` has removed with the folder."""
        folder = self._folder
        folder.make(self._name)
        present = folder.entries([move.path for move in self._moves])
        for move, new, old in self._each():
            if move.old and move.is_new(present.get(move.path)) and not folder.status(old):
                with contextlib.suppress(Unmeasurable):
                    remove(folder.at(spare := _as(new, "spare")))
                    self._write(spare, move.old, move.old, source)
                    host.replace(folder.at(spare), folder.at(old))
        folder.create(self._mark, [b"*\n"])

    def _write(self, name: str, new: Version, old: Version | None, source: Source) -> None:
        folder = self._folder
        if new.mode == LINK:
            os.symlink(os.fsdecode(read(source, new.digest)).replace("/", os.sep), folder.at(name))
            return
        inherits = bool(old and old.mode != LINK)
        first = 0o600 if inherits else _first_permissions(new) | 0o200
        made = stat.S_IMODE(folder.create(name, source.chunks(new.digest), first, durable=True).st_mode)
        wanted = _later_permissions(old, new) if old and inherits else made & _first_permissions(new)
        if wanted != made:
            os.chmod(folder.at(name), wanted)


def is_alike(one: Version | None, other: Version | None) -> bool:
    """Compare content and kind. Some file systems make the executable bit up, so it does not count."""
    return (one and (one.digest, one.mode == LINK)) == (other and (other.digest, other.mode == LINK))


def _as(new: str, kind: str) -> str:
    """Return another of a move's names in the staging folder."""
    folder, _, number = new.rpartition("/new-")
    return f"{folder}/{kind}-{number}"


def _first_permissions(new: Version) -> int:
    """Return the permissions for a file that is not there yet. The umask narrows them."""
    usual = 0o777 if new.mode == EXECUTABLE else 0o666
    return usual & (new.permissions or usual)


def _later_permissions(old: Version, new: Version) -> int:
    """Return the permissions for a file that is replaced: its own, apart from a change of the executable bit."""
    if old.mode == new.mode:
        return old.permissions
    return old.permissions | (old.permissions & 0o444) >> 2 if new.mode == EXECUTABLE else old.permissions & 0o666
