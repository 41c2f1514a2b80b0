"""Figures about the whole history, for the dashboard's first screen and for /metrics."""

from __future__ import annotations

from collections import Counter

from hermes_codex.bridge.history import page_facts
from hermes_codex.bridge.history.page_facts import Activity
from hermes_codex.bridge.ledger import Ledger
from hermes_codex.store.token_sums import SLOT

WINDOW = 15 * 86_400  # two weeks of whole days, wherever the browser is
MAX_WORKSPACES = 200


def tally(ledger: Ledger, *, as_shown: bool = False) -> Counter[tuple[str, ...]]:
    """Count the tasks by direction and state. With `as_shown`, one that is asking counts as input_required."""
    index = ledger.store.index
    counted: Counter[tuple[str, ...]] = Counter(
        (task.direction.value, (task.shown_state if as_shown else task.state).value) for task in ledger.live()
    )
    for page in index.pages():
        counted.update(index.summary(page, page_facts.tally))
    return counted


def run_time(ledger: Ledger) -> tuple[int, float]:
    """Return how many tasks ran to an end, and their seconds added up."""
    parts = [ledger.store.index.summary(page, page_facts.run_time) for page in ledger.store.index.pages()]
    return sum(tasks for tasks, _ in parts), sum(seconds for _, seconds in parts)


def activity(ledger: Ledger, now: float) -> Activity:
    """Return the calls, failures and tokens in each time slot of the last WINDOW seconds."""
    return _added_up(ledger, now - WINDOW, SLOT)


def last_day(ledger: Ledger, now: float) -> Activity:
    """Return the calls, failures and tokens in each minute of the last 24 hours."""
    return _added_up(ledger, now - 86_400, 60)


def _added_up(ledger: Ledger, since: float, width: int) -> Activity:
    index, total = ledger.store.index, Activity()
    total.calls.update(int(task.created) // width * width for task in ledger.live())
    for page in index.pages():
        if index.summary(page, page_facts.span)[1] < since - width:
            break  # pages are in finishing order, so the rest are older still
        for minute, calls, failed, tokens in zip(*index.summary(page, page_facts.minutes), strict=True):
            if (slot := int(minute) // width * width) + width > since:
                total.calls[slot] += int(calls)
                total.failed[slot] += int(failed)
                total.tokens[slot] += int(tokens)
    return total


def workspaces(ledger: Ledger) -> list[str]:
    """Return the workspaces of the most recent tasks, sorted."""
    index = ledger.store.index
    found = {task.options.workspace for task in ledger.live()}
    for page in index.pages():
        if len(found) < MAX_WORKSPACES:
            found.update(index.summary(page, page_facts.workspaces))
    return sorted(found - {""})
