"""Writes a run's attempts: which thread, which prompt and which command."""

from __future__ import annotations

import shutil
from collections.abc import Mapping
from dataclasses import replace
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
from hermes_codex.core.waiting import RunState
from hermes_codex.executors.base import Executor, SessionFacts, Turn
from hermes_codex.executors.turns import turn_for
from hermes_codex.runs.attempt import Attempt, Spec
from hermes_codex.runs.run_files import RUN_VARIABLE
from hermes_codex.store.work_area import WorkArea

COMPACTION_TIMEOUT = 300.0


def run_mark(task: Task) -> str:
    """The value that marks every process of a task's run. It follows from the task, so it outlasts the run's files."""
    return key_for(task.id, repr(task.created))


class Planner:
    """Makes the attempts of every run."""

    def __init__(self, settings: Settings, ledger: Ledger, executors: Mapping[str, Executor]) -> None:
        self._settings, self._ledger, self._executors = settings, ledger, executors
        self._supplies = Supplies(settings, ledger)

    def next_attempt(self, task: Task, folder: Path, state: RunState) -> Attempt:
        """Write the attempt that follows `state`. The thread is chosen only now, when the last turn has saved it."""
        session = self._ledger.conversation(task.owner, task.context_id).session_for(task.options)
        session_id = state.session_id or (
            session.id if session and not (state.thread_was_gone or task.is_review) else ""
        )
        can_compact = bool(session_id and self._executors[task.options.agent].compaction_prompt)
        return self.attempt(
            replace(task, run=state),
            folder / str(state.settled + 1),
            session_id,
            compacting=task.compact_first and can_compact and not state.settled,
            thread_was_gone=state.thread_was_gone,
        )

    def first_attempt(self, task: Task, folder: Path) -> Attempt:
        return self.next_attempt(task, folder, RunState())

    def turn_of(self, task: Task, folder: Path) -> tuple[Turn, tuple[str, ...]]:
        """Return the place and the sandbox of a task's attempt in `folder`, with notes for the caller.

        Raises a BridgeError if the task may not run, and an OSError if not just now.
        """
        settings, executor = self._settings, self._executors[task.options.agent]
        # The task may have waited through a restart with tighter limits, or its folder may have become a link.
        if settings.policy.choose(task.options, {}) != task.options:
            raise SetupError(
                "The task's sandbox, network or workspace is no longer allowed. Nothing was run. Send it again."
            )
        executor.check(task.options)
        shown = WorkArea(settings.state).shown_to(task)
        shown.mkdir(parents=True, exist_ok=True)
        turn = replace(turn_for(settings, task.options, task.owner), folder=folder, shown=shown, patience=Turn.patience)
        return self._supplies.added_to(Workplace.of(folder.parent).moved(turn), task, executor)

    def attempt(
        self, task: Task, folder: Path, session_id: str, *, compacting: bool = False, thread_was_gone: bool = False
    ) -> Attempt:
        """Write one attempt. Raises a BridgeError if it cannot be made, and an OSError if not just now."""
        settings, executor, options = self._settings, self._executors[task.options.agent], task.options
        (turn, notes), workplace = self.turn_of(task, folder), Workplace.of(folder.parent)
        assert turn.shown
        for one in task.attachments:
            shutil.copyfile(settings.state.attachments / key_for(task.id) / one.name, turn.shown / one.name)
        files = {turn.shown / one.name: one.is_image for one in task.attachments}
        turn = replace(
            turn,
            session_id=session_id,
            images=() if task.run.began else task.images,
            image_files=tuple(path for path, is_image in files.items() if is_image and not task.run.began),
            fork_of="" if session_id else task.fork_of,
            approvals=NEVER if compacting or task.is_review else options.approvals or settings.approvals,
        )
        if options.effort and options.effort not in executor.efforts(turn):  # it was chosen for another model
            turn = replace(turn, options=replace(turn.options, effort=""))
            notes += (say("effort_dropped", name=options.effort),)
        invocation = executor.invocation(turn)
        assert turn.program
        argv, variables = programs.command_for(turn.program, invocation.arguments)
        before = executor.session_facts(session_id) if session_id else SessionFacts()
        origin = Origin.RUN_WITH_CALLBACK if settings.allow_callback else Origin.RUN
        spec = Spec(
            tuple(argv),
            turn.options.workspace,
            {**invocation.variables, **variables, RUN_VARIABLE: run_mark(task), ORIGIN_VARIABLE: origin.value},
            min(settings.run_timeout, COMPACTION_TIMEOUT) if compacting else settings.run_timeout - task.run.worked,
            session_id,
            compacting,
            thread_was_gone,
            before.tokens,
            before.transcript_bytes,
            (*notes, *invocation.notes, *workplace.for_sender),
            () if compacting else tuple(one.id for one in task.unheard),
            len(task.corrections),
            invocation.channel,
            settings.approval_wait if turn.approvals == ASK else 0.0,
        )
        earlier = [] if session_id else self._last_exchanges(task)
        prompt = workplace.review or briefing.full_prompt(
            workplace.redirected(task),
            allow_callback=settings.allow_callback,
            earlier=earlier,
            files=list(files),
            notes=(*invocation.for_agent, *workplace.for_agent),
        )
        prompt = briefing.continuation(workplace.redirected(task)) if task.run.began else prompt
        written = {**invocation.files, **door_files(settings, self._executors, turn, task.owner)}
        return Attempt.create(folder, spec, executor.compaction_prompt if compacting else prompt, written)

    def _last_exchanges(self, task: Task) -> list[Task]:
        """What a new thread should know of the one that it replaces."""
        recent = self._ledger.conversation(task.owner, task.context_id).recent
        before = self._ledger.conversation(task.owner, task.predecessor).recent if task.predecessor else ()
        return [earlier for earlier in self._ledger.find(before + recent) if earlier.session_id][-3:]
