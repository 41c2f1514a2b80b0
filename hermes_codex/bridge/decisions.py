"""Takes decisions on running tasks' requests: approvals from a person, and denials and answers from the caller too."""

from __future__ import annotations

import time
from collections.abc import Sequence

from hermes_codex.bridge.ledger import Ledger, Ticket
from hermes_codex.bridge.running.dispatcher import Dispatcher
from hermes_codex.core.asking import ANSWERED, APPROVED, DENIED, QUESTION, Decision, how_to_approve
from hermes_codex.core.message import PERSON, Message
from hermes_codex.core.option_lines import read_request
from hermes_codex.core.options import Policy
from hermes_codex.core.sentences import say
from hermes_codex.core.task import OPERATOR, Task
from hermes_codex.core.verbs import VERBS
from hermes_codex.errors import Conflict, InvalidParams, Unavailable
from hermes_codex.text import one_line

_KEEPER_PATIENCE = 10.0
_SHORT = 30  # characters; a "yes" may well be both a task's prompt and the answer to its question


class Decisions:
    """Hands each decision to the run's keeper, and reads back what the keeper did."""

    def __init__(self, ledger: Ledger, dispatcher: Dispatcher) -> None:
        self._ledger, self._dispatcher = ledger, dispatcher

    def decide(self, task_id: str, verdict: str, by: str, text: str = "", request_id: str = "") -> Decision:
        """Decide a task's open request. With `request_id`, only that one. Raises Conflict if it came too late."""
        ticket = self._ledger.ticket(task_id)
        run, request = self._dispatcher.run_of(ticket.task.id), ticket.task.request
        if not (run and request) or ticket.cancel_asked or request_id not in ("", request.id):
            raise Conflict(_too_late(ticket, request_id))
        if verdict == APPROVED and request.kind == QUESTION:
            raise Conflict("That is a question, which cannot be approved. Send the answer as a message on its context.")
        if not run.watcher.decide(request.id, {"verdict": verdict, "by": by, "text": text}):
            raise Conflict(say("decided_already", id=request.id))
        deadline = time.monotonic() + _KEEPER_PATIENCE
        while ticket.task.request == request and time.monotonic() < deadline:
            run.wake()
            time.sleep(0.004)
        taken = next((one for one in run.watcher.decisions if one.id == request.id), None)
        if ticket.task.request == request:
            raise Unavailable("The decision is stored, but the run has not taken it yet. Watch the task, or cancel it.")
        if not taken or taken.verdict != verdict:
            raise Conflict(f"{say('decided_late')} {taken.line() if taken else 'The task has ended.'}")
        return taken

    def deny(self, ticket: Ticket, message: Message, reason: str) -> Ticket:
        """The message /deny. One that is sent again finds its task, and denies nothing more."""
        if not (message.message_id and message.message_id in ticket.task.replies):
            self._decide_for(ticket.task, message, DENIED, reason)
        return ticket

    def answer(self, task: Task, message: Message, alias: str) -> Ticket | None:
        """Give a message to a task that has a question open. None if it no longer has. `alias` is the message's id."""
        try:
            self._decide_for(task, message, ANSWERED, message.text.strip())
        except Conflict:
            return None
        self._ledger.add_alias(task.id, alias)
        return self._ledger.ticket(task.id)

    def _decide_for(self, task: Task, message: Message, verdict: str, text: str) -> None:
        if task.request:  # first, so that a resend after a crash cannot decide the next request
            self._ledger.amend(task.id, replies=task.replies | {message.message_id: message.text})
        by = task.sender_name(message.sender) + say("by_message")
        self.decide(task.id, verdict, by, text, task.request.id if task.request else "")


def could_answer(message: Message, unfinished: Sequence[Task], policy: Policy) -> bool:
    """False for what is plainly a task: one with option lines, new options or files, a review, or one sent again."""
    request, options = read_request(message.text, message.options, message.limits), unfinished[0].options
    has_files = message.attach or request.attach or message.images or message.uploads
    if has_files or message.from_thread or message.one_off or (text := request.prompt.strip()) != message.text.strip():
        return False
    is_resent = len(text) > _SHORT and message.sender != PERSON and any(text == t.prompt.strip() for t in unfinished)
    is_verb = any(verb.argument_in(text) is not None for verb in VERBS.values())
    # A tool's caller often gives the same options with every call.
    return (
        bool(text) and not (is_resent or is_verb) and policy.inherit(options, request.asked, request.limits) == options
    )


def refuse_approval(message: Message, _: str) -> str:
    how = how_to_approve(for_guest=message.owner != OPERATOR)
    raise InvalidParams(f"A message cannot approve anything, since a model could have written it. {how}")


def _too_late(ticket: Ticket, request_id: str) -> str:
    task = ticket.task
    if task.is_final or ticket.cancel_asked:
        return say("decided_ended", task=task.id[:8])
    if task.request:
        command = f"hermes-codex-bridge show {task.id[:8]}"
        return say("other_request", id=one_line(request_id, 40), task=task.id[:8], command=command)
    return say("no_request", task=task.id[:8])
