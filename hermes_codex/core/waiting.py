"""Why a task waits, what its run remembers across a wait, and the words for both."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from hermes_codex.base.files import Json
from hermes_codex.base.text import clock_time
from hermes_codex.base.words import spaced
from hermes_codex.core.sentences import say

USAGE_LIMIT, OUTAGE, LAUNCH_FAILED = "usage_limit", "outage", "launch_failed"
DEPENDENCY = "dependency"  # a task that it comes after did not end well
# Reasons for which an agent certainly did not see the prompt, so that another attempt is safe.
THREAD_GONE, THREAD_BUSY = "thread_gone", "thread_busy"
PASSING = ("provider_error", "rate_limited", LAUNCH_FAILED)  # worth a few more attempts
# These would fail each of the agent's queued tasks in the same way.
SHARED = ("not_logged_in", "no_credit", "spend_cap", "not_in_plan", "sandbox_failed", LAUNCH_FAILED)
TRY_NOW = "To try now, send the message /retry, or run `hermes-codex-bridge retry`."


@dataclass(frozen=True)
class Failure:
    """Why an attempt failed: a code, and the words for the caller."""

    reason: str
    text: str
    resets_at: float = 0.0  # when the limit that caused it starts afresh, if that is known
    is_usage_limit: bool = False  # a plan's window is used up, as opposed to a short throttle


@dataclass(frozen=True)
class Wait:
    """A stretch for which a task waits, or the queue of an agent holds. Times are seconds since 1970."""

    reason: str  # USAGE_LIMIT, or a failure's
    since: float
    until: float
    cause: str = ""  # in the failure's words
    after: int = 0  # the number of the attempt that it follows; for a hold, the arrival of the last task then queued
    resets_at: float = 0.0  # for a hold at a usage limit, which may outlast it

    @property
    def is_pause(self) -> bool:
        """Return True if it may be long: the task frees its slot, its queue holds, and --limit-wait counts it."""
        return self.reason in (USAGE_LIMIT, OUTAGE)

    def is_over(self, now: float) -> bool:
        return now >= self.until or (now < self.since and self.reason != USAGE_LIMIT)  # the clock was set back


@dataclass(frozen=True)
class StepResult:
    """What came of one step of a run. The steps that follow are chosen from these alone."""

    step: str
    was_turn: bool = False  # the agent worked on the task
    failure: Failure | None = None
    facts: Json = field(default_factory=dict)  # the step's own


@dataclass(frozen=True)
class RunState:
    """What a run stores between its attempts. A run that needs only one never stores it."""

    settled: int = 0  # attempts up to this number have been judged
    began: bool = False  # the agent has had this step's prompt, so it may only be told to continue
    session_id: str = ""  # the thread in which it began
    thread_was_gone: bool = False
    worked: float = 0.0  # the seconds that count against this step's time limit
    retries: int = 0  # after passing faults, since it last got somewhere
    false_starts: int = 0  # attempts in a row whose sandbox failed to start
    waits: tuple[Wait, ...] = ()
    interrupted: bool = False  # its last turn was stopped, to be given a correction
    done: tuple[StepResult, ...] = ()
    has_entered: bool = False  # an earlier step has run in its workplace

    @property
    def has_had_a_turn(self) -> bool:
        return any(result.was_turn for result in self.done)

    def after(self, result: StepResult, attempt: int, session_id: str) -> RunState:
        """Return the state in which the next step begins. `attempt` is the newest one's number."""
        has_entered = self.has_entered or self.began or attempt > self.settled
        fresh = RunState(thread_was_gone=self.thread_was_gone, waits=self.waits, has_entered=has_entered)
        return replace(fresh, settled=attempt, session_id=session_id or self.session_id, done=(*self.done, result))

    @property
    def paused(self) -> float:
        """Return the seconds for which it has waited, or is to wait, in pauses."""
        return sum(wait.until - wait.since for wait in self.waits if wait.is_pause)


def pause_words(wait: Wait, agent: str) -> str:
    """Say what a running task is waiting for, and until when. `agent` is the name to show."""
    until = clock_time(wait.until)
    if wait.reason == USAGE_LIMIT:
        return say("paused", agent=agent, until=until)
    return spaced(say("outage" if wait.reason == OUTAGE else "waiting", until=until), wait.cause)


def hold_words(wait: Wait, agent: str) -> str:
    """Say why a queued task does not start."""
    if wait.reason == DEPENDENCY:
        return wait.cause
    until = clock_time(wait.until)
    if wait.reason == USAGE_LIMIT and wait.resets_at > wait.until:
        return spaced(
            say("held_past_limit", agent=agent, reset=clock_time(wait.resets_at)), say("tried_again_at", until=until)
        )
    if wait.reason == USAGE_LIMIT:
        return spaced(say("held_at_limit", agent=agent, until=until), say("starts_by_itself"))
    return spaced(say("held", until=until), wait.cause)
