"""Admits a message that asks for work: as a new task, as the one that it made before, or as an answer to one."""

from __future__ import annotations

import contextlib
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from hermes_codex.base.errors import InvalidParams, SetupError, StorageError, Unavailable, UnsupportedContent
from hermes_codex.base.text import count, one_line
from hermes_codex.bridge import replies
from hermes_codex.bridge.accepting import after, forks
from hermes_codex.bridge.accepting.attachments import Attachments
from hermes_codex.bridge.accepting.new_task import new_task
from hermes_codex.bridge.accepting.usual_commands import UsualCommands
from hermes_codex.bridge.contexts import Contexts, Placement
from hermes_codex.bridge.decisions import Decisions, could_answer
from hermes_codex.bridge.ledger import Ledger, Ticket
from hermes_codex.bridge.running.dispatcher import Dispatcher
from hermes_codex.bridge.steering import Steering
from hermes_codex.core.asking import QUESTION
from hermes_codex.core.message import PERSON, Message, task_id_for
from hermes_codex.core.option_lines import TaskRequest
from hermes_codex.core.option_table import DEFAULT, EFFORTS
from hermes_codex.core.sentences import say
from hermes_codex.core.settings import Settings
from hermes_codex.core.task import OPERATOR, State, Task, conversation_key
from hermes_codex.executors.base import Executor
from hermes_codex.executors.turns import turn_for

RETRY_WINDOW = 600.0  # after a task has ended uncollected; later, the same text is more likely meant anew


class Admission:
    """Makes tasks of messages, each at most once."""

    def __init__(
        self,
        settings: Settings,
        ledger: Ledger,
        contexts: Contexts,
        dispatcher: Dispatcher,
        executors: Mapping[str, Executor],
        decisions: Decisions,
    ) -> None:
        self._settings, self._ledger, self._contexts = settings, ledger, contexts
        self._dispatcher, self._executors, self._decisions = dispatcher, executors, decisions
        self.attachments, self._usual = Attachments(settings), UsualCommands(settings.state)
        self.steering = Steering(settings.policy, ledger, contexts, dispatcher, self._accept)
        ledger.on_finish.append(self.attachments.task_ended)

    def accept_once(self, message: Message, request: TaskRequest, still_there: Callable[[], bool]) -> Ticket:
        """Return the task that a message makes, or the one that it has made before."""
        task_id = task_id_for(message)
        self._check_effort(message, request.asked)
        with self._contexts.lock:
            try:
                ticket = (
                    self._ledger.known(task_id)
                    or self._as_answer(task_id, message, request)
                    or self._accept(task_id, message, request)
                )
            except StorageError as error:
                raise StorageError(say("not_accepted", why=error)) from error
            ticket.callers.append(still_there)
        try:
            self._decisions.await_answer_taken(ticket)  # outside the lock, since a keeper may be stuck
        except Unavailable:
            ticket.callers.remove(still_there)
            raise
        return ticket

    def _accept(self, task_id: str, message: Message, request: TaskRequest) -> Ticket:
        paths = (*message.attach, *request.attach)
        if not (request.prompt.strip() or request.call or request.after or message.images or paths or message.uploads):
            raise InvalidParams(say("no_task"))
        if request.fault:
            raise InvalidParams(request.fault)
        if message.from_thread:
            request = forks.in_the_threads_folder(request, message.from_thread, self._settings)
        given = request.asked
        request, place = self._placed(message, request)
        task = new_task(task_id, message, request, place, self._settings.policy)
        task = self._dispatcher.workplaces.placed(task, refusing=True)
        if task.verb == "check" and not task.options.check:
            raise InvalidParams(say("no_check"))
        ticket = self._add_with_files(task, place, message, paths)
        if message.owner == OPERATOR and not message.one_off and ticket.task.state is not State.REJECTED:
            with contextlib.suppress(StorageError):  # the task is in, so it must not be sent again
                self._usual.note(task.options.workspace, given)
        return ticket

    def _placed(self, message: Message, request: TaskRequest) -> tuple[TaskRequest, Placement]:
        """Return where a message goes, and its request with the options that follow from its surroundings."""
        owner, policy, implied = message.owner, self._settings.policy, dict[str, str]()
        others = after.resolved(self._ledger, self._contexts, message, request.after) if request.after else ()
        place = self._contexts.place(owner, message.context_id, request.asked)
        if place.is_new and "workspace" not in request.asked:
            folders = (*(after.workspace_of(policy, self._ledger, owner, one) for one in others[:1]), message.sent_from)
            if folder := next(filter(self._is_allowed, folders), ""):
                implied["workspace"] = folder
                place = self._contexts.place(owner, message.context_id, request.asked | implied)
        if others and "isolate" not in request.asked and self._dispatcher.workplaces.can_copy(place.options):
            implied["isolate"] = "on"
        implied |= self._usual.lacking_in(place.options) if owner == OPERATOR else {}
        place = replace(place, options=replace(place.options, **implied | {"workspace": place.options.workspace}))
        return replace(request, asked=request.asked | implied, after=others), place

    def _add_with_files(self, task: Task, place: Placement, message: Message, paths: Sequence[str]) -> Ticket:
        executor = self._executors[task.options.agent]
        executor.check(task.options)
        if message.images and not executor.takes_images:
            raise UnsupportedContent(say("no_images", agent=task.agent_name))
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

    def _check_effort(self, message: Message, asked: Mapping[str, str]) -> None:
        """Refuse an effort that the model lacks. It holds no lock while it asks the agent, which may be slow."""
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

    def _as_answer(self, alias: str, message: Message, request: TaskRequest) -> Ticket | None:
        """Return the running task of the message's context, if the message answers it, or did so before."""
        context_id = self._contexts.generations_of(message.owner, message.context_id)[0]
        unfinished = self._ledger.in_turn(conversation_key(message.owner, context_id))
        if not (unfinished and could_answer(message, request, unfinished, self._settings.policy)):
            return None
        ticket = self._ledger.ticket((task := unfinished[0]).id)
        if message.message_id and message.message_id in task.replies:
            return ticket
        if request.fault:
            raise InvalidParams(request.fault)
        if task.request and task.request.kind == QUESTION:
            return self._decisions.answer(task, message, alias)
        if task.open_remarks:
            return self.steering.reply(ticket, message, alias)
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
        """Return the task that this one repeats, if its caller never got the answer. Hermes retries under a new id."""
        if not task.message_id or task.sender == PERSON:  # a person who sends it again means it
            return None
        places = [task.context_id, *self._contexts.latest_generations(task.owner, task.context_id)]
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
        if waiting >= self._settings.max_queue and (
            task.after or self._dispatcher.would_wait(task.conversation, task.options.agent, isolated=task.isolated)
        ):
            return "queue_full", say("queue_full", tasks=count(waiting, "task"))
        return None


def _content(task: Task) -> tuple[object, ...]:
    return task.prompt, task.images, task.attachments, task.after
