"""Appends the events of this process's calls to the outbox. A fault here is logged, and never fails a call."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable
from pathlib import Path

from hermes_codex.base.files import Json, append_line
from hermes_codex.base.locks import FileLock
from hermes_codex.base.state_dir import StateDir
from hermes_codex.base.text import clip, iso_time, one_line
from hermes_codex.base.words import with_parts
from hermes_codex.core.call_events import call_task_id
from hermes_codex.core.task import MAX_ANSWER
from hermes_codex.outbox import spool

SUMMARY_LENGTH = 200


class OutboxWriter:
    """A writer of call reports. `on_event` gets each grown file, to deliver and flush it off the caller's path."""

    def __init__(
        self, state: StateDir, source: str, on_event: Callable[[Path], None], warn: Callable[[str], None]
    ) -> None:
        self._state = state
        self._source = source
        self._on_event = on_event
        self._warn = warn
        self._mutex = threading.Lock()
        self._writer = os.urandom(8).hex()
        self._life: FileLock | None = None
        self._last_stamp = 0

    def start(self, profile: str, context_id: str, message: str, timeout: float) -> CallReport:
        """Report a new call. `timeout` is the longest that it can take."""
        with self._mutex:
            self._last_stamp = stamp = max(time.time_ns(), self._last_stamp + 1)
        path = spool.call_path(self._state.outbox, self._writer, f"{stamp:020d}")
        common = {
            "schema_version": 1,
            "operation_id": f"op-{os.urandom(16).hex()}",
            "direction": "inbound",
            "source": self._source,
            "profile": profile,
            "context_id": context_id,
        }
        report = CallReport(common, lambda event: self._append(path, event))
        summary = one_line(message, SUMMARY_LENGTH)
        report.emit("started", message=message, message_summary=summary, timeout_seconds=timeout)
        return report

    def close(self) -> None:
        """Give up the writer's lock, as the end of the process would."""
        if self._life:
            self._life.release()

    def _append(self, path: Path, event: Json) -> None:
        try:
            self._show_life()
            append_line(path, event, durable=False)
        except OSError as error:
            self._warn(f"Cannot write to {path.parent} ({error}). The call goes on, but the bridge may not show it.")
        else:
            self._on_event(path)

    def _show_life(self) -> None:
        """Hold the lock that tells readers that we are alive. Take it again if someone has cleared the folder."""
        path = spool.lock_path(self._state.outbox, self._writer)
        with self._mutex:
            if self._life and path.exists():
                return
            self.close()
            self._life = None
            self._state.create()
            self._state.outbox.mkdir(exist_ok=True)
            life = FileLock(path)
            if not life.acquire():
                raise TimeoutError("the writer's lock is taken")
            self._life = life


class CallReport:
    def __init__(self, common: Json, append: Callable[[Json], None]) -> None:
        self._common = common
        self._append = append
        self._gateway: Json = {}

    @property
    def task_id(self) -> str:
        """Return the call's id in the bridge's history."""
        return call_task_id(self._common)

    def gateway_state(self, task_id: str, state: str) -> None:
        """Report the gateway's task and its new state. A final state is held back, and reported by `finish`."""
        phase = "state" if self._gateway else "accepted"
        self._gateway = {"gateway_task_id": task_id, "gateway_state": f"TASK_STATE_{state}"}
        if state in ("SUBMITTED", "WORKING"):
            self.emit(phase, state="WORKING")

    def finish(self, state: str, *, reply: str = "", error: str = "", category: str = "", notice: str = "") -> None:
        """Report the call's end. `state` is COMPLETED, FAILED, CANCELED, REJECTED or INPUT_REQUIRED."""
        details = {"error_category": category, "error": error, "notice": notice}
        details |= {"reply": clip(reply, MAX_ANSWER), "reply_summary": one_line(reply, SUMMARY_LENGTH)}
        self.emit(spool.LAST_PHASE, state=state, **{name: text for name, text in details.items() if text})

    def emit(self, phase: str, **fields: object) -> None:
        head = {"event_id": f"evt-{os.urandom(8).hex()}", "phase": phase, "observed_at": iso_time(time.time())}
        self._append(with_parts(self._common | head | self._gateway | fields))
