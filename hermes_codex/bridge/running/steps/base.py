"""What a step of a run is, and what it has to work with."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from hermes_codex.bridge.copying.custody import key_of
from hermes_codex.bridge.copying.stay import Stay
from hermes_codex.bridge.copying.workplaces import Workplaces
from hermes_codex.bridge.ledger import Ledger
from hermes_codex.bridge.running.conclusion import Conclusion
from hermes_codex.bridge.running.planner import Assignment, Planner
from hermes_codex.bridge.running.watcher import Reading, Watcher
from hermes_codex.core.conversation import Conversation
from hermes_codex.core.task import Task
from hermes_codex.core.waiting import Failure, StepResult
from hermes_codex.runs.attempt import Attempt


class Unwanted(Exception):
    """Raised while a step is prepared, if its task was canceled or the bridge is stopping."""


@dataclass(frozen=True)
class Scene:
    """A run as its steps see it."""

    task: Task
    ledger: Ledger
    watcher: Watcher
    planner: Planner
    workplaces: Workplaces
    stay: Stay
    is_unwanted: Callable[[], bool]

    @property
    def folder(self) -> Path:
        return self.watcher.folder

    @property
    def conversation(self) -> Conversation:
        return self.ledger.conversation(self.task.owner, self.task.context_id)

    @property
    def key(self) -> str:
        """Return the conversation's name among the copies."""
        return key_of(self.task.owner, self.task.context_id)

    def enter(self) -> Path:
        """Get the workplace ready for an attempt, and return the folder for that attempt's files."""
        self.stay.enter(self.task.run, self.is_unwanted)
        if self.is_unwanted():
            raise Unwanted
        return self.folder / str(self.task.run.settled + 1)


class Step:
    """One kind of step. A subclass names itself, says when it is due, and prepares its attempt."""

    name = ""  # it is stored, so it must never change

    def is_due(self, task: Task) -> bool:
        """Return True if this step is still to come. Look only at the task, so that a restart decides alike."""
        raise NotImplementedError

    def prepare(self, scene: Scene) -> Attempt | StepResult:
        """Write the step's next attempt, or return its result if it needs none. Raises a BridgeError."""
        raise NotImplementedError

    def result(self, scene: Scene, reading: Reading | None, failure: Failure | None) -> StepResult:
        """Return what came of the step. `reading` is its last attempt. After a crash this is called again."""
        return StepResult(self.name, bool(reading and reading.is_turn), failure)

    def conclude(self, scene: Scene, conclusion: Conclusion) -> Conclusion:
        """Add this step's part to the task's result. It is called for every step, and after a crash again."""
        return conclusion

    def results_in(self, task: Task) -> list[StepResult]:
        return [result for result in task.run.done if result.step == self.name]

    def agent(self, scene: Scene, assignment: Assignment) -> Attempt:
        """Write an attempt in which the agent does that."""
        return scene.planner.agent_attempt(scene.task, scene.enter(), self.name, assignment)
