"""Lists what a conversation stores, and removes what is no longer needed."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path

from hermes_codex.changes.disk import shown
from hermes_codex.changes.limits import PROBLEMS
from hermes_codex.copies import _limits
from hermes_codex.copies._edits import digests, news, olds
from hermes_codex.copies._folder import remove, size_of
from hermes_codex.copies._holdings import BLOBS, SCRATCH, Holdings
from hermes_codex.copies._opening import live_copy
from hermes_codex.copies._private_copy import PrivateCopy
from hermes_codex.copies._record import RECORD, Copy, Part, Record, Step
from hermes_codex.copies._results import Listed


def listed(holdings: Holdings) -> Listed:
    record, private = holdings.record, live_copy(holdings)
    saved = size_of(holdings.blobs.root) + sum(_size(holdings, one) for one in record.discarded)
    used = max(
        [*(max(one.used, one.discarded_at) for one in record.copies()), *map(_moment, record.steps)], default=0.0
    )
    if not private:
        return Listed(record.key, None, None, 0, saved, used)
    return Listed(
        record.key, private.root, private.checkout, _size(holdings, private.copy), saved, used, *_contents(private)
    )


def unkept(holdings: Holdings) -> Listed | None:
    """The conversation's copy if it has unkept changes, without the sizes, which take long to add up."""
    private = live_copy(holdings)
    paths = tuple(map(shown, private.unkept())) if private else ()
    if not (private and paths):
        return None
    return Listed(holdings.record.key, private.root, private.checkout, 0, 0, private.copy.used, paths)


def saved_sizes(holdings: Holdings) -> list[tuple[float, int]]:
    """The time and the bytes of each thing that undo or restore needs. Shared contents count as the latest's."""
    record, counted = holdings.record, set[str]()
    sizes = [(copy.discarded_at, _size(holdings, copy)) for copy in record.discarded]
    for step in sorted(record.steps, key=_moment, reverse=True):
        own = _blobs_of(holdings, _deltas_of(step)) - counted
        counted |= own
        files = (holdings.blobs.root / name for name in own)
        sizes.append((_moment(step), sum(file.stat().st_size for file in files if file.exists())))
    return sizes


def cutoff(sizes: Iterable[tuple[float, int]], now: float) -> float:
    """The moment up to which undo and restore must forget, to stay within their time and their size."""
    room = _limits.SAVED_BYTES
    for moment, size in sorted(sizes, reverse=True):
        room -= size
        if room < 0 and now - moment > _limits.SPARED_SECONDS:
            return max(moment, now - _limits.SAVED_SECONDS)
    return now - _limits.SAVED_SECONDS


def tidy(holdings: Holdings, now: float, until: float) -> None:
    """Drop a copy that is done with, and what was last used up to `until`. The record changes before the disk."""
    record, before = holdings.record, repr(holdings.record)
    private = live_copy(holdings)
    if private and (idle := now - private.copy.used) > _limits.IDLE_SECONDS:
        unkept, ignored, held = _contents(private)
        if not (unkept or held or (ignored and idle <= _limits.SAVED_SECONDS)):
            record.copy = None
    _forget(record, until)
    if repr(record) != before:
        holdings.save()
    drafts = [copy.draft for copy in record.copies() if copy.draft]
    deltas = [
        *(name for step in record.steps for name in _deltas_of(step)),
        *(p.delta for p in record.committed + drafts),
    ]
    _remove_all_but(holdings.blobs.root, _blobs_of(holdings, deltas))
    # Another process may be listing the copies.
    scratch = {path.name for path in holdings.home.glob(f"{SCRATCH}*") if now - path.stat().st_mtime < _limits.HOUR}
    needed = {RECORD, BLOBS, *(str(copy.number) for copy in record.copies()), *scratch}
    dropped = {path.name for path in holdings.home.glob("[0-9]*")} - needed
    stuck = {number for number in dropped if not holdings.remove_copy(number)}
    if _remove_all_but(holdings.home, needed | stuck) and not (stuck or record.copies() or record.steps):
        remove(holdings.home)


def _size(holdings: Holdings, copy: Copy) -> int:
    return sum(map(size_of, holdings.folders_of(copy.number)))


def _contents(private: PrivateCopy) -> tuple[tuple[str, ...], tuple[str, ...], str]:
    """The unkept paths, the ignored ones that the agent made, and any other reason to leave the copy."""
    try:
        tree = private.tree()
        unkept, ignored = private.store.delta(private.copy.base, tree), private.leftovers(tree)
    except PROBLEMS as problem:
        return (), (), f"it could not be read: {problem}"
    held = "it has commits or stashes of its own" if private.has_own_history() else ""
    return tuple(map(shown, unkept)), tuple(map(shown, ignored)), held


def _forget(record: Record, until: float) -> None:
    old = [step for step in record.steps if _moment(step) <= until]
    record.has_forgotten |= any(part not in record.committed for step in old if not step.undone for part in step.parts)
    record.steps = [step for step in record.steps if _moment(step) > until]
    record.discarded = [copy for copy in record.discarded if copy.discarded_at > until]
    # A part that the branch has and the record has not would be taken back by the next commit.
    known: list[Part | None] = [part for step in record.steps for part in step.parts]
    known += (copy.draft for copy in record.copies())
    record.committed = [part for part in record.committed if part in known or part.at > until]


def _moment(step: Step) -> float:
    return max(step.at, step.undone_at)


def _deltas_of(step: Step) -> list[str]:
    return [name for name in (step.applied, step.undone, *(part.delta for part in step.parts)) if name]


def _blobs_of(holdings: Holdings, deltas: list[str]) -> set[str]:
    """The deltas, and the contents that they name."""
    readable = map(holdings.blobs.delta, filter(holdings.blobs.has, deltas))
    return {*deltas, *(digest for delta in readable for digest in digests(olds(delta), news(delta)))}


def _remove_all_but(folder: Path, needed: set[str]) -> bool:
    """Remove what the folder holds besides `needed`. True if all of that went."""
    with contextlib.suppress(FileNotFoundError):
        return all([remove(folder / name) for name in os.listdir(folder) if name not in needed])  # noqa: C419
    return True
