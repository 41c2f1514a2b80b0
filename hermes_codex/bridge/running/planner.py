"""Writes a run's attempts: which thread, which prompt and which command."""

from __future__ import annotations

import math
import os
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from hermes_codex.access.origin import ORIGIN_VARIABLE, Origin
from hermes_codex.base.errors import SetupError
from hermes_codex.base.files import key_for
from hermes_codex.base.system import programs
from hermes_codex.bridge.copying.workplace import Workplace
from hermes_codex.bridge.ledger import Ledger
from hermes_codex.bridge.running.doors import door_files
from hermes_codex.bridge.running.supplies import Supplies
from hermes_codex.core import briefing
from hermes_codex.core.asking import ASK, NEVER
from hermes_codex.core.sentences import say
from hermes_codex.core.settings import Settings
from hermes_codex.core.task import Task
from hermes_codex.executors.base import Executor, Invocation, SessionFacts, Turn
from hermes_codex.executors.turns import turn_for
from hermes_codex.runs.attempt import Attempt, Spec
from hermes_codex.runs.run_files import CHORE, COMMAND, RUN_VARIABLE, TURN
from hermes_codex.store.work_area import WorkArea


@dataclass(frozen=True)
class Assignment:
    """What a step has the agent do."""

    session_id: str  # the thread to resume, if any
    prompt: str = ""  # the whole of it; blank for the task's own, with the bridge's preface
    is_review: bool = False
    chore_limit: float = 0.0  # if it is no part of the task's work, the seconds that it may take


def run_mark(task: Task) -> str:
    """Return the mark of every process of a task's run. It follows from the task, so it outlasts the run's files."""
    return key_for(task.id, repr(task.created))


class Planner:
    """Makes the attempts of every run."""

    def __init__(self, settings: Settings, ledger: Ledger, executors: Mapping[str, Executor]) -> None:
        self._settings, self._ledger, self._executors = settings, ledger, executors
        self._supplies = Supplies(settings, ledger)

    def session_of(self, task: Task) -> str:
        """Return the id of the thread that a run goes on in. Ask only now, when the last turn has saved it."""
        session = self._ledger.conversation(task.owner, task.context_id).session_for(task.options)
        return task.run.session_id or (session.id if session and not task.run.thread_was_gone else "")

    def turn_of(self, task: Task, folder: Path, elsewhere: Workplace | None = None) -> tuple[Turn, tuple[str, ...]]:
        """Return the place and the sandbox of a task's attempt in `folder`, with notes for the caller.

        Raises a BridgeError if the task may not run, and an OSError if not just now.
        """
        settings, executor = self._settings, self._executors[task.options.agent]
        # The task may have waited through a restart with tighter limits, or its folder may have become a link.
        if settings.policy.choose(task.options, {}) != task.options:
            raise SetupError(say("no_longer_allowed"))
        executor.check(task.options)
        shown = WorkArea(settings.state).shown_to(task)
        shown.mkdir(parents=True, exist_ok=True)
        turn = replace(turn_for(settings, task.options, task.owner), folder=folder, shown=shown, patience=Turn.patience)
        return self._supplies.added_to((elsewhere or Workplace.of(folder.parent)).moved(turn), task, executor)

    def agent_attempt(self, task: Task, folder: Path, step: str, assignment: Assignment) -> Attempt:
        """Write an attempt of the agent's. Raises a BridgeError if that cannot be, or an OSError if not just now."""
        settings, executor, state = self._settings, self._executors[task.options.agent], task.run
        (turn, notes), workplace = self.turn_of(task, folder), Workplace.of(folder.parent)
        session_id, is_chore = assignment.session_id, bool(assignment.chore_limit)
        files, is_first = self._attached(task, turn), not (state.began or state.has_had_a_turn)
        turn = replace(
            turn,
            session_id=session_id,
            images=task.images if is_first else (),
            image_files=tuple(path for path, is_image in files.items() if is_image and is_first),
            fork_of="" if session_id else task.fork_of,
            is_review=assignment.is_review,
            approvals=NEVER if is_chore or task.is_aside else task.options.approvals or settings.approvals,
        )
        if task.options.effort and task.options.effort not in executor.efforts(turn):  # it was chosen for another model
            turn = replace(turn, options=replace(turn.options, effort=""))
            notes += (say("effort_dropped", name=task.options.effort),)
        invocation = executor.invocation(turn)
        before = executor.session_facts(session_id) if session_id else SessionFacts()
        spec = replace(
            self._spec(task, turn, invocation, step),
            kind=CHORE if is_chore else TURN,
            timeout=min(settings.run_timeout - state.worked, assignment.chore_limit or math.inf),
            session_id=session_id,
            thread_was_gone=state.thread_was_gone,
            tokens_before=before.tokens,
            transcript_from=before.transcript_bytes,
            notes=(*notes, *invocation.notes, *workplace.for_sender),
            corrections=() if is_chore else tuple(one.id for one in task.unheard),
            corrections_before=len(task.corrections),
            channel=invocation.channel,
            approval_wait=settings.approval_wait if turn.approvals == ASK else 0.0,
        )
        prompt = briefing.continuation(workplace.redirected(task)) if state.began else assignment.prompt
        prompt = prompt or briefing.full_prompt(
            workplace.redirected(task),
            allow_callback=settings.allow_callback,
            earlier=[] if session_id else self._last_exchanges(task),
            files=list(files),
            notes=(*invocation.for_agent, *workplace.for_agent),
        )
        written = {**invocation.files, **door_files(settings, self._executors, turn, task.owner)}
        return Attempt.create(folder, spec, prompt, written)

    def command_attempt(self, task: Task, turn: Turn, step: str, command: str) -> Attempt:
        """Write an attempt that runs one shell command in the turn's sandbox, with no model."""
        copy = turn.in_copy  # a command that names the checkout would otherwise check that
        there = Workplace(turn.options.workspace, str(copy.root), str(copy.checkout)) if copy else Workplace()
        run = there.redirected(replace(task, prompt=command)).prompt
        invocation = self._executors[task.options.agent].command_invocation(turn, _with_joined_streams(run))
        spec = replace(self._spec(task, turn, invocation, step), kind=COMMAND, command=command)
        written = {**invocation.files, **door_files(self._settings, self._executors, turn, task.owner)}
        return Attempt.create(turn.folder, spec, "", written)

    def _spec(self, task: Task, turn: Turn, invocation: Invocation, step: str) -> Spec:
        program = invocation.program or turn.program
        assert program
        argv, variables = programs.command_for(program, invocation.arguments)
        origin = Origin.RUN_WITH_CALLBACK if self._settings.allow_callback else Origin.RUN
        added = {**invocation.variables, **variables, RUN_VARIABLE: run_mark(task), ORIGIN_VARIABLE: origin.value}
        return Spec(tuple(argv), turn.options.workspace, added, self._settings.run_timeout, step=step)

    def _attached(self, task: Task, turn: Turn) -> dict[Path, bool]:
        """Copy a task's attachments to where its run can read them. Returns whether each is an image."""
        assert turn.shown
        for one in task.attachments:
            shutil.copyfile(self._settings.state.attachments / key_for(task.id) / one.name, turn.shown / one.name)
        return {turn.shown / one.name: one.is_image for one in task.attachments}

    def _last_exchanges(self, task: Task) -> list[Task]:
        """Return the tasks that a new thread should know of, from the one that it replaces."""
        recent = self._ledger.conversation(task.owner, task.context_id).recent
        before = self._ledger.conversation(task.owner, task.predecessor).recent if task.predecessor else ()
        return [earlier for earlier in self._ledger.find(before + recent) if earlier.session_id][-3:]


def _with_joined_streams(command: str) -> str:
    """Return the command with its errors among its output, and with pipes that fail if any of their parts does."""
    return command if os.name == "nt" else f"exec 2>&1; (set -o pipefail) 2>/dev/null && set -o pipefail\n{command}"
