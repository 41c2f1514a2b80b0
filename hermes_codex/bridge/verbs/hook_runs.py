"""Runs one of the person's git hooks in an agent's sandbox, with a keeper that holds it to its time limit."""

from __future__ import annotations

import time
import uuid
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from hermes_codex.base.errors import BridgeError
from hermes_codex.base.redact import redact
from hermes_codex.bridge.copying.workplace import Workplace
from hermes_codex.bridge.copying.workplaces import Workplaces
from hermes_codex.bridge.history.shown_text import without_escapes
from hermes_codex.bridge.ledger import Ledger
from hermes_codex.bridge.running.planner import Planner
from hermes_codex.core.options import WORKSPACE_WRITE
from hermes_codex.core.run_actions import SANDBOX_RETRIES
from hermes_codex.core.sentences import say
from hermes_codex.core.task import Direction, State, Task
from hermes_codex.executors import lone_command
from hermes_codex.executors.base import STARTED
from hermes_codex.runs.attempt import Attempt, Exit
from hermes_codex.runs.keepers import Keepers
from hermes_codex.store.work_area import WorkArea
from hermes_codex.worktree.git_dir import small_file

if TYPE_CHECKING:
    from hermes_codex.copies.scratch import ScratchCopy

HOOK_SECONDS = 240.0
_POLL, _KEEPERS_PATIENCE, _OUTPUT_BYTES = 0.02, 30.0, 2**16


class HookRuns:
    """Runs hooks with one conversation's agent and network. They may write in their scratch copy alone."""

    def __init__(self, workplaces: Workplaces, ledger: Ledger, owner: str, context_id: str) -> None:
        self._workplaces, self._ledger, self._owner, self._context_id = workplaces, ledger, owner, context_id

    def run(self, place: ScratchCopy, folder: Path, command: str) -> tuple[int | None, str]:
        """Return the command's exit code and its output, or None and the reason if it did not run to its end."""
        settings, task = self._workplaces.settings, self._task_in(place.checkout)
        if not self._workplaces.is_sandboxed(task):
            return None, say("command_no_sandbox")
        limited = replace(settings, run_timeout=min(settings.run_timeout, HOOK_SECONDS))
        planner, executors = Planner(limited, self._ledger, self._workplaces.executors), self._workplaces.executors
        try:
            workplace = Workplace(str(place.root), str(place.root), str(place.checkout))
            for files in (folder / str(number + 1) for number in range(SANDBOX_RETRIES + 1)):
                try:
                    turn, _ = planner.turn_of(task, files, workplace)
                    turn = replace(turn, read_only=(*turn.read_only, *place.read_only))
                    attempt = planner.command_attempt(task, turn, "hook", command)
                    ending = _to_its_end(attempt, Keepers(settings.environ))
                finally:
                    executors[task.options.agent].tidy(files)
                if ending.stopped or lone_command.has_started(attempt.errors):
                    break
        except BridgeError as error:
            return None, str(error)
        finally:
            WorkArea(settings.state).clear(task)
        before, has_started, errors = small_file(attempt.errors).decode(errors="replace").partition(STARTED)
        output = f"{attempt.printed(_OUTPUT_BYTES)}{errors if has_started else before}{ending.error}"
        return ending.code if has_started and not ending.stopped else None, redact(without_escapes(output))

    def _task_in(self, checkout: Path) -> Task:
        """Return a task that is stored nowhere, and only gives the planner its options."""
        policy, now = self._workplaces.settings.policy, time.time()
        remembered = self._ledger.conversation(self._owner, self._context_id).options
        options = replace(policy.inherit(remembered, {}, {}), sandbox=WORKSPACE_WRITE)
        if policy.inside(checkout, "", policy.roots):
            options = replace(options, workspace=str(checkout))
        task = Task(str(uuid.uuid4()), Direction.OUTBOUND, State.RUNNING, self._context_id, "", now, now)
        return replace(task, owner=self._owner, options=options, isolated=True)


def _to_its_end(attempt: Attempt, keepers: Keepers) -> Exit:
    try:
        while not (ending := attempt.ending()):
            if attempt.needs_keeper:
                attempt.launch(keepers)
            elif attempt.overdue() > _KEEPERS_PATIENCE:
                attempt.kill("timeout")
            time.sleep(_POLL)
        return ending
    finally:
        attempt.close()
