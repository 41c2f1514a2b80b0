"""Writes the dialect of the original: a bare task with 1.0's names and some fields of its own."""

from __future__ import annotations

from hermes_codex.a2a.standard import V1, bare_state_name, metadata
from hermes_codex.base.errors import InvalidParams
from hermes_codex.base.files import Json
from hermes_codex.base.text import iso_time, one_line
from hermes_codex.core.events import Event
from hermes_codex.core.task import State, Task

_EVENT_TYPES = {"user": "message", "assistant": "message", "tool": "tool", "system": "item"}


def state_name(state: str) -> str:
    """Return the original's name for a state. It had no queue, and its callers poll while a task is WORKING."""
    return "WORKING" if state in (State.QUEUED, State.RUNNING) else State(state).name


def states_named(name: str) -> list[str]:
    """Return our states that match a state's name, as any dialect spells it."""
    bare = bare_state_name(name).replace("SUBMITTED", "QUEUED")
    states = [state.value for state in State if bare in (state.name, state_name(state))]
    if not states:
        known = ", ".join(["working", *(state.value for state in State)])
        raise InvalidParams(f'"{one_line(name)}" is not a state. Use one of: {known}.')
    return states


class Legacy:
    name = "legacy"

    def sent(self, task: Task, history_length: int = 0) -> Json:
        return self.task(task)

    def task(self, task: Task, history_length: int = 0) -> Json:
        status: Json = {"state": f"TASK_STATE_{state_name(task.shown_state)}", "timestamp": iso_time(task.updated)}
        written: Json = {
            "id": task.id,
            "contextId": task.context_id,
            "status": status,
            "created_at": iso_time(task.created),
        }
        remarks = [one.words(task.agent_name) for one in task.remarks]
        texts = [task.status or task.answer, *((*remarks, *task.notices) if task.is_final else ())]
        if any(texts) or not task.call:
            ids = {"messageId": f"{task.id}-{task.state.value}", "contextId": task.context_id}
            status["message"] = ids | {"role": "ROLE_AGENT", "parts": [V1.text_part(text) for text in texts]}
        if task.state is State.COMPLETED:
            parts = [V1.text_part(task.answer), *map(V1.file_part, task.handouts)]
            written["artifacts"] = [V1.artifact(task) | {"parts": parts}]
        optional = {
            "session_id": task.session_id,
            "finished_at": task.finished and iso_time(task.finished),
            "last_heartbeat": task.heartbeat and iso_time(task.heartbeat),
            "resumed_from_new": task.thread_replaced,
            "queued": task.state is State.QUEUED,
            "metadata": metadata(task),
        }
        return written | {"summary": task.title} | {k: v for k, v in optional.items() if v} | _call_fields(task)


LEGACY = Legacy()


def _call_fields(task: Task) -> Json:
    if task.call is None:
        return {}
    return {
        "direction": task.direction.value,
        "source": task.call.source,
        "operation_id": task.call.operation_id,
        "profile": task.call.profile,
        "gateway_task_id": task.call.gateway_task_id,
        "gateway_state": task.call.gateway_state,
        "message_summary": task.title,
        "reply_summary": one_line(task.answer),
        "error_category": "" if task.state is State.COMPLETED else task.reason,
        "last_observed_at": iso_time(task.updated),
    }


def write_row(row: Json) -> Json:
    """Return an index row as one entry of `GET /tasks`."""
    inbound = row["direction"] == "inbound"
    return {
        "id": row["id"],
        "state": state_name(row["state"]),
        "queued": row["state"] == State.QUEUED,
        "contextId": row["context_id"],
        "created_at": iso_time(row["created"]),
        "finished_at": row["finished"] and iso_time(row["finished"]),
        "summary": row["title"],
        "direction": row["direction"],
        "last_observed_at": iso_time(row["updated"]) if inbound else "",
        "message_summary": row["title"] if inbound else "",
        "reply_summary": row["reply"] if inbound and row["state"] in (State.COMPLETED, State.INPUT_REQUIRED) else "",
        "noise": row["probe"],
    } | {name: row[name] for name in ("source", "gateway_task_id", "gateway_state", "agent", "workspace", "reason")}


def write_event(event: Event) -> Json:
    written = {
        "seq": event.seq,
        "type": "session" if event.kind == "session" else _EVENT_TYPES[event.role],
        "role": event.role,
        "ts": iso_time(event.at),
        "text": event.text,
        "kind": event.kind,
    }
    details = {"item": event.item, "status": event.status, "output": event.output, "exit_code": event.exit_code}
    return written | {name: value for name, value in details.items() if value not in ("", None)}
