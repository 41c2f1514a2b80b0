"""Runs one shell command through `codex sandbox`, as a turn would have run it."""

from __future__ import annotations

from dataclasses import replace

from hermes_codex.base.version import PROGRAM
from hermes_codex.core.asking import NEVER
from hermes_codex.core.confinement import InForce
from hermes_codex.core.options import WORKSPACE_WRITE
from hermes_codex.executors import lone_command
from hermes_codex.executors.base import Invocation, Turn
from hermes_codex.executors.codex.config import UserConfig
from hermes_codex.executors.codex.environment import Environment, confined_environment
from hermes_codex.executors.codex.given import Given
from hermes_codex.executors.codex.profile import denied_to, profile_by_mode
from hermes_codex.executors.codex.sandbox import Sandbox, unused_profile_name
from hermes_codex.executors.codex.toml import as_arguments, toml
from hermes_codex.executors.refusals import Surroundings

# A turn gives these to every command, and `codex sandbox` does not.
_AS_IN_A_TURN = {
    **dict.fromkeys(("NO_COLOR", "CODEX_CI"), "1"),
    **dict.fromkeys(("LANG", "LC_CTYPE", "LC_ALL"), "C.UTF-8"),
    **dict.fromkeys(("PAGER", "GIT_PAGER", "GH_PAGER"), "cat"),
    "TERM": "dumb",
    "COLORTERM": "",
}


def command_invocation(turn: Turn, config: UserConfig, sandbox: Sandbox, command: str) -> Invocation:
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
    arguments += ["-C", options.workspace, "--", *lone_command.in_a_shell(turn, command)]
    files = {**environment.files, **lone_command.note_of(turn.folder, _surroundings(turn, config, sandbox))}
    return Invocation(arguments, files, sandbox.notes, _AS_IN_A_TURN)


def _surroundings(turn: Turn, config: UserConfig, sandbox: Sandbox) -> Surroundings:
    in_force = InForce(turn.options.sandbox, network=sandbox.reach != "off")  # as a transcript would have it
    denied = tuple(map(str, denied_to(turn, config.values))) if sandbox.hides else ()
    return Given.of(turn, sandbox).corrected(Surroundings(in_force, turn.options.workspace, denied))
