"""Real Hermes and real Claude Code ask real Codex through `hermes-codex-bridge mcp`, with a scripted model."""

import json
import subprocess

import pytest

from hermes_codex.base.files import read_lines
from tests.support import real_agents
from tests.support.caller import Caller, answer_of
from tests.support.on_demand import ASK_CODEX_SERVER, startable_bridge
from tests.support.waiting import until

SERVER = {"command": ASK_CODEX_SERVER[0], "args": list(ASK_CODEX_SERVER[1:])}


@pytest.fixture
def model(machine):
    with real_agents.running_model(machine.root / "model.jsonl") as url:
        real_agents.make_codex_home(machine.home, url)
        yield url


def step(tool, **arguments):
    return f"@@tool {tool} {json.dumps(arguments)}"


def run(machine, *command, **variables):
    done = subprocess.run(
        command,
        env=real_agents.agent_environment(machine.home, **variables),
        cwd=machine.workspace,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=real_agents.AGENT_PATIENCE,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.decode()


def test_hermes_starts_the_bridge_asks_codex_and_collects_a_late_answer_in_its_next_chat(machine, model):
    real_agents.make_hermes_home(machine.home, model, mcp_servers={"codex_bridge": SERVER})

    def chat(*steps):
        return run(machine, real_agents.hermes_path(), "chat", "-Q", "-q", "\n".join(steps))

    late = "@@run until [ -e go ]; do sleep 0.05; done\n@@say the late answer"
    with startable_bridge(machine, "--codex", real_agents.codex_path(), "--max-concurrent", 2):
        first = chat(step("ask_codex", text=late, wait_ms=0), step("ask_codex", text="@@run echo hi > a.txt\n@@say 青"))
        assert "青" in first and "added a.txt" in first
        address = machine.state.running_bridge()
        assert address, "the bridge ended with the chat"
        (machine.workspace / "go").touch()
        until(lambda: len(Caller(address["url"], address["key"]).listed("state=completed")) == 2)

        second = chat(step("get_messages"))
        assert "\\nthe late answer\\n" in second and "青" not in second

        edit, undo = (step("ask_codex", text=text, context_id="job") for text in ("@@run echo x > b.txt", "/undo"))
        assert "deleted b.txt" in chat(edit, undo) and not (machine.workspace / "b.txt").exists()


def test_claude_code_asks_codex_and_then_itself_through_a_bridge_that_it_started(machine, model):
    servers = json.dumps({"mcpServers": {"codex_bridge": SERVER | {"alwaysLoad": True}}})
    script = [
        step("ask_codex", text="@@say from Codex", context_id="job"),
        step("ask_codex", text="/agent claude\n@@say from Claude", context_id="job"),
        step("ask_codex", text="/agent codex\n@@recall", context_id="job"),
    ]
    claude = real_agents.claude_path()
    with startable_bridge(machine, "--codex", real_agents.latest_codex_path(), "--claude", claude):
        options = ["--mcp-config", servers, "--allowedTools", "mcp__codex_bridge__ask_codex"]
        said = run(machine, claude, "-p", "\n".join(script), *options, **real_agents.claude_variables(model))
        assert said.startswith("recall: from Codex\n") and "[receipt]" in said
        assert machine.run("tasks").stdout.count("completed") == 3


@pytest.mark.parametrize("codex", [real_agents.codex_path, real_agents.latest_codex_path], ids=["packaged", "latest"])
def test_a_run_of_the_bridge_cannot_ask_codex_even_with_allow_callback(machine, model, codex):
    real_agents.make_codex_home(machine.home, model, real_agents.mcp_server_config("codex", ASK_CODEX_SERVER, {}))
    bridge = machine.bridge("--codex", codex(), "--allow-callback")

    assert "came through the bridge" in answer_of(bridge.send(step("ask_codex", text="@@say never", wait_ms=0)))
    assert len(bridge.listed()) == 1


@pytest.mark.parametrize("codex", [real_agents.codex_path, real_agents.latest_codex_path], ids=["packaged", "latest"])
def test_nor_can_a_subagent_of_that_run(machine, model, codex):
    real_agents.make_codex_home(machine.home, model, real_agents.mcp_server_config("codex", ASK_CODEX_SERVER, {}))
    bridge = machine.bridge("--codex", codex())
    bridge.submit("@@spawn " + step("ask_codex", text="never", wait_ms=0) + "\n@@sleep 60")

    def shown():
        return json.dumps(read_lines(machine.root / "model.jsonl"))

    until(lambda: "came through the bridge" in shown() or len(bridge.listed()) > 1)
    assert len(bridge.listed()) == 1
