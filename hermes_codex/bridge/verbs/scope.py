"""Defines what a verb's handler is given and what it returns, and keeps the table of handlers."""

from __future__ import annotations

import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from hermes_codex.base.errors import NotFound
from hermes_codex.base.text import one_line
from hermes_codex.base.words import join
from hermes_codex.bridge.contexts import Contexts
from hermes_codex.bridge.copying.resends import Resends
from hermes_codex.bridge.decisions import Decisions
from hermes_codex.bridge.ledger import Ledger, Ticket
from hermes_codex.bridge.running.dispatcher import Dispatcher
from hermes_codex.bridge.steering import Steering
from hermes_codex.bridge.verdicts import verdict_of
from hermes_codex.core.checks import Check
from hermes_codex.core.message import PERSON, Message, task_id_for
from hermes_codex.core.sentences import say
from hermes_codex.core.settings import Settings
from hermes_codex.core.task import Direction, State, Task, conversation_key
from hermes_codex.core.verbs import VerbCall, Waits
from hermes_codex.executors.base import Executor

if TYPE_CHECKING:
    from hermes_codex.copies.results import Outcome

CANCEL_WAIT = 6.0  # a little more than a keeper needs to end a tree


@dataclass(frozen=True)
class Parts:
    """The parts of the bridge that handlers act on."""

    settings: Settings
    ledger: Ledger
    contexts: Contexts
    dispatcher: Dispatcher
    decisions: Decisions
    steering: Steering
    resends: Resends
    executors: Mapping[str, Executor]
    canceling: threading.Lock = field(default_factory=threading.Lock)


@dataclass(frozen=True)
class Reply:
    """The task that a message made or is about. A reply in words is a completed task that is stored nowhere."""

    ticket: Ticket
    waits: Waits = Waits.FOR_NEWS
    annotated: Callable[[Task], Task] = lambda task: task  # adds the verb's own notes, once the wait is over
    words: str = ""  # without any patch
    heading: str = ""  # what those words open with, before any receipts, or an outcome's files and notes
    outcome: Outcome | None = None  # of a verb on a conversation's changes


@dataclass(frozen=True)
class Scope:
    """One verb as it was sent, with the bridge that it was sent to."""

    parts: Parts
    message: Message
    call: VerbCall
    by_route: str | None = None  # who asks, if through the verb's own route

    @property
    def by(self) -> str:
        """Return who asks. On a guest's conversation, that may be the operator."""
        return self.message.owner if self.by_route is None else self.by_route

    @property
    def context_ids(self) -> list[str]:
        """Return the generations of the message's context, newest first."""
        return self.parts.contexts.generations_of(self.message.owner, self.message.context_id)

    def is_own(self, task: Task) -> bool:
        """Return True if the task was sent to the bridge by the message's owner."""
        return task.owner == self.message.owner and task.direction is Direction.OUTBOUND

    def finished_on(self, context_id: str) -> Iterator[Task]:
        """Yield the recent finished tasks of one of the owner's contexts, in all its generations, newest first."""
        ledger, owner = self.parts.ledger, self.message.owner
        for generation in self.parts.contexts.generations_of(owner, context_id):
            yield from ledger.find(ledger.conversation(owner, generation).recent[::-1])

    def said(self, words: str, outcome: Outcome | None = None) -> Reply:
        """Return a reply in words. The outcome's patch follows them."""
        message, now = self.message, time.time()
        answer = join("\n\n", [words, outcome.changes.diff if outcome else ""])
        context_id = message.context_id or f"ctx-{uuid.uuid4().hex}"
        task = Task(str(uuid.uuid4()), Direction.OUTBOUND, State.COMPLETED, context_id, message.text, now, now)
        task = replace(task, owner=message.owner, finished=now, answer=answer, is_stored=False)
        return Reply(Ticket(task), words=words, outcome=outcome)

    def following(self, ticket: Ticket, annotated: Callable[[Task], Task] = lambda task: task) -> Reply:
        """Return a reply that is a task, for which the sender waits as the verb's definition says."""
        return Reply(ticket, self.call.verb.waits or Waits.NEVER, annotated)

    def about(self) -> Ticket:
        """Return the task that the message names, else its context's unfinished one that it means, else the last."""
        message, ledger, verb = self.message, self.parts.ledger, self.call.verb
        if message.task_id:
            return ledger.ticket(message.task_id)
        for context_id in self.context_ids:
            key = conversation_key(message.owner, context_id)
            if unfinished := ledger.in_turn(key)[:1] if verb.means_oldest else ledger.unfinished(key)[-1:]:
                return ledger.ticket(unfinished[0].id)
            if recent := ledger.conversation(message.owner, context_id).recent:
                return ledger.ticket(recent[-1])
        code = "verb_lacks_task" if message.context_id else "verb_lacks_context"
        raise NotFound(say(code, context=one_line(message.context_id), verb=verb.name))

    def verdict(self, *, in_checkout: bool = False) -> Check | None:
        """Return the conversation's last verdict, as it stands for its own folder or for the checkout."""
        workplaces, ledger = self.parts.dispatcher.workplaces, self.parts.ledger
        return verdict_of(workplaces, ledger, self.message.owner, self.context_ids, in_checkout=in_checkout)

    def request_ids(self) -> list[str]:
        """Return the ids of the unanswered messages that this one repeats, and last its own."""
        message, ledger, context_id = self.message, self.parts.ledger, self.context_ids[0]
        if message.sender == PERSON and self.by_route is None:  # the reply box never says whether a reply arrived
            return [task_id_for(message)]
        finished = ledger.find(ledger.conversation(message.owner, context_id).recent)
        tasks = [*finished, *ledger.unfinished(conversation_key(message.owner, context_id))[-1:]]
        return self.parts.resends.ids_of(message, max(tasks, key=lambda task: task.created).id if tasks else "")


Handler = Callable[[Scope], Reply]
HANDLERS: dict[str, Handler] = {}


def handles(name: str) -> Callable[[Handler], Handler]:
    """Make a function the handler of the verb with that name."""
    return lambda handler: HANDLERS.setdefault(name, handler)
