"""Puts calls straight into the history of a bridge that runs in this process."""

import time
import uuid

from hermes_codex.core.options import Options
from hermes_codex.core.task import Direction, ReportedCall, State, Task


def past_call(bridge, prompt, context=None, *, source="", profile="", at=None, **fields):
    """A `source` makes it a call that was only reported. Gives the task."""
    at, task_id = at or time.time(), fields.pop("id", str(uuid.uuid4()))
    state = fields.pop("state", State.COMPLETED)
    usual = {"started": at, "finished": None if state is State.RUNNING else at}
    if source:
        usual["call"] = ReportedCall(source, task_id, profile)
    else:
        usual["options"] = Options(bridge.inside.settings.policy.defaults.workspace, "workspace-write", "", "codex")
    direction = Direction.INBOUND if source else Direction.OUTBOUND
    task = Task(task_id, direction, state, context or f"ctx-{task_id}", prompt, at, at, **usual | fields)
    return bridge.inside.ledger.put(task).task
