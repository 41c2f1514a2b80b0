"""Folders of JSON records, one file each, so that damage to one costs no other."""

from __future__ import annotations

import contextlib
import errno
import logging
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Generic, TypeVar

from hermes_codex.base.errors import SetupError, StorageError
from hermes_codex.base.files import KEY_PATTERN, matching, read_json, write_json
from hermes_codex.base.state_dir import StateDir
from hermes_codex.base.system import host
from hermes_codex.core import records
from hermes_codex.core.sentences import say

FORMAT = 1
T = TypeVar("T")
log = logging.getLogger(__name__)


@contextlib.contextmanager
def storing(state: StateDir) -> Iterator[None]:
    """Turn a failure of the disk into an error that says what to do."""
    try:
        yield
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        problem = say("free_space") if full else say("check_disk", error=error)
        raise StorageError(say("state_unusable", folder=state.root, problem=problem)) from error


def check_format(state: StateDir) -> None:
    """Refuse a directory that a newer release wrote. This changes nothing in it."""
    try:
        version = read_json(state.format_file).get("v")
    except (FileNotFoundError, ValueError):
        return  # new, or damaged; each record carries its own version too
    _refuse_newer(version, state.root)


def damaged_files(state: StateDir) -> list[Path]:
    return sorted(state.damaged.glob("*.bad"))


class Damaged(Exception):
    """Raised for a record that was unreadable, and has been set aside."""


class Shelf(Generic[T]):
    """A folder of records of one dataclass, each in a JSON file named by its key."""

    def __init__(self, state: StateDir, name: str, kind: type[T], *, fan_out: bool = True) -> None:
        self._state, self._kind, self._fan_out = state, kind, fan_out
        self.folder = state.root / name
        self.folder.mkdir(exist_ok=True)

    def path(self, key: str) -> Path:
        return (self.folder / key[:2] if self._fan_out else self.folder) / f"{key}.json"

    def keys(self) -> Iterator[str]:
        return (path.stem for path in self.folder.glob(f"{'*/' if self._fan_out else ''}{KEY_PATTERN}.json"))

    def read(self, key: str) -> T | None:
        path = self.path(key)
        with storing(self._state):
            try:
                content = read_json(path)
                _refuse_newer(content.get("v"), path)
                return records.load(self._kind, content["record"])
            except FileNotFoundError:
                # Until its owner has replaced it, a record that was set aside must not pass for one that never was.
                if any(matching(self._state.damaged, f"{key}.*")):
                    raise Damaged(key) from None
                return None
            except (ValueError, KeyError, RecursionError) as error:
                self._set_aside(path, error)
                raise Damaged(key) from None

    def get(self, key: str) -> T | None:
        """Return the record, or None if it is absent or damaged. `read` raises Damaged instead."""
        try:
            return self.read(key)
        except Damaged:
            return None

    def put(self, key: str, record: T, *, durable: bool = True) -> None:
        with storing(self._state):
            write_json(self._place(key), {"v": FORMAT, "record": records.dump(record)}, durable=durable)

    def take_from(self, other: Shelf[T], key: str) -> None:
        with storing(self._state):
            host.replace(other.path(key), self._place(key))

    def remove(self, key: str) -> None:
        with storing(self._state):
            self.path(key).unlink(missing_ok=True)

    def _place(self, key: str) -> Path:
        path = self.path(key)
        if not path.parent.is_dir():
            path.parent.mkdir(parents=True, exist_ok=True)
            host.sync_directory(self.folder)
        return path

    def _set_aside(self, path: Path, error: Exception) -> None:
        self._state.damaged.mkdir(exist_ok=True)
        target = self._state.damaged / f"{path.stem}.{self.folder.name}.{os.urandom(2).hex()}.bad"
        with contextlib.suppress(FileNotFoundError):  # another reader was first
            shutil.move(path, target)
            log.warning("%s is damaged (%s). It was moved to %s; no other record is affected.", path, error, target)


def _refuse_newer(version: object, place: Path) -> None:
    if isinstance(version, int) and version > FORMAT:
        raise SetupError(
            f"{place} has storage format {version}, and this release reads up to {FORMAT}. It was left as it is. "
            "Upgrade hermes-codex-bridge, or choose another --state-dir."
        )
