"""The routes by which the page sends, cancels and deletes."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from hermes_codex.a2a.reading import texts
from hermes_codex.base.errors import Conflict, InvalidParams
from hermes_codex.base.files import Json
from hermes_codex.base.words import stacked
from hermes_codex.bridge.assembly import Bridge
from hermes_codex.bridge.history.deletion import MAX_TASKS, Deletion
from hermes_codex.core.asking import ANSWERED, QUESTION
from hermes_codex.core.message import PERSON, Message, task_id_for
from hermes_codex.core.options import OPTION_NAMES
from hermes_codex.core.sentences import say
from hermes_codex.core.task import Direction, State, Task, conversation_key
from hermes_codex.web.dashboard.reading import OUTDATED, checked_key, read_text, read_texts
from hermes_codex.web.dashboard.shapes import write_brief
from hermes_codex.web.http.messages import Request, Response, error_response, worded_response


class PageActions:
    def __init__(self, bridge: Bridge) -> None:
        self._bridge, self._deletion = bridge, Deletion(bridge.settings, bridge.ledger)

    def start(self, request: Request) -> Response:
        body = request.json()
        options = {name: value for name in OPTION_NAMES if (value := read_text(body, name).strip())}
        context_id, after = (
            read_text(body, "context").strip(),
            tuple(read_text(body, "after").replace(",", " ").split()),
        )
        return self._send(body, read_text(body, "text"), context_id=context_id, options=options, after=after)

    def reply(self, request: Request, task_id: str) -> Response:
        task, body = self._run_by_us(task_id), request.json()
        return self._send(body, read_text(body, "text"), context_id=task.context_id, owner=task.owner)

    def steer(self, request: Request, task_id: str) -> Response:
        task, body = self._run_by_us(task_id), request.json()
        text = f"/steer {read_text(body, 'text')}"
        return self._send(body, text, context_id=task.context_id, owner=task.owner, task_id=task.id)

    def answer(self, request: Request, task_id: str) -> Response:
        """Answer a question by its id, so that a late answer reaches no other and starts no task."""
        body, asked = request.json(), self._run_by_us(task_id).request
        text, question = read_text(body, "text").strip(), read_text(body, "request")
        if not (text and question) or (asked and asked.id == question and asked.kind != QUESTION):
            raise InvalidParams('Give the answer as "text", and the id of an open question as "request".')
        if asked and asked.id == question:  # a receipt has only the beginning of a long one
            self._bridge.ledger.amend(task_id, replies=self._bridge.ledger.get(task_id).replies | {question: text})
        taken = self._bridge.service.decisions.decide(task_id, ANSWERED, say("by_dashboard"), text, question)
        return worded_response({"message": taken.line()})

    def run_again(self, request: Request, task_id: str) -> Response:
        task, body = self._run_by_us(task_id), request.json()
        if task.attachments and not texts(body, "uploads"):
            raise Conflict(say("not_repeatable"))
        usual = self._bridge.settings.policy.defaults  # an imported task has few options
        options = {name: value for name, value in asdict(task.options).items() if value or not getattr(usual, name)}
        options |= {"model": task.options.model}
        again = {"options": options, "images": task.images, "after": task.after, "one_off": True}
        return self._send(body, task.prompt, context_id=task.context_id, owner=task.owner, **again)

    def cancel(self, request: Request, task_id: str) -> Response:
        return worded_response(write_brief(self._bridge.service.cancel(task_id)))

    def release(self, request: Request, task_id: str) -> Response:
        """Let one held task pass the one failure that the page showed, which `since` names."""
        task, ledger, since = self._run_by_us(task_id), self._bridge.ledger, request.json().get("since")
        troubles = (ledger.trouble(task.owner, one) for one in (task.context_id, *task.after))
        shown = [one.task for one in troubles if one and one.at == since and one.task not in task.overlooks]
        if shown and task.state is State.QUEUED:
            ledger.amend(task.id, overlooks=(*task.overlooks, *shown))
            self._bridge.dispatcher.dispatch()
        return worded_response(write_brief(ledger.get(task.id)))

    def plan_deletion(self, request: Request) -> Response:
        body = request.json()
        conversations = set(map(checked_key, read_texts(body, "conversations", MAX_TASKS)))
        task_ids = set(read_texts(body, "calls", MAX_TASKS))
        return worded_response(asdict(self._deletion.plan(conversations, task_ids, noise=body.get("noise") is True)))

    def delete(self, request: Request) -> Response:
        body = request.json()
        task_ids, threads = read_texts(body, "calls", MAX_TASKS), read_texts(body, "threads", 2 * MAX_TASKS)
        return worded_response(asdict(self._deletion.delete(task_ids, threads)))

    def _run_by_us(self, task_id: str) -> Task:
        task = self._bridge.ledger.get(task_id)
        if task.direction is Direction.INBOUND:
            raise Conflict(f"The bridge only watched call {task_id}. Go on in the program that made it.")
        return task

    def _send(self, body: Json, text: str, **envelope: Any) -> Response:
        """Send a message. The page gives a form's message one `message_id`, so a second click runs nothing twice."""
        envelope |= {"message_id": read_text(body, "message_id"), "uploads": texts(body, "uploads")}
        message = Message.read(text, blocking=False, sender=PERSON, **envelope)
        service = self._bridge.service
        if (verb := message.verb) and verb.button and verb.button.shows_first:
            raise Conflict(say("use_the_button", verb=verb.name))
        if self._would_answer(message):
            return error_response(409, OUTDATED, say("answer_first"))
        with service.send(message, lambda: False) as sent:
            task, reply = sent.ticket.task, sent.reply
            if not task.is_stored:  # with no receipts, which the page shows itself
                said = task.answer if reply.outcome else reply.heading or task.answer
                return worded_response(write_brief(task) | {"said": said, "handouts": [*map(asdict, task.handouts)]})
            if message.verb and message.verb.only_looks:
                told = reply.annotated(service.describe(task))
                return worded_response(write_brief(told) | {"said": _how_it_stands(told), "is_a_look": True})
            return worded_response(write_brief(task))

    def _would_answer(self, message: Message) -> bool:
        """Return True if a message that was written as a task would be taken for the answer to an open question."""
        ledger, owner = self._bridge.ledger, message.owner
        if message.verb or not message.context_id or ledger.known(task_id_for(message)):
            return False
        context_id = self._bridge.contexts.generations_of(owner, message.context_id)[0]
        requests = (task.request for task in ledger.unfinished(conversation_key(owner, context_id)))
        return any(request and request.kind == QUESTION for request in requests)


def _how_it_stands(task: Task) -> str:
    """Return a task's verdict and warnings, and then its answer. A check's answer is its verdict, and is said once."""
    warnings = [*task.receipt.verdict_lines(with_output=False), *task.receipt.blocked_lines()] if task.receipt else []
    return stacked(*dict.fromkeys([*warnings, task.answer, task.standing or task.status, *task.notices]))
