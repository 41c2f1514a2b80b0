"""Starts keepers, one ahead of need, so that no task waits for Python to load."""

from __future__ import annotations

import contextlib
import json
import subprocess
import threading
from collections.abc import Mapping

from hermes_codex.base.system import processes


class Keepers:
    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = environ
        self._lock = threading.Lock()
        self._spare: subprocess.Popen[bytes] | None = None
        self._closed = False

    def assign(self, attempt_folder: str) -> subprocess.Popen[bytes]:
        with self._lock:
            keeper, self._spare = self._spare, None
        if keeper is None or keeper.poll() is not None:
            keeper = self._start()
        assert keeper.stdin
        with contextlib.suppress(OSError), keeper.stdin:  # if it has died, the attempt notices and asks again
            keeper.stdin.write(json.dumps(attempt_folder).encode() + b"\n")
        return keeper

    def warm_up(self) -> None:
        with self._lock, contextlib.suppress(OSError):  # `assign` reports it, if it lasts
            if self._spare is None and not self._closed:
                self._spare = self._start()

    def close(self) -> None:
        with self._lock:
            spare, self._spare, self._closed = self._spare, None, True
        if spare:
            spare.communicate()

    def _start(self) -> subprocess.Popen[bytes]:
        command = processes.command_to_run("hermes_codex.runs.keeper")
        return processes.start_detached(command, self._environ, stdin=subprocess.PIPE)
