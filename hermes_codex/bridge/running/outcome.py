"""Turns what an attempt printed, and how it ended, into what the caller is told."""

from __future__ import annotations

from dataclasses import dataclass

from hermes_codex.base.redact import redact
from hermes_codex.base.text import clip, duration, one_line
from hermes_codex.core.confinement import surprises
from hermes_codex.core.sentences import say
from hermes_codex.core.task import State, Task
from hermes_codex.core.waiting import Failure
from hermes_codex.executors.base import Report
from hermes_codex.runs.attempt import Exit, Spec

_GO_ON = say("go_on")


@dataclass(frozen=True)
class Ending:
    """A task's last state, with its answer or with the reason and the words for its failure."""

    state: State
    answer: str = ""
    reason: str = ""
    status: str = ""


def outcome_of(task: Task, timeout: float, report: Report, ending: Exit, said: Failure | None, stderr: str) -> Ending:
    """Return the outcome of a run's last attempt. `said` is the agent's own account of its failure."""
    if report.succeeded:  # even if a cancel or the deadline came at the last moment: an answer is never dropped
        return Ending(State.COMPLETED, report.answer)
    if ending.stopped == "cancel" and not report.ended:
        words = say("canceled_running" if report.began else "canceled_unstarted", agent=task.agent_name)
        return Ending(State.CANCELED, reason="canceled", status=words)
    is_explained = report.ended or ending.stopped in ("", "launch")
    failure = said if said and is_explained else _unexplained(task, timeout, report, ending, stderr)
    last_words = "\n" + say("last_message") + clip(report.answer, 2000) if report.answer else ""
    return Ending(State.FAILED, reason=failure.reason, status=redact(failure.text) + last_words)


def canceled_after(answer: str, task: Task) -> Ending:
    """Return the ending of a run that was canceled after its agent had answered. An answer is never dropped."""
    words = say("canceled_answered", agent=task.agent_name) + "\n" + say("last_message") + clip(answer, 20000)
    return Ending(State.CANCELED, answer, "canceled", words)


def notices_for(task: Task, spec: Spec, report: Report) -> tuple[str, ...]:
    notices = [*task.notices, *spec.notes, *surprises(task.options, report.hindsight.in_force)]
    if thread_replaced(spec, report):
        notices.append(say("thread_replaced", agent=task.agent_name))
    if report.succeeded and not report.answer.strip():
        notices.append(say("no_answer", agent=task.agent_name))
    return tuple(notices)


def thread_replaced(spec: Spec, report: Report) -> bool:
    """Return True if the run had to start a new thread. Codex does so silently for an id that is no UUID."""
    return spec.thread_was_gone or (bool(spec.session_id) and report.session_id not in ("", spec.session_id))


def _unexplained(task: Task, timeout: float, report: Report, ending: Exit, stderr: str) -> Failure:
    agent = task.agent_name
    last_error = " " + say("last_error") + one_line(report.error, 1000) if report.error else ""
    if ending.stopped == "timeout":
        limit = say("timeout", agent=agent, limit=duration(timeout))
        return Failure("timeout", limit + last_error + "\n" + _GO_ON)
    if ending.stopped == "output":
        return Failure("output_limit", say("output_limit", agent=agent) + "\n" + _GO_ON)
    if ending.stopped:
        return Failure("lost", say("lost", agent=agent) + last_error + "\n" + _GO_ON)
    was_killed = ending.code and ending.code < 0
    how = say("killed" if was_killed else "exited", agent=agent, status=ending.code, signal=-(ending.code or 0))
    # Once it has begun, stderr is mostly warnings that have nothing to do with its end.
    lines = [line for line in stderr.splitlines() if line.strip() and not line.startswith(("WARNING", "- "))]
    printed = " " + say("last_printed") + one_line(" ".join(lines[-3:]), 600) if lines else ""
    next_step = _GO_ON if report.began else say("check_agent", agent=agent)
    return Failure("crashed", how + (last_error or printed) + "\n" + next_step)
