"""Adds up the tokens in the index's columns. It keeps no total between calls, so the idle bridge does not grow."""

from __future__ import annotations

import bisect
import functools
import itertools
from collections import Counter, defaultdict
from collections.abc import Sequence

from hermes_codex.store.index import Index

Model = tuple[str, str | None]  # an agent and its model; None in a row that `OldRows` has not reached
_COLUMNS = ("updated", "owner", "conversation", "agent", "model", "tokens", "output_tokens", "cached_tokens")


class Totals:
    """The tokens of the tasks that ended on some days. With an `owner`, only theirs.

    `midnights` are the beginnings of those days, oldest first. The last day has no end.
    """

    def __init__(self, index: Index, midnights: Sequence[float], owner: str | None) -> None:
        self.by_day: defaultdict[int, Counter[str]] = defaultdict(Counter)  # by its place in `midnights`
        self.by_model: defaultdict[Model, Counter[str]] = defaultdict(Counter)
        # By the conversation's key, as plain numbers, since there can be very many.
        self.tokens_of: dict[str, int] = {}
        self.tasks_of: Counter[str] = Counter()
        self.last_page_of: dict[str, int] = {}
        self._day_after, self._owner = functools.partial(bisect.bisect_right, midnights), owner
        for page in reversed(index.pages()):
            if index.summary(page, _last_update) >= midnights[0]:
                self._add_page(index, page)

    def _add_page(self, index: Index, page: int) -> None:
        moments, owners, keys, agents, models, tokens, outputs, cached = index.columns(page, *_COLUMNS)
        days = list(map(self._day_after, moments))  # 0 is before the first day
        groups: defaultdict[tuple[int, str, str | None], list[int]] = defaultdict(list)
        tokens_of, counted = self.tokens_of, []
        for place in itertools.compress(range(len(days)), tokens):
            if days[place] and self._owner in (None, owners[place]):
                groups[days[place] - 1, agents[place], models[place]].append(place)
                counted.append(key := keys[place])
                tokens_of[key] = tokens_of.get(key, 0) + tokens[place]
        self.tasks_of.update(counted)
        self.last_page_of.update(dict.fromkeys(counted, page))
        for (day, agent, model), places in groups.items():
            figures = {"tasks": len(places), "tokens": sum(map(tokens.__getitem__, places))}
            if model is not None:
                output = sum(map(outputs.__getitem__, places))
                figures |= {"input": figures["tokens"] - output, "output": output}
                figures["cached_input"] = sum(map(cached.__getitem__, places))
            self.by_day[day].update(figures)
            self.by_model[agent, model].update(figures)


def _last_update(index: Index, page: int) -> float:
    return float(max(*index.columns(page, "updated"), default=0))
