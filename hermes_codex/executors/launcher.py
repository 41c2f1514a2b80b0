"""Finds an agent's program and makes a command of it. Tasks and `doctor` both come through here."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from hermes_codex.core.options import AGENTS
from hermes_codex.errors import SetupError
from hermes_codex.system import processes

PACKAGES = {"codex": "@openai/codex", "claude": "@anthropic-ai/claude-code"}
_SUFFIXES = (".exe", ".cmd", ".bat") if os.name == "nt" else ("",)
# Where npm keeps the native program, seen from its shim.
_NATIVE = {
    "codex": ("@openai/codex-win32-*/vendor/*/*/codex.exe", "@openai/codex/**/vendor/*/*/codex.exe"),
    "claude": ("@anthropic-ai/claude-code/bin/claude.exe",),
}
_CMD_SPECIAL = re.compile(r'[&|<>^%!"\r\n]')


def find_on_path(name: str, environ: Mapping[str, str]) -> Path | None:
    """Unlike `shutil.which`, never in the current folder, where an agent may have left a program of that name."""
    folders = [Path(entry.strip('"')) for entry in environ.get("PATH", "").split(os.pathsep)]
    suffixes = ("",) if name.lower().endswith(_SUFFIXES) else _SUFFIXES
    candidates = (folder / (name + suffix) for suffix in suffixes for folder in folders if folder.is_absolute())
    return next((path for path in candidates if os.path.isfile(path) and os.access(path, os.X_OK)), None)


def find_program(agent: str, given: str, environ: Mapping[str, str]) -> Path:
    """`given` is what the operator set: a path, a name on PATH, or nothing."""
    fix = f"Install it (npm install -g {PACKAGES[agent]}), or start the bridge with --{agent} PATH."
    if os.path.dirname(given):
        paths = (Path(given + suffix).expanduser().absolute() for suffix in (*_SUFFIXES, ""))
        program = next((path for path in paths if os.path.isfile(path)), None)
        if program is None:
            raise SetupError(f"{AGENTS[agent]} is not at {given}; it may have moved. {fix}")
    elif (program := find_on_path(given or agent, environ)) is None:
        raise SetupError(f'{AGENTS[agent]} was not found: there is no "{given or agent}" on the bridge\'s PATH. {fix}')
    if program.suffix.lower() in (".cmd", ".bat", ".ps1"):
        modules = program.parent / "node_modules"
        return next((native for pattern in _NATIVE[agent] for native in modules.glob(pattern)), program)
    return program


def command_for(program: Path, arguments: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """The command line, and the variables to add to its environment."""
    command = [str(program), *arguments]
    if program.suffix.lower() not in (".cmd", ".bat"):
        return command, {}
    if risky := next(filter(_CMD_SPECIAL.search, command), None):
        raise SetupError(
            f"{program} is a batch file, and cmd.exe would act on a character in {risky}. "
            "Start the bridge with the path of the agent's .exe instead, or use a folder without & | < > ^ % or !."
        )
    return command, {"NoDefaultCurrentDirectoryInExePath": "1"}  # or a node.exe in the workspace would be run


def run_briefly(
    program: Path, arguments: Sequence[str], environ: Mapping[str, str], timeout: float = 20
) -> subprocess.CompletedProcess[str]:
    """For a short command such as `--version`. Raises SetupError if it cannot run or does not end."""
    command, variables = command_for(program, arguments)
    try:
        return subprocess.run(
            command,
            env={**environ, **variables},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=timeout,
            creationflags=processes.NO_WINDOW,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise SetupError(f"{program} did not run: {error}. Check that it works in a terminal.") from None


def version_of(program: Path, environ: Mapping[str, str]) -> str:
    answer = run_briefly(program, ["--version"], environ)
    if answer.returncode != 0 or not (version := re.search(r"\d+\.\d+\S*", answer.stdout)):
        problem = answer.stderr.strip()[-300:] or f"exit code {answer.returncode}"
        raise SetupError(f"{program} --version failed: {problem}. Check that it works in a terminal.")
    return version[0]
