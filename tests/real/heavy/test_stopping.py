import os
import signal

import pytest

from hermes_codex.base.files import matching
from tests.support.caller import answer_of, shown_to_hermes, state_of
from tests.support.waiting import leeway, until


def assert_stops_growing(path, clock):
    """`clock` is a file that an unharmed process of the same kind appends to."""
    size, ticks = path.stat().st_size, clock.stat().st_size
    until(lambda: clock.stat().st_size > ticks + 15, "the other run to go on")
    assert path.stat().st_size == size


@pytest.mark.parametrize("script", ["", "@@deaf\n"], ids=["obedient", "deaf"])
def test_cancel_ends_a_grandchild_in_its_own_session_and_no_other_run(machine, script):
    bridge = machine.bridge("--max-concurrent", 2)
    doomed, other = (bridge.submit(f"{script * (name == 'a')}@@grandchild {name}\n@@hold never") for name in "ab")
    until(lambda: all((machine.workspace / name).exists() for name in "ab"))

    canceled = bridge.cancel(doomed)

    assert state_of(canceled) == "canceled" and "added a" in shown_to_hermes(canceled)
    assert_stops_growing(machine.workspace / "a", machine.workspace / "b")
    assert state_of(bridge.task(other)) == "working"


def test_the_deadline_ends_the_tree_while_no_bridge_runs(machine):
    bridge = machine.bridge("--max-concurrent", 2)
    bridge.submit("@@grandchild clock\n@@hold never")
    until((machine.workspace / "clock").exists)
    bridge.stop()
    bridge = machine.bridge("--max-concurrent", 2, "--codex-timeout", leeway(3))
    task = bridge.submit("@@grandchild a\n@@hold never")
    until((machine.workspace / "a").exists)
    bridge.stop()

    until(lambda: matching(machine.state.runs, "*/*/exit.json"), "the deadline")
    assert_stops_growing(machine.workspace / "a", machine.workspace / "clock")
    assert machine.bridge().finished(task)["metadata"]["reason"] == "timeout"


def test_a_run_whose_keeper_is_killed_fails_once_and_its_conversation_goes_on(machine):
    bridge = machine.bridge("--max-concurrent", 2)
    bridge.submit("@@grandchild clock\n@@hold never")
    bridge.send("@@say one", "ctx-1")
    task = bridge.submit("@@grandchild doomed\n@@hold never", "ctx-1")
    until(lambda: all((machine.workspace / name).exists() for name in ("doomed", "clock")))

    os.kill(machine.keeper_of(task), getattr(signal, "SIGKILL", signal.SIGTERM))

    lost = bridge.finished(task)
    assert lost["metadata"]["reason"] == "lost" and "not run again" in shown_to_hermes(lost)
    assert_stops_growing(machine.workspace / "doomed", machine.workspace / "clock")
    assert answer_of(bridge.send("@@recall", "ctx-1")) == "recall: one" and len(machine.starts("doomed")) == 1


def test_a_canceled_queued_task_never_runs_and_final_states_never_change(machine, bridge):
    first, queued = bridge.submit("@@hold gate"), bridge.submit("@@say never")
    canceled = bridge.cancel(queued)
    machine.open_gate("gate")
    completed = bridge.finished(first)

    assert state_of(canceled) == "canceled" and bridge.cancel(queued) == canceled
    assert bridge.rpc("CancelTask", {"id": first["id"]}, "1.0").body["error"]["code"] == -32002
    assert bridge.task(first) == completed and machine.starts("never") == []
