"""Reads a run's attempts as they go: their output into the task's timeline, and their ends into what is observed."""

from __future__ import annotations

import threading
import time
from dataclasses import dataclass, field, replace
from pathlib import Path

from hermes_codex.bridge.ledger import Ledger
from hermes_codex.core.events import Event
from hermes_codex.core.run_steps import SeenAttempt
from hermes_codex.core.task import Task
from hermes_codex.core.waiting import LAUNCH_FAILED, THREAD_BUSY, Failure, Wait, pause_words
from hermes_codex.executors.base import Executor, Report
from hermes_codex.runs.attempt import Attempt, Exit
from hermes_codex.runs.keepers import Keepers
from hermes_codex.runs.output import CUT_KEY

_NOT_FOUND_CODES = (126, 127)  # of a shell wrapper whose program is missing
_FILES_GONE = "This run's files were removed. It goes on, but it is stopped if the bridge is."


@dataclass
class Reading:
    """One attempt, and what has been read of it."""

    attempt: Attempt
    report: Report = field(default_factory=Report)
    exit: Exit | None = None  # only once all of its output has been read
    last_line_at: float = 0.0
    ended_at: float = 0.0  # when we read its final event, on the monotonic clock
    failure: Failure | None = None
    stderr: str = ""
    is_diagnosed: bool = False

    @property
    def finished_at(self) -> float:
        return self.last_line_at if self.report.ended or not self.exit else self.exit.at


class Watcher:
    """Follows the attempts of one run."""

    def __init__(self, ledger: Ledger, task: Task, executor: Executor, folder: Path) -> None:
        self.executor, self.folder = executor, folder
        self.readings: list[Reading] = []
        self.has_news = self.has_more = False  # the last look found output; there is more to read
        self._ledger, self._task = ledger, task
        self._lock = threading.RLock()
        self._unread: list[Attempt] | None = None  # an earlier bridge's attempts and waits, until they are read
        self._untold = list(task.run.waits)
        self._followed = time.monotonic()
        self._status = task.status

    @property
    def waits_on_hermes(self) -> bool:
        return any(reading.report.waits_on_hermes and not reading.exit for reading in self.readings[-1:])

    @property
    def has_lost_its_files(self) -> bool:
        return any(reading.attempt.files_are_gone and not reading.exit for reading in self.readings[-1:])

    @property
    def age(self) -> float:
        """Seconds since we began to follow the newest attempt."""
        return time.monotonic() - self._followed

    def follow(self, attempt: Attempt) -> None:
        """Go on to a new attempt, which ends any wait."""
        with self._lock:
            self.close()
            self.readings.append(Reading(attempt))
            self._followed = time.monotonic()
            if attempt.number > self._task.run.settled and (self._task.wait or len(self.readings) > 1 or self._status):
                self._status = ""
                self._ledger.note(self._task.id, wait=None, status="")

    def look(self) -> SeenAttempt | None:
        """How the newest attempt stands. A shortage makes it look unchanged, so that a cancel is still heard."""
        with self._lock:
            self._load()
            if not self.readings:
                return None
            reading = self.readings[-1]
            try:
                self._update(reading)
            except OSError as error:
                self.has_news = self.has_more = False
                self.show_status(f"The bridge cannot read this run just now ({error}), and keeps trying.")
            return self._seen(reading)

    def read(self) -> bool:
        """Take in some of the newest attempt's new output. True if there was any."""
        with self._lock:
            self._load()
            return any(self._read(reading) for reading in self.readings[-1:])

    def show_status(self, status: str) -> None:
        if status != self._status:
            self._status = status
            self._ledger.note(self._task.id, status=status)

    def note_wait(self, wait: Wait) -> None:
        """Put a wait into the timeline."""
        self._status = pause_words(wait, self._task.agent_name)
        if wait.reason != THREAD_BUSY:
            self._ledger.note(self._task.id, [Event("warning", self._status, wait.since)], heartbeat=None)

    def heartbeat(self) -> float | None:
        return next((reading.attempt.heartbeat() for reading in self.readings[-1:] if not reading.exit), None)

    def launch(self, keepers: Keepers) -> None:
        self.readings[-1].attempt.launch(keepers)

    def stop(self, *, by_signal: bool) -> None:
        """Keep the newest attempt from starting. With `by_signal`, also tell its keeper to end it."""
        attempt = self.readings[-1].attempt
        attempt.close_to_keepers()
        if by_signal:
            attempt.signal_keeper()

    def kill(self, cause: str) -> None:
        for reading in self.readings[-1:]:
            reading.attempt.kill(cause)

    def close(self) -> None:
        with self._lock:
            for reading in self.readings[-1:]:
                reading.attempt.close()

    def _load(self) -> None:
        """Read the attempts that an earlier bridge made, so that the timeline is as it was."""
        if self._unread is None:
            self._unread = Attempt.all_in(self.folder)
        while self._unread or self._untold:  # each step can fail and be repeated
            if self.readings and (self._unread or self.readings[-1].attempt.number <= self._task.run.settled):
                while self._read(self.readings[-1]) or self.readings[-1].attempt.has_more:
                    pass
                self._diagnose(self.readings[-1])
            if self._untold and (not self._unread or self._untold[0].after < self._unread[0].number):
                self.note_wait(self._untold.pop(0))
            else:
                self.follow(self._unread.pop(0))

    def _update(self, reading: Reading) -> None:
        if reading.exit and reading.is_diagnosed:
            self.has_news = self.has_more = False
            return
        ending = reading.attempt.ending()  # before the reading, so that no last line is missed
        self.has_news, self.has_more = self._read(reading), reading.attempt.has_more
        if not self.has_more:
            reading.exit = ending
        if reading.exit or reading.report.ended:
            self._diagnose(reading)
        elif reading.attempt.files_are_gone:
            self.show_status(_FILES_GONE)
        elif self.has_news:
            offline = (
                f"{self._task.agent_name} is offline: it cannot reach its model, and keeps trying until its time limit."
            )
            self.show_status(offline * reading.report.is_offline)

    def _read(self, reading: Reading) -> bool:
        attempt, report = reading.attempt, reading.report
        lines = attempt.read()
        events: list[Event] = []
        for line, moment in lines:
            if not report.ended:
                events += (replace(event, at=moment) for event in self._events_in(line, report))
                reading.last_line_at, reading.ended_at = moment, time.monotonic()
        if events and not attempt.spec.compacting:
            if any(other.report.began for other in self.readings[:-1]):  # each attempt numbers its items afresh
                events = [replace(event, item=event.item and f"{attempt.number}.{event.item}") for event in events]
            self._ledger.note(self._task.id, events, session_id=report.session_id)
        return bool(lines)

    def _events_in(self, line: dict[str, object], report: Report) -> list[Event]:
        if not (size := line.pop(CUT_KEY, None)):
            return self.executor.read(line, report)
        kept = "its middle was left out" if line else "it was passed over"
        note = f"{self._task.agent_name} printed one line of {size:,} bytes, which is past the limit, so {kept}."
        report.notes.append(note)
        if not line:  # it may have been the answer, and an earlier message must not pass for that
            report.answer = ""
        return [*(self.executor.read(line, report) if line else ()), Event("warning", note)]

    def _diagnose(self, reading: Reading) -> None:
        if reading.is_diagnosed:
            return
        report, spec, ending = reading.report, reading.attempt.spec, reading.exit or Exit()
        reading.stderr = reading.attempt.errors()
        if report.began and spec.transcript_from is not None:
            self.executor.look_back(report, spec.transcript_from if report.session_id == spec.session_id else 0)
        if not report.succeeded:
            reading.failure = self.executor.diagnose(report, reading.stderr)
        if not report.began and (
            ending.stopped == "launch" or (ending.code in _NOT_FOUND_CODES and not ending.stopped)
        ):
            program, why = (*spec.argv, self._task.agent_name)[0], ending.error or reading.stderr.strip()[-300:]
            fix = "Check that it works in a terminal, then send the task again."
            reading.failure = Failure(LAUNCH_FAILED, f"{program} could not be started: {why}.\nNothing was run. {fix}")
        reading.is_diagnosed = True

    def _seen(self, reading: Reading) -> SeenAttempt:
        attempt, report, is_known = reading.attempt, reading.report, reading.is_diagnosed
        return SeenAttempt(
            attempt.number,
            is_alive=not (reading.exit and is_known),
            needs_keeper=attempt.needs_keeper,
            compacting=attempt.spec.compacting,
            resumed=bool(attempt.spec.session_id),
            began=report.began,
            ended=report.ended and is_known,
            succeeded=report.succeeded,
            stopped=bool(reading.exit and reading.exit.stopped not in ("", "launch")),
            failure=reading.failure,
            session_id=report.session_id,
            seconds=min(max(reading.finished_at - attempt.started_at, 0), attempt.spec.timeout) if is_known else 0,
            since_end=time.monotonic() - reading.ended_at if report.ended else 0,
            overdue=attempt.overdue(),
        )
