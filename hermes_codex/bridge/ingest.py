"""Takes in reported calls, whether posted or found in the outbox. An event that comes twice applies once."""

from __future__ import annotations

import logging
import threading
import time
from dataclasses import dataclass

from hermes_codex.base.errors import InvalidParams
from hermes_codex.base.files import Json
from hermes_codex.base.state_dir import StateDir
from hermes_codex.base.system.wakefulness import awake_time
from hermes_codex.base.text import duration
from hermes_codex.bridge.ledger import Ledger
from hermes_codex.bridge.questions import Questions
from hermes_codex.core import call_events
from hermes_codex.core.sentences import say
from hermes_codex.core.task import Direction, State
from hermes_codex.outbox import spool
from hermes_codex.store.tasks import Gone

DEFAULT_SILENCE = 900.0  # for a reporter that names no time limit of its own
SILENCE_MARGIN = 60.0
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Ingested:
    """What an event did: which task it is about, and whether it was new."""

    task_id: str
    created: bool = False
    duplicate: bool = False


class Ingest:
    """Turns reported events into tasks."""

    def __init__(self, state: StateDir, ledger: Ledger) -> None:
        self._state, self._ledger = state, ledger
        self._lock = threading.Lock()
        self._questions = Questions(ledger)
        # On the clock of `awake_time`, and from our own start: a sleeping laptop or a stopped bridge hears nothing.
        self._last_heard: dict[str, float] = {}

    def apply(self, event: Json) -> Ingested:
        return self._apply_all([call_events.checked(event)])

    def sweep(self) -> None:
        """Take in what is in the outbox, then mark the questions that have been answered."""
        for path in spool.call_files(self._state.outbox):
            events, complete = spool.read_call(path)
            by_call: dict[str, list[Json]] = {}
            for event in events:
                try:
                    checked = call_events.checked(event)
                    by_call.setdefault(call_events.call_task_id(checked), []).append(checked)
                except InvalidParams as error:
                    log.debug("Skipped an event in %s: %s", path.name, error)
            for own in by_call.values():
                self._apply_all(own)
            if complete:
                spool.discard(path)
        self._questions.settle()

    def _apply_all(self, events: list[Json]) -> Ingested:
        """Apply the checked events of one call, and save the result in one write."""
        task_id = call_events.call_task_id(events[0])
        with self._lock:
            try:
                ticket = self._ledger.known(task_id)
            except Gone:
                return Ingested(task_id, duplicate=True)
            task = known = ticket.task if ticket else None
            for event in events:
                if not (task and (task.is_final or (task.call and event["event_id"] in task.call.event_ids))):
                    task = call_events.apply(task, event, time.time())
            if task is None or task is known:
                return Ingested(task_id, duplicate=True)
            self._ledger.put(task)
            self._questions.hear(task)
            self._last_heard[task_id] = awake_time()
            return Ingested(task_id, created=known is None)

    def fail_silent_calls(self, now: float) -> None:
        """Fail the calls that have not been reported for too long. `now` is a reading of the clock of `awake_time`."""
        with self._lock:
            calls = [task for task in self._ledger.unfinished() if task.direction is Direction.INBOUND]
            self._last_heard = {task.id: self._last_heard.get(task.id, now) for task in calls}
            for task in calls:
                limit = task.call.timeout + SILENCE_MARGIN if task.call and task.call.timeout else DEFAULT_SILENCE
                if now - self._last_heard[task.id] > limit:
                    status = say("stopped_reporting", time=duration(limit))
                    self._ledger.move(task.id, State.FAILED, reason="stopped_reporting", status=status)
