"""The figures on the dashboard's first screen."""

from __future__ import annotations

import json
from collections import Counter
from dataclasses import dataclass, field

from hermes_codex.bridge import page_facts
from hermes_codex.bridge.ledger import Ledger
from hermes_codex.files import Json
from hermes_codex.store.index import Index, row_of

SLOT = 900  # seconds: every time zone's hours and days are made of whole slots
WINDOW = 15 * 86_400  # two weeks of whole days, wherever the browser is
MAX_WORKSPACES = 200


@dataclass
class Activity:
    """Each by the slot in which the task was created."""

    calls: Counter[int] = field(default_factory=Counter)
    failed: Counter[int] = field(default_factory=Counter)
    tokens: Counter[int] = field(default_factory=Counter)

    def add_row(self, row: Json) -> None:
        slot = int(row["created"] // SLOT * SLOT)
        self.calls[slot] += 1
        self.failed[slot] += row["state"] == "failed"
        self.tokens[slot] += row["tokens"]


def tally(ledger: Ledger) -> Counter[tuple[str, str]]:
    """Every task, by direction and state. Unlike `History.totals` it parses nothing, so it is quick the first time."""
    index = ledger.store.index
    counted = Counter((task.direction.value, task.state.value) for task in ledger.unfinished())
    for page in index.pages():
        counted.update(index.summary(page, page_facts.tally))
    return counted


def activity(ledger: Ledger, now: float) -> Activity:
    """Covers at least the last WINDOW."""
    index, total = ledger.store.index, Activity()
    for task in ledger.unfinished():
        total.add_row(row_of(task))
    for page in index.pages():
        if index.summary(page, page_facts.span)[1] < now - WINDOW:
            break  # pages are in finishing order, so the rest are older still
        part = index.summary(page, _page_activity)
        total.calls.update(part.calls)
        total.failed.update(part.failed)
        total.tokens.update(part.tokens)
    return total


def workspaces(ledger: Ledger) -> list[str]:
    """The most recently used."""
    index = ledger.store.index
    found = {task.options.workspace for task in ledger.live()}
    for page in index.pages():
        if len(found) < MAX_WORKSPACES:
            found.update(map(json.loads, index.summary(page, page_facts.workspaces)))
    return sorted(found - {""})


def _page_activity(index: Index, page: int) -> Activity:
    part = Activity()
    for row in index.page_rows(page):
        part.add_row(row)
    return part
