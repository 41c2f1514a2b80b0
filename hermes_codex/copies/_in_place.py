"""Saves what a task changed in the person's own folder, from the contents that its receipt has read anyway."""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from pathlib import Path

from hermes_codex.changes.compare import Difference
from hermes_codex.changes.disk import PLAIN, Version
from hermes_codex.changes.report import Findings
from hermes_codex.copies import _record
from hermes_codex.copies._blobs import Blobs
from hermes_codex.copies._edits import Delta, Edit, Entry, is_under
from hermes_codex.copies._holdings import Holdings
from hermes_codex.copies._record import Part, Step
from hermes_codex.copies._results import naming
from hermes_codex.core.changes import Changes
from hermes_codex.core.sentences import say

_CLOCK_LAG_NS = 20 * 10**6  # files are stamped by a clock that ticks more slowly than ours


@dataclass
class Span:
    """Gathers the changes of one stretch of a run. It is the receipt's witness, and never makes that fail."""

    blobs: Blobs
    hidden: list[str]
    started_ns: int = 0
    delta: Delta = field(default_factory=dict)
    loose: list[str] = field(default_factory=list)
    unsaved: list[str] = field(default_factory=list)
    left_alone: list[str] = field(default_factory=list)
    problem: str = ""
    has_modes: bool = True

    def __call__(self, findings: Findings, started_ns: int) -> None:
        self.started_ns = started_ns
        if findings.origin == "left":
            self.problem = f"it moved or removed the repository {naming([findings.path])}"
        elif findings.origin == "new":
            self.left_alone += [f"{findings.path}/"] * bool(findings.differences)
        else:
            try:
                self._save(findings)
            except OSError as error:
                self.problem = f"its changes could not be saved ({error.strerror})"

    def _save(self, findings: Findings) -> None:
        moved = {old.digest for _, old, new in findings.differences if old and not new}
        for difference in findings.differences:
            path, old, new = difference
            if is_under(path, self.hidden):
                continue
            if self._was_uncovered(difference) and not (new and new.digest in moved):
                self.left_alone.append(path)
            elif difference.is_loaded():
                self.delta[path] = Edit(self._entry(old), self._entry(new))
                self.loose += [path] * (findings.origin == "loose")
            else:
                self.unsaved.append(path)

    def _was_uncovered(self, difference: Difference) -> bool:
        """True for a file that seems new but is older than the run, which must have stopped ignoring it."""
        _, old, new = difference
        return bool(new and not old and not new.written_since(self.started_ns - _CLOCK_LAG_NS))

    def _entry(self, version: Version | None) -> Entry | None:
        if not version:
            return None
        if version.mode == PLAIN and version.permissions & 0o100:
            self.has_modes = False
        self.blobs.root.parent.mkdir(0o700, parents=True, exist_ok=True)
        return Entry(version.mode, self.blobs.put(version.content or b""), version.permissions)


def is_worth_saving(span: Span, changes: Changes) -> bool:
    return bool(span.delta or span.unsaved or span.problem or span.left_alone or changes.method == "none")


def save(holdings: Holdings, task: str, workspace: Path, span: Span, changes: Changes) -> None:
    """Add the span to its task's step. One that is measured again, after a restart, replaces itself."""
    record, now = holdings.record, time.time()
    step = next((one for one in record.steps if one.task == task and not one.undone), None)
    if not step:
        record.steps.append(step := Step(str(workspace), str(workspace), now, task))
    part = Part(f"{task} {span.started_ns}", str(workspace), holdings.blobs.put_delta(span.delta), now, span.loose)
    step.parts = [*(one for one in step.parts if one.id != part.id), part]
    step.at, step.has_modes = now, step.has_modes and span.has_modes
    step.unsaved = sorted({*step.unsaved, *span.unsaved})
    step.problem = step.problem or span.problem or "its changes could not be measured" * (changes.method == "none")
    notes = [f"Not checked, and so left out: {changes.unchecked}."] * bool(changes.unchecked)
    if span.left_alone:
        notes.append(f"Left out, as new repositories or as files that git ignored before: {naming(span.left_alone)}.")
    step.notes = list(dict.fromkeys(step.notes + notes))
    _record.save(holdings.home, record, durable=bool(record.copies()))  # only a copy is worth the wait


def notes_on(step: Step) -> tuple[str, ...]:
    """What the reader of a task's changes should know."""
    whose = say("whoever_wrote")
    unsaved = [f"Also changed, but too large to save or stored through a filter: {naming(step.unsaved)}."]
    problem = [f"This is not all that the task did: {step.problem}."]
    return (whose, *unsaved * bool(step.unsaved), *problem * bool(step.problem), *step.notes)
