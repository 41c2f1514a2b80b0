"""Starts a stdio MCP server as an agent would, and talks to it."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator, Mapping, Sequence

from hermes_codex.base import stdio_rpc
from hermes_codex.base.errors import SetupError
from hermes_codex.base.files import Json
from hermes_codex.base.loose import objects_at, text_at
from hermes_codex.base.version import VERSION

START_PATIENCE = 30.0
# Agents hide the rest of their environment from MCP servers, so a server that needs more must fail here too.
_PASSED_ON = (
    *("HOME", "PATH", "LANG", "LC_ALL", "LOGNAME", "USER", "SHELL", "TERM", "TMPDIR", "TZ"),
    *("PATHEXT", "COMSPEC", "SYSTEMROOT", "SYSTEMDRIVE", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "TEMP", "TMP"),
)


class Probe:
    def __init__(self, peer: stdio_rpc.Peer) -> None:
        self._peer = peer

    def tools(self) -> list[str]:
        client = {"name": "doctor", "version": VERSION}
        self._request("initialize", START_PATIENCE, protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        self._peer.notify("notifications/initialized")
        return [text_at(tool, "name") for tool in objects_at(self._request("tools/list", START_PATIENCE), "tools")]

    def call(self, tool: str, arguments: Json, timeout: float, meta: Json) -> tuple[bool, str]:
        """Call a tool, and return whether it worked and its first block of text."""
        result = self._request("tools/call", timeout, name=tool, arguments=arguments, _meta=meta)
        return not result.get("isError"), "".join(text_at(block, "text") for block in objects_at(result, "content")[:1])

    def _request(self, method: str, timeout: float, **params: object) -> Json:
        reply = self._peer.request(method, params, timeout)
        if not isinstance(result := reply.get("result"), dict):
            raise SetupError(f"The server refused {method}: {text_at(reply, 'error', 'message')}")
        return result


def server_environ(variables: Mapping[str, str], environ: Mapping[str, str]) -> dict[str, str]:
    return {**{name: environ[name] for name in _PASSED_ON if name in environ}, **variables}


@contextlib.contextmanager
def started(
    command: Sequence[str], variables: Mapping[str, str], environ: Mapping[str, str], cwd: str = ""
) -> Iterator[Probe]:
    with stdio_rpc.started("The server", command, server_environ(variables, environ), cwd) as peer:
        yield Probe(peer)


def timed_tools(
    command: Sequence[str], variables: Mapping[str, str], environ: Mapping[str, str], cwd: str = ""
) -> tuple[list[str], float]:
    """Return the server's tools, and the seconds that it took to list them."""
    began = time.monotonic()
    with started(command, variables, environ, cwd) as probe:
        return probe.tools(), time.monotonic() - began
