"""Decides the bridge's flags and environment at install. What was asked for wins, then what is there already."""

from __future__ import annotations

import contextlib
import os
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from hermes_codex.base.errors import SetupError
from hermes_codex.base.files import Json
from hermes_codex.base.system import programs
from hermes_codex.executors import launcher
from hermes_codex.setup.changes import read_text
from hermes_codex.setup.plan import Plan
from hermes_codex.setup.takeover import Original

OLDEST_PYTHON = (3, 10)
_HOMES = ("CODEX_HOME", "CLAUDE_CONFIG_DIR")
_SWITCHES = ("WS_AUTO_ROTATE", "WS_AUTO_EPHEMERAL", "WS_EPHEMERAL_WINDOW_SECONDS")
_SHOWN_IN_STATUS = ("workspace", "sandbox", "agent", "max_concurrent", "max_queue", "sync_wait", "codex_timeout")


@dataclass(frozen=True)
class InstallChoices:
    """The flags of `install`, each under its own name."""

    python: str
    codex: str
    hermes_cli: str
    claude: str | None  # blank is the one on PATH, and None is not to register
    workspace: str
    port: int
    profile: list[str]
    autostart: bool | None  # None is as last time
    no_start: bool
    plugin: bool | None  # None is as last time


def python_version(program: Path, environ: Mapping[str, str]) -> str:
    """Return a Python's version. Raises SetupError unless the bridge can run on it."""
    version = programs.version_of(program, environ)
    if tuple(int(part) for part in version.split(".")[:2] if part.isdecimal()) < OLDEST_PYTHON:
        raise SetupError(f"{program} is Python {version}, and 3.10 or newer is needed. Give --python another.")
    return version


def choose_python(given: str, saved: str, environ: Mapping[str, str]) -> str:
    """Return the Python to run the bridge. Links are not followed, as that would lead out of a virtual environment."""
    named = given or (saved if os.path.isfile(saved) else sys.executable)
    found = programs.find_named(named, environ)
    if found is None:
        raise SetupError(f'There is no "{named}" on PATH. Give --python the path of a Python 3.10 or newer.')
    if found.name.lower() == "pythonw.exe":  # which has no standard streams for an MCP server to use
        found = found.with_name("python.exe")
    if not given and is_hermes_python(found):
        found = _other_python(found, environ)
    found = programs.lasting(found, environ)
    if str(found) != sys.executable:
        python_version(found, environ)
    return str(found)


def is_hermes_python(python: Path) -> bool:
    """Return True if this Python is in a virtual environment that holds Hermes."""
    has_hermes = any(python.with_name(f"hermes{suffix}").is_file() for suffix in programs.SUFFIXES)
    return has_hermes and (python.parent.parent / "pyvenv.cfg").is_file()


def _other_python(hermes_python: Path, environ: Mapping[str, str]) -> Path:
    """Return a suitable Python on PATH, else the one that Hermes's environment was made from, else Hermes's own."""
    bases = re.findall(r"(?m)^home *= *(.+?)\s*$", read_text(hermes_python.parent.parent / "pyvenv.cfg"))
    for path in (environ.get("PATH", ""), *bases):
        for python in (one for name in ("python3", "python") for one in programs.all_on_path(name, {"PATH": path})):
            with contextlib.suppress(SetupError):
                if not is_hermes_python(python) and python_version(python, environ):
                    return python
    return hermes_python


def find_agent(agent: str, given: str, saved: str | None, environ: Mapping[str, str]) -> Path | None:
    """Return an agent's program, or None. One that was named must exist, and one that has moved is looked for."""
    named = given or environ.get(f"{agent.upper()}_CLI_PATH", "")
    for candidate in [named] if named else [saved or "", ""]:
        with contextlib.suppress(SetupError):
            return programs.lasting(launcher.find_program(agent, candidate, environ), environ)
    if named:
        raise SetupError(f"There is no program at {named}. Give --{agent} the right path.")
    return None


def with_environment(plan: Plan, python: str, codex: Path | None, environ: Mapping[str, str]) -> Plan:
    """Add the Python and variables that the bridge needs at log-on, when PATH may lack node for a Codex from npm."""
    given = {name: str(Path(environ[name]).expanduser().resolve()) for name in _HOMES if environ.get(name)}
    variables = plan.launch.environ | given | {name: environ[name] for name in _SWITCHES if environ.get(name)}
    if os.name != "nt":
        if "PATH" in variables:
            variables["PATH"] = _lasting_path(variables["PATH"], environ)
        if not ("PATH" in variables and _runs(codex, {**environ, **variables})):
            variables["PATH"] = _lasting_path(environ.get("PATH", ""), environ)
    return plan.with_launch(replace(plan.launch, python=python, environ=variables))


def like_running_bridge(plan: Plan, status: Json) -> Plan:
    """Return the plan with the flags of a running bridge that was started by hand, and so never saved them."""
    arguments = [word for name in _SHOWN_IN_STATUS for word in (f"--{name.replace('_', '-')}", str(status[name]))]
    arguments += ["--port", status["url"].rpartition(":")[2]]
    arguments += ["--model", status["model"]] if status["model"] else []
    arguments += [word for folder in status["allowed_workspaces"][1:] for word in ("--allow-workspace", folder)]
    arguments += ["--allow-callback"] if status["allow_callback"] else []
    arguments += [word for name in status.get("revealed", ()) for word in ("--reveal", name)]
    arguments += [word for agent in status.get("unconfined", ()) for word in ("--allow-unconfined", agent)]
    return plan.with_launch(replace(plan.launch, arguments=tuple(arguments)))


def with_place(
    plan: Plan, choices: InstallChoices, original: Original, choose: Callable[[str], Path], *, new: bool
) -> Plan:
    """Add the workspace and the port. `choose` checks a named workspace, and for a blank gives the default."""
    if choices.workspace or new:
        workspace = choose(choices.workspace or original.workspace)
        plan = plan.with_flag("workspace", workspace)
    if port := choices.port or (original.port if new else 0):
        plan = plan.with_flag("port", port)
    if not plan.flags.port:
        raise SetupError("The bridge was started with --port 0, but Hermes needs a fixed port. Give install a --port.")
    return plan


def _lasting_path(path: str, environ: Mapping[str, str]) -> str:
    folders = filter(os.path.isabs, path.split(os.pathsep))
    return os.pathsep.join(str(programs.lasting_folder(Path(folder), environ)) for folder in folders)


def _runs(program: Path | None, environ: Mapping[str, str]) -> bool:
    try:
        return program is None or bool(programs.version_of(program, environ))
    except SetupError:
        return False
