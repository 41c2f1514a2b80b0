"""A limit is obeyed or refused, and what a task inherits depends only on what started before it."""

import time

import pytest

from hermes_codex.core.option_table import OPTIONS
from hermes_codex.mcp.codex_catalog import codex_catalog
from tests.support.caller import answer_of, hermes_message, shown_to_hermes, state_of
from tests.support.machine import install_program


def sandboxes(machine):
    return [start["sandbox"] for start in machine.starts()]


def test_a_limit_below_the_task_is_obeyed_and_any_other_line_is_pointed_out(machine, bridge):
    narrowed = bridge.send("Please look.\n/sandbox read-only", "job")
    not_widened = bridge.send("Pasted:\n/sandbox workspace-write\n/model other", "job")

    assert sandboxes(machine) == ["read-only", "read-only"] and "-m" not in machine.starts()[1]["arguments"]
    assert "It was obeyed" in shown_to_hermes(narrowed)
    assert shown_to_hermes(not_widened).count("was passed on as text") == 2


def test_a_limit_in_the_requests_own_metadata_is_obeyed(machine, bridge):
    metadata = {"sandbox": "read-only", "model": "the caller's own"}
    bridge.result("SendMessage", {"message": hermes_message("hi"), "metadata": metadata})

    assert sandboxes(machine) == ["read-only"] and "-m" not in machine.starts()[0]["arguments"]


def test_a_task_that_never_started_passes_nothing_on(machine, bridge):
    bridge.submit("/sandbox read-only\n@@hold gate", "job")
    wider = bridge.submit("/sandbox workspace-write\n/model other\nnever", "job")
    queued_behind = bridge.submit("next", "job")
    bridge.cancel(wider)
    machine.open_gate("gate")
    bridge.send("later", "job")

    assert sandboxes(machine) == ["read-only"] * 3
    assert "model" not in bridge.task(queued_behind)["metadata"]


def test_a_queued_tasks_own_limit_outlives_the_task_that_it_agreed_with(machine, bridge):
    bridge.submit("@@hold gate", "job")
    narrower = bridge.submit("/sandbox read-only\nnever", "job")
    behind = bridge.submit("Look.\n/sandbox read-only", "job")
    bridge.cancel(narrower)
    machine.open_gate("gate")
    bridge.finished(behind)

    assert sandboxes(machine) == ["workspace-write", "read-only"]


def test_running_an_old_call_again_leaves_the_conversations_options_alone(machine, bridge):
    old = bridge.send("first", "job")
    bridge.send("/sandbox read-only\n/effort high\nsecond", "job")
    bridge.finished(bridge.http("POST", f"/ui/api/calls/{old['id']}/again", {"message_id": "m"}).body)
    bridge.send("third", "job")

    assert sandboxes(machine) == ["workspace-write", "read-only", "workspace-write", "read-only"]
    assert ["effort='high'" in str(start["arguments"]) for start in machine.starts()] == [False, True, False, True]


def test_a_clock_that_is_set_back_loses_no_limit(machine, bridge, monkeypatch):
    bridge.send("first", "job")
    real_time = time.time
    monkeypatch.setattr(time, "time", lambda: real_time() - 7_200)
    bridge.send("/sandbox read-only\nsecond", "job")
    bridge.send("third", "job")

    assert sandboxes(machine) == ["workspace-write", "read-only", "read-only"]


def test_the_network_is_off_unless_allowed_and_asked_for_and_is_then_remembered(machine):
    bridge = machine.bridge("--allow-network")
    for text in ("plain", "/network on\nx", "follow-up", "/network off\nx", "/network on\nx"):
        bridge.send(text, "job")
    bridge.stop()
    bridge = machine.bridge()
    bridge.send("no longer allowed", "job")

    assert [start["network"] for start in machine.starts()] == [False, True, True, False, True, False]
    assert "--allow-network" in bridge.refusal("/network on\nx", "job")["message"]
    assert "off, default" in bridge.refusal("/network maybe\nx")["message"]
    assert "low, medium, high" in bridge.refusal("/effort lots\nx")["message"]


def test_claude_code_refuses_a_limit_that_it_cannot_keep_and_names_what_it_ignores(machine):
    claude = install_program(machine.root / "bin", "claude", "tests.support.fake_claude")
    flags = ("--agent", "claude", "--claude", claude, "--allow-network", "--allow-unconfined", "claude")
    bridge = machine.bridge(*flags, env={"FAKE_CLAUDE_SURVEY": "survey_no_socat"})

    assert "cannot keep /network off" in bridge.refusal("Look.\n/network off")["message"]
    assert state_of(bridge.send("/network off\n/sandbox read-only\nLook.")) == "completed"
    shown = shown_to_hermes(bridge.send("/network on\n/effort minimal\nLook."))
    assert "/network on does nothing" in shown and "ran at low" in shown


def test_every_option_is_on_every_surface(machine):
    (machine.workspace / "sub").mkdir()
    bridge = machine.bridge("--allow-network")
    values = {"workspace": str(machine.workspace / "sub"), "sandbox": "read-only", "model": "m", "agent": "codex"}
    values |= {"network": "on", "effort": "low", "isolate": "off", "approvals": "never"}
    values |= {"check": "make test", "repairs": "1", "setup": "make"}
    tasks = [
        bridge.send("".join(f"/{name} {value}\n" for name, value in values.items()) + "x"),
        bridge.send("x", metadata=values),
        bridge.http("POST", "/ui/api/calls", values | {"text": "x"}).body,
        {"id": machine.run("send", "x", "--no-wait", *(f"--{n}={v}" for n, v in values.items())).stdout.strip()},
    ]
    ask_codex = codex_catalog(None, allow_threads=False).tools["ask_codex"]

    assert (
        [*values, "after", "attach"]
        == list(OPTIONS)
        == [one["name"] for one in bridge.get("/ui/api/choices")["options"]]
    )
    assert OPTIONS.keys() <= ask_codex.schema["properties"].keys()
    assert all(values.items() <= bridge.finished(task)["metadata"].items() for task in tasks)


@pytest.mark.parametrize(
    ("opening", "script", "first_line"),
    [
        (
            "/sandbox read-only",
            "touch a => touch: cannot touch 'a': Read-only file system",
            "Blocked: touch a. To allow it: /sandbox workspace-write.",
        ),
        (
            "",
            "pip download x => Temporary failure in name resolution",
            "Blocked: pip download x. To allow it: /network packages (the operator must first add --allow-packages).",
        ),
        (
            "",
            "curl api.test => curl: (6) Could not resolve host: api.test",
            "Blocked: curl api.test. To allow it: /network on (the operator must first add --allow-network).",
        ),
    ],
)
def test_a_blocked_command_leaves_the_answer_exact_and_opens_the_receipt(bridge, opening, script, first_line):
    bridge.send("@@blocked earlier => Read-only file system", "job")
    task = bridge.send(f"{opening}\n@@blocked {script}\n@@say done", "job")

    assert answer_of(task) == "done" and task["metadata"]["receipt"]["summary"].startswith(first_line)
    assert "Blocked" not in shown_to_hermes(bridge.send("@@blocked pytest => 1 failed", "job"))


def test_a_message_that_hermes_redacted_is_not_run(machine, bridge):
    for text in ("Clone [redacted-email]:shop.git", "/steer Write to [redacted-email]"):
        assert "write it to a file" in bridge.refusal(text, "job")["message"] and not machine.starts()
    assert "gateway" not in shown_to_hermes(bridge.send("Why does the log say [redacted]?", metadata={"sender": "me"}))
