"""How this user runs the program. A clone has no command `hermes-codex-bridge`, so advice must not name one."""

from __future__ import annotations

import os
import shlex
import subprocess
import sys
from pathlib import Path

from hermes_codex.system.programs import find_on_path
from hermes_codex.version import PROGRAM


def typed_command() -> str:
    script, python = sys.argv[0], Path(sys.executable)
    if not script.endswith("codex_a2a_bridge.py"):
        return PROGRAM
    program = python.name.removesuffix(".exe") if find_on_path(python.name, os.environ) == python else str(python)
    if os.name != "nt":
        return shlex.join([program, script])
    command = subprocess.list2cmdline([program, script])
    return f"& {command}" if command.startswith('"') else command  # or PowerShell would take it for a text


def as_typed(advice: str) -> str:
    """Our own advice, with each command in a form that works here."""
    return advice.replace(f"`{PROGRAM} ", f"`{typed_command()} ")
