"""Tells Hermes's answers from the failure notices that it sends in their place, and says what to do about each.

Hermes gives no code for these, so the text decides. A notice is known by its whole opening or closing words, never by
a phrase or a warning sign alone: an answer may hold those too.
"""

from __future__ import annotations

import re

from hermes_codex.base.words import spaced, stacked
from hermes_codex.clients.hermes.exchange import CallEnding, CallOutcome
from hermes_codex.core.sentences import say

_LONGEST_NOTICE = 2_000
_OPENING = re.compile(
    r"""Billing or credits exhausted:
Provider reported usage/credit exhaustion \(
(Request payload too large|Context length exceeded)( \([^)]+\)\. Cannot compress|: max compression attempts)
Context overflow and auto-compaction is disabled
This conversation (\(including attachments\) )?(has grown too (long for|large to send to)|is too long for) .+ Hermes
This conversation is too long for .+ automatic shrinking
max_tokens exceeds the provider's output cap
(API call failed|Invalid API response) after \d+ retries:
(First r|R)esponse truncated due to output length limit$
Stream repeatedly dropped mid tool-call \(
Incomplete REASONING_SCRATCHPAD after \d
Codex response remained incomplete after \d
Model generated invalid tool call:
I apologize, but I encountered (repeated errors|an error while processing the model response):
I reached the (iteration limit and|maximum iterations \(\d+\) but) couldn't
(Sorry, I encountered an|The request failed:) (.*\n)+Try again or use /reset
.+ sent back an empty or broken reply \d+ times —
Hermes hit (repeated errors|an internal error while handling the model's reply) and stopped this turn
⏳.*\n\nNo fallback provider available\.
\(empty\)$""".replace("\n", "|")
)
_SIGN = re.compile(r"[⚠⏱]\ufe0f?\s*")
_OPENING_AFTER_SIGN = re.compile(
    r"""Provider authentication failed[.:]
The model provider( failed after retries\.| is rate-limiting requests\.| rejected the request\.|'s safety filter)
The model (server is not responding —|declined to respond to this|returned no response after|produced only internal)
The AI model service( is rate-limiting| kept failing| isn't reachable| rejected th|('s| has .{0,20}) usage limit)
(Sign-in|The connection|I couldn't connect|Hermes could not reach)( to)? the AI model service
(Something went wrong and )?I (couldn't finish this reply|had to stop before finishing)[.:]
Session (storage was temporarily unavailable|too large for the model's)
Processing (stopped: .+ Try again\.$|completed but no response)
Your message (was interrupted before processing|wasn't processed \()
No reply: (the|all API|streaming|no new|an error)
\*\*(Thinking Budget Exhausted|Response Stopped — Repetition Detected)\*\*
Proxy (error \(\d+\):|connection error:|mode requires|URL not configured)""".replace("\n", "|")
)
_DROPPED = "🔄 Session auto-reset —"
_NOT_RUN = "Your request was not processed. Send it again"
_CLOSINGS = (_DROPPED, _NOT_RUN, "This turn did not complete. Some actions", "⚠️ No reply: streaming stopped early")
_OWN_ADVICE = re.compile(r"(?<![\w/])/(retry|model|new|reset|login|compress)\b|`hermes [a-z]")
_OWN_VERDICT = re.compile(r"Wait a minute|usage limit resets in|rejected your (API key|sign-in)|retrying won't help")

_WAIT = say("should_pass")
# The first that matches a failure's text gives its category and its advice.
_KINDS = (
    (
        r"context (length|window|overflow)|payload too large|(grown|is|session) too (long|large)|HTTP 413|auto-reset",
        "context_full",
        say("too_much_for_hermes"),
    ),
    (
        r"credits? (exhaust|balance)|HTTP 402|insufficient.(credit|quota|balance)|exceeded your current quota",
        "no_credit",
        say("hermes_no_credit"),
    ),
    (r"wait a (minute|moment)|resets in|rate.limit|usage limit|HTTP 429", "provider_error", _WAIT),
    (r"authentication failed|sign-in|couldn't connect to|API key|HTTP 40[13]", "provider_error", say("hermes_sign_in")),
    (r"rejected|declined|safety filter|HTTP 4\d\d", "provider_error", say("refused_again")),
    (r"HTTP 5\d\d|kept failing|isn't reachable|not reach|not responding|connection error", "provider_error", _WAIT),
)
_UNKNOWN = say("call_once_more")

_REDACTION = re.compile(r"(?i)[\[«]redacted[\w-]{0,20}[\]»]?|\b(sk[-_]|gh[pousr]_|xox|AKIA)[\w-]{0,3}\.\.\.[\w-]{4}\b")
_DOUBTFUL = say("doubtful_reply")


def is_failure(text: str) -> bool:
    """Return True if `text`, a whole reply, is a failure notice."""
    text = text.strip().replace("’", "'")
    before, _, last = text.rpartition("\n\n")
    if last.startswith(_CLOSINGS) and not _leads_into_quotation(before):
        return True
    if len(text) > _LONGEST_NOTICE:
        return False
    first, _, rest = text.partition("\n\n")
    if rest.startswith("Provider said:") and (_OWN_ADVICE.search(first) or _OWN_VERDICT.search(first)):
        return not _leads_into_quotation(first)
    sign = _SIGN.match(text)
    return bool(_OPENING.match(text) or (sign and _OPENING_AFTER_SIGN.match(text, sign.end())))


def failure(notice: str, headline: str = "") -> CallOutcome:
    """Return the outcome of a turn that is known to have failed with `notice`, with the next step for its kind."""
    unknown = "provider_error" if re.search(r"(?i)\b(provider|model)\b", notice) else "task_failed"
    kinds = (kind for pattern, *kind in _KINDS if re.search(pattern, notice.replace("’", "'"), re.IGNORECASE))
    category, advice = next(kinds, (unknown, _UNKNOWN))
    if _DROPPED in notice:
        advice = spaced(say("conversation_dropped"), advice)
    elif category == "context_full":
        advice = spaced(advice, say("use_new_context"))
    done = say("message_not_run" if _NOT_RUN in notice else "check_part_done")
    error = stacked((headline or say("hermes_said")) + notice, spaced(advice, done))
    return CallOutcome(ending=CallEnding.CLEAN, category=category, error=error)


def answer(text: str, state: str = "COMPLETED") -> CallOutcome:
    """Return the outcome of a true answer, with a note if Hermes has blanked out part of it."""
    mark = _REDACTION.search(text)
    return CallOutcome(state, CallEnding.CLEAN, reply=text, notice=say("reply_redacted", mark=mark[0]) if mark else "")


def outcome_of(text: str) -> CallOutcome:
    """Return the outcome of an answer or a failure notice. What may be a notice in another language gets a note."""
    if is_failure(text):
        return failure(text)
    doubtful = len(text) <= _LONGEST_NOTICE and _SIGN.match(text) and _OWN_ADVICE.search(text)
    return answer(text).noting(_DOUBTFUL if doubtful else "")


def _leads_into_quotation(text: str) -> bool:
    return text.endswith((":", "：")) or text.count("```") % 2 == 1
