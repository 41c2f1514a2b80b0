"""Looks through whole prompts and answers, newest first, for as long as someone takes the results."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from hermes_codex.bridge.history.filters import Filter
from hermes_codex.bridge.ledger import Ledger
from hermes_codex.core.task import Task
from hermes_codex.files import Json
from hermes_codex.jsonrpc import encode
from hermes_codex.text import one_line

LEAD, EXCERPT = 30, 160  # characters before the match, and in all


@dataclass(frozen=True)
class Examined:
    """A task that a search has looked at, and whether it matched."""

    row: Json
    excerpt: str | None  # None unless the task holds every word


def search(ledger: Ledger, text: str, wanted: Filter, before: int | None) -> Iterator[Examined]:
    """Yields each task as it is searched for the words of `text`. With the misses too, the caller can show progress."""
    words = text.split()
    spelled = [encode(word)[1:-1].decode().casefold() for word in words]  # as a record spells them
    for row in wanted.rows(ledger, before):
        record = ledger.store.raw(row["id"]).decode("utf-8", "replace").casefold() if "n" in row else None
        tasks = ledger.find([row["id"]]) if record is None or all(word in record for word in spelled) else []
        yield Examined(row, _excerpt(tasks[0], words) if tasks else None)


def _excerpt(task: Task, words: Sequence[str]) -> str | None:
    text = "\n".join([task.prompt, task.answer, task.status, task.context_id, task.id, task.session_id])
    folded = text.casefold()
    if not all(word.casefold() in folded for word in words):
        return None
    # The list shows the title anyway, so a match past it says more.
    first = re.compile(re.escape(words[0]), re.IGNORECASE)
    found = first.search(text, len(task.title)) or first.search(text)
    at = found.start() if found else 0
    line_start, line_end = text.rfind("\n", 0, at) + 1, (text + "\n").index("\n", at)
    start = max(at - LEAD, line_start)
    return "…" * (start > line_start) + one_line(text[start : min(start + 2 * EXCERPT, line_end)], EXCERPT)
