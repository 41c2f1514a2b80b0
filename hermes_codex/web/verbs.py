"""A2A's methods, once for every dialect and binding: read the params, ask the service, write the result."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, replace

from hermes_codex.a2a import reading
from hermes_codex.a2a.dialects import Dialect
from hermes_codex.a2a.legacy import LEGACY, states_named
from hermes_codex.a2a.standard import context_of
from hermes_codex.bridge.assembly import Bridge
from hermes_codex.core.message import Message
from hermes_codex.core.task import OPERATOR, State
from hermes_codex.errors import InvalidParams, NotCancelable, UnsupportedOperation
from hermes_codex.files import Json
from hermes_codex.web.messages import Request

QUERY_LIMIT = 500


@dataclass(frozen=True)
class Call:
    bridge: Bridge
    request: Request
    dialect: Dialect
    params: Json
    owner: str = OPERATOR


def send(call: Call) -> Json:
    service, caller = call.bridge.service, call.request.caller
    message, history_length = read_message(call), reading.history_length(reading.configuration(call.params))
    with service.send(message, caller.still_there) as (ticket, patience):
        caller.wait(ticket.done, patience)
    task = service.describe(ticket.task)
    # A workstream has two names, and the task may have been made under the other one.
    return call.dialect.sent(replace(task, caller_context=message.context_id or task.caller_context), history_length)


def get(call: Call) -> Json:
    task = call.bridge.service.get(reading.task_id(call.params), call.owner)
    return call.dialect.task(task, reading.history_length(call.params))


def cancel(call: Call) -> Json:
    task = call.bridge.service.cancel(reading.task_id(call.params), call.owner)
    if task.is_final and task.state is not State.CANCELED and call.dialect is not LEGACY:
        raise NotCancelable(f"Task {task.id} had already ended as {task.state.value}. Get it to see the result.")
    return call.dialect.task(task)


def query(call: Call) -> Json:
    """The original's own listing."""
    named = call.params.get("states") or call.params.get("state") or []
    names = named if isinstance(named, list) else [named]
    if not all(isinstance(name, str) for name in names):
        raise InvalidParams('"states" must be an array of strings, or "state" a string.')
    rows = call.bridge.history.rows(states={state for name in names for state in states_named(name)})
    ids = [row["id"] for row in itertools.islice(rows, QUERY_LIMIT + 1)]
    tasks = sorted(call.bridge.ledger.find(ids[:QUERY_LIMIT]), key=lambda task: -task.created)
    written = [call.dialect.task(call.bridge.service.describe(task)) for task in tasks]
    return {"tasks": written, "truncated": len(ids) > QUERY_LIMIT}


def read_message(call: Call) -> Message:
    message = replace(reading.message(call.params), dialect=call.dialect.name, owner=call.owner)
    if call.dialect is LEGACY or not (named := reading.continued_task(call.params)):
        return message
    task = call.bridge.service.get(named, call.owner)
    if message.context_id not in ("", task.context_id, task.caller_context):
        raise InvalidParams(f'Task {task.id} belongs to another context. Leave out "taskId" or "contextId".')
    if task.is_final:
        raise UnsupportedOperation(f'Task {task.id} has ended. For a follow-up, send its "contextId" and no "taskId".')
    return replace(message, context_id=context_of(task))
