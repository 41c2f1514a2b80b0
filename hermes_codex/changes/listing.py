"""A bounded listing of a folder that git cannot speak for."""

from __future__ import annotations

import os
from collections import deque
from pathlib import Path

from hermes_codex.changes import limits
from hermes_codex.changes.survey import PAST_LIMIT, UNREADABLE, Survey

_JUNCTION = 0xA0000003  # Windows presents these links as folders


def list_folder(workspace: Path, skipped: str | None) -> Survey:
    """Shallow folders first, so that one huge dependency tree costs only itself. `.git` is left out."""
    survey = Survey()
    deadline = limits.Deadline(limits.WALK_SECONDS)
    room = limits.LISTED_ENTRIES
    waiting = deque([""])
    while waiting and room >= 0:
        folder = waiting.popleft()
        try:
            with os.scandir(os.path.join(workspace, folder)) as entries:
                for entry in entries:
                    room = room - 1 if deadline.left() else -1
                    if room < 0:
                        waiting.append(folder)
                        break
                    path = f"{folder}/{entry.name}" if folder else entry.name
                    if entry.name != ".git" and path != skipped:
                        (waiting.append if _is_folder(entry) else survey.paths.add)(path)
        except OSError:
            if not folder:
                raise
            survey.gaps[folder] = UNREADABLE
    survey.gaps.update(dict.fromkeys(waiting, PAST_LIMIT))
    return survey


def _is_folder(entry: os.DirEntry[str]) -> bool:
    if not entry.is_dir(follow_symlinks=False):
        return False
    return os.name != "nt" or getattr(entry.stat(follow_symlinks=False), "st_reparse_tag", 0) != _JUNCTION
