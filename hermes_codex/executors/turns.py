"""Describes a turn to its agent's executor. Tasks, `status` and `doctor` all come through here, so they agree."""

from __future__ import annotations

from pathlib import Path

from hermes_codex.access.private_files import bridge_files, credentials_for
from hermes_codex.core.options import Options
from hermes_codex.core.settings import Settings
from hermes_codex.core.task import OPERATOR
from hermes_codex.executors import launcher
from hermes_codex.executors.base import Turn
from hermes_codex.store.work_area import WorkArea

GLANCE = 10.0  # how long a caller who is waiting gives an agent to report its settings


def turn_for(settings: Settings, options: Options, owner: str = OPERATOR) -> Turn:
    """Return a first turn with these options. Raises SetupError if the agent's program is not there."""
    workspace, area = Path(options.workspace), WorkArea(settings.state)
    return Turn(
        options,
        settings.state.runs,
        allow_callback=settings.allow_callback,
        program=launcher.find_program(options.agent, settings.programs.get(options.agent, ""), settings.environ),
        environ=settings.environ,
        hidden=(*bridge_files(settings, workspace), *area.others_than(owner)),
        credentials=credentials_for(settings, workspace),
        read_only=(area.folder_of(owner),),
        allow_connectors=settings.allow_connectors,
        may_be_unconfined=options.agent in settings.unconfined,
        patience=GLANCE,
        for_guest=owner != OPERATOR,
    )
