"""Deals with the machine's sleep: a clock that does not count it, and a way to keep the machine awake."""

from __future__ import annotations

import contextlib
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    import subprocess

_WINDOWS_CONTINUOUS, _WINDOWS_SYSTEM_REQUIRED = 0x80000000, 1

if sys.platform == "win32":

    def awake_time() -> float:
        """Return a monotonic time in seconds that stands still during sleep, as Python's own does not on Windows."""
        import ctypes

        ticks = ctypes.c_uint64()
        ctypes.windll.kernel32.QueryUnbiasedInterruptTime(ctypes.byref(ticks))
        return ticks.value / 1e7

else:

    def awake_time() -> float:
        """Return a monotonic time in seconds that stands still during sleep."""
        return time.monotonic()


class Vigil:
    """Keeps the machine from idle sleep, until told otherwise or the process ends. Use it from one lasting thread."""

    def __init__(self) -> None:
        self._is_kept = False
        self._helper: subprocess.Popen[bytes] | None = None

    def keep(self, is_wanted: bool) -> None:
        if is_wanted == self._is_kept:
            return
        self._is_kept = is_wanted
        if sys.platform == "win32":
            import ctypes

            state = _WINDOWS_CONTINUOUS | (_WINDOWS_SYSTEM_REQUIRED if is_wanted else 0)
            ctypes.windll.kernel32.SetThreadExecutionState(ctypes.c_uint32(state))
        elif is_wanted:
            self._start_helper()
        elif self._helper:
            self._helper.communicate()
            self._helper = None

    def _start_helper(self) -> None:
        """Start the system's tool on a `cat` that ends when we close its input."""
        import subprocess  # only now: a keeper of a short run does without

        reason = ("--who=hermes-codex-bridge", "--why=A task is running or waiting")
        tool = ["caffeinate", "-i"] if sys.platform == "darwin" else ["systemd-inhibit", "--what=idle", *reason]
        with contextlib.suppress(OSError):  # a server has no such tool, and does not sleep
            quiet = subprocess.DEVNULL
            self._helper = subprocess.Popen([*tool, "cat"], stdin=subprocess.PIPE, stdout=quiet, stderr=quiet)
