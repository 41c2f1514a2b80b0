"""A private `codex app-server`, through which we read Codex's threads and their queues. It never runs a turn."""

from __future__ import annotations

import contextlib
import itertools
import os
import queue
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from typing import IO

from hermes_codex import jsonrpc
from hermes_codex.clients.codex.program import Program
from hermes_codex.errors import BridgeError, SetupError
from hermes_codex.executors import launcher
from hermes_codex.files import Json, parse_line
from hermes_codex.loose import number_at, text_at
from hermes_codex.redact import redact
from hermes_codex.settings import codex_home
from hermes_codex.system import processes
from hermes_codex.text import one_line
from hermes_codex.version import VERSION

REQUEST_TIMEOUT = 15.0
EXIT_PATIENCE = 2.0
_BAD_REQUEST = (jsonrpc.INVALID_REQUEST, jsonrpc.METHOD_NOT_FOUND, jsonrpc.INVALID_PARAMS)


class Declined(BridgeError):
    """Codex turned the request down, and did nothing."""


class Fault(BridgeError):
    """Codex failed or fell silent, perhaps after it acted on the request."""


class AppServer:
    def __init__(self, program: Program, process: subprocess.Popen[bytes], errors: IO[bytes]) -> None:
        self.home = codex_home(program.environ)
        self._process, self._errors = process, errors
        self._ids = itertools.count(1)
        self._replies: queue.SimpleQueue[Json | None] = queue.SimpleQueue()
        self._outgoing: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        # A thread for each pipe, so that a Codex that hangs cannot hang us.
        for work in (self._read, self._write):
            threading.Thread(target=work, name="app-server", daemon=True).start()

    def request(self, method: str, **params: object) -> Json:
        request_id, deadline = next(self._ids), time.monotonic() + REQUEST_TIMEOUT
        self.notify(method, id=request_id, params=params)
        reply: Json = {}
        while reply.get("id") != request_id:
            reply = self._next_reply(method, deadline)
        if isinstance(result := reply.get("result"), dict):
            return result
        said = one_line(text_at(reply, "error", "message"), 300)
        if "unknown variant" in said:
            raise Declined(f"This Codex has no {method}. Upgrade it (npm install -g @openai/codex).")
        kind = Declined if number_at(reply, "error", "code") in _BAD_REQUEST else Fault
        raise kind(f"Codex answered {method} with: {said.removesuffix('.')}.")

    def notify(self, method: str, **fields: object) -> None:
        self._outgoing.put(jsonrpc.encode({"method": method, **fields}) + b"\n")

    def close(self) -> None:
        self._outgoing.put(b"")
        try:
            self._process.wait(EXIT_PATIENCE)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def _next_reply(self, method: str, deadline: float) -> Json:
        try:
            reply = self._replies.get(timeout=max(deadline - time.monotonic(), 0))
        except queue.Empty:
            raise Fault(f"Codex did not answer {method} within {REQUEST_TIMEOUT:g} s.") from None
        if reply is None:
            self._replies.put(None)  # for the next request too
            self._errors.seek(max(self._errors.seek(0, os.SEEK_END) - 400, 0))
            printed = one_line(redact(self._errors.read().decode("utf-8", "replace")), 400)
            raise Fault(
                f"`codex app-server` ended before it answered {method}. It last printed: {printed or 'nothing'}"
            )
        return reply

    def _read(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for message in filter(None, map(parse_line, lines)):
                if "method" not in message:
                    self._replies.put(message)
        self._replies.put(None)

    def _write(self) -> None:
        assert self._process.stdin
        with contextlib.suppress(OSError), self._process.stdin as pipe:
            while line := self._outgoing.get():
                pipe.write(line)
                pipe.flush()


@contextlib.contextmanager
def app_server(program: Program) -> Iterator[AppServer]:
    command, variables = launcher.command_for(program.path, ["app-server"])
    with contextlib.ExitStack() as stack:
        try:
            errors = stack.enter_context(tempfile.TemporaryFile())
            process = subprocess.Popen(
                command,
                env={**program.environ, **variables},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                # Out of reach of Ctrl+C, after which we still need it to take a message back.
                start_new_session=True,
                creationflags=processes.NO_WINDOW,
            )
        except OSError as error:
            raise SetupError(f"{program.path} did not run: {error}. Check that it works in a terminal.") from None
        server = stack.enter_context(contextlib.closing(AppServer(program, process, errors)))
        client = {"name": "hermes-codex-bridge", "version": VERSION}
        server.request("initialize", clientInfo=client, capabilities={"experimentalApi": True})
        server.notify("initialized")
        yield server
