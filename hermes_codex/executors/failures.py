"""The kinds of failure that an agent can report, and what to do about each."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

from hermes_codex.base.redact import redact
from hermes_codex.base.text import clip, clock_time
from hermes_codex.base.words import stacked
from hermes_codex.core.sentences import say
from hermes_codex.core.waiting import Failure


@dataclass(frozen=True)
class Sign:
    """How one kind of failure shows: by a structured code, by words, or by both together."""

    reason: str
    words: str = ""  # a pattern
    code: str = ""  # a pattern for the whole code
    advice: str = ""  # unless that is the sentence whose code is the reason
    is_usage_limit: bool = False
    passes_at_reset: bool = False  # it counts as a usage limit if a window is used up, whose reset will mend it

    def fits(self, message: str, code: str) -> bool:
        return bool(re.search(self.words, message, re.IGNORECASE) and re.fullmatch(self.code or ".*", code))


def failure_of(signs: Iterable[Sign], message: str, code: str, *, agent: str, log_in: str, resets_at: float) -> Failure:
    """Return the failure that the first fitting sign names. `log_in` tells a person how to log this agent in."""
    sign = next((sign for sign in signs if sign.fits(message, code)), Sign("agent_error"))
    is_usage_limit = sign.is_usage_limit or (sign.passes_at_reset and resets_at > 0)
    until = say("until", time=clock_time(resets_at)) if resets_at else ""
    advice = sign.advice or say(sign.reason, agent=agent, log_in=log_in, until=until)
    said = say("failed", agent=agent) + redact(clip(message.strip(), 2_000))  # waits and holds repeat it too
    return Failure(sign.reason, stacked(said, advice), resets_at, is_usage_limit)
