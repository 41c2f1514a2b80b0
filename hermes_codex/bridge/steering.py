"""Carries out /steer. A correction is stored with its task, and either reaches that task's agent or becomes a task."""

from __future__ import annotations

import contextlib
import time
import uuid
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from hermes_codex.base.errors import InvalidParams
from hermes_codex.base.files import key_for
from hermes_codex.bridge.contexts import Contexts
from hermes_codex.bridge.ledger import Ledger, Ticket
from hermes_codex.bridge.running.dispatcher import Dispatcher
from hermes_codex.core.message import PERSON, Message, task_id_for
from hermes_codex.core.option_lines import TaskRequest, read_request
from hermes_codex.core.options import Policy
from hermes_codex.core.sentences import say
from hermes_codex.core.task import Correction, State, Task

_MAX_CORRECTIONS = 50
_HEARING_WAIT = 12.0  # Codex takes a correction when its command ends, or has run for 10 s


class Steering:
    """Gives corrections and replies to tasks. `accept` makes a task of a message, under the given id."""

    def __init__(
        self,
        policy: Policy,
        ledger: Ledger,
        contexts: Contexts,
        dispatcher: Dispatcher,
        accept: Callable[[str, Message, TaskRequest], Ticket],
    ) -> None:
        self._policy, self._ledger, self._contexts, self._dispatcher = policy, ledger, contexts, dispatcher
        self._accept = accept
        ledger.on_finish.append(self._pass_on_late_ones)

    def steer(self, message: Message, text: str, about: Callable[[], Ticket]) -> Ticket:
        """Correct the task that `about` finds. Returns that task, or the one that the correction has become."""
        if not text.strip():
            raise InvalidParams(say("steer_needs_text"))
        key = task_id_for(message)
        with self._contexts.lock:
            ticket = self._find(key, message, text, about)
        self._dispatcher.wake(ticket.task.id)
        with contextlib.closing(self._ledger.feed.subscribe(ticket.task.id)) as changes:
            deadline = time.monotonic() + _HEARING_WAIT
            while _may_hear_soon(ticket.task, key) and (left := deadline - time.monotonic()) > 0:
                changes.next(min(left, 0.5))
        if any(one.id == key for one in ticket.task.late_corrections):
            self._ledger.file_finished()
            return self._ledger.ticket(ticket.task.late_corrections[0].id)
        return ticket

    def reply(self, ticket: Ticket, message: Message, alias: str) -> Ticket | None:
        """Give a plain message to a task that has made a remark. None if that is over. `alias` is the message's id."""
        task = ticket.task
        # The alias leads to this task, and a reply that comes too late becomes another.
        correction = Correction(str(uuid.UUID(key_for(alias), version=4)), message.text.strip(), message.sender)
        replies = task.replies | {message.message_id: message.text}
        if ticket.cancel_asked or not self._store(task, correction, replies=replies):
            return None
        self._ledger.add_alias(task.id, alias)
        self._dispatcher.wake(task.id)
        return ticket

    def _find(self, key: str, message: Message, text: str, about: Callable[[], Ticket]) -> Ticket:
        if resent := self._ledger.known(key):  # it became a task
            return resent
        ticket = about()
        task = ticket.task
        unfinished = self._ledger.unfinished(task.conversation)  # first, since one may end meanwhile
        finished = self._ledger.find(self._ledger.conversation(task.owner, task.context_id).recent)
        for other in (task, *unfinished, *finished):
            # Hermes resends under a new id.
            is_retry = message.sender != PERSON and not other.is_final and any(text == c.text for c in other.unheard)
            if is_retry or any(one.id == key for one in other.corrections):
                return self._ledger.ticket(other.id)
        request = read_request(text, message.options, message.limits)
        if not task.is_final and not ticket.cancel_asked:
            self._check(task, message, request)
            if self._store(task, Correction(key, text, message.sender)):
                return ticket
        return self._accept(key, message, request)

    def _store(self, task: Task, correction: Correction, **more: Any) -> bool:
        """Add a correction to a task. Returns False if the task has ended meanwhile."""
        correction = replace(correction, reply_to=task.open_remarks[-1].id if task.open_remarks else "")
        amended = self._ledger.amend(task.id, corrections=(*task.corrections, correction), **more)
        return correction in amended.corrections

    def _check(self, task: Task, message: Message, request: TaskRequest) -> None:
        has_files = message.images or message.attach or message.uploads or request.attach
        if has_files or self._policy.inherit(task.options, request.asked, request.limits) != task.options:
            raise InvalidParams(say("correction_is_text"))
        if task.is_aside:
            raise InvalidParams(say("review_not_corrected"))
        if len(task.corrections) >= _MAX_CORRECTIONS:
            raise InvalidParams(say("too_many_corrections", most=_MAX_CORRECTIONS))

    def _pass_on_late_ones(self, ended: Task) -> None:
        """Queue the corrections that a task ended without. The ledger calls this, so it takes no lock of ours."""
        if not ended.late_corrections or self._ledger.find([ended.late_corrections[0].id]):
            return
        (first, *others), now = ended.late_corrections, time.time()
        task = Task(first.id, ended.direction, State.QUEUED, ended.context_id, first.text, now, now, ended.owner)
        task = replace(task, sender=first.sender, dialect=ended.dialect, caller_context=ended.caller_context)
        task = replace(task, blocking=ended.blocking, inbox=ended.inbox, options=ended.options, one_off=True)
        if task.inbox:
            self._ledger.inboxes.of(task).add(task.id)
        self._ledger.put(replace(task, corrections=tuple(others), follows=ended.id, isolated=ended.isolated))


def with_account(task: Task, text: str) -> Task:
    """Return the task, with a note for the sender of a correction on what has become of it."""
    agent, own = task.agent_name, [one for one in task.corrections if one.text == text]
    if not own:
        note = say("correction_became_task")
    elif own[-1].id in task.heard:
        note = say("correction_seen", agent=agent)
    elif task.is_final:
        return task  # its own notes say what happened
    elif task.state is State.QUEUED:
        note = say("correction_in_prompt", agent=agent)
    else:
        when = say("after_decision") if task.request else say("when_it_can")
        note = say("correction_waits", agent=agent, when=when)
    return replace(task, notices=(note, *task.notices))


def _may_hear_soon(task: Task, key: str) -> bool:
    is_working = task.state is State.RUNNING and not (task.is_paused or task.request or task.own_command)
    return is_working and any(one.id == key for one in task.unheard)
