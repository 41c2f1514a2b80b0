"""Runs the parts of an install or an uninstall, so that one failure does not hold up the others."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator

from hermes_codex.base.errors import BridgeError
from hermes_codex.base.invocation import as_typed
from hermes_codex.setup.changes import SetupChanges


class Steps:
    def __init__(self, changes: SetupChanges, say: Callable[[str, str], None]) -> None:
        self.failed: list[str] = []
        self._changes = changes
        self._say = say

    @contextlib.contextmanager
    def step(self, title: str) -> Iterator[None]:
        self._say(title, "cyan")
        before = self._changes.count
        try:
            yield
        except (BridgeError, OSError) as error:
            self.failed.append(title)
            self._say(f"  FAILED: {as_typed(str(error))}", "red")
        else:
            if self._changes.count == before:
                self._say("  Nothing to change.", "dim")
        self._changes.save()

    def skip(self, title: str, why: str) -> None:
        self._say(title, "cyan")
        self._say(f"  Skipped: {why}", "yellow")
        self._changes.leave(f"{title} was {why}", until=title)
