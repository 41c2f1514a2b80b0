"""Process trees on Windows: the keeper joins a Job Object first, so nothing can start outside it."""

from __future__ import annotations

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from ctypes import c_size_t, c_uint32, c_uint64, c_void_p

from hermes_codex.base.system import windows

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import IO

assert sys.platform == "win32"

KILL_PATIENCE = 3.0
_PROCESS_ID_LIST, _EXTENDED_LIMITS = 3, 9
_KILL_ON_JOB_CLOSE = 0x2000
_PROCESS_TERMINATE = 0x1


class _Limits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION, of which only the flags matter here."""

    _fields_ = (
        ("times", c_uint64 * 2),
        ("flags", c_uint32),
        ("working_set", c_size_t * 2),
        ("process_limit", c_uint32),
        ("affinity", c_size_t),
        ("classes", c_uint32 * 2),
        ("io", c_uint64 * 6),
        ("memory", c_size_t * 4),
    )


class _ProcessIds(ctypes.Structure):
    _fields_ = (("assigned", c_uint32), ("listed", c_uint32), ("ids", c_size_t * 4096))


class WindowsTree:
    """An agent's process and its descendants, which all die with our process. Ours must have no other children."""

    def __init__(self) -> None:
        self._kernel = ctypes.WinDLL("kernel32", use_last_error=True)
        self._kernel.CreateJobObjectW.restype = self._kernel.OpenProcess.restype = c_void_p

    def start(self, argv: Sequence[str], cwd: str, env: Mapping[str, str], streams: Sequence[IO[bytes]]) -> None:
        self._job = c_void_p(windows.checked(self._kernel.CreateJobObjectW(None, None)))
        self._set_limits(_KILL_ON_JOB_CLOSE)
        windows.checked(self._kernel.AssignProcessToJobObject(self._job, c_void_p(-1)))  # -1 is this process
        stdin, stdout, stderr = streams
        self._leader = subprocess.Popen(
            argv, cwd=cwd, env=env, stdin=stdin, stdout=stdout, stderr=stderr, creationflags=subprocess.CREATE_NO_WINDOW
        )

    @property
    def exit_code(self) -> int | None:
        return self._leader.poll()

    def wait(self, timeout: float) -> bool:
        try:
            self._leader.wait(timeout)
        except subprocess.TimeoutExpired:
            return False
        return True

    def let_go(self) -> None:
        self._set_limits(0)

    def end(self, mark: str) -> None:
        """End the tree's processes one by one. Ending the whole job would end us before we could record it."""
        deadline = time.monotonic() + KILL_PATIENCE
        while (members := self._members()) and time.monotonic() < deadline:
            for pid in members:
                if process := self._kernel.OpenProcess(_PROCESS_TERMINATE, False, pid):
                    self._kernel.TerminateProcess(c_void_p(process), 1)
                    self._kernel.CloseHandle(c_void_p(process))
            time.sleep(0.02)

    def _members(self) -> list[int]:
        found = _ProcessIds()
        self._kernel.QueryInformationJobObject(
            self._job, _PROCESS_ID_LIST, ctypes.byref(found), ctypes.sizeof(found), None
        )
        return [pid for pid in found.ids[: found.listed] if pid != os.getpid()]

    def _set_limits(self, flags: int) -> None:
        limits = _Limits(flags=flags)
        size = ctypes.sizeof(limits)
        windows.checked(self._kernel.SetInformationJobObject(self._job, _EXTENDED_LIMITS, ctypes.byref(limits), size))


def end_marked(mark: str) -> None:
    """Do nothing: a dead keeper's job has already ended its processes."""


def end_kept(mark: str, keeper: int) -> None:
    """Kill a keeper, whose job then ends its tree. `keeper` is its process id, or 0 if that is unknown."""
    with contextlib.suppress(OSError):  # it has just exited
        if keeper:
            os.kill(keeper, signal.SIGTERM)
