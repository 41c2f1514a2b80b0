"""Runs one shell command through `codex sandbox`, as a turn would have run it."""

from __future__ import annotations

import os
from dataclasses import replace

from hermes_codex.base.system import programs
from hermes_codex.base.version import PROGRAM
from hermes_codex.core.asking import NEVER
from hermes_codex.core.options import WORKSPACE_WRITE
from hermes_codex.executors.base import STARTED, Invocation, Turn
from hermes_codex.executors.codex.config import UserConfig
from hermes_codex.executors.codex.environment import Environment, confined_environment
from hermes_codex.executors.codex.profile import profile_by_mode
from hermes_codex.executors.codex.sandbox import Sandbox, unused_profile_name
from hermes_codex.executors.codex.toml import as_arguments, toml
from hermes_codex.executors.login_shell import shell_command

# A turn gives these to every command, and `codex sandbox` does not.
_AS_IN_A_TURN = {
    **dict.fromkeys(("NO_COLOR", "CODEX_CI"), "1"),
    **dict.fromkeys(("LANG", "LC_CTYPE", "LC_ALL"), "C.UTF-8"),
    **dict.fromkeys(("PAGER", "GIT_PAGER", "GH_PAGER"), "cat"),
    "TERM": "dumb",
    "COLORTERM": "",
}


def invocation(turn: Turn, config: UserConfig, sandbox: Sandbox, command: str) -> Invocation:
    """Return the arguments for Codex. The command is given to the shell that a turn would use."""
    turn, options = replace(turn, approvals=NEVER), turn.options
    if not sandbox.profile and options.sandbox == WORKSPACE_WRITE:  # there is no -s here, so a profile stands in
        name = unused_profile_name(config, PROGRAM)
        profile = f"permissions.{name}={toml(profile_by_mode(turn, config.values))}"
        sandbox = replace(sandbox, profile=name, overrides=(*sandbox.overrides, profile))
    elif not sandbox.hides:  # nor can an administrator's profile be given one more folder
        sandbox = replace(sandbox, home=None)
    environment = Environment(()) if options.has_no_sandbox else confined_environment(turn, config, sandbox)
    arguments = ["sandbox", *sandbox.trial_arguments(options), *as_arguments(environment.overrides)]
    arguments += ["-C", options.workspace, "--", *_in_a_shell(turn, command)]
    return Invocation(arguments, environment.files, sandbox.notes, _AS_IN_A_TURN)


def _powershell_script(command: str) -> str:
    """Return a script that prints the mark, and ends with the exit code of the command's last program."""
    ending = "if (-not $?) { if ($LASTEXITCODE) { exit $LASTEXITCODE }; exit 1 }"
    return f"cmd /d /c 'echo {STARTED}>&2'\n{command}\n{ending}"


def _in_a_shell(turn: Turn, command: str) -> list[str]:
    if os.name != "nt":
        return shell_command(f"echo {STARTED} >&2\n{command}", as_login=turn.options.has_no_sandbox)
    shell = programs.find_on_path("pwsh", turn.environ) or "powershell"
    return [str(shell), "-NoProfile", "-NonInteractive", "-Command", _powershell_script(command)]
