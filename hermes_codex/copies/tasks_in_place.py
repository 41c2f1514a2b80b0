"""Saves what a task changed in the person's own folder, for diff, undo and commit."""

from __future__ import annotations

import time
from pathlib import Path

from hermes_codex.changes.measured import Measured
from hermes_codex.changes.sorting import Sort
from hermes_codex.copies import provenance
from hermes_codex.copies.holdings import Holdings
from hermes_codex.copies.record import Part, UndoStep
from hermes_codex.core.sentences import say
from hermes_codex.worktree.edits import digests, news, olds
from hermes_codex.worktree.paths import naming


def save(holdings: Holdings, task: str, workspace: Path, measured: Measured) -> None:
    """Make the task a step. A task that is measured again, after a restart, replaces its own parts."""
    record, now, own = holdings.record, time.time(), f"{task} layer"
    step = next((one for one in record.steps if one.task == task and not one.undone), None)
    if not step:
        record.steps.append(step := UndoStep(str(workspace), str(workspace), now, task))
    step.parts = [part for part in step.parts if not part.id.startswith(own)]
    for number, (sort, delta) in enumerate(measured.layers):
        holdings.blobs.take(measured.contents, digests(olds(delta), news(delta)))
        step.parts.append(Part(f"{own} {number}", str(workspace), holdings.put_delta(delta), now, sort))
        if sort is Sort.GIT_OWN:
            provenance.note_made(holdings, workspace, delta)
    holdings.blobs.take(measured.contents, digests(olds(measured.lost), news(measured.lost)))
    step.lost = holdings.put_delta(measured.lost) if measured.lost else ""
    step.at, step.unsaved = now, sorted({*step.unsaved, *measured.unsaved})
    step.shared = [*measured.shared, *measured.lost]
    if measured.changes.method == "none":
        step.problem = say("changes_unmeasured")
    unchecked = [say("unchecked_left_out", what=measured.changes.unchecked)] if measured.changes.unchecked else []
    step.notes = list(dict.fromkeys([*step.notes, *measured.authorship_notes(), *unchecked]))
    holdings.save(durable=bool(record.copies()))  # only a copy is worth the wait


def notes_on(step: UndoStep) -> tuple[str, ...]:
    """Return what the reader of a task's changes should know."""
    notes = [say("left_unsaved", paths=naming(step.unsaved))] if step.unsaved else []
    notes += [say("not_all", why=step.problem)] if step.problem else []
    return (*notes, *step.notes)
