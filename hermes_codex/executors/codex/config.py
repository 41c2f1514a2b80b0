"""Asks Codex which of the user's settings hold in a folder, since only Codex knows all of its layers."""

from __future__ import annotations

import contextlib
import os
import re
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from hermes_codex.base import stdio_rpc
from hermes_codex.base.errors import BridgeError, SettingsUnknown, SetupError
from hermes_codex.base.files import Json, matching
from hermes_codex.base.loose import object_at, objects_at, text_at
from hermes_codex.base.system import programs
from hermes_codex.base.text import one_line
from hermes_codex.base.version import PROGRAM, VERSION
from hermes_codex.base.words import spaced, stacked
from hermes_codex.core.sentences import say
from hermes_codex.core.settings import codex_home

FRESH_FOR = 600.0  # an administrator's settings can come from the cloud, where no file shows a change
FOLDERS_KEPT = 64
PROXY = "network_proxy"  # the feature
ELEVATED = "windows.sandbox='elevated'"
_NEEDED = say("codex_settings_unread")
_KEPT = (
    *("default_permissions", "permissions", "sandbox_workspace_write", "windows", "projects"),
    *("model", "model_provider", "model_providers", "shell_environment_policy", "allow_login_shell"),
)


@dataclass(frozen=True)
class UserConfig:
    """The parts of the user's Codex settings that bear on a run's sandbox and its provider."""

    values: Json = field(default_factory=dict)
    servers: tuple[str, ...] = ()  # the names of its MCP servers
    requirements: Json = field(default_factory=dict)  # an administrator's
    is_elevated: bool = False  # on Windows: the sandbox with accounts of its own has been set up
    efforts: dict[str, tuple[str, ...]] = field(default_factory=dict)  # by model; under "", those of Codex's default
    has_proxy: bool = True  # nothing keeps that feature from being turned on
    proxy_table: Json = field(default_factory=dict)  # its settings, which beat any profile

    def efforts_of(self, model: str) -> tuple[str, ...]:
        """Return the efforts that Codex lists for a model, or with "" for the usual one. None if it is not listed."""
        return self.efforts.get(model or text_at(self.values, "model"), ())


class ConfigReader:
    """Reads each folder's settings, and keeps them until a file changes: asking takes half as long as a task."""

    def __init__(self) -> None:
        self.is_elevated = False  # as Codex last said; it holds for the whole machine
        self._lock = threading.Lock()
        self._known: dict[Path, tuple[object, float, UserConfig]] = {}

    def read(self, program: Path, environ: Mapping[str, str], folder: Path, patience: float) -> UserConfig:
        """Return the settings for a run in that folder. Raises SetupError if Codex does not tell them."""
        home = codex_home(environ)
        files = [layer / "config.toml" for layer in config_layers(home, folder)]
        files += [_system_folder() / name for name in ("requirements.toml", "managed_config.toml")]
        files.append(home / ".sandbox" / "setup_marker.json")  # written when the elevated sandbox is set up
        files.append(home / "cloud-config-bundle-cache.json")  # an administrator's, as Codex last fetched them
        versions = [_version_of(path) for path in files]
        # On macOS an administrator's settings need no file.
        if not any(versions) and not (home / "auth.json").exists() and sys.platform != "darwin":
            return UserConfig()
        stamp = (versions, program, _version_of(program))
        with self._lock:
            known_stamp, expires, config = self._known.get(folder, (None, 0.0, UserConfig()))
        if known_stamp != stamp or time.monotonic() >= expires:
            config = _ask(program, environ, folder, patience)
            with self._lock:
                self.is_elevated = config.is_elevated
                self._known = dict(list(self._known.items())[-FOLDERS_KEPT:])
                self._known[folder] = (stamp, time.monotonic() + FRESH_FOR, config)
        return config

    def forget(self) -> None:
        """Have the next run ask again."""
        with self._lock:
            self._known = {}


def config_layers(home: Path, folder: Path) -> list[Path]:
    """Return every folder from which Codex may take settings and rules for a run in `folder`."""
    return [_system_folder(), home, *(place / ".codex" for place in (folder, *folder.parents))]


def has_rule(home: Path, folder: Path, kind: str, harmless: str) -> bool:
    """Return True if a saved rule of that kind may allow something: if its decision does not match `harmless`."""
    for path in (path for layer in config_layers(home, folder) for path in matching(layer, "rules/*.rules")):
        try:
            text = re.sub(r"(?m)^\s*#.*", "", path.read_text(encoding="utf-8-sig", errors="replace"))
        except OSError:
            return True
        rules = re.split(rf"\b{kind}\b", text)[1:]
        is_harmless = re.compile(rf"""\s*\((?s:(?!_rule\b).)*?\bdecision\s*=\s*["']({harmless})["']""").match
        if not all(map(is_harmless, rules)):
            return True
    return False


def _ask(program: Path, environ: Mapping[str, str], folder: Path, patience: float) -> UserConfig:
    with _asking(program, environ, folder, patience, "-c", f"features.{PROXY}=true") as ask:
        config = object_at(ask("config/read", cwd=str(folder)), "config")
        requirements = object_at(ask("configRequirements/read"), "requirements")
        ask("permissionProfile/list", cwd=str(folder))  # an older Codex would ignore our profile
        efforts, features = {}, []
        with contextlib.suppress(BridgeError):  # then the network stays closed
            features = objects_at(ask("experimentalFeature/list"), "data")
        with contextlib.suppress(BridgeError):  # then any effort that we know is passed on
            efforts = _efforts_in(objects_at(ask("model/list", includeHidden=True), "data"))
    is_elevated = False
    if os.name == "nt":  # it answers for the kind that is set
        with _asking(program, environ, folder, patience, "-c", ELEVATED) as ask, contextlib.suppress(SetupError):
            is_elevated = ask("windowsSandbox/readiness").get("status") == "ready"
    values = _without_nulls({name: config.get(name) for name in _KEPT})
    # The settings show the feature as on even where an administrator forbids it. The list does not.
    has_proxy = any(
        one.get("name") == PROXY and one.get("enabled") and one.get("stage") != "removed" for one in features
    )
    servers, proxy_table = tuple(object_at(config, "mcp_servers")), _without_nulls(object_at(config, "features", PROXY))
    return UserConfig(values, servers, _without_nulls(requirements), is_elevated, efforts, has_proxy, proxy_table)


@contextlib.contextmanager
def _asking(
    program: Path, environ: Mapping[str, str], folder: Path, patience: float, *flags: str
) -> Iterator[Callable[..., Json]]:
    """Start an app-server, and give a function that makes a request of it."""

    def ask(method: str, **params: object) -> Json:
        reply = peer.request(method, params, patience)
        if said := text_at(reply, "error", "message"):
            fix = say("upgrade_codex") if "unknown variant" in said else say("bad_config")
            raise SetupError(
                say("codex_refused", why=_NEEDED, method=method, said=one_line(said, 300).removesuffix("."), fix=fix)
            )
        return object_at(reply, "result")

    command, variables = programs.command_for(program, ["app-server", *flags])
    try:
        with stdio_rpc.started("`codex app-server`", command, {**environ, **variables}, str(folder)) as peer:
            ask("initialize", clientInfo={"name": PROGRAM, "version": VERSION})
            peer.notify("initialized")
            yield ask
    except stdio_rpc.Fault as fault:
        advice = spaced(say("nothing_run"), say("check_agent", agent="Codex"))
        raise SettingsUnknown(stacked(spaced(_NEEDED, str(fault)), advice)) from None


def _efforts_in(models: list[Json]) -> dict[str, tuple[str, ...]]:
    efforts = {}
    for model in models:
        listed = tuple(text_at(one, "reasoningEffort") for one in objects_at(model, "supportedReasoningEfforts"))
        efforts[text_at(model, "model")] = listed
        if model.get("isDefault"):
            efforts[""] = listed
    return efforts


def _without_nulls(table: Json) -> Json:
    present = ((name, value) for name, value in table.items() if value is not None)
    return {name: _without_nulls(value) if isinstance(value, dict) else value for name, value in present}


def _system_folder() -> Path:
    if os.name == "nt":
        return Path(os.environ.get("PROGRAMDATA", "C:/ProgramData"), "OpenAI", "Codex")
    return Path("/etc/codex")


def _version_of(path: Path) -> tuple[int, ...]:
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
