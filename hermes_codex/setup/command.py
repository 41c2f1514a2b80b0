"""Makes `hermes-codex-bridge` a command that can be typed, or says how to."""

from __future__ import annotations

import os
import shlex
from collections.abc import Mapping
from pathlib import Path

from hermes_codex.base.invocation import is_on_path, shell_script_for
from hermes_codex.base.system import programs
from hermes_codex.base.version import PROGRAM
from hermes_codex.setup.autostart import powershell_call
from hermes_codex.setup.changes import SetupChanges, contents, digest, to_bytes
from hermes_codex.setup.plan import Plan


def put_on_path(changes: SetupChanges, plan: Plan, environ: Mapping[str, str]) -> str:
    """Write ~/.local/bin/hermes-codex-bridge if need be. Return what the user must still do to have it, or ""."""
    python, script, *_ = plan.command("")
    found = programs.find_on_path(PROGRAM, environ)
    if os.name == "nt":  # a batch file would let cmd.exe act on a prompt's & and %, and scripts are off by default
        function = powershell_function([python, script])
        return "" if is_on_path(environ) else f"paste this into PowerShell, and into $PROFILE to keep it:\n  {function}"
    path = Path(environ.get("HOME") or Path.home(), ".local", "bin", PROGRAM)
    written = changes.record.files.get(str(path))
    is_ours = written is not None and written.digest == digest(contents(path))
    if not is_ours and is_on_path(environ):
        return ""
    if (found and found != path) or not (is_ours or _is_free(path)):
        return f"add this to your shell's profile:\n  alias {PROGRAM}={shlex.quote(shlex.join([python, script]))}"
    changes.record.command = str(path)
    changes.write(path, to_bytes(shell_script_for(python)), f"write the command {path}", 0o755)
    if str(path.parent) in map(os.path.normpath, environ.get("PATH", "").split(os.pathsep)):
        return ""
    return 'run this, and add it to your shell\'s profile:\n  export PATH="$HOME/.local/bin:$PATH"'


def powershell_function(command: list[str]) -> str:
    return f"function {PROGRAM} {{ {powershell_call(command)} @args }}"


def _is_free(path: Path) -> bool:
    """Return True if nothing has that name, and we may create it."""
    return not os.path.lexists(path) and os.access(next(filter(os.path.exists, path.parents)), os.W_OK)
