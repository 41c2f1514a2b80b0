"""The routes by which the page sends, cancels and deletes."""

from __future__ import annotations

from dataclasses import asdict, replace

from hermes_codex.a2a.reading import texts
from hermes_codex.base.errors import Conflict, InvalidParams
from hermes_codex.base.files import Json
from hermes_codex.bridge.assembly import Bridge
from hermes_codex.bridge.history.deletion import MAX_TASKS, Deletion
from hermes_codex.core.asking import ANSWERED, QUESTION
from hermes_codex.core.message import PERSON, Message
from hermes_codex.core.options import OPTION_NAMES
from hermes_codex.core.sentences import say
from hermes_codex.core.task import Direction, Task
from hermes_codex.web.dashboard.reading import checked_key, read_text, read_texts
from hermes_codex.web.dashboard.shapes import write_brief
from hermes_codex.web.http.messages import Request, Response, json_response


class Actions:
    def __init__(self, bridge: Bridge) -> None:
        self._bridge, self._deletion = bridge, Deletion(bridge.settings, bridge.ledger)

    def start(self, request: Request) -> Response:
        body = request.json()
        options = {name: value for name in OPTION_NAMES if (value := read_text(body, name).strip())}
        return self._send(replace(_message(body), context_id=read_text(body, "context").strip(), options=options))

    def reply(self, request: Request, task_id: str) -> Response:
        task = self._run_by_us(task_id)
        return self._send(replace(_message(request.json()), context_id=task.context_id, owner=task.owner))

    def steer(self, request: Request, task_id: str) -> Response:
        task, message = self._run_by_us(task_id), _message(request.json())
        message = replace(message, text=f"/steer {message.text}", task_id=task.id)
        return self._send(replace(message, context_id=task.context_id, owner=task.owner))

    def answer(self, request: Request, task_id: str) -> Response:
        """Unlike a reply, it names the question, so a late one answers no other and starts no task."""
        body, asked = request.json(), self._run_by_us(task_id).request
        text, question = read_text(body, "text").strip(), read_text(body, "request")
        if not (text and question) or (asked and asked.id == question and asked.kind != QUESTION):
            raise InvalidParams('Give the answer as "text", and the id of an open question as "request".')
        taken = self._bridge.service.decisions.decide(task_id, ANSWERED, say("by_dashboard"), text, question)
        return json_response({"message": taken.line()})

    def run_again(self, request: Request, task_id: str) -> Response:
        task = self._run_by_us(task_id)
        if task.attachments:
            raise Conflict(say("not_repeatable"))
        usual = self._bridge.settings.policy.defaults  # an imported task has few options
        options = {name: value for name, value in asdict(task.options).items() if value or not getattr(usual, name)}
        options |= {"model": task.options.model}
        message = replace(_message(request.json()), text=task.prompt, options=options, images=task.images, one_off=True)
        return self._send(replace(message, context_id=task.context_id, owner=task.owner))

    def cancel(self, request: Request, task_id: str) -> Response:
        return json_response(write_brief(self._bridge.service.cancel(task_id)))

    def plan_deletion(self, request: Request) -> Response:
        body = request.json()
        conversations = set(map(checked_key, read_texts(body, "conversations", MAX_TASKS)))
        task_ids = set(read_texts(body, "calls", MAX_TASKS))
        return json_response(asdict(self._deletion.plan(conversations, task_ids, noise=body.get("noise") is True)))

    def delete(self, request: Request) -> Response:
        body = request.json()
        task_ids, threads = read_texts(body, "calls", MAX_TASKS), read_texts(body, "threads", 2 * MAX_TASKS)
        return json_response(asdict(self._deletion.delete(task_ids, threads)))

    def _run_by_us(self, task_id: str) -> Task:
        task = self._bridge.ledger.get(task_id)
        if task.direction is Direction.INBOUND:
            raise Conflict(f"The bridge only watched call {task_id}. Go on in the program that made it.")
        return task

    def _send(self, message: Message) -> Response:
        with self._bridge.service.send(message, lambda: False) as (ticket, _):
            task = ticket.task
            return json_response(write_brief(task) | ({} if task.is_stored else {"said": task.answer}))


def _message(body: Json) -> Message:
    """The page picks `message_id` when a form opens, so a second click or a resend runs nothing twice."""
    message = Message(read_text(body, "text"), message_id=read_text(body, "message_id"), blocking=False, sender=PERSON)
    return replace(message, uploads=texts(body, "uploads"))
