"""Asks Claude Code, with no model, which sandbox it would have once the user's settings are merged with ours."""

from __future__ import annotations

import contextlib
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from hermes_codex.access.credentials import home_in
from hermes_codex.base.errors import SettingsUnknown
from hermes_codex.base.files import Json, parse_line
from hermes_codex.base.loose import object_at, objects_at, text_at
from hermes_codex.base.redact import redact
from hermes_codex.base.system import processes, programs
from hermes_codex.base.text import one_line
from hermes_codex.base.words import spaced
from hermes_codex.core.sentences import say
from hermes_codex.executors.claude.rules import claude_home

_FRESH_FOR = 600.0
_QUESTIONS = ("get_settings", "get_sandbox_dialog", "get_hooks_listing")
_QUIETLY = (
    *("-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"),
    *("--setting-sources", "user", "--strict-mcp-config", "--no-session-persistence"),
)
_TRIAL = "--unshare-user --unshare-net --unshare-pid --ro-bind / / --proc /proc"
_TOO_OLD = "this Claude Code is too old to report on its sandbox. Run `claude update`"


@dataclass(frozen=True)
class Survey:
    """What Claude Code reported."""

    obstacle: str = ""  # why it has no sandbox that holds, and what would mend that
    settings: Json = field(default_factory=dict)  # of the user, the administrator and the bridge, merged
    hosts: tuple[str, ...] = ()  # those that commands may reach
    approves_by_hook: bool = False  # a hook can answer a request in our place

    def listed(self, *path: str) -> list[str]:
        """Return the strings in one list of the settings."""
        return _strings(object_at(self.settings, *path[:-1]), path[-1])


class Surveyor:
    """Asks Claude Code, and keeps its answer until the settings or the program change, or for ten minutes."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._known: dict[str, tuple[object, float, Survey]] = {}

    def survey(self, program: Path, environ: Mapping[str, str], ours: Json, locks: Json, patience: float) -> Survey:
        """Return what holds under `ours`. Raises SettingsUnknown if Claude Code does not say."""
        if os.name == "nt":
            return Survey("it has no sandbox on Windows. Use /agent codex, or run the bridge in WSL2")
        key, home = json.dumps([ours, locks]), claude_home(environ)
        files = (program, home / "settings.json", home / "plugins" / "installed_plugins.json")
        stamp = [(path, path.stat().st_ctime_ns) for path in files if path.exists()]
        with self._lock:
            known_stamp, expires, survey = self._known.get(key, (None, 0.0, Survey()))
        if known_stamp != stamp or time.monotonic() >= expires:
            survey = _read(_ask(program, environ, ours, locks, patience), ours)
            survey = replace(survey, obstacle=survey.obstacle or bwrap_problem(environ))
            with self._lock:  # an obstacle may be mended at any moment, as by installing a package
                self._known[key] = (stamp, time.monotonic() + (2.0 if survey.obstacle else _FRESH_FOR), survey)
        return survey


def find_bwrap(environ: Mapping[str, str]) -> Path | None:
    """Return the system's own if there is one, since PATH may lead into a workspace."""
    return programs.find_on_path("bwrap", {"PATH": os.defpath + os.pathsep + environ.get("PATH", "")})


def bwrap_problem(environ: Mapping[str, str]) -> str:
    """Return why an installed bubblewrap cannot start. Claude Code finds that out only at its first command."""
    if not (bwrap := find_bwrap(environ) if sys.platform == "linux" else None):
        return ""
    tried = programs.run_briefly(bwrap, [*_TRIAL.split(), "/bin/sh", "-c", ":"], environ)
    fix = "Allow user namespaces, which are often off in a container or under AppArmor"
    return f"its sandbox cannot start ({one_line(tried.stderr, 200)}). {fix}" if tried.returncode else ""


def own_variables(survey: Survey, environ: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that Claude Code adds to its environment as it starts."""
    file, older = Path(environ.get("CLAUDE_CONFIG_DIR") or home_in(environ), ".claude.json"), Json()
    with contextlib.suppress(FileNotFoundError):
        older = object_at(parse_line(file.read_bytes()), "env")
    return {name: str(value) for name, value in (older | object_at(survey.settings, "env")).items()}


def _ask(
    program: Path, environ: Mapping[str, str], ours: Json, locks: Json, patience: float
) -> subprocess.CompletedProcess[bytes]:
    asked = ({"type": "control_request", "request_id": one, "request": {"subtype": one}} for one in _QUESTIONS)
    settings = ("--settings", json.dumps(ours | {"disableAllHooks": True}), "--managed-settings", json.dumps(locks))
    command, variables = programs.command_for(program, [*_QUIETLY, *settings])
    try:
        with tempfile.TemporaryDirectory() as folder:  # it would leave files in a repository
            return subprocess.run(
                command,
                cwd=folder,
                env={**environ, **variables},
                input="".join(f"{json.dumps(one)}\n" for one in asked).encode(),
                capture_output=True,
                timeout=patience,
                creationflags=processes.NO_WINDOW,
            )
    except subprocess.TimeoutExpired:
        raise _unknown(f"It did not answer in {patience:g} s") from None
    except OSError as error:
        raise _unknown(str(error)) from None


def _read(done: subprocess.CompletedProcess[bytes], ours: Json) -> Survey:
    lines, said = [parse_line(line) or {} for line in done.stdout.splitlines()], done.stderr.decode("utf-8", "replace")
    replies = {text_at(line, "response", "request_id"): object_at(line, "response") for line in lines}
    errors = "\n".join([*(error for line in lines for error in _strings(line, "errors")), said])
    if why := re.search(r"required but unavailable: (.*?)(\. Set sandbox\.failIf|$)", errors, re.MULTILINE):
        return Survey(f"its sandbox is unavailable: {one_line(why[1], 400)}")
    if "unknown option" in said:
        return Survey(_TOO_OLD)
    if not all(one in replies for one in _QUESTIONS):
        raise _unknown(one_line(redact(said), 300) or f"It ended with exit code {done.returncode}")
    merged, dialog, hooks = (object_at(replies[one], "response") for one in _QUESTIONS)
    if not (dialog and hooks and "outsideFileToolWritesBlocked" in object_at(merged, "applied")):
        return Survey(_TOO_OLD)
    settings, limits = object_at(merged, "effective"), object_at(dialog, "restrictions")
    hosts = [] if "*" in _strings(limits, "network_denied_domains") else _strings(limits, "network_allowed_domains")
    if object_at(settings, "sandbox", "network").keys() & {"httpProxyPort", "socksProxyPort"}:
        hosts = ["*"]  # the user's own proxy takes the place of the one that would refuse
    approves = any(text_at(one, "event") == "PermissionRequest" for one in objects_at(hooks, "hooks"))
    return Survey(_obstacle(dialog, settings, ours), settings, tuple(hosts), approves)


def _obstacle(dialog: Json, settings: Json, ours: Json) -> str:
    if errors := _strings(object_at(dialog, "dependencies"), "errors"):
        return f"its sandbox is unavailable: {one_line('; '.join(errors), 400)}"
    if excluded := _strings(dialog, "excluded_commands"):  # our lock gives way to any settings of an administrator's
        return f"sandbox.excludedCommands lets {one_line(', '.join(excluded), 200)} out of its sandbox. Empty that list"
    overruled = _overruled(ours["sandbox"], object_at(settings, "sandbox"), "sandbox")
    overruled += ["allowManagedPermissionRulesOnly"] if settings.get("allowManagedPermissionRulesOnly") else []
    if overruled:
        return f"its administrator has set {', '.join(overruled)}. Ask them to leave that out"
    return "" if dialog.get("enabled") is True else "its sandbox is off on this system. See `claude sandbox status`"


def _overruled(ours: Json, merged: Json, name: str) -> list[str]:
    """Return the names of our switches that came out otherwise."""
    found = []
    for key, value in ours.items():
        if isinstance(value, dict):
            found += _overruled(value, object_at(merged, key), f"{name}.{key}")
        elif not isinstance(value, list) and merged.get(key, value) != value:
            found.append(f"{name}.{key}")
    return found


def _strings(holder: Json, name: str) -> list[str]:
    found = holder.get(name)
    return [one for one in found if isinstance(one, str)] if isinstance(found, list) else []


def _unknown(why: str) -> SettingsUnknown:
    advice = spaced(say("nothing_run"), say("check_agent", agent="Claude Code"))
    return SettingsUnknown(say("claude_settings_unread", why=why.removesuffix(".")) + "\n" + advice)
