"""Starts a stdio MCP server as an agent would, and talks to it."""

from __future__ import annotations

import contextlib
import queue
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import IO

from hermes_codex import jsonrpc
from hermes_codex.errors import SetupError
from hermes_codex.files import Json, parse_line
from hermes_codex.loose import objects_at, text_at
from hermes_codex.system import processes
from hermes_codex.text import one_line
from hermes_codex.version import VERSION

START_PATIENCE = 30.0
# Agents hide the rest of their environment from MCP servers, so a server that needs more must fail here too.
_PASSED_ON = (
    *("HOME", "PATH", "LANG", "LC_ALL", "LOGNAME", "USER", "SHELL", "TERM", "TMPDIR", "TZ"),
    *("PATHEXT", "COMSPEC", "SYSTEMROOT", "SYSTEMDRIVE", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "TEMP", "TMP"),
)


class Probe:
    def __init__(self, process: subprocess.Popen[bytes], errors: IO[bytes]) -> None:
        self._process = process
        self._errors = errors
        self._replies: queue.Queue[Json | None] = queue.Queue()
        threading.Thread(target=self._read, name="MCP probe", daemon=True).start()

    def tools(self) -> list[str]:
        client = {"name": "doctor", "version": VERSION}
        self._request("initialize", START_PATIENCE, protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        self._send(method="notifications/initialized")
        return [text_at(tool, "name") for tool in objects_at(self._request("tools/list", START_PATIENCE), "tools")]

    def call(self, tool: str, arguments: Json, timeout: float) -> tuple[bool, str]:
        """Whether it worked, and its first block of text."""
        result = self._request("tools/call", timeout, name=tool, arguments=arguments)
        return not result.get("isError"), "".join(text_at(block, "text") for block in objects_at(result, "content")[:1])

    def _request(self, method: str, timeout: float, **params: object) -> Json:
        self._send(id=method, method=method, params=params)
        try:
            reply = self._replies.get(timeout=timeout)
        except queue.Empty:
            raise SetupError(f"The server did not answer {method} in {timeout:g} s.") from None
        if reply is None:
            self._errors.seek(0)
            raise SetupError(f"The server ended: {one_line(self._errors.read()[-300:].decode(errors='replace'), 300)}")
        if not isinstance(result := reply.get("result"), dict):
            raise SetupError(f"The server refused {method}: {text_at(reply, 'error', 'message')}")
        return result

    def _send(self, **message: object) -> None:
        assert self._process.stdin
        with contextlib.suppress(OSError):  # the missing answer is reported instead
            self._process.stdin.write(jsonrpc.encode({"jsonrpc": "2.0", **message}) + b"\n")
            self._process.stdin.flush()

    def _read(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for message in map(parse_line, lines):
                if message and "id" in message:
                    self._replies.put(message)
        self._replies.put(None)


def command_in(entry: Json) -> list[str]:
    """Of a server's entry, in Hermes's settings or Claude Code's."""
    return [str(word) for word in (entry.get("command", ""), *(entry.get("args") or ()))]


def server_environ(variables: Mapping[str, str], environ: Mapping[str, str]) -> dict[str, str]:
    return {**{name: environ[name] for name in _PASSED_ON if name in environ}, **variables}


@contextlib.contextmanager
def started(
    command: Sequence[str], variables: Mapping[str, str], environ: Mapping[str, str], cwd: str = ""
) -> Iterator[Probe]:
    env = server_environ(variables, environ)
    with tempfile.TemporaryFile() as errors:
        try:
            pipe, hidden = subprocess.PIPE, processes.NO_WINDOW
            process = subprocess.Popen(
                command, env=env, cwd=cwd or None, stdin=pipe, stdout=pipe, stderr=errors, creationflags=hidden
            )
        except OSError as error:
            raise SetupError(f"{command[0]} does not start: {error.strerror}.") from None
        try:
            yield Probe(process, errors)
        finally:
            assert process.stdin
            with contextlib.suppress(OSError, subprocess.TimeoutExpired):
                process.stdin.close()
                process.wait(5)
            process.kill()
            process.wait()


def timed_tools(
    command: Sequence[str], variables: Mapping[str, str], environ: Mapping[str, str], cwd: str = ""
) -> tuple[list[str], float]:
    """The server's tools, and the seconds that it took to list them."""
    began = time.monotonic()
    with started(command, variables, environ, cwd) as probe:
        return probe.tools(), time.monotonic() - began
