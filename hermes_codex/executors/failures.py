"""The kinds of failure that an agent can report, and what to do about each."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

from hermes_codex.core.confinement import MEND_SANDBOX
from hermes_codex.core.waiting import THREAD_GONE, Failure
from hermes_codex.redact import redact
from hermes_codex.text import clip, clock_time

_GO_ON = "ask on the same context to go on"
ADVICE = {
    "not_logged_in": "{agent} is not logged in, or its key was refused. {log_in}, then send the task again.",
    "rate_limited": f"The model's rate or usage limit was reached. Wait{{until}}, then {_GO_ON}.",
    "no_credit": f"Waiting will not help: the account has no credit. Add some, or log in to another, then {_GO_ON}.",
    "spend_cap": f"Waiting will not help: the account has reached its spending cap. Have it raised, then {_GO_ON}.",
    "not_in_plan": "The account's plan does not include {agent}. Change the plan or the account, then send it again.",
    "model_unavailable": "That model does not exist, or is not in the account's plan. Send the task again with a "
    "line /model NAME, or /model default: the context remembers the model.",
    "provider_error": f"The model's provider is overloaded or failed. Wait a minute, then {_GO_ON}. "
    "/model NAME tries another model.",
    THREAD_GONE: "Its thread is gone. Send a message on the same context to go on in a new one.",
    "context_full": "This thread is full. Go on in a new context, or rotate the workstream.",
    "prompt_too_long": "Put the long part in a file and name that file instead.",
    "sandbox_failed": f"The sandbox cannot start, so nothing was run. {MEND_SANDBOX}",
    "agent_error": "The bridge does not know this failure. If its text names a setting, correct that. Otherwise "
    f"{_GO_ON}, and if it comes again run `hermes-codex-bridge doctor --live`.",
}


@dataclass(frozen=True)
class Sign:
    """How one kind of failure shows: by a structured code, by words, or by both together."""

    reason: str
    words: str = ""  # a pattern
    code: str = ""  # a pattern for the whole code
    advice: str = ""  # where the reason's usual advice does not fit
    is_usage_limit: bool = False
    passes_at_reset: bool = False  # it counts as a usage limit if a window is used up, whose reset will mend it

    def fits(self, message: str, code: str) -> bool:
        return bool(re.search(self.words, message, re.IGNORECASE) and re.fullmatch(self.code or ".*", code))


def failure_of(
    signs: Iterable[Sign], message: str, code: str, *, agent: str, log_in: str, resets_at: float = 0.0
) -> Failure:
    """The failure that the first fitting sign names. `log_in` tells a person how to log this agent in."""
    sign = next((sign for sign in signs if sign.fits(message, code)), Sign("agent_error"))
    is_usage_limit = sign.is_usage_limit or (sign.passes_at_reset and resets_at > 0)
    until = f" until {clock_time(resets_at)}" if resets_at else ""
    advice = sign.advice or ADVICE.get(sign.reason, "").format(agent=agent, log_in=log_in, until=until)
    said = redact(clip(message.strip(), 2_000))  # here, since waits and holds repeat it too
    return Failure(sign.reason, f"{agent} failed: {said}\n{advice}".strip(), resets_at, is_usage_limit)
