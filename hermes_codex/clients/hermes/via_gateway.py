"""Asks a Hermes gateway: sends once, waits for the end, and cancels what it gives up on."""

from __future__ import annotations

import time
from dataclasses import replace

from hermes_codex.base.errors import BridgeError
from hermes_codex.base.redact import redact
from hermes_codex.base.system.wakefulness import awake_time
from hermes_codex.base.words import spaced
from hermes_codex.clients.hermes import gateway_outcomes
from hermes_codex.clients.hermes.a2a import TASK_NOT_FOUND, A2aClient, GatewayRefused, RemoteTask
from hermes_codex.clients.hermes.exchange import MAY_HAVE_RUN, CallOutcome, Question
from hermes_codex.clients.hermes.inflight import InFlightEntry
from hermes_codex.clients.http import NoAnswer, NotSent
from hermes_codex.core.sentences import say

CANCEL_TIMEOUT = 2.0
LONGEST_CANCEL = 4 * CANCEL_TIMEOUT  # two looks for the task, the cancel, and some slack
FIRST_POLL = 0.11
LONGEST_RETRY = 5.0
TOO_MANY_REQUESTS = 429


def ask(
    gateway: A2aClient, question: Question, context: str, record: InFlightEntry, poll_interval: float
) -> CallOutcome:
    """Ask a gateway. The caller holds the turn on `context`, so any unfinished task in it is this one."""
    exchange = _Exchange(gateway, question, context, record, poll_interval)
    record.note("", "SUBMITTED")
    outcome = exchange.run()
    if not exchange.left_running:
        record.drop()
    return replace(outcome, error=redact(outcome.error, [gateway.token]))


def poll_delay(elapsed: float, interval: float) -> float:
    """Return the pause before the next poll. It starts short: by default 25 polls in the first minute, then 12 each."""
    return min(max(FIRST_POLL, elapsed / 3), interval * min(1 + elapsed / 5, 5))


class _Exchange:
    def __init__(
        self, gateway: A2aClient, question: Question, context: str, record: InFlightEntry, interval: float
    ) -> None:
        self.left_running = False  # then a later server tries to cancel it
        self._gateway = gateway
        self._question = question
        self._context = context
        self._record = record
        self._interval = interval

    def run(self) -> CallOutcome:
        question, url = self._question, self._gateway.url
        try:
            task = self._send()
        except NotSent as error:
            return question.gave_up("unreachable", say("gateway_down", url=url, why=str(error)))
        except GatewayRefused as refusal:
            if refusal.status == TOO_MANY_REQUESTS:
                return question.gave_up("rate_limited", say("gateway_rate_limit"))
            return gateway_outcomes.of_refused_send(refusal, url)
        except NoAnswer as error:
            return gateway_outcomes.of_unanswered_send(str(error)) if question.wait(0) else self._abandon("")
        question.on_state(task.id, task.state)
        return self._follow(task) if task.working else gateway_outcomes.of_task(task)

    def _send(self) -> RemoteTask:
        question, delay = self._question, self._interval / 2
        while True:
            try:
                return self._gateway.send(question.message, self._context, question.time_left(), question.cancelled)
            except GatewayRefused as refusal:
                # The rate limit turns a request away before anything runs. Nothing else is ever sent twice.
                if refusal.status != TOO_MANY_REQUESTS or not question.wait_to_send(delay):
                    raise
            delay = min(delay * 2, LONGEST_RETRY)

    def _follow(self, task: RemoteTask) -> CallOutcome:
        question, began, penalty = self._question, awake_time(), 0.0
        self._record.note(task.id, task.state)
        while question.wait(penalty + poll_delay(awake_time() - began, self._interval)):
            try:
                latest = self._gateway.get(task.id, question.time_left(), question.cancelled)
            except BridgeError as error:
                if isinstance(error, GatewayRefused) and (error.code == TASK_NOT_FOUND or error.status in (401, 403)):
                    text = say("gateway_lost_task", why=error, caution=MAY_HAVE_RUN)
                    return CallOutcome(category="task_lost", error=text, task_id=task.id)
                penalty = min(penalty * 2 or self._interval, LONGEST_RETRY)  # busy or out of reach: the task goes on
                continue
            if latest.state != task.state:
                question.on_state(task.id, latest.state)
            if not latest.working:
                return gateway_outcomes.of_task(latest)
            task, penalty = latest, 0.0
        return self._abandon(task.id)

    def _abandon(self, task_id: str) -> CallOutcome:
        # Some gateways list any task of over 300 s as failed, while the agent works on.
        done = say("none_to_cancel")
        try:
            if task_id := task_id or self._find_task():
                self._gateway.cancel(task_id, CANCEL_TIMEOUT)
                self._question.on_state(task_id, "CANCELED")
                done = say("task_canceled")
        except BridgeError as error:
            self.left_running = True
            done = say("task_not_canceled", why=error)
        return replace(self._question.cut_short(spaced(done, MAY_HAVE_RUN)), task_id=task_id)

    def _find_task(self) -> str:
        """Look up our task's id, which a blocking send gives only at its end. A new task may not be listed yet."""
        for pause in (0, 0.1):
            time.sleep(pause)
            if tasks := self._gateway.working_tasks(CANCEL_TIMEOUT, self._context):
                return tasks[0].id
        return ""
