"""Serves a catalog on standard input and output until the input ends or a signal comes."""

from __future__ import annotations

import os
import signal
import threading

from hermes_codex.mcp.framing import read_frames
from hermes_codex.mcp.session import McpSession

TYPE_CHECKING = False
if TYPE_CHECKING:
    from hermes_codex.mcp.catalog import Catalog

STOP_PATIENCE = 1.5  # clients kill a server 2 s after they ask it to stop


class _Output:
    def __init__(self, descriptor: int) -> None:
        self._file = open(descriptor, "wb", buffering=0)  # noqa: SIM115 - open for the life of the process
        self._lock = threading.Lock()

    def write(self, frame: bytes) -> None:
        with self._lock:
            try:
                rest = memoryview(frame)
                while rest:
                    rest = rest[self._file.write(rest) :]
            except OSError:
                pass  # the client is gone, and the end of our input follows


def serve(catalog: Catalog) -> None:
    incoming, outgoing = _take_standard_streams()
    session = McpSession(catalog, _Output(outgoing).write)
    stopping = False

    def interrupt(*_: object) -> None:
        # Codex may send a signal and close our input together: the second must not cut the clean-up short.
        nonlocal stopping
        if not stopping:
            stopping = True
            raise KeyboardInterrupt

    try:
        for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"):
            if hasattr(signal, name):
                signal.signal(getattr(signal, name), interrupt)
        with open(incoming, "rb") as stream:
            for frame in read_frames(stream):
                session.receive(frame)
        stopping = True
    except (KeyboardInterrupt, OSError):
        stopping = True
    session.close(STOP_PATIENCE)


def _take_standard_streams() -> tuple[int, int]:
    """Return private copies of descriptors 0 and 1, so that no child process or stray print can corrupt the stream."""
    incoming, outgoing = os.dup(0), os.dup(1)
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    os.dup2(nothing, 1)
    os.close(nothing)
    return incoming, outgoing
