"""Keeps a copy's changes, discards it, and brings a discarded one back."""

from __future__ import annotations

import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from hermes_codex.changes.limits import PROBLEMS
from hermes_codex.copies import _bounds, _journal, _limits
from hermes_codex.copies._bounds import Bounds
from hermes_codex.copies._edits import Clash, as_changes, digests, news, olds
from hermes_codex.copies._holdings import Holdings
from hermes_codex.copies._merge import OURS, THEIRS, merge_trees
from hermes_codex.copies._opening import live_copy, retire, set_aside
from hermes_codex.copies._private_copy import PrivateCopy, with_permissions
from hermes_codex.copies._record import Copy, Part, Step
from hermes_codex.copies._results import MergeConflict, Outcome, naming
from hermes_codex.core.sentences import say
from hermes_codex.errors import NotFound

SAVED_DAYS = f"{_limits.SAVED_SECONDS / _limits.DAY:g}"
SAVED_FOR = f"{SAVED_DAYS} days"


def keep(holdings: Holdings, bounds: Bounds) -> Outcome:
    private = _required(holdings, "keep")
    copy, store, checkout = private.copy, private.store, private.checkout
    refuse_unresolved(private)
    ours, theirs = private.both_trees()
    work = store.delta(copy.base, theirs)
    if not work:
        return Outcome(as_changes({}), checkout, "copy", notes=notes_on(private, theirs))
    _bounds.check(bounds, checkout, Path(copy.workspace), work)
    try:
        with ThreadPoolExecutor(1, "merge") as pool:  # git merges while the copy is walked
            merging = pool.submit(merge_trees, store, copy.base, ours, theirs)
            notes = notes_on(private, theirs)
            merged = merging.result()
    except Clash as clash:
        copy.has_conflict = True
        holdings.save()
        raise MergeConflict(
            say("keep_conflict", root=checkout, paths=naming(clash.paths)),
            clash.paths,
        ) from None
    applied = with_permissions(store.delta(ours, merged) if ours != copy.base else work, private.root)
    _bounds.check(bounds, checkout, Path(copy.workspace), applied)  # a rename of the person's may lead elsewhere
    try:
        applied = _journal.checked(checkout, applied)
        store.give(holdings.blobs, digests(olds(work), news(work), olds(applied), news(applied)))
        now = time.time()
        part = Part(os.urandom(8).hex(), copy.checkout, holdings.blobs.put_delta(work), now)
        applied_name = holdings.blobs.put_delta(applied)
        step = Step(copy.checkout, copy.workspace, now, parts=[part], applied=applied_name, has_modes=copy.has_modes)
        holdings.record.steps.append(step)
        copy.base, copy.used, copy.has_conflict, copy.unresolved, copy.draft = theirs, now, False, [], None
        holdings.announce(f"The user kept the changes to {naming(work)}, so their checkout has those now.")
        holdings.apply(checkout, Path(copy.workspace), applied)
    except Clash as clash:
        raise MergeConflict(
            say("keep_blocked", root=checkout, paths=naming(clash.paths)),
            clash.paths,
        ) from None
    return Outcome(as_changes(applied), checkout, "copy", notes=notes)


def discard(holdings: Holdings) -> Outcome:
    private = _required(holdings, "discard")
    outcome = _unkept(private, say("copy_comes_back", days=SAVED_DAYS))
    set_aside(holdings, private)
    holdings.announce("The user discarded your copy. All of your changes that they had not kept are gone.")
    holdings.save()
    return outcome


def bring_back(holdings: Holdings, copy: Copy) -> Outcome:
    """Make a discarded copy the conversation's own again."""
    if present := live_copy(holdings):
        retire(holdings, present, "so the discarded one cannot take its place")
    record = holdings.record
    record.discarded.remove(copy)
    record.copy, copy.discarded_at, copy.used = copy, 0.0, time.time()
    record.committed += filter(None, [copy.draft])
    holdings.announce("The user restored the discarded copy, with your changes in it.")
    holdings.save()
    return _unkept(PrivateCopy(holdings, copy))


def refuse_unresolved(private: PrivateCopy) -> None:
    if paths := private.unresolved():
        raise MergeConflict(
            f"The copy still has conflicts to resolve: {naming(paths)}. Nothing was changed. Have the agent remove "
            f"the markers, and each file that ends in ~{OURS} or ~{THEIRS}, and ask again.",
            paths,
        )


def cautions(holdings: Holdings, has_unkept: bool) -> tuple[str, ...]:
    private = live_copy(holdings)
    if private and (paths := private.unresolved()):
        return (f"Before a keep, another task must resolve the conflicts in {naming(paths)}.",)
    return notes_on(private, private.tree()) if private and not has_unkept else ()


def notes_on(private: PrivateCopy, tree: str) -> tuple[str, ...]:
    """Sentences on what the copy holds that no keep or commit takes."""
    notes = []
    try:
        if leftovers := private.leftovers(tree):
            notes.append(
                f"Git ignores these, so they stay in the copy: {naming(leftovers)}. Take what you need from "
                f"{private.root} within {SAVED_FOR} of the last task."
            )
    except PermissionError as error:
        notes.append(f"{error.filename} cannot be read, so nothing in it is included.")
    if private.has_own_history():
        notes.append(f"Commits or stashes made in {private.root} stay there, until you send /discard.")
    return tuple(notes)


def _required(holdings: Holdings, verb: str) -> PrivateCopy:
    private = live_copy(holdings)
    if not private:
        raise NotFound(say("no_copy", verb=verb))
    return private


def _unkept(private: PrivateCopy, *notes: str) -> Outcome:
    """The copy's unkept changes, or a note that it cannot be read, which must not stop a discard."""
    try:
        return Outcome(as_changes(private.unkept()), private.checkout, "copy", notes=notes)
    except PROBLEMS as problem:
        return Outcome(as_changes({}), private.checkout, "copy", notes=(f"It could not be read: {problem}.", *notes))
