"""One command with no model has what a turn of the real agent has."""

import os
import re
import shutil
import subprocess

import pytest

from hermes_codex.base.system import programs
from hermes_codex.bridge.running.planner import Planner
from hermes_codex.executors import lone_command
from hermes_codex.executors.base import STARTED
from tests.support import real_agents
from tests.support.mock_registries import MockRegistries
from tests.support.real_agents import add_to_config, keep_runs_out_of_the_machine, printed_in
from tests.support.waiting import until

release = pytest.mark.release
# They name the thread, the call, Codex's own tools or the proxy's port of the moment.
OF_THE_MOMENT = re.compile(
    r"(?m)^(CODEX_(?!CI|HOME)\w+|HERMES_\w+|_|SHLVL)=.*\n|[^:=]*/(arg0[^:]*|codex-path):|(?<=127.0.0.1:)\d+|ca-\w+-\w+"
)


def run_alone(machine, bridge, task, command):
    inside = bridge.inside
    until(lambda: not inside.ledger.is_live(task["id"]), "the task to be filed")
    planner = Planner(inside.settings, inside.ledger, inside.executors)
    turn, _ = planner.turn_of(inside.ledger.get(task["id"]), machine.root / "run" / "1")
    executor = inside.executors[turn.options.agent]
    invocation = executor.command_invocation(turn, command)
    turn.folder.mkdir(parents=True, exist_ok=True)
    for path, content in invocation.files.items():
        path.write_bytes(content)
    words, variables = programs.command_for(invocation.program or turn.program, invocation.arguments)
    environ = {**turn.environ, **invocation.variables, **variables}
    done = subprocess.run(words, env=environ, cwd=turn.options.workspace, capture_output=True, text=True, timeout=60)
    executor.tidy(turn.folder)
    blocked = lone_command.refusal(turn.folder, command, done.returncode, done.stdout, done.stderr)
    done.need = blocked and blocked.need.value
    return done


OTHERS = ("/network packages", "/network on", "/network off", "/sandbox read-only", "/sandbox danger-full-access")


@pytest.mark.parametrize("line", ["", *(pytest.param(one, marks=release) for one in OTHERS)])
def test_it_has_the_variables_the_home_the_files_and_the_network_of_a_turn(machine, codex, line):
    keep_runs_out_of_the_machine(machine)
    (machine.home / ".bashrc").write_text("export MINE=from-rc\n")
    (machine.home / ".netrc").write_text("s3cret\n")
    (machine.workspace / ".codex").mkdir()
    (machine.workspace / ".codex/config.toml").write_text('[shell_environment_policy.set]\nOF_THE_PROJECT = "1"\n')
    add_to_config(machine, f'[projects."{machine.workspace}"]\ntrust_level = "trusted"\n')
    with MockRegistries() as outside:
        outside.set_up(machine)
        machine.env["PATH"] = os.pathsep.join([os.path.dirname(shutil.which("node")), "/usr/bin", "/bin"])
        flags = ("--allow-network", "--allow-domain", "index.test", "--sandbox", "danger-full-access")
        bridge = machine.bridge("--codex", codex, *flags, env={"MY_TOKEN": "s3cret"})
        command = (
            f"env | sort; pwd; cat ~/.netrc; touch a ~/.b {machine.root}/c; curl -s {outside.url} http://index.test/; "
            "python3 -c 'import socket; print(bool(socket.create_server((\"127.0.0.1\", 0))))' 2>/dev/null; exit 3"
        )
        opening = line if line.startswith("/sandbox") else f"/sandbox workspace-write\n{line}"
        task = bridge.send(f"{opening}\n@@run exec 2>&1; {command}")
        done = run_alone(machine, bridge, task, f"exec 2>&1; {command}")

    in_a_turn, alone = (OF_THE_MOMENT.sub("", text).strip().splitlines() for text in (printed_in(task), done.stdout))
    assert alone == in_a_turn and "MINE=from-rc" in alone and "OF_THE_PROJECT=1" in alone
    assert (done.returncode, done.stderr.splitlines()[-1]) == (3, STARTED)
    assert ("s3cret" in done.stdout) == ("full" in line)


@release
def test_a_missing_program_has_started_and_a_sandbox_that_fails_has_not(machine, codex):
    bridge = machine.bridge("--codex", codex)
    task = bridge.send("@@say hi")
    missing = run_alone(machine, bridge, task, "no-such-program")
    add_to_config(
        machine,
        '[permissions.mine]\nextends = ":workspace"\nfilesystem = { "/usr" = "deny" }',
        top='default_permissions = "mine"',
    )
    broken = run_alone(machine, bridge, task, "true")

    assert (missing.returncode, STARTED in missing.stderr.splitlines()) == (127, True)
    assert (missing.need, broken.need) == (None, "sandbox") and broken.returncode


@pytest.mark.parametrize("agent", ["codex", "claude"])
def test_failing_code_is_told_from_what_the_sandbox_blocked(machine, agent):
    with real_agents.running_model() as url:
        real_agents.make_codex_home(machine.home, url)
        keep_runs_out_of_the_machine(machine)
        machine.env |= real_agents.claude_variables(url) | {"SHELL": "/bin/bash", "MY_TOKEN": "s3cret"}
        (machine.home / ".ssh").mkdir()
        (machine.home / ".ssh/key").write_text("s3cret")
        (machine.workspace / "a").touch()
        flags = ("--codex", real_agents.latest_codex_path(), "--claude", real_agents.claude_path())
        bridge = machine.bridge("--agent", agent, *flags)
        task = bridge.send("@@say hi")
        failing = run_alone(machine, bridge, task, "touch made; echo $MY_TOKEN >&2; seq 90000; grep -q nothing a")
        refused = ("cat ~/.ssh/key", f"touch {machine.root}/outside", f"curl -fsS {url}/models")
        needs = [run_alone(machine, bridge, task, command).need for command in refused]

    assert (failing.returncode, failing.need, len(failing.stdout.split())) == (1, None, 90000), failing.stderr
    assert "s3cret" not in failing.stderr and sorted(os.listdir(machine.workspace)) == ["a", "made"]
    assert needs == ["read", "write", "network"]
