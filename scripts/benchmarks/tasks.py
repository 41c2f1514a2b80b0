"""A task through the bridge, and through the peer, against bare `codex exec`: real Codex with an instant model."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from hermes_codex.core.options import Options, Policy
from hermes_codex.core.settings import Settings
from hermes_codex.executors import own_home
from hermes_codex.executors.codex.executor import Codex
from hermes_codex.executors.codex.home import CodexHome
from hermes_codex.executors.login_shell import LoginShellReader
from hermes_codex.executors.turns import turn_for
from scripts.benchmarks.receipt import build_repository
from scripts.benchmarks.timing import interleave, milliseconds, ratio, ratio_with_interval, resident_megabytes, seconds
from tests.support import real_agents
from tests.support.caller import Caller, state_of
from tests.support.environment import ROOT
from tests.support.machine import Machine
from tests.support.mcp_process import HERMES_MCP_SERVER
from tests.support.scripted_model import MODEL
from tests.support.waiting import until

PROMPT = "@@say done"
PAUSE = 0.15
RELEASE_1_1 = "5ef7aeb"
_LIVED_IN = ".ssh/id .gnupg/key .aws/config .kube/config .netrc .pypirc .bash_history .docker/config.json .config/gh/a"


def measure(codex: str, peer: str | None, rounds: int = 100, *, repository_files: int = 0) -> dict[str, object]:
    """The workspace is an empty folder, or a git repository of that many files."""
    with machine_with_model() as machine, contextlib.ExitStack() as stack:
        if repository_files:
            build_repository(machine.workspace, repository_files)
        servers = {"bridge": machine.bridge_process("--codex", codex)}
        figures: dict[str, object] = {}
        if peer:
            servers["peer"], pid = stack.enter_context(_running_peer(machine, peer, codex))
        same = _sandbox_of_a_task(machine, codex)
        thread = _bare(machine, codex, *same)
        contenders = {
            "bare_new": lambda: seconds(lambda: _bare(machine, codex, *same)),
            "bare_follow_up": lambda: seconds(lambda: _bare(machine, codex, *same, "resume", thread)),
            "nothing_hidden": lambda: seconds(lambda: _bare(machine, codex, "-s", "workspace-write")),
        }
        for name, server in servers.items():
            contenders |= {f"{name}_new": timed_send(server, None), f"{name}_follow_up": timed_send(server, "ctx-1")}
        if peer:
            contenders["peer_new"]()  # it starts its app-server on the first task
            figures["peer_idle_mb"] = resident_megabytes(pid)
        samples = interleave(contenders, rounds, PAUSE)
    for kind in ("new", "follow_up"):
        figures[f"bare_{kind}_ms"] = milliseconds(samples, f"bare_{kind}")
        figures |= {
            f"{name}_{kind}_ratio": ratio_with_interval(samples, f"{name}_{kind}", f"bare_{kind}") for name in servers
        }
    figures["bridge_against_plain_ratio"] = ratio_with_interval(samples, "bridge_new", "nothing_hidden")
    figures["hiding_ratio"] = ratio_with_interval(samples, "bare_new", "nothing_hidden")
    return figures | {"nothing_hidden_ms": milliseconds(samples, "nothing_hidden")}


def measure_against_release(codex: str, rounds: int = 50) -> dict[str, object]:
    """A task of one command, here and in release 1.1. The lived-in home has nine credentials and 320 other entries."""
    figures: dict[str, object] = {}
    with tempfile.TemporaryDirectory() as old, contextlib.ExitStack() as stack:
        archive = subprocess.check_output(["git", "archive", RELEASE_1_1], cwd=ROOT)
        subprocess.run(["tar", "x"], input=archive, cwd=old, check=True)
        contenders = {}
        for home, (release, code) in itertools.product(("empty", "lived_in"), {"now": ROOT, "then": old}.items()):
            machine = stack.enter_context(machine_with_model())
            real_agents.keep_runs_out_of_the_machine(machine)
            if home == "lived_in":
                _live_in(machine.home)
            command = (sys.executable, os.path.join(code, "codex_a2a_bridge.py"))
            bridge = machine.bridge_process("--codex", codex, command=command)
            for kind, context in (("new", None), ("follow_up", "ctx-1")):
                contenders[f"{home}_{kind}_{release}"] = timed_send(bridge, context, "@@run true\n")
        samples = interleave(contenders, rounds, PAUSE)
    for name in (name.removesuffix("_now") for name in contenders if name.endswith("_now")):
        figures[f"{name}_then_ms"] = milliseconds(samples, f"{name}_then")
        figures[f"{name}_ratio"] = ratio_with_interval(samples, f"{name}_now", f"{name}_then")
    return figures


def _live_in(home: Path) -> None:
    others = (f"{top}/tool-{number}/file" for top in (".", ".config", ".cache", ".local/share") for number in range(80))
    for name in (*_LIVED_IN.split(), *others):
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text("x\n")


def measure_with_mcp_server(codex: str, rounds: int = 7) -> dict[str, float]:
    """The entry is not named `hermes`, which the bridge would turn off."""
    with machine_with_model(real_agents.mcp_server_config("other", HERMES_MCP_SERVER, {})) as machine:
        bridge = machine.bridge_process("--codex", codex)

        def through_bridge() -> float:
            taken = timed_send(bridge, None)()
            until(lambda: not any(machine.state.runs.iterdir()), "Codex to exit")
            return taken

        same = _sandbox_of_a_task(machine, codex)
        contenders = {"bare": lambda: seconds(lambda: _bare(machine, codex, *same)), "bridge": through_bridge}
        samples = interleave(contenders, rounds)
    return {"bare_ms": milliseconds(samples, "bare"), "bridge_new_ratio": ratio(samples, "bridge", "bare")}


@contextlib.contextmanager
def machine_with_model(more_config: str = "") -> Iterator[Machine]:
    with tempfile.TemporaryDirectory() as folder, real_agents.running_model() as url, Machine(folder) as machine:
        real_agents.make_codex_home(machine.home, url, more_config)
        yield machine


def _sandbox_of_a_task(machine: Machine, codex: str) -> list[str]:
    """The arguments that give bare Codex the sandbox that the bridge gives it, with its loopback and its home."""
    options, folder = Options(str(machine.workspace), "workspace-write", agent="codex"), machine.root / "bare"
    turn = turn_for(Settings(machine.state, Policy(options), machine.env, {"codex": codex}), options)
    home = own_home.furnish(folder / "own", machine.env, machine.workspace, lambda _: True, has_network=False)
    turn = replace(turn, folder=folder, shown=folder, home=home, shell=LoginShellReader().read(machine.env))
    invocation = Codex(CodexHome(machine.codex_home)).invocation(turn)
    for path, content in invocation.files.items():
        path.write_bytes(content)
    return invocation.arguments[invocation.arguments.index("-c") : invocation.arguments.index("--thread-source")]


def _bare(machine: Machine, codex: str, *arguments: str) -> str:
    events = real_agents.codex_exec(codex, machine.home, machine.workspace, PROMPT, *arguments)
    return str(events[0]["thread_id"])


def timed_send(server: Caller, context: str | None, opening: str = "") -> Callable[[], float]:
    def send() -> None:
        task = server.send(opening + PROMPT, context)
        if state_of(task) != "completed" or "done" not in json.dumps(task["artifacts"]):
            raise RuntimeError(f"{server.url} did not answer: {task}")

    return lambda: seconds(send)


@contextlib.contextmanager
def _running_peer(machine: Machine, program: str, codex: str) -> Iterator[tuple[Caller, int]]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    caller, workspace = Caller(f"http://127.0.0.1:{port}", os.urandom(16).hex()), machine.root / "peer"
    workspace.mkdir()
    credentials = [{"id": "bench", "scheme": "bearer", "token": caller.token, "principal": "bench"}]
    variables = {
        "A2A_STATIC_AUTH_CREDENTIALS": json.dumps(credentials),
        "A2A_HOST": "127.0.0.1",
        "A2A_PORT": str(port),
        "A2A_PUBLIC_URL": caller.url,
        "CODEX_WORKSPACE_ROOT": str(workspace),
        "CODEX_CLI_BIN": codex,
        "CODEX_MODEL": MODEL,
        "CODEX_APPROVAL_POLICY": "never",
        "CODEX_SANDBOX_MODE": "workspace-write",
    }

    def is_up() -> bool:
        with contextlib.suppress(OSError), caller.connect():
            return True
        return False

    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        [program, "serve"], env=machine.env | variables, cwd=workspace, stdout=quiet, stderr=quiet
    ) as peer:
        try:
            until(is_up, "the peer to listen", patience=120)
            yield caller, peer.pid
        finally:
            peer.terminate()
