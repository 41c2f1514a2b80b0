"""What every dialect, route and command comes down to: send, get, wait and cancel."""

from __future__ import annotations

import contextlib
import functools
import re
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from hermes_codex.base.errors import (
    InvalidParams,
    NotCancelable,
    NotFound,
    SetupError,
    StorageError,
    Unavailable,
    UnsupportedContent,
)
from hermes_codex.base.redact import gateway_mark_in
from hermes_codex.base.text import count, one_line
from hermes_codex.bridge import replies
from hermes_codex.bridge.accepting import forks
from hermes_codex.bridge.accepting.attachments import Attachments
from hermes_codex.bridge.accepting.new_task import new_task
from hermes_codex.bridge.authority import Authority
from hermes_codex.bridge.contexts import Contexts, Placement
from hermes_codex.bridge.decisions import Decisions, could_answer, refuse_approval
from hermes_codex.bridge.ledger import Ledger, Ticket
from hermes_codex.bridge.running.dispatcher import Dispatcher
from hermes_codex.bridge.steering import Steering, with_account
from hermes_codex.bridge.verbs import CANCEL_WAIT as CANCEL_WAIT
from hermes_codex.bridge.verbs import Verbs
from hermes_codex.core import briefing
from hermes_codex.core.asking import QUESTION
from hermes_codex.core.message import PERSON, Message, task_id_for
from hermes_codex.core.misspellings import refuse_if_misspelled
from hermes_codex.core.option_lines import read_request
from hermes_codex.core.option_table import DEFAULT, EFFORTS
from hermes_codex.core.sentences import say
from hermes_codex.core.settings import Settings
from hermes_codex.core.task import OPERATOR, Direction, State, Task, conversation_key
from hermes_codex.core.verbs import read_verb
from hermes_codex.executors.base import Executor
from hermes_codex.executors.turns import turn_for

RETRY_WINDOW = 600.0  # after a task has ended uncollected; later, the same text is more likely meant anew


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
        self._settings, self._ledger, self._contexts = settings, ledger, contexts
        self._dispatcher, self._executors = dispatcher, executors
        self.verbs, self.attachments = Verbs(ledger, contexts, dispatcher), Attachments(settings)
        ledger.on_finish.append(self.attachments.task_ended)
        running_task = functools.partial(self.verbs.about, oldest=True)
        self.decisions = Decisions(ledger, dispatcher, Authority(settings, executors))
        self._steering = Steering(settings.policy, ledger, contexts, dispatcher, running_task, self._accept)
        self.verbs.handlers |= {
            "steer": self._steering.steer,
            "deny": lambda message, reason: self.decisions.deny(running_task(message), message, reason),
            "approve": refuse_approval,
        }

    @contextlib.contextmanager
    def send(self, message: Message, still_there: Callable[[], bool]) -> Iterator[tuple[Ticket, float]]:
        """Accept a message, or find the task that it means. Gives that task, and how long to wait for its end.

        The caller counts as waiting for the task until it leaves the block, or `still_there` says that it has gone.
        """
        if message.owner == OPERATOR and not message.sender and (mark := gateway_mark_in(message.text)):
            raise InvalidParams(say("redacted", mark=mark))
        if self._settings.allow_callback:
            self._dispatcher.catch_up()  # a run may have called Hermes a moment ago
        if verb := read_verb(message.text):
            ticket = self.verbs.answer(message, *verb)
            ticket.callers.append(still_there)
        else:
            ticket = self._accept_once(message, still_there)
        is_correction = message.control_word == "/steer" and ticket.task.corrections  # and not a task of its own
        patience = self._settings.sync_wait if message.blocking and not is_correction else 0.0
        try:
            yield ticket, {"/status": 0.0, "/cancel": CANCEL_WAIT}.get(message.control_word, patience)
        finally:
            ticket.callers.remove(still_there)

    def wait_for(self, ticket: Ticket, message: Message, wait: Callable[[threading.Event], None]) -> None:
        """Have a sender `wait` until its task ends, asks or pauses. One who sent /wait knows of a pause."""
        news, task = ticket.news, ticket.task  # in this order, or news could be missed
        if message.control_word == "/cancel":
            wait(ticket.done)
        elif not task.request and (message.control_word or not (task.is_paused or task.open_remarks)):
            wait(news)

    def reply(self, message: Message, task: Task, still_there: Callable[[], bool]) -> Task:
        """What the sender of `message` is told, once the wait for its task is over."""
        self.verbs.delivered(message, still_there)
        if not task.is_stored:
            return task
        if (verb := read_verb(message.text)) and verb[0] == "steer":
            task = with_account(task, verb[1])
        if not task.is_final:
            return replies.with_queue(self._ledger, task) if message.control_word == "/status" else task
        is_elsewhere = message.control_word and task.context_id not in self._contexts.generations_of(
            task.owner, message.context_id
        )
        places = [] if is_elsewhere else [*self._contexts.latest_generations(task), task.context_id]
        return replies.reply_to(self._ledger, message, task, places, still_there)

    def collect(self, task_id: str, owner: str = OPERATOR) -> Task:
        """The task for a caller who polls. If it has ended, its result counts as collected."""
        task = self.ticket(task_id, owner).task
        if task.is_final and task.blocking and task.owner == owner:
            replies.claim(self._ledger, task.owner, task.context_id, [task.id])
        return task

    def ticket(self, task_id: str, owner: str = OPERATOR) -> Ticket:
        """The handle on a task that `owner` may see. The operator sees every task, anyone else only their own."""
        if owner == OPERATOR:
            return self._ledger.ticket(task_id)
        with contextlib.suppress(NotFound):
            if (ticket := self._ledger.ticket(task_id)).task.owner == owner:
                return ticket
        raise NotFound(f'You have no task "{one_line(task_id)}". Check the id.')

    def get(self, task_id: str, owner: str = OPERATOR) -> Task:
        task = self.ticket(task_id, owner).task
        if task.late_corrections:  # it names the task that they become once it is filed
            with contextlib.suppress(StorageError):
                self._ledger.file_finished()
        return self.describe(task)

    def describe(self, task: Task) -> Task:
        """The task, with words for how it stands if it is unfinished."""
        if task.is_final or task.direction is Direction.INBOUND:
            return task
        if task.state is State.QUEUED:
            before = briefing.behind(task, self._dispatcher.in_the_way_of(task))
            task = replace(task, status=f"{task.status} {before}".strip())
        return replace(task, status=briefing.progress(task, self.tasks_ahead(task), time.time()))

    def tasks_ahead(self, task: Task) -> int:
        running = sum(other.direction is Direction.OUTBOUND for other in self._ledger.running())
        return running + self._ledger.queued_before(task)

    def cancel(self, task_id: str, owner: str = OPERATOR) -> Task:
        """Returns the task as it then is: canceled, or finished before the cancel could act."""
        ticket = self.ticket(task_id, owner)
        if ticket.task.direction is Direction.INBOUND and not ticket.task.is_final:
            raise NotCancelable(f"The bridge only watches call {task_id}. Stop it in the program that made it.")
        self._dispatcher.cancel(ticket.task.id)
        ticket.done.wait(CANCEL_WAIT)
        return self.describe(ticket.task)

    def _accept_once(self, message: Message, still_there: Callable[[], bool]) -> Ticket:
        """The task that a message makes, or the one that it has made before."""
        task_id = task_id_for(message)
        self._check_effort(message)
        with self._contexts.lock:
            try:
                ticket = (
                    self._ledger.known(task_id) or self._as_answer(task_id, message) or self._accept(task_id, message)
                )
            except StorageError as error:
                raise StorageError(f"This message was not accepted, so send it again later. {error}") from error
            ticket.callers.append(still_there)
        try:
            self.decisions.await_answer_taken(ticket)  # outside the lock, since a keeper may be stuck
        except Unavailable:
            ticket.callers.remove(still_there)
            raise
        return ticket

    def _accept(self, task_id: str, message: Message) -> Ticket:
        request = read_request(message.text, message.options, message.limits)
        paths = (*message.attach, *request.attach)
        if not (request.prompt.strip() or message.images or paths or message.uploads):
            raise InvalidParams(say("no_task"))
        if verb := read_verb(request.prompt):
            raise InvalidParams(f"Send /{verb[0]} alone, with no option lines.")
        refuse_if_misspelled(request.prompt)
        if (
            any(re.fullmatch(r"(?i)/workspace [^\s(]*", line) for line, _, _ in request.later_lines)
            and "workspace" not in request.asked
        ):
            raise InvalidParams(say("workspace_too_late"))
        if message.from_thread:
            request = forks.in_the_threads_folder(request, message.from_thread, self._settings)
        place = self._contexts.place(message.owner, message.context_id, request.asked)
        if place.is_new and "workspace" not in request.asked and self._is_allowed(message.sent_from):
            request = replace(request, asked=request.asked | {"workspace": message.sent_from})
            place = self._contexts.place(message.owner, message.context_id, request.asked)
        task = new_task(task_id, message, request, place, self._settings.policy)
        task = self._dispatcher.workplaces.placed(task, refusing=True)
        executor = self._executors[task.options.agent]
        executor.check(task.options)
        if message.images and not executor.takes_images:
            raise UnsupportedContent(f"{task.agent_name} cannot take images here. Use /agent codex.")
        if task.fork_of:
            forks.check_is_first(self._ledger, task)
        if not (paths or message.uploads):
            return self._join_or_add(task, place)
        task = replace(task, attachments=self.attachments.take(task, paths, message.uploads, executor))
        try:
            return self._join_or_add(task, place)
        finally:
            if not self._ledger.is_live(task.id):
                self.attachments.remove(task)

    def _is_allowed(self, folder: str) -> bool:
        roots = self._settings.policy.roots
        return bool(folder and self._settings.policy.inside(roots[0], folder, roots))

    def _check_effort(self, message: Message) -> None:
        """Refuse an effort that the model lacks. It holds no lock while it asks the agent, which may be slow."""
        asked = read_request(message.text, message.options, message.limits).asked
        if asked.get("effort", "") in ("", DEFAULT):
            return
        with self._contexts.lock:
            options = self._contexts.place(message.owner, message.context_id, asked).options
        try:
            efforts = self._executors[options.agent].efforts(turn_for(self._settings, options))
        except SetupError:  # the task waits for that to pass, or says so itself
            efforts = EFFORTS
        if options.effort not in efforts:
            raise InvalidParams(say("no_such_effort", name=one_line(options.effort), choices=", ".join(efforts)))

    def _as_answer(self, alias: str, message: Message) -> Ticket | None:
        """The running task of the message's context, if the message answers it, or did so before."""
        context_id = self._contexts.generations_of(message.owner, message.context_id)[0]
        unfinished = self._ledger.unfinished(conversation_key(message.owner, context_id))
        if not (unfinished and could_answer(message, unfinished, self._settings.policy)):
            return None
        ticket = self._ledger.ticket((task := unfinished[0]).id)
        if message.message_id and message.message_id in task.replies:
            return ticket
        refuse_if_misspelled(message.text)
        if task.request and task.request.kind == QUESTION:
            return self.decisions.answer(task, message, alias)
        if task.open_remarks:
            return self._steering.reply(ticket, message, alias)
        # Hermes resends under a new id.
        is_resent = message.sender != PERSON and message.text in task.replies.values() and ticket.is_abandoned()
        return ticket if is_resent else None

    def _join_or_add(self, task: Task, place: Placement) -> Ticket:
        if abandoned := self._abandoned_twin(task):
            self._ledger.add_alias(abandoned.task.id, task.id)
            return abandoned
        if refusal := self._refusal(task):
            # Under a random id, so that the same message can be sent again.
            rejected = replace(task, id=str(uuid.uuid4()), state=State.REJECTED, finished=task.created, notices=())
            return self._ledger.put(replace(rejected, inbox="", reason=refusal[0], status=refusal[1]))
        if place.workstream:
            self._contexts.save(place.workstream)
        return self._admit(task)

    def _admit(self, task: Task) -> Ticket:
        inbox = self._ledger.inboxes.of(task)
        try:
            if task.inbox:
                inbox.add(task.id)
        except StorageError:
            if task.blocking:  # a retry could then run it twice
                raise
            task = replace(task, inbox="")  # its sender has its id, and is told to keep that
        try:
            return self._dispatcher.admit(task)
        except StorageError:
            inbox.take(task.id)
            raise

    def _abandoned_twin(self, task: Task) -> Ticket | None:
        """The task that this one repeats, if its caller never got the answer. Hermes retries under a new id."""
        if not task.message_id or task.sender == PERSON:  # a person who sends it again means it
            return None
        places = [task.context_id, *self._contexts.latest_generations(task)]
        for other in replies.uncollected(self._ledger, task.owner, places):
            alike = other.options == task.options or (other.asked, other.limits) == (task.asked or {}, task.limits)
            is_recent = not other.is_final or task.created - other.updated < RETRY_WINDOW
            if alike and is_recent and _content(other) == _content(task):
                return self._ledger.ticket(other.id)
        return None

    def _refusal(self, task: Task) -> tuple[str, str] | None:
        if self._dispatcher.would_deadlock(task.conversation, isolated=task.isolated):
            return "would_deadlock", say("would_deadlock")
        waiting = self._ledger.queue_length()
        if waiting >= self._settings.max_queue and self._dispatcher.would_wait(
            task.conversation, task.options.agent, isolated=task.isolated
        ):
            return "queue_full", say("queue_full", tasks=count(waiting, "task"))
        return None


def _content(task: Task) -> tuple[object, ...]:
    return task.prompt, task.images, task.attachments
