"""The calls to Hermes that went on past their time-out, as any process sees them.

Each has a folder in STATE/held. Its holder keeps `alive.lock`, and writes `call.json` and `end.json` once each.
Other processes only add empty files, as marks.
"""

from __future__ import annotations

import contextlib
import enum
import os
import shutil
import time
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from hermes_codex.base.files import KEY_PATTERN, changed_at, key_for, matching, read_json, write_json
from hermes_codex.base.locks import FileLock, is_held
from hermes_codex.base.state_dir import StateDir
from hermes_codex.base.system.host import PRIVATE_MODE
from hermes_codex.base.system.wakefulness import awake_time
from hermes_codex.clients.hermes.exchange import MAY_HAVE_RUN, CallOutcome
from hermes_codex.clients.hermes.via_gateway import LONGEST_CANCEL
from hermes_codex.core import records
from hermes_codex.core.sentences import say

GLANCE = 0.05  # how often a caller looks whether a call has ended
_KEEP = 7 * 86400.0  # from a call's end
_LOST = say("holder_lost", caution=MAY_HAVE_RUN)


class Mark(enum.Enum):
    CANCEL = "cancel"  # its holder is asked to end it
    COLLECTED = "collected"  # a caller has been told its end
    FOLLOWED = "followed"  # a later call was made on its context
    RETIRED = "retired"  # collected and then followed, so it is not told again


@dataclass(frozen=True)
class Particulars:
    """What is known of a call when it times out. The defaults stand in for a damaged record."""

    profile: str = ""
    context: str = ""
    conversation: str = ""
    turn_id: str = ""
    title: str = ""
    task_id: str = ""  # in the bridge's history
    began: float = 0.0
    deadline: float = 0.0
    prefix: str = ""  # of its caller's restraint, if there was one


class HeldCall:
    """The folder of one call that went on past its time-out."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = FileLock(folder / "alive.lock")
        self.name = folder.name

    def particulars(self) -> Particulars:
        try:
            return records.load(Particulars, read_json(self._folder / "call.json"))
        except (FileNotFoundError, ValueError):
            return Particulars()

    def is_running(self) -> bool:
        return is_held(self._folder / "alive.lock")

    def outcome(self) -> CallOutcome:
        """Return how the call ended. Ask only once it is not running: its holder saves the end before it lets go."""
        try:
            return records.load(CallOutcome, read_json(self._folder / "end.json"))
        except (FileNotFoundError, ValueError):
            return CallOutcome(category="writer_lost", error=_LOST)

    def mark(self, mark: Mark) -> None:
        (self._folder / mark.value).touch(0o600)

    def marked_at(self, mark: Mark) -> float:
        """Return when the call last got this mark, or 0 if it never did."""
        return changed_at(self._folder / mark.value)

    def begin(self, particulars: Particulars) -> None:
        """Make the folder, and become its holder until `release`."""
        self._folder.mkdir(PRIVATE_MODE)
        try:
            if not self._lock.acquire():
                raise TimeoutError("its lock is taken")
            write_json(self._folder / "call.json", records.dump(particulars))
        except OSError:
            self.release()
            self.remove()
            raise

    def save(self, outcome: CallOutcome) -> None:
        write_json(self._folder / "end.json", records.dump(outcome))

    def release(self) -> None:
        self._lock.release()

    def is_expired(self) -> bool:
        ended = changed_at(self._folder / "end.json") or changed_at(self._folder)
        return time.time() - ended > _KEEP and not self.is_running()

    def remove(self) -> None:
        with contextlib.suppress(OSError):  # first, so that nobody lists what is half gone
            (self._folder / "call.json").unlink()
        shutil.rmtree(self._folder, ignore_errors=True)


class HeldCalls:
    """All the held calls in a state directory. In each method, `hermes` is a gateway's identity or a `cli:` address."""

    def __init__(self, state: StateDir) -> None:
        self._folder = state.root / "held"

    def add(self, hermes: str, particulars: Particulars) -> HeldCall:
        """Record a call that this process holds. The caller has the turn on its context. Raises OSError."""
        self._folder.mkdir(PRIVATE_MODE, exist_ok=True)
        key = key_for(hermes, particulars.context)
        # Numbered, since the clock may be set back.
        number = max((int(path.suffix[1:]) for path in self._matching(key)), default=0) + 1
        call = HeldCall(self._folder / f"{key}.{number:06d}")
        call.begin(particulars)
        return call

    def on(self, hermes: str, context: str) -> list[HeldCall]:
        """Return the held calls on one context, newest first."""
        return self._listed(key_for(hermes, context))

    def everywhere(self) -> list[HeldCall]:
        return self._listed(KEY_PATTERN)

    def running(self) -> list[HeldCall]:
        return [call for call in self.everywhere() if call.is_running()]

    def forget(self, task_ids: Collection[str]) -> None:
        """Remove the calls that have these ids in the bridge's history."""
        for call in self.everywhere():
            if call.particulars().task_id in task_ids:
                call.remove()

    def prune(self) -> None:
        for call in map(HeldCall, self._matching(KEY_PATTERN)):
            if call.is_expired():
                call.remove()

    def _listed(self, key: str) -> list[HeldCall]:
        return [HeldCall(path) for path in self._matching(key) if os.path.exists(path / "call.json")]

    def _matching(self, key: str) -> list[Path]:
        if not os.path.isdir(self._folder):  # the usual case, and on the path of every call
            return []
        return sorted(matching(self._folder, f"{key}.{'[0-9]' * 6}"), reverse=True)


def cancel(calls: Collection[HeldCall]) -> bool:
    """Ask their holders to end these calls. Return True if all have ended in good time."""
    for call in calls:
        call.mark(Mark.CANCEL)
    deadline = awake_time() + LONGEST_CANCEL
    while (is_running := any(call.is_running() for call in calls)) and awake_time() < deadline:
        time.sleep(GLANCE)
    return not is_running
