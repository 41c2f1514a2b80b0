"""Takes a run's receipt: the workspace before and after, and what the agent's output showed."""

from __future__ import annotations

import contextlib
import time
from dataclasses import replace
from pathlib import Path

from hermes_codex.base.text import duration
from hermes_codex.base.words import spaced
from hermes_codex.bridge.copying import words
from hermes_codex.bridge.copying.stay import Departure
from hermes_codex.bridge.copying.workplace import Workplace
from hermes_codex.bridge.copying.workplaces import may_commit
from hermes_codex.core import confinement
from hermes_codex.core.confinement import Blocked, Leeway, Need
from hermes_codex.core.options import READ_ONLY
from hermes_codex.core.receipt import MAX_COMMANDS, Receipt
from hermes_codex.core.sentences import say
from hermes_codex.core.settings import Settings
from hermes_codex.core.task import Task
from hermes_codex.executors.base import Report

LATE = 10.0  # past this, the bridge was not there when the run ended


def share_folder(one: Task, other: Task) -> bool:
    first, second = Path(one.options.workspace), Path(other.options.workspace)
    return not (one.isolated or other.isolated) and (first.is_relative_to(second) or second.is_relative_to(first))


def mark_shared(run_folder: Path) -> None:
    with contextlib.suppress(OSError):
        (run_folder / "shared").touch()


def lateness(ended: float) -> tuple[str, ...]:
    """Return a caveat if the bridge was not there when the run ended."""
    delay = time.time() - ended
    return (say("measured_afterwards", delay=duration(delay)),) if delay > LATE else ()


def write(
    task: Task,
    run_folder: Path,
    report: Report,
    tokens: dict[str, int],
    ended: float,
    departure: Departure,
    *,
    approved: bool,
) -> Receipt:
    """Make a run's receipt. `approved` says that something was let out of the sandbox."""
    caveats = [*departure.caveats, *([words.LEFT_THE_COPY] if approved and task.isolated else [])]
    if (run_folder / "shared").exists():
        caveats.append(say("shared_folder"))
    commands, started = tuple(report.commands.values()), task.started or task.created
    return Receipt(
        departure.changes,
        commands[-MAX_COMMANDS:],
        len(commands),
        tokens,
        queued_seconds=round(max(started - task.created, 0), 3),
        run_seconds=round(max(ended - started, 0), 3),
        denied=tuple(report.denied),
        caveats=tuple(caveats),
        next_steps=departure.next_steps,
        conflicts=departure.conflicts,
        model=report.hindsight.model,
    )


def with_sandbox(receipt: Receipt, task: Task, report: Report, settings: Settings, workplace: Workplace) -> Receipt:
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
