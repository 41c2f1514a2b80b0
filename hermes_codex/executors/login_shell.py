"""Learns what the person's shell start-up files export, so that no command of a run has to read those files."""

from __future__ import annotations

import contextlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from hermes_codex.access.credentials import home_in, shell_files

_PATIENCE, _FRESH_FOR = 10.0, 600.0
_MARK = b"hermes-codex-exports:"
_PRINT = f"import json, os; print({_MARK.decode()!r} + json.dumps(dict(os.environ)))"
_READ_RC = {"bash": '[ -z "$BASH_ENV" ] && . ~/.bashrc', "zsh": '. "${ZDOTDIR:-$HOME}/.zshrc"', "sh": ":"}
_OF_THE_MOMENT = ("_", "PWD", "OLDPWD", "SHLVL", "LC_CTYPE")


@dataclass(frozen=True)
class LoginShell:
    """The shell in which an agent runs commands, and what its start-up files add to our environment."""

    name: str = ""  # "bash", "zsh" or "sh"; none on Windows
    exports: Mapping[str, str] = field(default_factory=dict)

    def over(self, environ: Mapping[str, str]) -> dict[str, str]:
        """Return the environment with the exports, as a command has it: its PATH is the shell's, and then ours."""
        paths = filter(None, (self.exports.get("PATH"), environ.get("PATH")))
        return {**environ, **self.exports, "PATH": os.pathsep.join(paths)}


class LoginShellReader:
    """Reads a login shell's exports, and keeps them until a start-up file changes, since that can take seconds."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._known: tuple[object, float, LoginShell] = (None, 0.0, LoginShell())

    def read(self, environ: Mapping[str, str]) -> LoginShell:
        if sys.platform == "win32":
            return LoginShell()
        stamp = [(path, path.stat().st_mtime_ns) for path in shell_files(home_in(environ)) if path.exists()]
        with self._lock:
            if self._known[0] != stamp or time.monotonic() >= self._known[1]:
                self._known = (stamp, time.monotonic() + _FRESH_FOR, _ask(environ))
            return self._known[2]


def shell_command(script: str, *, as_login: bool) -> list[str]:
    """Return the command line that runs a script in the agent's shell, with `as_login` after the start-up files."""
    program = _program()
    return [program, "-lc", f"{_READ_RC[os.path.basename(program)]}; {script}"] if as_login else [program, "-c", script]


def exported(variables: Mapping[str, str]) -> str:
    """Return the lines of a script that export these variables."""
    own_tools = {"PATH": ':"$PATH"'}  # an agent adds folders of its own
    return "".join(f"export {name}={shlex.quote(text)}{own_tools.get(name, '')}\n" for name, text in variables.items())


def _program() -> str:
    """Return the account's shell if Codex can use it, or else the one that Codex falls back to."""
    if sys.platform != "win32":
        import pwd

        with contextlib.suppress(KeyError):
            if os.path.basename(own := pwd.getpwuid(os.getuid()).pw_shell) in _READ_RC:
                return own
    usual = ("/bin/zsh", "/bin/bash") if sys.platform == "darwin" else ("/bin/bash", "/bin/zsh")
    return next(filter(os.path.exists, usual), "/bin/sh")


def _ask(environ: Mapping[str, str]) -> LoginShell:
    command = [*shell_command('exec "$0" -I -S -c "$1"', as_login=True), sys.executable, _PRINT]
    name = os.path.basename(command[0])
    # A file, since a daemon that the start-up files launch would keep a pipe open.
    with contextlib.suppress(OSError, ValueError, subprocess.TimeoutExpired), tempfile.TemporaryFile() as printed:
        quiet = subprocess.DEVNULL
        subprocess.run(
            command,
            env=environ,
            cwd=home_in(environ),
            stdin=quiet,
            stdout=printed,
            stderr=quiet,
            timeout=_PATIENCE,
            start_new_session=True,
        )
        printed.seek(0)
        found = json.loads(printed.read().rpartition(_MARK)[2].partition(b"\n")[0])
        names = (one for one in found if re.fullmatch(r"[A-Za-z_]\w*", one, re.ASCII) and one not in _OF_THE_MOMENT)
        return LoginShell(name, {one: found[one] for one in names if found[one] != environ.get(one)})
    return LoginShell(name)
