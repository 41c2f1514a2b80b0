"""Cancel and the deadline work whatever has become of the keeper, the disk or the bridge's own resources."""

import contextlib
import errno
import os
import shutil
import signal
import threading
from pathlib import Path

import pytest

from hermes_codex.base.system import host
from hermes_codex.base.system.pids import is_running
from hermes_codex.base.workers import Worker
from hermes_codex.runs.keepers import Keepers
from tests.support.caller import answer_of, shown_to_hermes, state_of
from tests.support.waiting import until

posix_only = pytest.mark.skipif(os.name == "nt", reason="Windows stops no process, and removes no open file")


def has_ended(pid):
    if os.name != "nt":  # under Wine, /proc has another process by that number
        with contextlib.suppress(OSError):
            return ") Z " in Path(f"/proc/{pid}/stat").read_text()
    return not is_running(pid)


@pytest.fixture
def short_grace(monkeypatch):
    monkeypatch.setattr("hermes_codex.bridge.running.run.GRACE", 0.2)


@posix_only
@pytest.mark.parametrize("how", ["cancel", "deadline", "cancel after a restart"])
def test_a_stopped_keeper_keeps_neither_its_agent_nor_the_queue(machine, short_grace, how):
    bridge = machine.bridge("--codex-timeout", 3 if how == "deadline" else 600)
    task, behind = bridge.submit("@@hold never", "job"), bridge.submit("@@say next", "job")
    agent, keeper = machine.await_start("@@hold")["pid"], machine.keeper_of(task)
    os.kill(keeper, signal.SIGSTOP)
    if "restart" in how:
        bridge.stop()
        bridge = machine.bridge()
    ended = bridge.finished(task) if how == "deadline" else bridge.cancel(task)

    assert ended["metadata"]["reason"] == ("timeout" if how == "deadline" else "canceled")
    bridge.send("/retry", "job")  # a failure holds what is behind it
    assert has_ended(agent) and has_ended(keeper) and answer_of(bridge.finished(behind)) == "next"


@posix_only
def test_a_stopped_spare_keeper_is_replaced(machine, monkeypatch):
    monkeypatch.setattr("hermes_codex.runs.attempt.LAUNCH_PATIENCE", 1)
    bridge = machine.bridge(retry_pauses=(0,) * 9)
    spare = bridge.inside.dispatcher._shared.keepers._spare.pid
    os.kill(spare, signal.SIGSTOP)

    assert answer_of(bridge.send("hi")) == "ok" and len(machine.starts()) == 1 and has_ended(spare)


@pytest.mark.parametrize("restart", [False, True])
def test_with_no_inode_left_a_running_and_a_queued_task_are_both_canceled_for_good(
    machine, bridge, monkeypatch, restart
):
    running, queued = bridge.submit("@@hold never"), bridge.submit("@@say never")
    agent = machine.await_start("@@hold")["pid"]

    def no_inode(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(host, "sync_file", no_inode)
        patch.setattr(Path, "touch", no_inode)
        assert [state_of(bridge.cancel(task)) for task in (queued, running)] == ["canceled"] * 2
        until(lambda: has_ended(agent))
        if restart:
            bridge.stop()
    bridge = machine.bridge() if restart else bridge

    assert answer_of(bridge.send("hi")) == "ok" and len(machine.starts()) == 2
    assert [state_of(bridge.finished(task)) for task in (queued, running)] == ["canceled"] * 2
    until(lambda: not any((machine.state.root / "live").iterdir()), "both to be filed")


def remove_state(machine):
    machine.state.root.rename(machine.root / "removed")
    shutil.rmtree(machine.root / "removed")


@posix_only
def test_after_the_state_directory_is_removed_an_answer_still_comes_and_cancel_and_stop_work(machine):
    bridge = machine.bridge_process("--max-concurrent", 3)
    answered, canceled, left = (bridge.submit(f"@@hold {name}\n@@say {name}") for name in ("one", "two", "three"))
    agents = [machine.await_start(f"@@hold {name}")["pid"] for name in ("two", "three")]
    until(lambda: all("sessionId" in bridge.task(task)["metadata"] for task in (answered, canceled, left)))
    remove_state(machine)
    reply = bridge.cancel(canceled)

    assert state_of(reply) == "canceled" and "Codex was stopped" in shown_to_hermes(reply) and has_ended(agents[0])
    machine.open_gate("one")
    assert answer_of(bridge.finished(answered)) == "one"
    assert "so were the agents of 1 task" in machine.run("stop").stdout
    assert bridge.process.wait(30) == 0 and has_ended(agents[1])
    assert machine.bridge().task(left)["metadata"]["reason"] == "lost" and len(machine.starts()) == 3


@posix_only
def test_a_run_whose_files_went_while_no_bridge_ran_is_ended_before_it_is_reported_lost(machine, bridge):
    task = bridge.submit("@@hold never")
    agent = machine.await_start("@@hold")["pid"]
    bridge.stop()
    shutil.rmtree(machine.state.runs)

    assert machine.bridge().task(task)["metadata"]["reason"] == "lost" and has_ended(agent)


def test_a_passing_shortage_of_threads_or_processes_costs_no_slot(machine, monkeypatch):
    bridge = machine.bridge(retry_pauses=(0,) * 9)
    bridge.send("uses up the spare keeper")
    assign, refusals = Keepers.assign, {"_loop": 2, "_write_attempt": 1, "keeper": 4}

    def scarce(kind):
        refusals[kind] = refusals.get(kind, 0) - 1
        return refusals[kind] >= 0

    def start_thread(work):
        if scarce(work.__name__):
            raise RuntimeError("can't start new thread")
        return Worker(work)

    def assign_keeper(keepers, folder):
        if scarce("keeper"):
            raise OSError(errno.EAGAIN, "Resource temporarily unavailable")
        return assign(keepers, folder)

    monkeypatch.setattr("hermes_codex.bridge.running.run.Worker", start_thread)
    monkeypatch.setattr(Keepers, "assign", assign_keeper)

    assert [answer_of(bridge.send(f"@@say {word}")) for word in ("one", "two")] == ["one", "two"]
    assert len(machine.starts()) == 3 and max(refusals.values()) < 0


def test_a_cancel_is_heard_while_a_large_workspace_is_being_recorded(machine, bridge, monkeypatch):
    recording, release = threading.Event(), threading.Event()
    monkeypatch.setattr(
        "hermes_codex.changes.measure.Measurement.begin", lambda *_, **__: recording.set() or release.wait(60)
    )
    task = bridge.submit("@@say never")
    recording.wait(30)

    assert "had not started" in shown_to_hermes(bridge.cancel(task))
    release.set()
    assert answer_of(bridge.send("hi")) == "ok" and machine.starts("never") == []


def test_a_fault_of_the_bridge_itself_ends_the_agent_and_frees_the_slot(machine, bridge, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(bridge.inside.executors["codex"], "read", lambda *_: 1 / 0)
        failed = bridge.send("@@hold never")

    assert failed["metadata"]["reason"] == "internal_error" and answer_of(bridge.send("hi")) == "ok"
    until(lambda: has_ended(machine.starts()[0]["pid"]))
