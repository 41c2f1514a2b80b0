"""Sends, gets, waits for and cancels tasks. Every dialect, route and command comes down to these."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from hermes_codex.base.errors import InvalidParams, NotCancelable, NotFound, StorageError
from hermes_codex.base.text import one_line
from hermes_codex.base.words import spaced
from hermes_codex.bridge import replies
from hermes_codex.bridge.accepting.admission import Admission
from hermes_codex.bridge.authority import Authority
from hermes_codex.bridge.contexts import Contexts
from hermes_codex.bridge.copying.resends import Resends
from hermes_codex.bridge.decisions import Decisions
from hermes_codex.bridge.ledger import Ledger, Ticket
from hermes_codex.bridge.running.dispatcher import Dispatcher
from hermes_codex.bridge.verbs import table
from hermes_codex.bridge.verbs.scope import CANCEL_WAIT, Parts, Reply, Scope
from hermes_codex.core import briefing
from hermes_codex.core.message import Message
from hermes_codex.core.sentences import say
from hermes_codex.core.settings import Settings
from hermes_codex.core.task import OPERATOR, Direction, State, Task
from hermes_codex.core.verbs import VerbCall, Waits
from hermes_codex.executors.base import Executor


@dataclass(frozen=True)
class Sent:
    """A message that has been taken, and whose sender has yet to get its reply."""

    message: Message
    reply: Reply
    patience: float  # how long a sender that blocks is held
    still_there: Callable[[], bool]

    @property
    def ticket(self) -> Ticket:
        return self.reply.ticket

    def wait(self, wait_for: Callable[[threading.Event, float], object]) -> None:
        """Hold the sender until its task ends, asks or pauses. One who sent a verb knows of a pause."""
        news, task, verb = self.ticket.news, self.ticket.task, self.message.verb  # in this order, or news is missed
        if self.reply.waits is Waits.FOR_END:
            wait_for(self.ticket.done, CANCEL_WAIT)
        elif not task.request and (verb or not (task.is_paused or task.open_remarks)):
            wait_for(news, self.patience if self.reply.waits is Waits.FOR_NEWS else 0.0)


class Service:
    """Accepts messages, and finds, describes and cancels tasks."""

    def __init__(
        self,
        settings: Settings,
        ledger: Ledger,
        contexts: Contexts,
        dispatcher: Dispatcher,
        executors: Mapping[str, Executor],
    ) -> None:
        self._settings, self._ledger, self._contexts, self._dispatcher = settings, ledger, contexts, dispatcher
        self.decisions = Decisions(ledger, dispatcher, Authority(settings, executors))
        self._admission = Admission(settings, ledger, contexts, dispatcher, executors, self.decisions)
        self.attachments, steering = self._admission.attachments, self._admission.steering
        resends = Resends(settings.state)
        self.parts = Parts(settings, ledger, contexts, dispatcher, self.decisions, steering, resends, executors)

    @contextlib.contextmanager
    def send(self, message: Message, still_there: Callable[[], bool], *, by: str | None = None) -> Iterator[Sent]:
        """Accept a message, or carry out its verb. `by` is the operator, if it acts on a guest's conversation.

        The caller counts as waiting for the task until it leaves the block, or `still_there` says that it has gone.
        """
        if message.owner == OPERATOR and not message.sender and message.gateway_mark:
            raise InvalidParams(say("redacted", mark=message.gateway_mark))
        if self._settings.allow_callback:
            self._dispatcher.catch_up()  # a run may have called Hermes a moment ago
        if isinstance(message.intent, VerbCall):
            reply = table.answer(Scope(self.parts, message, message.intent, by))
            reply.ticket.callers.append(still_there)
        else:
            reply = Reply(self._admission.accept_once(message, message.intent, still_there))
        try:
            yield Sent(message, reply, self._settings.sync_wait if message.blocking else 0.0, still_there)
        finally:
            reply.ticket.callers.remove(still_there)

    def reply(self, sent: Sent, task: Task) -> Task:
        """Return the task as its sender is told of it, once the wait is over."""
        message = sent.message
        if message.verb and sent.still_there():  # the same verb is meant anew from now on
            self.parts.resends.delivered(message)
        if not task.is_stored:
            return task
        task = sent.reply.annotated(task)
        if not task.is_final:
            return task
        contexts, owner = self._contexts, task.owner
        is_elsewhere = message.verb and task.context_id not in contexts.generations_of(owner, message.context_id)
        places = [] if is_elsewhere else [*contexts.latest_generations(owner, task.context_id), task.context_id]
        return replies.reply_to(self._ledger, message, task, places, sent.still_there)

    def collect(self, task_id: str, owner: str = OPERATOR) -> Task:
        """Return the task for a caller who polls. If it has ended, its result counts as collected."""
        task = self.ticket(task_id, owner).task
        if task.is_final and task.blocking and task.owner == owner:
            replies.claim(self._ledger, task)
        return task

    def ticket(self, task_id: str, owner: str = OPERATOR) -> Ticket:
        """Return the handle on a task that `owner` may see. The operator sees all, and anyone else their own."""
        if owner == OPERATOR:
            return self._ledger.ticket(task_id)
        with contextlib.suppress(NotFound):
            if (ticket := self._ledger.ticket(task_id)).task.owner == owner:
                return ticket
        raise NotFound(f'You have no task "{one_line(task_id)}". Check the id.')

    def get(self, task_id: str) -> Task:
        task = self._ledger.get(task_id)
        if task.late_corrections:  # it names the task that they become once it is filed
            with contextlib.suppress(StorageError):
                self._ledger.file_finished()
        return self.describe(task)

    def describe(self, task: Task) -> Task:
        """Return the task, with words for how it stands if it is unfinished."""
        if task.is_final or task.direction is Direction.INBOUND:
            return task
        if task.state is State.QUEUED:
            before = briefing.behind(task, self._dispatcher.in_the_way_of(task))
            task = replace(task, status=spaced(task.status, before))
        running = sum(other.direction is Direction.OUTBOUND for other in self._ledger.running())
        return briefing.described(task, running + self._ledger.queued_before(task), time.time())

    def cancel(self, task_id: str, owner: str = OPERATOR) -> Task:
        """Cancel a task, and return it as it then is: canceled, or finished before the cancel could act."""
        ticket = self.ticket(task_id, owner)
        if ticket.task.direction is Direction.INBOUND and not ticket.task.is_final:
            raise NotCancelable(f"The bridge only watches call {task_id}. Stop it in the program that made it.")
        self._dispatcher.cancel(ticket.task.id)
        ticket.done.wait(CANCEL_WAIT)
        return self.describe(ticket.task)
