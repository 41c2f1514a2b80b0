"""The step that runs the person's set-up command, once in each new private copy."""

from __future__ import annotations

from dataclasses import replace

from hermes_codex.base.text import one_line
from hermes_codex.base.words import spaced, stacked
from hermes_codex.bridge.running.steps.base import Scene, Step
from hermes_codex.bridge.running.steps.commands import ending_of
from hermes_codex.bridge.running.watcher import Reading
from hermes_codex.core.checks import quoted
from hermes_codex.core.options import PACKAGES, READ_ONLY
from hermes_codex.core.sentences import say
from hermes_codex.core.task import Task
from hermes_codex.core.waiting import Failure, StepResult
from hermes_codex.runs.attempt import Attempt


class SetUp(Step):
    name = "setup"

    def is_due(self, task: Task) -> bool:
        may_write = task.isolated and task.options.sandbox != READ_ONLY
        return bool(task.options.command("setup")) and may_write and not (self.results_in(task) or task.is_aside)

    def prepare(self, scene: Scene) -> Attempt | StepResult:
        task, command, folder = scene.task, scene.task.options.setup, scene.enter()
        if scene.workplaces.custody.copies.is_set_up(scene.key, command):
            return StepResult(self.name)
        if not task.options.network and PACKAGES in scene.workplaces.settings.policy.choices("network"):
            task = replace(task, options=replace(task.options, network=PACKAGES))
        turn, _ = scene.planner.turn_of(task, folder)
        return scene.planner.command_attempt(task, turn, self.name, command)

    def result(self, scene: Scene, reading: Reading | None, failure: Failure | None) -> StepResult:
        if not reading:
            return StepResult(self.name, failure=failure)
        ran, command = ending_of(scene, reading, failure), scene.task.options.setup
        if ran.exit_code == 0 and not ran.obstacle:
            scene.workplaces.custody.copies.note_set_up(scene.key, command)
            return StepResult(self.name)
        why = ran.obstacle or say("setup_exited", status=ran.exit_code)
        heading = spaced(say("setup_failed", command=one_line(command, 100)), why)
        words = stacked(heading, *quoted(ran.output), say("setup_next"))
        return StepResult(self.name, failure=Failure("setup_failed", words))
