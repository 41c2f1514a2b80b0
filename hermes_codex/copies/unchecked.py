"""Finds where a commit differs from the folder that the check saw, as it does by the person's uncommitted edits."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from pathlib import Path

from hermes_codex.base.errors import Conflict
from hermes_codex.copies.branch import Branch
from hermes_codex.copies.holdings import Holdings
from hermes_codex.copies.opening import live_copy
from hermes_codex.copies.present import PresentFiles, files_in_copy, files_in_place, is_byte_code
from hermes_codex.core.checks import Check
from hermes_codex.core.sentences import say
from hermes_codex.worktree.disk import Folder
from hermes_codex.worktree.edits import SUBMODULE, Clash, Files
from hermes_codex.worktree.limits import COMPARED_FILE_BYTES, COMPARED_FILES
from hermes_codex.worktree.paths import is_under, naming


def caveat_on(holdings: Holdings, branch: Branch, tree: str, check: Check | None, hidden: Sequence[Path]) -> str:
    """Return a sentence on the files for which the verdict does not speak of `tree`, or "" if there are none."""
    if not check or check.is_stale:
        return ""
    private, top = live_copy(holdings) if check.in_copy else None, branch.origin.root
    if private and private.checkout == top:
        present = files_in_copy(private)
    else:
        present = files_in_place(holdings.storage.state, top, hidden)
    others = _differing(holdings, present, branch, tree)
    return say("commit_differs", paths=naming(others)) if others else ""


def _differing(holdings: Holdings, present: PresentFiles, branch: Branch, tree: str) -> list[str]:
    """Return the paths that the folder and the tree do not have alike. Large and filtered files are not compared."""
    stored, folder = branch.store.files(tree), Folder(present.root)
    submodules = {path for path, one in stored.items() if one.mode == SUBMODULE}
    paths = [path for path in {*present.ordinary, *stored} if not (is_under(path, submodules) or is_byte_code(path))]
    lone = {path for path in paths if (path in stored) != bool(folder.file_status(path))}
    doubtful = Files()  # their bytes differ, which may be only by their line endings
    for path in sorted((stored.keys() & paths) - lone):
        known = None if path in present.unread else present.snapshot.entry(path)
        version = known if known and known.is_read else folder.entry(path)
        is_doubtful = version and version.digest != stored[path].digest and len(doubtful) < COMPARED_FILES
        if version and is_doubtful and version.size <= COMPARED_FILE_BYTES:
            with contextlib.suppress(Clash):
                holdings.save_from(folder, path, version)
                doubtful[path] = version
    with contextlib.suppress(Conflict):
        lone |= doubtful.keys() - branch.same_as_in(tree, doubtful, doubtful) if doubtful else set()
    return sorted(lone)
