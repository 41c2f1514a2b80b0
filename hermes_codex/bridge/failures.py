"""The failed tasks that the operator has not marked as seen."""

from __future__ import annotations

import contextlib
import itertools
import threading
import time
from collections.abc import Collection
from dataclasses import dataclass, field

from hermes_codex.base.files import Json, read_json, write_json
from hermes_codex.base.state_dir import StateDir
from hermes_codex.bridge.ledger import Ledger
from hermes_codex.core import records
from hermes_codex.core.task import State
from hermes_codex.core.workstream import DAY
from hermes_codex.store.index import among
from hermes_codex.store.shelf import storing

_AT_FIRST, _AT_MOST = DAY, 30 * DAY  # how far back an unseen failure can be: with no mark yet, and ever
_FILED_WITHIN = 600.0  # a task may enter the index after one that ended later, but not by this much


@dataclass(frozen=True)
class _Mark:
    """The failures that the operator has seen: all up to `through`, and the later ones in `also`, with their times."""

    through: float
    also: dict[str, float] = field(default_factory=dict)


class Failures:
    """Lists unseen failures, and marks them as seen."""

    def __init__(self, state: StateDir, ledger: Ledger) -> None:
        self._state, self._ledger, self._lock = state, ledger, threading.Lock()
        self.saves = 0  # by which a page learns that another has marked something
        self._mark, self._is_saved = _Mark(time.time() - _AT_FIRST), False
        with contextlib.suppress(OSError, ValueError):
            self._mark, self._is_saved = records.load(_Mark, read_json(state.seen_file)), True

    def save_first_mark(self) -> None:
        """Store where the list begins, or each restart would move that on."""
        with self._lock:
            if not self._is_saved:
                self._save(self._mark, durable=False)

    def unseen(self) -> dict[str, float]:
        """Return the time of each unseen failure, by its task's id, last to be filed first."""
        self._ledger.live()  # which files a task that has only just ended
        index, mark = self._ledger.store.index, self._mark
        found: dict[str, float] = {}
        since = max(mark.through, time.time() - _AT_MOST)
        for page in index.pages():
            moments, states, ids = index.columns(page, "updated", "state", "id")
            if moments and max(moments) < since - DAY:
                break  # pages are in finishing order, so the rest are older still
            failed = itertools.compress(zip(ids, moments, strict=True), map(State.FAILED.value.__eq__, states))
            found |= {task_id: at for task_id, at in reversed([*failed]) if at > since and task_id not in mark.also}
        return found

    def rows(self, task_ids: Collection[str]) -> list[Json]:
        """Return the index rows of these tasks, last to be filed first."""
        return list(itertools.islice(self._ledger.store.index.select([among("id", task_ids)]), len(task_ids)))

    def mark_seen(self, task_ids: Collection[str], through: float) -> int:
        """Mark these failures, and all up to a time. Returns how many had been unseen."""
        with self._lock:
            now, wanted = time.time(), set(task_ids)
            seen = {task_id: at for task_id, at in self.unseen().items() if at <= through or task_id in wanted}
            through = max(self._mark.through, min(through, now - _FILED_WITHIN), now - _AT_MOST)
            self._save(_Mark(through, {key: at for key, at in (self._mark.also | seen).items() if at > through}))
            return len(seen)

    def _save(self, mark: _Mark, *, durable: bool = True) -> None:
        with storing(self._state):
            write_json(self._state.seen_file, records.dump(mark), durable=durable)
        self._mark, self._is_saved, self.saves = mark, True, self.saves + 1
