"""The outbox folder, as its readers see it.

A process that reports calls locks `WRITER.lock` for life and appends each call's events to `WRITER.CALL.jsonl`,
so no file has two writers. A file is removed once the bridge has stored its last event.
"""

from __future__ import annotations

import contextlib
import os
import time
from pathlib import Path

from hermes_codex.base.files import Json, read_lines
from hermes_codex.base.locks import is_held
from hermes_codex.base.system import host
from hermes_codex.base.text import iso_time
from hermes_codex.core.sentences import say

LAST_PHASE = "finished"
WRITER_LOST = say("writer_lost")


def lock_path(outbox: Path, writer: str) -> Path:
    return outbox / f"{writer}.lock"


def call_path(outbox: Path, writer: str, call: str) -> Path:
    return outbox / f"{writer}.{call}.jsonl"


def call_files(outbox: Path) -> list[Path]:
    """Return the calls' files, oldest first. Each call's name starts with its time."""
    return sorted(outbox.glob("*.*.jsonl"), key=call_name)


def call_name(path: Path) -> str:
    return path.name.split(".")[1]


def has_writer(path: Path) -> bool:
    return is_held(lock_path(path.parent, path.name.partition(".")[0]))


def read_call(path: Path) -> tuple[list[Json], bool]:
    """Return a call's events, and whether that is all of them. If its writer died, a last event is added."""
    # The lock first: once it is free, the file cannot grow.
    writer_alive = has_writer(path)
    events = read_lines(path)
    if events and events[-1].get("phase") == LAST_PHASE:
        return events, True
    if events and not writer_alive:
        events.append(_writer_lost(events[-1]))
    return events, not writer_alive


def discard(path: Path) -> None:
    with contextlib.suppress(OSError):  # Windows refuses while anyone reads it; the next sweep tries again
        path.unlink()


def flush(path: Path) -> None:
    with contextlib.suppress(FileNotFoundError), open(path, "r+b") as file:
        host.sync_file(file.fileno())
        host.sync_directory(path.parent)


def prune(outbox: Path, keep: int) -> list[Path]:
    """Discard the calls that have ended and are older than the newest `keep`, and return their paths."""
    if sum(name.endswith(".jsonl") for name in os.listdir(outbox)) <= keep:
        return []
    ended = [path for path in call_files(outbox)[:-keep] if read_call(path)[1]]
    for path in ended:
        discard(path)
    return ended


def discard_idle_locks(outbox: Path) -> None:
    """Remove the lock files of dead writers. A young one may be just about to be locked."""
    for path in outbox.glob("*.lock"):
        with contextlib.suppress(OSError):
            if time.time() - path.stat().st_mtime > 60 and not is_held(path):
                path.unlink()


def _writer_lost(last: Json) -> Json:
    kept = ("schema_version", "operation_id", "direction", "source", "profile", "context_id")
    return {name: last[name] for name in kept if name in last} | {
        "event_id": f"lost-{last.get('operation_id')}",
        "phase": LAST_PHASE,
        "observed_at": iso_time(time.time()),
        "state": "FAILED",
        "error_category": "writer_lost",
        "error": WRITER_LOST,
    }
