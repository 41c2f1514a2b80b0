"""The lock that lets only one process at a time change a state directory, and the files that its holder writes."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator

from hermes_codex.base.errors import SetupError
from hermes_codex.base.files import Json, write_json
from hermes_codex.base.locks import FileLock, is_held
from hermes_codex.base.state_dir import StateDir
from hermes_codex.store.shelf import FORMAT, check_format, storing


@contextlib.contextmanager
def owning(state: StateDir) -> Iterator[None]:
    check_format(state)
    lock = FileLock(state.lock_file)
    with storing(state):
        state.create()
        if not is_held(state.lock_file):  # before we hold it, or a crashed bridge's address would pass for ours
            state.address_file.unlink(missing_ok=True)
        if not lock.acquire():
            where = (state.running_bridge() or {}).get("url", "")
            raise SetupError(
                f"A bridge is already using {state.root}{f', at {where}' if where else ''}. "
                "Stop it first (`hermes-codex-bridge stop`; its tasks go on), or choose another --state-dir."
            )
        state.address_file.unlink(missing_ok=True)
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            state.address_file.unlink(missing_ok=True)
        lock.release()


class Occupancy:
    """Keeps a running bridge findable, even if its state directory is removed under it."""

    def __init__(
        self, state: StateDir, address: Json, restore: Callable[[], None], give_up: Callable[[], None]
    ) -> None:
        self._state, self._address, self._restore, self._give_up = state, address, restore, give_up
        self._lock = FileLock(state.lock_file)
        self._needs_restoring = False

    def keep(self) -> None:
        """Take the directory again if it was removed. Call `give_up` if another bridge has taken it."""
        state = self._state
        with storing(state):
            if not is_held(state.lock_file):
                state.create()
                self._lock.release()
                self._needs_restoring = self._lock.acquire()
        if self._needs_restoring:
            mark_format(state)
            self._restore()
            self._needs_restoring = False
        if not state.address_file.exists():  # as after a start on a full disk
            with storing(state):
                write_json(state.address_file, self._address, durable=False)
        if (state.running_bridge() or self._address) != self._address:
            self._give_up()

    def close(self) -> None:
        self._lock.release()


def mark_format(state: StateDir) -> None:
    if not state.format_file.exists():
        with storing(state):
            write_json(state.format_file, {"v": FORMAT})
