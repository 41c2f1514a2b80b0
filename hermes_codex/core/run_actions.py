"""Decides what a run does next. It is pure, so a restarted bridge decides as the last one would have."""

from __future__ import annotations

import enum
from dataclasses import dataclass, replace

from hermes_codex.base.text import first_line, one_line
from hermes_codex.core.waiting import OUTAGE, PASSING, THREAD_BUSY, THREAD_GONE, USAGE_LIMIT, Failure, RunState, Wait

LONGEST_PROBE = 900.0  # between attempts at a usage limit whose end is unknown or has passed
FIRST_PROBE = 60.0  # the same, at first, if the agent named no end
LONGEST_OUTAGE_PROBE = 300.0
_OF_THE_PROVIDER = ("provider_error", "rate_limited")
SANDBOX_RETRIES = 5  # a sandbox fails to start if a hidden file, such as a database's log, goes at that moment
PROGRESS = 300.0  # an attempt that lasted this long got somewhere, so its retries are counted afresh


class Do(enum.Enum):
    """The kinds of action."""

    WATCH = "nothing but look again"
    PREPARE = "write the next attempt"
    LAUNCH = "hand the attempt to a keeper"
    CORRECT = "get a correction to the agent"
    STOP = "ask the keeper to end the agent"
    KILL = "end the keeper and the agent by force"
    SETTLE = "store the run's new state"
    FINISH = "end the step, and give the task its result unless another step is due"
    RELEASE = "remove the run's files and free its conversation"


@dataclass(frozen=True)
class Action:
    """What to do next."""

    do: Do
    state: RunState | None = None  # for SETTLE
    cause: str = ""  # for KILL and FINISH: "cancel" or "timeout", if it is not the attempt's own ending


@dataclass(frozen=True)
class Limits:
    """The bounds of a run, in seconds."""

    timeout: float
    limit_wait: float  # for pauses in all; 0 turns off every wait but that for a busy thread
    retry_pauses: tuple[float, ...]
    thread_wait: float
    thread_pause: float
    linger: float  # for an agent to exit after its final event
    grace: float  # for a keeper to act, before the bridge does


@dataclass(frozen=True)
class SeenAttempt:
    """What was observed of a run's newest attempt."""

    number: int
    is_alive: bool  # its agent is running or could yet start, or there is output left to read
    needs_keeper: bool = False
    is_turn: bool = True  # of the agent on its task, and not a chore or a command
    resumed: bool = False
    began: bool = False
    ended: bool = False  # its agent printed a final event
    succeeded: bool = False
    stopped: bool = False  # by its keeper, or by the loss of its keeper
    failure: Failure | None = None
    session_id: str = ""
    seconds: float = 0.0  # how long it ran
    since_end: float = 0.0  # seconds since its final event
    overdue: float = 0.0  # seconds past its deadline, with no sign of life from its keeper
    can_be_corrected: bool = False  # there is a correction that it has not been handed, and it is safe to do that now
    interrupted: bool = False  # its keeper stopped it for a correction
    never_started: bool = False  # its sandbox failed before the command or the prompt ran, and may not next time
    offline_for: float = 0.0  # if it met its deadline while it could not reach its model, for how long it had not


@dataclass(frozen=True)
class Seen:
    """What was observed of a run on one tick."""

    now: float
    attempt: SeenAttempt | None = None
    is_final: bool = False  # its task has its result
    canceled: bool = False
    stopping_for: float | None = None  # seconds since STOP
    preparing: bool = False
    setback: Failure | None = None  # why PREPARE failed
    needs_no_attempt: bool = False  # PREPARE found the step's result without one
    has_slot: bool = True
    try_now: bool = False


def next_action(state: RunState, seen: Seen, limits: Limits) -> Action:
    """Return what a run does next."""
    attempt = seen.attempt
    if attempt and not seen.is_final and attempt.number > state.settled and (attempt.ended or not attempt.is_alive):
        return _judge(state, seen, attempt, limits)
    if attempt and attempt.is_alive:
        return _supervise(seen, attempt, limits)
    if seen.is_final:
        return Action(Do.WATCH if seen.preparing else Do.RELEASE)
    if seen.canceled:
        return Action(Do.FINISH, cause="cancel")
    if seen.preparing:
        return Action(Do.WATCH)
    if seen.needs_no_attempt:
        return Action(Do.FINISH)
    if seen.setback:
        return _after_failure(state, state, seen.setback, seen.now, limits)
    if state.worked >= limits.timeout:
        return Action(Do.FINISH, cause="timeout")
    return Action(Do.PREPARE if seen.has_slot and is_due(state, seen.now, try_now=seen.try_now) else Do.WATCH)


def is_due(state: RunState, now: float, *, try_now: bool) -> bool:
    """Return True if no wait stands before the run's next attempt."""
    return try_now or not state.waits or state.waits[-1].after < state.settled or state.waits[-1].is_over(now)


def _supervise(seen: Seen, attempt: SeenAttempt, limits: Limits) -> Action:
    """Decide for an attempt that is alive. Its keeper gets to end it first, which leaves the thread in order."""
    lingers = attempt.ended and attempt.since_end > limits.linger
    if seen.canceled or (seen.is_final and (lingers or not attempt.ended)):
        if seen.stopping_for is None:
            return Action(Do.STOP)
        return Action(Do.KILL, cause="cancel") if seen.stopping_for > limits.grace else Action(Do.WATCH)
    if lingers or attempt.overdue > limits.grace:  # STOP would also stop the attempts to come
        return Action(Do.KILL, cause="timeout")
    if attempt.can_be_corrected and not attempt.ended and not seen.is_final:
        return Action(Do.CORRECT)
    return Action(Do.LAUNCH if attempt.needs_keeper else Do.WATCH)


def _judge(state: RunState, seen: Seen, attempt: SeenAttempt, limits: Limits) -> Action:
    """Decide for an attempt that has come to its end."""
    if attempt.succeeded and attempt.is_turn:  # even after a cancel: an answer is never dropped
        return Action(Do.FINISH)
    if seen.canceled:
        return Action(Do.FINISH, cause="cancel")
    if attempt.never_started and state.false_starts < SANDBOX_RETRIES:
        again = replace(state, settled=attempt.number, false_starts=state.false_starts + 1, has_entered=True)
        return Action(Do.SETTLE, again)
    if not attempt.is_turn:
        return Action(Do.FINISH)
    settled = replace(state, settled=attempt.number, worked=state.worked + attempt.seconds)
    if attempt.began:
        settled = replace(settled, began=True, session_id=attempt.session_id, interrupted=attempt.interrupted)
        settled = replace(settled, false_starts=0)
    if attempt.interrupted and attempt.began and attempt.session_id:
        return Action(Do.SETTLE, settled)
    if attempt.offline_for and attempt.session_id and state.paused + attempt.offline_for < limits.limit_wait:
        wait = Wait(OUTAGE, seen.now - attempt.offline_for, seen.now, after=attempt.number)
        worked = state.worked + max(attempt.seconds - attempt.offline_for, 0)
        return Action(Do.SETTLE, replace(settled, worked=worked, waits=(*state.waits, wait)))
    vanished = not attempt.ended and (attempt.began or attempt.stopped)  # nobody knows how far it got
    if vanished or not attempt.failure or (attempt.began and not attempt.session_id):
        return Action(Do.FINISH)
    if attempt.failure.reason == THREAD_GONE and attempt.resumed and not (settled.began or state.thread_was_gone):
        return Action(Do.SETTLE, replace(settled, thread_was_gone=True))
    return _after_failure(state, settled, attempt.failure, seen.now, limits)


def _after_failure(before: RunState, state: RunState, failure: Failure, now: float, limits: Limits) -> Action:
    """Wait, if waiting can mend it and has not been tried too often."""
    ran = state.worked - before.worked
    # The last wait may have been cut short, and only the time that it really took counts.
    waits = [*state.waits[:-1], *(replace(w, until=max(min(w.until, now - ran), w.since)) for w in state.waits[-1:])]
    state = replace(state, waits=tuple(waits))
    reason = USAGE_LIMIT if failure.is_usage_limit else failure.reason
    retries = 0 if ran > PROGRESS else state.retries
    if failure.reason in _OF_THE_PROVIDER and reason != USAGE_LIMIT and 0 < len(limits.retry_pauses) <= retries:
        reason = OUTAGE
    pause = _pause_for(reason, failure, state, retries, now, limits)
    if pause is None:
        return Action(Do.FINISH)
    wait = Wait(reason, now, now + pause, one_line(first_line(failure.text), 300), state.settled)
    return Action(Do.SETTLE, replace(state, waits=(*waits, wait), retries=retries + (reason in PASSING)))


def _pause_for(
    reason: str, failure: Failure, state: RunState, retries: int, now: float, limits: Limits
) -> float | None:
    earlier = sum(wait.reason == reason for wait in state.waits)
    if reason == THREAD_BUSY:
        return limits.thread_pause if earlier * limits.thread_pause < limits.thread_wait else None
    if not limits.limit_wait:
        return None
    if reason == USAGE_LIMIT:
        probe = min((1.0 if failure.resets_at else FIRST_PROBE) * 2 ** min(earlier, 10), LONGEST_PROBE)
        pause = failure.resets_at - now if failure.resets_at > now + 1 else probe
        return pause if state.paused + pause <= limits.limit_wait else None
    if reason == OUTAGE:
        pause = min(limits.retry_pauses[-1] * 2.0 ** min(earlier + 1, 10), LONGEST_OUTAGE_PROBE)
        return pause if state.paused + pause <= limits.limit_wait else None
    return limits.retry_pauses[retries] if reason in PASSING and retries < len(limits.retry_pauses) else None
