"""An HTTP/1.1 server with a thread for each connection. It has no routes: one function gets every request."""

from __future__ import annotations

import contextlib
import errno
import logging
import selectors
import socket
import socketserver
import ssl
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterator
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl

from hermes_codex.base.errors import SetupError, Unavailable
from hermes_codex.base.workers import Worker
from hermes_codex.web.http.body import read_body
from hermes_codex.web.http.capacity import connections_that_fit
from hermes_codex.web.http.head import HeadReader
from hermes_codex.web.http.messages import Refusal, Request, Response, error_response

MAX_CONNECTIONS = 1_200
MAX_WAITERS = 1_000  # blocking sends and streams; fewer than connections, so that cancel and /health get through
_MAX_REFUSALS = 32  # connections that are being told that there is no room; further ones wait to be accepted
_MAX_LARGE_BODIES = 32  # being read at once
IDLE_TIMEOUT = 30.0  # between requests, and for each write
KEEP_ALIVE = 2.0  # Hermes times each read of a reply, so a blank now and then keeps it waiting
# How the record begins in which a caller says goodbye: TLS 1.2 marks an alert, and in 1.3 only its length shows it.
_TLS_ALERTS = (b"\x15", b"\x17\x03\x03\x00\x13")
# Poll needs no descriptor of its own, as epoll and kqueue do. Windows's select limits only how many it is given.
_Selector = getattr(selectors, "PollSelector", selectors.DefaultSelector)
log = logging.getLogger(__name__)
App = Callable[[Request], Response]


class Server(ThreadingHTTPServer):
    """Listens on one port, and serves as many connections at once as the system's limits allow."""

    request_queue_size = 1_024
    allow_reuse_address = sys.platform != "win32"  # there it would let two servers share the port
    head_timeout = 10.0
    body_timeout = 10.0
    handshake_timeout = 10.0

    def __init__(self, address: str, port: int, app: App, tls: ssl.SSLContext | None = None) -> None:
        self.app, self._tls = app, tls
        self.scheme = "https" if tls else "http"
        self.closing = threading.Event()
        self._max_connections = connections_that_fit(MAX_CONNECTIONS, _MAX_REFUSALS)
        self.max_waiters = min(MAX_WAITERS, self._max_connections * 5 // 6)
        self.waiters = threading.Semaphore(self.max_waiters)
        self.large_bodies = threading.Semaphore(_MAX_LARGE_BODIES)
        self.busy: set[Handler] = set()
        self._connections = threading.Semaphore(self._max_connections)
        self._sockets = threading.Semaphore(self._max_connections + _MAX_REFUSALS)
        self._acceptor = threading.Thread(target=self._accept, name="accept", daemon=True)
        self.address_family = socket.AF_INET6 if ":" in address else socket.AF_INET
        try:
            super().__init__((address, port), Handler)
        except OSError as error:
            hint = "Another program, perhaps another bridge, has it. Stop that, or choose another --port."
            advice = hint if error.errno in (errno.EADDRINUSE, errno.EACCES) else ""
            raise SetupError(f"Cannot listen on {address} port {port}: {error.strerror}. {advice}") from None
        bound, port = self.socket.getsockname()[:2]
        self.url = f"{self.scheme}://{f'[{bound}]' if ':' in bound else bound}:{port}"

    def start(self) -> None:
        self._acceptor.start()

    def stop(self) -> None:
        """Stop a server that was started. Callers who wait for a task are told how it stands."""
        self.closing.set()
        with contextlib.suppress(OSError), socket.socket(self.address_family) as knock:  # wakes the acceptor
            address, port = self.socket.getsockname()[:2]
            knock.connect(({"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address), port))
            self._acceptor.join(1)
        self.server_close()
        deadline = time.monotonic() + 1
        while self.busy and time.monotonic() < deadline:
            time.sleep(0.01)

    def _accept(self) -> None:
        while not self.closing.is_set():
            if self._sockets.acquire(timeout=0.25):
                try:
                    self.process_request(*self.get_request())
                except (OSError, MemoryError):  # out of descriptors or memory, or the caller has left already
                    self._sockets.release()
                    self.closing.wait(0.05)

    def server_bind(self) -> None:
        if sys.platform == "win32":
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_EXCLUSIVEADDRUSE, 1)
        socketserver.TCPServer.server_bind(self)  # not HTTPServer's, which asks DNS for our name

    def process_request(self, request: Any, client_address: Any) -> None:
        try:
            Worker(lambda: self.process_request_thread(request, client_address))
        except (RuntimeError, MemoryError):  # the system has no thread to give
            self._attend(self._turn_away, request, client_address)

    def process_request_thread(self, request: Any, client_address: Any) -> None:
        if not self._connections.acquire(blocking=False):
            self._attend(self._turn_away, request, client_address)
            return
        try:
            self._attend(self.finish_request, request, client_address)
        finally:
            self._connections.release()

    def finish_request(self, request: Any, client_address: Any) -> None:
        with self._secured(request) as connection:
            super().finish_request(connection, client_address)

    def _attend(self, serve: Callable[[Any, Any], None], request: Any, client_address: Any) -> None:
        try:
            serve(request, client_address)
        except Exception:
            self.handle_error(request, client_address)
        finally:
            self.shutdown_request(request)
            self._sockets.release()

    def _turn_away(self, request: Any, client_address: Any) -> None:
        advice = f"There is no room for more connections (at most {self._max_connections:,}). Nothing was done."
        refusal = error_response(503, "busy", f"{advice} Try again shortly.")
        assert isinstance(refusal.body, bytes)
        framing = {"Content-Length": str(len(refusal.body)), "Connection": "close"}
        with self._secured(request) as connection:
            connection.settimeout(1)
            connection.sendall(_head(refusal, framing) + refusal.body)
            _drain(connection)

    def _secured(self, request: socket.socket) -> contextlib.AbstractContextManager[socket.socket]:
        if self._tls is None:
            return contextlib.nullcontext(request)
        # The handshake is made here, in the connection's own thread, where a silent caller holds up nobody.
        request.settimeout(self.handshake_timeout)
        return self._tls.wrap_socket(request, server_side=True)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exc_info()[1], OSError):  # a caller who hangs up is no news
            log.exception("A connection failed")


class Handler(BaseHTTPRequestHandler):
    """Reads the requests of one connection, and writes their responses."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = IDLE_TIMEOUT
    server: Server
    rfile: HeadReader
    _streaming = False

    def setup(self) -> None:
        super().setup()
        self.rfile.close()
        self.rfile = HeadReader(self.connection, self.server.head_timeout)

    def handle_one_request(self) -> None:
        self.command = ""
        self.rfile.await_head(IDLE_TIMEOUT)
        try:
            super().handle_one_request()
        except Refusal as refusal:
            self._refuse_unread(refusal.response)

    def _serve(self) -> None:
        self._streaming = False
        body = read_body(self.headers, self.rfile, self.connection, self.server.body_timeout, self.server.large_bodies)
        self.connection.settimeout(IDLE_TIMEOUT)
        path, _, query = self.path.partition("?")
        ours, peer = self.server.url, self.client_address[0]
        address = f"{self.server.scheme}://{self.headers['Host']}" if self.headers["Host"] else ours
        request = Request(self.command, path, dict(parse_qsl(query)), self.headers, body, self, address, peer, ours)
        self.server.busy.add(self)
        try:
            response = self.server.app(request)
            log.debug("%s %s %d", self.command, path[:200], response.status)  # never the query, which may hold a token
            self._send(response)
        finally:
            self.server.busy.discard(self)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = _serve

    def still_there(self) -> bool:
        try:
            with _Selector() as selector:
                selector.register(self.connection, selectors.EVENT_READ)
                if not selector.select(0):
                    return True
            unread = socket.socket.recv(self.connection, 5, socket.MSG_PEEK)
            return bool(unread) and not (isinstance(self.connection, ssl.SSLSocket) and unread.startswith(_TLS_ALERTS))
        except (OSError, ValueError):
            return False

    def wait(self, done: threading.Event, seconds: float) -> None:
        with contextlib.suppress(Unavailable), self.seat():  # with no seat, the caller is told "working" at once
            deadline, blank_due = time.monotonic() + seconds, time.monotonic() + KEEP_ALIVE
            while (left := deadline - time.monotonic()) > 0 and not done.wait(min(left, 0.25)):
                if self.server.closing.is_set():
                    return
                if time.monotonic() >= blank_due:
                    blank_due = time.monotonic() + KEEP_ALIVE
                    self._begin_stream(Response(b""))
                    self._write_piece(b" ")

    @contextlib.contextmanager
    def seat(self) -> Iterator[None]:
        if not self.server.waiters.acquire(blocking=False):
            raise Unavailable(f"There are {self.server.max_waiters} open streams. Nothing was done. Try again shortly.")
        try:
            yield
        finally:
            self.server.waiters.release()

    def server_is_closing(self) -> bool:
        return self.server.closing.is_set()

    def send_error(self, code: int, message: str | None = None, explain: str | None = None) -> None:
        """Refuse, in JSON, a request that the base class cannot parse."""
        self.command = self.command or ""
        refusal = error_response(code, HTTPStatus(code).phrase.lower(), "Send a well-formed HTTP/1.1 request.")
        self._refuse_unread(refusal)

    def log_message(self, format: str, *args: Any) -> None:
        """Log nothing. The base class would write to stderr, which pythonw lacks."""

    def _send(self, response: Response) -> None:
        if not isinstance(response.body, bytes):
            self._send_stream(response, response.body)
        elif self._streaming:
            self._write_piece(response.body)
            self._write_piece(b"")
        else:
            self.close_connection |= self.server.closing.is_set()
            length = {} if response.status == HTTPStatus.NOT_MODIFIED else {"Content-Length": str(len(response.body))}
            fields = length | self._connection_field()
            self.wfile.write(_head(response, fields) + (b"" if self.command == "HEAD" else response.body))

    def _send_stream(self, response: Response, pieces: Generator[bytes, None, None]) -> None:
        with contextlib.closing(pieces), contextlib.ExitStack() as room:
            try:
                room.enter_context(contextlib.nullcontext() if response.seated else self.seat())
            except Unavailable as error:
                self._send(error_response(503, "busy", str(error)))
                return
            self._begin_stream(response)
            for piece in filter(None, pieces):
                self._write_piece(piece)
                if self.server.closing.is_set() and not response.seated:
                    break
            self._write_piece(b"")

    def _begin_stream(self, response: Response) -> None:
        if not self._streaming:
            self._streaming, self.close_connection = True, True
            framing = {} if self.request_version == "HTTP/1.0" else {"Transfer-Encoding": "chunked"}
            self.wfile.write(_head(response, framing | self._connection_field()))

    def _write_piece(self, piece: bytes) -> None:
        """Write one piece of a stream. An empty piece ends the stream."""
        self.wfile.write(piece if self.request_version == "HTTP/1.0" else b"%x\r\n%s\r\n" % (len(piece), piece))

    def _connection_field(self) -> dict[str, str]:
        return {"Connection": "close" if self.close_connection else "keep-alive"}

    def _refuse_unread(self, response: Response) -> None:
        self.close_connection, self._streaming = True, False
        self.connection.settimeout(1)
        self._send(response)
        _drain(self.connection)


def _drain(connection: socket.socket) -> None:
    """End our side, and discard what the caller still sends. Closing on unread bytes would reset the connection."""
    deadline = time.monotonic() + 5
    with contextlib.suppress(OSError):
        socket.socket.shutdown(connection, socket.SHUT_WR)
        while time.monotonic() < deadline and socket.socket.recv(connection, 2**16):
            pass


def _head(response: Response, framing: dict[str, str]) -> bytes:
    fields = {
        "Content-Type": response.content_type,
        "Cache-Control": "no-store",
        "X-Content-Type-Options": "nosniff",
        "Referrer-Policy": "no-referrer",
        **response.headers,
        **framing,
    }
    lines = [f"HTTP/1.1 {response.status} {HTTPStatus(response.status).phrase}", *map(": ".join, fields.items())]
    return "\r\n".join([*lines, "", ""]).encode("latin-1")
