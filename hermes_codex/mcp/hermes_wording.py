"""Words what came of a call to Hermes, for the model that made it."""

from __future__ import annotations

import time

from hermes_codex.base.files import Json
from hermes_codex.base.redact import redact
from hermes_codex.base.text import clip, clock_time, duration
from hermes_codex.base.words import stacked
from hermes_codex.clients.hermes.exchange import CallEnding, CallOutcome
from hermes_codex.clients.hermes.held import Particulars
from hermes_codex.core.sentences import say
from hermes_codex.mcp.catalog import MAX_REPLY, text_result

WILL_MOVE = say("will_move")
BUG = say("mcp_bug")


def error_of(outcome: CallOutcome, context: str) -> str:
    """Return the whole text of an outcome's error, or "" if it is a reply."""
    if not outcome.category:
        return ""
    ids = f"context_id: {context}" + (f"; Hermes task: {outcome.task_id}" if outcome.task_id else "")
    warning = WILL_MOVE if outcome.ending is CallEnding.OPEN else ""
    return stacked(f"[{outcome.category}] " + clip(redact(outcome.error), MAX_REPLY) + warning, f"({ids})")


def result_of(outcome: CallOutcome, context: str, *more_notes: str, is_new: bool = False) -> Json:
    """Return an outcome as a tool result. Its first block is Hermes's reply alone, and our notes follow it."""
    error, notes = error_of(outcome, context), [outcome.notice, *more_notes]
    if outcome.state == "INPUT_REQUIRED":
        notes.append(f'Hermes asks this before it goes on. Answer by calling again with context_id "{context}".')
    elif is_new and not error:
        notes.append(f'To follow up, call again with context_id "{context}".')
    return noted(error or clip(outcome.reply, MAX_REPLY), *notes, failed=bool(error))


def noted(text: str, *notes: str, failed: bool = False) -> Json:
    return text_result(text, *(f"[note] {note}" for note in notes if note), failed=failed)


def still_going(call: Particulars) -> str:
    """Return the error for a call that has timed out and goes on."""
    now = time.time()
    return (
        f"[timeout] Hermes has not answered after {duration(now - call.began)}. The call goes on for up to "
        f"{duration(call.deadline - now)} more, even if this session ends, so do not send the task again. To collect "
        'the answer, now or later, call again with the message "/wait" and this context_id and profile; that sends '
        'Hermes nothing. The message "/cancel" ends the call. Any other message on this context begins a fresh '
        f"conversation in Hermes.\n(context_id: {call.context}; profile: {call.profile})"
    )


def name_of(call: Particulars) -> str:
    return f"the call of {clock_time(call.began)} (“{call.title}”)" if call.began else "a call whose record is damaged"
