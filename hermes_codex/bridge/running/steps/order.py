"""The order of a run's steps."""

from __future__ import annotations

from hermes_codex.bridge.running.steps import check, check_unedited, compact, join, repair, review, set_up, work
from hermes_codex.bridge.running.steps.base import Step
from hermes_codex.core.task import Task

ORDER = (
    join.Join(),
    compact.Compact(),
    set_up.SetUp(),
    review.Review(),
    work.Work(),
    join.Resolve(),
    check.RunCheck(),
    repair.Repair(),
    check_unedited.CheckUnedited(),
)
STEPS = {step.name: step for step in ORDER}


def next_step(task: Task) -> Step | None:
    """Return the first step that is due, or None if the run is over. A failure ends it."""
    has_failed = any(result.failure for result in task.run.done)
    return None if has_failed else next((step for step in ORDER if step.is_due(task)), None)
