"""Starts processes that show no window, and those that outlive us."""

from __future__ import annotations

import contextlib
import os
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from hermes_codex.base.code_root import CODE_ROOT

NO_WINDOW = 0  # `creationflags` for any helper program
if sys.platform == "win32":
    NO_WINDOW = subprocess.CREATE_NO_WINDOW


def command_to_run(module: str) -> list[str]:
    """Return the command that calls `main` in one of our modules, in a Python of its own."""
    # A virtual environment's python.exe is a launcher, whose Job Object would tie the process to it.
    python = getattr(sys, "_base_executable", sys.executable) if sys.platform == "win32" else sys.executable
    script = f"import sys; sys.path.append(sys.argv[1]); from {module} import main; main()"
    # Isolated and without site-packages: nothing in the workspace or the environment decides what it loads.
    return [python, "-I", "-S", "-c", script, str(CODE_ROOT)]


def start_detached(
    command: Sequence[str], environ: Mapping[str, str], *, stdin: int = subprocess.DEVNULL, cwd: str | None = None
) -> subprocess.Popen[bytes]:
    def start(folder: str, **how: Any) -> subprocess.Popen[bytes]:
        nowhere = subprocess.DEVNULL
        return subprocess.Popen(command, env=environ, cwd=folder, stdin=stdin, stdout=nowhere, stderr=nowhere, **how)

    if sys.platform == "win32":
        folder = cwd or os.path.dirname(command[0])  # a process's folder cannot be deleted or renamed
        hidden = NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
        try:
            return start(folder, creationflags=hidden | subprocess.CREATE_BREAKAWAY_FROM_JOB)
        except PermissionError:  # we are in a job that lets nothing leave it
            return start(folder, creationflags=hidden)
    return start(cwd or os.sep, start_new_session=True)


def start_lasting(command: Sequence[str], environ: Mapping[str, str], cwd: str) -> Callable[[], bool]:
    """Start a process that outlives us and our parent. Return a function that tells whether it has ended."""
    if sys.platform == "win32":
        from hermes_codex.base.system import windows_jobs  # ctypes is slow to load

        with contextlib.suppress(OSError):  # there is no desktop, as over SSH
            if windows_jobs.holds_our_children():
                return windows_jobs.start_from_desktop(command, environ, cwd)
    process = start_detached(command, environ, cwd=cwd)
    return lambda: process.poll() is not None
