"""Holds a request's line and headers to a size and a time. They are read before any token is checked."""

from __future__ import annotations

import io
import socket
import time

from hermes_codex.web.http.messages import Refusal, error_response

_MAX_HEAD = 2**16


class HeadReader(io.BufferedReader):
    """A connection's incoming bytes. `readline`, with which http.server reads a head, raises Refusal past a limit."""

    def __init__(self, connection: socket.socket, patience: float) -> None:
        super().__init__(connection.makefile("rb", buffering=0))
        self._connection, self._patience = connection, patience
        self._deadline, self._size = 0.0, 0

    def await_head(self, idle_seconds: float) -> None:
        """Wait for the next request's first byte, from which its time counts. Raises TimeoutError if none comes."""
        self._connection.settimeout(idle_seconds)
        self.peek(1)
        self._deadline, self._size = time.monotonic() + self._patience, 0

    def readline(self, size: int | None = -1, /) -> bytes:
        line = bytearray()
        while not line.endswith(b"\n") and (waiting := self._next_bytes()):
            line += self.read(waiting.find(b"\n") + 1 or len(waiting))
            if self._size + len(line) > _MAX_HEAD:
                advice = f"The request line and headers are over {_MAX_HEAD:,} bytes. Put long content in the body."
                raise Refusal(error_response(431 if self._size else 414, "head too large", advice))
        self._size += len(line)
        return bytes(line)

    def _next_bytes(self) -> bytes:
        try:
            if (left := self._deadline - time.monotonic()) <= 0:
                raise TimeoutError
            self._connection.settimeout(left)
            return self.peek(1)
        except TimeoutError:
            advice = f"The headers did not arrive within {self._patience:g} s. Nothing was run. Send the request again."
            raise Refusal(error_response(408, "request timeout", advice)) from None
