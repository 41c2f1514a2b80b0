"""Tasks grouped by conversation, a page at a time."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from hermes_codex.bridge.history import page_facts
from hermes_codex.bridge.history.filters import Filter
from hermes_codex.bridge.history.page_facts import Marks, mark_in, mark_of
from hermes_codex.bridge.ledger import Ledger
from hermes_codex.core.task import State
from hermes_codex.files import Json
from hermes_codex.store.index import lines_holding, needle, row_of

OPENING_ROWS = 5  # how far into a conversation to look for a prompt that is more than a greeting


@dataclass(frozen=True)
class Group:
    latest: Json  # the newest row that the filter takes
    opening: Json  # the row that names the conversation
    calls: int


@dataclass(frozen=True)
class GroupPage:
    groups: list[Group]
    next: int | None  # the `before` of the following page
    noise: int  # how many conversations were folded away


class ConversationList:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._index = ledger, ledger.store.index

    def page(self, wanted: Filter, before: int | None, limit: int, *, only_noise: bool = False) -> GroupPage:
        """Unfinished conversations all come first. One with older tasks too can come again on a later page."""
        live, pages = self._ledger.live(), self._marks()
        noise = _noise(pages, {mark_of(task.conversation) for task in live}) if only_noise or wanted.is_blank else set()
        latest: dict[int, Json] = {}
        for row in sorted(wanted.live_rows(live) if before is None and not only_noise else [], key=_urgency):
            latest.setdefault(mark_of(row["conversation"]), row)
        passed = set(latest) | (set() if only_noise else noise)

        def nothing_new(page: int) -> bool:
            marks = pages.get(page, Marks((), ()))
            return noise.isdisjoint(marks.probes) if only_noise else passed.issuperset(marks.rows)

        following, room = None, limit
        for line in wanted.lines(self._index, before, nothing_new):
            mark = mark_in(line)
            if mark is None or mark in passed or (only_noise and mark not in noise):
                continue
            if found := next(self._index.rows_in([line]), None):
                if not room:
                    following = found["n"] + 1
                    break
                latest[mark], room = found, room - 1
                passed.add(mark)
        return GroupPage(self._groups(latest, pages), following, len(noise))

    def group(self, latest: Json) -> Group:
        return self._groups({mark_of(latest["conversation"]): latest}, self._marks())[0]

    def noise(self) -> set[int]:
        busy = {mark_of(task.conversation) for task in self._ledger.live()}
        return _noise(self._marks(), busy)

    def rows(self, conversation: str, before: int | None = None) -> Iterator[Json]:
        """One conversation's rows: the unfinished, newest first, then the finished, last to finish first."""
        live = [row_of(task) for task in reversed(self._ledger.live()) if task.conversation == conversation]
        yield from live if before is None else ()
        seen, mark = {row["id"] for row in live}, mark_of(conversation)  # one of them may finish while we read
        for page in self._index.pages(before):
            if mark in self._index.summary(page, page_facts.marks).rows:
                rows = self._index.page_rows(page, [needle("conversation", conversation)])
                yield from (row for row in rows if row["id"] not in seen and (before is None or row["n"] < before))

    def finished_rows(self, wanted: set[int]) -> Iterator[Json]:
        """Those of many conversations, by mark, in one pass."""
        for page, marks in self._marks().items():
            if not wanted.isdisjoint(marks.rows):
                lines = (line for line in reversed(self._index.lines(page)) if mark_in(line) in wanted)
                yield from self._index.rows_in(lines)

    def sizes(self, conversations: Collection[str]) -> dict[str, int]:
        """How many finished tasks each has."""
        counted = _count(self._marks(), set(map(mark_of, conversations)))
        return {conversation: counted[mark_of(conversation)] for conversation in conversations}

    def _marks(self) -> dict[int, Marks]:
        return {page: self._index.summary(page, page_facts.marks) for page in self._index.pages()}

    def _groups(self, latest: dict[int, Json], pages: dict[int, Marks]) -> list[Group]:
        wanted = set(latest)
        calls, first_page = _count(pages, wanted), {}
        for page, marks in pages.items():
            first_page.update(dict.fromkeys(wanted.intersection(marks.rows), page))
        live: dict[int, list[Json]] = {}
        for task in self._ledger.unfinished():
            if (mark := mark_of(task.conversation)) in wanted:
                live.setdefault(mark, []).append(row_of(task))
        groups = []
        for mark, row in latest.items():
            unfinished = live.get(mark, [])
            total = max(calls[mark] + len(unfinished), 1)
            oldest = self._oldest(first_page[mark], row["conversation"]) if total > 1 and mark in first_page else []
            opening = min([*oldest, *unfinished, row], key=lambda one: (one["probe"], one["created"]))
            groups.append(Group(row, opening, total))
        return groups

    def _oldest(self, page: int, conversation: str) -> list[Json]:
        lines = lines_holding(self._index.read(page), [needle("conversation", conversation)])
        return list(self._index.rows_in(lines[::-1][:OPENING_ROWS]))


def _urgency(row: Json) -> tuple[bool, float]:
    """What runs, then the queue in its order."""
    return row["state"] != State.RUNNING, row["created"]


def _count(pages: dict[int, Marks], wanted: set[int]) -> Counter[int]:
    return Counter(filter(wanted.__contains__, itertools.chain.from_iterable(marks.rows for marks in pages.values())))


def _noise(pages: dict[int, Marks], busy: set[int]) -> set[int]:
    """Conversations of one finished task, whose whole message only checks that the line works."""
    probed = {mark for marks in pages.values() for mark in marks.probes} - busy
    return {mark for mark, calls in _count(pages, probed).items() if calls == 1} if probed else set()
