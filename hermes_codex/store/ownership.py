"""The lock that lets only one process at a time change a state directory, and the files that its holder writes."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from hermes_codex.errors import SetupError
from hermes_codex.files import Json, write_json
from hermes_codex.locks import FileLock, is_held
from hermes_codex.state_dir import StateDir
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


def publish_address(state: StateDir, address: Json) -> None:
    """Write the bridge's address file if it is absent. Repeated, this makes up for a start on a full disk."""
    if not state.address_file.exists():
        with storing(state):
            write_json(state.address_file, address, durable=False)


def mark_format(state: StateDir) -> None:
    if not state.format_file.exists():
        with storing(state):
            write_json(state.format_file, {"v": FORMAT})
