"""Finds one page of ListTasks. An index page is parsed only if it holds part of the answer; the rest are counted
from a small summary of each.
"""

from __future__ import annotations

import heapq
from collections.abc import Iterable
from dataclasses import dataclass, field

from hermes_codex.a2a.listing import Page, Place, Query, place_of
from hermes_codex.bridge.ledger import Ledger
from hermes_codex.core.task import OPERATOR, Direction
from hermes_codex.files import Json
from hermes_codex.jsonrpc import encode
from hermes_codex.store.index import Index, needle, row_of

_OUTBOUND = needle("direction", Direction.OUTBOUND.value)


@dataclass(frozen=True)
class _Span:
    """Some rows of one index page."""

    count: int
    oldest: Place
    newest: Place


@dataclass
class _Found:
    query: Query
    total: int = 0
    best: list[Place] = field(default_factory=list)  # a heap, with one more than is shown, to tell if more follow

    def add(self, rows: Iterable[Json]) -> None:
        for place in map(place_of, filter(self.query.matches, rows)):
            self.total += 1
            if self.query.is_ahead(place):
                (heapq.heappushpop if self._is_full() else heapq.heappush)(self.best, place)

    def could_show(self, span: _Span) -> bool:
        return self.query.is_ahead(span.oldest) and not (self._is_full() and span.newest < self.best[0])

    def _is_full(self) -> bool:
        return len(self.best) > self.query.size


def find_page(ledger: Ledger, owner: str, query: Query) -> Page:
    """The operator sees every task that the bridge runs, anyone else only their own."""
    index, found = ledger.store.index, _Found(query)
    last_page = max(index.pages(), default=0)
    live = {task.id: task for task in ledger.live() if task.direction is Direction.OUTBOUND}
    found.add(row_of(task) for task in live.values() if owner in (OPERATOR, task.owner))
    needles = _needles(owner, query)
    for page in index.pages():
        if (span := _span_of(index, page, owner, query)) is None or not query.is_recent(span.newest):
            continue
        may_repeat = bool(live) and page >= last_page  # a live task may be filed while we read
        if query.context_id or may_repeat or not query.is_recent(span.oldest) or found.could_show(span):
            found.add(row for row in index.page_rows(page, needles) if row["id"] not in live)
        else:
            found.total += span.count
    return query.page(sorted(found.best, reverse=True), found.total)


def _needles(owner: str, query: Query) -> list[bytes]:
    """A workstream's name only narrows the search: `Query.matches` decides."""
    needles = [_OUTBOUND] if owner == OPERATOR else [needle("owner", owner), _OUTBOUND]
    if query.workstream:
        return [encode(query.workstream)[1:-1], *needles]
    return [needle("context_id", query.context_id), *needles] if query.context_id else needles


def _span_of(index: Index, page: int, owner: str, query: Query) -> _Span | None:
    groups = index.summary(page, _summarise).items()
    spans = [span for (whose, state), span in groups if owner in (OPERATOR, whose) and query.has_state(state)]
    if not spans:
        return None
    return _Span(sum(one.count for one in spans), min(one.oldest for one in spans), max(one.newest for one in spans))


def _summarise(index: Index, page: int) -> dict[tuple[str, str], _Span]:
    """By owner and state."""
    groups: dict[tuple[str, str], list[Place]] = {}
    for row in index.page_rows(page, [_OUTBOUND]):
        groups.setdefault((row["owner"], row["state"]), []).append(place_of(row))
    return {group: _Span(len(places), min(places), max(places)) for group, places in groups.items()}
