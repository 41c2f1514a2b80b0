"""A2A's methods, once for every dialect and binding: read the params, ask the service, write the result."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import replace

from hermes_codex.a2a import listing, reading
from hermes_codex.a2a.legacy import LEGACY, states_named
from hermes_codex.a2a.standard import V03, context_of
from hermes_codex.base.errors import InvalidParams, NoExtendedCard, NotCancelable, UnsupportedOperation
from hermes_codex.base.files import Json
from hermes_codex.bridge.history.filters import Filter
from hermes_codex.bridge.history.task_pages import find_page
from hermes_codex.bridge.service import Sent
from hermes_codex.core import records
from hermes_codex.core.message import Message, task_id_for
from hermes_codex.core.task import OPERATOR, Direction, State, Task
from hermes_codex.core.verbs import VerbCall
from hermes_codex.web.protocol import push_verbs
from hermes_codex.web.protocol.call import A2aCall

QUERY_LIMIT = 500


def send(call: A2aCall) -> Json:
    message, history_length = read_message(call), reading.history_length(reading.configuration(call.params))
    sent = hand_over(call, message)
    sent.wait(call.request.caller.wait)
    task = call.bridge.service.reply(sent, sent.ticket.task)
    return call.dialect.sent(call.shown(as_addressed(task, message.context_id)), history_length)


def get(call: A2aCall) -> Json:
    history_length = reading.history_length(call.params)  # first: a refused request must not count as collecting
    task = call.bridge.service.collect(reading.task_id(call.params), call.owner)
    return call.dialect.task(call.shown(task), history_length)


def cancel(call: A2aCall) -> Json:
    task = call.bridge.service.cancel(reading.task_id(call.params), call.owner)
    if task.is_final and task.state is not State.CANCELED and call.dialect is not LEGACY:
        raise NotCancelable(f"Task {task.id} had already ended as {task.state.value}. Get it to see the result.")
    return call.dialect.task(call.discreet(task))


def list_lazily(call: A2aCall) -> Json:
    """Return one page of ListTasks. Its "tasks" is an iterator, which reads each record as the reply is written."""
    query = listing.read_query(call.params)
    page = find_page(call.bridge.ledger, call.owner, query)
    tasks = (_listed(call, query, task) for task in _one_at_a_time(call, page.task_ids))
    return {"tasks": tasks, "nextPageToken": page.next_token, "pageSize": query.size, "totalSize": page.total}


def _listed(call: A2aCall, query: listing.Query, task: Task) -> Json:
    written = call.standard.task(call.shown(as_addressed(task, query.context_id)), query.history_length)
    if written.get("artifacts") and not query.with_artifacts:
        del written["artifacts"]
        written["status"].pop("message", None)  # the answer once more, and it may be a megabyte
    return written


def _one_at_a_time(call: A2aCall, task_ids: list[str]) -> Iterator[Task]:
    return (task for task_id in task_ids for task in call.bridge.ledger.find([task_id]))


def extended_card(call: A2aCall) -> Json:
    kind = NoExtendedCard if call.dialect is V03 else UnsupportedOperation
    raise kind("There is no extended card. The one at /.well-known/agent-card.json says everything.")


def query_lazily(call: A2aCall) -> Json:
    """Return the original's own listing. Its "tasks" is an iterator, as in `list_lazily`."""
    named = call.params.get("states") or call.params.get("state") or []
    names = named if isinstance(named, list) else [named]
    if not all(isinstance(name, str) for name in names):
        raise InvalidParams('"states" must be an array of strings, or "state" a string.')
    rows = Filter(states={state for name in names for state in states_named(name)}).rows(call.bridge.ledger)
    found = list(itertools.islice(rows, QUERY_LIMIT + 1))
    ids = [row["id"] for row in sorted(found[:QUERY_LIMIT], key=lambda row: -row["created"])]
    tasks = (call.dialect.task(call.shown(task)) for task in _one_at_a_time(call, ids))
    return {"tasks": tasks, "truncated": len(found) > QUERY_LIMIT}


def read_message(call: A2aCall) -> Message:
    message = replace(
        reading.message(call.params), dialect=call.dialect.name, owner=call.owner, traceparent=call.traceparent
    )
    if call.owner != OPERATOR:  # a guest is known by its token, whatever it calls itself
        message = replace(message, sender="", client=None, uploads=(), from_thread="")
    is_for_a_run = bool(message.verb and message.verb.is_for_a_run)
    if (call.dialect is LEGACY and not is_for_a_run) or not (named := reading.continued_task(call.params)):
        return message
    task = call.task(named)
    if message.context_id not in ("", task.context_id, task.caller_context):
        raise InvalidParams(f'Task {task.id} belongs to another context. Leave out "taskId" or "contextId".')
    message = replace(message, context_id=context_of(task), task_id=task.id if is_for_a_run else "")
    if not call.bridge.ledger.find([task_id_for(message)]):  # a resend gets its task, whatever has happened since
        _check_can_continue(call, message, task)
    return message


def _check_can_continue(call: A2aCall, message: Message, task: Task) -> None:
    if task.owner != call.owner or task.direction is Direction.INBOUND:
        raise UnsupportedOperation(f'Task {task.id} is in a conversation that you can only watch. Leave out "taskId".')
    if task.is_final and not message.task_id:
        raise UnsupportedOperation(f'Task {task.id} has ended. For a follow-up, send its "contextId" and no "taskId".')
    unfinished = call.bridge.ledger.unfinished(task.conversation)
    call_sent = message.intent if isinstance(message.intent, VerbCall) else None
    if not (unfinished and call_sent and call_sent.verb.waits) or call_sent.argument or message.task_id:
        return
    if unfinished[0 if call_sent.verb.means_oldest else -1].id != task.id:
        raise UnsupportedOperation(
            f"/{call_sent.verb.name} acts on another of this context's tasks than {task.id}. Nothing was done. "
            "Get, subscribe to or cancel it by its id."
        )


def hand_over(call: A2aCall, message: Message) -> Sent:
    """Give a message to the service, with its webhook. The caller counts as waiting until its call ends."""
    hook = push_verbs.inline_webhook(call)
    message = replace(message, webhooks=(records.dump(hook),) if hook else ())
    sent = call.held.enter_context(call.bridge.service.send(message, call.request.caller.still_there))
    task = sent.ticket.task
    if hook and task.is_stored and message.webhooks[0] not in task.webhooks:  # the task was there already
        call.bridge.pusher.add(task.id, hook)
    return sent


def as_addressed(task: Task, context_id: str) -> Task:
    """Return the task under the context id that the caller used, since a workstream has two."""
    return replace(task, caller_context=context_id or task.caller_context)
