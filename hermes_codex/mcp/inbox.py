"""The tasks whose answers one kind of client has yet to collect. Each is an empty file, named by the task's id."""

from __future__ import annotations

from pathlib import Path

from hermes_codex.files import TEMPORARY_SUFFIX, key_for, write_atomic
from hermes_codex.locks import FileLock
from hermes_codex.state_dir import StateDir


class Inbox:
    def __init__(self, state: StateDir, client: str) -> None:
        self._folder = state.root / "inbox" / key_for(client)

    def add(self, task_id: str) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        write_atomic(self._folder / task_id, b"")

    def task_ids(self) -> list[str]:
        """Oldest first."""
        paths = (path for path in self._folder.glob("[!.]*") if path.suffix != TEMPORARY_SUFFIX)
        return [path.name for path in sorted(paths, key=_added)]

    def take(self, task_id: str) -> bool:
        """False if it is not there, as when another call has just taken it."""
        lock = FileLock(self._folder / ".lock")  # on Windows, two removals at the same moment can both succeed
        try:
            lock.acquire()  # if its holder is stuck, go on without it
            (self._folder / task_id).unlink()
        except OSError as error:
            return not isinstance(error, FileNotFoundError)  # one that cannot be removed is better told twice
        finally:
            lock.release()
        return True


def _added(path: Path) -> int:
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return 0  # another server has just collected it
