"""Lays out a commit in a scratch copy, and has the person's hooks judge it there. The caller supplies the sandbox."""

from __future__ import annotations

import os
import shlex
import shutil
import stat
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from hermes_codex.base.errors import Conflict
from hermes_codex.base.words import stacked
from hermes_codex.copies import scratch
from hermes_codex.copies.branch import Branch
from hermes_codex.copies.filling import copy_file
from hermes_codex.copies.holdings import Holdings
from hermes_codex.copies.origin import GitOrigin
from hermes_codex.copies.present import files_in_copy, files_in_place
from hermes_codex.copies.private_copy import PrivateCopy
from hermes_codex.copies.scratch import ScratchCopy
from hermes_codex.core.checks import quoted
from hermes_codex.core.sentences import say
from hermes_codex.worktree import git_dir
from hermes_codex.worktree.disk import Folder
from hermes_codex.worktree.edits import SUBMODULE
from hermes_codex.worktree.limits import INDEX_BYTES, MB
from hermes_codex.worktree.paths import inside, is_under, name_of, names_in, naming

_HOOKS = ("pre-commit", "commit-msg")
_MESSAGE, _INDEX = "COMMIT_EDITMSG", "index"
# Runs a command in a sandbox in a scratch copy, with its own files in a folder. Gives any exit code, and the output.
HookRunner = Callable[[ScratchCopy, Path, str], tuple[int | None, str]]


@dataclass(frozen=True)
class Proposal:
    """A commit that is yet to be made."""

    branch: Branch
    parent: str
    tree: str
    message: str
    private: PrivateCopy | None  # the conversation's copy, if it is of that repository
    hidden: Sequence[Path]  # what no scratch copy may hold


def judged(holdings: Holdings, proposal: Proposal, run: HookRunner) -> tuple[str, list[str]]:
    """Return the message as the hooks left it, and notes. Raises Conflict if one refuses."""
    origin = proposal.branch.origin
    folder = _folder_of_hooks(origin)
    if not (names := [name for name in _HOOKS if (folder / name).is_file() and os.access(folder / name, os.X_OK)]):
        return proposal.message, []
    # A sandbox keeps `.git` read-only, and hooks such as lint-staged write in theirs. No agent can guess this name.
    own = f".git-of-hooks-{os.urandom(8).hex()}"
    try:
        place = _laid_out(holdings, proposal)
        _stage(place.root / own, proposal, _reachable(folder, origin, place.root))
        for name in names:
            code, output = run(place, holdings.job.new_folder(), f"git --git-dir={own} run-{name}")
            if code != 0:
                heading = say("hook_stopped" if code is None else "hook_refused", name=name)
                raise Conflict(stacked(heading, *quoted(output), say("hook_next")))
        message = _left_in(place, f"{own}/{_MESSAGE}", MB).decode(errors="replace").replace("\0", "")
        return message or proposal.message, _notes_on_edits(_left_in(place, f"{own}/{_INDEX}", INDEX_BYTES), proposal)
    finally:
        holdings.remove_scratch_copy()


def _folder_of_hooks(origin: GitOrigin) -> Path:
    named = origin.run("config", "--null", "--get-all", "core.hooksPath", good=(0, 1))
    chosen = names_in(named)[:-1]  # the last is the one with which `run` turns them off
    return origin.root / os.path.expanduser(chosen[-1]) if chosen else origin.common / "hooks"


def _laid_out(holdings: Holdings, proposal: Proposal) -> ScratchCopy:
    """Make a scratch copy that has the commit's files, with the ignored ones and the packages that hooks may need."""
    top, private = proposal.branch.origin.root, proposal.private
    files = files_in_copy(private) if private else files_in_place(holdings.storage.state, top, proposal.hidden)
    wanted = proposal.branch.store.files(proposal.tree)
    place = scratch.make(holdings, files, top, private, {})
    submodules, folder = {path for path, one in wanted.items() if one.mode == SUBMODULE}, Folder(place.root)
    for path in files.ordinary - wanted.keys():
        if not is_under(path, submodules):
            folder.remove_file(path)
    return place


def _reachable(hooks: Path, origin: GitOrigin, root: Path) -> Path:
    """Return where the hooks are for the copy at `root`. Those of the working tree are copied, if it lacks them."""
    within = inside(origin.root, Path(os.path.normpath(hooks)))
    if not within or hooks.is_relative_to(origin.common) or not (source := Folder(origin.root)).is_real(within):
        return hooks
    target = Folder(root)
    for path, entry in source.walk(within):
        if not target.status(path):
            copy_file(source, target, path, entry.stat(follow_symlinks=False))
    return root / within


def _stage(own: Path, proposal: Proposal, hooks: Path) -> None:
    """Give the copy a git directory in which the commit is staged. It borrows the person's objects, and links none."""
    origin, store, root = proposal.branch.origin, proposal.branch.store, own.parent
    carried = {
        name: value
        for name, value in origin.settings.items()
        if name.startswith(("user.", "hooks.")) and name.count(".") == 1
    }
    variables = {"GIT_DIR": own, "GIT_WORK_TREE": root, "GIT_INDEX_FILE": own / _INDEX, "GIT_EDITOR": Path(":")}
    # As aliases, since git then runs them in its own shell, on every system.
    start = "!export " + " ".join(f"{name}={shlex.quote(value.as_posix())}" for name, value in variables.items())
    for name, arguments in zip(_HOOKS, ([], [own / _MESSAGE]), strict=True):
        carried[f"alias.run-{name}"] = f"{start}; {shlex.join(one.as_posix() for one in (hooks / name, *arguments))}"
    branch = f"refs/heads/{proposal.branch.name}"
    files = origin.history() | {
        "HEAD": os.fsencode(f"ref: {branch}\n"),
        "packed-refs": os.fsencode(f"{proposal.parent} {branch}\n") if proposal.parent else b"",
        "info/exclude": origin.ignore_rules() + f"\n/{own.name}\n".encode(),
        _MESSAGE: proposal.message.encode(errors="replace"),
    }
    index = origin.job.new_path()
    store.run("read-tree", proposal.tree, index=index)
    store.run("checkout-index", "-a", "-f", "-u", work=root, index=index)
    own.mkdir()  # it fails if anything is there, so no write below follows a link
    shutil.copytree(store.git_dir / "objects", own / "objects")
    git_dir.write_git_dir(own, git_dir.git_config(origin.algorithm, origin.switches, carried), files)
    shutil.copy2(index, own / _INDEX)


def _left_in(place: ScratchCopy, path: str, most: int) -> bytes:
    """Return a file as the hooks left it. Raises Conflict if it is too large, or could be another file in disguise."""
    folder = Folder(place.root)
    found = folder.status(path)
    if not (found and stat.S_ISREG(found.st_mode) and found.st_nlink <= 1 and found.st_size <= most):
        raise Conflict(stacked(say("hook_damaged", name=name_of(path)), say("hook_next")))
    return b"".join(folder.chunks(path))


def _notes_on_edits(staged: bytes, proposal: Proposal) -> list[str]:
    """Return a note if a hook has staged other contents. They were not checked, and so are not committed."""
    store = proposal.branch.store
    (index := store.job.new_path()).write_bytes(staged)
    edited = names_in(store.run("diff-index", "--cached", "--name-only", "-z", proposal.tree, index=index))
    return [say("hook_edited", paths=naming(edited))] if edited else []
