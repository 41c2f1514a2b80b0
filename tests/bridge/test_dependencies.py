"""A task waits for those that it comes after, and a failure holds what depends on it and nothing else."""

import pytest

from tests.support.caller import answer_of, shown_to_hermes, state_of
from tests.support.waiting import until


def is_held(bridge, task):
    return bridge.task(task)["metadata"].get("waiting", {}).get("reason") == "dependency"


def test_it_waits_without_a_slot_and_across_a_restart(machine):
    bridge = machine.bridge_process("--max-concurrent", 2)
    first = bridge.submit("@@hold first", "a")
    machine.await_start("first")
    waiting, behind = bridge.submit("/after a\n@@say second", "b"), bridge.submit("@@say third", "b")
    assert answer_of(bridge.send("@@say aside", "c")) == "aside"
    assert 'It waits for "a"' in answer_of(bridge.send("/tasks")) and state_of(bridge.task(behind)) == "submitted"
    bridge.kill()
    bridge = machine.bridge("--max-concurrent", 2)
    machine.open_gate("first")

    assert [answer_of(bridge.finished(task)) for task in (first, waiting, behind)] == ["ok", "second", "third"]
    assert [start["prompt"].split()[-1] for start in machine.starts()] == ["first", "aside", "second", "third"]


@pytest.fixture
def failed(machine, bridge):
    """A failed task on the context a, a task that was queued behind it there, and one on b that comes after it."""
    first = bridge.submit("@@hold first\n@@exit 3", "a")
    held = bridge.submit("@@say delete the old module", "a"), bridge.submit("/after a\n@@say on top", "b")
    machine.open_gate("first")
    assert 'This holds 2 tasks, on "a", "b"' in shown_to_hermes(bridge.finished(first))
    until(lambda: is_held(bridge, held[0]))
    return held


def test_a_failure_holds_what_is_behind_it_until_a_later_task_mends_that(machine, bridge, failed):
    assert 'on "a" failed' in shown_to_hermes(bridge.task(failed[0])) and "held" in answer_of(bridge.send("/tasks"))
    assert answer_of(bridge.send("@@say unrelated", "c")) and answer_of(bridge.send("What went wrong?", "a"))
    bridge.stop()
    bridge = machine.bridge()
    assert is_held(bridge, failed[0]) and not machine.starts("delete") and not machine.starts("on top")

    assert answer_of(bridge.send("@@write fix x\n@@say mended", "a")) == "mended"
    assert [answer_of(bridge.finished(task)) for task in failed] == ["delete the old module", "on top"]


def test_retry_lets_go_only_what_is_held_on_or_by_its_context(machine, bridge, failed):
    assert bridge.http("POST", "/retry", {}).body == {"ok": True, "tasks": [], "held": ["a"]}
    assert "still holds tasks on: a\n" in machine.run("retry").stdout
    assert 'still holds tasks on "a"' in answer_of(bridge.send("/retry"))
    assert 'still holds tasks on "a"' in answer_of(bridge.send("/retry", "elsewhere")) and is_held(bridge, failed[0])
    assert "1 waiting task" in answer_of(bridge.send("/retry", "a"))

    assert [answer_of(bridge.finished(task)) for task in failed] == ["delete the old module", "on top"]


def test_a_held_task_that_is_canceled_never_runs_and_what_waits_for_it_is_held(machine, bridge, failed):
    bridge.send("/cancel", "a")
    until(lambda: is_held(bridge, failed[1]))
    bridge.send("/retry", "b")

    task = bridge.finished(failed[1])
    assert answer_of(task) == "on top" and not machine.starts("delete")
    assert 'builds on "a", whose task' in shown_to_hermes(task)


def test_what_is_queued_behind_a_dropped_join_is_held(bridge):
    bridge.submit("@@hold never", "my job")
    joining, behind = bridge.submit('/after "my job"\nnever', "b"), bridge.submit("never", "b")
    bridge.cancel(joining)

    until(lambda: is_held(bridge, behind))


def test_a_part_that_was_dropped_holds_what_comes_after_it_though_the_rest_ends_well(machine, bridge):
    first, dropped = bridge.submit("@@hold first\n@@write a x", "a"), bridge.submit("never", "a")
    waiting = bridge.submit("/after a\nnever", "b")
    bridge.cancel(dropped), machine.open_gate("first"), bridge.finished(first)

    until(lambda: is_held(bridge, waiting))
    assert "was canceled" in shown_to_hermes(bridge.task(waiting))


def test_a_sender_is_told_at_once_that_its_task_is_held(bridge):
    bridge.send("@@exit 3", "a"), bridge.send("Why did it fail?", "a")
    task = bridge.send("/after a\nnever", "b")

    assert state_of(task) == "submitted" and "/retry runs it anyway" in shown_to_hermes(task)


def test_an_unknown_context_a_circle_and_too_many_are_refused_with_the_names_that_would_work(machine, bridge):
    bridge.send("Done.", "old"), bridge.submit("@@hold never", "a"), bridge.submit("/after a\nLater.", "b")
    refusals = [bridge.refusal(f"/after {names}\nnever", "a")["message"] for names in ("old, typo", "b", "a")]

    assert 'no context "typo"' in refusals[0] and all("neither could ever start" in one for one in refusals[1:])
    assert all(one.endswith("These would work: old.") for one in refusals)
    assert "100 contexts" in bridge.refusal(f"/after {' '.join(map(str, range(101)))}\nnever", "c")["message"]
    assert "stands below the task" in bridge.refusal("Go on.\n/after a", "c")["message"] and not machine.starts("Go on")
