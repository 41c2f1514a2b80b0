"""The events in which a call made outside the bridge is reported, and what each does to its task."""

from __future__ import annotations

import hashlib
from dataclasses import replace

from hermes_codex.base.errors import InvalidParams
from hermes_codex.base.files import Json
from hermes_codex.base.text import clip, parse_time
from hermes_codex.core.options import Options
from hermes_codex.core.sentences import from_outside, say
from hermes_codex.core.task import MAX_ANSWER, Direction, ReportedCall, State, Task, advance

PHASES = ("started", "accepted", "state", "finished", "reconcile")
ANSWERED = "answered"  # the reason of a call that ended in a question, once a later call has answered it
EVENT_IDS_KEPT = 2_000  # far more than a call sends, even one that reports every poll
_NAMES = ("event_id", "operation_id", "source", "profile", "context_id", "gateway_task_id", "gateway_state", "state")
_TEXTS = ("observed_at", "error_category", "message", "message_summary", "reply", "reply_summary", "error", "notice")
_ENDINGS = {
    "COMPLETED": State.COMPLETED,
    "FAILED": State.FAILED,
    "CANCELED": State.CANCELED,
    "CANCELLED": State.CANCELED,
    "REJECTED": State.REJECTED,
    "INPUT_REQUIRED": State.INPUT_REQUIRED,
}


def checked(event: Json) -> Json:
    """Return the event with every text field present. Raises InvalidParams."""
    event = from_outside(event)
    if event.get("schema_version", 1) != 1:
        raise InvalidParams('"schema_version" must be 1. Use the MCP server that came with this bridge.')
    if event.get("phase") not in PHASES:
        raise InvalidParams(f'"phase" must be one of: {", ".join(PHASES)}.')
    fields = {name: "" if event.get(name) is None else event[name] for name in (*_NAMES, *_TEXTS, "workspace")}
    for name, value in fields.items():
        if not isinstance(value, str) or (name in _NAMES and len(value) > 256):
            raise InvalidParams(f'"{name}" must be a string{" of at most 256 characters" if name in _NAMES else ""}.')
    if not fields["event_id"] or not fields["operation_id"]:
        raise InvalidParams('An event needs an "event_id" and an "operation_id".')
    return event | fields | {"source": fields["source"] or "hermes_mcp"}


def call_task_id(event: Json) -> str:
    name = f"{event['source']}|{event['operation_id']}"
    return "inb-" + hashlib.sha256(name.encode("utf-8", "replace")).hexdigest()[:16]


def apply(task: Task | None, event: Json, now: float) -> Task:
    """Return the unfinished task, or a new one, after a checked event."""
    moment = _observed(event, now)
    task = task or _new_task(event, moment)
    call = task.call or ReportedCall(event["source"], event["operation_id"])
    timeout = event.get("timeout_seconds")
    call = replace(
        call,
        profile=call.profile or event["profile"],
        gateway_task_id=event["gateway_task_id"] or call.gateway_task_id,
        gateway_state=event["gateway_state"] or call.gateway_state,
        timeout=timeout if isinstance(timeout, (int, float)) and 0 < timeout < 1e9 else call.timeout,
        event_ids=(*call.event_ids, event["event_id"])[-EVENT_IDS_KEPT:],
    )
    prompt = task.prompt or event["message"] or event["message_summary"]
    task = replace(task, call=call, prompt=prompt, updated=max(moment, task.updated))

    # A "state" event can already say COMPLETED, but the reply only comes with the last one.
    ending = _ENDINGS.get((event["state"] or event["gateway_state"]).upper().removeprefix("TASK_STATE_"))
    if event["phase"] != "finished" and not (event["phase"] == "reconcile" and ending):
        return replace(task, status=event["notice"] or task.status)
    ending, reason = ending or State.FAILED, event["error_category"]
    answered = ending in (State.COMPLETED, State.INPUT_REQUIRED)
    return advance(
        task,
        ending,
        task.updated,
        answer=clip(event["reply"] or event["reply_summary"], MAX_ANSWER),
        reason=reason,
        status=event["error"] or ("" if answered else say("call_ended", reason=reason or ending.value)),
        notices=(event["notice"],) if event["notice"] else (),
    )


def _new_task(event: Json, moment: float) -> Task:
    task_id = call_task_id(event)
    context_id, options = event["context_id"] or task_id, Options(workspace=event["workspace"])
    return Task(
        task_id, Direction.INBOUND, State.RUNNING, context_id, "", moment, moment, started=moment, options=options
    )


def _observed(event: Json, now: float) -> float:
    try:
        return min(max(parse_time(event["observed_at"]), 0), now)
    except (ValueError, OverflowError):
        return now
