"""Builds a private git directory from a repository's index, so that git never acts on the repository's own."""

from __future__ import annotations

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from hermes_codex.changes._git_dir import (
    COPY_MARK,
    algorithm_in,
    borrowing,
    common_dir,
    copy_indexes,
    git_config,
    ignore_rules,
    is_on,
    parse_settings,
    pointer,
    switches_in,
    write_git_dir,
)
from hermes_codex.changes._git_dir import small_file as small_file
from hermes_codex.changes.git_process import GitProcess, find_git
from hermes_codex.changes.limits import Deadline, Unmeasurable

PRIVATE = "git"  # its name in the scratch folder
_SUBMODULE_MODE = re.compile(rb"\xe0\0(?<=\0\0\xe0\0)")  # 0o160000, sought from its rare byte for speed
_SPARSE_MARK = b"sdir\0\0\0\0"


@dataclass(frozen=True)
class Frozen:
    root: str  # the top of the working tree
    algorithm: str
    switches: dict[str, bool]
    sizes: dict[str, int]  # of the private files: git would take a lost index for an empty one
    may_have_submodules: bool


def find_repository(workspace: Path) -> tuple[Path, Path] | None:
    """The top of the working tree around `workspace`, and its git directory."""
    for root in (workspace, *workspace.parents):
        git_dir = root / ".git"
        if root.name == ".git":
            return None
        if not os.path.lexists(git_dir):
            continue
        if os.path.isfile(git_dir):  # a linked worktree or a submodule
            git_dir = root / pointer(git_dir).removeprefix("gitdir: ")
        if os.path.isfile(git_dir / "HEAD"):  # Codex leaves empty `.git` folders behind
            return root, git_dir
    return None


def freeze(root: Path, git_dir: Path, scratch: Path, deadline: Deadline, untrusted: Path | None = None) -> Frozen:
    """Make the private directory. No program is run from `untrusted`, which is `root` or a folder around it."""
    private = scratch / PRIVATE
    shutil.rmtree(private, ignore_errors=True)
    common = common_dir(git_dir)
    # Listing the settings is the one command that sees the real directory. It runs nothing and writes nothing.
    command = [find_git(untrusted or root), "--no-pager", f"--git-dir={git_dir}", "config", "--list", "-z"]
    with GitProcess(command, {}, scratch, deadline) as listing:
        private.mkdir(parents=True)
        indexes = copy_indexes(git_dir, private)
        if _SPARSE_MARK in indexes.get("index", b"")[-64:]:
            # Expanding one writes trees, which renews the times of the user's copies of them.
            raise Unmeasurable("the index is sparse")
        settings = parse_settings(listing.output())
    switches, algorithm = switches_in(settings), algorithm_in(settings)
    # A private copy's index knows its files by size and time alone.
    more = {"core.checkstat": "minimal", "core.trustctime": "false"} if is_on(settings, COPY_MARK) else {}
    written = write_git_dir(
        private,
        git_config(algorithm, switches, more),
        {"info/exclude": ignore_rules(root, common, settings)} | borrowing(common),
    )
    sizes = {name: len(data) for name, data in (written | indexes).items()}
    return Frozen(str(root), algorithm, switches, sizes, any(map(_SUBMODULE_MODE.search, indexes.values())))


def freeze_empty(scratch: Path) -> Frozen:
    """Make a private directory with no repository behind it, which is enough for writing a diff."""
    write_git_dir(scratch / PRIVATE, git_config("sha1", switches_in({})), {})
    return Frozen(str(scratch), "sha1", switches_in({}), {}, False)


def check_intact(frozen: Frozen, scratch: Path) -> None:
    for name, size in frozen.sizes.items():
        path = scratch / PRIVATE / name
        if not path.is_file() or path.stat().st_size != size:
            raise Unmeasurable("the record of its state before the run is damaged")
