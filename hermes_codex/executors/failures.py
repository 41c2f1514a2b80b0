"""The kinds of failure that an agent can report, and what to do about each."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

from hermes_codex.base.redact import redact
from hermes_codex.base.text import clip, clock_time
from hermes_codex.core.confinement import MEND_SANDBOX
from hermes_codex.core.sentences import SENTENCES, say
from hermes_codex.core.waiting import THREAD_GONE, Failure

_ACCOUNT = ("not_logged_in", "rate_limited", "no_credit", "spend_cap", "not_in_plan", "model_unavailable")
_TURN = ("provider_error", THREAD_GONE, "context_full", "prompt_too_long", "agent_error")
ADVICE = {reason: SENTENCES[reason] for reason in (*_ACCOUNT, *_TURN)} | {
    "sandbox_failed": f"{say('sandbox_failed')} {MEND_SANDBOX}"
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
    """Return the failure that the first fitting sign names. `log_in` tells a person how to log this agent in."""
    sign = next((sign for sign in signs if sign.fits(message, code)), Sign("agent_error"))
    is_usage_limit = sign.is_usage_limit or (sign.passes_at_reset and resets_at > 0)
    until = f" until {clock_time(resets_at)}" if resets_at else ""
    advice = sign.advice or ADVICE.get(sign.reason, "").format(agent=agent, log_in=log_in, until=until)
    said = say("failed", agent=agent) + redact(clip(message.strip(), 2_000))  # waits and holds repeat it too
    return Failure(sign.reason, f"{said}\n{advice}".strip(), resets_at, is_usage_limit)
