import errno
import itertools
import shutil

from hermes_codex.base.files import matching
from hermes_codex.base.locks import is_locked
from hermes_codex.base.text import parse_time
from hermes_codex.bridge.running.run import Run
from tests.support.caller import answer_of, reply_on, shown_to_hermes, state_of
from tests.support.waiting import until


def test_a_run_survives_kill_9_and_queued_tasks_keep_their_order(machine):
    bridge = machine.bridge_process()
    running = bridge.submit("@@think before\n@@hold gate\n@@write f.txt x\n@@say survived")
    queued = [bridge.submit(f"@@say {number}") for number in range(4)]
    machine.await_start("@@hold")
    bridge.kill()

    bridge = machine.bridge()
    until(lambda: "lastHeartbeat" in bridge.task(running)["metadata"])
    machine.open_gate("gate")

    assert [answer_of(bridge.finished(task)) for task in (running, *queued)] == ["survived", "0", "1", "2", "3"]
    assert [start["prompt"][-1] for start in machine.starts()] == list("d0123")
    assert [event["kind"] for event in bridge.events(running)].count("reasoning") == 1
    assert "added f.txt" in shown_to_hermes(bridge.task(running))


def test_an_answer_that_came_while_no_bridge_ran_is_delivered_with_its_true_time(machine, bridge, monkeypatch):
    monkeypatch.setattr("hermes_codex.bridge.running.receipts.LATE", 0)
    task = bridge.submit("@@hold gate\n@@say late", "job")
    machine.await_start("@@hold")
    bridge.stop()
    machine.open_gate("gate")
    [exit_file] = until(lambda: matching(machine.state.runs, "*/*/exit.json"))
    exited = exit_file.stat().st_mtime

    collected = machine.bridge().send("/wait", "job")

    assert collected["id"] == task["id"] and answer_of(collected) == "late"
    assert parse_time(collected["status"]["timestamp"]) <= exited + 0.02  # file times lag by a tick
    assert "after the run ended." in shown_to_hermes(collected)


def test_a_caller_who_is_waiting_when_the_bridge_stops_is_told_how_to_collect(machine, bridge):
    connection = bridge.begin_send("@@hold never", "job")
    machine.await_start("@@hold")
    bridge.stop()

    task = reply_on(connection).body["result"]["task"]
    assert state_of(task) == "working" and "/wait" in shown_to_hermes(task)


def test_a_running_task_whose_files_are_gone_is_failed_and_never_run_again(machine, bridge):
    task = bridge.submit("@@hold never", "ctx-1")
    machine.await_start("@@hold")
    bridge.stop()
    machine.end_runs()
    until(lambda: shutil.rmtree(machine.state.runs, ignore_errors=True) or not machine.state.runs.exists())

    bridge = machine.bridge()
    assert bridge.task(task)["metadata"]["reason"] == "lost"
    assert answer_of(bridge.send("hi", "ctx-1")) == "ok" and len(machine.starts("@@hold")) == 1


def test_a_conversation_stays_held_across_a_restart_while_codex_lingers(machine, bridge):
    bridge.send("@@say one\n@@linger exit", "ctx-1")
    bridge.stop()
    bridge = machine.bridge()
    follow_up = bridge.submit("@@recall", "ctx-1")

    assert state_of(follow_up) == "submitted"
    machine.open_gate("exit")
    assert answer_of(bridge.finished(follow_up)) == "recall: one"
    until(lambda: not any(machine.state.runs.iterdir()), "the run folders to go")


def test_a_queued_task_does_not_run_past_the_limits_of_the_next_bridge(machine):
    bridge = machine.bridge("--sandbox", "danger-full-access")
    bridge.submit("@@hold gate")
    queued = bridge.submit("@@say never")
    machine.await_start("@@hold")
    bridge.stop()
    machine.open_gate("gate")

    assert "no longer allowed" in shown_to_hermes(machine.bridge().finished(queued))
    assert machine.starts("never") == []


def test_an_adopted_answer_is_kept_though_a_send_reads_it_before_its_watcher(machine, bridge, monkeypatch):
    task = bridge.submit("@@hold gate\n@@say kept")
    machine.await_start("@@hold")
    bridge.stop()
    machine.open_gate("gate")
    until(lambda: matching(machine.state.runs, "*/*/exit.json"))
    loop = Run._loop
    monkeypatch.setattr(Run, "_loop", lambda run: (run.watcher.catch_up(), loop(run)))

    assert answer_of(machine.bridge().finished(task)) == "kept"


def test_a_passing_fault_of_the_system_neither_ends_a_run_nor_jams_its_conversation(machine, bridge, monkeypatch):
    calls = itertools.count()

    def flaky(descriptor):
        if next(calls) % 2:
            raise OSError(errno.EMFILE, "Too many open files")
        return is_locked(descriptor)

    monkeypatch.setattr("hermes_codex.runs.attempt.is_locked", flaky)
    monkeypatch.setattr("hermes_codex.bridge.running.run.RETRY_PAUSE", 0.001)

    assert [answer_of(bridge.send(text, "job")) for text in ("@@say one", "@@recall")] == ["one", "recall: one"]
