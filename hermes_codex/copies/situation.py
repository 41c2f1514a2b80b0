"""Says what each verb would act on now, and names that, so that a verb can refuse to act on anything else."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hermes_codex.base.files import key_for
from hermes_codex.changes.contents import Contents
from hermes_codex.changes.describing import Describer
from hermes_codex.changes.sorting import Sort
from hermes_codex.copies import undoing
from hermes_codex.copies.holdings import Holdings
from hermes_codex.copies.opening import live_copy
from hermes_codex.copies.private_copy import PrivateCopy
from hermes_codex.copies.record import Copy, Part, UndoStep
from hermes_codex.core.changes import Changes
from hermes_codex.worktree.blobs import Source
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
    landed: Changes  # all of its work that the person's folder has, which a commit takes too
    undo: Reversible | None
    restore: Reversible | None
    has_conflict: bool  # a keep met one, or the copy has markers
    has_commit: bool


def situation_of(holdings: Holdings) -> Situation:
    record, private = holdings.record, live_copy(holdings)
    unkept = unkept_in(private)
    mark, last, restorable = mark_of(holdings, unkept), record.last_step(), undoing.restorable(holdings)
    if isinstance(restorable, Copy):
        discarded = PrivateCopy(holdings, restorable)
        files = _in_copy(holdings, discarded, unkept_in(discarded, saving=False))
        restore: Reversible | None = Reversible("copy", restorable.discarded_at, files)
    else:
        restore = _reversible(holdings, restorable, last) if restorable else None
    return Situation(
        mark,
        _in_copy(holdings, private, unkept) if private else None,
        _in_parts(holdings, [part for part in record.live_parts() if part.sort is Sort.ORDINARY]),
        _reversible(holdings, last, last) if last else None,
        restore,
        has_conflict=bool(private and (private.copy.has_conflict or private.unresolved())),
        has_commit=bool(record.tips),
    )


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
    delta = _delta_of(holdings, [part for part in step.parts if part.sort is not Sort.GIT_OWN])
    delta |= holdings.delta(step.lost) if step.lost else {}
    changes = _with_renames(holdings, delta, holdings.blobs, Path(step.root))
    return Reversible("task" if step.task else "keep", step.at, changes, bool(last and last.at > step.at))


def _in_copy(holdings: Holdings, private: PrivateCopy, delta: Delta) -> Changes:
    source = Contents(holdings.job.new_path(), [private.vault.contents, holdings.blobs])
    return _with_renames(holdings, delta, source, private.checkout)


def _in_parts(holdings: Holdings, parts: Sequence[Part]) -> Changes:
    delta = _delta_of(holdings, parts)
    return _with_renames(holdings, delta, holdings.blobs, Path(parts[-1].root)) if parts else as_changes({})


def _delta_of(holdings: Holdings, parts: Sequence[Part]) -> Delta:
    return {path: edit for layer in fused(holdings.delta(part.delta) for part in parts) for path, edit in layer.items()}


def _with_renames(holdings: Holdings, delta: Delta, source: Source, root: Path) -> Changes:
    """Return a delta's files as a diff pairs them, without line counts. Git is asked only if there can be a pair."""
    if all(edit.old for edit in delta.values()) or all(edit.new for edit in delta.values()):
        return as_changes(delta)
    describer = Describer(source, lambda _: Sort.ORDINARY, holdings.job.new_folder(), root)
    found = describer.describe([delta], with_patch=True)
    return Changes(found.method, [replace(one, added=None, removed=None) for one in found.files], found.total)
