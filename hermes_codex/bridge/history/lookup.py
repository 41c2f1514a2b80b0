"""Questions about many tasks at once, answered from the index and without the ledger's lock."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from hermes_codex.bridge.ledger import Ledger
from hermes_codex.errors import InvalidParams, NotFound
from hermes_codex.files import Json
from hermes_codex.jsonrpc import encode
from hermes_codex.store.index import Index, needle, row_of
from hermes_codex.text import one_line

SHORTEST_PREFIX = 4


@dataclass
class Totals:
    tasks: Counter[tuple[str, str]] = field(default_factory=Counter)  # by direction and state
    timed: int = 0
    seconds: float = 0.0

    def add_row(self, row: Json) -> None:
        self.tasks[row["direction"], row["state"]] += 1
        if row.get("started") and row.get("finished"):
            self.timed += 1
            self.seconds += max(row["finished"] - row["started"], 0)

    def in_state(self, *states: str) -> int:
        return sum(number for (_, state), number in self.tasks.items() if state in states)


class History:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._index = ledger.store.index

    def rows(self, *, states: Collection[str] = (), before: int | None = None, **equal: object) -> Iterator[Json]:
        """Unfinished tasks, newest first, then finished ones, last to finish first.

        `equal` names fields of the row and their values. `before` is the `n` of a finished row to go on from.
        """
        live = [row_of(task) for task in reversed(self._ledger.live())]
        wanted = (row for row in live if all(row[name] == value for name, value in equal.items()))
        yield from (row for row in wanted if before is None and (not states or row["state"] in states))
        seen = {row["id"] for row in live}  # one of them may finish while we read
        needles = [needle(name, value) for name, value in equal.items()]
        needles += [needle("state", state) for state in states if len(states) == 1]
        for row in self._index.rows(needles, before):
            if row["id"] not in seen and (not states or row["state"] in states):
                yield row

    def totals(self) -> Totals:
        totals = Totals()
        for task in self._ledger.unfinished():
            totals.add_row(row_of(task))
        for page in self._index.pages():
            part = self._index.summary(page, _page_totals)
            totals.tasks.update(part.tasks)
            totals.timed += part.timed
            totals.seconds += part.seconds
        return totals

    def full_id(self, prefix: str) -> str:
        """The one task whose id starts with `prefix`."""
        if len(prefix) < SHORTEST_PREFIX:
            raise InvalidParams(f"Give at least the first {SHORTEST_PREFIX} characters of a task's id.")
        found = {task.id for task in self._ledger.live() if task.id.startswith(prefix)}
        found.update(row["id"] for row in self._index.rows([b',"id":' + encode(prefix)[:-1]]))
        if not found:
            raise NotFound(f'No task\'s id starts with "{one_line(prefix)}". `tasks` lists them.')
        if len(found) > 1 and prefix not in found:
            examples = ", ".join(sorted(found)[:3])
            raise InvalidParams(
                f'{len(found)} ids start with "{one_line(prefix)}", such as {examples}. Give more of it.'
            )
        return prefix if prefix in found else found.pop()


def _page_totals(index: Index, page: int) -> Totals:
    totals = Totals()
    for row in index.page_rows(page):
        totals.add_row(row)
    return totals
