"""Removes the empty files and folders that Claude Code's sandbox makes as mount points, and does not always remove."""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

from hermes_codex.base.errors import BridgeError
from hermes_codex.base.files import Json, matching, read_json
from hermes_codex.base.jsonrpc import encode
from hermes_codex.base.locks import is_held
from hermes_codex.runs.run_files import AttemptFiles
from hermes_codex.worktree.git_dir import common_dir, find_repository

_NOTE = "leftovers.json"
_IN_A_FOLDER = (
    ".bash_profile .bashrc .gitconfig .gitmodules .idea .mcp.json .profile .ripgreprc .ssh .vscode .zprofile .zshrc "
    ".agents .codex "
    ".claude .claude/.cc-writes .claude/agents .claude/commands .claude/hooks .claude/launch.json .claude/loop.md "
    ".claude/output-styles .claude/routines .claude/scheduled_tasks.json .claude/settings.json "
    ".claude/settings.local.json .claude/skills .claude/workflows"
)
_IN_GIT = "NOTES_MERGE_WORKTREE branches config.worktree glab-cli hooks objects/info/alternates remotes worktrees"
_PINNED_IN_GIT = "info lfs lfs/tmp objects/info objects/info/commit-graphs"
_PIN = ".claude-sandbox-noreplace"


def git_folders(workspace: Path) -> list[Path]:
    """Return the git directory of the repository around a workspace, and the one that its worktrees share."""
    with contextlib.suppress(OSError, BridgeError):
        if found := find_repository(workspace):
            return [found[1].resolve(), common_dir(found[1])]
    return []


def note_for(attempt: Path, workspace: Path, writable: Iterable[Path]) -> dict[Path, bytes]:
    """Return the attempt's file that lists what may appear, and is not there now or is another live run's."""
    absent = {str(path) for path in _candidates(workspace, writable) if not os.path.lexists(path)}
    absent.update(path for note in _others(attempt, str(workspace)) for path in note["absent"])
    return {attempt / _NOTE: encode({"workspace": str(workspace), "absent": sorted(absent)})}


def remove(attempt: Path) -> None:
    """Remove what has appeared and is empty. While another run needs it, that run is left to."""
    try:
        note = read_json(attempt / _NOTE)
        (attempt / _NOTE).unlink()  # first, so that of two runs that end together at least one sees no other
    except (OSError, ValueError):
        return
    for name in () if any(_others(attempt, note["workspace"])) else reversed(note["absent"]):
        with contextlib.suppress(OSError):
            status = os.lstat(name)
            if os.path.realpath(name) != name:
                continue
            if stat.S_ISDIR(status.st_mode):
                os.rmdir(name)
            elif stat.S_ISREG(status.st_mode) and not status.st_size:
                os.unlink(name)


def _candidates(workspace: Path, writable: Iterable[Path]) -> Iterator[Path]:
    in_git = git_folders(workspace)
    for folder in {workspace, *workspace.parents, *writable, *(one.parent for one in in_git)}:
        yield from (folder / name for name in _IN_A_FOLDER.split())
    pins = (f"{name}/{_PIN}" for name in _PINNED_IN_GIT.split())
    for name in (*_IN_GIT.split(), *_PINNED_IN_GIT.split(), *pins):
        yield from (folder / name for folder in in_git)


def _others(attempt: Path, workspace: str) -> Iterator[Json]:
    """Yield the note of each attempt that is running in that workspace, or about to."""
    for path in matching(attempt.parent.parent, f"*/*/{_NOTE}"):
        files = AttemptFiles(str(path.parent))
        with contextlib.suppress(OSError, ValueError):
            is_live = is_held(Path(files.lock)) or not os.path.exists(files.started)
            if is_live and (note := read_json(path))["workspace"] == workspace:
                yield note
