"""Writes to a pipe so that a reader who has gone raises BrokenPipeError on every system."""

from __future__ import annotations

import errno
import io
import os
from typing import Any

# Windows reports a closed pipe as EINVAL. It does so for a bad file name too, so only a write itself may be asked.
CLOSED_PIPE = errno.EINVAL if os.name == "nt" else errno.EPIPE


def pipe_writer(descriptor: int) -> io.BufferedWriter:
    """Return a writer for a pipe's descriptor. Closing the writer leaves the descriptor open."""
    return io.BufferedWriter(_Pipe(descriptor, "w", closefd=False))


class _Pipe(io.FileIO):
    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno == CLOSED_PIPE:
                raise BrokenPipeError(errno.EPIPE, os.strerror(errno.EPIPE)) from None
            raise
