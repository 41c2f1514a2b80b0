"""Makes one HTTP request. It uses no proxy and follows no redirect, so a token goes only where it was sent."""

from __future__ import annotations

import contextlib
import http.client
import io
import socket
import ssl
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from threading import Event
from typing import Any
from urllib.parse import urlsplit

from hermes_codex.base import jsonrpc
from hermes_codex.base.errors import BridgeError, ParseError, Unavailable
from hermes_codex.base.system.wakefulness import awake_time

MAX_RESPONSE = 64 * 1024 * 1024
CONNECT_TIMEOUT = 10.0
_GLANCE = 0.025  # how often a waiting request looks at its abort flag: no portable call wakes a blocked socket
_STREAM_GLANCE = 0.25  # there may be hundreds of these, for hours
_LONG_WAIT = 5.0  # after this, a request that is still waiting looks as seldom as a stream
_MAX_ADDRESSES = 4


class NotSent(Unavailable):
    """The request certainly did not arrive, so it is safe to send again."""


class NotPermitted(NotSent):
    """None of the host's addresses may be connected to."""


class NoAnswer(BridgeError):
    """The request may have arrived and been acted on."""


@dataclass(frozen=True)
class JsonReply:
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
) -> JsonReply:
    """Send JSON and return the response, whatever its status. `timeout` covers all of it, and `abort` ends it."""
    data = None if body is None else jsonrpc.encode(body)
    fields = {"Accept": "application/json", **(headers or {})}
    fields |= {"Content-Type": "application/json"} if data else {}
    fields |= {"Authorization": f"Bearer {token}"} if token else {}
    given_up = (abort or Event()).is_set
    reply = open_request(method, url, data, fields, timeout=timeout, connect_timeout=connect_timeout, given_up=given_up)
    with contextlib.closing(reply):
        try:
            return JsonReply(reply.status, jsonrpc.decode(reply.read_all()))
        except ParseError:
            return JsonReply(reply.status, None)


class OpenReply:
    """A response whose body is still to be read."""

    def __init__(self, connection: http.client.HTTPConnection, response: http.client.HTTPResponse) -> None:
        self._connection, self._response = connection, response
        self.status = response.status
        self.content_type = response.headers.get_content_type()
        self.is_stream = response.length is None

    def pieces(self) -> Iterator[bytes]:
        """Yield the pieces of the body as they come. Raises NoAnswer if the body breaks off."""
        with _after_sending():
            while piece := self._response.read1(1 << 16):
                yield piece
            if self._response.length:
                raise ValueError("the response was cut short")

    def read_all(self) -> bytes:
        data = bytearray()
        for piece in self.pieces():
            data += piece
            if len(data) > MAX_RESPONSE:
                raise NoAnswer(f"the response is over {MAX_RESPONSE:,} bytes")
        return bytes(data)

    def close(self) -> None:
        self._response.close()
        self._connection.close()


def open_request(
    method: str,
    url: str,
    data: bytes | None,
    headers: Mapping[str, str],
    *,
    timeout: float,
    connect_timeout: float = CONNECT_TIMEOUT,
    each_read: bool = False,
    given_up: Callable[[], bool] = lambda: False,
    permit: Callable[[str], bool] | None = None,
) -> OpenReply:
    """Send a request. `timeout` covers all of it, or with `each_read` each silence. `permit` picks addresses."""
    deadline = awake_time() + timeout
    connection, target = _connect(url, max(min(timeout, connect_timeout), _GLANCE), permit)
    with contextlib.ExitStack() as on_failure, _after_sending():
        on_failure.callback(connection.close)
        if given_up():
            raise NotSent("it was cancelled")
        with contextlib.suppress(ConnectionError):  # a server may refuse, and say why, before it has read it all
            connection.request(method, target, data, {"Connection": "close", **headers})
        incoming: Any = _Incoming(connection.sock, deadline, given_up, timeout if each_read else 0)
        response = http.client.HTTPResponse(incoming, method=method)
        response.begin()
        on_failure.pop_all()
    return OpenReply(connection, response)


def is_http_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def permitted_addresses(url: str, permit: Callable[[str], bool]) -> list[str]:
    try:
        found = socket.getaddrinfo(urlsplit(url).hostname, None, type=socket.SOCK_STREAM)
    except (OSError, ValueError) as error:
        raise NotSent(_reason(error)) from None
    return list(filter(permit, dict.fromkeys(str(address[0]) for *_, address in found)))


@contextlib.contextmanager
def _after_sending() -> Iterator[None]:
    try:
        yield
    except (http.client.InvalidURL, UnicodeError):
        raise NotSent("the URL or a header holds a character that HTTP does not allow") from None
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise NoAnswer(_reason(error)) from None


def _connect(url: str, timeout: float, permit: Callable[[str], bool] | None) -> tuple[http.client.HTTPConnection, str]:
    if not is_http_url(url):
        raise NotSent("the URL must look like http://HOST:PORT")
    parts = urlsplit(url)
    kind = http.client.HTTPSConnection if parts.scheme == "https" else http.client.HTTPConnection
    try:
        connection = kind(parts.hostname or "", parts.port or kind.default_port, timeout=timeout)
        if permit is None:
            connection.connect()
        else:  # by number, since a second look-up of the name could give another address
            connection.sock = _first_to_answer(permitted_addresses(url, permit), connection.port, timeout)
            if parts.scheme == "https":
                context = ssl.create_default_context()
                connection.sock = context.wrap_socket(connection.sock, server_hostname=connection.host)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise NotSent(_reason(error)) from None
    return connection, (parts.path or "/") + (f"?{parts.query}" if parts.query else "")


def _first_to_answer(addresses: list[str], port: int, timeout: float) -> socket.socket:
    if not addresses:
        raise NotPermitted("none of its addresses is permitted")
    *earlier, last = addresses[:_MAX_ADDRESSES]
    for address in earlier:
        with contextlib.suppress(OSError):
            return socket.create_connection((address, port), timeout)
    return socket.create_connection((last, port), timeout)


class _Incoming(io.RawIOBase):
    """A socket's incoming bytes, until a deadline or an abort. With `renewal`, each read has that long."""

    def __init__(self, source: socket.socket, deadline: float, given_up: Callable[[], bool], renewal: float) -> None:
        self._slow_from = awake_time() + (0 if renewal else _LONG_WAIT)
        self._source, self._deadline, self._given_up, self._renewal = source, deadline, given_up, renewal

    def makefile(self, _mode: str) -> io.BufferedReader:
        """Return a buffered reader, which is all that HTTPResponse asks of a socket."""
        return io.BufferedReader(self)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if self._renewal:
            self._deadline = awake_time() + self._renewal
        while not self._given_up() and (now := awake_time()) < self._deadline:
            self._source.settimeout(min(_GLANCE if now < self._slow_from else _STREAM_GLANCE, self._deadline - now))
            with contextlib.suppress(TimeoutError):
                return self._source.recv_into(buffer)
        raise TimeoutError("it was cancelled" if self._given_up() else "timed out")


def _reason(error: Exception) -> str:
    return str(getattr(error, "strerror", None) or error)[:200] or type(error).__name__
