"""Looks through prompts and all that an agent said, newest first, for as long as someone takes the results."""

from __future__ import annotations

import itertools
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from hermes_codex.base.files import Json
from hermes_codex.base.jsonrpc import encode
from hermes_codex.base.text import one_line
from hermes_codex.base.words import has_note
from hermes_codex.bridge.history.concerns import concern_of
from hermes_codex.bridge.history.filters import Filter
from hermes_codex.bridge.history.shown_text import unfinished_answer, without_escapes, without_markup
from hermes_codex.bridge.ledger import Ledger
from hermes_codex.core.events import PIECES
from hermes_codex.core.task import Task
from hermes_codex.core.workstream import workstream_name

LEAD, EXCERPT = 30, 160  # characters before the match, and in all
_SHORTEST_ID = 8  # a shorter word, such as 42, is a piece of many ids by chance
_WEIGHED = 200  # matches of each word, in choosing an excerpt
_MARKUP = b"*_`~\\[]!"
_HIDDEN = re.compile(rb'\]\(|u001b|"draft"')  # a link's address, a terminal's code or a seam may lie inside a word


@dataclass(frozen=True)
class Examined:
    """A task that a search has looked at, and whether it matched."""

    row: Json
    excerpt: str | None  # None unless the task holds every word


def search(
    ledger: Ledger, text: str, wanted: Filter, before: int | None, after: int = -1, codes: Collection[str] = ()
) -> Iterator[Examined]:
    """Search each task for the words of `text`, and yield it even if it misses, so that the caller can show progress.

    The search ends at the finished row whose number is `after`. A failure also matches if its reason or one of its
    sentences is among `codes`, which are those that the page shows in words that match. So does a completed task
    if "concern.NAME" is among them.
    """
    words = text.split()
    spelled = [_bare(encode(word)[1:-1]) for word in words]  # as a record spells them
    for row in wanted.rows(ledger, before):
        if row.get("n", after + 1) <= after:
            return
        is_read = "n" not in row or (codes and row["reason"]) or _may_hold(ledger.store.raw(row["id"]), spelled)
        by_concern = without_escapes(row["title"]) if codes and f"concern.{concern_of(row)}" in codes else None
        if not (tasks := ledger.find([row["id"]]) if is_read else []):
            yield Examined(row, by_concern)
        elif (excerpt := _excerpt(task := tasks[0], words)) is not None:
            yield Examined(row, excerpt)
        else:
            has_code = task.reason and (task.reason in codes or any(has_note(task.status, code) for code in codes))
            yield Examined(row, without_escapes(one_line(task.status, EXCERPT)) if has_code else by_concern)


def _may_hold(record: bytes, spelled: Sequence[str]) -> bool:
    """Return False if a task cannot match, without parsing its record."""
    bare = _bare(record)
    return all(word in bare for word in spelled) or bool(_HIDDEN.search(record))


def _bare(data: bytes) -> str:
    return data.translate(None, _MARKUP).decode("utf-8", "replace").casefold()


def _excerpt(task: Task, words: Sequence[str]) -> str | None:
    events = [event for event in task.timeline() if event.kind not in PIECES]
    asked = [without_escapes(event.text) for event in events if event.role == "user"]
    said = [event.text for event in reversed(events) if event.role == "assistant"]  # the answer first
    said += filter(None, [unfinished_answer(task)])
    asked += map(without_escapes, task.replies.values())
    shown = "\n".join([*asked, *map(without_markup, said), *map(without_escapes, [task.status, *task.notices])])
    named = [name for word in words for name in _names_matching(task, word.casefold())]
    text = "\n".join([shown, *named, *map(without_escapes, said)])  # as written too, for a pasted piece or an address
    folded = text.casefold()
    if not all(word.casefold() in folded for word in words):
        return None
    at = _best_place(text, range(len(task.title), len(shown)), words)
    line_start, line_end = text.rfind("\n", 0, at) + 1, (text + "\n").index("\n", at)
    start = max(at - LEAD, line_start)
    return ("…" if start > line_start else "") + one_line(text[start : min(start + 2 * EXCERPT, line_end)], EXCERPT)


def _best_place(text: str, preferred: range, words: Sequence[str]) -> int:
    """Return the match that has most of the other words near it. The list shows the title, so one past it says more."""

    def worth(at: int) -> tuple[int, bool, int]:
        near = text[at : at + EXCERPT - LEAD].partition("\n")[0].casefold()
        return sum(word.casefold() in near for word in words), at in preferred, -at

    matches = (itertools.islice(re.finditer(re.escape(word), text, re.IGNORECASE), _WEIGHED) for word in words)
    return max((found.start() for found in itertools.chain(*matches)), key=worth, default=0)


def _names_matching(task: Task, word: str) -> list[str]:
    """Return the task's ids that `word` is the whole of, or a long enough piece of."""
    names = (task.context_id, workstream_name(task.context_id)[0], task.id, task.session_id)
    return [
        name for name in names if word == name.casefold() or (len(word) >= _SHORTEST_ID and word in name.casefold())
    ]
