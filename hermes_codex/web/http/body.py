"""Reads a request's body, plain or chunked, within a size and a time."""

from __future__ import annotations

import io
import re
import socket
import time
from email.message import Message as Headers

from hermes_codex.web.http.messages import Refusal, rpc_refusal

MAX_BODY = 2**20
_MAX_CHUNK_LINE = 1024


def read_body(headers: Headers, source: io.BufferedIOBase, connection: socket.socket, patience: float) -> bytes:
    """Raises Refusal, after which the connection is out of step and must be closed."""
    reader = _Reader(source, connection, time.monotonic() + patience)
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
    """One deadline for the whole body, so that a trickle cannot hold a thread."""

    def __init__(self, source: io.BufferedIOBase, connection: socket.socket, deadline: float) -> None:
        self._source, self._connection, self._deadline = source, connection, deadline

    def exactly(self, length: int) -> bytes:
        data = bytearray()
        while len(data) < length:
            if (left := self._deadline - time.monotonic()) <= 0:
                raise TimeoutError
            self._connection.settimeout(left)
            if not (piece := self._source.read1(length - len(data))):
                raise rpc_refusal(400, "The body ended early. Nothing was run. Send it again, whole.")
            data += piece
        return bytes(data)

    def line(self) -> bytes:
        data = b""
        while not data.endswith(b"\n"):
            if len(data) > _MAX_CHUNK_LINE:
                raise _malformed()
            data += self.exactly(1)
        return data.rstrip(b"\r\n")


def _too_large() -> Refusal:
    return rpc_refusal(413, f"The body is over {MAX_BODY:,} bytes. Put long content in a file, and send its path.")


def _malformed() -> Refusal:
    return rpc_refusal(400, "The chunked body is malformed. Each chunk needs its size in hexadecimal, then its bytes.")
