"""Bounded walks: the files of a folder that git cannot speak for, and the repositories in a folder."""

from __future__ import annotations

import contextlib
import itertools
import os
from collections import deque
from collections.abc import Container, Iterable
from pathlib import Path

from hermes_codex.changes import limits
from hermes_codex.changes.disk import is_empty, is_folder_entry
from hermes_codex.changes.survey import NESTED, PAST_LIMIT, UNREADABLE, Survey


def list_folder(workspace: Path, skipped: Container[str], *, around_repositories: bool = False) -> Survey:
    """Shallow folders first, so that one huge dependency tree costs only itself. `.git` is left out.

    With `around_repositories`, each repository is named among the gaps and not entered.
    """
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
                    if entry.name == ".git" or path in skipped:
                        continue
                    if not is_folder_entry(entry):
                        survey.paths.add(path)
                    elif around_repositories and _has_git(entry):
                        survey.gaps[path] = NESTED
                    else:
                        waiting.append(path)
        except OSError:
            if not folder:
                raise
            survey.gaps[folder] = UNREADABLE
    survey.gaps.update(dict.fromkeys(waiting, PAST_LIMIT))
    if around_repositories and waiting and deadline.left():
        survey.gaps.update(dict.fromkeys(search_for_repositories(workspace, waiting, skipped, levels=3), NESTED))
    return survey


def search_for_repositories(workspace: Path, folders: Iterable[str], skipped: Container[str], levels: int) -> list[str]:
    """The outermost repositories below `folders` that are at most `levels` down from the workspace."""
    found: list[str] = []
    room = limits.SEARCHED_FOLDERS
    waiting = deque(sorted(folders, key=_level))
    while waiting and room > 0:
        folder = waiting.popleft()
        if _level(folder) >= levels:
            continue
        with contextlib.suppress(OSError), os.scandir(os.path.join(workspace, folder)) as entries:
            for entry in itertools.islice(entries, limits.SEARCHED_ENTRIES):
                if entry.name != ".git" and is_folder_entry(entry):
                    room -= 1
                    path = f"{folder}/{entry.name}" if folder else entry.name
                    if path not in skipped:
                        (found.append if _has_git(entry) else waiting.append)(path)
    return found


def _level(folder: str) -> int:
    return folder.count("/") + bool(folder)


def _has_git(folder: os.DirEntry[str]) -> bool:
    """True for a repository, even a broken one. Codex and other tools leave empty `.git` entries, which are none."""
    marker = f"{folder.path}{os.sep}.git"
    if not os.access(marker, os.F_OK):
        return False
    return os.path.getsize(marker) > 0 if os.path.isfile(marker) else not is_empty(marker)
