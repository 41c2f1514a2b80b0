"""Claude Code as the bridge's agent, on a stand-in that replays what the real one printed."""

import json
import os
from pathlib import PureWindowsPath

import pytest

from hermes_codex.base.files import read_lines
from hermes_codex.base.locks import FileLock
from hermes_codex.core.confinement import InForce, Need
from hermes_codex.core.options import Options
from hermes_codex.executors.base import Report
from hermes_codex.executors.claude import hindsight as claude_hindsight
from hermes_codex.executors.claude import leftovers as claude_leftovers
from hermes_codex.executors.claude import rules as claude_rules
from hermes_codex.executors.claude import survey as claude_survey
from hermes_codex.executors.claude.executor import Claude
from tests.support.caller import answer_of, shown_to_hermes, state_of
from tests.support.fake_claude import captured
from tests.support.machine import install_program

UNCONFINED = ("--allow-unconfined", "claude")  # Windows needs it, and it takes no sandbox away
with_a_sandbox = pytest.mark.skipif(os.name == "nt", reason="Claude Code has no sandbox there")


@pytest.fixture
def starts(machine, monkeypatch):
    monkeypatch.setattr(claude_survey, "find_bwrap", lambda _: None)  # this machine's own has no say
    install_program(machine.codex.parent, "claude", "tests.support.fake_claude")
    return lambda: read_lines(machine.home / ".claude" / "starts.jsonl")


def session_of(task):
    return task["metadata"]["sessionId"]


def read(lines):
    report = Report()
    for line in lines:
        Claude({}).read(line, report)
    return report


def test_a_conversation_has_one_session_in_each_workspace_and_replaces_a_missing_one(machine, starts):
    (machine.workspace / "inner").mkdir()
    bridge = machine.bridge(*UNCONFINED)
    first = bridge.send("/agent claude\n@@replay new", "job")
    elsewhere = bridge.send("/workspace inner\nhi", "job")
    (machine.home / ".claude" / session_of(first)).unlink()
    back = bridge.send(f"/workspace {machine.workspace}\nhi", "job")

    assert (answer_of(first), machine.starts()) == ("first", [])
    assert [start["resumed"] for start in starts()] == ["", "", session_of(first), ""]
    assert len({session_of(task) for task in (first, elsewhere, back)}) == 3
    assert state_of(back) == "completed" and "is gone" in shown_to_hermes(back)


def test_a_failed_compaction_does_not_block_the_task(machine, starts):
    variables = {"WS_AUTO_ROTATE": "1", "FAKE_CLAUDE_CANNOT_COMPACT": "1"}
    bridge = machine.bridge("--agent", "claude", *UNCONFINED, env=variables)
    first, second = bridge.send("@@tokens 500000", "job"), bridge.send("/compact the notes file", "job")

    assert (answer_of(second), session_of(second)) == ("recall: first", session_of(first))
    assert [start["prompt"].startswith("/") for start in starts()] == [False, True, False]


def test_a_model_error_fails_though_its_subtype_is_success():
    report = read(captured("fail"))
    assert (report.ended, report.succeeded, report.answer, report.tokens) == (True, False, "", {})
    assert "400 scripted failure" in Claude({}).diagnose(report, "").text


def test_a_denied_command_is_listed_as_denied_and_not_as_run():
    report = read(captured("denied"))
    assert (report.succeeded, report.denied, report.commands) == (True, ["Bash echo no > g.txt"], {})


@pytest.mark.parametrize(
    ("tool", "key"), [("Write", "file_path"), ("NotebookEdit", "notebook_path"), ("WebFetch", "url")]
)
def test_a_denial_names_its_target_which_does_not_count_as_edited(tool, key):
    use = {"type": "tool_use", "id": "1", "name": tool, "input": {key: "there"}}
    denial = {"tool_use_id": "1", "tool_name": tool, "tool_input": use["input"]}
    report = read(
        [{"type": "assistant", "message": {"content": [use]}}, {"type": "result", "permission_denials": [denial]}]
    )
    assert (report.denied, report.patched) == ([f"{tool} there"], set())


def test_tokens_are_the_turns_and_the_context_is_the_last_main_request():
    *steps, result = captured("new")
    subagent = steps[-1] | {"parent_tool_use_id": "toolu_1", "message": {"usage": {"input_tokens": 7}}}
    report = read([*steps, subagent, result])
    assert (report.tokens, report.context_tokens) == ({"input": 24_973, "cached_input": 0, "output": 10}, 12_523)


@pytest.mark.parametrize("reason", ["aborted_tools", "aborted_streaming"])
def test_the_result_of_an_interrupt_is_not_an_ending(reason):
    *steps, result = captured("new")
    report = read([*steps, result | {"terminal_reason": reason}])
    assert (report.ended, report.succeeded, report.answer, report.error) == (False, False, "", "")


@pytest.mark.parametrize("survey", [pytest.param("survey", marks=with_a_sandbox), "survey_no_socat"])
def test_each_level_has_its_mode_and_read_only_has_a_shell_only_in_a_sandbox(machine, starts, survey):
    flags = ("--agent", "claude", "--sandbox", "danger-full-access", *UNCONFINED)
    bridge = machine.bridge(*flags, env={"FAKE_CLAUDE_SURVEY": survey})
    modes = {"read-only": "dontAsk", "workspace-write": "acceptEdits", "danger-full-access": "bypassPermissions"}
    notes = ["has no sandbox here" in shown_to_hermes(bridge.send(f"/sandbox {level}\nhi")) for level in modes]
    lines, has_sandbox = [" ".join(start["arguments"]) for start in starts()], survey == "survey"

    assert all(f"--permission-mode {mode} " in line for mode, line in zip(modes.values(), lines, strict=True))
    assert f"--tools Read Glob Grep {'Bash --' if has_sandbox else '--'}" in lines[0] and "--tools" not in lines[1]
    assert notes == [not has_sandbox, not has_sandbox, False]
    executor = Claude(bridge.inside.settings)
    assert [executor.confines(Options(sandbox=level)) for level in modes] == [has_sandbox, has_sandbox, False]


@pytest.mark.parametrize(
    ("survey", "why"),
    [("survey_no_socat", "socat"), ("survey_overruled", "sandbox.enabled"), ("survey_excluded", "docker *")],
)
def test_a_sandbox_that_would_not_hold_is_a_refusal_with_the_way_out(machine, starts, survey, why):
    bridge = machine.bridge("--agent", "claude", env={"FAKE_CLAUDE_SURVEY": survey})
    refusal = bridge.refusal("hi")["message"]

    assert ("on Windows" if os.name == "nt" else why) in refusal and "--allow-unconfined claude" in refusal
    assert "failIfUnavailable" not in refusal and not starts()


@with_a_sandbox
def test_a_bubblewrap_that_cannot_start_is_one_too(machine, starts, monkeypatch):
    (bwrap := machine.root / "bwrap").write_text("#!/bin/sh\necho 'bwrap: setting up uid map: denied' >&2; exit 1")
    bwrap.chmod(0o755)
    monkeypatch.setattr(claude_survey, "find_bwrap", lambda _: bwrap)
    monkeypatch.setattr(claude_survey.sys, "platform", "linux")

    assert "uid map: denied). Allow user namespaces" in machine.bridge("--agent", "claude").refusal("hi")["message"]


@with_a_sandbox
def test_nothing_runs_while_its_settings_are_unknown(machine, starts):
    task = machine.bridge("--agent", "claude", *UNCONFINED, env={"FAKE_CLAUDE_SURVEY": "resume"}).send("hi")
    assert "settings could not be read" in shown_to_hermes(task) and not starts()


@pytest.mark.parametrize(
    ("init", "in_force"),
    [
        ({}, InForce("workspace-write")),
        ({"sandbox_enabled": False}, InForce("danger-full-access", network=True)),
        ({"sandbox_enabled": None}, None),
        ({"permissionMode": "default"}, None),
    ],
)
def test_refusals_are_recognised_and_the_sandbox_is_reported_only_as_the_run_confirms_it(tmp_path, init, in_force):
    first, *rest = captured("sandbox_refusals")
    expected = claude_hindsight.Expected(InForce("workspace-write"), "acceptEdits", "/home/ada", ("/home/ada/state",))
    for path, content in expected.as_file(tmp_path).items():
        path.write_bytes(content)
    (tmp_path / "out.jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in (first | init, *rest)))
    claude_hindsight.complete(report := Report(), tmp_path)

    assert [one.need for one in report.hindsight.blocked] == [Need.READ, Need.WRITE, Need.NETWORK, Need.READ]
    assert report.hindsight.in_force == in_force


def test_the_last_run_in_a_workspace_removes_the_placeholders_and_nothing_else(machine):
    def begin(name):
        (attempt := machine.root / "runs" / name / "1").mkdir(parents=True)
        for path, content in claude_leftovers.note_for(attempt, machine.workspace, []).items():
            path.write_bytes(content)
        (attempt / "started").touch()
        (lock := FileLock(attempt / "alive.lock")).acquire()
        return attempt, lock

    (machine.workspace / ".profile").touch()
    first = begin("first")
    (machine.workspace / ".claude/.cc-writes").mkdir(parents=True)
    (machine.workspace / ".bashrc").touch()
    (machine.workspace / ".mcp.json").write_text("{}")
    second, left = begin("second"), []
    for attempt, lock in (first, second):
        claude_leftovers.remove(attempt)
        lock.release()
        left.append(sorted(os.listdir(machine.workspace)))

    assert left == [[".bashrc", ".claude", ".mcp.json", ".profile"], [".mcp.json", ".profile"]]


def test_a_rule_names_a_path_whatever_its_characters():
    assert claude_rules.rule_for("Read", PureWindowsPath("C:/Users/a [b]/.ssh")) == r"Read(//c/Users/a \[b\]/.ssh)"
