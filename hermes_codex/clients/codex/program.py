"""Finds the Codex that the bridge would run, from outside the bridge."""

from __future__ import annotations

import argparse
import contextlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from hermes_codex.base.errors import BridgeError
from hermes_codex.base.loose import text_at
from hermes_codex.base.state_dir import StateDir
from hermes_codex.clients.bridge.background import Launch, saved_launch
from hermes_codex.clients.bridge.client import BridgeClient
from hermes_codex.executors import launcher


@dataclass(frozen=True)
class Program:
    path: Path
    environ: Mapping[str, str]


def find_codex(flag: str, state: StateDir, environ: Mapping[str, str]) -> Program:
    """Find Codex by the flag, our variable, the running bridge, the saved launch, then PATH. Raises SetupError."""
    launch = saved_launch(state) or Launch((), "")
    given = flag or environ.get("CODEX_CLI_PATH", "")
    if not given:
        given = _running_choice(state) or _saved_flag(launch) or launch.environ.get("CODEX_CLI_PATH", "")
        given = os.path.join(launch.cwd, os.path.expanduser(given)) if os.path.dirname(given) else given
    # An MCP client hides most of its environment from us, so the launch fills the gaps.
    path = os.pathsep.join(filter(None, [launch.environ.get("PATH"), environ.get("PATH")]))
    merged = {**launch.environ, **environ, "PATH": path}
    return Program(launcher.find_program("codex", given, merged), merged)


def _running_choice(state: StateDir) -> str:
    with contextlib.suppress(BridgeError):
        return text_at(BridgeClient(state).get("status"), "agents", "codex", "program")
    return ""


def _saved_flag(launch: Launch) -> str:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--codex", nargs="?")
    return parser.parse_known_args(launch.arguments)[0].codex or ""
