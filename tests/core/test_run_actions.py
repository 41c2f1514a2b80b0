"""A run's next action alone, on a simulated keeper and agent, with a cancel, the deadline or a restart at any step."""

import itertools
import random
from dataclasses import replace

import pytest

from hermes_codex.core import records
from hermes_codex.core.run_actions import Do, Limits, Seen, SeenAttempt, next_action
from hermes_codex.core.waiting import USAGE_LIMIT, Failure, RunState, StepResult

LIMITS = Limits(timeout=60, limit_wait=100, retry_pauses=(1, 2), thread_wait=1, thread_pause=0.5, linger=5, grace=2)
BEFORE_START = ["launch_failed", "thread_busy", "thread_gone", "bad_config", "silent"]
AFTER_START = ["answer", "limit", "endless limit", "provider_error", "no_credit", "crash", "hang"]


class World:
    """One run. Only `state`, `attempt`, `result` and `canceled` outlast a restart, as on the disk."""

    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.state, self.attempt, self.result, self.canceled = RunState(), None, None, False
        self.now, self.prompts, self.launches, self.visited = 1_000.0, 0, 0, set()
        self.compact_first = self.chance.random() < 0.15
        self.restart()

    def restart(self):
        self.state = records.load(RunState, records.dump(self.state))
        self.stop_asked, self.setback, self.preparing = None, None, False

    def seen(self):
        stopping_for = None if self.stop_asked is None else self.now - self.stop_asked
        has_slot = self.chance.random() < 0.8
        return Seen(
            self.now,
            self.attempt,
            bool(self.result),
            self.canceled,
            stopping_for,
            self.preparing,
            self.setback,
            has_slot,
        )

    def act(self, action, seen):
        attempt, is_alive = self.attempt, bool(self.attempt and self.attempt.is_alive)
        self.visited.add((action.do, action.cause))
        if action.do is Do.PREPARE:
            assert not (is_alive or self.canceled or self.result or self.preparing) and seen.has_slot
            assert all(wait.is_over(self.now) for wait in self.state.waits) and self.state.worked < LIMITS.timeout
            self.preparing = True
        elif action.do is Do.LAUNCH:
            assert not self.canceled and not self.result
            self.launch()
        elif action.do is Do.STOP:
            self.stop_asked = self.now
            if attempt.needs_keeper or not self.keeper_is_stuck:
                self.end(stopped=True)
        elif action.do is Do.CORRECT:
            assert is_alive and not (attempt.ended or self.canceled or self.result)
            self.attempt = replace(attempt, can_be_corrected=False)
            if not self.keeper_is_stuck:
                self.end(stopped=True, interrupted=True, seconds=self.now - self.began_at)
        elif action.do is Do.KILL:
            self.end(stopped=True)
        elif action.do is Do.SETTLE:
            assert action.state.paused <= LIMITS.limit_wait and action.state.began >= self.state.began
            self.state, self.setback = action.state, None
        elif action.do is Do.FINISH and attempt and not attempt.is_turn and not (action.cause or self.state.settled):
            self.state = self.state.after(StepResult("compact"), attempt.number, "")
        elif action.do is Do.FINISH:
            assert self.result is None and (not is_alive or attempt.ended)
            has_answer = attempt and attempt.succeeded and attempt.is_turn
            assert not (has_answer and action.cause)
            self.result = "answer" if has_answer else action.cause or "failure"

    def launch(self):
        self.launches += 1
        self.keeper_is_stuck, self.began_at = self.chance.random() < 0.3, self.now
        may_last = self.state.retries and self.chance.random() < 0.5  # as a provider's trouble does
        self.fate = "provider_error" if may_last else self.chance.choice(BEFORE_START + AFTER_START * 2)
        began = self.fate in AFTER_START
        self.prompts += began and not self.state.began and self.attempt.is_turn
        self.attempt = replace(self.attempt, needs_keeper=False, began=began, session_id="thread" * began)

    def end(self, **how):
        self.attempt = replace(self.attempt, is_alive=False, needs_keeper=False, **how)

    def pass_time(self):
        self.now += 1
        if self.preparing and self.chance.random() < 0.6:
            self.prepare()
        elif self.attempt and self.attempt.is_alive and not self.attempt.needs_keeper:
            self.work(self.attempt)

    def prepare(self):
        self.preparing, number = False, self.state.settled + 1
        if self.chance.random() < 0.1:
            self.setback = Failure(self.chance.choice(["launch_failed", "refused"]), "no")
        else:
            resumed, compacting = not self.state.thread_was_gone, self.compact_first and number == 1
            self.attempt = SeenAttempt(number, True, needs_keeper=True, resumed=resumed, is_turn=not compacting)

    def work(self, attempt):
        ran = self.now - self.began_at
        overdue = max(ran - (LIMITS.timeout - self.state.worked), 0)
        if attempt.ended:
            self.attempt = replace(attempt, since_end=attempt.since_end + 1, is_alive=self.keeper_is_stuck)
        elif overdue:
            self.attempt = replace(attempt, overdue=overdue, is_alive=self.keeper_is_stuck, stopped=True)
        elif attempt.began and attempt.is_turn and self.chance.random() < 0.05:
            self.attempt = replace(attempt, can_be_corrected=True)
        elif self.fate != "hang" and self.chance.random() < 0.3:
            ended = self.fate in AFTER_START and self.fate != "crash"
            seconds = self.chance.choice([ran, ran, ran, LIMITS.timeout])
            self.attempt = replace(attempt, ended=ended, succeeded=self.fate == "answer", seconds=seconds)
            self.attempt = replace(self.attempt, failure=self.failure(), is_alive=ended)

    def failure(self):
        if "limit" in self.fate:
            resets_at = self.now + (10**6 if "endless" in self.fate else self.chance.randrange(-5, 60))
            return Failure("rate_limited", "limit", self.chance.choice([resets_at, resets_at, 0]), is_usage_limit=True)
        # A crash comes with a passing fault as its last word, which must not get it another attempt.
        return (
            None if self.fate in ("answer", "silent") else Failure(self.fate.replace("crash", "provider_error"), "no")
        )


def play(seed, fault=None, at=-1):
    world = World(seed)
    for tick in range(1_000):
        if tick == at:
            world.canceled |= fault == "cancel"
            world.now += 10**6 * (fault == "deadline")
            if fault == "restart":
                world.restart()
        seen = world.seen()
        action = next_action(world.state, seen, LIMITS)
        if action.do is Do.RELEASE:
            assert world.result and not (world.attempt and world.attempt.is_alive) and not world.preparing
            assert world.prompts <= 1, "the prompt ran twice"
            return world, tick
        world.act(action, seen)
        world.pass_time()
        assert not (fault == "cancel" and 0 <= at < tick - 8 and not world.result), "a cancel went unheard"
    raise AssertionError(f"seed {seed} never ended")


def test_every_run_ends_once_and_runs_its_prompt_at_most_once_whatever_happens_at_any_step():
    visited, results, reasons = set(), set(), set()
    for seed in range(200):
        _, ticks = play(seed)
        for fault, at in itertools.product(("cancel", "deadline", "restart"), range(min(ticks, 40))):
            world, _ = play(seed, fault, at)
            visited |= world.visited
            results.add(world.result)
            reasons |= {wait.reason for wait in world.state.waits}

    assert {do for do, _ in visited} == set(Do) - {Do.RELEASE}
    assert {(Do.KILL, "cancel"), (Do.KILL, "timeout")} <= visited
    assert results == {"answer", "failure", "cancel", "timeout"}
    assert reasons == {USAGE_LIMIT, "outage", "provider_error", "launch_failed", "thread_busy"}


def failed(reason, **more):
    failure = Failure(reason, "no", **more)
    return Seen(100, SeenAttempt(1, False, began=True, ended=True, failure=failure, session_id="t", seconds=7))


def test_a_limit_waits_until_its_reset_and_only_the_work_counts_against_the_deadline():
    state = next_action(RunState(), failed("rate_limited", resets_at=190, is_usage_limit=True), LIMITS).state

    assert (state.worked, state.paused, state.began, state.session_id) == (7, 90, True, "t")
    assert [next_action(state, Seen(now), LIMITS).do for now in (189, 190)] == [Do.WATCH, Do.PREPARE]
    assert next_action(state, Seen(101, try_now=True), LIMITS).do is Do.PREPARE


def test_a_wait_that_was_cut_short_leaves_the_rest_of_the_allowance():
    limit = failed("rate_limited", resets_at=190, is_usage_limit=True)
    state = next_action(RunState(), limit, LIMITS).state
    again = replace(limit, now=110, attempt=replace(limit.attempt, number=2))

    assert next_action(state, again, LIMITS).state.paused == 3 + 80


@pytest.mark.parametrize("reason", ["no_credit", "not_logged_in", "context_full", "agent_error"])
def test_what_waiting_cannot_mend_fails_at_once(reason):
    assert next_action(RunState(), failed(reason), LIMITS).do is Do.FINISH


def test_a_clock_that_is_set_back_does_not_stretch_a_short_wait():
    state = next_action(RunState(), failed("provider_error"), LIMITS).state

    assert [next_action(state, Seen(now), LIMITS).do for now in (100.5, -7_000)] == [Do.WATCH, Do.PREPARE]
