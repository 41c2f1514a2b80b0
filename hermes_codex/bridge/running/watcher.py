"""Reads a run's attempts as they go: their output into the task's timeline, and their ends into what is observed."""

from __future__ import annotations

import collections
import math
import threading
import time
from dataclasses import dataclass, field, replace
from pathlib import Path

from hermes_codex.base.files import Json
from hermes_codex.base.words import stacked
from hermes_codex.bridge.copying.workplace import Workplace
from hermes_codex.bridge.ledger import Ledger, Ticket
from hermes_codex.bridge.running.actions import Actions, together
from hermes_codex.bridge.running.exchanges import Exchanges
from hermes_codex.changes.activity import RunActivity
from hermes_codex.core import briefing
from hermes_codex.core.asking import Decision
from hermes_codex.core.events import MAX_DETAIL, Event
from hermes_codex.core.run_actions import SeenAttempt
from hermes_codex.core.sentences import say
from hermes_codex.core.waiting import LAUNCH_FAILED, THREAD_BUSY, Failure, Wait, pause_words
from hermes_codex.executors import lone_command
from hermes_codex.executors.base import Executor, Report, Traces
from hermes_codex.executors.refusals import has_missed_a_mount
from hermes_codex.runs.attempt import NOT_FOUND_CODES, Attempt, Exit, ask_to_stop
from hermes_codex.runs.keepers import Keepers
from hermes_codex.runs.output import CUT_KEY
from hermes_codex.runs.run_files import COMMAND, NOTE, TURN

_LOOK_PAUSE = 0.1
_SUBAGENTS_STOP = 3.0
_ERROR_LINES, _ERROR_TAIL = 200, 16_000
_FILES_GONE = say("files_removed")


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
    has_prompt: bool = False  # it is in the agent's thread, so an interruption cannot lose it
    looked_for_prompt: float = 0.0  # on the monotonic clock
    corrections_handed: int = 0
    asked_seconds: float = 0.0  # for which its requests stood open
    offline_since: float = 0.0  # if all that it has printed since then is that it cannot reach its model
    actions: Actions = field(default_factory=Actions)
    read_at: float = math.inf  # when all of its output had last been read, so what comes next was printed later

    @property
    def is_turn(self) -> bool:
        return self.attempt.spec.kind == TURN

    @property
    def seconds(self) -> float:
        """Return the seconds for which it ran, less those for which its requests stood open."""
        return min(max(self.attempt.seconds_until(self.finished_at) - self.asked_seconds, 0), self.attempt.spec.timeout)

    @property
    def finished_at(self) -> float:
        return self.last_line_at if self.report.ended or not self.exit else self.exit.at

    @property
    def has_said_all(self) -> bool:
        """Return True once its records are whole. Subagents still at work are stopped only as the agent exits."""
        is_settled = not self.report.has_subagents or time.monotonic() - self.ended_at > _SUBAGENTS_STOP
        return self.report.ended and is_settled


class Watcher:
    """Follows the attempts of one run."""

    def __init__(self, ledger: Ledger, ticket: Ticket, executor: Executor, folder: Path) -> None:
        task, self._ticket, self._exchanges = ticket.task, ticket, Exchanges()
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
    def decisions(self) -> list[Decision]:
        return self._exchanges.decisions

    @property
    def age(self) -> float:
        """Return the seconds since we began to follow the newest attempt."""
        return time.monotonic() - self._followed

    @property
    def has_begun(self) -> bool:
        return any(reading.report.began for reading in self.readings)

    @property
    def actions_ended(self) -> int:
        return sum(reading.actions.ended for reading in self.readings)

    def newest_after(self, settled: int) -> Reading | None:
        """Return the newest attempt, unless it is among the `settled` ones that have been judged."""
        return next((one for one in self.readings[-1:] if one.attempt.number > settled), None)

    def activity(self) -> RunActivity:
        """Return when the run's agent could have been writing."""
        agent = self._task.options.agent
        ends = (one.exit.at if one.exit else time.time() for one in self.readings)
        return together(
            [one.actions.activity(one.report, agent, end) for one, end in zip(self.readings, ends, strict=True)]
        )

    def follow(self, attempt: Attempt) -> None:
        """Go on to a new attempt, which ends any wait."""
        with self._lock:
            self.close()
            self.readings.append(Reading(attempt))
            self._followed = time.monotonic()
            if attempt.number > self._task.run.settled and (self._task.wait or len(self.readings) > 1 or self._status):
                self._status = ""
                self._ledger.note(self._task.id, wait=None, status="")
            self._tell_of_command(self.readings[-1])

    def look(self) -> SeenAttempt | None:
        """Say how the newest attempt stands. A shortage makes it look unchanged, so that a cancel is still heard."""
        with self._lock:
            self._load()
            if not self.readings:
                return None
            reading = self.readings[-1]
            try:
                self._update(reading)
            except OSError as error:
                self.has_news = self.has_more = False
                self.show_status(say("cannot_read_run", error=error))
            return self._seen(reading)

    def catch_up(self) -> None:
        """Take in some of the newest attempt's new output."""
        with self._lock:
            self._load()
            if self.readings:
                self._read(self.readings[-1])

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

    def correct(self) -> None:
        """Hand the newest attempt every correction that was not in its prompt, or in an earlier attempt."""
        reading, task = self.readings[-1], Workplace.of(self.folder).redirected(self._ticket.task)
        first = reading.attempt.spec.corrections_before
        texts = [{"id": one.id, "text": briefing.correction(task, one)} for one in task.corrections[first:]]
        reading.attempt.correct(texts)
        reading.corrections_handed = len(task.corrections)

    def decide(self, request_id: str, decision: Json) -> bool:
        """Hand the keeper a decision. False if that request has had one, or its attempt is over."""
        with self._lock:
            reading = self.readings[-1]
            return not reading.exit and reading.attempt.decide(request_id, decision)

    def stop(self) -> None:
        """Keep the newest attempt from starting, and tell its keeper to end it: by a file, or else by a signal."""
        attempt = self.readings[-1].attempt
        try:
            ask_to_stop(self.folder)
        except OSError:
            attempt.close_to_keepers()
            attempt.signal_keeper()
        else:
            attempt.close_to_keepers()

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
        if self._ticket.task.unheard and time.monotonic() - reading.looked_for_prompt > _LOOK_PAUSE:
            self._look_for_prompt(reading)
        if reading.exit or reading.has_said_all:
            self._diagnose(reading)
        elif reading.attempt.files_are_gone:
            self.show_status(_FILES_GONE)
        elif self.has_news:
            self.show_status(say("offline", agent=self._task.agent_name) if reading.report.is_offline else "")

    def _read(self, reading: Reading) -> bool:
        attempt, report = reading.attempt, reading.report
        now, lines = time.time(), attempt.read()
        events: list[Event] = []
        for line, moment in lines:
            if not report.ended:
                own = self._take(line, reading)
                reading.actions.take(line, own, min(moment, reading.read_at), moment)
                events += (replace(event, at=moment) for event in own)
                reading.last_line_at, reading.ended_at = moment, time.monotonic()
                reading.offline_since = reading.offline_since or moment if report.is_offline else 0.0
        reading.read_at = reading.read_at if attempt.has_more else now
        if (events or (lines and self._exchanges.request != self._ticket.task.request)) and reading.is_turn:
            if any(other.report.began for other in self.readings[:-1]):  # each attempt numbers its items afresh
                events = [replace(event, item=event.item and f"{attempt.number}.{event.item}") for event in events]
            self._tell(events, attempt, session_id=report.session_id)
        return bool(lines)

    def _tell(self, events: list[Event], attempt: Attempt, **changes: object) -> None:
        # While there is more to read, the request may be one that has long been decided.
        request = self._ticket.task.request if attempt.has_more else self._exchanges.request
        heard, remarks = self._exchanges.heard, self._exchanges.remarks
        self._ledger.note(self._task.id, events, heard=heard, remarks=remarks, request=request, **changes)

    def _tell_of_command(self, reading: Reading) -> None:
        """Put the start or the end of an attempt that is a lone command into the timeline."""
        attempt, ending = reading.attempt, reading.exit
        if attempt.spec.kind != COMMAND:
            return
        item = f"{attempt.spec.step}.{attempt.number}"
        event = Event("command", attempt.spec.command, attempt.started_at, item=item, status="running")
        if ending:
            status = "failed" if ending.code or ending.stopped else "completed"
            code = None if ending.stopped else ending.code
            event = replace(event, at=ending.at, status=status, exit_code=code, output=attempt.printed(MAX_DETAIL))
        self._ledger.note(self._task.id, [event], own_command="" if ending else attempt.spec.command)

    def _take(self, line: Json, reading: Reading) -> list[Event]:
        if NOTE in line and reading.attempt.spec.channel:
            reading.asked_seconds += line.get("seconds", 0)
            return self._exchanges.take_note(line, self._ticket.task)
        events = self._events_in(line, reading.report)
        has_acted = reading.report.succeeded or any(event.role != "system" for event in events)
        return [*self._note_prompt(reading), *events] if has_acted else events

    def _note_prompt(self, reading: Reading) -> list[Event]:
        reading.has_prompt = True
        return self._exchanges.hear(reading.attempt.spec.corrections, self._ticket.task)

    def _look_for_prompt(self, reading: Reading) -> None:
        """See if the agent's transcript has the prompt, since it may think for minutes before it prints anything."""
        report, spec, reading.looked_for_prompt = reading.report, reading.attempt.spec, time.monotonic()
        if report.session_id and not reading.has_prompt and reading.is_turn:
            since = (spec.transcript_from or 0) if report.session_id == spec.session_id else 0
            if self.executor.has_stored(report.session_id, since, (self._task.id, *spec.corrections)[-1][:8]):
                self._tell([replace(one, at=time.time()) for one in self._note_prompt(reading)], reading.attempt)

    def _events_in(self, line: dict[str, object], report: Report) -> list[Event]:
        if not (size := line.pop(CUT_KEY, None)):
            return self.executor.read(line, report)
        kept = say("middle_left_out") if line else say("passed_over")
        note = say("line_too_long", agent=self._task.agent_name, size=f"{size:,}", kept=kept)
        report.notes.append(note)
        if not line:  # it may have been the answer, and an earlier message must not pass for that
            report.answer = ""
        return [*(self.executor.read(line, report) if line else ()), Event("warning", note)]

    def _diagnose(self, reading: Reading) -> None:
        if reading.is_diagnosed:
            return
        report, spec, ending = reading.report, reading.attempt.spec, reading.exit or Exit()
        if spec.corrections:
            self._look_for_prompt(reading)
        if self._exchanges.request:  # its keeper is gone
            self._exchanges.request = None
            self._tell([], reading.attempt)
        self.executor.tidy(reading.attempt.errors.parent)
        if spec.kind == COMMAND:
            self._tell_of_command(reading)
            reading.is_diagnosed = True
            return
        if report.began and spec.transcript_from is not None:
            self.executor.look_back(report, _traces_of(reading.attempt, report))
        if not report.succeeded:
            last_lines = collections.deque(self.executor.complaints(reading.attempt.errors), _ERROR_LINES)
            reading.stderr = "".join(last_lines)[-_ERROR_TAIL:]
            reading.failure = self.executor.diagnose(report, reading.stderr)
        is_missing = ending.code in NOT_FOUND_CODES and not ending.stopped
        if not report.began and (ending.stopped == "launch" or is_missing):
            program, why = (*spec.argv, self._task.agent_name)[0], ending.error or reading.stderr.strip()[-300:]
            words = stacked(say("not_started", program=program, why=why), say("check_program"))
            reading.failure = Failure(LAUNCH_FAILED, words)
        reading.is_diagnosed = True

    def _seen(self, reading: Reading) -> SeenAttempt:
        attempt, report, is_known = reading.attempt, reading.report, reading.is_diagnosed
        handed = max(reading.corrections_handed, attempt.spec.corrections_before)
        timed_out = reading.exit and reading.exit.stopped == "timeout"
        is_ready = reading.is_turn and (reading.has_prompt or bool(attempt.spec.channel))
        return SeenAttempt(
            attempt.number,
            is_alive=not (reading.exit and is_known),
            needs_keeper=attempt.needs_keeper,
            is_turn=reading.is_turn,
            resumed=bool(attempt.spec.session_id),
            began=report.began,
            ended=report.ended and is_known,
            succeeded=report.succeeded,
            stopped=bool(reading.exit and reading.exit.stopped not in ("", "launch")),
            failure=reading.failure,
            session_id=report.session_id,
            seconds=reading.seconds if is_known else 0,
            since_end=time.monotonic() - reading.ended_at if report.ended else 0,
            overdue=attempt.overdue(
                reading.asked_seconds + (attempt.spec.approval_wait if self._exchanges.request else 0)
            ),
            can_be_corrected=is_ready and len(self._ticket.task.corrections) > handed,
            interrupted=bool(reading.exit and reading.exit.stopped == "correction"),
            never_started=is_known and _never_started(reading),
            offline_for=reading.finished_at - reading.offline_since if timed_out and reading.offline_since else 0.0,
        )


def _never_started(reading: Reading) -> bool:
    if reading.attempt.spec.kind != COMMAND:
        return bool(reading.failure and not reading.report.began and has_missed_a_mount(reading.failure.text))
    return bool(reading.exit and not reading.exit.stopped and not lone_command.has_started(reading.attempt.errors))


def _traces_of(attempt: Attempt, report: Report) -> Traces:
    spec = attempt.spec
    if report.session_id != spec.session_id:
        return Traces(attempt.errors)
    # A transcript that was compressed had no size to note.
    return Traces(attempt.errors, spec.transcript_from or 0, 0.0 if spec.transcript_from else attempt.started_at - 1)
