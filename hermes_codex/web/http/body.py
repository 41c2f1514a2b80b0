"""Reads a request's body, plain or chunked, within a size and a time."""

from __future__ import annotations

import io
import re
import socket
import threading
import time
from email.message import Message as Headers

from hermes_codex.web.http.messages import Refusal, error_response, rpc_refusal

MAX_BODY = 2**20
_SMALL_BODY = 2**16
_MAX_CHUNK_LINE = 1024


def read_body(
    headers: Headers,
    source: io.BufferedIOBase,
    connection: socket.socket,
    patience: float,
    large_bodies: threading.Semaphore,
) -> bytes:
    """Return the request's body. Raises Refusal, after which the connection is out of step and must be closed.

    A large body is read only with a place from `large_bodies`, since its token has not been checked yet.
    """
    reader = _Reader(source, connection, time.monotonic() + patience, large_bodies)
    encoding, lengths = headers.get("Transfer-Encoding"), set(headers.get_all("Content-Length", ["0"]))
    try:
        if encoding is not None:
            if str(encoding).strip().lower() != "chunked":
                raise rpc_refusal(501, "That Transfer-Encoding is not supported. Use chunked, or Content-Length.")
            return _read_chunks(reader)
        length = str(lengths.pop()).strip()
        if lengths or not re.fullmatch(r"[0-9]{1,18}", length):
            raise rpc_refusal(400, "Content-Length must be given once, as a number of bytes.")
        if int(length) > MAX_BODY:
            raise _too_large()
        return reader.exactly(int(length))
    except TimeoutError:
        raise rpc_refusal(
            408, f"The body did not arrive within {patience:g} s. Nothing was run. Send it again."
        ) from None
    finally:
        reader.give_up_place()


def _read_chunks(reader: _Reader) -> bytes:
    body = bytearray()
    while True:
        size = re.fullmatch(rb"([0-9a-fA-F]{1,16})[ \t]*(;.*)?", reader.line())
        if size is None:
            raise _malformed()
        if (length := int(size[1], 16)) == 0:
            break
        if len(body) + length > MAX_BODY:
            raise _too_large()
        body += reader.exactly(length)
        if reader.line():
            raise _malformed()
    while reader.line():  # trailers
        pass
    return bytes(body)


class _Reader:
    """Reads a body by one deadline, so that a trickle cannot hold a thread."""

    def __init__(
        self, source: io.BufferedIOBase, connection: socket.socket, deadline: float, places: threading.Semaphore
    ) -> None:
        self._source, self._connection, self._deadline, self._places = source, connection, deadline, places
        self._size, self._has_place = 0, False

    def exactly(self, length: int) -> bytes:
        data = bytearray()
        while len(data) < length:
            if self._size >= _SMALL_BODY and not self._has_place:
                self._take_place()
            if (left := self._deadline - time.monotonic()) <= 0:
                raise TimeoutError
            self._connection.settimeout(left)
            if not (piece := self._source.read1(min(length - len(data), _SMALL_BODY))):
                raise rpc_refusal(400, "The body ended early. Nothing was run. Send it again, whole.")
            data += piece
            self._size += len(piece)
        return bytes(data)

    def line(self) -> bytes:
        data = b""
        while not data.endswith(b"\n"):
            if len(data) > _MAX_CHUNK_LINE:
                raise _malformed()
            data += self.exactly(1)
        return data.rstrip(b"\r\n")

    def give_up_place(self) -> None:
        if self._has_place:
            self._places.release()

    def _take_place(self) -> None:
        self._has_place = self._places.acquire(timeout=max(self._deadline - time.monotonic(), 0))
        if not self._has_place:
            advice = "Too many large requests are arriving at once. Nothing was done. Try again shortly."
            raise Refusal(error_response(503, "busy", advice))


def _too_large() -> Refusal:
    return rpc_refusal(413, f"The body is over {MAX_BODY:,} bytes. Put long content in a file, and send its path.")


def _malformed() -> Refusal:
    return rpc_refusal(400, "The chunked body is malformed. Each chunk needs its size in hexadecimal, then its bytes.")
