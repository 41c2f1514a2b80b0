"""The step in which the agent reviews the conversation's changes, in a thread of its own."""

from __future__ import annotations

import contextlib

from hermes_codex.base.errors import BridgeError, NotFound
from hermes_codex.base.text import clip
from hermes_codex.base.words import has_note, spaced, stacked
from hermes_codex.bridge.running.conclusion import Conclusion
from hermes_codex.bridge.running.planner import Assignment
from hermes_codex.bridge.running.steps.base import Scene, Step
from hermes_codex.core.changes import Changes
from hermes_codex.core.receipt import file_lines
from hermes_codex.core.sentences import say
from hermes_codex.core.task import Task
from hermes_codex.core.waiting import Failure, StepResult
from hermes_codex.runs.attempt import Attempt

REVIEWED_BYTES = 200_000
_FINDINGS_TOLD = 4_000


class Review(Step):
    name = "review"

    def is_due(self, task: Task) -> bool:
        return task.verb == self.name and not task.run.has_had_a_turn

    def prepare(self, scene: Scene) -> Attempt | StepResult:
        task, custody = scene.task, scene.workplaces.custody
        try:
            changes = custody.copies.diff(scene.key, isolated=task.isolated, limit=REVIEWED_BYTES).changes
            if not changes.total:
                raise NotFound(say("nothing_to_review"))
        except NotFound as error:
            advice = say("review_the_copy") if not task.isolated and custody.had_unkept(scene.key) else ""
            words = stacked(spaced(str(error), advice), say("nothing_run"))
            return StepResult(self.name, failure=Failure("nothing_to_review", words))
        return self.agent(scene, Assignment(task.run.session_id, _prompt(task, changes), is_review=True))

    def conclude(self, scene: Scene, conclusion: Conclusion) -> Conclusion:
        """Pass the findings on to the conversation's own thread, which has not seen them."""
        if scene.task.verb == self.name and conclusion.answer:
            with contextlib.suppress(BridgeError):
                copies = scene.workplaces.custody.copies
                others = [one for one in copies.news(scene.key) if not has_note(one, "review_said")]
                copies.set_news(scene.key, [*others, say("review_said") + clip(conclusion.answer, _FINDINGS_TOLD)])
        return conclusion


def _prompt(task: Task, changes: Changes) -> str:
    opening = (
        f"This is task {task.id[:8]}. Review the changes in the patch below, which are already made in this folder. "
        "Other uncommitted edits here are not part of it. Change nothing. Report each fault that the patch brings "
        "in, the gravest first, with its file and line."
    )
    focus = f"The user asks you to focus on this:\n{task.argument}" if task.argument else ""
    return "\n\n".join(filter(None, [opening, focus, "\n".join(file_lines(changes)), changes.diff]))
