"""Tells whether the person's git is in the middle of something, in which case their files are not theirs to keep."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterable
from pathlib import Path

from hermes_codex.base.errors import Conflict
from hermes_codex.copies import limits
from hermes_codex.core.sentences import say
from hermes_codex.worktree.ignoring import Repositories
from hermes_codex.worktree.paths import dot_git_of

_OPERATIONS = {
    "rebase-apply/applying": "am",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "sequencer": "cherry-pick",
}
_LIVE_LOCK_SECONDS = 60.0  # an older lock is a crash's, or an open editor's


def refuse_during_operation(root: Path, paths: Iterable[str]) -> None:
    """Raise Conflict if a repository of these files is in a rebase or the like, whose abort would drop any edit."""
    for repository in filter(None, Repositories(root).grouped(one for one in paths if not dot_git_of(one))):
        wait_for_git(repository.top, repository.git_dir)
        if operation := next((name for mark, name in _OPERATIONS.items() if (repository.git_dir / mark).exists()), ""):
            raise Conflict(say("git_operation", operation=operation, root=repository.top))


def wait_for_git(top: Path, git_dir: Path) -> None:
    """Wait for a git command that may be writing the working tree. Raises Conflict if it takes long."""
    deadline = time.monotonic() + limits.GIT_PATIENCE
    while _is_locked(git_dir):
        if time.monotonic() > deadline:
            raise Conflict(say("git_running", root=top))
        time.sleep(0.02)


def git_state(git_dir: Path) -> object:
    """Return a value that differs once a git command has, or may have, written the working tree."""
    times = []
    for name in ("HEAD", "index"):
        with contextlib.suppress(OSError):
            times.append((git_dir / name).stat().st_mtime_ns)
    return times, _is_locked(git_dir)


def _is_locked(git_dir: Path) -> bool:
    with contextlib.suppress(OSError):
        return time.time() - (git_dir / "index.lock").stat().st_mtime < _LIVE_LOCK_SECONDS
    return False
