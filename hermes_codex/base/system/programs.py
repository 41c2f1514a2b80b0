"""Finds other programs and runs them, without searching the current folder or letting cmd.exe act on arguments."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from hermes_codex.base.errors import SetupError
from hermes_codex.base.system import processes

SUFFIXES = (".exe", ".cmd", ".bat") if os.name == "nt" else ("",)
_CMD_SPECIAL = re.compile(r'[&|<>^%!"\r\n]')


def all_on_path(name: str, environ: Mapping[str, str]) -> Iterator[Path]:
    """Yield each match on PATH. Unlike `shutil.which`, skip the current folder, where an agent may have left one."""
    folders = [Path(entry.strip('"')) for entry in environ.get("PATH", "").split(os.pathsep)]
    suffixes = ("",) if name.lower().endswith(SUFFIXES) else SUFFIXES
    candidates = (folder / (name + suffix) for suffix in suffixes for folder in folders if folder.is_absolute())
    return (path for path in candidates if os.path.isfile(path) and os.access(path, os.X_OK))


def find_on_path(name: str, environ: Mapping[str, str]) -> Path | None:
    return next(all_on_path(name, environ), None)


def find_named(named: str, environ: Mapping[str, str]) -> Path | None:
    """Return the program that a user named, either by a path, which need not exist, or by a name on PATH."""
    return Path(named).expanduser().absolute() if os.path.dirname(named) else find_on_path(named, environ)


def lasting(program: Path, environ: Mapping[str, str]) -> Path:
    """Return a path that still reaches the program after a reboot. Its file name is kept, even if that is a link."""
    return lasting_folder(program.parent, environ) / program.name


def lasting_folder(folder: Path, environ: Mapping[str, str]) -> Path:
    """Return the folder, or where it really is if a link made for one shell leads there, as with fnm.

    Other links are kept, since they are the ones that survive an upgrade.
    """
    temporary = ["/tmp", "/run/user", *filter(None, map(environ.get, ("XDG_RUNTIME_DIR", "TMPDIR", "TEMP")))]
    is_passing = "fnm_multishells" in folder.parts or any(map(folder.is_relative_to, temporary))
    return folder.resolve() if is_passing else folder


def command_for(program: Path, arguments: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """Return the command line for a program, and the variables to add to its environment."""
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
    program: Path,
    arguments: Sequence[str],
    environ: Mapping[str, str],
    timeout: float = 20,
    answers: str = "",
    cwd: str | None = None,
) -> subprocess.CompletedProcess[str]:
    """Run a short command such as `--version`. Raises SetupError if it cannot run or does not end."""
    command, variables = command_for(program, arguments)
    try:
        return subprocess.run(
            command,
            env={**environ, **variables},
            cwd=cwd,
            input=answers,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=timeout,
            creationflags=processes.NO_WINDOW,
        )
    except subprocess.TimeoutExpired:  # its own text would quote the arguments, which may hold a secret
        raise SetupError(f"{program} did not end in {timeout:g} s. Check that it works in a terminal.") from None
    except OSError as error:
        raise SetupError(f"{program} did not run: {error}. Check that it works in a terminal.") from None


def version_of(program: Path, environ: Mapping[str, str]) -> str:
    answer = run_briefly(program, ["--version"], environ)
    if answer.returncode != 0 or not (version := re.search(r"\d+\.\d+\S*", answer.stdout)):
        problem = answer.stderr.strip()[-300:] or f"exit code {answer.returncode}"
        raise SetupError(f"{program} --version failed: {problem}. Check that it works in a terminal.")
    return version[0]
