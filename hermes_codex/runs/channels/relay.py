"""The keeper's loop in a two-way run: it passes messages between the agent and the attempt's files."""

from __future__ import annotations

import contextlib
import importlib
import io
import os
import time
from pathlib import Path

from hermes_codex.base.files import Json, read_json
from hermes_codex.base.system import host, trees
from hermes_codex.runs.channels.base import Channel
from hermes_codex.runs.channels.requests import Requests
from hermes_codex.runs.channels.wire import Wire
from hermes_codex.runs.run_files import AttemptFiles

_TICK = 0.02
_LAST_WORDS = 1.0  # for output after the agent's exit, since a process that it left may hold the pipe open


class Relay:
    """Relays a two-way run. The keeper waits on it in place of the process tree, and still watches the deadline."""

    def __init__(
        self, files: AttemptFiles, spec: Json, tree: trees.ProcessTree, to_agent: io.FileIO, from_agent: io.FileIO
    ) -> None:
        self._files, self._tree, plan = files, tree, spec["channel"]
        self._wire = Wire(files, to_agent, from_agent)
        self.requests = Requests(files, self._wire, spec.get("approval_wait", 0.0))
        kind = importlib.import_module(f"hermes_codex.runs.channels.{plan['name']}").CHANNEL
        self._channel: Channel = kind(self._wire, self.requests, plan)
        self._corrections_passed = 0
        self._last_word = time.monotonic()
        self._channel.open(host.read_bytes(files.prompt).decode())

    def wait(self, timeout: float) -> bool:
        """Relay for about that long. True once the agent has exited and all that it said is on disk."""
        deadline = time.monotonic() + timeout
        while time.monotonic() < deadline:
            if not self._wire.save():
                time.sleep(_TICK)  # the agent waits too, once its pipe is full
            elif self._wire.is_spent:
                return self._tree.wait(timeout)
            elif not self._tree.wait(0):
                self._last_word = time.monotonic()
                self._take_next()
                self._pass_on()
            elif not self._take_next() and time.monotonic() - self._last_word > _LAST_WORDS:
                return True
        return False

    def finish(self) -> None:
        """Record what a stopped agent had still said, which may be its answer."""
        while not self._wire.is_spent and self._take_next():
            pass
        self.requests.withdraw()
        self._channel.close()
        self._wire.save()

    def _take_next(self) -> bool:
        message = self._wire.receive(_TICK)
        if message and self._wire.is_open:
            self._channel.take(message)
        return message is not None

    def _pass_on(self) -> None:
        path = self._files.correction(self._corrections_passed)
        if self._channel.takes_corrections and os.path.exists(path):
            with contextlib.suppress(OSError):
                correction = read_json(Path(path))
                self._corrections_passed += 1
                self._channel.correct(correction["id"], correction["text"])
        self.requests.tend()  # after that, since a decision may let the turn end
        self._channel.tend()
