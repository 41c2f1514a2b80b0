"""The step in which the agent works on the task's prompt."""

from __future__ import annotations

import contextlib

from hermes_codex.base.errors import BridgeError
from hermes_codex.bridge.running.conclusion import Conclusion
from hermes_codex.bridge.running.planner import Assignment
from hermes_codex.bridge.running.steps.base import Scene, Step
from hermes_codex.core.task import Task
from hermes_codex.runs.attempt import Attempt


class Work(Step):
    name = "work"

    def is_due(self, task: Task) -> bool:
        return not (task.verb or task.run.has_had_a_turn)

    def prepare(self, scene: Scene) -> Attempt:
        return self.agent(scene, Assignment(scene.planner.session_of(scene.task)))

    def conclude(self, scene: Scene, conclusion: Conclusion) -> Conclusion:
        custody = scene.workplaces.custody
        if conclusion.session_id and not scene.task.verb and not custody.is_empty:
            with contextlib.suppress(BridgeError):
                custody.copies.set_news(scene.key, [])  # the agent has had them
        return conclusion
