"""One JSON request over HTTP. It uses no proxy and follows no redirect, so a token goes only where it was sent."""

from __future__ import annotations

import contextlib
import http.client
import io
import socket
import time
from collections.abc import Mapping
from dataclasses import dataclass
from threading import Event
from typing import Any
from urllib.parse import urlsplit

from hermes_codex import jsonrpc
from hermes_codex.errors import BridgeError, ParseError, Unavailable

MAX_RESPONSE = 64 * 1024 * 1024
CONNECT_TIMEOUT = 10.0
_GLANCE = 0.025  # how often a waiting request looks at its abort flag: no portable call wakes a blocked socket


class NotSent(Unavailable):
    """The request certainly did not arrive, so it is safe to send again."""


class NoAnswer(BridgeError):
    """The request may have arrived and been acted on."""


@dataclass(frozen=True)
class Response:
    status: int
    body: Any  # None unless it was JSON


def request_json(
    method: str,
    url: str,
    body: object = None,
    *,
    timeout: float,
    token: str = "",
    headers: Mapping[str, str] | None = None,
    connect_timeout: float = CONNECT_TIMEOUT,
    abort: Event | None = None,
) -> Response:
    """The response, whatever its status. `timeout` covers the whole exchange; setting `abort` ends the wait."""
    deadline, abort = time.monotonic() + timeout, abort or Event()
    data = None if body is None else jsonrpc.encode(body)
    fields = {"Accept": "application/json", "Connection": "close", **(headers or {})}
    fields |= {"Content-Type": "application/json"} if data else {}
    fields |= {"Authorization": f"Bearer {token}"} if token else {}
    connection, target = _connect(url, min(timeout, connect_timeout))
    with contextlib.closing(connection):
        if abort.is_set():
            raise NotSent("it was cancelled")
        try:
            with contextlib.suppress(ConnectionError):  # a server may refuse, and say why, before it has read it all
                connection.request(method, target, data, fields)
            return _read_response(_Incoming(connection.sock, deadline, abort), method)
        except (http.client.InvalidURL, UnicodeError):
            raise NotSent("the URL or a header holds a character that HTTP does not allow") from None
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise NoAnswer(_reason(error)) from None


def _connect(url: str, timeout: float) -> tuple[http.client.HTTPConnection, str]:
    try:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError("the URL must look like http://HOST:PORT")
        kind = http.client.HTTPSConnection if parts.scheme == "https" else http.client.HTTPConnection
        connection = kind(parts.hostname, parts.port or kind.default_port, timeout=max(timeout, _GLANCE))
        connection.connect()
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise NotSent(_reason(error)) from None
    return connection, (parts.path or "/") + (f"?{parts.query}" if parts.query else "")


class _Incoming(io.RawIOBase):
    """A socket's incoming bytes, until a deadline or an abort."""

    def __init__(self, source: socket.socket, deadline: float, abort: Event) -> None:
        source.settimeout(_GLANCE)
        self._source = source
        self._deadline = deadline
        self._abort = abort

    def makefile(self, _mode: str) -> io.BufferedReader:
        """All that HTTPResponse asks of a socket."""
        return io.BufferedReader(self)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._abort.is_set() and time.monotonic() < self._deadline:
            with contextlib.suppress(TimeoutError):
                return self._source.recv_into(buffer)
        raise TimeoutError("it was cancelled" if self._abort.is_set() else "timed out")


def _read_response(incoming: Any, method: str) -> Response:
    with http.client.HTTPResponse(incoming, method=method) as response:
        response.begin()
        data = bytearray()
        while chunk := response.read(1 << 16):
            data += chunk
            if len(data) > MAX_RESPONSE:
                raise ValueError(f"the response is over {MAX_RESPONSE:,} bytes")
        if response.length:
            raise ValueError("the response was cut short")
    try:
        return Response(response.status, jsonrpc.decode(bytes(data)))
    except ParseError:
        return Response(response.status, None)


def _reason(error: Exception) -> str:
    return str(getattr(error, "strerror", None) or error)[:200] or type(error).__name__
