"""Says what each verb would act on now, and names that, so that a verb can refuse to act on anything else."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass

from hermes_codex.base.files import key_for
from hermes_codex.changes.sorting import Sort
from hermes_codex.copies import undoing
from hermes_codex.copies.holdings import Holdings
from hermes_codex.copies.opening import live_copy
from hermes_codex.copies.private_copy import PrivateCopy
from hermes_codex.copies.record import Copy, UndoStep
from hermes_codex.core.changes import Changes
from hermes_codex.worktree.edits import Delta, as_changes, fused
from hermes_codex.worktree.limits import PROBLEMS


@dataclass(frozen=True)
class Reversible:
    """What an undo would take back, or what a restore would bring back."""

    of: str  # "keep", "task" or "copy"
    at: float  # when that was kept, ran, or was discarded
    changes: Changes
    is_overtaken: bool = False  # a later keep or task stands in the checkout


@dataclass(frozen=True)
class Situation:
    """How a conversation's changes stand."""

    mark: str
    unkept: Changes | None  # None without a copy
    undo: Reversible | None
    restore: Reversible | None
    has_conflict: bool  # a keep met one, or the copy has markers
    has_commit: bool


def situation_of(holdings: Holdings) -> Situation:
    record, private = holdings.record, live_copy(holdings)
    unkept = unkept_in(private)
    mark, last, restorable = mark_of(holdings, unkept), record.last_step(), undoing.restorable(holdings)
    if isinstance(restorable, Copy):
        files = as_changes(unkept_in(PrivateCopy(holdings, restorable), saving=False))
        restore: Reversible | None = Reversible("copy", restorable.discarded_at, files)
    else:
        restore = _reversible(holdings, restorable, last) if restorable else None
    has_conflict = bool(private and (private.copy.has_conflict or private.unresolved()))
    undo = _reversible(holdings, last, last) if last else None
    return Situation(mark, as_changes(unkept) if private else None, undo, restore, has_conflict, bool(record.tips))


def mark_of(holdings: Holdings, unkept: Delta) -> str:
    """Return a digest that differs once the copy's work does, or what undo or restore would act on."""
    holdings.load_history()
    last, restorable = holdings.record.last_step(), undoing.restorable(holdings)
    edits = ((path, [one and (one.mode, one.digest) for one in edit]) for path, edit in sorted(unkept.items()))
    back = restorable.discarded_at if isinstance(restorable, Copy) else restorable and restorable.undone_at
    return key_for(repr((last and last.at, back)), *map(repr, edits))


def unkept_in(private: PrivateCopy | None, *, saving: bool = True) -> Delta:
    """Return a copy's unkept work. One that cannot be read has none, so that it can still be discarded."""
    with contextlib.suppress(*PROBLEMS):
        return private.work(saving=saving).delta if private else {}
    return {}


def _reversible(holdings: Holdings, step: UndoStep, last: UndoStep | None) -> Reversible:
    layers = fused(holdings.delta(part.delta) for part in step.parts if part.sort is not Sort.GIT_OWN)
    changes = as_changes({path: edit for layer in layers for path, edit in layer.items()})
    return Reversible("task" if step.task else "keep", step.at, changes, bool(last and last.at > step.at))
