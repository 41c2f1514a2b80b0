"""Checks process ids, for the places where no lock or Job Object can be used instead."""

from __future__ import annotations

import contextlib
import os
import sys

_QUERY_LIMITED_INFORMATION, _ACCESS_DENIED, _STILL_ACTIVE = 0x1000, 5, 259


def is_running(pid: object) -> bool:
    """Return True if a process has this id. A reused id counts as running, so only False is certain."""
    if not isinstance(pid, int) or not 0 < pid < 2**31:
        return False
    if sys.platform == "win32":  # where os.kill(pid, 0) is no probe: it sends Ctrl+C
        import ctypes

        kernel = ctypes.WinDLL("kernel32", use_last_error=True)
        kernel.OpenProcess.restype = ctypes.c_void_p
        process = ctypes.c_void_p(kernel.OpenProcess(_QUERY_LIMITED_INFORMATION, False, pid))
        if not process:
            return ctypes.get_last_error() == _ACCESS_DENIED
        exit_code = ctypes.c_uint32(_STILL_ACTIVE)
        kernel.GetExitCodeProcess(process, ctypes.byref(exit_code))
        kernel.CloseHandle(process)
        return exit_code.value == _STILL_ACTIVE
    with contextlib.suppress(ProcessLookupError):
        with contextlib.suppress(PermissionError):  # another user's
            os.kill(pid, 0)
        return not _is_zombie(pid)
    return False


def _is_zombie(pid: int) -> bool:
    """Return True if the process has ended but is not reaped, which a container's first process may never do."""
    with contextlib.suppress(OSError), open(f"/proc/{pid}/stat", "rb") as file:
        return file.read().rpartition(b")")[2].split()[:1] == [b"Z"]
    return False
