"""Shows a copy's unkept changes, or those of the last task that ran in place."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from pathlib import Path

from hermes_codex.changes import limits
from hermes_codex.changes._joining import joined_file
from hermes_codex.changes.git_diff import diff_command, parse_diff
from hermes_codex.changes.patches import shortened
from hermes_codex.copies import _in_place, _keeping
from hermes_codex.copies._edits import Delta, as_changes, digests, fused, news, olds
from hermes_codex.copies._holdings import Holdings
from hermes_codex.copies._opening import live_copy
from hermes_codex.copies._results import Outcome, naming
from hermes_codex.copies._store import Store
from hermes_codex.core.changes import Changes, FileChange
from hermes_codex.core.sentences import say
from hermes_codex.errors import NotFound

_CUT = "[cut here: the patch is longer than {:,} bytes]\n"


def diff(holdings: Holdings, path: str, limit: int, isolated: bool) -> Outcome:
    private = live_copy(holdings) if isolated else None
    if private:
        tree = private.tree()
        is_wanted = _selecting(path, Path(private.copy.workspace), [private.checkout, private.root])
        work = {name: edit for name, edit in private.store.delta(private.copy.base, tree).items() if is_wanted(name)}
        changes = _describe(private.store, [work], limit)
        notes = (*_keeping.notes_on(private, tree), *_note_on_cut(changes, limit))
        return Outcome(changes, private.checkout, "copy", notes=notes, path=path)
    step = next((one for one in reversed(holdings.record.steps) if one.task and not one.undone), None)
    if isolated or not step:
        raise NotFound(say("no_copy_to_show" if isolated else "no_task_to_show", days=_keeping.SAVED_DAYS))
    root = Path(step.root)
    is_wanted = _selecting(path, root, [root])
    layers = fused(holdings.blobs.delta(part.delta) for part in step.parts)
    layers = [{name: edit for name, edit in layer.items() if is_wanted(name)} for layer in layers]
    # As in a receipt: outside a repository, no ignore rule guards a `.env`.
    loose = {name for part in step.parts for name in part.loose if "/." in f"/{name}"}
    secret = {name: edit for layer in layers for name, edit in layer.items() if name in loose}
    layers = [{name: edit for name, edit in layer.items() if name not in secret} for layer in layers]
    store = holdings.scratch_store(root)
    store.take(holdings.blobs, digests(*map(olds, layers), *map(news, layers)))
    hidden = [f"Hidden files outside a repository are not shown: {naming(secret)}."] * bool(secret)
    changes = _describe(store, layers, limit, as_changes(secret).files)
    notes = (*_in_place.notes_on(step), *hidden, *_note_on_cut(changes, limit))
    return Outcome(changes, root, "task", step.task, notes, path=path)


def _note_on_cut(changes: Changes, limit: int) -> list[str]:
    note = f"The patch is cut to {limit:,} bytes, so do not apply it. /diff PATH shows more of one part."
    return [note] * (f"\n{_CUT.format(limit)}" in f"\n{changes.diff}")


def _selecting(path: str, workspace: Path, roots: list[Path]) -> Callable[[str], bool]:
    """A test for the files at or below `path`, which is absolute or relative to the workspace or the first root."""
    places = [Path(os.path.normpath(start / path)) for start in (workspace, roots[0])]
    return lambda name: any((root / name).is_relative_to(place) for root in roots for place in places)


def _describe(store: Store, layers: Iterable[Delta], limit: int, unshown: Iterable[FileChange] = ()) -> Changes:
    """The layers' files and patch. A file that is in two layers has a patch for each, and one line in the list."""
    files, patch = {file.path: file for file in unshown}, b""
    for delta in filter(None, layers):
        arguments = diff_command(store.tree_of(olds(delta)), store.tree_of(news(delta)), delta)
        with store.start(*arguments, limit=limits.GIT_OUTPUT_BYTES) as process:
            listed, more = parse_diff(process.output(may_be_cut=True))
        files |= {file.path: joined_file(files.get(file.path), file) for file in listed}
        patch += more
    patch = shortened(patch.decode("utf-8", "replace").encode(), limit, _CUT.format(limit).encode())
    return Changes("git", [files[name] for name in sorted(files)[: limits.REPORTED_FILES]], len(files), patch.decode())
