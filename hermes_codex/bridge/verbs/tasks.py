"""The verbs that look at tasks, wait for them, and stop or hurry them."""

from __future__ import annotations

import contextlib
import time
from dataclasses import replace

from hermes_codex.base.errors import Conflict, InvalidParams, NotFound, StorageError
from hermes_codex.base.text import count, one_line
from hermes_codex.base.words import stacked
from hermes_codex.bridge.history.lookup import full_id
from hermes_codex.bridge.ledger import Ticket
from hermes_codex.bridge.running.dependencies import held_contexts, named
from hermes_codex.bridge.usage.report import usage_report
from hermes_codex.bridge.usage.wording import for_a_phone
from hermes_codex.bridge.verbs.scope import CANCEL_WAIT, Reply, Scope, handles
from hermes_codex.bridge.verdicts import as_it_stands
from hermes_codex.core import briefing
from hermes_codex.core.sentences import say
from hermes_codex.core.task import OPERATOR, State, Task
from hermes_codex.core.verbs import help_text

CANCELED_LISTED, QUEUED_LISTED = 8, 5


@handles("wait")
def wait(scope: Scope) -> Reply:
    return scope.following(scope.about(), lambda task: _as_it_is_now(scope, task))


@handles("status")
def status(scope: Scope) -> Reply:
    def with_queue(task: Task) -> Task:
        behind = [other for other in scope.parts.ledger.unfinished(task.conversation) if other.id != task.id]
        lines = [say("queued_behind", task=task.id[:8], title=task.title, number=len(behind) or say("none_behind"))]
        lines += [briefing.listed(other, time.time()) for other in behind[:QUEUED_LISTED]]
        return _as_it_is_now(scope, task) if task.is_final else replace(task, notices=(*task.notices, stacked(*lines)))

    return scope.following(scope.about(), with_queue)


@handles("cancel")
def cancel(scope: Scope) -> Reply:
    which = scope.call.argument.lower()
    if which == "all":
        return _cancel_all(scope, _to_cancel(scope).task)
    ticket = _named(scope, which) if which else _to_cancel(scope)
    scope.parts.dispatcher.cancel(ticket.task.id)
    return scope.following(ticket)


@handles("retry")
def retry(scope: Scope) -> Reply:
    dispatcher, message = scope.parts.dispatcher, scope.message
    waiting = dispatcher.try_now() if scope.by == OPERATOR else []  # a limit is everybody's
    waiting += dispatcher.release(message.owner, scope.context_ids if message.context_id else ())
    words = say("trying_now", tasks=count(len(waiting), "waiting task")) if waiting else say("none_waiting")
    if names := named(held_contexts(filter(scope.is_own, dispatcher.queue()))):
        words += say("still_held", names=names)
    return scope.said(words)


@handles("usage")
def usage(scope: Scope) -> Reply:
    return scope.said(for_a_phone(usage_report(scope.parts.settings, scope.parts.ledger, scope.message.owner)))


@handles("help")
def list_messages(scope: Scope) -> Reply:
    return scope.said(help_text())


def _as_it_is_now(scope: Scope, task: Task) -> Task:
    """Return a finished task whose receipt has no stale verdict, and offers only what can still be done."""
    workplaces = scope.parts.dispatcher.workplaces
    task = as_it_stands(workplaces, task)
    if not (task.receipt and task.receipt.next_steps):
        return task
    return replace(task, receipt=replace(task.receipt, next_steps=workplaces.next_steps_now(task)))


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


def _cancel_all(scope: Scope, newest: Task) -> Reply:
    """Cancel a task and those that were sent before it on its context."""
    ledger = scope.parts.ledger
    unfinished = ledger.unfinished(newest.conversation)
    while unfinished and unfinished[-1].id != newest.id and unfinished[-1].created > newest.created:
        unfinished.pop()
    tickets = [ledger.ticket(task.id) for task in reversed(unfinished)]  # newest first, so that none starts
    for ticket in tickets:
        scope.parts.dispatcher.cancel(ticket.task.id)
    if not tickets:
        return scope.said(say("nothing_to_cancel"))
    tickets[-1].done.wait(CANCEL_WAIT)
    ended = [ticket.task for ticket in reversed(tickets)]
    canceled = [task for task in ended if task.state is State.CANCELED]
    for task in canceled:
        ledger.inboxes.of(task).take(task.id)
    lines = [briefing.listed(task, time.time()) for task in ended[:CANCELED_LISTED]]
    receipts = [task.receipt.summary() for task in canceled if task.receipt]
    heading = stacked(say("canceled_all", tasks=count(len(canceled), "task")), *lines)
    return replace(scope.said(stacked(heading, *receipts)), heading=heading)


def _named(scope: Scope, prefix: str) -> Ticket:
    """Return the sender's own task whose id begins so."""
    ledger = scope.parts.ledger
    fitting = [task.id for task in ledger.unfinished() if task.id.startswith(prefix) and scope.is_own(task)]
    if len(fitting) > 1:
        raise Conflict(say("id_fits_several", tasks=count(len(fitting), "task"), id=prefix))
    with contextlib.suppress(NotFound, InvalidParams, Conflict):
        ticket = ledger.ticket(fitting[0] if fitting and len(prefix) >= 4 else full_id(ledger, prefix))
        if scope.is_own(ticket.task):
            return ticket
    raise NotFound(say("no_task_to_cancel", id=one_line(prefix, 40)))
