"""Interprets a gateway's final reply to a message. The gateway calls several kinds of failure "completed"."""

from __future__ import annotations

from dataclasses import replace

from hermes_codex.base.jsonrpc import INVALID_PARAMS, INVALID_REQUEST, METHOD_NOT_FOUND, PARSE_ERROR
from hermes_codex.base.words import spaced, stacked
from hermes_codex.clients.hermes import replies
from hermes_codex.clients.hermes.a2a import GatewayRefused, RemoteTask
from hermes_codex.clients.hermes.exchange import MAY_HAVE_RUN, CallEnding, CallOutcome, unsent
from hermes_codex.core.sentences import say

_NEVER_RAN = (PARSE_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND, INVALID_PARAMS)
_EMPTY = say("empty_task", caution=MAY_HAVE_RUN)


def of_task(task: RemoteTask) -> CallOutcome:
    outcome = _of_answer(task) if task.state in ("COMPLETED", "INPUT_REQUIRED") else _of_failure(task)
    return replace(outcome, task_id=task.id)


def of_refused_send(refusal: GatewayRefused, url: str) -> CallOutcome:
    if refusal.status in (401, 403):
        return unsent("unauthorized", say("token_refused", url=url, why=refusal))
    if 300 <= refusal.status < 500 or refusal.code in _NEVER_RAN:
        return unsent("gateway_error", say("gateway_refused", url=url, why=refusal))
    return of_unanswered_send(str(refusal))


def of_unanswered_send(reason: str) -> CallOutcome:
    error = say("send_unanswered", why=reason, caution=MAY_HAVE_RUN)
    return CallOutcome(category="submission_unknown", error=error)


def _of_answer(task: RemoteTask) -> CallOutcome:
    if not task.text.strip():
        return CallOutcome(category="empty_reply", error=_EMPTY)
    return replies.outcome_of(task.text) if task.state == "COMPLETED" else replies.answer(task.text, task.state)


def _of_failure(task: RemoteTask) -> CallOutcome:
    reason = task.text.strip() or say("no_reason")
    if task.state == "REJECTED":
        is_capped = reason.startswith("Anti-loop protection")
        error = stacked(say("hermes_refused", why=reason), say("turn_cap" if is_capped else "deal_with_reason"))
        return CallOutcome("REJECTED", CallEnding.CLEAN, category="turn_cap" if is_capped else "rejected", error=error)
    if task.state == "CANCELED":
        return CallOutcome("CANCELED", category="canceled", error=say("canceled_in_hermes", caution=MAY_HAVE_RUN))
    error = stacked(say("task_ended_as", state=task.state) + reason, MAY_HAVE_RUN)
    if "did not reply in time" in reason:
        return CallOutcome(category="timeout", error=spaced(error, say("gateway_limit")))
    # A reason in brackets is the gateway giving up on an agent that may well be working still.
    if task.state == "FAILED" and not reason.startswith("["):
        return replace(replies.failure(reason, say("task_ended_as", state="FAILED")), category="task_failed")
    return CallOutcome(category="task_failed", error=spaced(error, say("see_hermes_logs")))
