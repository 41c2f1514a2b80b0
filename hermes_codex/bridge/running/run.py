"""Sees one task through, from its first attempt to the exit of its agent. Adopting a run is the same code."""

from __future__ import annotations

import contextlib
import logging
import os
import shutil
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from hermes_codex.bridge.ledger import Ledger
from hermes_codex.bridge.running import outcome, receipts
from hermes_codex.bridge.running.outcome import Outcome
from hermes_codex.bridge.running.planner import Planner
from hermes_codex.core.events import Event
from hermes_codex.core.scheduler import Occupant
from hermes_codex.core.task import State, Task
from hermes_codex.errors import BridgeError, StorageError
from hermes_codex.executors.base import THREAD_BUSY, THREAD_GONE, Executor, Report
from hermes_codex.runs.attempt import Attempt, Exit, ask_to_stop
from hermes_codex.runs.keepers import Keepers
from hermes_codex.settings import Settings
from hermes_codex.store.shelf import storing

FASTEST_POLL = 0.016 if os.name == "nt" else 0.002  # the first is one tick of its timer
SLOWEST_POLL = 0.04
HEARTBEAT = 5.0
LINGER = 10.0  # how long an agent that has answered may take to exit
SETTLING = 1.0  # the next keeper is started after this long, or after the answer, so as not to slow the agent
RETRY_PAUSE = 0.5
T = TypeVar("T")
log = logging.getLogger(__name__)


class Closing(Exception):
    """The bridge is stopping. The run goes on without it."""


@dataclass(frozen=True)
class SharedByRuns:
    settings: Settings
    ledger: Ledger
    planner: Planner
    keepers: Keepers
    closing: threading.Event
    room_made: Callable[[], None]


class Run:
    def __init__(self, shared: SharedByRuns, task: Task, executor: Executor, folder: Path) -> None:
        self.task, self.folder = task, folder
        self.over = False
        self._shared, self._ledger, self._executor = shared, shared.ledger, executor
        self._ticket = shared.ledger.ticket(task.id)
        self._attempt: Attempt | None = None
        self._report = Report()
        self._last_event = 0.0
        self._reading = threading.Lock()
        self.thread = threading.Thread(target=self._main, name=f"run-{task.id[:8]}", daemon=True)

    def occupant(self) -> Occupant:
        return Occupant(self.task.conversation, not self._ticket.task.is_final, self._report.waits_on_hermes)

    def stop(self) -> None:
        with storing(self._shared.settings.state):
            ask_to_stop(self.folder)

    def catch_up(self) -> bool:
        """Take in new output. True if there was any."""
        with self._reading:
            attempt, report = self._attempt, self._report
            lines = attempt.read() if attempt else []
            events: list[Event] = []
            for line, moment in lines:
                if not report.ended:
                    events += (replace(event, at=moment) for event in self._executor.read(line, report))
                    self._last_event = moment
            if events and attempt and not attempt.spec.compacting:
                self._ledger.note(self.task.id, events, session_id=report.session_id, status="")
            return bool(lines)

    def _main(self) -> None:
        try:
            try:
                self._attempt = self._patiently(Attempt.latest, self.folder)
                if not self.task.is_final:
                    self._conduct()
            except Closing:
                raise
            except Exception as error:
                log.exception("The bridge lost track of task %s", self.task.id)
                self._give_up(error)
            self._shared.room_made()
            self._shared.keepers.warm_up()
            self._await_exit()
        except Closing:
            return
        shutil.rmtree(self.folder, ignore_errors=True)
        self.over = True
        self._shared.room_made()

    def _conduct(self) -> None:
        task, planner = self.task, self._shared.planner
        give_up_on_thread = time.monotonic() + self._shared.settings.thread_wait
        try:
            attempt = self._attempt
            if attempt is None:
                receipts.begin(task, self.folder)
                attempt = self._patiently(planner.first_attempt, task, self.folder)
            while True:
                ending = self._follow(attempt)
                report, spec = self._report, attempt.spec
                stderr = self._patiently(attempt.errors)
                if report.began and spec.transcript_from is not None:
                    self._executor.look_back(
                        report, spec.transcript_from if report.session_id == spec.session_id else 0
                    )
                said = None if report.succeeded else self._executor.diagnose(report, stderr)
                never_began = "" if report.began or ending.stopped or not said else said.reason
                gone = never_began == THREAD_GONE and bool(spec.session_id)
                busy = never_began == THREAD_BUSY and time.monotonic() < give_up_on_thread
                if not (spec.compacting or gone or busy):
                    break
                self._await_exit()
                self._pause(RETRY_PAUSE if busy else 0)
                folder, session_id = self.folder / str(attempt.number + 1), "" if gone else spec.session_id
                attempt = self._patiently(planner.attempt, task, folder, session_id, thread_was_gone=gone)
        except BridgeError as error:
            self._finish(Outcome(State.FAILED, reason="launch_failed", status=str(error)))
            return
        self._conclude(attempt, ending, outcome.outcome_of(task, spec, report, ending, said, stderr))

    def _follow(self, attempt: Attempt) -> Exit:
        """Until the agent's final event, which may come seconds before its exit."""
        with self._reading:
            if attempt is not self._attempt:  # an adopted one may have been read already
                self._attempt, self._report = attempt, Report()
        began = news = beat = time.monotonic()
        while True:
            # The check comes before the reading, so that no last line is missed.
            ending = self._patiently(attempt.check, self._shared.keepers)
            while self._patiently(self.catch_up):
                news = time.monotonic()
            if self._report.ended:
                return Exit(at=self._last_event)
            if ending:
                return ending
            if time.monotonic() - began > SETTLING:
                self._shared.keepers.warm_up()
            if time.monotonic() >= beat and (heartbeat := attempt.heartbeat()):
                beat = time.monotonic() + HEARTBEAT
                self._ledger.note(self.task.id, heartbeat=heartbeat)
            self._pause(_poll_interval(news))

    def _conclude(self, attempt: Attempt, ending: Exit, result: Outcome) -> None:
        task, report, spec = self.task, self._report, attempt.spec
        if result.reason in ("crashed", "lost") and shutil.disk_usage(self.folder).free < 2**20:
            result = replace(result, status=f"{result.status}\nThe likely cause: the disk of {self.folder} is full.")
        tokens = report.tokens or (self._executor.session_facts(report.session_id).tokens if report.began else {})
        before = spec.tokens_before if report.session_id == spec.session_id else {}
        turn_tokens = report.hindsight.tokens or {name: max(n - before.get(name, 0), 0) for name, n in tokens.items()}
        receipt = receipts.write(task, self.folder, report, turn_tokens, ending.at) if report.began else None
        self._finish(
            result,
            at=ending.at,
            session_id=report.session_id,
            context_tokens=report.context_tokens,
            thread_replaced=outcome.thread_replaced(spec, report),
            notices=outcome.notices_for(task, spec, report),
            receipt=receipt and receipts.with_sandbox(receipt, task, report, self._shared.settings.policy),
        )

    def _finish(self, result: Outcome, **details: Any) -> None:
        words = {"answer": result.answer, "reason": result.reason, "status": result.status}
        self._patiently(self._ledger.move, self.task.id, result.state, **words, **details)

    def _give_up(self, error: Exception) -> None:
        with contextlib.suppress(StorageError):
            self.stop()
        if not self._ticket.task.is_final:
            status = f"The bridge lost track of this run ({error!r}) and stopped it. Its log has the details."
            self._finish(Outcome(State.FAILED, reason="internal_error", status=status))

    def _await_exit(self) -> None:
        """The thread stays locked until the agent exits, and is only known to the next turn once the task is filed."""
        since = time.monotonic()
        if self._attempt and self._ticket.task.is_final:
            self._attempt.close_to_keepers()
        while self._attempt and not self._patiently(self._attempt.check, self._shared.keepers):
            if time.monotonic() - since > LINGER and self._ticket.task.is_final:
                with contextlib.suppress(StorageError):
                    self.stop()
            self._pause(_poll_interval(since))
        while self._ticket.task.is_final and self._ledger.is_live(self.task.id):
            self._pause(_poll_interval(since))

    def _patiently(self, action: Callable[..., T], *args: Any, **kwargs: Any) -> T:
        """Outlast a full disk or a lack of descriptors, telling whoever asks why the task is waiting."""
        while True:
            try:
                with storing(self._shared.settings.state):
                    return action(*args, **kwargs)
            except StorageError as error:
                self._ledger.note(self.task.id, status=str(error))
                self._pause(RETRY_PAUSE)

    def _pause(self, seconds: float) -> None:
        if self._shared.closing.wait(seconds):
            raise Closing


def _poll_interval(last_news: float) -> float:
    """Quick while things happen, and nearly free through a long silence."""
    return min(max((time.monotonic() - last_news) / 50, FASTEST_POLL), SLOWEST_POLL)
