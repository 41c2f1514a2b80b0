"""Gives the index rows that release 1.0 wrote their model and their kinds of tokens, from the tasks' records."""

from __future__ import annotations

from hermes_codex.bridge.ledger import Ledger


class OldRows:
    """A chore that completes one page each round. It goes newest first, so the oldest page shows if it is done."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._index = ledger, ledger.store.index
        self._pages_left: list[int] | None = None

    def complete_a_page(self) -> None:
        if self._pages_left is None:
            pages = self._index.pages()[::-1]
            oldest = next(filter(None, map(self._models, pages)), [])
            self._pages_left = pages if None in oldest else []
        while self._pages_left and None not in self._models(self._pages_left[-1]):
            self._pages_left.pop()
        if self._pages_left:
            self._ledger.complete_rows(self._pages_left[-1])

    def _models(self, page: int) -> list[str | None]:
        return self._index.columns(page, "model")[0]
