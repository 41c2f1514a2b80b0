"""Keeps this process's timed-out calls going, and saves the end of each for whoever collects it."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from concurrent import futures

from hermes_codex.clients.hermes.exchange import CallOutcome
from hermes_codex.clients.hermes.held import HeldCall, HeldCalls, Mark, Particulars

_MAX_CALLS = 256  # each has two threads and up to three open files
_GLANCE = 0.25  # how often each looks for a cancel, perhaps for an hour
_RETRY = 1.0


class Overtime:
    def __init__(self, held: HeldCalls, warn: Callable[[str], None]) -> None:
        self._held = held
        self._warn = warn
        self._cancels: set[threading.Event] = set()  # one for each call that is going on
        self._changed = threading.Condition()

    def keep(
        self,
        hermes: str,
        particulars: Particulars,
        pending: futures.Future[CallOutcome],
        cancel: threading.Event,
        on_end: Callable[[CallOutcome], object],
    ) -> None:
        """Take over a call, which `cancel` would end. Raises OSError if it cannot be recorded."""

        def attend() -> None:
            try:
                while not futures.wait([pending], _GLANCE).done:
                    if call.marked_at(Mark.CANCEL):
                        cancel.set()
                is_saved = self._save(call, pending.result())
                on_end(pending.result())
                while not is_saved and time.time() < particulars.deadline and not cancel.wait(_RETRY):
                    is_saved = bool(call.marked_at(Mark.CANCEL)) or self._save(call, pending.result())
            finally:
                call.release()
                with self._changed:
                    self._cancels.remove(cancel)
                    self._changed.notify_all()

        with self._changed:
            if len(self._cancels) >= _MAX_CALLS:
                raise OSError(f"{_MAX_CALLS} others are going on already")
            call = self._held.add(hermes, particulars)
            self._cancels.add(cancel)
        threading.Thread(target=attend, name="overtime", daemon=True).start()

    def wait(self, timeout: float | None) -> bool:
        """Wait until no call is going on. Return False if `timeout` passes first."""
        with self._changed:
            return self._changed.wait_for(lambda: not self._cancels, timeout)

    def cancel_all(self) -> None:
        with self._changed:
            for cancel in self._cancels:
                cancel.set()

    def _save(self, call: HeldCall, outcome: CallOutcome) -> bool:
        """Save a call's outcome. Return False if that failed and is worth another try, as on a full disk."""
        try:
            call.save(outcome)
        except OSError as error:
            self._warn(f"Cannot save a late answer ({error}).")
            return isinstance(error, FileNotFoundError)  # someone has deleted the call
        return True
