"""Seeded random walks through the pure rules."""

import random

import pytest

from hermes_codex.core import call_events, events, records
from hermes_codex.core.events import Event
from hermes_codex.core.scheduler import Occupant, startable
from hermes_codex.core.task import Direction, IllegalMove, State, Task, advance
from hermes_codex.core.workstream import Health

SEEDS = range(200)


def test_a_task_starts_at_most_once_and_a_final_state_never_changes():
    endings = set()
    for seed in SEEDS:
        chance, task, path = random.Random(seed), Task("t", Direction.OUTBOUND, State.QUEUED, "c", "p", 0, 0), []
        for now in range(1, 40):
            try:
                task = advance(task, chance.choice(list(State)), now, answer="é\u2028" * chance.randrange(3))
            except IllegalMove:
                continue
            path.append(task.state)
            assert (task.finished is not None) == task.is_final
            assert records.load(Task, records.dump(task)) == task
        assert task.is_final and path[:-1] in ([], [State.RUNNING]), (seed, path)
        assert State.RUNNING in path or task.state in (State.CANCELED, State.REJECTED)
        endings.add(task.state)
    assert endings == set(State) - {State.QUEUED, State.RUNNING}


def test_the_scheduler_is_fair_bounded_and_never_idle_with_work_to_do():
    for seed in SEEDS:
        chance = random.Random(seed)
        slots, queue, runs, started = chance.randint(1, 4), [], {}, []
        arrivals = [(number, chance.choice("abcde")) for number in range(30)]
        pending = arrivals.copy()
        while pending or queue or runs:
            if pending and chance.random() < 0.5:
                queue.append(pending.pop(0))
            elif runs and runs[name := chance.choice(sorted(runs))].holds_slot:
                runs[name] = Occupant(name, holds_slot=False)  # it has answered
            elif runs:
                del runs[name]  # it has exited
            for number in startable(queue, runs.values(), slots):
                conversation = arrivals[number][1]
                assert conversation not in runs, seed
                assert all(other in runs for earlier, other in queue if earlier < number), seed
                runs[conversation] = Occupant(conversation)
                queue.remove((number, conversation))
                started.append(number)
            busy = sum(run.holds_slot for run in runs.values())
            assert busy == slots or (busy < slots and all(name in runs for _, name in queue)), seed
        assert sorted(started) == list(range(30))
        for name in "abcde":
            assert (own := [number for number in started if arrivals[number][1] == name]) == sorted(own), seed


def test_a_reported_call_ends_only_with_its_last_event_and_keeps_prompt_and_reply():
    for seed in SEEDS:
        chance, task = random.Random(seed), None
        middle = [{"phase": "state", "state": chance.choice(["WORKING", "COMPLETED"])} for _ in range(seed % 4)]
        opening = [{"phase": "started", "message": "whole", "message_summary": "short"}, *middle]
        chance.shuffle(opening)
        for number, fields in enumerate([*opening, {"phase": "finished", "state": "COMPLETED", "reply": "done"}]):
            assert task is None or not task.is_final
            task = call_events.apply(
                task, call_events.checked({"event_id": str(number), "operation_id": "o", **fields}), 9
            )
        assert (task.state, task.prompt, task.answer) == (State.COMPLETED, "whole", "done")


def test_a_timeline_past_its_limits_says_what_is_missing_and_keeps_its_numbers(monkeypatch):
    monkeypatch.setattr(events, "MAX_EVENTS", 4)
    monkeypatch.setattr(events, "MAX_CHARACTERS", 30)
    kept = events.within_limits(events.numbered((), [Event("message", "x" * 10)] * 9))

    timeline = Task("t", Direction.OUTBOUND, State.RUNNING, "c", "p", 0, 0, events=kept).timeline()

    assert [event.seq for event in timeline] == [0, 6, 7, 8, 9] and timeline[1].text.startswith("6 earlier events")


@pytest.mark.parametrize(
    ("measure", "warn", "rotate"),
    [
        ("context_tokens", 400_000, 500_000),
        ("messages", 50, 100),
        ("idle_days", 5, 7),
        ("transcript_bytes", 2**21, 2**22),
    ],
)
def test_health_warns_and_rotates_at_the_documented_figures(measure, warn, rotate):
    healths = [Health(**{measure: value}) for value in (warn - 1, warn, rotate - 1, rotate)]

    assert [bool(health.warnings()) for health in healths] == [False, True, True, True]
    assert [bool(health.reason_to_rotate()) for health in healths] == [False, False, False, True]
