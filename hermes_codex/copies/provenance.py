"""Tells the person's repositories from those whose remote an agent could have chosen."""

from __future__ import annotations

import os
from pathlib import Path

from hermes_codex.base.files import key_for, write_atomic
from hermes_codex.base.system import host
from hermes_codex.copies.holdings import Holdings
from hermes_codex.copies.origin import GitOrigin
from hermes_codex.worktree.edits import Delta
from hermes_codex.worktree.git_dir import common_dir, find_repository, git_dir_at, small_file
from hermes_codex.worktree.git_settings import settings_in
from hermes_codex.worktree.paths import dot_git_of, folder_of

MADE = "made"  # the folder with the settings of each repository that a run has made, as the run left them


def note_made(holdings: Holdings, workspace: Path, gits_own: Delta) -> None:
    """Remember the repositories that a run has made, for every conversation, since any may later work in one."""
    for top in {workspace / folder_of(dot_git_of(path)) for path, edit in gits_own.items() if edit.new}:
        if own := git_dir_at(top):
            settings = b"\n".join(map(small_file, (common_dir(own) / "config", own / "config.worktree")))
            (file := _file_of(holdings, top)).parent.mkdir(host.PRIVATE_MODE, exist_ok=True)
            write_atomic(file, settings)


def could_be_agents_choice(holdings: Holdings, origin: GitOrigin) -> bool:
    """Return True if a run gave the repository a remote that it still has, or could have changed its git directory.

    Of the git directories in a workspace, only that of the repository around it is always guarded.
    """
    if workspace := holdings.record.nested.get(str(origin.root)):
        outer = find_repository(Path(workspace))
        if not (outer and origin.common.is_relative_to(common_dir(outer[1]))):  # as a submodule's is
            return True
    left = settings_in(small_file(_file_of(holdings, origin.root)), origin.root)
    addresses = {value for name, value in left if name.startswith("remote.") and name.endswith("url")}
    if not addresses:
        return False
    present = origin.run("config", "-z", "--get-regexp", r"^remote\..*url$", good=(0, 1))
    return any(row.partition("\n")[2] in addresses for row in os.fsdecode(present).split("\0"))


def _file_of(holdings: Holdings, top: Path) -> Path:
    return holdings.storage.state.copies / MADE / key_for(os.fsencode(top).hex())
