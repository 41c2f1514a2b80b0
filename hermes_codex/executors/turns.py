"""Describes a turn to its agent's executor. Tasks, `status` and `doctor` all come through here, so they agree."""

from __future__ import annotations

from pathlib import Path

from hermes_codex.core.options import Options
from hermes_codex.executors import launcher
from hermes_codex.executors.base import Turn
from hermes_codex.private_files import private_files
from hermes_codex.settings import Settings


def turn_for(settings: Settings, options: Options) -> Turn:
    """A first turn with these options. Raises SetupError if the agent's program is not there."""
    program = launcher.find_program(options.agent, settings.programs.get(options.agent, ""), settings.environ)
    hidden = private_files(settings, Path(options.workspace))
    return Turn(options, settings.state.runs, "", (), settings.allow_callback, program, settings.environ, hidden)
