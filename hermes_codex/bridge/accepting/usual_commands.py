"""Remembers each repository's check and set-up commands, as the defaults for its new conversations.

They are in the state directory, which no run can write, and they are the operator's alone: no guest sets or gets one.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from hermes_codex.base.files import key_for
from hermes_codex.base.state_dir import StateDir
from hermes_codex.core.option_table import DEFAULT, OFF
from hermes_codex.core.options import COMMAND_OPTIONS, Options
from hermes_codex.store.shelf import Shelf


@dataclass(frozen=True)
class _Folder:
    path: str
    commands: dict[str, str] = field(default_factory=dict)  # by option


class UsualCommands:
    """The commands that were last given in each workspace."""

    def __init__(self, state: StateDir) -> None:
        self._shelf = Shelf(state, "commands", _Folder, fan_out=False)

    def lacking_in(self, options: Options) -> dict[str, str]:
        """Return the usual commands for the options that are blank: the workspace's, or else its repository's."""
        workspace, found = Path(options.workspace), dict[str, str]()
        folders = [workspace, *workspace.parents]
        depth = next((place for place, folder in enumerate(folders) if (folder / ".git").exists()), 0)
        for levels, folder in enumerate(folders[: depth + 1]):
            way_up = f"cd {'/'.join(['..'] * levels)}; " if levels else ""  # it runs where it was given
            found = {name: one if one == OFF else way_up + one for name, one in self._of(str(folder)).items()} | found
        return {name: command for name, command in found.items() if command != OFF and not getattr(options, name)}

    def note(self, workspace: str, asked: Mapping[str, str]) -> None:
        """Remember the commands that a message gave."""
        given = {name: asked[name] for name in COMMAND_OPTIONS if asked.get(name, DEFAULT) != DEFAULT}
        if given and (commands := (before := self._of(workspace)) | given) != before:
            self._shelf.put(key_for(workspace), _Folder(workspace, commands))

    def _of(self, folder: str) -> dict[str, str]:
        return stored.commands if (stored := self._shelf.get(key_for(folder))) else {}
