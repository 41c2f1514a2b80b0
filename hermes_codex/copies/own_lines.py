"""Applies one side's changed lines to a text, even next to lines in which that text differs, as git will not."""

from __future__ import annotations

import difflib
import io
from typing import NamedTuple

from hermes_codex.worktree.limits import COUNTED_LINES


class _Hunk(NamedTuple):
    start: int
    end: int
    lines: list[bytes]

    def overlaps(self, other: _Hunk) -> bool:
        return (self.start < other.end and other.start < self.end) or self[:2] == other[:2]

    def has(self, other: _Hunk) -> bool:
        """Return True if it makes the other's change, perhaps among more new lines."""
        runs = (self.lines[at : at + len(other.lines)] for at in range(len(self.lines)))
        return self == other or (self[:2] == other[:2] and bool(other.lines) and other.lines in runs)


def with_own_lines(before: bytes, after: bytes, target: bytes) -> bytes | None:
    """Return `target` with the change from `before` to `after`, or None if it differs in those very lines."""
    if b"\0" in before + after + target:
        return None
    lines = io.BytesIO(before).readlines()
    own, others = _hunks(lines, after), _hunks(lines, target)
    own = [hunk for hunk in own if not any(other.has(hunk) for other in others)]
    for hunk in own:
        is_insertion = hunk.start == hunk.end  # which can stand among lines that the target lacks
        if any(hunk.overlaps(other) and (other.lines or not is_insertion) for other in others):
            return None
    merged, done = list[bytes](), 0
    for start, end, new in sorted([*own, *others]):
        merged += [*lines[done:start], *new]
        done = max(done, end)
    merged += lines[done:]
    return b"".join(merged) if all(line.endswith(b"\n") for line in merged[:-1]) else None


def _hunks(old: list[bytes], content: bytes) -> list[_Hunk]:
    new = io.BytesIO(content).readlines()
    edits = difflib.SequenceMatcher(None, old, new, autojunk=len(new) > COUNTED_LINES).get_opcodes()
    return [_Hunk(start, end, new[first:last]) for kind, start, end, first, last in edits if kind != "equal"]
