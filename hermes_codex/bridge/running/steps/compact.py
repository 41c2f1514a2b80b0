"""The step in which the agent shortens a thread that has grown large."""

from __future__ import annotations

from hermes_codex.bridge.running.conclusion import Conclusion
from hermes_codex.bridge.running.planner import Assignment
from hermes_codex.bridge.running.steps.base import Scene, Step
from hermes_codex.bridge.running.watcher import Reading
from hermes_codex.core.sentences import say
from hermes_codex.core.task import Task
from hermes_codex.core.waiting import Failure, StepResult
from hermes_codex.runs.attempt import Attempt

_TIME_LIMIT = 300.0


class Compact(Step):
    name = "compact"

    def is_due(self, task: Task) -> bool:
        return task.compact_first and not (self.results_in(task) or task.run.settled)

    def prepare(self, scene: Scene) -> Attempt | StepResult:
        session_id, prompt = scene.planner.session_of(scene.task), scene.watcher.executor.compaction_prompt
        if not (session_id and prompt):
            return StepResult(self.name)
        return self.agent(scene, Assignment(session_id, prompt, chore_limit=_TIME_LIMIT))

    def result(self, scene: Scene, reading: Reading | None, failure: Failure | None) -> StepResult:
        return StepResult(self.name, failure=None if reading else failure)  # the task goes ahead however that went

    def conclude(self, scene: Scene, conclusion: Conclusion) -> Conclusion:
        task = scene.task
        return conclusion.noting(say("compacted", agent=task.agent_name)) if task.compact_first else conclusion
