"""The MCP server's side of its holder: it starts that process, passes it each call, and passes back the result."""

from __future__ import annotations

import contextlib
import itertools
import os
import threading

from hermes_codex.base.system import processes
from hermes_codex.mcp import holder_link
from hermes_codex.mcp.catalog import text_result

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping

    from hermes_codex.base.files import Json
    from hermes_codex.mcp.catalog import Call

_GLANCE = 0.025  # how often a waiting call looks at its cancel flag
_CLOSE_PATIENCE = 0.4
_LOST = (
    "[writer_lost] The process that makes the calls to Hermes ended during this one. The work may have run, or may "
    "still be running: check before you ask for it again."
)


class _Pending:
    def __init__(self, call: Call) -> None:
        self.call = call
        self.result = text_result(_LOST, failed=True)
        self.done = threading.Event()


class HolderRelay:
    def __init__(self, environ: Mapping[str, str]) -> None:
        """Start a holder and connect to it. Raises OSError if none can be started."""
        self._environ = environ
        self._numbers = itertools.count()
        self._pending: dict[int, _Pending] = {}
        self._link = holder_link.invite(self._start)
        self._listener = threading.Thread(target=self._listen, name="holder", daemon=True)
        self._listener.start()

    def is_broken(self) -> bool:
        return self._has_ended() or not self._listener.is_alive()

    def run(self, call: Call) -> Json:
        if call.cancelled.is_set():  # while the holder was starting
            return text_result("[canceled] The call was cancelled. Nothing was sent to Hermes.", failed=True)
        number, is_told = next(self._numbers), False
        pending = self._pending[number] = _Pending(call)
        self._link.send(number=number, arguments=call.arguments, meta=call.meta)
        while not pending.done.wait(_GLANCE) and self._listener.is_alive():
            if call.cancelled.is_set() and not is_told:
                self._link.send(number=number, cancel=call.cause)
                is_told = True
        del self._pending[number]
        return pending.result

    def tidy_up(self) -> None:
        self._link.send(tidy=True)

    def close(self) -> None:
        """Tell the holder that no more calls come, and give it a moment to deliver its last reports."""
        self._link.stop_sending()
        self._listener.join(_CLOSE_PATIENCE)

    def _start(self, invitation: str) -> Callable[[], bool]:
        command = processes.command_to_run("hermes_codex.mcp.holder")
        environ = {**self._environ, holder_link.INVITATION_VARIABLE: invitation}
        self._has_ended = processes.start_lasting(command, environ, os.getcwd())
        return self._has_ended

    def _listen(self) -> None:
        for message in self._link.messages():
            if "log" in message:
                with contextlib.suppress(OSError):
                    os.write(2, message["log"].encode())
            elif pending := self._pending.get(message["number"]):
                if "progress" in message:
                    pending.call.progress(message["progress"])
                else:
                    pending.result = message["result"]
                    pending.done.set()
        self._link.close()
