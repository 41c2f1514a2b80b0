"""What a running agent asks for, how that was decided, and the words for both."""

from __future__ import annotations

import re
import unicodedata
from dataclasses import dataclass, replace

from hermes_codex.base.text import clock_time, one_line
from hermes_codex.base.version import PROGRAM
from hermes_codex.base.words import stacked, with_notes_of
from hermes_codex.core.sentences import say

NEVER, AUTO, ASK = APPROVAL_MODES = ("never", "auto", "ask")
MODE_MEANINGS = {
    NEVER: "what the sandbox refuses stays undone",
    AUTO: "Codex's own reviewer decides each request",
    ASK: "a task may stop, until a person decides its request",
}
QUESTION = "question"
APPROVED, DENIED, ANSWERED, WITHDRAWN = "approved", "denied", "answered", "withdrawn"
PASSPHRASE_WANTED = "passphrase wanted"  # the `error` of a refused approval that may be sent again with it
# Letters and marks that show as nothing. Control, format and space characters are known by their category.
_BLANKS = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)


@dataclass(frozen=True)
class AgentRequest:
    """Something that a running agent waits for: an approval, or the answer to a question."""

    id: str
    kind: str  # "command", "patch", "tool", "permissions" or QUESTION
    subject: str  # the exact command, patch or question
    folder: str = ""
    reason: str = ""  # the agent's own
    allows: str = ""  # what approving it does
    choices: tuple[str, ...] = ()
    since: float = 0.0
    until: float = 0.0  # when it is denied for want of an answer

    def spelled_out(self) -> AgentRequest:
        """Return the request with nothing in it that could disguise it."""
        folder, allows = (spell_out(text).replace("\n", "<U+000A>") for text in (self.folder, self.allows))
        allows = with_notes_of(self.allows, allows)
        subject, choices = spell_out(self.subject), tuple(map(_flat, self.choices))
        return replace(self, subject=subject, folder=folder, reason=_flat(self.reason), allows=allows, choices=choices)

    def heading(self, agent: str) -> str:
        return say(f"asks_{self.kind}", agent=agent)

    def words(self, agent: str) -> str:
        """Return all that a person needs to decide. The agent's lines are marked, so that none can pass for ours."""
        lines = [
            self.heading(agent) + say("request_id", id=self.id),
            *(f"| {line}" for line in self.subject.split("\n")),
        ]
        facts = {"request_folder": self.folder, "request_reason": self.reason, "request_allows": self.allows}
        lines += [f"- {choice}" for choice in self.choices]
        return stacked(*lines, *(say(name) + value for name, value in facts.items() if value))

    def advice(self, task_id: str, context_id: str, *, for_guest: bool = False) -> str:
        """Return what the task's caller can do about it."""
        if self.kind == QUESTION:
            how = f'Send the answer as a plain message on the same context ("{context_id}"), or /deny to give none.'
        else:
            who = "" if for_guest else "Show the person this request. "
            who += how_to_approve(task_id, self.id, for_guest=for_guest)
            how = (
                f'{who} To refuse, send /deny REASON on the same context ("{context_id}"). Do not poll or send the '
                "task again. Once it is decided, /wait gets the answer."
            )
        return f"{how} If nobody decides by {clock_time(self.until)}, the task goes on without it."


@dataclass(frozen=True)
class Decision:
    """How one request ended."""

    id: str
    kind: str
    subject: str
    verdict: str  # APPROVED, DENIED, ANSWERED, or WITHDRAWN if the agent stopped waiting
    by: str = ""  # who, and how
    text: str = ""  # the reason, or the answer
    seconds: float = 0.0  # for which it stood open

    def shortened(self) -> Decision:
        return replace(self, subject=_flat(self.subject), text=_flat(self.text), by=_flat(self.by))

    def line(self) -> str:
        is_decided = self.by and self.verdict in (APPROVED, DENIED, ANSWERED)
        bare = say("withdrawn") if self.verdict == WITHDRAWN else f"{self.verdict.capitalize()}: "
        opening = say(f"{self.verdict}_by", who=self.by) if is_decided else bare
        return opening + one_line(self.subject, 200) + (" (" + one_line(self.text, 200) + ")" if self.text else "")


def how_to_approve(task_id: str = "ID", request_id: str = "", *, for_guest: bool = False) -> str:
    if for_guest:
        return "Only the operator of this bridge can approve."
    command = f"{PROGRAM} approve {task_id[:8]}" + (f" --request {request_id}" if request_id else "")
    ways = f"in the chat that asked, on the dashboard, or with `{command}`"
    return f"Only a person can approve: {ways}. An agent must never run that command for them."


def spell_out(text: str) -> str:
    """Return `text` with each character that hides, reorders or imitates a space written as <U+202E>."""
    return "".join(f"<U+{ord(one):04X}>" if _is_hidden(one) else one for one in text)


def _is_hidden(character: str) -> bool:
    return character not in " \t\n" and (unicodedata.category(character)[0] in "CZ" or bool(_BLANKS.match(character)))


def _flat(text: str) -> str:
    return with_notes_of(text, one_line(spell_out(text[:2_000]), 1_000))
