"""Adds up the changes of several stretches of one run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from hermes_codex.base.words import join
from hermes_codex.core.changes import Changes, FileChange
from hermes_codex.worktree import limits


def joined(spans: Sequence[Changes]) -> Changes:
    """Return one list of files for all of `spans`, oldest first, and their patches one after another."""
    measured = [span for span in spans if span.method != "none"]
    if len(spans) == 1 or not measured:
        return spans[-1]
    files: dict[str, FileChange] = {}
    for span in measured:
        files |= {file.path: joined_file(files.get(file.path), file) for file in span.files}
    total = len(files) + sum(span.total - len(span.files) for span in measured)
    unchecked = join("; ", dict.fromkeys(span.unchecked for span in spans))
    listed = [files[path] for path in sorted(files)[: limits.REPORTED_FILES]]
    return Changes(measured[-1].method, listed, total, "".join(span.diff for span in measured), unchecked)


def joined_file(first: FileChange | None, then: FileChange) -> FileChange:
    """Return one line for a file that changed twice."""
    if not first:
        return then
    kind = "deleted" if then.kind == "deleted" else "changed" if first.kind == "deleted" else first.kind
    if first.added is None or first.removed is None or then.added is None or then.removed is None:
        return replace(first, kind=kind, added=None, removed=None, binary=first.binary or then.binary)
    return replace(first, kind=kind, added=first.added + then.added, removed=first.removed + then.removed)
