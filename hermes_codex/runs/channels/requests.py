"""Holds an agent's requests until each is decided. The keeper alone does that, so a decision counts once."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Callable
from pathlib import Path

from hermes_codex.base.files import Json, read_json
from hermes_codex.base.system.wakefulness import awake_time
from hermes_codex.base.text import duration
from hermes_codex.core.sentences import say
from hermes_codex.runs.channels.wire import Wire
from hermes_codex.runs.run_files import AttemptFiles

# Is given whether the request was granted, and the answer to a question or the reason for a denial.
Reply = Callable[[bool, str], None]
_MAX_SHOWN = 100_000  # nobody can approve what they cannot be shown whole


class Requests:
    """Shows one request at a time. A request has the fields of `core.asking.AgentRequest`."""

    def __init__(self, files: AttemptFiles, wire: Wire, patience: float) -> None:
        self._files, self._wire, self._patience = files, wire, patience
        self._waiting: list[tuple[object, Json, Reply]] = []
        self._shown_at: float | None = None  # of the first in line, on the clock of `awake_time`
        self._waited = 0.0

    @property
    def waited(self) -> float:
        """Return the seconds for which requests have stood open."""
        return self._waited + (0.0 if self._shown_at is None else awake_time() - self._shown_at)

    def add(self, key: object, request: Json, reply: Reply) -> None:
        """Put a request in line. `key` is the agent's own id for it."""
        self._waiting.append((key, request | {"id": os.urandom(4).hex()}, reply))

    def withdraw(self, key: object = None) -> None:
        """Drop a request that the agent no longer waits for, or with no key all of them."""
        if self._shown_at is not None and key in (None, self._waiting[0][0]):
            self._close({"verdict": "withdrawn"})
        self._waiting = [one for one in self._waiting if key not in (None, one[0])]

    def tend(self) -> None:
        """Show the next request, or pass on the decision of the one that is shown."""
        if not self._waiting:
            return
        _, request, reply = self._waiting[0]
        if decision := self._refusal(request) or self._decision(request):
            self._close(decision)
            reply(decision["verdict"] in ("approved", "answered"), decision.get("text", ""))
        elif self._shown_at is None:
            self._shown_at = awake_time()
            self._wire.note("asked", **request, since=time.time(), until=time.time() + self._patience)

    def _refusal(self, request: Json) -> Json | None:
        if not self._patience:
            return _denial(say("nobody_to_ask"))
        if self._shown_at is None and len(request["subject"]) > _MAX_SHOWN:
            return _denial(say("request_too_long", most=f"{_MAX_SHOWN:,}"))
        return None

    def _decision(self, request: Json) -> Json | None:
        if self._shown_at is None or os.path.exists(self._files.cancel):
            return None
        with contextlib.suppress(OSError, ValueError):
            return read_json(Path(self._files.decision(request["id"])))
        is_late = awake_time() - self._shown_at >= self._patience
        return _denial(say("nobody_answered", time=duration(self._patience))) if is_late else None

    def _close(self, decision: Json) -> None:
        request, before = self._waiting.pop(0)[1], self._waited
        self._waited, self._shown_at = self.waited, None
        about = {"id": request["id"], "kind": request["kind"], "subject": request["subject"][:_MAX_SHOWN]}
        self._wire.note("decided", **about, **decision, seconds=round(self._waited - before, 3))


def _denial(why: str) -> Json:
    return {"verdict": "denied", "by": say("by_bridge"), "text": why}
