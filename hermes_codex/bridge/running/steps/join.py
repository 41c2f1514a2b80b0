"""The steps that start a private copy from other conversations' work, and have its conflicts resolved."""

from __future__ import annotations

import contextlib
from dataclasses import replace

from hermes_codex.base.errors import BridgeError
from hermes_codex.base.text import one_line
from hermes_codex.bridge.copying.custody import key_of
from hermes_codex.bridge.running.conclusion import Conclusion
from hermes_codex.bridge.running.dependencies import named
from hermes_codex.bridge.running.planner import Assignment
from hermes_codex.bridge.running.steps.base import Scene, Step
from hermes_codex.core.checks import EDITED
from hermes_codex.core.sentences import say
from hermes_codex.core.task import JOIN, State, Task
from hermes_codex.core.verbs import RESOLVE
from hermes_codex.core.waiting import StepResult
from hermes_codex.core.workstream import context_name
from hermes_codex.runs.attempt import Attempt
from hermes_codex.worktree.limits import DIFF_BYTES

_WITHOUT_A_PROMPT = (JOIN, RESOLVE)
_RESOLVE = "Several sets of changes were combined here. Resolve each conflict so that all their work stays. Do no more."


class Join(Step):
    name = "join"

    def is_due(self, task: Task) -> bool:
        return bool(task.after or task.verb == RESOLVE) and not self.results_in(task)

    def prepare(self, scene: Scene) -> StepResult:
        task = scene.task
        carried = [warning for context_id in task.after for warning in _warnings_of(scene, context_id)]
        if not task.isolated:
            return StepResult(self.name, facts={"carried": carried})
        joined = scene.stay.join([key_of(task.owner, context_id) for context_id in task.after])
        if task.verb in _WITHOUT_A_PROMPT and not joined.conflicts:
            scene.enter()  # so that it has a receipt, even if nothing else runs
        return StepResult(
            self.name, facts={"carried": carried, "conflicts": bool(joined.conflicts), "notes": [*joined.notes]}
        )

    def conclude(self, scene: Scene, conclusion: Conclusion) -> Conclusion:
        task, own = scene.task, [one.facts for one in self.results_in(scene.task) if one.facts]
        if not own:
            return conclusion
        if task.verb in _WITHOUT_A_PROMPT and conclusion.state is State.COMPLETED and not task.run.has_had_a_turn:
            code = "nothing_to_resolve" if not task.after else "joined" if task.isolated else "waited_for"
            conclusion = replace(conclusion, answer=say(code, names=named(task.after)))
        carried = tuple(dict.fromkeys(own[0]["carried"]))
        if conclusion.receipt:
            receipt = replace(conclusion.receipt, carried=carried)
            if task.verb == JOIN and task.isolated:
                with contextlib.suppress(BridgeError):  # the receipt already says that the copy cannot be read
                    whole = scene.workplaces.custody.copies.diff(scene.key, isolated=True, limit=DIFF_BYTES)
                    receipt = replace(receipt, changes=whole.changes)
            conclusion = replace(conclusion, receipt=receipt)
        return conclusion.noting(*own[0].get("notes", ()), *(() if conclusion.receipt else carried))


class Resolve(Step):
    """The agent's turn in a task that has no prompt, if the work that it joins conflicts."""

    name = "resolve"

    def is_due(self, task: Task) -> bool:
        has_conflicts = any(result.facts.get("conflicts") for result in task.run.done)
        return task.verb in _WITHOUT_A_PROMPT and has_conflicts and not task.run.has_had_a_turn

    def prepare(self, scene: Scene) -> Attempt:
        scene = replace(scene, task=replace(scene.task, prompt=_RESOLVE))
        return self.agent(scene, Assignment(scene.planner.session_of(scene.task)))


def _warnings_of(scene: Scene, context_id: str) -> list[str]:
    conversation = scene.ledger.conversation(scene.task.owner, context_id)
    name, warnings = one_line(context_name(context_id), 40), [*conversation.carried]
    if (check := conversation.check) and check.verdict == EDITED:
        warnings.append(say("edited_tests_carried", name=name, paths=check.edited_named()))
    if (trouble := conversation.trouble) and trouble.task in scene.task.overlooks:
        warnings.append(say("trouble_carried", name=name, task=trouble.task[:8]))
    return warnings
