"""A private `codex app-server`, through which we read Codex's threads and their queues. It never runs a turn."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path

from hermes_codex.base import jsonrpc, stdio_rpc
from hermes_codex.base.errors import BridgeError
from hermes_codex.base.files import Json
from hermes_codex.base.loose import number_at, text_at
from hermes_codex.base.system import programs
from hermes_codex.base.text import one_line
from hermes_codex.base.version import PROGRAM, VERSION
from hermes_codex.clients.codex.program import Program
from hermes_codex.core.settings import codex_home

REQUEST_TIMEOUT = 15.0
_BAD_REQUEST = (jsonrpc.INVALID_REQUEST, jsonrpc.METHOD_NOT_FOUND, jsonrpc.INVALID_PARAMS)


class Declined(BridgeError):
    """Codex turned the request down, and did nothing."""


class AppServer:
    def __init__(self, peer: stdio_rpc.Peer, home: Path) -> None:
        self._peer, self.home = peer, home

    def request(self, method: str, **params: object) -> Json:
        """Send a request and return its result. Raises Declined or Fault."""
        reply = self._peer.request(method, params, REQUEST_TIMEOUT)
        if isinstance(result := reply.get("result"), dict):
            return result
        said = one_line(text_at(reply, "error", "message"), 300)
        if "unknown variant" in said:
            raise Declined(f"This Codex has no {method}. Upgrade it (npm install -g @openai/codex).")
        kind = Declined if number_at(reply, "error", "code") in _BAD_REQUEST else stdio_rpc.Fault
        raise kind(f"Codex answered {method} with: {said.removesuffix('.')}.")


@contextlib.contextmanager
def app_server(program: Program) -> Iterator[AppServer]:
    command, variables = programs.command_for(program.path, ["app-server"])
    with stdio_rpc.started("`codex app-server`", command, {**program.environ, **variables}) as peer:
        server = AppServer(peer, codex_home(program.environ))
        client = {"name": PROGRAM, "version": VERSION}
        server.request("initialize", clientInfo=client, capabilities={"experimentalApi": True})
        peer.notify("initialized")
        yield server
