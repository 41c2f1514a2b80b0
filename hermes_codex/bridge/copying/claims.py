"""Keeps a verb that writes in a folder apart from other verbs there, and from runs that are about to start."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Claim:
    """The use of one conversation's copy, and of some of the person's folders."""

    key: str
    folders: Sequence[Path] = ()
    writes: bool = False

    def excludes(self, other: Claim) -> bool:
        pairs = ((one, two) for one in self.folders for two in other.folders)
        overlaps = any(one.is_relative_to(two) or two.is_relative_to(one) for one, two in pairs)
        return self.key == other.key or (overlaps and (self.writes or other.writes))


class Claims:
    """The claims that are held now."""

    def __init__(self) -> None:
        self._held: list[Claim] = []
        self._changed = threading.Condition()

    @contextlib.contextmanager
    def holding(self, claim: Claim) -> Iterator[None]:
        """Wait until no other claim excludes this one, and hold it for the block."""
        with self._changed:
            self._changed.wait_for(lambda: not any(map(claim.excludes, self._held)))
            self._held.append(claim)
        try:
            yield
        finally:
            with self._changed:
                self._held.remove(claim)
                self._changed.notify_all()
