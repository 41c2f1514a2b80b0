"""Finds an agent's program. Tasks and `doctor` both come through here."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from hermes_codex.core.options import AGENTS
from hermes_codex.errors import SetupError
from hermes_codex.system.programs import SUFFIXES, find_on_path

PACKAGES = {"codex": "@openai/codex", "claude": "@anthropic-ai/claude-code"}
# Where npm keeps the native program, seen from its shim.
_NATIVE = {
    "codex": ("@openai/codex-win32-*/vendor/*/*/codex.exe", "@openai/codex/**/vendor/*/*/codex.exe"),
    "claude": ("@anthropic-ai/claude-code/bin/claude.exe",),
}


def find_program(agent: str, given: str, environ: Mapping[str, str]) -> Path:
    """`given` is what the operator set: a path, a name on PATH, or nothing."""
    fix = f"Install it (npm install -g {PACKAGES[agent]}), or start the bridge with --{agent} PATH."
    if os.path.dirname(given):
        paths = (Path(given + suffix).expanduser().absolute() for suffix in (*SUFFIXES, ""))
        program = next((path for path in paths if os.path.isfile(path)), None)
        if program is None:
            raise SetupError(f"{AGENTS[agent]} is not at {given}; it may have moved. {fix}")
    elif (program := find_on_path(given or agent, environ)) is None:
        raise SetupError(f'{AGENTS[agent]} was not found: there is no "{given or agent}" on the bridge\'s PATH. {fix}')
    if program.suffix.lower() in (".cmd", ".bat", ".ps1"):
        modules = program.parent / "node_modules"
        return next((native for pattern in _NATIVE[agent] for native in modules.glob(pattern)), program)
    return program
