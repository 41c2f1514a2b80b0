"""What `install` did, kept in the state directory so that `uninstall` can undo that and nothing else."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hermes_codex.base.errors import SetupError
from hermes_codex.base.files import read_json
from hermes_codex.base.state_dir import StateDir
from hermes_codex.core import records

BACKUPS = "backups"


@dataclass
class TouchedFile:
    original: str  # the backup from before our first change; blank if there was no such file
    digest: str  # of what we left there
    shared: bool = False  # someone else changed it between our changes, so that backup is out of date


@dataclass
class Setting:
    before: Any  # None if it was not set
    written: Any


@dataclass
class CodexRecord:
    config: str
    created: bool  # there was no entry before ours
    settings: dict[str, Setting] = field(default_factory=dict)  # by dotted key; `before` is as it was spelled


@dataclass
class HermesRecord:
    config: str
    url: str = ""  # where the MCP server reaches this profile
    settings: dict[str, Setting] = field(default_factory=dict)
    secrets: dict[str, Setting] = field(default_factory=dict)  # lines of .env; `written` is a digest
    toolsets: dict[str, bool] = field(default_factory=dict)  # "PLATFORM TOOLSET", and whether we turned it on
    added_server: bool = False


@dataclass
class InstallRecord:
    files: dict[str, TouchedFile] = field(default_factory=dict)
    codex: CodexRecord | None = None
    hermes_program: str = ""
    hermes_home: str = ""
    profiles: dict[str, HermesRecord] = field(default_factory=dict)
    gateway_host: HermesRecord | None = None  # the default profile, while it only runs the gateway for installed ones
    launch_variables: dict[str, str] = field(default_factory=dict)  # that we put in launch.json to lead to Hermes
    claude_program: str = ""
    claude_config: str = ""
    autostart: str = ""
    autostart_declined: bool = False
    command: str = ""  # the script that we put on PATH
    plugin_declined: bool = False

    def urls(self) -> dict[str, str]:
        return {name: profile.url for name, profile in self.profiles.items() if profile.url}


def record_file(state: StateDir) -> Path:
    return state.root / "install.json"


def load_record(state: StateDir) -> InstallRecord:
    path = record_file(state)
    try:
        return records.load(InstallRecord, read_json(path))
    except FileNotFoundError:
        return InstallRecord()
    except ValueError as error:
        advice = f"Delete it and run `install` again. Your earlier settings are in {state.root / BACKUPS}."
        raise SetupError(f"{path} is damaged ({error}). {advice}") from None


def remember(settings: dict[str, Setting], key: str, before: object, written: object) -> None:
    """Record a setting that we changed. A later install updates what we wrote, never what was there at first."""
    settings.setdefault(key, Setting(before, written)).written = written
