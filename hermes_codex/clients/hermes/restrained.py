"""Makes a call under a restraint, or refuses it where Hermes would not be held to that."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from dataclasses import replace

from hermes_codex.access.restraint import CHECK_PREFIX, Restraint, Restraints
from hermes_codex.base.errors import SetupError
from hermes_codex.base.version import PROGRAM
from hermes_codex.base.words import spaced
from hermes_codex.clients.hermes.exchange import CallEnding, CallOutcome, Question
from hermes_codex.clients.hermes.settings import UNGUARDED_VARIABLE
from hermes_codex.core.sentences import say

UNGUARDED = "unguarded"  # the category of a refusal
CHECK_PATIENCE = 30.0  # the plugin answers at once; a gateway without it runs a turn of its model
_CHECK = f"{PROGRAM} is checking for its plugin, which has not answered. Use no tool, and reply only: ok"
_ELSEWHERE = "its gateway is not at a loopback address, and the plugin can only be checked on this machine"
_NOT_LOADED = (
    f"the gateway that would get the call has not loaded the plugin of {PROGRAM}, or is still starting. The user can "
    f"run `{PROGRAM} install --plugin`, and then restart the gateway"
)
_TO_HERMES = {
    True: "[The caller is read-only. Only tools that read will work, and none on credentials or on the bridge's files. "
    "If the task needs more, say so.]",
    False: "[The caller may not see credentials or the bridge's files. Do not read or change them for it.]",
}
HELD_TO_READING = say("held_to_reading")
_REFERENCE = re.compile(r"@(?=(?:file|folder|git|url):\S|(?:diff|staged)\b)")


class Unguarded(SetupError):
    """A restraint would not hold in this Hermes, so it was not given the message. The text says why."""


def message_under(restraint: Restraint, message: str) -> str:
    """Return what Hermes is sent. Even with no tool, it would attach what `@file:` names or a leading image path."""
    return f"{_TO_HERMES[restraint.is_read_only]}\n{_REFERENCE.sub('@ ', message)}"


def refusal(restraint: Restraint, profile: str, why: Unguarded) -> CallOutcome:
    """Return the outcome of a call that was not made, with the ways out."""
    opening = say("not_held_to_reading" if restraint.is_read_only else "not_kept_from_files", why=why)
    writable = say("run_writable") if restraint == Restraint() else ""
    error = spaced(opening, say("lift_restraint", writable=writable, setting=f"{UNGUARDED_VARIABLE}={profile}"))
    return CallOutcome("REJECTED", CallEnding.UNSENT, category=UNGUARDED, error=error)


def check_gateway(
    identity: str, restraints: Restraints, question: Question, ask: Callable[[Question, str], CallOutcome]
) -> CallOutcome | None:
    """Check that the gateway has loaded the plugin, by the same route as the call. Raises Unguarded if it has not.

    If the check could not be sent, the call could not be either, so return that outcome. The proof is a file in the
    state directory, which no reply of a model and no gateway on another machine can make.
    """
    if not re.match(r"https?://127\.\d+\.\d+\.\d+(?![^:/])", identity):
        raise Unguarded(_ELSEWHERE)
    check = CHECK_PREFIX + os.urandom(16).hex()
    restraints.put(check, Restraint())
    try:
        outcome = ask(Question(_CHECK, CHECK_PATIENCE, question.cancelled, lambda *_: None), check)
    finally:
        problem = restraints.take_answer(check)
    if question.cancelled.is_set():
        return question.gave_up("canceled", "")
    if outcome.ending is CallEnding.UNSENT:
        return replace(outcome, task_id="")
    if problem != "":
        raise Unguarded(problem or _NOT_LOADED)
    return None
