"""Carries out `/wait` and `/cancel` for the calls that went on past their time-out, whichever process holds them."""

from __future__ import annotations

import contextlib

from hermes_codex.base.files import Json
from hermes_codex.base.system.wakefulness import awake_time
from hermes_codex.clients.hermes.exchange import CallOutcome
from hermes_codex.clients.hermes.held import GLANCE, HeldCall, HeldCalls, Mark, cancel
from hermes_codex.clients.hermes.turns import Turns
from hermes_codex.mcp.catalog import WITHDRAWN, Call
from hermes_codex.mcp.hermes_wording import name_of, noted, result_of, still_going

_MAX_LISTED = 5


class LateAnswers:
    """The held calls of one context on one Hermes. A restrained caller sees only those with its own `prefix`."""

    def __init__(self, held: HeldCalls, turns: Turns, hermes: str, context: str, prefix: str) -> None:
        self._prefix = prefix
        self._held = held
        self._turns = turns
        self._hermes = hermes
        self._context = context

    def wait(self, call: Call, timeout: float) -> Json:
        """Wait for the newest call that nobody has collected and return its end, or else the last collected one."""
        collected = [held for held in self._calls() if _collected_at(held)]
        held = next(iter(self._uncollected()), None) or max(collected, key=_collected_at, default=None)
        if held is None:
            return self._nothing("No timed-out call is waiting to be collected")
        deadline = awake_time() + timeout
        while (is_running := held.is_running()) and awake_time() < deadline and not call.cancelled.is_set():
            call.cancelled.wait(GLANCE)
        if is_running and call.cause == WITHDRAWN:
            return self._end([held])
        if is_running or call.cancelled.is_set():  # the result of a cancelled call may reach nobody
            return noted(still_going(held.particulars()), *self.reminders(but=held.name), failed=True)
        note = f"This is the end of {name_of(held.particulars())}, which had timed out."
        if held.marked_at(Mark.FOLLOWED):
            note += " It is not the answer to any later message on this context."
        if _collected_at(held):
            note += " It has been collected before."
        outcome = held.outcome()
        self._collect(held, outcome)
        return result_of(outcome, self._context, note, *self.reminders(but=held.name))

    def cancel(self) -> Json:
        """End every call that is going on."""
        running = [held for held in self._calls() if held.is_running()]
        return self._end(running) if running else self._nothing("No timed-out call is running")

    def follow(self) -> None:
        """Note that a new call is made on the context, so that no earlier answer can pass for its answer."""
        for held in self._calls():
            with contextlib.suppress(OSError):  # an answer still names its call
                held.mark(Mark.RETIRED if _collected_at(held) else Mark.FOLLOWED)

    def reminders(self, but: str = "") -> list[str]:
        """Return a note on each call that nobody has collected."""
        try:
            return [_reminder(held) for held in self._uncollected() if held.name != but]
        except OSError as error:
            return [f"Earlier calls on this context have timed out, and their records cannot be read ({error})."]

    def _end(self, calls: list[HeldCall]) -> Json:
        cancel(calls)
        return noted("\n".join(map(self._tell_cancel, calls)), *self.reminders())

    def _tell_cancel(self, held: HeldCall) -> str:
        name = name_of(held.particulars())
        if held.is_running():
            return f"Asked to end {name}, which has not stopped yet."
        if (outcome := held.outcome()).state != "CANCELED":
            return f"Too late to cancel {name}: it had just ended."
        self._collect(held, outcome)
        return f"Ended {name}. {outcome.error}"

    def _collect(self, held: HeldCall, outcome: CallOutcome) -> None:
        call = held.particulars()
        self._turns.end_late(self._hermes, call.prefix + self._context, call.turn_id, outcome)
        with contextlib.suppress(OSError):  # without the mark it is told again, which is safe
            held.mark(Mark.COLLECTED)

    def _nothing(self, finding: str) -> Json:
        where = f'on context_id "{self._context}" of this profile' if self._context else "without a context_id"
        lines = [f"[nothing_pending] {finding} {where}. Nothing was sent to Hermes."]
        if self._prefix:
            lines.append("Calls that were made with other rights than yours, such as to write, are not yours to see.")
        waiting = [held.particulars() for held in self._visible(self._held.everywhere()) if not _collected_at(held)]
        for call in sorted(waiting, key=lambda call: -call.began)[:_MAX_LISTED]:
            place = f'context_id "{call.context}" and profile "{call.profile}"'
            lines += [f'"/wait" with {place} collects {name_of(call)}.'] if call.context else []
        return noted("\n".join(lines), failed=True)

    def _calls(self) -> list[HeldCall]:
        calls = self._visible(self._held.on(self._hermes, self._context))
        return [held for held in calls if not held.marked_at(Mark.RETIRED)]

    def _visible(self, calls: list[HeldCall]) -> list[HeldCall]:
        return [held for held in calls if not self._prefix or held.particulars().prefix == self._prefix]

    def _uncollected(self) -> list[HeldCall]:
        return [held for held in self._calls() if not _collected_at(held)]


def _collected_at(held: HeldCall) -> float:
    return held.marked_at(Mark.COLLECTED)


def _reminder(held: HeldCall) -> str:
    standing = "is still going on" if held.is_running() else "has ended, and nobody has collected its result"
    return (
        f"On this context, {name_of(held.particulars())} timed out and {standing}. "
        'The message "/wait" collects such calls, newest first.'
    )
