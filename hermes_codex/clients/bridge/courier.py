"""Carries outbox events to the bridge in the background. The files are the queue, so a failure loses nothing."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Mapping
from pathlib import Path

from hermes_codex.base.errors import BridgeError, SetupError, Unavailable
from hermes_codex.base.files import Json
from hermes_codex.base.locks import is_held
from hermes_codex.base.state_dir import StateDir, check_token, read_token
from hermes_codex.clients.hermes.settings import number_in
from hermes_codex.clients.http import request_json
from hermes_codex.outbox import spool
from hermes_codex.outbox.legacy import LegacyOutbox

ROUTE = "/inbound/events"
DEFAULT_MAX_CALLS = 1000
FIRST_RETRY, LONGEST_RETRY = 0.25, 10.0
POST_TIMEOUT = 10.0
HOLD_OFF = 0.015  # an event is written just before a send or a reply, which should have the processor first
CLOSE_PATIENCE = 0.3  # what is left after that waits in its file


class Courier:
    """The thread that posts an MCP server's reports from the outbox to the bridge."""

    def __init__(self, state: StateDir, environ: Mapping[str, str], warn: Callable[[str], None]) -> None:
        self._state = state
        self._environ = environ
        self._warn = warn
        self._url = environ.get("INBOUND_REPORT_URL", "").strip()
        self._max_calls = _max_calls(environ, warn)
        self._lock = threading.Lock()
        self._grown: set[Path] = set()  # files with news, under the lock
        self._acknowledged: dict[Path, int] = {}  # how many events of each undelivered call the bridge has
        self._legacy: LegacyOutbox | None = None
        self._last_problem = ""
        self._closing = threading.Event()
        self._wake = threading.Event()
        self._thread = threading.Thread(target=self._work, name="courier", daemon=True)
        self._thread.start()

    def carry(self, *paths: Path) -> None:
        """Deliver what is new in these call files."""
        with self._lock:
            self._grown.update(paths)
        self._wake.set()

    def carry_leftovers(self) -> None:
        """Deliver what earlier programs left. A bridge on our state directory sweeps the folder by itself."""
        self._legacy = LegacyOutbox.locate(self._environ)
        outbox = self._state.outbox
        self.carry(*(path for path in spool.call_files(outbox) if self._url and not spool.has_writer(path)))
        spool.discard_idle_locks(outbox)

    def close(self, patience: float = CLOSE_PATIENCE) -> None:
        self._closing.set()
        self._wake.set()
        self._thread.join(patience)

    def _work(self) -> None:
        delay = 0.0
        while True:
            self._wake.wait(delay or None)
            self._closing.wait(HOLD_OFF)
            self._wake.clear()
            last_round = self._closing.is_set()
            with self._lock:
                grown, self._grown = self._grown, set()
            self._acknowledged = dict.fromkeys(grown, 0) | self._acknowledged
            delay = 0 if self._try_to_deliver() else min(delay * 2 or FIRST_RETRY, LONGEST_RETRY)
            self._keep(grown)
            if last_round:
                return

    def _try_to_deliver(self) -> bool:
        try:
            url = self._url or (self._state.running_bridge() or {}).get("url")
            if not url:
                return not (self._acknowledged or self._legacy)
            self._deliver(str(url).rstrip("/").removesuffix(ROUTE) + ROUTE)
        except (BridgeError, OSError) as error:
            if str(error) != self._last_problem:
                self._warn(f"Cannot report calls to the bridge ({error}). They wait in {self._state.outbox}.")
            self._last_problem = str(error)
            return False
        return True

    def _deliver(self, url: str) -> None:
        token = check_token(self._environ.get("INBOUND_REPORT_TOKEN", ""), "INBOUND_REPORT_TOKEN")
        token = token or read_token(self._state.inbound_token_file)
        for path in sorted(self._acknowledged, key=spool.call_name):
            self._deliver_call(path, url, token)
        if legacy := self._legacy:
            for event in legacy.unacknowledged():
                if _post(url, token, event):
                    legacy.acknowledge(event)
            self._legacy = None

    def _deliver_call(self, path: Path, url: str, token: str) -> None:
        events, complete = spool.read_call(path)
        for event in events[self._acknowledged[path] :]:
            if not _post(url, token, event):
                del self._acknowledged[path]  # left for the bridge's sweep, which has no size limit
                return
            self._acknowledged[path] += 1
        if complete:
            spool.discard(path)
        if complete or not events:
            del self._acknowledged[path]

    def _keep(self, grown: set[Path]) -> None:
        """Make what the bridge has not taken safe from a power cut, and keep the folder within its cap."""
        waiting = [path for path in grown if path.exists()]
        with contextlib.suppress(OSError):
            for path in waiting:
                spool.flush(path)
            uncollected = waiting and not is_held(self._state.lock_file)  # a bridge that is only behind will catch up
            if uncollected and (dropped := spool.prune(self._state.outbox, self._max_calls)):
                self._acknowledged = {path: n for path, n in self._acknowledged.items() if path not in dropped}
                self._warn(
                    f"No bridge is collecting reports, so the oldest {len(dropped)} were dropped. "
                    f"Start the bridge, or raise INBOUND_MAX_OUTBOX (now {self._max_calls})."
                )


def _post(url: str, token: str, event: Json) -> bool:
    """Post an event. Return True once the bridge has stored it, and False if it never will. Raises if it may later."""
    status = request_json("POST", url, event, token=token, timeout=POST_TIMEOUT).status
    if status // 100 != 2 and status not in (400, 413):
        advice = "; check INBOUND_REPORT_TOKEN" if status in (401, 403) else ""
        raise Unavailable(f"HTTP {status}{advice}")
    return status // 100 == 2


def _max_calls(environ: Mapping[str, str], warn: Callable[[str], None]) -> int:
    try:
        return max(int(number_in(environ, "INBOUND_MAX_OUTBOX", DEFAULT_MAX_CALLS)), 1)
    except SetupError as error:
        warn(f"{error} Using {DEFAULT_MAX_CALLS} meanwhile.")
        return DEFAULT_MAX_CALLS
