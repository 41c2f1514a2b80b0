"""Starts and stops a bridge that belongs to no terminal."""

from __future__ import annotations

import contextlib
import os
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from hermes_codex.access import permits
from hermes_codex.base.code_root import CODE_ROOT
from hermes_codex.base.errors import SetupError, Unavailable
from hermes_codex.base.files import Json, read_json, write_json
from hermes_codex.base.locks import FileLock, is_held
from hermes_codex.base.state_dir import START_FAILED, StateDir
from hermes_codex.base.system import processes
from hermes_codex.clients.bridge.client import BridgeClient
from hermes_codex.core import records

START_PATIENCE = 60.0
STOP_PATIENCE = 15.0
STARTING_LOCK = "starting.lock"
_WAYS_TO_SET_THE_TOKEN = ("--token", "--token-file", "--no-auth")


@dataclass(frozen=True)
class Launch:
    """How the background bridge is started. It is remembered, so that the next start has the same limits."""

    arguments: tuple[str, ...]  # the bridge's flags, without --state-dir
    cwd: str
    python: str = ""  # blank is the one that is running now
    environ: dict[str, str] = field(default_factory=dict)  # laid over the starter's own

    def command(self, state: StateDir) -> list[str]:
        script = str(CODE_ROOT / "codex_a2a_bridge.py")
        return [self.python or sys.executable, script, *self.arguments, "--state-dir", str(state.root)]

    def with_flags(self, arguments: Sequence[str]) -> Launch:
        """Return this launch with new flags. Each replaces what was saved for its own setting, and all else stays."""
        merged = _by_setting(self.arguments) | _by_setting(arguments)
        return replace(self, arguments=tuple(word for words in merged.values() for word in words))

    def folder(self) -> str:
        return self.cwd if os.path.isdir(self.cwd) else os.path.expanduser("~")


def _by_setting(arguments: Sequence[str]) -> dict[str, list[str]]:
    grouped: dict[str, list[str]] = {}
    flag = ""
    for word in arguments:
        flag = word.partition("=")[0] if word.startswith("--") else flag
        grouped.setdefault("--token" if flag in _WAYS_TO_SET_THE_TOKEN else flag, []).append(word)
    return grouped


def saved_launch(state: StateDir) -> Launch | None:
    try:
        return records.load(Launch, read_json(state.launch_file))
    except FileNotFoundError:
        return None
    except ValueError as error:
        raise SetupError(f"{state.launch_file} is damaged ({error}). Delete it, and give `start` its flags.") from None


def save_launch(state: StateDir, launch: Launch) -> None:
    state.create()
    write_json(state.launch_file, records.dump(launch))


def start_bridge(state: StateDir, launch: Launch, environ: Mapping[str, str]) -> None:
    """Start the bridge unless one is running, and wait until it answers."""
    with _turn_to_start(state) as running:
        if not running:
            _spawn(state, launch, environ)


def start_and_save(state: StateDir, launch: Launch, environ: Mapping[str, str]) -> Json | None:
    """Start the bridge and save how. If one is running already, save nothing and return its address."""
    with _turn_to_start(state) as running:
        if not running:
            _spawn(state, launch, environ)
            if launch != saved_launch(state):
                save_launch(state, launch)
        return running


@contextlib.contextmanager
def _turn_to_start(state: StateDir) -> Iterator[Json | None]:
    """Wait for other starters, and yield the address of the bridge that is running then, if any."""
    state.create()
    was_stopped = state.stopped_file.exists()
    # One at a time: the loser's bridge would wait for the winner's lock, and could come up after a `stop`.
    turn = FileLock(state.root / STARTING_LOCK)
    if not turn.acquire(START_PATIENCE):
        raise Unavailable(f"Another program is still starting the bridge. Try again, or see {state.log_file}.")
    try:
        running = state.running_bridge()
        if not running and state.stopped_file.exists() and not was_stopped:
            raise Unavailable("The user stopped the bridge just now. `hermes-codex-bridge start` starts it again.")
        yield running
    finally:
        turn.release()


def _spawn(state: StateDir, launch: Launch, environ: Mapping[str, str]) -> None:
    log_size = state.log_file.stat().st_size if state.log_file.exists() else 0
    has_ended = processes.start_lasting(launch.command(state), {**environ, **launch.environ}, launch.folder())
    deadline = time.monotonic() + START_PATIENCE
    while not state.running_bridge():
        if has_ended() and not is_held(state.lock_file):
            raise Unavailable(f"The bridge did not start. {_start_failure(state, log_size)}")
        if time.monotonic() >= deadline:
            raise Unavailable(f"The bridge was not up after {START_PATIENCE:g} s. See {state.log_file}.")
        time.sleep(0.02)


def stop_bridge(state: StateDir) -> None:
    """Stop the bridge, if one is running. Its runs go on."""
    if not state.running_bridge():
        return
    with permits.permit_for(state, permits.TO_STOP) as permit:
        BridgeClient(state).post("shutdown", permit=permit)
    deadline = time.monotonic() + STOP_PATIENCE
    while is_held(state.lock_file):
        if time.monotonic() >= deadline:
            raise Unavailable(f"The bridge was still up after {STOP_PATIENCE:g} s. See {state.log_file}.")
        time.sleep(0.02)


def _start_failure(state: StateDir, offset: int) -> str:
    with contextlib.suppress(OSError):
        _, found, reason = state.log_file.read_bytes()[offset:].decode("utf-8", "replace").rpartition(START_FAILED)
        if found:
            return reason.strip()
    return "Run it in the foreground, without `start`, to see why."
