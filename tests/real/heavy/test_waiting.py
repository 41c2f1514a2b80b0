"""Usage limits, passing faults, and the queue behind them."""

import json
import re
import shutil
import subprocess

import pytest

from hermes_codex.core.run_actions import SANDBOX_RETRIES
from hermes_codex.core.task import conversation_key
from tests.support.caller import answer_of, reply_on, shown_to_hermes, state_of
from tests.support.machine import BRIDGE_COMMAND, install_program
from tests.support.mcp_process import McpProcess
from tests.support.protocol import running_sidecar
from tests.support.waiting import leeway, until

QUICK = (0.01, 0.02)


def waiting_for(bridge, task):
    return bridge.task(task)["metadata"].get("waiting", {}).get("reason")


def test_at_a_limit_the_task_pauses_the_queue_holds_and_all_finish_across_a_kill(machine):
    bridge = machine.bridge_process("--codex-timeout", leeway(20))
    job = "@@hold gate\n@@write ran.txt x\n@@show make => built\n@@limit 3600 @@show test => fine"
    first = bridge.begin_send(job, "job")
    machine.await_start("@@hold")
    second = bridge.begin_send("@@say second", "other")
    until(lambda: len(bridge.listed()) == 2)
    machine.open_gate("gate")

    paused, held = (reply_on(connection).body["result"]["task"] for connection in (first, second))
    third = bridge.send("@@say third", "job")
    assert [state_of(task) for task in (paused, held, third)] == ["working", "submitted", "submitted"]
    assert all("usage limit until 20" in shown_to_hermes(task) for task in (paused, held, third))

    def timeline():
        return [(event["seq"], event["text"]) for event in bridge.events(paused)]

    before = timeline()
    bridge.kill()
    bridge = machine.bridge()
    until(lambda: timeline() == before)
    assert "Paused at Codex's usage limit" in machine.run("status").stdout and len(machine.starts()) == 1
    assert [line.split()[1] for line in machine.run("tasks").stdout.splitlines()[1:]] == ["held", "held", "paused"]
    assert "3 waiting tasks" in machine.run("retry").stdout

    assert [answer_of(bridge.finished(task)) for task in (paused, held, third)] == ["ok", "second", "third"]
    start, continuation = machine.starts()[:2]
    assert continuation["thread"] == start["thread"] and "@@" not in continuation["prompt"]
    assert paused["id"][:8] in start["prompt"] and paused["id"][:8] in continuation["prompt"]
    receipt = bridge.task(paused)["metadata"]["receipt"]
    assert [one["command"] for one in receipt["commands"]] == ["make", "test"] and "added ran.txt (+1" in receipt[
        "summary"
    ]
    assert len({event["item"] for event in bridge.events(paused) if event["kind"] == "command"}) == 2


def test_a_task_goes_on_by_itself_at_the_reset(bridge):
    assert answer_of(bridge.finished(bridge.submit("@@limit 1 @@say after"))) == "after"


def test_a_pause_that_was_cut_short_does_not_swallow_the_work_after_it(bridge):
    paused = bridge.send("@@limit 3600 @@sleep 0.3")
    bridge.send("/retry")

    assert bridge.inside.ledger.get(bridge.finished(paused)["id"]).receipt.run_seconds >= 0.3


def test_the_send_command_says_when_its_queued_task_comes_to_be_held(machine, bridge):
    bridge.submit("@@hold gate\n@@limit 3600")
    printed = machine.root / "printed.txt"
    with printed.open("wb") as file:
        send = subprocess.Popen([*BRIDGE_COMMAND, "send", "hi"], env=machine.env, stderr=file)
    try:
        until(lambda: "Queued" in printed.read_text())
        machine.open_gate("gate")
        until(lambda: "Held at Codex's usage limit" in printed.read_text())
    finally:
        send.kill()
        send.wait()


def test_a_paused_task_frees_its_slot_for_another_agent_and_can_be_canceled(machine):
    claude = install_program(machine.root / "bin", "claude", "tests.support.fake_claude")
    bridge = machine.bridge("--claude", claude, "--allow-unconfined", "claude")
    paused, held = bridge.send("@@write a.txt x\n@@limit 3600"), bridge.submit("@@say next")

    assert state_of(bridge.send("/agent claude\nhi")) == "completed" and waiting_for(bridge, held) == "usage_limit"
    canceled = bridge.cancel(paused)
    assert state_of(canceled) == "canceled" and "added a.txt" in shown_to_hermes(canceled)
    assert answer_of(bridge.finished(held)) == "next"


def test_a_limit_past_the_bound_fails_the_task_and_holds_the_rest_and_zero_fails_all_at_once(machine):
    bridge = machine.bridge("--limit-wait", 600)
    first, second = bridge.submit("@@hold gate\n@@limit 3600"), bridge.submit("@@limit 3600")
    machine.open_gate("gate")

    assert "--limit-wait" in shown_to_hermes(bridge.finished(first))
    until(lambda: waiting_for(bridge, second) == "usage_limit")
    reset = re.search(r"Wait until (.*), then", shown_to_hermes(bridge.task(first)))[1]
    assert f"which lasts until {reset}" in shown_to_hermes(bridge.task(second))
    bridge.stop()
    bridge = machine.bridge("--limit-wait", 0, retry_pauses=QUICK)
    assert bridge.finished(second)["metadata"]["reason"] == "rate_limited"
    assert state_of(bridge.send("@@fail 500")) == "failed" and len(machine.starts()) == 3


def test_a_passing_fault_is_waited_for_a_bounded_number_of_times_and_a_crash_is_not(machine):
    bridge = machine.bridge("--limit-wait", 0.001, retry_pauses=QUICK)

    assert answer_of(bridge.send("@@then @@say mended\n@@fail 500")) == "mended"
    lasting = bridge.send("@@then @@fail 500\n@@fail 500")
    assert lasting["metadata"]["reason"] == "provider_error" and "again 2 times" in shown_to_hermes(lasting)
    assert state_of(bridge.send("@@error We’re experiencing high demand\n@@exit 1")) == "failed"
    assert len(machine.starts()) == 2 + 3 + 1 and len(machine.starts("@@")) == 3


def test_a_sandbox_that_misses_a_mount_is_started_again_at_once_and_not_without_end(machine, bridge):
    machine.miss_mounts(SANDBOX_RETRIES)
    paused = bridge.send("@@limit 3600 @@say after", "job")
    machine.miss_mounts(SANDBOX_RETRIES)
    bridge.send("/retry")
    assert answer_of(bridge.finished(paused)) == "after" and len(machine.starts("@@")) == 1

    machine.miss_mounts(SANDBOX_RETRIES + 1)
    assert "Nothing was run. The sandbox did not start, since" in shown_to_hermes(bridge.send("@@say never"))
    assert not machine.starts("@@say never")


def test_an_outage_pauses_the_task_and_holds_the_queue_until_it_is_over(machine):
    bridge = machine.bridge(retry_pauses=(0.01, 600))
    first = bridge.submit("@@then @@fail 500\n@@fail 500", "one")
    behind = bridge.submit("@@say behind", "two")

    def waits_for(reason):
        return bridge.task(first)["metadata"].get("waiting", {}).get("reason") == reason and len(machine.starts())

    until(lambda: waits_for("provider_error") == 2)
    bridge.send("/retry")
    until(lambda: waits_for("outage") and bridge.task(behind)["metadata"].get("waiting"))
    assert "provider keeps failing" in shown_to_hermes(bridge.task(first)) and not machine.starts("behind")
    bridge.submit("/steer Go on.\n@@say mended", "one"), bridge.send("/retry")
    assert [answer_of(bridge.finished(task)) for task in (first, behind)] == ["mended", "behind"]


def test_a_thread_that_goes_during_a_pause_fails_the_task_without_running_it_again(machine, bridge):
    paused = bridge.send("@@limit 3600", "job")
    machine.transcript(paused["metadata"]["sessionId"]).unlink()
    bridge.send("/retry", "job")

    assert "Its thread is gone" in shown_to_hermes(bridge.finished(paused)) and len(machine.starts()) == 1


def test_a_program_that_is_missing_for_a_while_fails_no_task(machine):
    bridge = machine.bridge("--codex", machine.codex, retry_pauses=(3600,))
    away = machine.codex.rename(machine.root / "away")
    tasks = [bridge.submit(f"@@say {number}") for number in range(3)]
    until(lambda: waiting_for(bridge, tasks[0]) == "launch_failed")
    away.rename(machine.codex)
    bridge.http("POST", "/retry")

    assert [answer_of(bridge.finished(task)) for task in tasks] == ["0", "1", "2"]


def test_a_lasting_absence_fails_one_task_and_the_rest_start_when_the_program_is_back(machine):
    bridge = machine.bridge("--codex", machine.codex, retry_pauses=QUICK)
    bridge.submit("@@hold gate")
    first, *rest = (bridge.submit(f"@@say {number}") for number in range(3))
    machine.await_start("@@hold")
    away = shutil.copy(machine.codex, machine.root / "away")
    machine.codex.unlink()
    machine.open_gate("gate")

    assert "it may have moved" in shown_to_hermes(bridge.finished(first))
    until(lambda: "it may have moved" in shown_to_hermes(bridge.task(rest[1])))
    shutil.move(away, machine.codex)
    assert [answer_of(bridge.finished(task)) for task in rest] == ["1", "2"]


def test_a_program_that_is_there_but_broken_fails_one_task_and_the_rest_start_once_it_is_mended(machine):
    bridge = machine.bridge("--codex", machine.codex, retry_pauses=())
    bridge.submit("@@hold gate")
    first, second = bridge.submit("@@say 1"), bridge.submit("@@say 2")
    machine.await_start("@@hold")
    machine.codex.with_name("codex.py").write_text("raise SystemExit('Error: Missing optional dependency')")
    machine.open_gate("gate")

    assert bridge.finished(first)["metadata"]["reason"] == "launch_failed"
    bridge.inside.dispatcher.dispatch()
    assert waiting_for(bridge, second) == "launch_failed"
    install_program(machine.codex.parent, "codex", "tests.support.fake_codex")
    bridge.inside.dispatcher.dispatch()
    assert answer_of(bridge.finished(second)) == "2"


def test_a_task_that_is_refused_for_its_own_folder_holds_nobody(machine, bridge):
    (machine.workspace / "inner").mkdir()
    bridge.submit("@@hold gate")
    refused, behind = bridge.submit("/workspace inner\nhi"), bridge.submit("@@say fine")
    (machine.workspace / "inner").rmdir()
    machine.open_gate("gate")

    assert state_of(bridge.finished(refused)) == "failed" and answer_of(bridge.finished(behind)) == "fine"


def test_a_hold_repeats_no_key_and_tells_a_guest_nothing_of_the_failure(machine, bridge):
    with running_sidecar(machine) as guest:
        bridge.submit("@@hold gate\n@@failed unauthorized Project Otter has no key sk-0123456789abcdef0123")
        own, guests = bridge.submit("hi"), guest.submit("hi")
        machine.open_gate("gate")
        until(lambda: "Held" in shown_to_hermes(guest.task(guests)))

        assert "Otter has no key [redacted]" in shown_to_hermes(bridge.task(own))
        assert "Otter" not in json.dumps(guest.task(guests))
        assert "sk-0123" not in machine.state.holds_file.read_text()


def test_a_failure_of_the_account_holds_the_queue_through_a_restart_until_a_task_gets_through(machine, bridge):
    failing = bridge.submit("@@hold gate\n@@failed usage_limit_exceeded Quota exceeded.")
    behind = [bridge.submit(f"@@say {number}") for number in range(2)]
    machine.open_gate("gate")
    assert bridge.finished(failing)["metadata"]["reason"] == "no_credit"
    bridge.stop()
    bridge = machine.bridge()
    behind.append(bridge.submit("@@say 2"))

    [wait] = bridge.get("/status")["waiting"]
    assert wait["tasks"] == [task["id"] for task in behind] and "no credit" in wait["status"]
    assert answer_of(bridge.send("@@say credit added")) == "credit added"
    assert [answer_of(bridge.finished(task)) for task in behind] == ["0", "1", "2"]


def test_an_agent_that_cannot_reach_its_model_is_shown_as_offline_until_it_can(machine, bridge):
    task = bridge.submit("@@error Reconnecting... waiting for network\n@@hold gate\n@@think back\n@@hold never")
    until(lambda: "is offline" in shown_to_hermes(bridge.task(task)))
    machine.open_gate("gate")

    until(lambda: "offline" not in shown_to_hermes(bridge.task(task)))


@pytest.mark.parametrize(("limit_wait", "state"), [(600, "completed"), (0, "failed")])
def test_time_without_a_model_counts_as_a_pause_and_not_against_the_run(machine, limit_wait, state):
    bridge = machine.bridge("--codex-timeout", leeway(1), "--limit-wait", limit_wait)
    task = bridge.submit("@@then @@say back\n@@error Reconnecting... waiting for network\n@@hold never")

    assert state_of(bridge.finished(task)) == state and len(machine.starts("@@hold")) == 1


def test_ask_codex_is_told_of_a_pause_at_once(machine, bridge):
    with McpProcess(machine.env, [*BRIDGE_COMMAND, "mcp"]) as server:
        server.initialize()
        told = server.use("ask_codex", text="@@limit 3600")

    assert "usage limit until" in told.text and not told.failed


def test_a_sender_whose_wait_ran_out_during_the_final_write_does_not_get_a_second_run(machine, monkeypatch):
    bridge = machine.bridge("--sync-wait", 0.05)
    service, reply = bridge.inside.service, bridge.inside.service.reply

    def reply_once_it_has_ended(sent, seen_unfinished):
        machine.open_gate("gate")
        until(lambda: not bridge.inside.ledger.is_live(seen_unfinished.id))
        return reply(sent, seen_unfinished)

    with monkeypatch.context() as patch:
        patch.setattr(service, "reply", reply_once_it_has_ended)
        assert state_of(bridge.send("@@hold gate\n@@say once", "job")) == "working"

    assert answer_of(bridge.send("@@hold gate\n@@say once", "job")) == "once" and len(machine.starts()) == 1


def test_a_result_that_the_first_release_listed_as_unclaimed_is_still_told_once(machine, bridge):
    first = bridge.send("@@say the old answer", "ctx-1")
    bridge.stop()
    path = bridge.inside.ledger.conversations.path(conversation_key("", "ctx-1"))
    stored = json.loads(path.read_bytes())
    stored["record"]["unclaimed"] = [first["id"]]
    path.write_text(json.dumps(stored))
    bridge = machine.bridge()

    assert ["the old answer" in shown_to_hermes(bridge.send(text, "ctx-1")) for text in "ab"] == [True, False]


def test_a_backup_restored_as_the_manual_says_runs_nothing_again(machine, bridge):
    bridge.submit("@@hold gate")
    queued = bridge.submit("@@say once")
    bridge.stop()
    backup = shutil.copytree(
        machine.state.root, machine.root / "backup", ignore=shutil.ignore_patterns("runs"), copy_function=shutil.copy
    )
    machine.open_gate("gate")
    bridge = machine.bridge()
    bridge.finished(queued)
    until(lambda: not any(machine.state.runs.iterdir()))
    bridge.stop()
    shutil.rmtree(machine.state.root)
    shutil.copytree(backup, machine.state.root, ignore=shutil.ignore_patterns("live"), copy_function=shutil.copy)

    assert answer_of(machine.bridge().send("hi")) == "ok" and len(machine.starts("once")) == 1


@pytest.mark.parametrize("filler", ["x", "\\n", "好"])
def test_a_line_past_the_limit_loses_its_middle_and_the_caller_is_told(bridge, monkeypatch, filler):
    monkeypatch.setattr("hermes_codex.runs.output.MAX_LINE", 1_001)
    monkeypatch.setattr("hermes_codex.runs.output.LINE_TAIL", 100)
    task = bridge.send(f"@@say start{filler * 5_000}end")

    assert answer_of(task).startswith("start") and answer_of(task).endswith("end") and len(answer_of(task)) < 1_101
    assert "its middle was left out" in shown_to_hermes(task)
