"""Finds one page of ListTasks. Index pages that hold none of it are only counted, from a small summary of each."""

from __future__ import annotations

import heapq
from collections.abc import Iterable
from dataclasses import dataclass, field

from hermes_codex.a2a.listing import Page, Place, Query, place_of
from hermes_codex.base.files import Json
from hermes_codex.bridge.ledger import Ledger
from hermes_codex.core.task import OPERATOR, Direction
from hermes_codex.store.index import Condition, Index, among, meets, row_of


@dataclass(frozen=True)
class _Span:
    """The number of some rows of one index page, and their first and last places in the order."""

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
    """Return the page for `query`. The operator sees every task that the bridge runs, and a guest only their own."""
    index, found = ledger.store.index, _Found(query)
    last_page = max(index.pages(), default=0)
    live, conditions = {task.id: task for task in ledger.live()}, _conditions(owner, query)
    found.add(row for row in map(row_of, live.values()) if meets(row, conditions))
    for page in index.pages():
        if (span := _span_of(index, page, owner, query)) is None or not query.is_recent(span.newest):
            continue
        may_repeat = bool(live) and page >= last_page  # a live task may be filed while we read
        if query.context_id or may_repeat or not query.is_recent(span.oldest) or found.could_show(span):
            found.add(row for row in index.select(conditions, [page]) if row["id"] not in live)
        else:
            found.total += span.count
    return query.page(sorted(found.best, reverse=True), found.total)


def _conditions(owner: str, query: Query) -> list[Condition]:
    """Return the conditions for the rows that `owner` may see. The context test is rough: `Query.matches` decides."""
    conditions = [among("direction", [Direction.OUTBOUND]), *([] if owner == OPERATOR else [among("owner", [owner])])]
    name = query.workstream or query.context_id
    return [("context_id", lambda context_id: name in context_id), *conditions] if name else conditions


def _span_of(index: Index, page: int, owner: str, query: Query) -> _Span | None:
    groups = index.summary(page, _summarise).items()
    spans = [span for (whose, state), span in groups if owner in (OPERATOR, whose) and query.has_state(state)]
    if not spans:
        return None
    return _Span(sum(one.count for one in spans), min(one.oldest for one in spans), max(one.newest for one in spans))


def _summarise(index: Index, page: int) -> dict[tuple[str, str], _Span]:
    """Return the spans of a page's outbound tasks, by owner and state."""
    groups: dict[tuple[str, str], list[Place]] = {}
    fields = index.columns(page, "direction", "owner", "state", "id", "updated")
    for direction, owner, state, task_id, updated in zip(*fields, strict=True):
        if direction == Direction.OUTBOUND:
            groups.setdefault((owner, state), []).append(place_of({"id": task_id, "updated": updated}))
    return {group: _Span(len(places), min(places), max(places)) for group, places in groups.items()}
