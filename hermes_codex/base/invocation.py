"""Works out how this user runs the program, so that advice can be pasted: PATH may lack `hermes-codex-bridge`."""

from __future__ import annotations

import argparse
import contextlib
import os
import shlex
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from hermes_codex.base.code_root import CODE_ROOT
from hermes_codex.base.state_dir import StateDir
from hermes_codex.base.system.programs import find_on_path
from hermes_codex.base.version import PROGRAM

_SCRIPT = "codex_a2a_bridge.py"


def typed_command() -> str:
    words = _program()
    if (state := state_named_in(sys.argv[1:], os.environ)).root != StateDir.locate(os.environ).root:
        words += ["--state-dir", str(state.root)]
    if os.name != "nt":
        return shlex.join(words)
    command = subprocess.list2cmdline(words)
    return f"& {command}" if command.startswith('"') else command  # or PowerShell would take it for a text


def as_typed(advice: str) -> str:
    """Return our own advice, with each command spelled in a form that works on this machine."""
    return advice.replace(f"`{PROGRAM} ", f"`{typed_command()} ")


def state_named_in(arguments: Sequence[str], environ: Mapping[str, str]) -> StateDir:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--state-dir", nargs="?")
    return StateDir.locate(environ, parser.parse_known_args(arguments)[0].state_dir)


def shell_script_for(python: str) -> str:
    """Return the text of the command that `install` writes for a clone."""
    return f"#!/bin/sh\nexec {shlex.quote(python)} {_script_ending()}"


def is_on_path(environ: Mapping[str, str]) -> bool:
    """Return True if the command on PATH runs this copy of the program, whether `install` or pip wrote it."""
    if (found := find_on_path(PROGRAM, environ)) is None:
        return False
    if not _is_run_as_script() and found.resolve().parent == Path(sys.argv[0]).resolve().parent:
        return True
    with contextlib.suppress(OSError):
        is_from_pip = CODE_ROOT.is_relative_to(found.resolve().parent.parent) and CODE_ROOT.name.endswith("-packages")
        return is_from_pip or found.read_bytes().endswith(os.fsencode(_script_ending()))
    return False


def _script_ending() -> str:
    return f'{shlex.quote(str(CODE_ROOT / _SCRIPT))} "$@"\n'


def _is_run_as_script() -> bool:
    return sys.argv[0].endswith(_SCRIPT)


def _program() -> list[str]:
    script, python = sys.argv[0], Path(sys.executable)
    if is_on_path(os.environ) or not (_is_run_as_script() or Path(script).stem == PROGRAM):
        return [PROGRAM]
    script = os.path.abspath(script) if os.path.dirname(script) else script
    if not _is_run_as_script():  # pip's command, in an environment that is not activated
        return [script]
    is_found = find_on_path(python.name, os.environ) == python
    return [python.name.removesuffix(".exe") if is_found else str(python), script]
