"""The work that goes through every conversation's folder: listing, recovery and tidying."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Callable
from pathlib import Path

from hermes_codex.base.errors import BridgeError
from hermes_codex.base.files import KEY_PATTERN, matching
from hermes_codex.copies import committing, journal, landing, provenance, tidying, undoing
from hermes_codex.copies.holdings import FORMER_WORK, SAVED
from hermes_codex.copies.moving import move_out
from hermes_codex.copies.opener import Opener, recover_one
from hermes_codex.copies.record import Copy
from hermes_codex.copies.results import Listed
from hermes_codex.worktree.disk import remove, size_of


class Upkeep:
    """Lists, recovers and tidies all conversations' copies and undo histories, under one lock at a time."""

    def __init__(self, opener: Opener, folder: Path) -> None:
        self._opener, self._folder = opener, folder

    def keys_with_copies(self) -> list[str]:
        """Return the conversations that have a copy. It reads only their records, however many others there are."""
        keys = []
        for home in self._homes_with_copies():
            with contextlib.suppress(BridgeError), self._opener.opened_to_read(home, "", "list the copy") as holdings:
                keys += [holdings.record.key] if holdings.record.copy else []
        return keys

    def discarded(self) -> dict[str, float]:
        """Return when each conversation discarded the copy that a restore would bring back. It reads only records."""
        found = {}
        for home in self._homes_with_copies():
            with contextlib.suppress(BridgeError), self._opener.opened_to_read(home, "", "list the copy") as holdings:
                if holdings.record.discarded:
                    holdings.load_history()
                    if isinstance(copy := undoing.restorable(holdings), Copy):
                        found[holdings.record.key] = copy.discarded_at
        return found

    def listing(self) -> list[Listed]:
        """Return each conversation that stores anything, the last used first. It looks through every copy."""
        found = []
        for home in self._opener.homes():
            try:
                with self._opener.opened_to_read(home, "", "list the copy", recover=False) as holdings:
                    found += [tidying.listed(holdings)] if holdings.record.copies() or holdings.record.steps else []
            except BridgeError as error:
                found.append(Listed("", home, None, 0.0, size_of(home), held=str(error)))
        return sorted(found, key=lambda one: -one.used)

    def recover(self) -> list[str]:
        """Finish or reverse whatever a crash interrupted. Returns a sentence for the log on each, and never raises."""
        said = []
        for home in self._opener.homes():
            try:
                if any((home / name).exists() for name in (journal.JOURNAL, committing.UNDER_WAY, landing.UNDER_WAY)):
                    with self._opener.opened(home, "", "recover from a crash", recover=False) as holdings:
                        said += recover_one(holdings)
            except BridgeError as error:
                said.append(str(error))
        return said

    def tidy(
        self, in_use: Callable[[str], bool], *, has_unkept: Callable[[str], bool] = lambda _: False, purge: bool = False
    ) -> None:
        """Remove what is past its time or size, or with `purge` all that is not unkept work. It never raises.

        `in_use` says whether a key has a task that is running or paused. It looks through every idle copy that is not
        known to have unkept work, so call it every few minutes at most, and off any path on which a task waits.
        """
        now, totals = math.inf if purge else time.time(), []
        for home in self._opener.homes():
            with contextlib.suppress(BridgeError), self._opener.opened(home, "", "tidy") as holdings:
                holdings.load_history()
                totals.append(sum(size for _, size in tidying.undo_sizes(holdings)))
        share = tidying.fair_share(totals)
        for home in self._opener.homes():
            with contextlib.suppress(BridgeError), self._opener.opened(home, "", "tidy") as holdings:
                if not in_use(holdings.record.key):
                    holdings.load_history()
                    tidying.tidy(holdings, now, share, has_unkept=has_unkept(holdings.record.key))
                    move_out(holdings)
        if purge:
            remove(self._folder / provenance.MADE)
        for folder in [self._folder / FORMER_WORK, *([self._folder / SAVED] if purge else [])]:
            with contextlib.suppress(OSError):  # it is absent, or not empty
                folder.rmdir()

    def _homes_with_copies(self) -> set[Path]:
        return {own.parent for own in matching(self._folder / SAVED, f"{KEY_PATTERN}/[0-9]*")}
