"""The two streaming methods.

A stream keeps its own place in the task's events and nothing is queued for it, so a slow reader costs the task nothing.
"""

from __future__ import annotations

import contextlib
import time
from collections.abc import Generator, Iterator

from hermes_codex.a2a import reading, updates
from hermes_codex.base.errors import NotFound, Unavailable, UnsupportedOperation
from hermes_codex.base.files import Json
from hermes_codex.bridge.ledger import Ticket
from hermes_codex.bridge.service import Sent
from hermes_codex.core.task import OPERATOR, State, Task
from hermes_codex.web.http.server import KEEP_ALIVE
from hermes_codex.web.protocol import verbs
from hermes_codex.web.protocol.bindings import Ask
from hermes_codex.web.protocol.call import A2aCall

GLANCE = 0.5  # how soon a silent stream notices that the bridge is stopping
Payloads = Iterator[Json | None]  # None: nothing new just now


def send(call: A2aCall) -> Payloads:
    message = verbs.read_message(call)
    history_length = reading.history_length(reading.configuration(call.params))
    call.held.enter_context(call.request.caller.seat())  # first, so that a refusal means that nothing was run
    began = time.time()
    sent = verbs.hand_over(call, message)
    stream = _Stream(call, sent.ticket, sent, from_the_start=sent.ticket.task.created >= began)
    return stream.payloads(history_length, follow=not (message.verb and message.verb.only_looks))


def subscribe(call: A2aCall) -> Payloads:
    ticket = call.bridge.service.ticket(reading.task_id(call.params), call.owner)
    if ticket.task.is_final:
        raise UnsupportedOperation(f"Task {ticket.task.id} has ended, so there is nothing to follow. Get it instead.")
    call.held.enter_context(call.request.caller.seat())
    return _Stream(call, ticket).payloads()


def frames(ask: Ask, payloads: Payloads) -> Generator[bytes, None, None]:
    last_sent = time.monotonic()
    try:
        for payload in payloads:
            if payload or time.monotonic() - last_sent >= KEEP_ALIVE:
                yield ask.frame(payload) if payload else b": keep-alive\n\n"
                last_sent = time.monotonic()
    except Unavailable as error:
        yield ask.error_frame(error)


class _Stream:
    """Follows one task, for its sender or for a subscriber."""

    def __init__(
        self, call: A2aCall, ticket: Ticket, sent: Sent | None = None, *, from_the_start: bool = False
    ) -> None:
        self._call, self._dialect, self._ticket, self._sent = call, call.standard, ticket, sent
        self._context_id = sent.message.context_id if sent else ""
        self._seen = self._latest()
        self._last_event = 0 if from_the_start or not self._seen.events else self._seen.events[-1].seq

    def payloads(self, history_length: int = 0, *, follow: bool = True) -> Payloads:
        yield self._dialect.sent(self._shown(), history_length)
        # A sender must act on a request, so its stream ends there. A subscriber goes on watching.
        while follow and not self._seen.is_final and not (self._sent and self._seen.request):
            yield from self._progress()
            before, self._seen = self._seen, self._next_version()
            if self._seen is before:
                yield None
            elif self._seen.is_final:
                yield from self._progress()
                if self._seen.state is State.COMPLETED:
                    yield updates.result(self._dialect, self._shown())
            elif self._sent and self._seen.request:
                yield from self._progress()
            elif _standing(self._seen) != _standing(before):
                yield from self._progress()  # first, since each of those says "working"
                yield updates.standing(self._dialect, self._shown(), last=False)
            else:
                yield None
        yield updates.standing(self._dialect, self._shown(), last=True)

    def _next_version(self) -> Task:
        # Subscribing before looking leaves no gap for a change to fall into.
        with contextlib.closing(self._call.bridge.ledger.feed.subscribe(self._seen.id)) as changes:
            if self._ticket.task is self._seen:
                changes.next(GLANCE)
        task = self._latest()
        if not task.is_final and self._call.request.caller.server_is_closing():
            raise Unavailable(
                f"The bridge is stopping, but task {task.id} goes on. Do not send it again. "
                "Once the bridge is back, subscribe to it or get it."
            )
        return task

    def _latest(self) -> Task:
        service, task = self._call.bridge.service, self._ticket.task
        if self._sent:
            return service.reply(self._sent, task)
        if task.is_final:
            with contextlib.suppress(NotFound):  # deleted since, but our ticket still has its result
                service.collect(task.id, self._call.owner)
        return task

    def _progress(self) -> Payloads:
        call, task = self._call, verbs.as_addressed(self._seen, self._context_id)
        hidden = {"session", "request"} | (set() if call.audience.reasoning else {"reasoning"})
        hidden |= set() if call.owner == OPERATOR else {"output"}  # a path may be cut in two, and so escape discretion
        for event in task.events:
            if event.seq > self._last_event:
                self._last_event = event.seq
                if event.kind not in hidden and event.text:
                    yield updates.progress(self._dialect, task, call.bridge.discretion.event(event, call.owner))

    def _shown(self) -> Task:
        return self._call.shown(verbs.as_addressed(self._seen, self._context_id))


def _standing(task: Task) -> tuple[object, ...]:
    return task.state, task.status, task.request
