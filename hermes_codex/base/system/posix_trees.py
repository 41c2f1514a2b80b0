"""Process trees on Linux and macOS.

A process group is not enough: Codex gives each shell command a session of its own. A tree is everything that
descends from the keeper, plus everything that carries the run's mark in its environment.
"""

from __future__ import annotations

import contextlib
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import IO

assert sys.platform != "win32"

GRACE = 2.5  # for the agent to stop by itself, which leaves its thread in good order
KILL_PATIENCE = 2.0
_PR_SET_CHILD_SUBREAPER = 36


class PosixTree:
    """An agent's process and its descendants. It reaps every child, so our process must have no others."""

    def __init__(self) -> None:
        self.exit_code: int | None = None
        self._leader = 0
        self._exited = threading.Event()
        if sys.platform == "linux":  # orphans then become our children, not init's
            import ctypes

            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)

    def start(self, argv: Sequence[str], cwd: str, env: Mapping[str, str], streams: Sequence[IO[bytes]]) -> None:
        """Start the agent. This avoids `subprocess`, which would add a tenth to each keeper's memory."""
        redirections = [(os.POSIX_SPAWN_DUP2, stream.fileno(), number) for number, stream in enumerate(streams)]
        ignored_by_python = (signal.SIGPIPE, signal.SIGXFSZ)
        named = {name: value for name, value in env.items() if name}  # a process can inherit a nameless one
        os.chdir(cwd)
        self._leader = os.posix_spawn(
            argv[0], list(argv), named, file_actions=redirections, setpgroup=0, setsigdef=ignored_by_python
        )
        threading.Thread(target=self._reap, name="reaper", daemon=True).start()

    def wait(self, timeout: float) -> bool:
        return self._exited.wait(timeout)

    def let_go(self) -> None:
        pass

    def end(self, mark: str) -> None:
        # macOS has no subreaper, so descendants are noted while their parents still live.
        known = _members(mark, {os.getpid()}) if sys.platform != "linux" else set()
        deadline = time.monotonic() + GRACE
        while not self._exited.is_set() and time.monotonic() < deadline:
            _signal(self._leader, signal.SIGINT)  # again and again: Codex misses one that comes early
            self.wait(0.25)
        end_marked(mark, {os.getpid(), *known})
        self.wait(KILL_PATIENCE)

    def _reap(self) -> None:
        with contextlib.suppress(ChildProcessError):
            while True:
                pid, status = os.wait()
                if pid == self._leader:
                    self.exit_code = os.waitstatus_to_exitcode(status)
                    self._exited.set()


def end_marked(mark: str, roots: set[int] | None = None) -> None:
    """Kill the processes with `mark` in their environment, those in `roots` but ourselves, and their descendants."""
    deadline = time.monotonic() + KILL_PATIENCE
    while (members := _members(mark, roots or set())) and time.monotonic() < deadline:
        for pid in members:
            _signal(pid, signal.SIGKILL)
        time.sleep(0.005)


def end_kept(mark: str, keeper: int) -> None:
    """Kill a keeper and its whole tree from outside. `keeper` is its process id, or 0 if that is unknown."""
    end_marked(mark, {keeper} - {0})


def _members(mark: str, roots: set[int]) -> set[int]:
    table = list(_process_table(mark.encode()))
    members = {pid for pid, _, marked in table if marked or pid in roots}
    while children := {pid for pid, parent, _ in table if parent in members} - members:
        members |= children
    return members - {os.getpid()}


def _process_table(mark: bytes) -> Iterator[tuple[int, int, bool]]:
    """Yield each living process as its id, its parent's id, and whether it carries the mark."""
    if sys.platform == "linux":
        for name in filter(str.isdecimal, os.listdir("/proc")):
            fields = _proc_file(name, "stat").rpartition(b")")[2].split()
            if fields and fields[0] != b"Z":
                yield int(name), int(fields[1]), mark in _proc_file(name, "environ").split(b"\0")
    else:
        import subprocess

        with subprocess.Popen(["/bin/ps", "-axEww", "-o", "pid=,ppid=,stat=,command="], stdout=subprocess.PIPE) as ps:
            rows = [line.split() for line in ps.communicate()[0].split(b"\n")]
        for row in rows:
            if len(row) > 2 and (row[0] + row[1]).isdigit() and not row[2].startswith(b"Z") and int(row[0]) != ps.pid:
                yield int(row[0]), int(row[1]), mark in row


def _proc_file(pid: str, name: str) -> bytes:
    try:
        with open(f"/proc/{pid}/{name}", "rb") as file:
            return file.read()
    except OSError:
        return b""  # gone, or another user's


def _signal(pid: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.kill(pid, number)
