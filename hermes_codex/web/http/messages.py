"""A request and a response, as routes see them."""

from __future__ import annotations

import contextlib
import itertools
import threading
from collections.abc import Generator, Iterator, Mapping
from dataclasses import dataclass, field
from email.message import Message as Headers
from typing import Any, Protocol

from hermes_codex.base import jsonrpc
from hermes_codex.base.errors import InvalidParams, InvalidRequest
from hermes_codex.base.files import Json
from hermes_codex.base.words import with_parts

JSON_TYPE, EVENT_STREAM = "application/json", "text/event-stream"
_WHOLE_BODY = 2**20  # a list of up to this many bytes is sent in one piece, with its length
_ERROR_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "5"}}


class Caller(Protocol):
    """The other end of the connection."""

    def still_there(self) -> bool: ...

    def wait(self, done: threading.Event, seconds: float) -> None:
        """Wait for `done` on the caller's behalf. Past a moment, this commits the reply to be JSON on HTTP 200."""

    def seat(self) -> contextlib.AbstractContextManager[None]:
        """Reserve room for one stream, ahead of its `seated` response. Raises Unavailable if there is none."""

    def server_is_closing(self) -> bool: ...


@dataclass(frozen=True)
class Request:
    method: str
    path: str  # still percent-encoded
    query: Mapping[str, str]
    headers: Headers
    body: bytes
    caller: Caller
    base_url: str  # as the caller addressed us
    peer: str
    server_url: str = ""  # where we listen, whatever the caller says

    @property
    def bearer(self) -> str:
        scheme, _, credential = self.header("Authorization").partition(" ")
        return credential.strip() if scheme.lower() == "bearer" else ""

    def header(self, name: str) -> str:
        return str(self.headers.get(name, "")).strip()

    def json(self) -> Json:
        """Return the body as an object, or an empty one if there is no body."""
        value = jsonrpc.decode(self.body) if self.body else {}
        if not isinstance(value, dict):
            raise InvalidRequest("The body must be a JSON object.")
        jsonrpc.check_values(value)
        return value

    def optional_number(self, name: str) -> int | None:
        return self.number(name, 0, 0, 2**53) if name in self.query else None

    def number(self, name: str, default: int, least: int, most: int) -> int:
        """Return a whole number from the query, brought within bounds."""
        try:
            return min(max(int(self.query.get(name) or default), least), most)
        except ValueError:
            raise InvalidParams(f'"{name}" must be a whole number.') from None


@dataclass(frozen=True)
class Response:
    # A generator is a stream. It must yield at least every few seconds, or a caller who has left goes unnoticed.
    body: bytes | Generator[bytes, None, None]
    status: int = 200
    content_type: str = JSON_TYPE
    headers: Mapping[str, str] = field(default_factory=dict)
    seated: bool = False  # a stream that needs no room or has found its own, and ends itself when the server closes


class Refusal(Exception):
    """Ends a request early with this response."""

    def __init__(self, response: Response) -> None:
        self.response = response


def holding(held: contextlib.ExitStack, pieces: Generator[bytes, None, None]) -> Generator[bytes, None, None]:
    """Return a stream of `pieces` that closes `held` when they end or are abandoned."""

    def relay() -> Generator[bytes, None, None]:
        with held, contextlib.closing(pieces):
            yield b""
            yield from pieces

    stream = relay()
    next(stream)  # closing a generator that has not begun would run none of it
    return stream


def event_frame(value: object) -> bytes:
    return b"data: %s\n\n" % jsonrpc.encode(value)


def json_response(value: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """Return `value` as a JSON response. An iterator in it becomes an array, of which one item is held at a time."""
    pieces, start, size = _json_pieces(value), list[bytes](), 0
    for piece in pieces:
        start.append(piece)
        if size > _WHOLE_BODY:
            return Response((one for one in itertools.chain(start, pieces)), status, headers=headers or {}, seated=True)
        size += len(piece)
    return Response(b"".join(start), status, headers=headers or {})


def worded_response(value: Json) -> Response:
    """Return a JSON response with the parts of the bridge's own texts beside them, for the dashboard to word."""
    return json_response(with_parts(value))


def _json_pieces(value: Any) -> Iterator[bytes]:
    if isinstance(value, Iterator):
        yield b"["
        yield from ((b"," if number else b"") + jsonrpc.encode(item) for number, item in enumerate(value))
        yield b"]"
    elif _holds_iterator(value):
        for number, (name, inner) in enumerate(value.items()):
            yield (b"," if number else b"{") + jsonrpc.encode(name) + b":"
            yield from _json_pieces(inner)
        yield b"}"
    else:
        yield jsonrpc.encode(value)


def _holds_iterator(value: object) -> bool:
    return isinstance(value, Iterator) or (isinstance(value, dict) and any(map(_holds_iterator, value.values())))


def error_response(status: int, error: str, message: str = "", headers: Mapping[str, str] | None = None) -> Response:
    body = with_parts({"error": error, "message": message or error})
    return json_response(body, status, headers or _ERROR_HEADERS.get(status))


def rpc_refusal(status: int, message: str, code: int = jsonrpc.INVALID_REQUEST) -> Refusal:
    """Return a JSON-RPC refusal for a body that cannot be read, and so has no id to answer to."""
    return Refusal(json_response(jsonrpc.error(None, code, message), status))
