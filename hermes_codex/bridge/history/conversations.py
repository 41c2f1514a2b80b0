"""Lists tasks by conversation, a page at a time."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from hermes_codex.base.files import Json
from hermes_codex.bridge.history import page_facts
from hermes_codex.bridge.history.filters import Filter
from hermes_codex.bridge.history.page_facts import Marks, mark_of
from hermes_codex.bridge.ledger import Ledger
from hermes_codex.core.task import State
from hermes_codex.store.index import PAGE_ROWS, among, row_of

OPENING_ROWS = 5  # how far into a conversation to look for a prompt that is more than a greeting


@dataclass(frozen=True)
class Group:
    """One conversation in a list."""

    latest: Json  # the newest row that the filter takes
    opening: Json  # the row that names the conversation
    calls: int


@dataclass(frozen=True)
class GroupPage:
    """One page of a list of conversations."""

    groups: list[Group]
    next: int | None  # the `before` of the following page
    noise: int  # how many conversations were folded away


class ConversationList:
    """Reads the history by conversation."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._index = ledger, ledger.store.index

    def page(self, wanted: Filter, before: int | None, limit: int, *, only_noise: bool = False) -> GroupPage:
        """Return one page of conversations, with all the unfinished ones first. Each is on one page only."""
        live, pages = self._ledger.live(), self._marks()
        noise = _noise(pages, {mark_of(task.conversation) for task in live}) if only_noise or wanted.is_blank else set()
        latest: dict[int, Json] = {}
        for row in sorted([] if only_noise else wanted.live_rows(live), key=_urgency):
            latest.setdefault(mark_of(row["conversation"]), row)
        passed = set(latest) | (set() if only_noise else noise)
        if before is not None:
            latest, passed = {}, passed | (set() if only_noise else self._listed_since(wanted, before, pages))

        def nothing_new(page: int) -> bool:
            marks = pages.get(page, Marks((), ()))
            return noise.isdisjoint(marks.probes) if only_noise else passed.issuperset(marks.rows)

        def is_new(conversation: str) -> bool:
            return (mark := mark_of(conversation)) not in passed and (mark in noise or not only_noise)

        following, room = None, limit
        unread = itertools.filterfalse(nothing_new, wanted.pages(self._index, before))
        for row in self._index.select([*wanted.conditions(before), ("conversation", is_new)], unread):
            if not room:
                following = row["n"] + 1
                break
            latest[mark := mark_of(row["conversation"])], room = row, room - 1
            passed.add(mark)
        return GroupPage(self._groups(latest, pages), following, len(noise))

    def group(self, latest: Json) -> Group:
        return self._groups({mark_of(latest["conversation"]): latest}, self._marks())[0]

    def titles(self, conversations: Collection[str]) -> dict[str, str]:
        """Return the title of each of these conversations that has a finished task."""
        first = _first_pages(self._marks(), set(map(mark_of, conversations)))
        oldest = self._oldest({key: first[mark_of(key)] for key in conversations if mark_of(key) in first})
        return {key: opening_of(rows)["title"] for key, rows in oldest.items()}

    def noise(self) -> set[int]:
        """Return the marks of the conversations that only checked that the line works."""
        busy = {mark_of(task.conversation) for task in self._ledger.live()}
        return _noise(self._marks(), busy)

    def rows(self, conversation: str, before: int | None = None) -> Iterator[Json]:
        """Yield one conversation's rows: the unfinished, newest first, then the finished, last to finish first."""
        live = [row_of(task) for task in reversed(self._ledger.live()) if task.conversation == conversation]
        yield from live if before is None else ()
        seen, mark = {row["id"] for row in live}, mark_of(conversation)  # one of them may finish while we read
        pages = (page for page in self._index.pages(before) if mark in self._index.summary(page, page_facts.marks).rows)
        rows = self._index.select(Filter({"conversation": conversation}).conditions(before), pages)
        yield from (row for row in rows if row["id"] not in seen)

    def finished_rows(self, wanted: set[int]) -> Iterator[Json]:
        """Return the finished rows of the conversations that have these marks, in one pass."""
        pages = (page for page, marks in self._marks().items() if not wanted.isdisjoint(marks.rows))
        return self._index.select([("conversation", lambda conversation: mark_of(conversation) in wanted)], pages)

    def sizes(self, conversations: Collection[str]) -> dict[str, int]:
        """Return the number of finished tasks in each conversation."""
        counted = _count(self._marks(), set(map(mark_of, conversations)))
        return {conversation: counted[mark_of(conversation)] for conversation in conversations}

    def _marks(self) -> dict[int, Marks]:
        return {page: self._index.summary(page, page_facts.marks) for page in self._index.pages()}

    def _listed_since(self, wanted: Filter, number: int, pages: dict[int, Marks]) -> set[int]:
        """Return the marks of the conversations that have a chosen row with this number or a higher one."""
        first, keys = number // PAGE_ROWS, set[str]()
        whole = {page for page in pages if page > first} if wanted.is_blank else set()
        rest = (page for page in wanted.pages(self._index, None) if page >= first and page not in whole)
        for page in rest:
            newer = [("n", number.__le__)] if page == first else []
            # The last condition notes each key and takes no row, so none is parsed.
            next(self._index.select([*wanted.conditions(), *newer, ("conversation", keys.add)], [page]), None)
        return set(map(mark_of, keys)).union(*(pages[page].rows for page in whole))

    def _groups(self, latest: dict[int, Json], pages: dict[int, Marks]) -> list[Group]:
        wanted = set(latest)
        calls, first_page = _count(pages, wanted), _first_pages(pages, wanted)
        live: dict[int, list[Json]] = {}
        for task in self._ledger.unfinished():
            if (mark := mark_of(task.conversation)) in wanted:
                live.setdefault(mark, []).append(row_of(task))
        totals = {mark: max(calls[mark] + len(live.get(mark, [])), 1) for mark in latest}
        oldest = self._oldest(
            {latest[mark]["conversation"]: page for mark, page in first_page.items() if totals[mark] > 1}
        )
        groups = []
        for mark, row in latest.items():
            rows = [*oldest.get(row["conversation"], []), *live.get(mark, []), row]
            groups.append(Group(row, opening_of(rows), totals[mark]))
        return groups

    def _oldest(self, first_pages: dict[str, int]) -> dict[str, list[Json]]:
        """Return the first few rows of each conversation, from the page on which it begins."""
        found: dict[str, list[Json]] = {}
        for page in set(first_pages.values()):
            numbers: dict[str, list[int]] = {key: [] for key, first in first_pages.items() if first == page}
            for number, key in zip(*self._index.columns(page, "n", "conversation"), strict=True):
                if key in numbers and len(numbers[key]) < OPENING_ROWS:
                    numbers[key].append(number)
            for row in self._index.select([among("n", itertools.chain(*numbers.values()))], [page]):
                found.setdefault(row["conversation"], []).insert(0, row)
        return found


def opening_of(rows: list[Json]) -> Json:
    """Return the row that names a conversation: its first that is more than a greeting."""
    return min(rows, key=lambda row: (row["probe"], row["created"]))


def _first_pages(pages: dict[int, Marks], wanted: set[int]) -> dict[int, int]:
    return {mark: page for page, marks in pages.items() for mark in wanted.intersection(marks.rows)}


def _urgency(row: Json) -> tuple[bool, float]:
    """Return the sort key that puts running tasks first, then the queue in its order."""
    return row["state"] == State.QUEUED, row["created"]


def _count(pages: dict[int, Marks], wanted: set[int]) -> Counter[int]:
    return Counter(filter(wanted.__contains__, itertools.chain.from_iterable(marks.rows for marks in pages.values())))


def _noise(pages: dict[int, Marks], busy: set[int]) -> set[int]:
    """Return the marks of conversations with one finished task, whose message only checks that the line works."""
    probed = {mark for marks in pages.values() for mark in marks.probes} - busy
    return {mark for mark, calls in _count(pages, probed).items() if calls == 1} if probed else set()
