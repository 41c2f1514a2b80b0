"""Takes back a keep or a task, and reverses that."""

from __future__ import annotations

import functools
import time
from dataclasses import replace
from pathlib import Path

from hermes_codex.changes.disk import LINK
from hermes_codex.copies import _bounds, _in_place, _journal
from hermes_codex.copies._bounds import Bounds
from hermes_codex.copies._edits import (
    Clash,
    Delta,
    Entry,
    Files,
    as_changes,
    between,
    digests,
    fused,
    inverse,
    news,
    olds,
    replay,
)
from hermes_codex.copies._folder import Folder
from hermes_codex.copies._holdings import Holdings
from hermes_codex.copies._keeping import SAVED_DAYS, bring_back
from hermes_codex.copies._merge import merge_files
from hermes_codex.copies._opening import live_copy
from hermes_codex.copies._record import Step
from hermes_codex.copies._results import MergeConflict, Outcome, naming
from hermes_codex.core.sentences import say
from hermes_codex.errors import Conflict, NotFound


def undo(holdings: Holdings, bounds: Bounds) -> Outcome:
    step = holdings.record.last_step()
    if not step:
        raise NotFound(say("nothing_to_undo", days=SAVED_DAYS))
    if step.problem or step.unsaved:
        why = step.problem or f"these were too large to save, or are stored through a filter: {naming(step.unsaved)}"
        raise Conflict(
            f"The last task cannot be undone, because {why}. Nothing was changed. "
            "/diff shows what was saved, and git can restore what was committed."
        )
    made = [step.applied] if step.applied else [part.delta for part in step.parts]
    outcome = _change(holdings, step, bounds, [inverse(holdings.blobs.delta(name)) for name in reversed(made)])
    return replace(outcome, notes=(*outcome.notes, say("undo_comes_back", days=SAVED_DAYS)))


def restore(holdings: Holdings, bounds: Bounds) -> Outcome:
    record = holdings.record
    step = max(reversed(record.steps), key=lambda one: one.undone_at, default=None)
    copy = next((one for one in reversed(record.discarded) if not one.is_retired), None)
    if copy and copy.discarded_at >= (step.undone_at if step else 0):
        return bring_back(holdings, copy)
    if not (step and step.undone):
        raise NotFound(say("nothing_to_restore", days=SAVED_DAYS))
    return _change(holdings, step, bounds, [inverse(holdings.blobs.delta(step.undone))])


def _change(holdings: Holdings, step: Step, bounds: Bounds, deltas: list[Delta]) -> Outcome:
    """Apply the deltas to the checkout as it is now, and turn the step from done to undone or back."""
    root, workspace, layers = Path(step.root), Path(step.workspace), fused(deltas)
    paths = {path for layer in layers for path in layer}
    _bounds.check(bounds, root, workspace, paths)
    _journal.checked(root, {})
    present = _on_disk(holdings, step, layers)
    try:
        wanted = replay(present, layers, functools.partial(_merge, holdings, root))
        known = {path: entry for layer in layers for path, entry in news(layer).items()}
        wanted = {path: replace(one, permissions=known.get(path, one).permissions) for path, one in wanted.items()}
        delta = _journal.checked(root, between(present, wanted))
        is_unkept_again = _move_base(holdings, step) and not step.undone
        step.undone, step.undone_at = ("", 0.0) if step.undone else (holdings.blobs.put_delta(delta), time.time())
        what = f"{'undid' if step.undone else 'restored'} {'a task' if step.task else 'a keep'}"
        holdings.announce(f"The user {what}, which changed these in their own folder: {naming(paths)}.")
        holdings.apply(root, workspace, delta)
    except Clash as clash:
        raise MergeConflict(
            say("undo_conflict", root=root, paths=naming(clash.paths)),
            clash.paths,
        ) from None
    notes = _in_place.notes_on(step) if step.task else (say("unkept_again"),) * is_unkept_again
    return Outcome(as_changes(delta), root, "task" if step.task else "keep", step.task, notes)


def _on_disk(holdings: Holdings, step: Step, layers: list[Delta]) -> Files:
    """The files that the layers name, as they are now. Their contents are saved."""
    folder = Folder(Path(step.root))
    present = folder.entries({path for layer in layers for path in layer})
    expected = {path: entry for layer in reversed(layers) for path, entry in olds(layer).items()}
    for path, entry in present.items():
        if not holdings.blobs.has(entry.digest):
            holdings.blobs.put_as(entry.digest, folder.content(path))
        if not step.has_modes and path in expected and LINK not in (entry.mode, expected[path].mode):
            present[path] = Entry(expected[path].mode, entry.digest, entry.permissions)
    return present


def _merge(holdings: Holdings, root: Path, base: Files, ours: Files, theirs: Files) -> Files:
    store = holdings.scratch_store(root)
    store.take(holdings.blobs, digests(base, ours, theirs))
    merged = merge_files(store, base, ours, theirs)
    store.give(holdings.blobs, digests(merged))
    return merged


def _move_base(holdings: Holdings, step: Step) -> bool:
    """Mark a keep's changes in the copy as unkept, or as kept again. False if it is gone or has moved on too far."""
    private = None if step.task else live_copy(holdings)
    if not private or private.copy.checkout != step.root:
        return False
    store, work = private.store, holdings.blobs.delta(step.parts[0].delta)
    store.take(holdings.blobs, digests(olds(work), news(work)))
    base = store.files(private.copy.base, work)
    try:
        moved = replay(base, [work if step.undone else inverse(work)], functools.partial(merge_files, store))
    except Clash:
        return False
    private.copy.base = store.tree_with(private.copy.base, between(base, moved))
    return True
