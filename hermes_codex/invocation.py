"""How this user runs the program, so that advice can be pasted: a clone has no command `hermes-codex-bridge`."""

from __future__ import annotations

import argparse
import os
import shlex
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from hermes_codex.state_dir import StateDir
from hermes_codex.system.programs import find_on_path
from hermes_codex.version import PROGRAM


def typed_command() -> str:
    words = _program()
    if (state := state_named_in(sys.argv[1:], os.environ)).root != StateDir.locate(os.environ).root:
        words += ["--state-dir", str(state.root)]
    if os.name != "nt":
        return shlex.join(words)
    command = subprocess.list2cmdline(words)
    return f"& {command}" if command.startswith('"') else command  # or PowerShell would take it for a text


def as_typed(advice: str) -> str:
    """Our own advice, with each command in a form that works here."""
    return advice.replace(f"`{PROGRAM} ", f"`{typed_command()} ")


def state_named_in(arguments: Sequence[str], environ: Mapping[str, str]) -> StateDir:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--state-dir", nargs="?")
    return StateDir.locate(environ, parser.parse_known_args(arguments)[0].state_dir)


def _program() -> list[str]:
    script, python = sys.argv[0], Path(sys.executable)
    if not script.endswith("codex_a2a_bridge.py"):
        return [PROGRAM]
    is_on_path = find_on_path(python.name, os.environ) == python
    script = os.path.abspath(script) if os.path.dirname(script) else script
    return [python.name.removesuffix(".exe") if is_on_path else str(python), script]
