"""What both agents share in running one shell command with no model: its start mark, and what stopped it."""

from __future__ import annotations

import os
from pathlib import Path

from hermes_codex.base.files import read_json
from hermes_codex.base.jsonrpc import encode
from hermes_codex.base.system import programs
from hermes_codex.base.text import one_line
from hermes_codex.copies.editable import with_startup
from hermes_codex.core import records
from hermes_codex.core.confinement import Blocked, Need
from hermes_codex.executors.base import STARTED, Turn
from hermes_codex.executors.login_shell import shell_command
from hermes_codex.executors.refusals import Surroundings, need_in

_OPENING_BYTES = 2**16
_FILE = "surroundings.json"


def in_a_shell(turn: Turn, command: str) -> list[str]:
    """Return the command line of a shell that prints STARTED, and then runs the command."""
    if os.name != "nt":
        command = with_startup(turn.in_copy.root, command) if turn.in_copy else command
        return shell_command(f"echo {STARTED} >&2\n{command}", as_login=turn.options.has_no_sandbox)
    shell = programs.find_on_path("pwsh", turn.environ) or "powershell"
    return [str(shell), "-NoProfile", "-NonInteractive", "-Command", _powershell_script(command)]


def note_of(attempt: Path, around: Surroundings) -> dict[Path, bytes]:
    """Return the attempt's file from which `refusal` learns what the command ran in."""
    return {attempt / _FILE: encode(records.dump(around))}


def has_started(errors: Path) -> bool:
    """Return True if the command with this standard error may have begun, and so must not simply be run again."""
    try:
        with errors.open("rb") as file:
            return STARTED.encode() in file.read(_OPENING_BYTES)
    except OSError:
        return True


def refusal(attempt: Path, command: str, exit_code: int, output: str, errors: str) -> Blocked | None:
    """Return what the sandbox refused the command of an attempt, or None if the exit code is the command's verdict.

    The need is SANDBOX if the command never started. `errors` must hold the beginning of its standard error.
    """
    if STARTED not in map(str.strip, errors.splitlines()):
        return Blocked(one_line(command, 500), Need.SANDBOX)
    if not (exit_code and (attempt / _FILE).exists()):  # without that file there was no sandbox
        return None
    around = records.load(Surroundings, read_json(attempt / _FILE))
    needs = (need_in(command, printed, exit_code, around) for printed in (errors, output))
    need = next(filter(None, needs), None)
    return Blocked(one_line(command, 500), need) if need else None


def _powershell_script(command: str) -> str:
    """Return a script that prints the mark, and ends with the exit code of the command's last program."""
    ending = "if (-not $?) { if ($LASTEXITCODE) { exit $LASTEXITCODE }; exit 1 }"
    return f"cmd /d /c 'echo {STARTED}>&2'\n{command}\n{ending}"
