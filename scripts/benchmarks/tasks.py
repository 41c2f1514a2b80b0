"""A task through the bridge, and through the peer, against bare `codex exec`: real Codex with an instant model."""

from __future__ import annotations

import contextlib
import json
import os
import socket
import subprocess
import tempfile
from collections.abc import Callable, Iterator

from hermes_codex.core.options import Options, Policy
from hermes_codex.executors.codex import Codex
from hermes_codex.executors.codex_home import CodexHome
from hermes_codex.executors.turns import turn_for
from hermes_codex.settings import Settings
from scripts.benchmarks.receipt import build_repository
from scripts.benchmarks.timing import interleave, milliseconds, ratio, ratio_with_interval, resident_megabytes, seconds
from tests.support import real_agents
from tests.support.caller import Caller, state_of
from tests.support.machine import Machine
from tests.support.mcp_process import HERMES_MCP_SERVER
from tests.support.scripted_model import MODEL
from tests.support.waiting import until

PROMPT = "@@say done"
PAUSE = 0.15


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
    figures["hiding_ratio"] = ratio_with_interval(samples, "bare_new", "nothing_hidden")
    return figures | {"nothing_hidden_ms": milliseconds(samples, "nothing_hidden")}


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
    """The arguments that give bare Codex the sandbox that the bridge gives it, with the same files hidden."""
    options = Options(str(machine.workspace), "workspace-write", agent="codex")
    turn = turn_for(Settings(machine.state, Policy(options), machine.env, {"codex": codex}), options)
    return Codex(CodexHome(machine.codex_home)).sandbox(turn).arguments(options)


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
