"""Puts a run's result together from all of its attempts: the outcome, the notes and the receipt."""

from __future__ import annotations

import contextlib
import shutil
import time
from dataclasses import dataclass, replace
from typing import Any

from hermes_codex.base.text import count, duration
from hermes_codex.base.words import has_note, stacked
from hermes_codex.bridge.copying.stay import Stay
from hermes_codex.bridge.copying.workplace import Workplace
from hermes_codex.bridge.running import outcome, receipts
from hermes_codex.bridge.running.outcome import Ending
from hermes_codex.bridge.running.watcher import Watcher
from hermes_codex.core.options import READ_ONLY
from hermes_codex.core.receipt import Receipt
from hermes_codex.core.remarks import Remark
from hermes_codex.core.sentences import say, swapped
from hermes_codex.core.settings import Settings
from hermes_codex.core.task import State, Task
from hermes_codex.core.waiting import LAUNCH_FAILED, PASSING, Failure
from hermes_codex.executors.base import Report
from hermes_codex.runs.attempt import Exit, Spec
from hermes_codex.runs.run_files import COMMAND

_PART_DONE = say("part_done")


@dataclass(frozen=True)
class Conclusion:
    """How a task ends. All but `state` and `failure` are the task's fields of the same names."""

    state: State
    failure: Failure | None  # as the agent named it, if it did
    at: float
    answer: str
    reason: str
    status: str
    session_id: str
    context_tokens: int
    thread_replaced: bool
    notices: tuple[str, ...]
    remarks: tuple[Remark, ...]
    receipt: Receipt | None

    def noting(self, *notices: str) -> Conclusion:
        return replace(self, notices=(*self.notices, *notices))

    def fields(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("state", "failure")}


def conclude(
    settings: Settings, task: Task, watcher: Watcher, cause: str, setback: Failure | None, stay: Stay
) -> Conclusion:
    """Work out how a task ends, from the agent's turns.

    `cause` is "cancel" or "timeout" if the run ends for that. `setback` is a failure that was no turn's own.
    """
    turns = [reading for reading in watcher.readings if reading.is_turn]
    worked = [reading for reading in turns if reading.report.began]
    answered = [reading for reading in turns if reading.report.succeeded]
    newest = watcher.newest_after(task.run.settled)
    last = newest if newest in turns else None
    if answered:  # the latest that says anything
        last = max(reversed(answered), key=lambda one: bool(one.report.answer.strip()))
    report = _merged([reading.report for reading in worked], last.report if last else Report())
    ended = newest.finished_at if newest else time.time()
    failure = last.failure if last else setback
    if answered and cause == "cancel" and newest not in answered:
        result = outcome.canceled_after(report.answer, task)
    elif setback and not (cause or answered):
        reason = LAUNCH_FAILED if setback.reason == "refused" else setback.reason
        result = Ending(State.FAILED, reason=reason, status=setback.text)
    elif last or cause:
        ending = last.exit or Exit() if last else Exit()
        report = replace(report, ended=False) if cause else report
        ending = replace(ending, stopped=cause or ending.stopped)
        result = outcome.outcome_of(task, settings.run_timeout, report, ending, failure, last.stderr if last else "")
    else:  # it needed no agent
        result = Ending(State.COMPLETED)
    if result.state is State.FAILED:
        result = replace(result, status=_with_history(result, task, failure, settings))
    first = worked[0] if worked else last
    first_spec = first.attempt.spec if first else Spec((), "", {}, 0)
    first_spec = replace(first_spec, thread_was_gone=first_spec.thread_was_gone or task.run.thread_was_gone)
    is_read_only = Workplace.of(watcher.folder).is_read_only
    as_run = replace(task, options=replace(task.options, sandbox=READ_ONLY)) if is_read_only else task
    has_run = worked or any(reading.attempt.spec.kind == COMMAND for reading in watcher.readings)
    has_run = has_run or (result.state is State.COMPLETED and stay.has_entered)
    own_reasons = (result.reason, "refused")  # a refusal is about this task alone, and must hold no queue
    named = failure if failure and failure.reason in own_reasons else Failure(result.reason, result.status)
    return Conclusion(
        result.state,
        None if result.state is State.COMPLETED else named,
        ended,
        result.answer,
        result.reason,
        result.status,
        report.session_id,
        report.context_tokens,
        report.began and outcome.thread_replaced(first_spec, report),
        (*outcome.notices_for(as_run, first_spec, report), *report.notes),
        tuple({one.id: one for one in (*task.remarks, *report.hindsight.remarks)}.values()),
        receipts.take(settings, task, watcher, report, ended, stay) if has_run else None,
    )


def _merged(earlier: list[Report], last: Report) -> Report:
    """Return the last attempt's ending, with the work of all."""
    if not earlier or earlier == [last]:
        return last
    latest = earlier[-1]
    blocked = dict.fromkeys(one for report in earlier for one in report.hindsight.blocked)
    remarks = [one for report in earlier for one in report.hindsight.remarks]
    return replace(
        last,
        began=True,
        session_id=latest.session_id,
        context_tokens=latest.context_tokens,
        commands={
            f"{place}.{name}": one for place, report in enumerate(earlier) for name, one in report.commands.items()
        },
        patched={path for report in earlier for path in report.patched},
        denied=[what for report in earlier for what in report.denied],
        notes=[note for report in earlier for note in report.notes],
        hindsight=replace(latest.hindsight, blocked=list(blocked), remarks=remarks),
    )


def _with_history(result: Ending, task: Task, failure: Failure | None, settings: Settings) -> str:
    """Return a failure's words, made true for a run that had earlier attempts, and with what the bridge tried."""
    lines = [result.status]
    if task.run.began and has_note(result.status, "nothing_run"):
        lines = [swapped(result.status, "nothing_run", say("last_ran_nothing")), _PART_DONE]
    if failure and failure.is_usage_limit and settings.limit_wait:
        lines.append(say("past_limit_wait", limit=duration(settings.limit_wait)))
    elif result.reason in PASSING and task.run.retries:
        lines.append(say("retried", times=count(task.run.retries, "time")))
    with contextlib.suppress(OSError):
        if result.reason in ("crashed", "lost") and shutil.disk_usage(settings.state.runs).free < 2**20:
            lines.append(say("disk_full", folder=settings.state.runs))
    return stacked(*lines)
