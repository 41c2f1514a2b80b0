"""A question for Hermes and what came of it, whichever way Hermes is reached."""

from __future__ import annotations

import enum
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from threading import Event

from hermes_codex.base.system.wakefulness import awake_time
from hermes_codex.base.text import duration
from hermes_codex.base.words import spaced
from hermes_codex.clients.hermes.settings import OVERTIME_VARIABLE
from hermes_codex.core.sentences import say

MAY_HAVE_RUN = say("may_have_run")


class CallEnding(enum.Enum):
    """How far a call got with Hermes. The values are stored with a late answer, so they must not change."""

    UNSENT = 1  # Hermes never got the message
    CLEAN = 2  # Hermes is done with it
    OPEN = 3  # Hermes may yet answer, and would hand that answer to the next call


@dataclass(frozen=True)
class CallOutcome:
    """What came of a call to Hermes: a reply, or an error and its category."""

    state: str = "FAILED"
    ending: CallEnding = CallEnding.OPEN
    reply: str = ""
    category: str = ""
    error: str = ""
    notice: str = ""
    task_id: str = ""
    session: str = ""  # what the command line resumes

    def noting(self, *notes: str) -> CallOutcome:
        """Return this outcome, with those of `notes` that are not blank added to its notice."""
        return replace(self, notice=spaced(self.notice, *notes))


def unsent(category: str, error: str, state: str = "FAILED") -> CallOutcome:
    return CallOutcome(state, CallEnding.UNSENT, category=category, error=spaced(error, say("nothing_sent")))


@dataclass(frozen=True)
class Question:
    message: str
    timeout: float
    cancelled: Event
    on_state: Callable[[str, str], None]  # told the task's id and state, when there is one to tell
    began: float = field(default_factory=awake_time)
    overtime: float = 0.0  # how long the call may go on once its caller has stopped waiting, at `timeout`

    def time_left(self) -> float:
        return self.began + self.timeout + self.overtime - awake_time()

    def wait(self, seconds: float) -> bool:
        """Pause for up to `seconds`. Return False if the call is cancelled or out of time."""
        return not self.cancelled.wait(min(seconds, self.time_left())) and self.time_left() > 0

    def wait_to_send(self, seconds: float) -> bool:
        """Pause as `wait` does, but give up at half of `timeout`: work begun later would likely outlast it."""
        kept = self.timeout / 2 + self.overtime
        return self.wait(min(seconds, self.time_left() - kept)) and self.time_left() > kept

    def gave_up(self, category: str, error: str) -> CallOutcome:
        """Return the outcome when a wait before the send ended early."""
        if self.cancelled.is_set():
            return unsent("canceled", say("call_canceled"), "CANCELED")
        return unsent(category, error)

    def cut_short(self, what_we_did: str) -> CallOutcome:
        """Return the outcome when a wait for the answer ended early."""
        if self.cancelled.is_set():
            return CallOutcome("CANCELED", category="canceled", error=spaced(say("call_canceled"), what_we_did))
        error = say(
            "call_timeout",
            time=duration(self.timeout + self.overtime),
            done=what_we_did,
            variable=OVERTIME_VARIABLE if self.overtime else "HERMES_TASK_TIMEOUT",
        )
        return CallOutcome(category="timeout", error=error)
