"""Lets each copy that holds a piece of work know whether the checkout has it, whichever conversation kept it.

A keep or an undo notes its pieces in its own record, in the step in which it takes effect, and then in one file for the
checkout. Each copy follows that file by moving its base, whenever its record is opened.
"""

from __future__ import annotations

import contextlib
import os
import threading
import time
from collections.abc import Collection, Iterable
from pathlib import Path

from hermes_codex.base.files import key_for, read_json, write_json
from hermes_codex.base.system import host
from hermes_codex.copies import limits
from hermes_codex.copies.holdings import Holdings
from hermes_codex.copies.pieces import Combiner, folders_besides, paths_in
from hermes_codex.copies.private_copy import PrivateCopy
from hermes_codex.copies.record import Landing, Part
from hermes_codex.worktree.disk import Folder, remove
from hermes_codex.worktree.edits import Clash, Delta, between, digests, news, olds
from hermes_codex.worktree.limits import PROBLEMS

UNDER_WAY = "landing"  # a file that shows a starting bridge which records to read
_MOVED = "landed "  # opens the id of a part that stands for pieces which another conversation kept
_writing = threading.Lock()


def note(holdings: Holdings, checkout: str, pieces: Collection[str], *, is_kept: bool) -> None:
    """Note what the record's next save makes true. Call `publish` after that."""
    if pieces:
        (holdings.home / UNDER_WAY).touch()
        holdings.record.landing = Landing(checkout, sorted(pieces), is_kept, time.time())


def publish(holdings: Holdings) -> None:
    """Tell the other copies of what was noted. If the disk is full, that is tried again at the next look."""
    with contextlib.suppress(OSError):
        if landing := holdings.record.landing:
            with _writing:
                oldest, file = time.time() - limits.LANDED_SECONDS, _file_of(holdings, landing.checkout)
                known = {name: one for name, one in _landed(holdings, landing.checkout).items() if one[1] > oldest}
                file.parent.mkdir(host.PRIVATE_MODE, exist_ok=True)
                write_json(file, known | dict.fromkeys(landing.pieces, (landing.is_kept, landing.at)))
            holdings.record.landing = None
            holdings.save()
            remove(holdings.home / UNDER_WAY)


def kept_among(holdings: Holdings, checkout: str, pieces: Iterable[str]) -> set[str]:
    """Return those of the pieces that the checkout has."""
    landed = _landed(holdings, checkout)
    return {name for name in pieces if name in landed and landed[name][0]}


def follow(holdings: Holdings) -> None:
    """Make the copy's pieces count as kept, or as unkept again, if another conversation has brought that about."""
    copy = holdings.record.copy
    if not (copy and copy.pieces):
        return
    with contextlib.suppress(*PROBLEMS):  # a copy that cannot be read must still be open to /discard
        landed, turns = _landed(holdings, copy.checkout), dict[tuple[float, bool], set[str]]()
        for piece in (one for one in copy.pieces if one.id in landed):
            is_kept, at = landed[piece.id]
            if is_kept != piece.is_kept:
                turns.setdefault((at, is_kept), set()).add(piece.id)
        for (at, is_kept), ids in sorted(turns.items()):
            if is_kept:
                _count_as_kept(holdings, PrivateCopy(holdings, copy), ids, at)
            else:
                _count_as_unkept(holdings, PrivateCopy(holdings, copy), ids)
            holdings.save()


def without_repeats(inherited: Iterable[Part], own: Collection[Part]) -> list[Part]:
    """Return the inherited parts once each, less the conversation's own and those whose pieces another part has."""
    own_ids = {part.id for part in own}
    parts = list({part.id: part for part in inherited if part.id not in own_ids}.values())

    def is_repeat(part: Part) -> bool:
        others = (other for other in (*parts, *own) if other is not part)
        return part.id.startswith(_MOVED) and any(set(part.pieces) <= set(other.pieces) for other in others)

    return [part for part in parts if not is_repeat(part)]


def _count_as_kept(holdings: Holdings, private: PrivateCopy, ids: set[str], at: float) -> None:
    copy, moved = private.copy, Delta()
    with contextlib.suppress(Clash):  # then its own keep meets the conflict, or finds that the two sides agree
        moved = _moved_base(holdings, private, ids, is_forward=True)
    work, checkout = private.work(saving=True), Folder(private.checkout)
    ignored = {path: work.delta[path] for path in work.ignored if checkout.entry(path) == work.delta[path].new}
    holdings.blobs.take(private.vault.contents, digests(olds(moved), news(moved)))
    part = Part(_MOVED + key_for(*sorted(ids)), copy.checkout, holdings.put_delta(moved), at, pieces=sorted(ids))
    private.rebase_on(moved | ignored, ignored)
    holdings.record.inherited.append(part)
    copy.used = time.time()  # so that it is there for a while, should the keep be undone
    copy.count_pieces(ids, is_kept=True)


def _count_as_unkept(holdings: Holdings, private: PrivateCopy, ids: set[str]) -> None:
    copy, record = private.copy, holdings.record
    try:
        private.rebase_on(_moved_base(holdings, private, ids, is_forward=False), ())
    except Clash:  # its base has moved on, so no keep of this copy would bring them back
        copy.pieces = [piece for piece in copy.pieces if piece.id not in ids]
        return
    record.inherited = [part for part in record.inherited if ids.isdisjoint(part.pieces)]
    copy.count_pieces(ids, is_kept=False)


def _moved_base(holdings: Holdings, private: PrivateCopy, ids: set[str], *, is_forward: bool) -> Delta:
    """Return what the base must change to have these pieces, or to lose them. Raises Clash."""
    pieces = private.copy.pieces
    paths = paths_in(holdings, pieces)
    files = base = private.base.files(paths)
    holdings.blobs.take(private.vault.contents, digests(base))
    combiner = Combiner(holdings, private.checkout, pieces, folders_besides(paths, private.base.paths()))
    additions = [(before, after) for before, after, _ in combiner.additions(ids)]
    for start, end in additions if is_forward else [(after, before) for before, after in reversed(additions)]:
        files = combiner.merger(files, end).merge(start, files, end)
    return between(base, files)


def _landed(holdings: Holdings, checkout: str) -> dict[str, tuple[bool, float]]:
    """Return whether the checkout has each piece that was ever kept, and since when."""
    with contextlib.suppress(FileNotFoundError, ValueError, TypeError):
        stored = read_json(_file_of(holdings, checkout))
        return {name: (bool(is_kept), float(at)) for name, (is_kept, at) in stored.items()}
    return {}


def _file_of(holdings: Holdings, checkout: str) -> Path:
    return holdings.storage.state.copies / "landed" / f"{key_for(os.fsencode(checkout).hex())}.json"
