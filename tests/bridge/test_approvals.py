"""Requests of a two-way run: how they are shown, who can decide them, and what happens while they wait."""

import json
import os
import subprocess
import sys
import time

import pytest

from hermes_codex.access.passphrase import Passphrase
from hermes_codex.core.scheduler import Occupant, free_slots
from tests.support.caller import answer_of, hermes_message, shown_to_hermes, state_of
from tests.support.machine import BRIDGE_COMMAND, install_program
from tests.support.protocol import Receiver, running_sidecar, steps, stream, subscribe, with_webhook
from tests.support.waiting import until

ASK = ("--approvals", "ask")
LATER = {"returnImmediately": True}


@pytest.fixture
def bridge(machine):
    return machine.bridge(*ASK, "--push")


def verdicts(task):
    return [(one["verdict"], one["by"]) for one in task["metadata"]["receipt"]["decisions"]]


def test_a_request_is_shown_undisguised_in_each_dialect_and_only_a_person_approves_it(machine, bridge):
    task = bridge.send("@@escalate rm -r\u202e\x1b[2K\u200b x\r y\n@@escalate two\n@@say done", "job")
    first, behind = task["metadata"]["request"], bridge.submit("later", "job")

    assert "| rm -r<U+202E><U+001B>[2K<U+200B> x<U+000D> y\nFolder: " in shown_to_hermes(task)
    assert "If approved: it runs once, " in shown_to_hermes(task)
    forms = (("tasks/get", "0.3"), ("GetTask", None))
    states = [bridge.result(method, {"id": task["id"]}, version)["status"]["state"] for method, version in forms]
    assert [state_of(task), *states] == ["input_required", "input-required", "TASK_STATE_INPUT_REQUIRED"]
    assert first["id"] in shown_to_hermes(behind) and "/steer" in shown_to_hermes(behind)
    assert "Only a person can approve" in bridge.refusal("/approve", "job")["message"]
    assert bridge.http("POST", f"/tasks/{task['id']}/decision", {"decision": "approve"}, token="").status == 401
    assert bridge.decide(task, "yes").status == 400 and machine.escalated() == []

    assert bridge.decide(task, "approve", request=first["id"]).status == 200
    bridge.request(task, after=first)
    assert bridge.decide(task, "approve", request=first["id"]).status == 409
    assert "Denied by the user" in machine.run("deny", task["id"][:8], "not", "today").stdout

    done = bridge.finished(task)
    assert answer_of(done) == "done" and "two" not in machine.escalated() and "not today" in "".join(machine.heard())
    assert verdicts(done) == [("approved", "the user, over HTTP"), ("denied", "the user, on the command line")]
    assert bridge.decide(task, "approve").status == 409


def test_a_request_outlasts_a_restart_and_a_resent_denial_does_not_deny_the_next(machine):
    bridge = machine.bridge(*ASK)
    task = bridge.send("@@escalate one\n@@escalate two", "job")
    second = bridge.send("/deny", "job", "m1")["metadata"]["request"]
    bridge.stop()
    bridge = machine.bridge(*ASK)

    assert bridge.send("/deny", "job", "m1")["metadata"]["request"] == second
    assert machine.run("approve", task["id"], env={"HERMES_CODEX_ORIGIN": "run"}).returncode == 2
    assert bridge.decide(task, "approve").status == 200
    assert answer_of(bridge.finished(task)) == "ok" and machine.escalated() == ["two"]


def test_no_answer_is_a_denial_and_a_cancel_withdraws_the_request(machine):
    bridge = machine.bridge(*ASK, "--approval-wait", 0.2)
    assert verdicts(bridge.finished(bridge.submit("@@escalate one"))) == [("denied", "the bridge")]
    bridge.stop()
    bridge = machine.bridge(*ASK)

    canceled = bridge.cancel(bridge.send("@@escalate two"))

    assert state_of(canceled) == "canceled" and verdicts(canceled) == [("withdrawn", "")] and not machine.escalated()
    assert canceled["metadata"]["receipt"]["commandCount"] == 0


def test_questions_come_one_at_a_time_and_a_resent_answer_is_no_task(machine, bridge):
    task = bridge.send("@@ask Colour? | Size?", "job")
    assert "| Colour?" in shown_to_hermes(task) and bridge.decide(task, "approve").status == 409
    for _ in range(2):
        assert "| Size?" in shown_to_hermes(bridge.send("Blue", "job", "m1"))

    done = bridge.send("Large", "job")

    assert answer_of(done) == "Blue | Large" and "taken as the answer" in shown_to_hermes(done)
    assert bridge.send("Blue", "job", "m1")["id"] == task["id"] and len(machine.starts()) == 1
    assert "No secret can be given" in answer_of(bridge.send("@@ask Your password?"))


def test_what_is_plainly_a_task_is_not_taken_for_an_answer(machine, bridge):
    ended, prompt = bridge.send("@@say earlier", "job"), "Paint the shed, but ask me first.\n@@ask Colour?"
    task = bridge.send(prompt, "job")

    assert bridge.send(prompt, "job")["id"] == task["id"]  # as Hermes retries
    bridge.rpc("SendMessage", {"message": hermes_message("/review", "job"), "configuration": LATER}, "1.0")
    assert bridge.submit("/effort low\nAnother job.", "job")["id"] != task["id"]
    assert "became this new task" in machine.run("steer", ended["id"], "Too late.").stdout
    assert bridge.task(task)["metadata"]["request"] == task["metadata"]["request"]

    assert answer_of(bridge.send("Blue", "job", metadata={"sandbox": "workspace-write"})) == "Blue"


def test_status_names_the_mode_and_the_tasks_that_ask(machine, bridge):
    task = bridge.send("@@escalate one")

    printed = machine.run("status").stdout

    assert "Approvals    ask: " in printed and "Codex asks to run a command" in printed and task["id"][:8] in printed
    assert "Once it is decided, /wait" in shown_to_hermes(task) and "must never run that" in shown_to_hermes(task)


def test_a_codex_that_cannot_ask_runs_plain_and_both_the_result_and_status_say_so(machine):
    machine.codex_home.mkdir()
    (machine.codex_home / "config.toml").touch()

    task = machine.bridge(*ASK, "--allow-unconfined", "codex", env={"FAKE_CODEX_MANAGED": "1"}).send("hi")

    assert answer_of(task) == "ok" and "It ran without --approvals ask" in shown_to_hermes(task)
    assert "Codex's tasks run without --approvals ask" in machine.run("status").stderr


def test_the_bridge_does_not_count_a_wait_for_a_person_against_a_silent_keeper(machine, bridge, monkeypatch):
    bridge.send("@@escalate one")
    [run] = bridge.inside.dispatcher.runs()
    attempt = run.watcher.readings[-1].attempt
    monkeypatch.setattr(attempt, "heartbeat", lambda: 1.0)  # as after a sleep of the machine
    attempt._deadline, attempt._last_beat = time.monotonic() - 60, (1.0, time.monotonic() - 60)

    assert run.watcher.look().overdue == 0


@pytest.mark.parametrize(
    ("capture", "shown", "reply"),
    [
        ("patch", f"add {os.path.abspath('/tmp/example/ws/n')}\n    hello", "accept"),
        ("permissions", '"enabled": true', '"scope": "turn"'),
        ("tool", 'run tool "danger"', "accept"),
    ],
)
def test_each_kind_of_request_shows_what_it_is_about(bridge, capture, shown, reply):
    task = bridge.send(f"@@request {capture}")

    assert shown in task["metadata"]["request"]["subject"] and bridge.decide(task, "approve").status == 200
    assert reply in answer_of(bridge.finished(task))


def test_what_nobody_could_read_whole_is_denied_unseen(machine, bridge):
    done = bridge.send(f"@@escalate {'x' * 100_001}\n@@request form")

    assert verdicts(done) == [("denied", "the bridge")] and "decline" in answer_of(done) and not machine.escalated()


def test_the_reviewer_never_gets_a_task_with_a_limit_or_a_guests(machine):
    bridge = machine.bridge("--approvals", "auto")
    reviewed = bridge.send("@@request review\n@@escalate one")
    for limit in ("/sandbox read-only", "/network off", "/approvals never"):
        bridge.send(f"text\n{limit}")
    with running_sidecar(machine) as guest:
        guest.send("hi")

    assert verdicts(reviewed) == [("denied", "Codex's reviewer, which rated the risk high"), ("denied", "the bridge")]
    assert [start["arguments"][0] for start in machine.starts()] == ["app-server"] + ["exec"] * 4
    assert "Only the operator" in bridge.refusal("/approvals ask\nhi")["message"]


@pytest.mark.skipif("sys.platform == 'win32'", reason="runs have no permission profile there")
def test_a_thread_that_keeps_another_sandbox_never_gets_the_prompt(machine):
    task = machine.bridge(*ASK, env={"FAKE_CODEX_PROFILE": "other"}).send("hi")

    assert task["metadata"]["reason"] == "bad_config" and not machine.starts()


def test_a_senders_stream_ends_at_a_request_and_a_subscriber_sees_the_output_as_it_comes(machine, bridge):
    sent = stream(bridge, "@@escalate one\n@@print tick\n@@draft do\n@@hold go\n@@say done").results()
    task, last = sent[0]["task"], sent[-1]["statusUpdate"]
    assert state_of(last) == "input_required" and "| one" in shown_to_hermes(last)
    following = subscribe(bridge, task)
    next(following)

    bridge.decide(task, "approve")
    until(lambda: [event["text"] for event in bridge.events(task)][-2:] == ["tick\n", "do"])
    machine.open_gate("go")

    assert "tick" in str(steps(following.results()))
    assert "draft" not in [event["kind"] for event in bridge.events(task)]


def test_a_webhook_and_a_guest_are_told_of_a_request(machine, bridge):
    with Receiver() as receiver, running_sidecar(machine) as guest:
        task = bridge.result("SendMessage", with_webhook("@@escalate a", url=receiver.url))["task"]
        assert state_of(receiver.nth(1).body["task"]) == "input_required"
        bridge.cancel(task)
        asked = guest.result("SendMessage", {"message": hermes_message(f"@@escalate ls {machine.workspace}", "job")})

        assert "| ls <workspace>" in shown_to_hermes(asked["task"]) and "work space" not in json.dumps(asked)
        assert "Only the operator" in shown_to_hermes(asked["task"]) and "dashboard" not in json.dumps(asked)
        assert "Folder" not in json.dumps(asked)  # that of a private copy has the checkout's name in it
        assert "work space" not in json.dumps(done := guest.send("/deny", "job")) and answer_of(done) == "ok"


def test_send_shows_a_request_and_keeps_following(machine, bridge):
    command, pipe = [*BRIDGE_COMMAND, "send", "@@escalate make\n@@draft do\n@@say done"], subprocess.PIPE
    if sys.platform == "win32":  # where the stand-in has no elevated sandbox
        Passphrase(machine.state).set("four words and more")
    with subprocess.Popen(command, env=machine.env, stdout=pipe, stderr=pipe, text=True) as sending:
        shown = next(line for line in sending.stderr if "`approve " in line)
        assert machine.run(*shown.split("`")[1].split(), stdin=b"four words and more").returncode == 0

        assert sending.stdout.read() == "done\n" and "decision: Approved by the user" in sending.stderr.read()


def test_isolated_runs_that_ask_free_their_slots_up_to_a_bound():
    asking = [Occupant(str(number), isolated=True, asks=True) for number in range(12)]

    assert [free_slots(asking[:number], 3, isolated=True) for number in (3, 12)] == [3, 1]
    assert free_slots([Occupant("in place", asks=True)], 1) == 0


def test_claude_code_asks_and_is_corrected_on_its_control_channel(machine):
    claude = install_program(machine.root / "claude bin", "claude", "tests.support.fake_claude")
    bridge = machine.bridge(*ASK, "--agent", "claude", "--claude", claude, "--allow-unconfined", "claude")

    assert "| touch /tmp/example/outside/a" in shown_to_hermes(bridge.send("@@replay approve", "a"))
    assert '"behavior": "deny", "message": "Your request was denied. No."' in answer_of(bridge.send("/deny No.", "a"))
    assert "- Blue: Choose Blue." in shown_to_hermes(bridge.send("@@replay question", "b"))
    assert '"answers": {"Which colour?": "Red"}' in answer_of(bridge.send("Red", "b"))
    task = bridge.submit("@@replay steer", "c")
    until(lambda: any(event["kind"] == "command" for event in bridge.events(task)))
    assert "has seen your correction" in shown_to_hermes(bridge.send("/steer Faster.", "c"))
    assert "Faster." in answer_of(bridge.finished(task))
