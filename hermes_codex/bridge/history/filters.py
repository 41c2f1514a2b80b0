"""Which tasks a list shows, as conditions on their rows. The same ones apply to finished and unfinished tasks."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

from hermes_codex.base.files import Json
from hermes_codex.bridge.history import page_facts
from hermes_codex.bridge.ledger import Ledger
from hermes_codex.core.task import Task
from hermes_codex.store.index import Condition, Index, among, meets, row_of


@dataclass(frozen=True)
class Filter:
    """A choice of tasks by state, direction, workspace, context, date or a missing transcript."""

    equal: Mapping[str, str] = field(default_factory=dict)  # fields of the row, and their values
    since: float = 0.0
    until: float = math.inf
    states: Collection[str] = ()  # any one of these
    threads_on_disk: frozenset[bytes] | None = None  # if given, only rows whose Codex thread is gone
    contexts: Collection[str] = ()  # any one of these context ids

    @property
    def is_dated(self) -> bool:
        return (self.since, self.until) != (0.0, math.inf)

    @property
    def is_blank(self) -> bool:
        return self == Filter()

    def conditions(self, before: int | None = None) -> list[Condition]:
        """Return the conditions for a row. With `before`, it must also be a finished row with a lower number."""
        conditions = [among(name, [value]) for name, value in self.equal.items()]
        if self.states:
            conditions.append(among("state", self.states))
        if self.contexts:
            conditions.append(among("context_id", self.contexts))
        if self.is_dated:
            conditions.append(("created", lambda created: self.since <= created < self.until))
        if (on_disk := self.threads_on_disk) is not None:
            conditions.append(("session_id", lambda thread: thread and thread.encode(errors="replace") not in on_disk))
            conditions.append(among("agent", ["codex"]))
        return conditions if before is None else [*conditions, ("n", lambda number: number < before)]

    def rows(self, ledger: Ledger, before: int | None = None) -> Iterator[Json]:
        """Yield the chosen rows: the unfinished, newest first, then the finished, last to finish first.

        Only a finished row has a number, `n`. With `before`, the list goes on below that number.
        """
        live, index = ledger.live(), ledger.store.index
        yield from self.live_rows(live) if before is None else ()
        seen = {task.id for task in live}  # one of them may finish while we read
        finished = index.select(self.conditions(before), self.pages(index, before))
        yield from (row for row in finished if row["id"] not in seen)

    def pages(self, index: Index, before: int | None) -> Iterator[int]:
        """Yield the index pages that may hold a chosen row, newest first."""
        for page in index.pages(before):
            first, last = index.summary(page, page_facts.span) if self.is_dated else (0.0, math.inf)
            if first < self.until and last >= self.since:
                yield page

    def live_rows(self, tasks: list[Task]) -> list[Json]:
        """Return the chosen rows of these tasks, last first."""
        conditions = self.conditions()
        return [row for row in map(row_of, reversed(tasks)) if meets(row, conditions)]
