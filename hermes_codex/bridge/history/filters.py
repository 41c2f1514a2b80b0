"""Picks rows by state, direction, workspace, date or a missing transcript. Only those picked are parsed."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field

from hermes_codex.bridge.history import page_facts
from hermes_codex.bridge.ledger import Ledger
from hermes_codex.core.task import Task
from hermes_codex.files import Json, parse_line
from hermes_codex.jsonrpc import encode
from hermes_codex.store.index import Index, lines_holding, needle, row_of

_SESSION = re.compile(rb'_id":"(.{36})","reason":')
_NUMBER = re.compile(rb'\{"n":([0-9]+),')


@dataclass(frozen=True)
class Filter:
    equal: Mapping[str, str] = field(default_factory=dict)  # fields of the row, and their values
    since: float = 0.0
    until: float = math.inf
    states: Collection[str] = ()  # any one of these
    threads_on_disk: frozenset[bytes] | None = None  # if given, only rows whose Codex thread is gone

    @property
    def is_dated(self) -> bool:
        return (self.since, self.until) != (0.0, math.inf)

    @property
    def is_blank(self) -> bool:
        return self == Filter()

    def lines_in(self, data: bytes) -> list[bytes]:
        """Last line first."""
        needles = [needle(name, value) for name, value in self.equal.items()]
        needles += [needle("state", state) for state in self.states if len(self.states) == 1]
        lost: set[bytes] = set()
        if self.threads_on_disk is not None:
            if not (lost := set(_SESSION.findall(data)) - self.threads_on_disk):
                return []
            needles.append(needle("agent", "codex"))
        lines = lines_holding(data, needles)
        if len(self.states) > 1:
            states = [needle("state", state) for state in self.states]
            lines = [line for line in lines if any(state in line for state in states)]
        if lost:
            lines = [line for line in lines if (found := _SESSION.search(line)) and found[1] in lost]
        if self.is_dated:
            lines = [line for line in lines if self.since <= page_facts.created_in(line) < self.until]
        return lines

    def rows(self, ledger: Ledger, before: int | None = None) -> Iterator[Json]:
        """Unfinished tasks, newest first, then finished ones, last to finish first.

        Only a finished row has an `n`. `before` is the one to go on from.
        """
        live, index = ledger.live(), ledger.store.index
        yield from self.live_rows(live) if before is None else ()
        seen = {task.id for task in live}  # one of them may finish while we read
        yield from (row for row in index.rows_in(self.lines(index, before)) if row["id"] not in seen)

    def live_rows(self, tasks: list[Task]) -> list[Json]:
        lines = self.lines_in(b"".join(encode(row_of(task)) + b"\n" for task in tasks))
        return [row for row in map(parse_line, lines) if row]

    def lines(self, index: Index, before: int | None, skip: Callable[[int], bool] = lambda _: False) -> Iterator[bytes]:
        """Finished tasks' lines, last to finish first, from the pages that `skip` does not rule out."""
        pages = index.pages(before)
        for page in pages:
            if self._may_be_in(index, page) and not skip(page):
                lines = self.lines_in(index.read(page))
                if before is not None and page == pages[0]:
                    lines = [line for line in lines if (found := _NUMBER.match(line)) and int(found[1]) < before]
                yield from lines

    def _may_be_in(self, index: Index, page: int) -> bool:
        if not self.is_dated:
            return True
        first, last = index.summary(page, page_facts.span)
        return first < self.until and last >= self.since
