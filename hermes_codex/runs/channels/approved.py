"""Runs the commands that were approved, in a sandbox of their own.

Where anything is hidden, Codex lets an approved command write anywhere, but gives it no network and no read-only
folder. So the keeper runs it instead, through `codex sandbox`. The shell that Codex starts hands it over, and passes
its input, its output and its exit code on, so that to the agent it is an ordinary command.
"""

from __future__ import annotations

import contextlib
import os
import shlex
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from hermes_codex.base.files import Json
from hermes_codex.base.system import processes

_STOP_PATIENCE = 2.0
_NOT_STARTED = 126
# Only a command that Codex has let out of the sandbox can make a folder in the hatch.
_HAND_OVER = """\
if [ -w {hatch} ] && handed=$(mktemp -d {hatch}/XXXXXXXX); then
    printf '%s\\0' "${{BASH:-$ZSH_NAME}}" "$PWD" "${{BASH_EXECUTION_STRING:-$ZSH_EXECUTION_STRING}}" >"$handed/command"
    mkfifo "$handed/alive" "$handed/in" "$handed/out" && : >"$handed/ready" || exit {not_started}
    exec 8<&0 9>"$handed/alive"
    cat <&8 >"$handed/in" 2>/dev/null 9>&- &
    cat "$handed/out"
    kill $! 2>/dev/null
    exit "$(cat "$handed/code" || echo {not_started})"
fi
"""


def hand_over_script(hatch: Path) -> str:
    """Return the lines of a shell's prelude by which an approved command comes to the keeper."""
    return _HAND_OVER.format(hatch=shlex.quote(str(hatch)), not_started=_NOT_STARTED)


class ApprovedCommands:
    """Starts and ends approved commands. The plan has the `hatch`, and the `command` and `env` of their sandbox."""

    def __init__(self, plan: Json) -> None:
        self.hatch, self._sandbox, self._environ = Path(plan["hatch"]), plan["command"], os.environ | plan["env"]
        self.hatch.mkdir(parents=True, exist_ok=True)
        self._served = set(os.listdir(self.hatch))  # an earlier attempt's must not run again
        self._started: list[subprocess.Popen[bytes]] = []

    def start(
        self, words: Sequence[str], folder: str, stdin: int, output: int, code_file: Path
    ) -> subprocess.Popen[bytes]:
        """Start a command. Its exit code is written to `code_file`, since the keeper's reaper would take it from us."""
        noting = [] if sys.platform == "win32" else ["/bin/sh", "-c", '"$@"; echo $? >"$0"', str(code_file)]
        process = subprocess.Popen(
            [*noting, *self._sandbox, "-C", folder, "--", *words],
            cwd=folder,
            env=self._environ,
            stdin=stdin,
            stdout=output,
            stderr=output,
            start_new_session=True,
            creationflags=processes.NO_WINDOW,
        )
        self._started.append(process)
        return process

    def tend(self) -> None:
        """Take on each command that a shell has handed over since the last call."""
        with contextlib.suppress(OSError):
            for name in set(os.listdir(self.hatch)) - self._served:
                if (self.hatch / name / "ready").exists():
                    self._served.add(name)
                    threading.Thread(target=self._serve, args=(self.hatch / name,), daemon=True).start()

    def end_all(self) -> None:
        for process in self._started:
            _end(process)

    def _serve(self, handed: Path) -> None:
        shell, folder, script, _ = os.fsdecode((handed / "command").read_bytes()).split("\0")
        with (
            open(handed / "alive", "rb") as alive,
            open(handed / "in", "rb") as stdin,
            open(handed / "out", "wb") as out,
        ):
            try:
                process = self.start([shell, "-c", script], folder, stdin.fileno(), out.fileno(), handed / "code")
            except OSError as error:
                out.write(f"The approved command was not started: {error}\n".encode())
                return
            watcher = threading.Thread(target=_end_with_shell, args=(process, alive), daemon=True)
            watcher.start()
            process.wait()
            out.close()
            watcher.join()


def _end_with_shell(process: subprocess.Popen[bytes], alive: BinaryIO) -> None:
    alive.read()  # the shell writes nothing, and its end closes when it exits or Codex ends it
    _end(process)


def _end(process: subprocess.Popen[bytes]) -> None:
    """End a sandbox and all in it. A signal to Codex alone would leave its command running."""
    if process.poll() is not None:
        return
    if sys.platform == "win32":
        process.kill()
        return
    with contextlib.suppress(OSError):
        os.killpg(process.pid, signal.SIGTERM)
        try:
            process.wait(_STOP_PATIENCE)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
