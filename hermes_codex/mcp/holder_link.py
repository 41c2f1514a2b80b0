"""The connection between an MCP server and its holder: JSON lines on a loopback socket.

A pipe would not do: on Windows, a process that is started outside the client's Job Object inherits nothing from us.
The server listens only until its holder has connected, and each end shows the other a secret.
"""

from __future__ import annotations

import contextlib
import json
import os
import socket
import threading

from hermes_codex.base.jsonrpc import encode
from hermes_codex.base.system.wakefulness import awake_time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from hermes_codex.base.files import Json

INVITATION_VARIABLE = "HERMES_CODEX_HOLDER"
_START_PATIENCE = 20.0
_GREETING_PATIENCE = 2.0
_GLANCE = 0.05


class Link:
    def __init__(self, connection: socket.socket) -> None:
        connection.settimeout(None)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._connection = connection
        self._lock = threading.Lock()

    def send(self, **message: object) -> None:
        """Send a message. If the other end is gone this does nothing, and `messages` ends."""
        with self._lock, contextlib.suppress(OSError):
            self._connection.sendall(encode(message) + b"\n")

    def messages(self) -> Iterator[Json]:
        with contextlib.suppress(OSError), self._connection.makefile("rb") as lines:
            yield from (json.loads(line) for line in lines if line.endswith(b"\n"))

    def stop_sending(self) -> None:
        with contextlib.suppress(OSError):
            self._connection.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        self.stop_sending()
        with self._lock:
            self._connection.close()


def invite(start: Callable[[str], Callable[[], bool]]) -> Link:
    """Return the server's end of a link. `start` starts a holder, and returns a test of whether it has ended."""
    ours, theirs = os.urandom(16).hex(), os.urandom(16).hex()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(_GLANCE)
        has_ended = start(f"{listener.getsockname()[1]} {ours} {theirs}")
        deadline = awake_time() + _START_PATIENCE
        while not has_ended() and awake_time() < deadline:
            with contextlib.suppress(TimeoutError, ConnectionError):
                connection, _ = listener.accept()
                if _hears(connection, theirs, _GREETING_PATIENCE):
                    connection.sendall(ours.encode())
                    return Link(connection)
    raise ConnectionError("it ended, or did not connect in time")


def join(invitation: str) -> Link:
    """Accept an invitation, and return the holder's end of the link. Raises OSError if the server is gone."""
    port, theirs, ours = invitation.split()
    connection = socket.create_connection(("127.0.0.1", int(port)), _START_PATIENCE)
    connection.sendall(ours.encode())
    if not _hears(connection, theirs, _START_PATIENCE):
        raise ConnectionError("the server is gone")
    return Link(connection)


def _hears(connection: socket.socket, secret: str, patience: float) -> bool:
    """Return True if the other end says `secret`. If it does not, close the connection."""
    connection.settimeout(patience)
    with contextlib.suppress(OSError):
        if connection.recv(len(secret)) == secret.encode():
            return True
    connection.close()
    return False
