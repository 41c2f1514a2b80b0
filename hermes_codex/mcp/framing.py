"""Cuts a byte stream into messages: one a line, or each after a `Content-Length` header."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import BinaryIO

MAX_FRAME = 16 * 1024 * 1024
_BOM = b"\xef\xbb\xbf"
_CHUNK = 64 * 1024


class Frame:
    """A message's bytes, or the `fault` that lost them. A reply goes out in the same framing."""

    def __init__(self, body: bytes, *, headed: bool, fault: str = "") -> None:
        self.body = body
        self.headed = headed
        self.fault = fault


def wrap(body: bytes, *, headed: bool) -> bytes:
    return b"Content-Length: %d\r\n\r\n%b" % (len(body), body) if headed else body + b"\n"


def read_frames(stream: BinaryIO) -> Iterator[Frame]:
    """Yield every frame until the input ends. A bad frame does not affect the next one."""
    room = len(_BOM) + MAX_FRAME + len(b"\r\n")
    while line := stream.readline(room):
        body = line.removeprefix(_BOM).rstrip(b"\r\n")
        if len(body) > MAX_FRAME:
            yield _too_large(headed=False)
            while line and not line.endswith(b"\n"):
                line = stream.readline(_CHUNK)
        elif body[:15].lower().startswith((b"content-length:", b"content-type:")):
            yield from _read_headed(stream, body)
        elif body.strip():
            yield Frame(body, headed=False)


def _read_headed(stream: BinaryIO, header: bytes) -> Iterator[Frame]:
    length = None
    while header[:1].isalpha():
        name, _, value = header.partition(b":")
        if name.lower() == b"content-length" and value.strip().isdigit() and len(value) < 20:
            length = int(value)
        header = stream.readline(_CHUNK).strip()
    if length is None or header:
        fault = "The frame's headers are wrong. Send Content-Length with the size in bytes, a blank line, the JSON."
        yield Frame(b"", headed=True, fault=fault)
    elif length > MAX_FRAME:
        yield _too_large(headed=True)
        while length and (skipped := stream.read(min(length, _CHUNK))):
            length -= len(skipped)
    elif len(body := stream.read(length)) == length:
        yield Frame(body, headed=True)


def _too_large(*, headed: bool) -> Frame:
    return Frame(b"", headed=headed, fault=f"The message is over the limit of {MAX_FRAME:,} bytes. Send a smaller one.")
