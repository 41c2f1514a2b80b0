"""Lists what a conversation stores, and removes what is no longer needed."""

from __future__ import annotations

import contextlib
import math
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from hermes_codex.base.system import host
from hermes_codex.copies import keeping, limits
from hermes_codex.copies.holdings import BLOBS, NOTICE, SCRATCH, Holdings
from hermes_codex.copies.opening import live_copy
from hermes_codex.copies.private_copy import PrivateCopy
from hermes_codex.copies.record import RECORD, Copy, Part, Piece, Record, UndoStep, load_record
from hermes_codex.copies.results import Listed
from hermes_codex.worktree.disk import remove, size_of
from hermes_codex.worktree.edits import digests, news, olds
from hermes_codex.worktree.limits import DAY, HOUR, PROBLEMS, Unmeasurable
from hermes_codex.worktree.paths import naming, shown


def listed(holdings: Holdings) -> Listed:
    """Return all that is to be said of a conversation's copy, with sizes, which take long to add up."""
    record, private = holdings.record, live_copy(holdings)
    saved = size_of(holdings.blobs.root) + sum(_size(holdings, one) for one in record.discarded)
    times = [*(max(one.used, one.discarded_at) for one in record.copies()), *map(_moment, record.steps)]
    if not private:
        return Listed(record.key, None, None, max(times, default=0.0), saved_size=saved)
    try:
        found = standing(holdings, private)
    except PROBLEMS as problem:
        found = Listed(record.key, private.root, private.checkout, 0.0, held=f"it could not be read: {problem}")
    return replace(found, used=max(times), size=_size(holdings, private.copy), saved_size=saved)


def standing(holdings: Holdings, private: PrivateCopy) -> Listed:
    """Return what a copy holds. It writes nothing."""
    unresolved = private.unresolved(work := private.work(saving=False))
    reasons = {
        "it has commits or stashes of its own": private.has_own_history(),
        f"it has ignored files that no keep takes: {naming(work.staying)}": bool(work.staying),
        f"some of it could not be read: {naming(work.unseen)}": bool(work.unseen),
    }
    cautions = keeping.notes_on(private, work) if not work.delta else ()
    return Listed(
        holdings.record.key,
        private.root,
        private.checkout,
        private.copy.used,
        unkept=tuple(map(shown, work.delta)),
        ignored=tuple(map(shown, (*work.staying, *work.output))),
        held=next((reason for reason, holds in reasons.items() if holds), ""),
        cautions=() if unresolved else cautions,
        conflicts=tuple(unresolved),
        met_conflict=private.copy.has_conflict,
        pieces=frozenset(piece.id for piece in private.copy.pieces),
    )


def undo_sizes(holdings: Holdings) -> list[tuple[UndoStep, int]]:
    """Return each step that can be undone, the latest first, with its bytes. Shared contents count as the latest's."""
    counted, sizes = set[str](), []
    for step in reversed([one for one in holdings.record.steps if not one.undone]):
        own = _blobs_of(holdings, _deltas_of(step)) - counted
        counted |= own
        sizes.append((step, sum(holdings.blobs.size_of(name) or 0 for name in own)))
    return sizes


def fair_share(totals: Iterable[int]) -> float:
    """Return the bytes that one conversation may hold. Only those that hold the most give way."""
    room, ordered = limits.SAVED_BYTES, sorted(totals)
    for done, total in enumerate(ordered):
        if total > (share := room / (len(ordered) - done)):
            return share
        room -= total
    return math.inf


def tidy(holdings: Holdings, now: float, share: float, *, has_unkept: bool) -> None:
    """Drop a copy that is done with, and what is past its time or past the conversation's `share` of the bytes."""
    record, before = holdings.record, repr(holdings.record)
    private, is_scratch_gone = live_copy(holdings), holdings.remove_scratch_copy()
    is_done_with = bool(private and not has_unkept and _is_done_with(holdings, private, now))
    if is_done_with:
        record.copy = None
    _forget(record, now, _past(holdings, share, now))
    if repr(record) != before:
        try:
            holdings.save()
        except OSError:  # the disk is full, so what has expired must go first
            if private and is_done_with:  # in one step, or what is left of it would seem to be unkept deletions
                host.replace(private.root, private.around / f"{private.root.name}.going")
            _remove_unneeded(holdings, now)
            holdings.save()
    is_stuck = _remove_unneeded(holdings, now)
    if is_scratch_gone and not (is_stuck or record.copies() or record.steps or record.inherited):
        remove(holdings.home)
    elif private and not is_done_with:
        private.sweep()


def _is_done_with(holdings: Holdings, private: PrivateCopy, now: float) -> bool:
    with contextlib.suppress(*PROBLEMS):
        if (idle := now - private.copy.used) > limits.IDLE_SECONDS:
            found = standing(holdings, private)
            return not (found.unkept or found.held or (found.ignored and idle <= limits.SAVED_SECONDS))
    return False


def _past(holdings: Holdings, share: float, now: float) -> list[UndoStep]:
    """Return the oldest steps, which do not fit in the share. An undone one is promised, and never among them."""
    sizes = undo_sizes(holdings) if share < math.inf else []
    return [step for step, size in sizes if (share := share - size) < 0 and now - step.at > limits.SPARED_SECONDS]


def _forget(record: Record, now: float, too_large: list[UndoStep]) -> None:
    until, dropped = now - limits.SAVED_SECONDS, set(map(id, too_large))
    old = [step for step in record.steps if _moment(step) <= until or id(step) in dropped]
    committed, gone = {part.id for part in record.committed}, set(map(id, old))
    forgotten = {part.id for step in old if not step.undone for part in step.parts}
    if not record.copies():
        forgotten |= {part.id for part in record.inherited if part.at <= until}
        record.inherited = [part for part in record.inherited if part.at > until]
    record.has_forgotten |= not forgotten <= committed
    record.steps = [step for step in record.steps if id(step) not in gone]
    record.discarded = [copy for copy in record.discarded if now - copy.discarded_at < copy.promised_days * DAY]
    # A part that the branch has and the record has not would be taken back by the next commit.
    known: list[Part | None] = [*record.inherited, *(part for step in record.steps for part in step.parts)]
    ids = {part.id for part in (*known, *(copy.draft for copy in record.copies())) if part}
    record.committed = [
        one for one in record.committed if one.id in ids or (one.at > until and one.id not in forgotten)
    ]


def _remove_unneeded(holdings: Holdings, now: float) -> bool:
    """Remove what the record does not name. Returns True if some of it stays, such as an open file."""
    record, histories = holdings.record, load_record(holdings.home).earlier
    parts: list[Part | Piece] = [*record.committed, *record.inherited]
    for copy in record.copies():
        parts += [*copy.pieces, *copy.inherited, *filter(None, [copy.draft])]
    deltas = [*(name for step in record.steps for name in _deltas_of(step)), *(part.delta for part in parts)]
    _remove_all_but(holdings.blobs.root, _blobs_of(holdings, deltas).union(histories))
    # Another process may be listing the copies.
    scratch = {path.name for path in holdings.home.glob(f"{SCRATCH}*") if now - path.stat().st_mtime < HOUR}
    needed = {RECORD, BLOBS, NOTICE, *(str(copy.number) for copy in record.copies()), *scratch}
    dropped = {path.name for path in holdings.home.glob("[0-9]*")} - needed
    stuck = {number for number in dropped if not holdings.remove_copy(number)}
    return not _remove_all_but(holdings.home, needed | stuck) or bool(stuck)


def _size(holdings: Holdings, copy: Copy) -> int:
    around, own = holdings.folders_of(copy.number)
    return size_of(own) + size_of(around / Path(copy.checkout).name, skipped={".git/objects"})  # those are links


def _moment(step: UndoStep) -> float:
    return max(step.at, step.undone_at)


def _deltas_of(step: UndoStep) -> list[str]:
    return [name for name in (step.applied, step.undone, step.lost, *(part.delta for part in step.parts)) if name]


def _blobs_of(holdings: Holdings, deltas: list[str]) -> set[str]:
    """Return the deltas, and the contents that they name."""
    found = set(deltas)
    for name in deltas:
        with contextlib.suppress(Unmeasurable):
            found |= digests(olds(delta := holdings.delta(name)), news(delta))
    return found


def _remove_all_but(folder: Path, needed: set[str]) -> bool:
    """Remove what the folder holds besides `needed`. Returns True if all of that went."""
    with contextlib.suppress(FileNotFoundError):
        return all([remove(folder / name) for name in os.listdir(folder) if name not in needed])  # noqa: C419
    return True
