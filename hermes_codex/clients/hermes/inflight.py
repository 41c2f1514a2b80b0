"""Lists the calls in flight in HERMES_STATE_FILE, so that a later server can cancel those of one that was killed.

Every server shares the file, and a fault in it never fails a call.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import time
from collections.abc import Callable, Iterable
from pathlib import Path

from hermes_codex.base.errors import BridgeError
from hermes_codex.base.files import Json, read_json
from hermes_codex.base.locks import FileLock
from hermes_codex.base.system.host import PRIVATE_MODE
from hermes_codex.base.system.pids import is_running
from hermes_codex.clients.hermes.a2a import TASK_NOT_FOUND, A2aClient, GatewayRefused
from hermes_codex.clients.hermes.in_place import overwrite

_UNNAMED = "pending-"  # starts the key of a blocking send, whose task id is not known yet


def context_hash(context: str) -> str:
    return hashlib.sha256(context.encode(errors="replace")).hexdigest()[:16]


class InFlight:
    def __init__(self, path: str, warn: Callable[[str], None]) -> None:
        self._path = Path(path).absolute()
        self._warn = warn

    def record(self, profile: str, context: str) -> InFlightEntry:
        owner = {"owner_pid": os.getpid(), "started_at": time.time()}
        return InFlightEntry(self, {"profile": profile, "context_id_hash": context_hash(context), **owner})

    def settle(self, gateway_of: Callable[[str], A2aClient | None], in_use: Callable[[], set[object]]) -> None:
        """Tidy up dead servers' tasks: cancel the working, drop the finished, and keep those that are out of reach."""
        for key, entry in self._read().items():
            if not isinstance(entry, dict):
                self.change([key], {})
            elif not is_running(entry.get("owner_pid")):
                with contextlib.suppress(BridgeError):
                    if gateway := gateway_of(str(entry.get("profile"))):
                        _cancel_if_working(gateway, key, entry, in_use)
                        self.change([key], {})

    def change(self, remove: Iterable[str], add: Json) -> None:
        lock = FileLock(f"{self._path}.lock")
        try:
            self._path.parent.mkdir(PRIVATE_MODE, parents=True, exist_ok=True)
            if not lock.acquire():
                raise TimeoutError("another server holds its lock")
            kept = {key: entry for key, entry in self._read().items() if key not in remove}
            overwrite(self._path, kept | add)
        except OSError as error:
            self._warn(f"Cannot update {self._path} ({error}). Calls go on; set HERMES_STATE_FILE to a writable file.")
        finally:
            lock.release()

    def _read(self) -> Json:
        try:
            return read_json(self._path)
        except (OSError, ValueError):
            return {}


class InFlightEntry:
    def __init__(self, file: InFlight, fields: Json) -> None:
        self._file = file
        self._fields = fields
        self._key = _UNNAMED + os.urandom(8).hex()

    def note(self, task_id: str, state: str) -> None:
        old, self._key = self._key, task_id or self._key
        self._file.change([old], {self._key: self._fields | {"state": state}})

    def drop(self) -> None:
        self._file.change([self._key], {})


def _cancel_if_working(gateway: A2aClient, key: str, entry: Json, in_use: Callable[[], set[object]]) -> None:
    if key.startswith(_UNNAMED):
        listed = gateway.working_tasks(gateway.timeout)
        # An entry can outlive a call that ended cleanly, and then another call may have its context.
        taken = in_use()
        tasks = [task for task in listed if context_hash(task.context) == entry.get("context_id_hash")]
        tasks = [task for task in tasks if task.context not in taken]
    else:
        try:
            tasks = [gateway.get(key, gateway.timeout)]
        except GatewayRefused as refusal:
            if refusal.code != TASK_NOT_FOUND:
                raise
            tasks = []
    for task in tasks:
        if task.working:
            gateway.cancel(task.id, gateway.timeout)
