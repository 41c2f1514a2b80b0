"""Record a workspace before a run, and say afterwards what changed."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from hermes_codex.changes.model import Changes


def record_before(workspace: Path, scratch: Path) -> None:
    scratch.mkdir(parents=True, exist_ok=True)


def measure_changes(workspace: Path, scratch: Path, hints: Sequence[str] = ()) -> Changes:
    return Changes("none", [], 0, unchecked="the workspace")
