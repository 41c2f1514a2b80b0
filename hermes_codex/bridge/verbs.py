"""Carries out the messages that start no agent. `core/verbs` defines them."""

from __future__ import annotations

import contextlib
import itertools
import threading
import time
import uuid
from collections.abc import Callable
from dataclasses import replace

from hermes_codex.base.errors import Conflict, InvalidParams, NotFound, StorageError
from hermes_codex.base.text import count, one_line
from hermes_codex.bridge.contexts import Contexts
from hermes_codex.bridge.copying.resends import Resends
from hermes_codex.bridge.history.filters import Filter
from hermes_codex.bridge.history.lookup import full_id
from hermes_codex.bridge.ledger import Ledger
from hermes_codex.bridge.live_tasks import Ticket
from hermes_codex.bridge.running.dispatcher import Dispatcher
from hermes_codex.core import briefing
from hermes_codex.core.message import PERSON, Message, task_id_for
from hermes_codex.core.task import OPERATOR, Direction, State, Task, conversation_key
from hermes_codex.core.verbs import VERBS, help_text

CANCEL_WAIT = 6.0  # a little more than a keeper needs to end a tree
UNFINISHED_LISTED, RECENT_LISTED = 8, 5
# Gives the task that the message is about, or the text of a reply that is about none.
Handler = Callable[[Message, str], Ticket | str]


class Verbs:
    """The handler of each verb. Other parts of the bridge add theirs to `handlers`."""

    def __init__(self, ledger: Ledger, contexts: Contexts, dispatcher: Dispatcher) -> None:
        self._ledger, self._contexts, self._dispatcher = ledger, contexts, dispatcher
        self._resends, self._canceling = Resends(dispatcher.workplaces.settings.state), threading.Lock()
        self.handlers: dict[str, Handler] = {
            "wait": lambda message, _: self.about(message),
            "status": lambda message, _: self.about(message, oldest=True),
            "tasks": self._tasks,
            "cancel": self._cancel,
            "retry": self._retry,
            "help": lambda message, _: help_text(for_guest=message.owner != OPERATOR),
        }

    def answer(self, message: Message, name: str, argument: str) -> Ticket:
        """Return the task that a verb is about. A plain text comes as a completed task that is stored nowhere."""
        if message.owner != OPERATOR and not VERBS[name].guests:
            raise InvalidParams(f"Only the operator can send /{name}. /help lists what you can send.")
        result = self.handlers[name](message, argument)
        if isinstance(result, Ticket):
            return result
        now, context_id = time.time(), message.context_id or f"ctx-{uuid.uuid4().hex}"
        task = Task(str(uuid.uuid4()), Direction.OUTBOUND, State.COMPLETED, context_id, message.text, now, now)
        return Ticket(replace(task, owner=message.owner, finished=now, answer=result, is_stored=False))

    def delivered(self, message: Message, still_there: Callable[[], bool]) -> None:
        """Note that a message's reply is about to be written. The same verb from then on is meant anew."""
        if message.control_word and still_there():
            self._resends.delivered(message)

    def about(self, message: Message, *, oldest: bool = False) -> Ticket:
        """Return the task that a message names, else its context's newest or oldest unfinished one, or its last."""
        if message.task_id:
            return self._ledger.ticket(message.task_id)
        for context_id in self._contexts.generations_of(message.owner, message.context_id):
            if unfinished := self._ledger.unfinished(conversation_key(message.owner, context_id)):
                return self._ledger.ticket(unfinished[0 if oldest else -1].id)
            if recent := self._ledger.conversation(message.owner, context_id).recent:
                return self._ledger.ticket(recent[-1])
        where = f'The context "{one_line(message.context_id)}" has no task' if message.context_id else "No context id"
        raise NotFound(
            f"{where}, so {message.control_word} has nothing to act on. Send it with the context id of the task. "
            "/tasks lists those."
        )

    def _tasks(self, message: Message, _: str) -> str:
        own, now = [task for task in self._ledger.unfinished() if _is_own(task, message)], time.time()
        own.sort(key=lambda task: task.state is State.QUEUED)
        lines = [briefing.listed(task, now) for task in own[:UNFINISHED_LISTED]]
        lines += [f"and {len(own) - UNFINISHED_LISTED:,} more queued"] if len(own) > UNFINISHED_LISTED else []
        rows = Filter({"owner": message.owner, "direction": Direction.OUTBOUND.value}).rows(self._ledger)
        ids = itertools.islice((row["id"] for row in rows if row["finished"] is not None), RECENT_LISTED)
        recent = [briefing.listed(task, now) for task in self._ledger.find(ids)]
        return "\n".join([*(lines or ["Nothing is running or queued."]), *(["", "Recent:", *recent] if recent else [])])

    def _cancel(self, message: Message, which: str) -> Ticket | str:
        if which and which.lower() != "all":  # it names its task, so sending it again does no harm
            ticket = self._named(message, which.lower())
        elif which:
            return self._cancel_all(self._to_cancel(message).task)
        else:
            ticket = self._to_cancel(message)
        self._dispatcher.cancel(ticket.task.id)
        return ticket

    def _to_cancel(self, message: Message) -> Ticket:
        """Return the context's newest task, or for a message that has come before the one that it meant then."""
        if not message.message_id:
            return self.about(message)
        with self._canceling:
            newest = newest_task(self._ledger, self._contexts, message)
            ids = self._resends.ids_of(message, newest) if message.sender != PERSON else [task_id_for(message)]
            ticket = next(filter(None, map(self._ledger.known, ids)), None) or self.about(message)
            if not self._ledger.known(ids[-1]):
                with contextlib.suppress(StorageError):  # a cancel must work on a full disk
                    self._ledger.add_alias(ticket.task.id, ids[-1])
        return ticket

    def _cancel_all(self, newest: Task) -> str:
        """Cancel a task and those that were sent before it on its context."""
        unfinished = self._ledger.unfinished(newest.conversation)
        while unfinished and unfinished[-1].id != newest.id and unfinished[-1].created > newest.created:
            unfinished.pop()
        tickets = [self._ledger.ticket(task.id) for task in reversed(unfinished)]  # newest first, so that none starts
        for ticket in tickets:
            self._dispatcher.cancel(ticket.task.id)
        if not tickets:
            return "Nothing is running or queued on this context, so nothing was canceled."
        tickets[-1].done.wait(CANCEL_WAIT)
        ended = [ticket.task for ticket in reversed(tickets)]
        canceled = [task for task in ended if task.state is State.CANCELED]
        for task in canceled:
            self._ledger.inboxes.of(task).take(task.id)
        lines = [briefing.listed(task, time.time()) for task in ended[:UNFINISHED_LISTED]]
        receipts = [task.receipt.summary() for task in canceled if task.receipt]
        return "\n".join([f"Canceled {count(len(canceled), 'task')}.", *lines, *receipts])

    def _retry(self, message: Message, _: str) -> str:
        waiting = self._dispatcher.try_now()
        return f"Trying now, for {count(len(waiting), 'waiting task')}." if waiting else "No task was waiting."

    def _named(self, message: Message, prefix: str) -> Ticket:
        """Return the sender's own task whose id begins so."""
        fitting = [
            task.id for task in self._ledger.unfinished() if task.id.startswith(prefix) and _is_own(task, message)
        ]
        if len(fitting) > 1:
            raise Conflict(f'{count(len(fitting), "task")} have an id that begins "{prefix}". Give more of it.')
        with contextlib.suppress(NotFound, InvalidParams, Conflict):
            ticket = self._ledger.ticket(fitting[0] if fitting and len(prefix) >= 4 else full_id(self._ledger, prefix))
            if _is_own(ticket.task, message):
                return ticket
        raise NotFound(f'You have no task "{one_line(prefix, 40)}", so nothing was canceled. /tasks lists the ids.')


def newest_task(ledger: Ledger, contexts: Contexts, message: Message) -> str:
    """Return the id of the task that was sent last on the message's context, or "" if there is none."""
    context_id = contexts.generations_of(message.owner, message.context_id)[0]
    finished = ledger.find(ledger.conversation(message.owner, context_id).recent)
    tasks = [*finished, *ledger.unfinished(conversation_key(message.owner, context_id))[-1:]]
    return max(tasks, key=lambda task: task.created).id if tasks else ""


def _is_own(task: Task, message: Message) -> bool:
    return task.owner == message.owner and task.direction is Direction.OUTBOUND
