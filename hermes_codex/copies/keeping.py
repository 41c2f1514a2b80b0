"""Keeps a copy's changes, discards it, and brings a discarded one back."""

from __future__ import annotations

import os
import time
from pathlib import Path

from hermes_codex.base.errors import NotFound
from hermes_codex.changes.git_places import git_places
from hermes_codex.changes.sorting import Sort
from hermes_codex.copies import journal, landing, limits
from hermes_codex.copies.bounds import Bounds
from hermes_codex.copies.dependencies import notes_on_dependencies
from hermes_codex.copies.git_at_work import refuse_during_operation
from hermes_codex.copies.holdings import Holdings
from hermes_codex.copies.opening import live_copy, retire, set_aside
from hermes_codex.copies.own_path import work_without_own_path
from hermes_codex.copies.private_copy import PrivateCopy
from hermes_codex.copies.record import Copy, Part, UndoStep
from hermes_codex.copies.results import MergeConflict, Outcome
from hermes_codex.copies.work import CopyWork
from hermes_codex.core.sentences import say
from hermes_codex.worktree.disk import size_of
from hermes_codex.worktree.edits import Clash, Delta, Edit, as_changes
from hermes_codex.worktree.limits import PROBLEMS
from hermes_codex.worktree.paths import naming


def keep(holdings: Holdings, bounds: Bounds) -> Outcome:
    private = _required(holdings, "keep")
    copy, checkout, workspace = private.copy, private.checkout, Path(private.copy.workspace)
    refuse_unresolved(private)
    work, on_own_path = work_without_own_path(holdings, private)
    places = git_places(checkout, [checkout])
    barred = {*filter(places.cover, work.delta), *bounds.refused_among(checkout, workspace, work.ignored)}
    work, on_barred = work.without(barred), [say("not_kept", paths=naming(barred))] if barred else []
    notes = (*notes_on(private, work), *on_own_path, *on_barred)
    if not work.delta:
        holdings.announce(holdings.answer_for(outcome := Outcome(as_changes({}), checkout, "copy", notes=notes)))
        holdings.save()
        return outcome
    bounds.check(checkout, workspace, work.delta)
    refuse_during_operation(checkout, work.delta)
    try:
        applied = private.merged_into_checkout(work)
    except Clash as clash:
        copy.has_conflict = True
        holdings.save()
        raise MergeConflict(say("keep_conflict", root=checkout, paths=naming(clash.paths)), clash.paths) from None
    bounds.check(checkout, workspace, applied)  # a rename of the person's may lead elsewhere
    try:
        applied = journal.checked(checkout, applied)
        notes += tuple(notes_on_dependencies(private, work))
        outcome = Outcome(as_changes(applied, work.ignored), checkout, "copy", notes=notes)
        _record_keep(holdings, private, work, applied)
        news = f"The user kept the changes to {naming(work.delta)}, so their checkout has those now."
        holdings.announce(holdings.answer_for(outcome), news)
        holdings.apply(checkout, workspace, applied)
        landing.publish(holdings)
    except Clash as clash:
        raise MergeConflict(say("keep_blocked", root=checkout, paths=naming(clash.paths)), clash.paths) from None
    return outcome


def discard(holdings: Holdings) -> Outcome:
    private = _required(holdings, "discard")
    is_large = size_of(private.root, skipped={".git"}) > limits.LARGE_COPY_BYTES
    private.copy.promised_days = limits.LARGE_COPY_DAYS if is_large else limits.SAVED_DAYS
    promise = say("large_copy_comes_back") if is_large else say("copy_comes_back", days=limits.SAVED_DAYS)
    outcome = _unkept(private, promise)
    set_aside(holdings, private)
    if not (record := holdings.record).last_step():  # so nothing of the conversation's rests on the joined work
        private.copy.inherited, record.inherited = record.inherited, []
        record.committed = [part for part in record.committed if part not in private.copy.inherited]
    news = "The user discarded your copy. All of your changes that they had not kept are gone."
    holdings.announce(holdings.answer_for(outcome), news)
    holdings.save()
    return outcome


def bring_back(holdings: Holdings, copy: Copy) -> Outcome:
    """Make a discarded copy the conversation's own again."""
    if present := live_copy(holdings):
        retire(holdings, present, say("cannot_come_back"))
    record, outcome = holdings.record, _unkept(PrivateCopy(holdings, copy))
    record.discarded.remove(copy)
    record.copy, copy.discarded_at, copy.used = copy, 0.0, time.time()
    record.committed += [*copy.inherited, copy.draft] if copy.draft else []
    record.inherited, copy.inherited = landing.without_repeats([*record.inherited, *copy.inherited], ()), []
    holdings.announce(holdings.answer_for(outcome), "The user restored the discarded copy, with your changes in it.")
    holdings.save()
    return outcome


def refuse_unresolved(private: PrivateCopy) -> None:
    if paths := private.unresolved():
        raise MergeConflict(say("still_conflicts", paths=naming(paths)), paths)


def notes_on(private: PrivateCopy, work: CopyWork) -> tuple[str, ...]:
    """Return sentences on what the copy holds that no keep or commit takes."""
    notes = [say("ignored_stay", paths=naming(work.staying), root=private.root)] if work.staying else []
    if work.output:
        notes.append(say("output_stays", paths=naming(work.output), root=private.root, days=limits.SAVED_DAYS))
    if work.unseen:
        notes.append(say("copy_unseen", paths=naming(work.unseen)))
    if private.has_own_history():
        notes.append(say("own_history", root=private.root))
    return tuple(notes)


def _record_keep(holdings: Holdings, private: PrivateCopy, work: CopyWork, applied: Delta) -> None:
    copy, now = private.copy, time.time()
    private.save_contents(work.delta)
    deltas = {sort: delta for sort in Sort if (delta := work.of_sort(sort))}
    pieces = [piece.id for piece in copy.pieces if not piece.is_kept]
    parts = [
        Part(os.urandom(8).hex(), copy.checkout, holdings.put_delta(one), now, sort, pieces=pieces)
        for sort, one in deltas.items()
    ]
    name = holdings.put_delta(applied)
    holdings.record.steps.append(UndoStep(copy.checkout, copy.workspace, now, "", parts, name, copy.has_modes))
    private.rebase_on(work.delta, work.ignored)
    copy.used, copy.has_conflict, copy.unresolved, copy.draft = now, False, [], None
    copy.has_joined = False
    copy.count_pieces(pieces, is_kept=True)
    landing.note(holdings, copy.checkout, pieces, is_kept=True)


def _required(holdings: Holdings, verb: str) -> PrivateCopy:
    private = live_copy(holdings)
    if not private:
        raise NotFound(say("no_copy", verb=verb))
    return private


def _unkept(private: PrivateCopy, *notes: str) -> Outcome:
    """Return the copy's unkept changes, or a note that it cannot be read, which must not stop a discard."""
    try:
        work = private.work(saving=False)
    except PROBLEMS as problem:
        return Outcome(as_changes({}), private.checkout, "copy", notes=(say("copy_unreadable", why=problem), *notes))
    staying = {path: Edit(None, work.snapshot.entry(path)) for path in work.staying}
    return Outcome(as_changes(work.delta | staying, {*work.ignored, *staying}), private.checkout, "copy", notes=notes)
