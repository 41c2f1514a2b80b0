"""The entry point of `hermes_mcp_server.py`. Codex drops a slow server, so the tool loads after the handshake."""

from __future__ import annotations

import os
import sys
import threading

from hermes_codex.base.errors import SetupError
from hermes_codex.base.version import VERSION
from hermes_codex.clients.hermes.settings import OVERTIME_VARIABLE, HermesSettings
from hermes_codex.mcp.hermes_catalog import hermes_catalog
from hermes_codex.mcp.log import log, log_failure
from hermes_codex.mcp.stdio import serve

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping

    from hermes_codex.base.files import Json
    from hermes_codex.mcp.call_hermes import CallHermes
    from hermes_codex.mcp.catalog import Call
    from hermes_codex.mcp.relay import HolderRelay

HANDSHAKE_HEAD_START = 0.2  # seconds before loading begins, since it would compete with the handshake
TIDY_INTERVAL = 3600.0
USAGE = """\
An MCP server that gives Codex one tool, call_hermes. Codex starts it and talks to it on standard input and output.
It takes no arguments: its settings are environment variables, which docs/mcp.md lists."""


class _LazyTool:
    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = environ
        self._loaded: HolderRelay | CallHermes | None = None
        self._is_broken: Callable[[], bool] = lambda: False
        self._lock = threading.Lock()
        self._closed = threading.Event()

    def run(self, call: Call) -> Json:
        return self._load().run(call)

    def keep_tidy(self) -> None:
        delay = HANDSHAKE_HEAD_START
        while not self._closed.wait(delay):
            delay = TIDY_INTERVAL
            try:
                self._load().tidy_up()
            except SetupError as error:
                log(str(error))
            except Exception:
                log_failure("Tidying up")

    def close(self) -> None:
        self._closed.set()
        if self._loaded:
            self._loaded.close()

    def _load(self) -> HolderRelay | CallHermes:
        with self._lock:
            if self._loaded is None or self._is_broken():
                self._loaded = self._in_a_holder() or self._here()
            return self._loaded

    def _in_a_holder(self) -> HolderRelay | None:
        if not HermesSettings(self._environ).overtime:
            return None
        from hermes_codex.mcp.relay import HolderRelay

        try:
            relay = HolderRelay(self._environ)
        except OSError as error:
            log(f"Cannot start the process that holds long calls ({error}). A call is cancelled at its time-out.")
            return None
        self._is_broken = relay.is_broken
        return relay

    def _here(self) -> CallHermes:
        """Load the tool in this process. No call may then go on past its time-out, since it would end with us."""
        from hermes_codex.mcp.call_hermes import CallHermes

        self._is_broken = lambda: False
        return CallHermes({**self._environ, OVERTIME_VARIABLE: "0"})


def main() -> None:
    if sys.argv[1:2] in (["-h"], ["--help"], ["--version"]):
        print(VERSION if sys.argv[1] == "--version" else USAGE)
        return
    try:
        profiles = list(HermesSettings(os.environ).profiles)
    except SetupError:
        profiles = []  # serve all the same: Codex hides a server that fails to start, but shows a tool's error
    tool = _LazyTool(os.environ)
    threading.Thread(target=tool.keep_tidy, name="tidy up", daemon=True).start()
    serve(hermes_catalog(profiles, tool.run))
    tool.close()
