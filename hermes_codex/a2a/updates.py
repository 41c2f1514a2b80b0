"""Writes the updates of a stream, which follow its first payload, the task itself."""

from __future__ import annotations

from hermes_codex.a2a.standard import V1, Standard, context_of, metadata
from hermes_codex.base.files import Json
from hermes_codex.base.text import clip, iso_time
from hermes_codex.core.events import MAX_DETAIL, Event
from hermes_codex.core.task import State, Task


def standing(dialect: Standard, task: Task, *, last: bool) -> Json:
    return _status_update(dialect, task, dialect.status(task), metadata(task), last=last)


def progress(dialect: Standard, task: Task, event: Event) -> Json:
    """Return one step of the run as the message of a "working" status update."""
    message = dialect.message(task, "agent", f"{task.id}-event-{event.seq}", clip(event.text, MAX_DETAIL))
    status = {"state": dialect.state(State.RUNNING), "timestamp": iso_time(event.at), "message": message}
    details = {"event": event.kind, "item": event.item, "status": event.status, "output": event.output}
    given: Json = {name: value for name, value in details.items() if value}
    given |= {} if event.exit_code is None else {"exitCode": event.exit_code}
    return _status_update(dialect, task, status, given, last=False)


def result(dialect: Standard, task: Task) -> Json:
    update = _ids(task) | {"artifact": dialect.artifact(task), "lastChunk": True}
    return {"artifactUpdate": update} if dialect is V1 else dialect.tagged("artifact-update", update)


def _status_update(dialect: Standard, task: Task, status: Json, details: Json, *, last: bool) -> Json:
    update = _ids(task) | {"status": status, "metadata": details}
    return {"statusUpdate": update} if dialect is V1 else dialect.tagged("status-update", update | {"final": last})


def _ids(task: Task) -> Json:
    return {"taskId": task.id, "contextId": context_of(task)}
