"""The process that makes one MCP server's calls to Hermes, and outlives it for as long as a timed-out call goes on.

It makes every call from the start, since neither a TLS connection nor a running `hermes chat` can be handed over.
"""

from __future__ import annotations

import contextlib
import os
import signal
import sys
import threading
from collections.abc import Iterator

from hermes_codex.base.errors import BridgeError
from hermes_codex.base.files import Json
from hermes_codex.base.system.wakefulness import awake_time
from hermes_codex.clients.hermes.via_gateway import LONGEST_CANCEL
from hermes_codex.mcp import holder_link
from hermes_codex.mcp.call_hermes import CallHermes
from hermes_codex.mcp.catalog import ORPHANED, Call, text_result
from hermes_codex.mcp.hermes_wording import BUG
from hermes_codex.mcp.log import log_failure

_LOG_PATIENCE = 0.1


def main() -> None:
    invitation = os.environ.pop(holder_link.INVITATION_VARIABLE)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    link = holder_link.join(invitation)
    with _log_sent_to(link), contextlib.closing(CallHermes(os.environ)) as tool:
        calls = _Calls(tool, link)
        try:
            for message in link.messages():
                calls.receive(message)
        finally:
            calls.orphan()
        os.chdir(os.path.dirname(sys.executable))  # on Windows, Codex's folder could not be deleted meanwhile
        if not tool.wait_for_held_calls(0):
            link.close()
            tool.wait_for_held_calls(None)


@contextlib.contextmanager
def _log_sent_to(link: holder_link.Link) -> Iterator[None]:
    """Send our standard error to the server, since the client keeps only the server's."""
    source, sink = os.pipe()
    os.dup2(sink, 2)
    os.close(sink)

    def forward() -> None:
        with open(source, encoding="utf-8", errors="replace") as lines:
            for line in lines:
                link.send(log=line)

    thread = threading.Thread(target=forward, name="log", daemon=True)
    thread.start()
    try:
        yield
    finally:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        thread.join(_LOG_PATIENCE)


class _Calls:
    """The calls that the server is waiting for."""

    def __init__(self, tool: CallHermes, link: holder_link.Link) -> None:
        self._tool = tool
        self._link = link
        self._running: dict[int, tuple[Call, threading.Thread]] = {}

    def receive(self, message: Json) -> None:
        if "tidy" in message:
            threading.Thread(target=self._tidy_up, name="tidy up", daemon=True).start()
        elif "arguments" in message:
            self._start(message["number"], message["arguments"], message["meta"])
        elif running := self._running.get(message["number"]):
            running[0].cancel(message["cancel"])

    def orphan(self) -> None:
        """Cancel all calls because the server has gone. One that stops in good order has cancelled them by now."""
        deadline, running = awake_time() + LONGEST_CANCEL, list(self._running.values())
        for call, _ in running:
            call.cancel(ORPHANED)
        for _, thread in running:
            thread.join(deadline - awake_time())

    def _start(self, number: int, arguments: Json, meta: Json) -> None:
        call = Call(arguments, meta, threading.Event(), lambda text: self._link.send(number=number, progress=text))

        def work() -> None:
            result = self._result_of(call)
            del self._running[number]  # first: once the server has heard of a time-out, its end must not cancel
            self._link.send(number=number, result=result)

        thread = threading.Thread(target=work, name="call", daemon=True)
        self._running[number] = call, thread
        thread.start()

    def _result_of(self, call: Call) -> Json:
        try:
            return self._tool.run(call)
        except BridgeError as error:
            return text_result(str(error), failed=True)
        except Exception:
            log_failure("A call")
            return text_result(f"[internal_error] {BUG}", failed=True)

    def _tidy_up(self) -> None:
        try:
            self._tool.tidy_up()
        except Exception:
            log_failure("Tidying up")
