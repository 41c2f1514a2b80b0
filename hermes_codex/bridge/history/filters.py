"""Picks rows by state, direction, workspace, date or a missing transcript, and leaves them unparsed."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from hermes_codex.bridge.history import page_facts
from hermes_codex.core.task import Task
from hermes_codex.files import Json, parse_line
from hermes_codex.jsonrpc import encode
from hermes_codex.store.index import PAGE_ROWS, ROW_FIELDS, Index, needle, row_of

_SESSION = re.compile(rb'_id":"(.{36})","reason":')
_NUMBER = re.compile(rb'\{"n":([0-9]+),')


@dataclass(frozen=True)
class Filter:
    equal: Mapping[str, str] = field(default_factory=dict)  # fields of the row, and their values
    since: float = 0.0
    until: float = math.inf
    threads: frozenset[bytes] | None = None  # if given, only rows whose Codex thread is not among them

    @property
    def is_dated(self) -> bool:
        return (self.since, self.until) != (0.0, math.inf)

    @property
    def is_blank(self) -> bool:
        return not self.equal and not self.is_dated and self.threads is None

    def lines_in(self, data: bytes) -> list[bytes]:
        """Last line first."""
        needles = [needle(name, value) for name, value in self.equal.items()]
        first_at = {wanted: data.find(wanted) for wanted in needles}
        if -1 in first_at.values():
            return []
        lost: set[bytes] = set()
        if self.threads is not None:
            if not (lost := set(_SESSION.findall(data)) - self.threads):
                return []
            needles.append(needle("agent", "codex"))
        if first_at:  # the needle that turns up last is likely the rarest
            lines = list(lines_holding(data, max(first_at, key=first_at.__getitem__)))[::-1]
        else:
            lines = data.split(b"\n")[-2::-1]
        for wanted in needles:
            lines = [line for line in lines if wanted in line]
        if lost:
            lines = [line for line in lines if (found := _SESSION.search(line)) and found[1] in lost]
        if self.is_dated:
            lines = [line for line in lines if self.since <= page_facts.created_in(line) < self.until]
        return lines

    def live_rows(self, tasks: list[Task]) -> list[Json]:
        lines = self.lines_in(b"".join(encode(row_of(task)) + b"\n" for task in tasks))
        return [row for row in map(parse_line, lines) if row]

    def lines(self, index: Index, before: int | None, skip: Callable[[int], bool]) -> Iterator[bytes]:
        """Finished tasks' lines, last to finish first, from the pages that `skip` does not rule out."""
        for page in index.pages():
            if (before is None or page * PAGE_ROWS < before) and self._may_be_in(index, page) and not skip(page):
                lines = self.lines_in(index.read(page))
                if before is not None and before < (page + 1) * PAGE_ROWS:
                    lines = [line for line in lines if (found := _NUMBER.match(line)) and int(found[1]) < before]
                yield from lines

    def _may_be_in(self, index: Index, page: int) -> bool:
        if not self.is_dated:
            return True
        first, last = index.summary(page, page_facts.span)
        return first < self.until and last >= self.since


def lines_holding(data: bytes, wanted: bytes) -> Iterator[bytes]:
    """First line first. A line counts once its newline is there."""
    end = 0
    while (found := data.find(wanted, end)) >= 0 and (end := data.find(b"\n", found)) >= 0:
        yield data[data.rfind(b"\n", 0, found) + 1 : end]


def row_in(line: bytes) -> Json | None:
    """None for the line of a deleted task, or a damaged one."""
    row = parse_line(line)
    return row if row and row.keys() >= ROW_FIELDS else None
