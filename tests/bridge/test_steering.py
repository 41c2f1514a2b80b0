"""/steer: a correction reaches its task or becomes one, and is neither lost nor delivered twice."""

import pytest

from tests.support.caller import answer_of, shown_to_hermes, state_of
from tests.support.waiting import until


def times_heard(machine, text):
    return "".join(machine.heard()).count(text)


@pytest.mark.parametrize(("mode", "starts"), [("never", 2), ("ask", 1)])
def test_a_running_task_takes_a_correction_once_and_answers(machine, mode, starts):
    bridge = machine.bridge("--approvals", mode)
    task = bridge.submit("Paint it.\n@@show make => built\n@@hold never\n@@say red", "job")
    until(lambda: any(event.get("exit_code") == 0 for event in bridge.events(task)))

    replies = [bridge.send("/steer In blue.\n@@say blue", "job", "m1") for _ in range(2)]

    assert all(one["id"] == task["id"] and "has seen your correction" in shown_to_hermes(one) for one in replies)
    done = bridge.finished(task)
    assert answer_of(done) == "blue" and done["metadata"]["receipt"]["commandCount"] == 1
    assert (times_heard(machine, "Paint it."), times_heard(machine, "In blue."), len(machine.starts())) == (
        1,
        1,
        starts,
    )
    assert len({start["thread"] for start in machine.starts()}) == 1
    assert [event["role"] for event in bridge.events(task) if event["kind"] == "correction"] == ["user"]


def test_a_task_that_is_queued_or_paused_gets_it_with_its_prompt_even_after_a_restart(machine):
    bridge = machine.bridge()
    paused, queued = bridge.send("@@limit 600", "job"), bridge.submit("@@say queued", "job")

    assert "has not seen your correction yet" in shown_to_hermes(bridge.send("/steer One.\n@@say one", "job"))
    assert "joins its prompt" in machine.run("steer", queued["id"][:8], "Two.").stdout
    bridge.stop()
    bridge = machine.bridge()
    bridge.send("/retry")

    assert [answer_of(bridge.finished(task)) for task in (paused, queued)] == ["one", "queued"]
    assert [start["prompt"].split("\n")[-1] for start in machine.starts()] == ["@@limit 600", "@@say one", "Two."]


def test_a_correction_that_comes_too_late_becomes_the_next_task(machine):
    bridge = machine.bridge("--approvals", "ask")
    task = bridge.submit("/sandbox read-only\n@@closed go\n@@say first", "job")
    until(lambda: bridge.events(task)[-1]["kind"] == "draft")

    with bridge.begin_send("/steer Late.\n@@say second", "job", "m1"):
        until(lambda: bridge.get(f"/tasks/{task['id']}")["corrections"])
        machine.open_gate("go")
        first = bridge.finished(task)
    second = bridge.send("/steer Late.\n@@say second", "job", "m1")
    third = bridge.send("/steer Later.\n@@say third", "job")

    assert answer_of(first) == "first" and f"became the next task, {second['id'][:8]}" in shown_to_hermes(first)
    assert answer_of(second) == "second" and second["metadata"]["sandbox"] == "read-only"
    assert answer_of(third) == "third" and "became this new task" in shown_to_hermes(third)
    assert times_heard(machine, "Late.") == times_heard(machine, "Later.") == 1


def test_what_cannot_be_a_correction_is_refused_and_a_canceled_task_names_one_that_it_never_had(machine, bridge):
    bridge.submit("@@hold go", "other")
    task = bridge.submit("@@say never", "job")

    assert "has no task" in bridge.refusal("/steer Hello.", "unknown")["message"]
    assert "needs the correction" in bridge.refusal("/steer", "job")["message"]
    assert "cannot change a task's options" in bridge.refusal("/steer Careful:\n/sandbox read-only", "job")["message"]
    for _ in range(2):  # as Hermes retries
        bridge.send("/steer Use tabs.", "job")

    canceled = bridge.cancel(task)
    assert state_of(canceled) == "canceled" and shown_to_hermes(canceled).count('"Use tabs." never reached') == 1
