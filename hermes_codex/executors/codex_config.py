"""Asks Codex which of the user's settings hold in a folder, since only Codex knows all of its layers."""

from __future__ import annotations

import os
import re
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from hermes_codex import stdio_rpc
from hermes_codex.errors import BridgeError
from hermes_codex.files import Json, matching
from hermes_codex.loose import object_at, objects_at, text_at
from hermes_codex.settings import codex_home
from hermes_codex.system import programs
from hermes_codex.text import one_line
from hermes_codex.version import PROGRAM, VERSION

PATIENCE = 15.0
FRESH_FOR = 600.0  # an administrator's settings can come from the cloud, where no file shows a change
RETRY_AFTER = 30.0
FOLDERS_KEPT = 64
_KEPT = (
    *("default_permissions", "permissions", "sandbox_workspace_write", "windows", "projects"),
    *("model", "model_provider", "shell_environment_policy"),
)


@dataclass(frozen=True)
class UserConfig:
    """The parts of the user's Codex settings that bear on a run's sandbox and its provider."""

    values: Json = field(default_factory=dict)
    servers: tuple[str, ...] = ()  # the names of its MCP servers
    requirements: Json = field(default_factory=dict)  # an administrator's
    problem: str = ""  # why they could not be read
    efforts: dict[str, tuple[str, ...]] = field(default_factory=dict)  # by model; under "", those of Codex's default

    def efforts_of(self, model: str) -> tuple[str, ...]:
        """Return the efforts that Codex lists for a model, or with "" for the usual one. None if it is not listed."""
        return self.efforts.get(model or text_at(self.values, "model"), ())


class ConfigReader:
    """Keeps each folder's settings until a file changes, because asking takes about half as long as a task."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._known: dict[Path, tuple[object, float, UserConfig]] = {}

    def read(self, program: Path, environ: Mapping[str, str], folder: Path) -> UserConfig:
        home = codex_home(environ)
        files = [layer / "config.toml" for layer in config_layers(home, folder)]
        files += [_system_folder() / name for name in ("requirements.toml", "managed_config.toml")]
        versions = [_version_of(path) for path in files]
        if not any(versions) and not (home / "auth.json").exists():
            return UserConfig()
        stamp = (versions, program, _version_of(program))
        with self._lock:
            known_stamp, expires, config = self._known.get(folder, (None, 0.0, UserConfig()))
        if known_stamp != stamp or time.monotonic() >= expires:
            config = _ask(program, environ, folder)
            with self._lock:
                self._known = dict(list(self._known.items())[-FOLDERS_KEPT:])
                self._known[folder] = (stamp, time.monotonic() + (RETRY_AFTER if config.problem else FRESH_FOR), config)
        return config


def config_layers(home: Path, folder: Path) -> list[Path]:
    """Every folder from which Codex may take settings and rules for a run in `folder`."""
    return [_system_folder(), home, *(place / ".codex" for place in (folder, *folder.parents))]


def has_allow_rule(home: Path, folder: Path) -> bool:
    """True if a saved rule lets a command leave the sandbox. A rule that names no decision allows."""
    for path in (path for layer in config_layers(home, folder) for path in matching(layer, "rules/*.rules")):
        try:
            text = re.sub(r"(?m)^\s*#.*", "", path.read_text(encoding="utf-8-sig", errors="replace"))
        except OSError:
            return True
        rules = re.split(r"\bprefix_rule\s*\(", text)[1:]
        if not all(re.search(r"""\bdecision\s*=\s*["'](forbidden|prompt)["']""", rule) for rule in rules):
            return True
    return False


def _ask(program: Path, environ: Mapping[str, str], folder: Path) -> UserConfig:
    try:
        command, variables = programs.command_for(program, ["app-server"])
        with stdio_rpc.started("`codex app-server`", command, {**environ, **variables}, str(folder)) as peer:
            _result(peer, "initialize", clientInfo={"name": PROGRAM, "version": VERSION})
            peer.notify("initialized")
            config = object_at(_result(peer, "config/read", cwd=str(folder)), "config")
            requirements = object_at(_result(peer, "configRequirements/read"), "requirements")
            _result(peer, "permissionProfile/list", cwd=str(folder))  # an older Codex would ignore our profile
            models = objects_at(peer.request("model/list", {"includeHidden": True}, PATIENCE), "result", "data")
    except BridgeError as error:
        return UserConfig(problem=str(error))
    values = _without_nulls({name: config.get(name) for name in _KEPT})
    return UserConfig(
        values, tuple(object_at(config, "mcp_servers")), _without_nulls(requirements), "", _efforts_in(models)
    )


def _efforts_in(models: list[Json]) -> dict[str, tuple[str, ...]]:
    efforts = {}
    for model in models:
        listed = tuple(text_at(one, "reasoningEffort") for one in objects_at(model, "supportedReasoningEfforts"))
        efforts[text_at(model, "model")] = listed
        if model.get("isDefault"):
            efforts[""] = listed
    return efforts


def _result(peer: stdio_rpc.Peer, method: str, **params: object) -> Json:
    reply = peer.request(method, params, PATIENCE)
    if "error" in reply:
        said = text_at(reply, "error", "message")
        cause = "this Codex is too old" if "unknown variant" in said else one_line(said, 300).removesuffix(".")
        raise stdio_rpc.Fault(f"Codex refused {method}: {cause}.")
    return object_at(reply, "result")


def _without_nulls(table: Json) -> Json:
    present = ((name, value) for name, value in table.items() if value is not None)
    return {name: _without_nulls(value) if isinstance(value, dict) else value for name, value in present}


def _system_folder() -> Path:
    return (
        Path(os.environ.get("PROGRAMDATA", "C:/ProgramData"), "OpenAI", "Codex")
        if os.name == "nt"
        else Path("/etc/codex")
    )


def _version_of(path: Path) -> tuple[int, ...]:
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
