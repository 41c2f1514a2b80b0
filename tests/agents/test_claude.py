"""Claude Code as the bridge's agent, on a stand-in that replays what the real one printed."""

import json
from pathlib import Path

import pytest

from hermes_codex.core.options import Options
from hermes_codex.executors.base import Report, Turn
from hermes_codex.executors.claude import Claude
from hermes_codex.files import read_lines
from tests.support.caller import answer_of, shown_to_hermes, state_of
from tests.support.fake_claude import captured
from tests.support.machine import install_program


@pytest.fixture
def starts(machine):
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
    bridge = machine.bridge()
    first = bridge.send("/agent claude\n@@replay new", "job")
    elsewhere = bridge.send("/workspace inner\nhi", "job")
    (machine.home / ".claude" / session_of(first)).unlink()
    back = bridge.send(f"/workspace {machine.workspace}\nhi", "job")

    assert (answer_of(first), machine.starts()) == ("first", [])
    assert [start["resumed"] for start in starts()] == ["", "", session_of(first), ""]
    assert len({session_of(task) for task in (first, elsewhere, back)}) == 3
    assert state_of(back) == "completed" and "is gone" in shown_to_hermes(back)


def test_a_failed_compaction_does_not_block_the_task(machine, starts):
    bridge = machine.bridge("--agent", "claude", env={"WS_AUTO_ROTATE": "1", "FAKE_CLAUDE_CANNOT_COMPACT": "1"})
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


@pytest.mark.parametrize(
    ("sandbox", "mode"),
    [("read-only", "dontAsk"), ("workspace-write", "acceptEdits"), ("danger-full-access", "bypassPermissions")],
)
@pytest.mark.parametrize("callback", [False, True])
def test_each_level_has_its_mode_and_only_call_hermes_is_ever_allowed(sandbox, mode, callback):
    invocation = Claude({}).invocation(Turn(Options(sandbox=sandbox), Path("run"), allow_callback=callback))
    line = " ".join(invocation.arguments)
    files = {path.name: json.loads(content) for path, content in invocation.files.items()}

    assert f"--permission-mode {mode} " in line and "--strict-mcp-config" in line
    assert ("--tools Read Glob Grep --" in line) == (sandbox == "read-only")
    assert files["settings.json"]["permissions"]["allow"] == ["mcp__hermes__call_hermes"] * callback
    assert list(files["mcp.json"]["mcpServers"]) == ["hermes"] * callback
