"""Takes decisions on running tasks' requests: approvals from a person, and denials and answers from the caller too."""

from __future__ import annotations

import time
from collections.abc import Sequence

from hermes_codex.base.errors import Conflict, Unavailable
from hermes_codex.base.text import one_line
from hermes_codex.base.words import spaced, with_parts
from hermes_codex.bridge.authority import Authority, Proof
from hermes_codex.bridge.ledger import Ledger, Ticket
from hermes_codex.bridge.running.dispatcher import Dispatcher
from hermes_codex.bridge.running.run import Run
from hermes_codex.core.asking import ANSWERED, APPROVED, DENIED, QUESTION, AgentRequest, Decision
from hermes_codex.core.message import PERSON, Message
from hermes_codex.core.option_lines import TaskRequest
from hermes_codex.core.options import Policy
from hermes_codex.core.sentences import say
from hermes_codex.core.task import Task

_KEEPER_PATIENCE = 10.0
_SHORT = 30  # characters; a "yes" may well be both a task's prompt and the answer to its question


class Decisions:
    """Hands each decision to the run's keeper, and reads back what the keeper did."""

    def __init__(self, ledger: Ledger, dispatcher: Dispatcher, authority: Authority) -> None:
        self._ledger, self._dispatcher, self.authority = ledger, dispatcher, authority
        self._answered: dict[str, AgentRequest] = {}  # by task, from `answer` until `await_answer_taken`

    def decide(
        self, task_id: str, verdict: str, by: str, text: str = "", request_id: str = "", proof: Proof | None = None
    ) -> Decision:
        """Decide a task's open request. With `request_id`, only that one. Raises Conflict if it came too late."""
        ticket = self._ledger.ticket(task_id)
        if verdict == APPROVED:
            request_id = self._open_for(ticket, verdict, request_id)[1].id  # the check takes time: it is for this one
            self.authority.check_approval(proof or Proof(), ticket.task.id, request_id)
        run, request = self._hand_over(ticket, verdict, by, text, request_id)
        _await_taken(ticket, run, request)
        taken = next((one for one in run.watcher.decisions if one.id == request.id), None)
        if not taken or taken.verdict != verdict:
            raise Conflict(spaced(say("decided_late"), taken.line() if taken else say("task_ended")))
        return taken

    def await_answer_taken(self, ticket: Ticket) -> None:
        """Wait until the keeper has taken the answer that was handed to it, if one is on its way."""
        request = self._answered.pop(ticket.task.id, None)
        if request and (run := self._dispatcher.run_of(ticket.task.id)):
            _await_taken(ticket, run, request)

    def _hand_over(self, ticket: Ticket, verdict: str, by: str, text: str, request_id: str) -> tuple[Run, AgentRequest]:
        run, request = self._open_for(ticket, verdict, request_id)
        if not run.watcher.decide(request.id, with_parts({"verdict": verdict, "by": by, "text": text})):
            raise Conflict(say("decided_already", id=request.id))
        return run, request

    def _open_for(self, ticket: Ticket, verdict: str, request_id: str) -> tuple[Run, AgentRequest]:
        """Return the request that is open, if this verdict fits it."""
        run, request = self._dispatcher.run_of(ticket.task.id), ticket.task.request
        if not (run and request) or ticket.cancel_asked or request_id not in ("", request.id):
            raise Conflict(_too_late(ticket, request_id))
        if verdict == APPROVED and request.kind == QUESTION:
            raise Conflict("That is a question, which cannot be approved. Send the answer as a message on its context.")
        if verdict == ANSWERED and request.kind != QUESTION:  # the keeper would take it for an approval
            raise Conflict("That is a request for approval, which cannot be answered. Approve or deny it.")
        return run, request

    def deny(self, ticket: Ticket, message: Message, reason: str) -> Ticket:
        """Deny a task's open request. A message that is sent again finds its task, and denies nothing more."""
        if not (message.message_id and message.message_id in ticket.task.replies):
            self.decide(ticket.task.id, DENIED, self._note_sender(ticket.task, message), reason, _open_id(ticket.task))
        return ticket

    def answer(self, task: Task, message: Message, alias: str) -> Ticket | None:
        """Give a message to a task that has a question open. None if it no longer has. `alias` is the message's id."""
        try:
            ticket, by = self._ledger.ticket(task.id), self._note_sender(task, message)
            _, self._answered[task.id] = self._hand_over(ticket, ANSWERED, by, message.text.strip(), _open_id(task))
        except Conflict:
            return None
        self._ledger.add_alias(task.id, alias)
        return ticket

    def _note_sender(self, task: Task, message: Message) -> str:
        """Store the message with its task, so that a resend cannot decide the next request. Returns who decides."""
        if task.request:
            self._ledger.amend(task.id, replies=task.replies | {message.message_id: message.text})
        return (say("by_person") if message.sender == PERSON else task.sender_name(message.sender)) + say("by_message")


def _open_id(task: Task) -> str:
    return task.request.id if task.request else ""


def _await_taken(ticket: Ticket, run: Run, request: AgentRequest) -> None:
    deadline = time.monotonic() + _KEEPER_PATIENCE
    while ticket.task.request == request:
        if time.monotonic() >= deadline:
            raise Unavailable(say("decision_not_taken"))
        run.wake()
        time.sleep(0.004)


def could_answer(message: Message, request: TaskRequest, unfinished: Sequence[Task], policy: Policy) -> bool:
    """Return False for what is plainly a task: one with option lines, new options or files, a verb, or a resend."""
    text, options = request.prompt.strip(), unfinished[0].options
    has_files = message.attach or message.images or message.uploads
    if has_files or message.from_thread or message.one_off or not text:
        return False
    if request.has_option_lines or request.call or request.after:
        return False
    is_resent = len(text) > _SHORT and message.sender != PERSON and any(text == t.prompt.strip() for t in unfinished)
    # A tool's caller often gives the same options with every call.
    return not is_resent and policy.inherit(options, request.asked, request.limits) == options


def _too_late(ticket: Ticket, request_id: str) -> str:
    task = ticket.task
    if task.is_final or ticket.cancel_asked:
        return say("decided_ended", task=task.id[:8])
    if task.request:
        command = f"hermes-codex-bridge show {task.id[:8]}"
        return say("other_request", id=one_line(request_id, 40), task=task.id[:8], command=command)
    return say("no_request", task=task.id[:8])
