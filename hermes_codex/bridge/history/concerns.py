"""Finds the tasks that completed and still need a look, such as those whose check did not pass."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from hermes_codex.base.files import Json
from hermes_codex.bridge.history import page_facts
from hermes_codex.bridge.ledger import Ledger
from hermes_codex.core.checks import EDITED, PASSED
from hermes_codex.core.task import State, Task
from hermes_codex.store.index import Index

_MAY_CONCERN = re.compile(rb'"verdict": ?"(?!passed")|"flaw":')  # spares the parsing of all other rows
_HAS_FILES, _IS_COMPLETED = re.compile(rb'"files": ?[1-9]'), re.compile(rb'"state": ?"completed"')
UNCHECKED = "unchecked"  # the mildest concern: the task changed files, and has no verdict
STALE = "stale"  # its check passed, on files that have changed since. No row says so, since it takes a look at those
_LOOK_BACK = 20  # rows, for the task that last changed or checked a conversation's files


class _Concerning(NamedTuple):
    task_id: str
    owner: str
    context_id: str


def concern_of(row: Json) -> str:
    """Return the worst thing about a completed task: its verdict, its `flaw` or UNCHECKED. "" needs no look."""
    verdict, flaw = row.get("verdict", PASSED), row.get("flaw", "")
    if row["state"] != State.COMPLETED:
        return ""
    if row["files"] and not (flaw or "verdict" in row):
        return UNCHECKED
    return str(flaw if verdict == PASSED or (verdict == EDITED and flaw == "conflicts") else verdict)


def last_concern(rows: Iterable[Json]) -> str:
    """Return the concern of the first of these rows that changed or checked files. A mere question mends nothing."""
    telling = (row for row in itertools.islice(rows, _LOOK_BACK) if row["files"] or "verdict" in row)
    return next((concern_of(row | {"state": State.COMPLETED}) for row in telling), "")


def last_to_change(rows: Iterable[Json]) -> Json:
    """Return the first of these rows that changed files, or an empty one."""
    return next((row for row in itertools.islice(rows, _LOOK_BACK) if row["files"]), {})


def count_concerns(ledger: Ledger) -> int:
    """Return the number of tasks whose concern is worse than UNCHECKED."""
    index = ledger.store.index
    return sum(len(index.summary(page, _concerning)) for page in index.pages())


def count_unchecked(ledger: Ledger) -> int:
    index = ledger.store.index
    return sum(index.summary(page, _count_unchecked) for page in index.pages())


def unmended(ledger: Ledger, since: float) -> Iterator[Task]:
    """Yield the recent tasks that left a failed check or conflicts, and that no later task has made up for."""
    index = ledger.store.index
    for page in index.pages():
        if index.summary(page, page_facts.span)[1] < since:
            return
        for task_id, owner, context_id in index.summary(page, _concerning):
            trouble = ledger.trouble(owner, context_id)
            if trouble and trouble.task == task_id and trouble.at > since:
                yield from ledger.find([task_id])


def _concerning(index: Index, page: int) -> list[_Concerning]:
    if not _MAY_CONCERN.search(index.read(page)):
        return []
    rows = index.rows_in(filter(_MAY_CONCERN.search, reversed(index.lines(page))))
    return [_Concerning(row["id"], row["owner"], row["context_id"]) for row in rows if concern_of(row)]


def _count_unchecked(index: Index, page: int) -> int:
    """Count them without parsing, since they may be most of the rows."""
    with_changes = filter(_IS_COMPLETED.search, filter(_HAS_FILES.search, index.lines(page)))
    return sum(b'"verdict":' not in line and b'"flaw":' not in line for line in with_changes)
