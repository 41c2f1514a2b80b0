"""Looks after the folder of copies for a running bridge: recovery, tidying, and which copies have unkept work."""

from __future__ import annotations

import contextlib
import heapq
import json
import logging
import random
import threading
import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from hermes_codex.base.errors import BridgeError
from hermes_codex.base.state_dir import StateDir
from hermes_codex.base.text import one_line
from hermes_codex.bridge.copying.claims import Claim, Claims
from hermes_codex.changes.vault import tidy_vaults
from hermes_codex.core.task import OPERATOR
from hermes_codex.core.workstream import context_name, workstream_name

if TYPE_CHECKING:
    from hermes_codex.copies.results import Listed
    from hermes_codex.copies.verbs import Copies

_FIRST_LOOK_PATIENCE = 10.0
_LOOKED_AT_AGAIN = 20
_COMPARED = 10  # of the other copies that change the same files, the last used
log = logging.getLogger(__name__)


def key_of(owner: str, context_id: str) -> str:
    """Return the name of a conversation in `Copies`. All generations of a workstream have the same."""
    name, _ = workstream_name(context_id)
    return json.dumps([owner, f"ctx-{name}#01" if name.startswith("ctx-") else name or context_id])


def address_of(key: str) -> tuple[str, str]:
    """Return the owner and the context id that `key_of` was given. A damaged record has neither."""
    owner, context_id = json.loads(key) if key else (OPERATOR, "")
    return owner, context_id


def name_of(key: str) -> str:
    """Return what a reply calls that conversation."""
    return one_line(context_name(address_of(key)[1]), 40)


def copies_in(state: StateDir) -> Copies:
    from hermes_codex.copies.verbs import Copies

    return Copies(state, lambda key: address_of(key)[0])


class Custody:
    """The bridge's one `Copies`, which is loaded when first needed, since the idle bridge's memory counts."""

    def __init__(self, state: StateDir) -> None:
        self.claims = Claims()
        self._state, self._loading = state, threading.Lock()
        self._copies: Copies | None = None
        self._unkept: dict[str, Listed] = {}
        self._pieces: dict[str, frozenset[str]] = {}  # of each copy that shares work with others
        self._has_looked, self._tidying = threading.Event(), threading.Lock()

    @property
    def copies(self) -> Copies:
        with self._loading:
            if not self._copies:
                self._copies = copies_in(self._state)
            return self._copies

    @property
    def is_empty(self) -> bool:
        """Return True while no conversation has stored anything, so that `copies` need not be loaded."""
        return not (self._state.copies / "saved").exists()

    def recover(self) -> None:
        """Finish or reverse what a crash interrupted. Call it before any run starts."""
        for said in [] if self.is_empty else self.copies.upkeep.recover():
            log.warning("%s", said)

    def tidy_soon(self, is_in_use: Callable[[str], bool]) -> None:
        """Start removing what has expired, in a thread of its own because it looks through every copy."""
        if not self._state.copies.exists():
            self._has_looked.set()
        elif not self._tidying.locked():
            threading.Thread(target=self._tidy, args=(is_in_use,), name="copies", daemon=True).start()

    def look_at(self, key: str) -> Listed | None:
        """Return what the conversation's copy holds. Call it whenever that may have changed.

        One that cannot be read raises BridgeError, and stays listed as it was last seen.
        """
        if self.copies.is_at_its_branch(key):  # its claim may last minutes, and it is looked at afterwards
            return self.copies.standing(key)
        with self.claims.holding(Claim(key)):
            self._note(key, found := self.copies.standing(key))
        return found

    def look_at_all_with(self, key: str) -> None:
        """Look at a conversation's copy, and at those that share work with it, which its keep or undo changes too."""
        own = self._pieces.get(key, frozenset())
        for other in {key, *(other for other, theirs in self._pieces.copy().items() if own & theirs)}:
            with contextlib.suppress(BridgeError):
                self.look_at(other)

    def note_shared(self, keys: Iterable[str]) -> None:
        """Note that these copies may now share work, after a join."""
        for key in keys:
            with contextlib.suppress(BridgeError):
                self._pieces[key] = self.copies.pieces(key)

    def collisions(self, found: Listed) -> dict[str, list[str]]:
        """Return the owner's other copies whose unkept work conflicts with this one's, each with those files."""
        owner, files = address_of(found.key)[0], set(found.unkept)
        sharing = (one for one in self._unkept.copy().values() if not files.isdisjoint(one.unkept))
        others = (one for one in sharing if one.key != found.key and one.checkout == found.checkout)
        own = (one for one in others if address_of(one.key)[0] == owner)
        latest = [one.key for one in heapq.nlargest(_COMPARED, own, key=lambda one: one.used)]
        with contextlib.suppress(BridgeError):
            return self.copies.collisions(found.key, latest) if latest else {}
        return {}

    def had_unkept(self, key: str) -> bool:
        return key in self._unkept

    def unkept_counts(self) -> dict[str, int]:
        """Return the number of unkept files in each copy, as far as that is known now."""
        return {key: len(one.unkept) for key, one in self._unkept.copy().items()}

    def in_conflict(self) -> set[str]:
        """Return the keys of the copies whose last keep met a conflict, as far as that is known now."""
        return {key for key, one in self._unkept.copy().items() if one.met_conflict}

    def unkept(self) -> list[Listed]:
        """Return the copies that had unkept work when they were last looked at, the last used first."""
        self._has_looked.wait(_FIRST_LOOK_PATIENCE)
        return sorted(self._unkept.copy().values(), key=lambda one: -one.used)

    def _note(self, key: str, found: Listed | None) -> None:
        if found and found.unkept:
            self._unkept[key] = found
        else:
            self._unkept.pop(key, None)
        if found and found.pieces:
            self._pieces[key] = found.pieces
        else:
            self._pieces.pop(key, None)

    def _tidy(self, is_in_use: Callable[[str], bool]) -> None:
        with self._tidying:
            try:
                keys = [] if self.is_empty else [*{*self.copies.upkeep.keys_with_copies(), *self._unkept.copy()}]
                # A person may edit a copy by hand. After the first round, a few at a time are enough to notice.
                for key in random.sample(keys, min(len(keys), _LOOKED_AT_AGAIN)) if self._has_looked.is_set() else keys:
                    with contextlib.suppress(BridgeError):
                        self.look_at(key)
                self._has_looked.set()
                if not self.is_empty:
                    self.copies.upkeep.tidy(is_in_use, has_unkept=self.had_unkept)
                tidy_vaults(self._state, time.time())
            except Exception:
                log.exception("The private copies could not be tidied")
