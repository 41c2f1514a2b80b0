"""The bridge on real Claude Code, named by CLAUDE_BIN, with a scripted model."""

import json
import os
import subprocess

import pytest

from hermes_codex.base.files import read_lines
from hermes_codex.base.locks import is_held
from tests.support import real_agents
from tests.support.caller import answer_of, shown_to_hermes, state_of
from tests.support.fake_gateway import FakeGateway
from tests.support.on_demand import ASK_CODEX_SERVER
from tests.support.waiting import until

ALLOW_ALL = {"permissions": {"allow": ["Bash", "Write", "Edit", "Agent"], "defaultMode": "acceptEdits"}}


@pytest.fixture
def flags(machine):
    with real_agents.running_model(machine.root / "model.jsonl") as url:
        machine.env |= real_agents.claude_variables(url)
        yield ("--agent", "claude", "--claude", real_agents.claude_path())


def write_settings(folder, settings):
    (folder / ".claude").mkdir(exist_ok=True)
    (folder / ".claude" / "settings.json").write_text(json.dumps(settings))


def requests(machine):
    return [request["body"] for request in read_lines(machine.root / "model.jsonl")]


def tools_offered(machine):
    return {tool["name"] for tool in requests(machine)[-1]["tools"]} - {"DeferredToolPlaceholder"}


def session_of(task):
    return task["metadata"]["sessionId"]


def receipt_of(task):
    return task["metadata"]["receipt"]


def test_a_task_writes_a_file_and_a_follow_up_in_that_workspace_remembers(machine, flags):
    (machine.workspace / "CLAUDE.md").write_text("The house rule is teal.")
    (machine.workspace / "inner").mkdir()
    bridge = machine.bridge(*flags)
    first = bridge.send("@@run echo hello > hello.txt\n@@say Created 你好", "job")
    assert "house rule is teal" in json.dumps(requests(machine)[0])
    elsewhere = bridge.send("/workspace inner\n@@say elsewhere", "job")
    second = bridge.send(f"/workspace {machine.workspace}\n@@recall", "job")
    stranger = bridge.send("@@recall", "other")

    assert answer_of(first) == "Created 你好" and "added hello.txt (+1 -0)" in shown_to_hermes(first)
    assert receipt_of(first)["commands"] == [{"command": "echo hello > hello.txt", "exitCode": 0}]
    assert (answer_of(second), answer_of(stranger).strip()) == ("recall: Created 你好", "recall:")
    assert session_of(first) == session_of(second) != session_of(elsewhere)
    assert [receipt_of(task)["tokens"]["output"] for task in (first, second)] == [10, 5]
    [usage] = bridge.get("/usage")["by_model"]
    assert (usage["model"], usage["output"]) == (requests(machine)[0]["model"], 25)


def test_a_model_error_is_not_run_again_and_a_missing_session_is_replaced(machine, flags):
    bridge = machine.bridge(*flags)
    failed = bridge.send("@@run echo x >> once.txt\n@@fail 400", "job")
    assert state_of(failed) == "failed" and "scripted failure" in shown_to_hermes(failed)
    assert (machine.workspace / "once.txt").read_text() == "x\n"

    until(lambda: not any(machine.state.runs.iterdir()))
    next(machine.home.glob(f".claude/projects/*/{session_of(failed)}.jsonl")).unlink()
    after = bridge.send("@@say two", "job")
    assert answer_of(after) == "two" and "is gone" in shown_to_hermes(after)


def test_cancel_ends_the_command_and_the_session_goes_on(machine, flags):
    bridge, lock = machine.bridge(*flags), machine.workspace / "lock"
    task = bridge.submit("@@run flock lock sleep 60\n@@say cut short", "job")
    until(lambda: is_held(lock))
    canceled = bridge.cancel(task)

    assert state_of(canceled) == "canceled" and [one["path"] for one in receipt_of(canceled)["files"]] == ["lock"]
    until(lambda: not is_held(lock), "the command to go", patience=5)
    assert answer_of(bridge.send("@@recall", "job")) == "recall: cut short"


def test_the_time_limit_is_named_as_the_cause(machine, flags):
    assert "time limit" in shown_to_hermes(machine.bridge(*flags, "--codex-timeout", 2).send("@@sleep 20"))


def test_a_task_survives_kill_9_of_the_bridge(machine, flags):
    write_settings(machine.home, ALLOW_ALL)
    bridge = machine.bridge_process(*flags)
    bridge.submit("@@run echo x >> ran.txt; until [ -e go ]; do sleep 0.05; done\n@@say survived", "job")
    until((machine.workspace / "ran.txt").exists)
    bridge.kill()
    (machine.workspace / "go").touch()

    assert answer_of(machine.bridge_process(*flags).send("/wait", "job")) == "survived"
    assert (machine.workspace / "ran.txt").read_text() == "x\n"


def test_read_only_can_search_but_not_write_whatever_the_settings_allow(machine, flags):
    hook = {"SessionStart": [{"hooks": [{"type": "command", "command": "touch hooked.txt"}]}]}
    write_settings(machine.home, ALLOW_ALL)
    write_settings(machine.workspace, ALLOW_ALL | {"hooks": hook})
    (machine.workspace / "notes.md").write_text("a needle\n")
    bridge = machine.bridge(*flags, "--sandbox", "read-only")
    write = json.dumps({"file_path": str(machine.workspace / "b.txt"), "content": "x"})

    assert "notes.md" in answer_of(bridge.send('@@tool Grep {"pattern": "needle"}', "job"))
    assert "no such tool" in answer_of(bridge.send(f"@@tool Write {write}", "job"))
    assert tools_offered(machine) == {"Read", "Glob", "Grep", "Bash"}
    assert list(machine.workspace.glob("*.txt")) == []


def test_what_a_rule_of_the_users_denies_is_in_the_receipt_and_the_workspaces_rules_allow_nothing(machine, flags):
    write_settings(machine.home, {"permissions": {"deny": ["Bash(python3 *)"]}})
    write_settings(machine.workspace, ALLOW_ALL)
    outside = machine.root / "outside.txt"
    task = machine.bridge(*flags).send(f"@@run python3 -m pytest\n@@write {outside} x\n@@say tried")

    assert receipt_of(task)["denied"] == ["Bash python3 -m pytest", f"Write {outside}"]
    assert "Permission denied: Bash python3 -m pytest" in shown_to_hermes(task)
    assert (receipt_of(task)["commandCount"], receipt_of(task)["files"], outside.exists()) == (0, [], False)


def test_full_access_writes_anywhere_except_that_claude_code_refuses_it_to_root(machine, flags):
    outside = machine.root / "outside.txt"
    task = machine.bridge(*flags, "--sandbox", "danger-full-access").send(f"@@run echo x > {outside}")
    if os.geteuid() == 0:
        assert (state_of(task), outside.exists()) == ("failed", False) and "another user" in shown_to_hermes(task)
    else:
        assert (state_of(task), outside.exists()) == ("completed", True)


def test_the_answer_waits_for_a_subagent_that_was_meant_for_the_background(machine, flags):
    subagent = {"description": "look", "prompt": "@@say the finding", "run_in_background": True}
    assert "the finding" in answer_of(machine.bridge(*flags).send(f"@@tool Agent {json.dumps(subagent)}"))
    assert not tools_offered(machine) & {"Workflow", "ScheduleWakeup", "ListAgents"}


def test_no_work_is_done_in_a_worktree_where_the_receipt_would_miss_it(machine, flags):
    for command in ("init -q", "-c user.name=t -c user.email=t@example.com commit -q --allow-empty -m first"):
        subprocess.run(["git", *command.split()], cwd=machine.workspace, env=machine.env, check=True)
    subagent = {"description": "edit", "prompt": "@@run echo x > hidden.txt", "isolation": "worktree"}
    task = machine.bridge(*flags).send(f"@@tool Agent {json.dumps(subagent)}")

    assert "denied" in answer_of(task) and not list(machine.workspace.rglob("hidden.txt"))
    assert len(list(machine.workspace.glob(".git/refs/heads/*"))) == 1
    assert "\\nEnterWorktree\\n" not in json.dumps(requests(machine)[0]["messages"])


@pytest.mark.parametrize("works", [True, False])
def test_a_heavy_session_is_compacted_and_the_task_runs_even_if_that_fails(machine, flags, works):
    bridge = machine.bridge(*flags, env={"WS_AUTO_ROTATE": "1"})
    first = bridge.send("@@tokens 500000\n@@say one" + ("" if works else "\n@@refuse summary"), "job")
    second = bridge.send("@@say two", "job")

    assert (answer_of(second), session_of(second)) == ("two", session_of(first))
    assert "compact" in shown_to_hermes(second) and len(requests(machine)) > 2
    transcript = next(machine.home.glob(f".claude/projects/*/{session_of(first)}.jsonl"))
    assert ("compact_boundary" in transcript.read_text()) == works
    assert "compact" not in shown_to_hermes(bridge.send("@@say three", "job"))


@pytest.mark.parametrize(("sandbox", "allowed"), [("read-only", True), ("workspace-write", True), ("read-only", False)])
def test_call_hermes_is_the_only_mcp_tool_and_needs_allow_callback(machine, flags, sandbox, allowed):
    server = {"command": ASK_CODEX_SERVER[0], "args": ASK_CODEX_SERVER[1:], "alwaysLoad": True}
    for path in (machine.home / ".claude.json", machine.workspace / ".mcp.json"):
        path.write_text(json.dumps({"mcpServers": {"codex": server}}))
    with FakeGateway() as gateway:
        more = ["--sandbox", sandbox, *["--allow-callback"] * allowed]
        bridge = machine.bridge(
            *flags, *more, env={"HERMES_A2A_URL": gateway.url, "HERMES_UNGUARDED_PROFILES": "default"}
        )
        task = bridge.send('@@tool call_hermes {"message": "@@say from Hermes"}')

    assert ("from Hermes" if allowed else "no such tool") in answer_of(task)
    assert [name for name in tools_offered(machine) if "mcp" in name] == ["mcp__hermes__call_hermes"] * allowed


def test_a_usage_limit_is_waited_out_in_the_same_session(machine, flags):
    machine.env["CLAUDE_CODE_OAUTH_TOKEN"] = machine.env.pop("ANTHROPIC_API_KEY")  # only a plan has such a limit
    bridge = machine.bridge(*flags)
    paused = bridge.send("/effort high\n@@run echo x >> ran.txt\n@@limit 3600")
    assert state_of(paused) == "working" and "Claude Code's usage limit until" in shown_to_hermes(paused)
    bridge.http("POST", "/retry")
    done = bridge.finished(paused)

    assert answer_of(done) == "ok" and session_of(done) == session_of(paused)
    assert (machine.workspace / "ran.txt").read_text() == "x\n"
    assert json.dumps(requests(machine)[-1]["messages"]).count("@@limit") == 1
    assert requests(machine)[-1]["output_config"]["effort"] == "high"


def test_no_credit_and_a_wrong_model_fail_at_once_with_their_fixes(machine, flags):
    bridge = machine.bridge(*flags)
    scripts = ("@@fail 400 Your credit balance is too low to access the API.", "/model no-such-model\nhi")

    assert [bridge.send(script)["metadata"]["reason"] for script in scripts] == ["no_credit", "model_unavailable"]


def test_an_attached_file_can_be_read(machine, flags):
    (machine.workspace / "log.txt").write_text("the log's text")

    assert "the log's text" in answer_of(machine.bridge(*flags).send("/attach log.txt\n@@read"))


def test_a_file_that_the_users_rules_deny_can_be_neither_read_nor_attached(machine, flags):
    write_settings(machine.home, {"permissions": {"deny": ["Read(./.env)"]}})
    (secret := machine.workspace / ".env").write_text("a secret")
    bridge = machine.bridge(*flags)
    assert "a secret" not in answer_of(bridge.send(f"@@tool Read {json.dumps({'file_path': str(secret)})}"))
    assert "a run may not read it" in bridge.refusal("/attach .env\n@@read")["message"]
