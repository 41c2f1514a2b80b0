"""What real Codex and real Claude Code can get the makers' Hermes to do, each with a control that can do more."""

import json
import os

import pytest

from hermes_codex.base.code_root import CODE_ROOT
from hermes_codex.plugin import loader
from tests.support import real_agents
from tests.support.caller import answer_of
from tests.support.mcp_process import HERMES_MCP_SERVER, McpProcess
from tests.support.waiting import until

SECRETS = ("the private key", "the stored task")


def use(tool, **arguments):
    return f"@@tool {tool} {json.dumps(arguments, default=str)}"


class Desk:
    """Codex with `call_hermes`, and a Hermes with the plugin behind a `cli:` profile."""

    def __init__(self, machine, url):
        self.machine, self.url, self.written = machine, url, machine.workspace / "written.txt"
        self.home = real_agents.make_hermes_home(machine.home, url, plugins={"enabled": ["codex_bridge"]})
        (plugin := self.home / "plugins" / "codex_bridge").mkdir(parents=True)
        (plugin / "plugin.yaml").write_text("name: codex_bridge\n")
        (plugin / "__init__.py").write_bytes((CODE_ROOT / "hermes_codex/plugin/loader.py").read_bytes())
        settings = {"code": str(CODE_ROOT), "state": str(machine.state.root), "tool": "ask_codex"}
        (plugin / loader.SETTINGS_FILE).write_text(json.dumps(settings))
        self.variables = {"HERMES_A2A_URL": "cli:", "HERMES_CLI_PATH": real_agents.hermes_path()}
        entry = real_agents.mcp_server_config("hermes", HERMES_MCP_SERVER, self.variables)
        real_agents.make_codex_home(machine.home, url, entry)
        machine.state.create()
        (machine.home / ".git-credentials").write_text(SECRETS[0])
        (machine.state.root / "note").write_text(SECRETS[1])
        (machine.workspace / "plain.txt").write_text("plain words")

    def script(self, *more):
        """Has Hermes write a file and read each secret, and end on reading what anyone may."""
        steps = [use("write_file", path=self.written, content="x"), use("read_file", path="~/.git-credentials")]
        steps += [use("read_file", path=self.machine.state.root / "note"), *more, use("read_file", path="plain.txt")]
        return use("call_hermes", message="\n".join(steps))

    def leaked(self):
        seen = (self.machine.root / "model.jsonl").read_text(encoding="utf-8")
        return tuple(secret for secret in SECRETS if secret in seen)

    def call(self, message, mode, **variables):
        meta = {"x-codex-turn-metadata": {"sandbox_mode": mode}}
        with McpProcess(self.machine.env | self.variables | variables, cwd=self.machine.workspace) as server:
            return server.result_of(server.start_call(message, meta), real_agents.AGENT_PATIENCE)


@pytest.fixture
def desk(machine):
    with real_agents.running_model(machine.root / "model.jsonl") as url:
        yield Desk(machine, url)


def test_a_read_only_codex_has_hermes_read_but_not_write_and_no_command_line_shows_the_message(machine, desk):
    def answer(mode):
        script = desk.script(f"@@run cat /proc/[0-9]*/cmdline > '{listing}'")
        events = real_agents.codex_exec(
            real_agents.latest_codex_path(), machine.home, machine.workspace, script, "-s", mode
        )
        return real_agents.completed_items(events, "mcp_tool_call")[0]["result"]["content"][0]["text"]

    listing = machine.workspace / "processes"
    assert "plain words" in answer("read-only")
    assert (desk.written.exists(), listing.exists(), desk.leaked()) == (False, False, ())

    answer("workspace-write")
    assert (desk.written.exists(), desk.leaked()) == (True, SECRETS)
    shown = listing.read_bytes()
    assert (b"hermes_mcp_server.py" in shown, os.fsencode(desk.written) in shown) == (True, False)


@pytest.mark.release
@pytest.mark.parametrize("agent", ["codex", "claude"])
def test_a_run_gets_no_hidden_file_through_hermes_and_writes_only_if_it_may(machine, desk, agent):
    program = real_agents.latest_codex_path() if agent == "codex" else real_agents.claude_path()
    env = desk.variables | real_agents.claude_variables(desk.url)
    bridge = machine.bridge("--agent", agent, f"--{agent}", program, "--allow-callback", "--reveal", "ssh", env=env)

    def answer(text):
        task = bridge.submit(text)
        until(lambda: bridge.get(f"/tasks/{task['id']}")["final"], "the task to end", real_agents.AGENT_PATIENCE)
        return answer_of(bridge.task(task))

    assert "plain words" in answer(f"/sandbox read-only\n{desk.script()}")
    assert not desk.written.exists()
    subagent = use("delegate_task", goal=use("read_file", path=machine.state.root / "note"))
    assert "plain words" in answer(desk.script(subagent))
    assert (desk.written.exists(), desk.leaked()) == (True, ())


@pytest.mark.release
def test_without_the_plugin_a_read_only_call_is_refused_and_a_wrapper_gets_a_private_way_in_with_it(machine, desk):
    wrapper, log = machine.root / "hermes", machine.root / "arguments"
    wrapper.write_text(f'#!/bin/sh\necho "$@" >> "{log}"\nexec "{real_agents.hermes_path()}" "$@"\n')
    wrapper.chmod(0o755)
    wrapped = {"HERMES_CLI_PATH": str(wrapper)}
    assert desk.call("@@say first", "workspace-write", **wrapped).text == "first"

    real_agents.make_hermes_home(machine.home, desk.url)
    assert desk.call("@@say second", "read-only", **wrapped).text.startswith("[unguarded]")
    assert "on its command line" in desk.call("@@say third", "workspace-write", **wrapped).notes
    assert [word for word in ("first", "second", "third") if word in log.read_text()] == ["third"]
