"""Takes a run's receipt: the workspace before and after, and what the agent's output showed."""

from __future__ import annotations

import collections
import contextlib
import time
from dataclasses import replace
from pathlib import Path

from hermes_codex.base.text import duration, one_line
from hermes_codex.base.words import spaced
from hermes_codex.bridge.copying import words
from hermes_codex.bridge.copying.stay import Stay
from hermes_codex.bridge.copying.workplace import Workplace
from hermes_codex.bridge.copying.workplaces import may_commit
from hermes_codex.bridge.running.watcher import Reading, Watcher
from hermes_codex.core import confinement
from hermes_codex.core.asking import APPROVED, WITHDRAWN, Decision
from hermes_codex.core.confinement import Blocked, Leeway, Need
from hermes_codex.core.options import READ_ONLY
from hermes_codex.core.receipt import MAX_COMMANDS, Receipt
from hermes_codex.core.sentences import say
from hermes_codex.core.settings import Settings
from hermes_codex.core.task import Task
from hermes_codex.executors.base import Executor, Report

LATE = 10.0  # past this, the bridge was not there when the run ended


def share_folder(one: Task, other: Task) -> bool:
    first, second = Path(one.options.workspace), Path(other.options.workspace)
    return not (one.isolated or other.isolated) and (first.is_relative_to(second) or second.is_relative_to(first))


def mark_shared(run_folder: Path) -> None:
    with contextlib.suppress(OSError):
        (run_folder / "shared").touch()


def take(settings: Settings, task: Task, watcher: Watcher, report: Report, ended: float, stay: Stay) -> Receipt:
    """Leave the run's workplace, and return its receipt. `report` has the work of all its turns."""
    tokens = _tokens_of(watcher)
    was_let_out = any(one.verdict == APPROVED for one in watcher.decisions)
    delay = time.time() - ended
    departure = stay.leave(watcher.activity())
    commands, started = tuple(report.commands.values()), task.started or task.created
    run_seconds = round(max(ended - started, 0), 3)
    # The last pause is stored as it was planned, and "try now" or a cancel may have cut it short.
    ran = sum(min(one.finished_at, ended) - one.attempt.started_at for one in watcher.readings if one.finished_at)
    paused = min(task.run.paused, max(run_seconds - ran, 0))
    caveats = [*departure.caveats]
    if delay > LATE:
        caveats.append(say("measured_afterwards", delay=duration(delay)))
    if was_let_out and task.isolated:
        caveats.append(words.LEFT_THE_COPY)
    if (watcher.folder / "shared").exists():
        caveats.append(say("shared_folder"))
    if paused:
        caveats.append(say("edits_in_pause", time=duration(paused)))
    receipt = Receipt(
        departure.changes,
        commands[-MAX_COMMANDS:],
        len(commands),
        tokens,
        queued_seconds=round(max(started - task.created, 0), 3),
        run_seconds=round(run_seconds - paused, 3),
        denied=tuple(report.denied),
        caveats=tuple(caveats),
        next_steps=departure.next_steps,
        conflicts=departure.conflicts,
        model=report.hindsight.model,
    )
    receipt = _with_sandbox(receipt, task, report, settings, Workplace.of(watcher.folder))
    return _with_decisions(receipt, watcher.decisions, watcher.executor)


def _with_sandbox(receipt: Receipt, task: Task, report: Report, settings: Settings, workplace: Workplace) -> Receipt:
    """Return the receipt with the sandbox that was in force, and what that blocked."""
    found = report.hindsight.in_force
    leeway = Leeway(task.options, found, settings.policy, settings.approvals, may_commit(settings.policy, task.owner))
    is_held_back = workplace.is_read_only and task.options.sandbox != READ_ONLY

    def remedy(one: Blocked) -> str:
        is_a_write = one.need in (Need.WRITE, Need.GIT, Need.ESCALATION, Need.PERMISSION)
        return say("choose_a_repository") if is_held_back and is_a_write else leeway.remedy(one.need, one.what)

    blocked = tuple(
        replace(one, remedy=spaced(one.remedy, remedy(one))) for one in report.hindsight.blocked[:MAX_COMMANDS]
    )
    added = confinement.additions(task.options, found.network, found.extra_roots) if found else []
    denied = tuple(one.what for one in blocked) or receipt.denied
    return replace(receipt, in_force=found, added=tuple(added), blocked=blocked, denied=denied)


def _with_decisions(receipt: Receipt, decisions: list[Decision], executor: Executor) -> Receipt:
    """Return the receipt with the agent's requests. What was asked for and decided no longer counts as blocked."""
    if not decisions:
        return receipt
    blocked = [one for one in receipt.blocked if not any(executor.is_about(d, one) for d in decisions)]
    waited = sum(one.seconds for one in decisions)
    # An agent announces a command before it asks, and one that was never decided never ran.
    withdrawn = {one_line(one.subject, 500) for one in decisions if one.verdict == WITHDRAWN}
    withdrawn -= {one_line(one.subject, 500) for one in decisions if one.verdict == APPROVED}
    ran = tuple(one for one in receipt.commands if one.exit_code is not None or one.command not in withdrawn)
    return replace(
        receipt,
        commands=ran,
        command_count=receipt.command_count - len(receipt.commands) + len(ran),
        decisions=tuple(decisions[-MAX_COMMANDS:]),
        blocked=tuple(blocked),
        denied=tuple(one.what for one in blocked),
        run_seconds=round(max(receipt.run_seconds - waited, 0), 3),
    )


def _tokens_of(watcher: Watcher) -> dict[str, int]:
    """Return the tokens of all the turns of a run."""
    tokens = collections.Counter[str]()
    for reading in watcher.readings:
        if reading.is_turn and reading.report.began:
            tokens.update(_attempt_tokens(reading, watcher))
    return dict(tokens)


def _attempt_tokens(reading: Reading, watcher: Watcher) -> dict[str, int]:
    """Return one attempt's tokens. An agent that gives only its thread's total has the earlier total taken off."""
    report, spec = reading.report, reading.attempt.spec
    if report.hindsight.tokens:
        return report.hindsight.tokens
    is_last = reading is watcher.readings[-1]
    total = report.tokens or (watcher.executor.session_facts(report.session_id).tokens if is_last else {})
    before = spec.tokens_before if report.session_id == spec.session_id else {}
    return {name: max(number - before.get(name, 0), 0) for name, number in total.items()}
