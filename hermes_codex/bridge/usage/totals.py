"""Adds up the sums that the index has for each page. It keeps nothing between calls, so the bridge does not grow."""

from __future__ import annotations

import bisect
from collections.abc import Iterator, Sequence
from typing import Any

from hermes_codex.core.workstream import DAY
from hermes_codex.store.index import Index
from hermes_codex.store.token_sums import BY_CONVERSATION, BY_SLOT, add, token_sums


class Totals:
    """The tokens of the tasks that ended on some days. With an `owner`, only theirs.

    `midnights` are the beginnings of those days, oldest first. The last day has no end.
    """

    def __init__(self, index: Index, midnights: Sequence[float], owner: str | None) -> None:
        # By the day's place in `midnights`, the agent and the model: tasks, tokens, output and cached input.
        self.by_day_and_model: dict[tuple[int, str, str | None], list[int]] = {}
        self.by_conversation: dict[str, tuple[int, int, int]] = {}  # tokens, tasks, and the last page that has it
        self._midnights, self._owner, since = midnights, owner, midnights[0]
        for page in index.pages():
            slots, conversations = index.columns(page, BY_SLOT, BY_CONVERSATION)
            moments = [starts[end] for _, _, _, starts, *_ in slots for end in (0, -1)] or [since]
            if max(moments) < since - DAY:
                break  # pages are in finishing order, so the rest are older still
            if min(moments) < since:
                slots, conversations = token_sums(index.select([("updated", lambda at: at >= since)], [page])).values()
            self._add(page, slots, conversations)

    def _add(self, page: int, slots: list[list[Any]], conversations: list[list[Any]]) -> None:
        for owner, agent, model, starts, *figures in slots:
            if self._owner in (None, owner):
                for day, part in self._days(starts):
                    add(self.by_day_and_model, (day, agent, model), [sum(values[part]) for values in figures])
        for key, owner, tasks, tokens in conversations:
            if self._owner in (None, owner):
                later = self.by_conversation.get(key) or (0, 0, page)
                self.by_conversation[key] = (later[0] + tokens, later[1] + tasks, later[2])

    def _days(self, starts: Sequence[int]) -> Iterator[tuple[int, slice]]:
        """Yield each day that has some of these slots, with the slice of `starts` that falls on it."""
        end = len(starts)
        while end:
            day = bisect.bisect_right(self._midnights, starts[end - 1]) - 1
            first = bisect.bisect_left(starts, self._midnights[day], hi=end - 1)
            yield day, slice(first, end)
            end = first
