"""Takes back a keep or a task, and reverses that."""

from __future__ import annotations

import time
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from hermes_codex.base.errors import Conflict, NotFound
from hermes_codex.changes.measured import is_a_ref
from hermes_codex.changes.sorting import Sort
from hermes_codex.copies import journal, landing, limits, tasks_in_place
from hermes_codex.copies.bounds import Bounds
from hermes_codex.copies.git_at_work import refuse_during_operation
from hermes_codex.copies.holdings import Holdings
from hermes_codex.copies.keeping import bring_back
from hermes_codex.copies.merging import Merger
from hermes_codex.copies.opening import live_copy
from hermes_codex.copies.private_copy import PrivateCopy
from hermes_codex.copies.record import Copy, UndoStep
from hermes_codex.copies.results import MergeConflict, Outcome
from hermes_codex.copies.staging import is_alike
from hermes_codex.core.sentences import say
from hermes_codex.worktree.disk import Folder
from hermes_codex.worktree.edits import (
    LINK,
    Clash,
    Delta,
    Edit,
    Files,
    as_changes,
    between,
    fused,
    inverse,
    news,
    olds,
    replay,
)
from hermes_codex.worktree.paths import dot_git_of, folder_of, naming, parents


def undo(holdings: Holdings, bounds: Bounds) -> Outcome:
    step = holdings.record.last_step()
    if not step:
        raise NotFound(say("nothing_to_undo", days=limits.SAVED_DAYS))
    if step.problem:
        raise Conflict(say("cannot_undo", why=step.problem))
    made = [step.applied] if step.applied else [part.delta for part in step.parts]
    lost, folder = holdings.delta(step.lost) if step.lost else {}, Folder(Path(step.root))
    deltas = [{path: edit for path, edit in holdings.delta(name).items() if path not in lost} for name in made]
    added = {path: edit.new for delta in deltas for path, edit in delta.items() if edit.new and not edit.old}
    blocked = {path for path in lost if _stays_blocked(folder, path, added)}
    barred = set(bounds.settings_among(Path(step.root), Path(step.workspace), lost)) - blocked
    deltas.append({path: edit for path, edit in lost.items() if path not in blocked and path not in barred})
    named = {"lost_blocked": blocked, "lost_barred": barred}
    notes = [say(code, paths=naming(paths)) for code, paths in named.items() if paths]
    return _change(holdings, step, bounds, [inverse(delta) for delta in reversed(deltas)], notes)


def _stays_blocked(folder: Folder, path: str, added: Files) -> bool:
    """Return True if something is in a file's way, besides what the task `added` and undo removes."""
    if not (folder.is_real(path) or folder.is_blocked(path)):
        return False
    below = [one for one, _ in folder.walk(path)] if folder.is_real(path) else []
    in_the_way = [*filter(folder.file_status, parents(path)), *below]
    return not in_the_way or not all(one in added and folder.entry(one) == added[one] for one in in_the_way)


def restore(holdings: Holdings, bounds: Bounds) -> Outcome:
    if not (last := restorable(holdings)):
        raise NotFound(say("nothing_to_restore", days=limits.SAVED_DAYS))
    if isinstance(last, Copy):
        return bring_back(holdings, last)
    return _change(holdings, last, bounds, [inverse(holdings.delta(last.undone))])


def restorable(holdings: Holdings) -> Copy | UndoStep | None:
    """Return the discarded copy or the undone step that a restore would bring back."""
    record = holdings.record
    step = max(reversed(record.steps), key=lambda one: one.undone_at, default=None)
    discarded = (
        one for one in reversed(record.discarded) if not one.is_retired and PrivateCopy(holdings, one).exists()
    )
    if (copy := next(discarded, None)) and copy.discarded_at >= (step.undone_at if step else 0):
        return copy
    return step if step and step.undone else None


def _change(
    holdings: Holdings, step: UndoStep, bounds: Bounds, deltas: list[Delta], said: Sequence[str] = ()
) -> Outcome:
    """Apply the deltas to the folder as it is now, and turn the step from done to undone or back."""
    root, workspace, is_undo = Path(step.root), Path(step.workspace), not step.undone
    layers = fused({path: edit for path, edit in delta.items() if not dot_git_of(path)} for delta in deltas)
    git_own = {path: edit for delta in deltas for path, edit in delta.items() if dot_git_of(path)}
    paths = {path for layer in layers for path in layer}
    bounds.check(root, workspace, paths | {folder_of(dot_git_of(path)) for path in git_own})
    journal.checked(root, {})
    pieces = {name for part in step.parts for name in part.pieces}
    if not is_undo and landing.kept_among(holdings, step.root, pieces):
        raise Conflict(say("kept_by_another"))
    refuse_during_operation(root, paths)
    try:
        files, left = _files_delta(holdings, step, layers)
        repositories = _repositories_delta(holdings, root, git_own)
        delta = journal.checked(root, files | repositories)
        notes = [*(tasks_in_place.notes_on(step) if step.task else []), *_notes_on(files, repositories, left)]
        notes += said
        notes += [say("unkept_again")] if _move_base(holdings, step) and is_undo else []
        notes += [say("undo_comes_back", days=limits.SAVED_DAYS)] if is_undo and delta else []
        step.undone, step.undone_at = (holdings.put_delta(delta), time.time()) if is_undo else ("", 0.0)
        outcome = Outcome(as_changes(files), root, "task" if step.task else "keep", step.task, tuple(notes))
        what = f"{'undid' if is_undo else 'restored'} {'a task' if step.task else 'a keep'}"
        news_for_agent = f"The user {what}, which changed these in their own folder: {naming(paths)}."
        holdings.announce(holdings.answer_for(outcome), news_for_agent)
        landing.note(holdings, step.root, pieces, is_kept=not is_undo)
        holdings.apply(root, workspace, delta)
        landing.publish(holdings)
    except Clash as clash:
        places = {dot_git_of(path) or path for path in clash.paths}
        raise MergeConflict(say("undo_conflict", root=root, paths=naming(places)), places) from None
    return outcome


def _files_delta(holdings: Holdings, step: UndoStep, layers: list[Delta]) -> tuple[Delta, set[str]]:
    """Return what must change on the disk, and the shared files whose two authors' edits cannot be told apart."""
    present, left = _on_disk(holdings, step, layers), set[str]()
    merger = Merger(holdings.blobs, holdings.blobs, holdings.job, Path(step.root))
    while True:
        try:
            rest = ({path: edit for path, edit in layer.items() if path not in left} for layer in layers)
            return between(present, replay(present, rest, merger.merge)), left
        except Clash as clash:
            suspects = set(clash.paths)
            if suspects.isdisjoint([*present, *step.shared]):  # a rename's conflict is reported under its old name
                suspects = {path for layer in layers for path, edit in layer.items() if not edit.new}
            if step.undone or not (more := suspects.intersection(step.shared) - left):
                raise
            left |= more


def _on_disk(holdings: Holdings, step: UndoStep, layers: list[Delta]) -> Files:
    """Return the files that the layers name, as they are now. Their contents are saved."""
    folder = Folder(Path(step.root))
    present = folder.entries({path for layer in layers for path in layer})
    expected = {path: entry for layer in reversed(layers) for path, entry in olds(layer).items()}
    for path, entry in present.items():
        holdings.save_from(folder, path, entry)
        if not step.has_modes and path in expected and LINK not in (entry.mode, expected[path].mode):
            present[path] = replace(entry, mode=expected[path].mode)
    return present


def _repositories_delta(holdings: Holdings, root: Path, git_own: Delta) -> Delta:
    """Return the changes to each `.git` that comes or goes. One goes whole, and only if nobody has committed there."""
    folder, delta = Folder(root), Delta()
    for dot_git in {dot_git_of(path) for path in git_own}:
        own = {path: edit for path, edit in git_own.items() if dot_git_of(path) == dot_git}
        there = [path for path, _ in folder.walk(dot_git)] if folder.is_real(dot_git) else [dot_git]
        present = folder.entries(there)
        head = next((own[path] for path in (dot_git, f"{dot_git}/HEAD") if path in own), Edit(None, None))
        if head.old and not head.new:
            if any(is_a_ref(path) and not is_alike(one, olds(own).get(path)) for path, one in present.items()):
                raise Clash([dot_git])
            delta |= between(present, {})
        elif head.new and not head.old and not present.keys().isdisjoint([dot_git, f"{dot_git}/HEAD"]):
            raise Clash([dot_git])
        else:
            delta |= between({path: present[path] for path in own.keys() & present.keys()}, news(own))
    for path, entry in olds(delta).items():
        holdings.save_from(folder, path, entry)
    return delta


def _notes_on(files: Delta, repositories: Delta, left: Collection[str]) -> list[str]:
    heads = {folder_of(dot_git_of(path)) or ".": edit for path, edit in repositories.items() if is_a_ref(path)}
    named = {
        "left_shared": left,
        "repository_back": [name for name, edit in heads.items() if edit.new],
        "repository_gone": [name for name, edit in heads.items() if not edit.new],
    }
    notes = [say(code, paths=naming(paths)) for code, paths in named.items() if paths]
    return notes if notes or files else [say("already_so")]


def _move_base(holdings: Holdings, step: UndoStep) -> bool:
    """Mark a keep's changes in the copy as unkept, or as kept again. Returns False if the copy no longer has them."""
    private = None if step.task else live_copy(holdings)
    if not private or private.copy.checkout != step.root:
        return False
    private.take_over()
    work = {path: edit for part in step.parts for path, edit in holdings.delta(part.delta).items()}
    ignored = [path for part in step.parts if part.sort is Sort.IGNORED for path in holdings.delta(part.delta)]
    base = private.base.files(work)
    holdings.blobs.take(private.vault.contents, {entry.digest for entry in base.values()})
    merger = Merger(holdings.blobs, holdings.blobs, holdings.job, private.checkout)
    try:
        moved = between(base, replay(base, [work if step.undone else inverse(work)], merger.merge))
    except Clash:
        return False
    private.rebase_on(moved, ignored)
    private.copy.count_pieces({name for part in step.parts for name in part.pieces}, is_kept=bool(step.undone))
    return bool(moved)
