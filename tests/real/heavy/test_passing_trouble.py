"""Sleep, a moment without memory, and a keeper that is stuck."""

import contextlib
import os
import signal
import sys
import threading
from pathlib import Path

import pytest

from hermes_codex.runs.attempt import Attempt, Spec
from tests.support.caller import answer_of, envelope, hermes_message
from tests.support.waiting import until

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits, signals and tools")


def test_sleep_does_not_count_as_time_worked(tmp_path):
    attempt = Attempt.create(tmp_path / "1", Spec((), "", {}, 1_800), "", {})
    began = attempt.started_at
    (tmp_path / "1" / "clock").write_text(f"0 {began} 0.0\n90 {began + 3_605} 5.0\n")

    assert attempt.seconds_until(began + 3_606) == pytest.approx(6)


@on_linux
def test_the_machine_is_kept_awake_while_a_task_is_paused_and_no_longer(machine, monkeypatch):
    tool, sign = machine.codex.with_name("systemd-inhibit"), machine.root / "awake"
    tool.write_text(f'#!/bin/sh\necho "$@" > "{sign}"; cat; rm "{sign}"\n')
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", machine.env["PATH"])
    bridge = machine.bridge()
    paused = bridge.send("@@limit 3600")

    until(lambda: sign.exists() and sign.read_text().startswith("--what=idle"))
    bridge.cancel(paused)
    until(lambda: not sign.exists())


@on_linux
def test_a_stuck_keeper_holds_up_only_the_answer_that_is_meant_for_it(machine):
    bridge = machine.bridge("--approvals", "ask", "--max-concurrent", 2)
    keeper = machine.keeper_of(bridge.send("@@ask Which?", "stuck"))
    answering = threading.Thread(target=bridge.send, args=("Blue", "stuck"))
    os.kill(keeper, signal.SIGSTOP)
    try:
        answering.start()
        until(lambda: list(machine.state.runs.glob("*/1/decision-*")))
        assert answer_of(bridge.send("hi", "other")) == "ok" and answering.is_alive()
    finally:
        os.kill(keeper, signal.SIGCONT)
        answering.join()


@on_linux
@pytest.mark.parametrize("room", [0, 2, 9])
def test_the_bridge_answers_again_after_a_moment_without_memory(machine, room):
    import resource

    bridge = machine.bridge_process()
    bridge.send("hi")
    pid, unlimited = bridge.process.pid, (resource.RLIM_INFINITY,) * 2
    size = int(Path(f"/proc/{pid}/statm").read_text().split()[0]) * resource.getpagesize()
    resource.prlimit(pid, resource.RLIMIT_AS, (size + room * 2**20, resource.RLIM_INFINITY))
    with contextlib.ExitStack() as stack:
        for _ in range(8):
            stack.enter_context(bridge.connect())
        with contextlib.suppress(OSError):
            bridge.http("POST", "/", envelope("SendMessage", {"message": hermes_message("hi")}), timeout=1)
        resource.prlimit(pid, resource.RLIMIT_AS, unlimited)

    assert bridge.get("/health")["ok"] and answer_of(bridge.send("@@say again")) == "again"
