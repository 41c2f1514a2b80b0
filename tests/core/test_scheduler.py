"""The two kinds of slot: in place, and in a private copy."""

from hermes_codex.core.scheduler import Occupant, startable, would_deadlock


def started(queue, occupants):
    """Each task is its conversation's letter, in upper case if it is isolated. There are 1 and 2 slots."""
    return "".join(startable([(task, task.lower()) for task in queue], occupants, 1, 2, str.isupper))


def test_each_kind_fills_its_own_slots_and_no_task_overtakes_its_conversation():
    assert started("abCDE", []) == "aCD"
    assert started("aAB", [Occupant("x")]) == "B"
    assert started("Aab", [Occupant("x", isolated=True), Occupant("y", isolated=True)]) == "b"
    assert started("AB", [Occupant("x", holds_slot=False, isolated=True)]) == "AB"


def test_a_run_that_waits_for_hermes_blocks_only_its_own_kind_and_its_conversation():
    stuck = [Occupant("x", waits_on_hermes=True)]

    assert would_deadlock("a", stuck, 1) and would_deadlock("x", stuck, 1, isolated=True)
    assert not would_deadlock("a", stuck, 1, isolated=True)
