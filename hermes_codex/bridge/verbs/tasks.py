"""The verbs that look at tasks, wait for them, and stop or hurry them."""

from __future__ import annotations

from hermes_codex.bridge.running.dependencies import named
import contextlib
import itertools
import time
from dataclasses import replace

from hermes_codex.base.errors import Conflict, InvalidParams, NotFound, StorageError
from hermes_codex.base.text import count, one_line
from hermes_codex.bridge.history.filters import Filter
from hermes_codex.bridge.history.lookup import full_id
from hermes_codex.bridge.ledger import Ticket
from hermes_codex.bridge.usage.report import usage_report
from hermes_codex.bridge.usage.wording import for_a_phone
from hermes_codex.bridge.verbs.scope import CANCEL_WAIT, Reply, Scope, handles
from hermes_codex.core import briefing
from hermes_codex.core.task import OPERATOR, Direction, State, Task
from hermes_codex.core.verbs import help_text

UNFINISHED_LISTED, RECENT_LISTED, QUEUED_LISTED = 8, 5, 5


@handles("wait")
def wait(scope: Scope) -> Reply:
    return scope.following(scope.about())


@handles("status")
def status(scope: Scope) -> Reply:
    def with_queue(task: Task) -> Task:
        behind = [other for other in scope.parts.ledger.unfinished(task.conversation) if other.id != task.id]
        lines = [f'This is task {task.id[:8]}, "{task.title}". Queued behind it: {len(behind) or "none"}.']
        lines += [briefing.listed(other, time.time()) for other in behind[:QUEUED_LISTED]]
        return task if task.is_final else replace(task, notices=(*task.notices, "\n".join(lines)))

    return scope.following(scope.about(), with_queue)


@handles("tasks")
def tasks(scope: Scope) -> Reply:
    ledger, now = scope.parts.ledger, time.time()
    own = sorted(
        (task for task in ledger.unfinished() if _is_own(task, scope)), key=lambda one: one.state is State.QUEUED
    )
    lines = [briefing.listed(task, now) for task in own[:UNFINISHED_LISTED]]
    lines += [f"and {len(own) - UNFINISHED_LISTED:,} more queued"] if len(own) > UNFINISHED_LISTED else []
    rows = Filter({"owner": scope.message.owner, "direction": Direction.OUTBOUND.value}).rows(ledger)
    ids = itertools.islice((row["id"] for row in rows if row["finished"] is not None), RECENT_LISTED)
    recent = [briefing.listed(task, now) for task in ledger.find(ids)]
    return scope.said(
        "\n".join([*(lines or ["Nothing is running or queued."]), *(["", "Recent:", *recent] if recent else [])])
    )


@handles("cancel")
def cancel(scope: Scope) -> Reply:
    which = scope.call.argument.lower()
    if which == "all":
        return scope.said(_cancel_all(scope, _to_cancel(scope).task))
    ticket = _named(scope, which) if which else _to_cancel(scope)
    scope.parts.dispatcher.cancel(ticket.task.id)
    return scope.following(ticket)


@handles("retry")
def retry(scope: Scope) -> Reply:
    dispatcher, message = scope.parts.dispatcher, scope.message
    waiting = dispatcher.try_now() if scope.by == OPERATOR else []  # a limit is everybody's
    waiting += dispatcher.release(message.owner, scope.context_ids if message.context_id else None)
    words = f"Trying now, for {count(len(waiting), 'waiting task')}." if waiting else "No task was waiting."
    still_held = (task for task in dispatcher.queue() if _is_own(task, scope) and task.wait and not task.wait.until)
    if names := named(dict.fromkeys(task.context_id for task in still_held)):
        words += f" A failure still holds tasks on {names}. To run one anyway, send /retry on its context."
    return scope.said(words)


@handles("usage")
def usage(scope: Scope) -> Reply:
    return scope.said(for_a_phone(usage_report(scope.parts.settings, scope.parts.ledger, scope.message.owner)))


@handles("help")
def list_messages(scope: Scope) -> Reply:
    return scope.said(help_text())


def _to_cancel(scope: Scope) -> Ticket:
    """Return the context's newest task, or for a message that has come before the one that it meant then."""
    if not scope.message.message_id:
        return scope.about()
    with scope.parts.canceling:
        ledger, ids = scope.parts.ledger, scope.request_ids()
        ticket = next(filter(None, map(ledger.known, ids)), None) or scope.about()
        if not ledger.known(ids[-1]):
            with contextlib.suppress(StorageError):  # a cancel must work on a full disk
                ledger.add_alias(ticket.task.id, ids[-1])
    return ticket


def _cancel_all(scope: Scope, newest: Task) -> str:
    """Cancel a task and those that were sent before it on its context."""
    ledger = scope.parts.ledger
    unfinished = ledger.unfinished(newest.conversation)
    while unfinished and unfinished[-1].id != newest.id and unfinished[-1].created > newest.created:
        unfinished.pop()
    tickets = [ledger.ticket(task.id) for task in reversed(unfinished)]  # newest first, so that none starts
    for ticket in tickets:
        scope.parts.dispatcher.cancel(ticket.task.id)
    if not tickets:
        return "Nothing is running or queued on this context, so nothing was canceled."
    tickets[-1].done.wait(CANCEL_WAIT)
    ended = [ticket.task for ticket in reversed(tickets)]
    canceled = [task for task in ended if task.state is State.CANCELED]
    for task in canceled:
        ledger.inboxes.of(task).take(task.id)
    lines = [briefing.listed(task, time.time()) for task in ended[:UNFINISHED_LISTED]]
    receipts = [task.receipt.summary() for task in canceled if task.receipt]
    return "\n".join([f"Canceled {count(len(canceled), 'task')}.", *lines, *receipts])


def _named(scope: Scope, prefix: str) -> Ticket:
    """Return the sender's own task whose id begins so."""
    ledger = scope.parts.ledger
    fitting = [task.id for task in ledger.unfinished() if task.id.startswith(prefix) and _is_own(task, scope)]
    if len(fitting) > 1:
        raise Conflict(f'{count(len(fitting), "task")} have an id that begins "{prefix}". Give more of it.')
    with contextlib.suppress(NotFound, InvalidParams, Conflict):
        ticket = ledger.ticket(fitting[0] if fitting and len(prefix) >= 4 else full_id(ledger, prefix))
        if _is_own(ticket.task, scope):
            return ticket
    raise NotFound(f'You have no task "{one_line(prefix, 40)}", so nothing was canceled. /tasks lists the ids.')


def _is_own(task: Task, scope: Scope) -> bool:
    return task.owner == scope.message.owner and task.direction is Direction.OUTBOUND
