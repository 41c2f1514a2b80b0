"""Speaks JSON-RPC, one message to a line, with a program that we start: Codex's app-server, or an MCP server."""

from __future__ import annotations

import contextlib
import itertools
import os
import queue
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import IO

from hermes_codex.base import jsonrpc
from hermes_codex.base.errors import BridgeError, SetupError
from hermes_codex.base.files import Json, parse_line
from hermes_codex.base.redact import redact
from hermes_codex.base.system import processes
from hermes_codex.base.text import one_line

EXIT_PATIENCE = 2.0
LAST_WORDS = 400  # bytes of its standard error that are quoted


class Fault(BridgeError):
    """The program failed or fell silent, perhaps after it acted on the request."""


class Peer:
    def __init__(self, name: str, process: subprocess.Popen[bytes], errors: IO[bytes]) -> None:
        self._name, self._process, self._errors = name, process, errors
        self._ids = itertools.count(1)
        self._replies: queue.Queue[Json | None] = queue.Queue()
        self._outgoing: queue.Queue[bytes] = queue.Queue()
        # A thread for each pipe, so that a program that hangs cannot hang us.
        for work in (self._read, self._write):
            threading.Thread(target=work, name=name, daemon=True).start()

    def request(self, method: str, params: Json, timeout: float) -> Json:
        """Send a request and return the reply, whether it holds a result or an error. Raises Fault if none comes."""
        request_id, deadline = next(self._ids), time.monotonic() + timeout
        self.notify(method, id=request_id, params=params)
        try:
            while reply := self._replies.get(timeout=max(deadline - time.monotonic(), 0)):
                if reply.get("id") == request_id:
                    return reply
        except queue.Empty:
            raise Fault(f"{self._name} did not answer {method} within {timeout:g} s.") from None
        self._replies.put(None)  # for the next request too
        self._errors.seek(max(self._errors.seek(0, os.SEEK_END) - LAST_WORDS, 0))
        printed = one_line(redact(self._errors.read().decode("utf-8", "replace")), LAST_WORDS)
        raise Fault(f"{self._name} ended before it answered {method}. It last printed: {printed or 'nothing'}")

    def notify(self, method: str, **fields: object) -> None:
        self._outgoing.put(jsonrpc.encode({"jsonrpc": "2.0", "method": method, **fields}) + b"\n")

    def close(self) -> None:
        self._outgoing.put(b"")
        try:
            self._process.wait(EXIT_PATIENCE)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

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
def started(name: str, command: Sequence[str], environ: Mapping[str, str], cwd: str = "") -> Iterator[Peer]:
    """Start a program, and yield a peer that talks to it. Error messages call the program `name`."""
    with contextlib.ExitStack() as stack:
        try:
            errors = stack.enter_context(tempfile.TemporaryFile())
            process = subprocess.Popen(
                command,
                env=environ,
                cwd=cwd or None,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                start_new_session=True,  # out of reach of Ctrl+C, after which it may be needed to undo something
                creationflags=processes.NO_WINDOW,
            )
        except OSError as error:
            raise SetupError(f"{command[0]} does not start: {error}. Check that it works in a terminal.") from None
        yield stack.enter_context(contextlib.closing(Peer(name, process, errors)))
