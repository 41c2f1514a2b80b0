"""Interprets a gateway's final reply to a message. The gateway calls several kinds of failure "completed"."""

from __future__ import annotations

from dataclasses import replace

from hermes_codex.base.jsonrpc import INVALID_PARAMS, INVALID_REQUEST, METHOD_NOT_FOUND, PARSE_ERROR
from hermes_codex.clients.hermes import replies
from hermes_codex.clients.hermes.a2a import GatewayRefused, RemoteTask
from hermes_codex.clients.hermes.exchange import MAY_HAVE_RUN, CallEnding, CallOutcome, unsent

_NEVER_RAN = (PARSE_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND, INVALID_PARAMS)
_EMPTY = (
    f"Hermes marked the task completed, but no text came. {MAY_HAVE_RUN} This happens while a gateway is starting. "
    "If it keeps happening, run `hermes config set display.platforms.a2a.streaming false`."
)
_TURN_CAP = (
    "This conversation has used up its turns, and the message was not run. Go on under a new context_id, restating "
    "what Hermes needs to know. The operator can allow up to 20 turns: "
    "`hermes config set A2A_MAX_PINGPONG_TURNS 20 --force`."
)


def of_task(task: RemoteTask) -> CallOutcome:
    outcome = _of_answer(task) if task.state in ("COMPLETED", "INPUT_REQUIRED") else _of_failure(task)
    return replace(outcome, task_id=task.id)


def of_refused_send(refusal: GatewayRefused, url: str) -> CallOutcome:
    if refusal.status in (401, 403):
        return unsent(
            "unauthorized",
            f"The gateway at {url} did not accept our token ({refusal}). Run `hermes-codex-bridge install` and restart "
            "the gateway, or put its token in HERMES_A2A_TOKEN; after a 403, check A2A_TRUSTED_PEERS in Hermes.",
        )
    if 300 <= refusal.status < 500 or refusal.code in _NEVER_RAN:
        return unsent("gateway_error", f"{url} refused the request ({refusal}). Check that it is Hermes's A2A address.")
    return of_unanswered_send(str(refusal))


def of_unanswered_send(reason: str) -> CallOutcome:
    error = f"The message may have reached Hermes, but no answer came back ({reason}). {MAY_HAVE_RUN}"
    return CallOutcome(category="submission_unknown", error=error)


def how_to_start(url: str, reason: str) -> str:
    return (
        f"Cannot reach the Hermes gateway at {url} ({reason}). Start it with `hermes gateway run`, with "
        "platforms.a2a.enabled set to true; `hermes-codex-bridge doctor` gives the command for a named profile. "
        "For a Hermes without A2A, set the profile's URL to cli: instead."
    )


def _of_answer(task: RemoteTask) -> CallOutcome:
    if not task.text.strip():
        return CallOutcome(category="empty_reply", error=_EMPTY)
    return replies.outcome_of(task.text) if task.state == "COMPLETED" else replies.answer(task.text, task.state)


def _of_failure(task: RemoteTask) -> CallOutcome:
    reason = task.text.strip() or "(it gave no reason)"
    if task.state == "REJECTED" and reason.startswith("Anti-loop protection"):
        return CallOutcome(
            "REJECTED", CallEnding.CLEAN, category="turn_cap", error=f"Hermes refused: {reason}\n{_TURN_CAP}"
        )
    if task.state == "REJECTED":
        error = f"Hermes refused: {reason}\nThe message was not run. Deal with that reason, then call again."
        return CallOutcome("REJECTED", CallEnding.CLEAN, category="rejected", error=error)
    if task.state == "CANCELED":
        return CallOutcome(
            "CANCELED", category="canceled", error=f"Someone cancelled the task in Hermes. {MAY_HAVE_RUN}"
        )
    error = f"Hermes ended the task as {task.state}: {reason}\n{MAY_HAVE_RUN}"
    if "did not reply in time" in reason:
        return CallOutcome(category="timeout", error=f"{error} The gateway's own limit is A2A_REPLY_TIMEOUT.")
    # A reason in brackets is the gateway giving up on an agent that may well be working still.
    if task.state == "FAILED" and not reason.startswith("["):
        return replace(replies.failure(reason, "Hermes ended the task as FAILED"), category="task_failed")
    return CallOutcome(category="task_failed", error=f"{error} `hermes logs` has the cause.")
