"""Shows a copy's unkept changes, or those of the last task that ran in place."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from hermes_codex.base.errors import NotFound
from hermes_codex.changes.contents import Contents
from hermes_codex.changes.describing import Describer
from hermes_codex.changes.sorting import Sort
from hermes_codex.copies import keeping, limits, tasks_in_place
from hermes_codex.copies.holdings import Holdings
from hermes_codex.copies.opening import live_copy
from hermes_codex.copies.results import Outcome
from hermes_codex.copies.situation import mark_of
from hermes_codex.core.changes import Changes
from hermes_codex.core.sentences import say
from hermes_codex.worktree.edits import Delta, fused
from hermes_codex.worktree.paths import naming

_CUT = "[cut here: the patch is longer than {:,} bytes]\n"


def diff(holdings: Holdings, path: str, limit: int, isolated: bool) -> Outcome:
    private = live_copy(holdings) if isolated else None
    if private:
        work = private.work(saving=True)
        is_wanted = _selecting(path, Path(private.copy.workspace), [private.checkout, private.root])
        inherited = sorted(holdings.record.inherited, key=lambda part: part.at) if private.copy.has_joined else []
        joined = [holdings.delta(part.delta) for part in inherited if part.root == private.copy.checkout]
        source = Contents(holdings.job.new_path(), [private.vault.contents, holdings.blobs])
        describer = Describer(source, work.sort_of, holdings.job.new_folder(), private.checkout)
        changes, notes = _describe(
            describer, fused([*joined, work.delta]) if joined else [work.delta], is_wanted, limit
        )
        if in_checkout := {name for delta in joined for name in delta if is_wanted(name)}:
            notes.append(say("joined_and_kept", paths=naming(in_checkout)))
        notes, mark = [*keeping.notes_on(private, work), *notes], mark_of(holdings, work.delta)
        return Outcome(changes, private.checkout, "copy", notes=tuple(notes), path=path, mark=mark)
    holdings.load_history()
    tasks = (one for one in reversed(holdings.record.steps) if one.task and not one.undone)
    step = next((one for one in tasks if one.parts or not one.lost), None)
    if isolated or not step:
        raise NotFound(say("no_copy_to_show" if isolated else "no_task_to_show", days=limits.SAVED_DAYS))
    root = Path(step.root)
    deltas = [(part, holdings.delta(part.delta)) for part in step.parts if part.sort is not Sort.GIT_OWN]
    sorts = {name: part.sort_of(name) for part, delta in deltas for name in delta}
    describer = Describer(holdings.blobs, sorts.__getitem__, holdings.job.new_folder(), root)
    is_wanted = _selecting(path, root, [root])
    changes, notes = _describe(describer, fused(delta for _, delta in deltas), is_wanted, limit)
    hidden = [
        name for name, sort in sorts.items() if sort is Sort.LOOSE and not sort.may_show(name) and is_wanted(name)
    ]
    notes += [say("hidden_not_shown", paths=naming(hidden))] if hidden else []
    return Outcome(changes, root, "task", step.task, (*tasks_in_place.notes_on(step), *notes), path=path)


def _describe(
    describer: Describer, layers: Iterable[Delta], is_wanted: Callable[[str], bool], limit: int
) -> tuple[Changes, list[str]]:
    """Return the wanted files with their patch, and a note if that is cut."""
    chosen, mark = [{name: layer[name] for name in filter(is_wanted, layer)} for layer in layers], _CUT.format(limit)
    changes = describer.describe(chosen, with_patch=True, room=limit, mark=mark.encode())
    note = say("patch_cut", limit=f"{limit:,}")
    return changes, [note] if f"\n{mark}" in f"\n{changes.diff}" else []


def _selecting(path: str, workspace: Path, roots: list[Path]) -> Callable[[str], bool]:
    """Return a test for the files at or below `path`, which is absolute, or relative to the workspace or a root."""
    places = [Path(os.path.normpath(start / path)) for start in (workspace, roots[0])]
    return lambda name: not path or any((root / name).is_relative_to(place) for root in roots for place in places)
